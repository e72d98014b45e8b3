"""Counts of errors by class, motif, substitution, homopolymer and reported quality, for reads or an assembly."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, MATCH
from poremark.formats.results import Summary, write_table
from poremark.scoring.differences import (
    CLASS,
    CLASSES,
    GAP,
    MIN_HOMOPOLYMER,
    MOTIFS,
    OPERATION,
    OTHER_INSERTION,
    POSITION,
    QUERY_POSITION,
    Comparison,
    MotifSet,
)
from poremark.support.dna import UNKNOWN, Codes
from poremark.support.kernels import kernel

Counts = NDArray[np.int64]
_LONGEST_RUN = 40


class ErrorProfile:
    """Profiles add up. Bases are counted as sequenced, unless `on_reference_strand` (an assembly has no strand)."""

    def __init__(self, motifs: MotifSet, on_reference_strand: bool = False) -> None:
        self.motifs, self._on_reference_strand = motifs, on_reference_strand
        self.classes = np.zeros((2, len(CLASSES)), np.int64)  # small and large gaps
        self.motif_counts = np.zeros((len(motifs.motifs), 2), np.int64)  # bases, errors
        self.confusion = np.zeros((6, 6), np.int64)  # true by called: A, C, G, T, N, gap
        self.runs = np.zeros((4, _LONGEST_RUN + 1, _LONGEST_RUN + 1), np.int64)  # base, true length, called length
        self.qualities = np.zeros((256, 3), np.int64)  # bases, wrong bases, bases deleted just before

    def _arrays(self) -> tuple[Counts, Counts, Counts, Counts, Counts]:
        return self.classes, self.motif_counts, self.confusion, self.runs, self.qualities

    def __iadd__(self, other: "ErrorProfile") -> "ErrorProfile":
        for mine, theirs in zip(self._arrays(), other._arrays(), strict=True):
            mine += theirs
        return self

    def add(self, compared: Comparison, qualities: Codes | None = None) -> None:
        hit = compared.hit
        flip = hit.reverse and not self._on_reference_strand
        _count_errors(
            compared.target, compared.query, compared.scored, compared.marks, compared.table, flip, *self._arrays()[:3]
        )
        _count_runs(compared.target, compared.query, compared.scored, compared.table, flip, self.runs)
        if qualities is not None:
            aligned = qualities[hit.query_start : hit.query_end][:: -1 if hit.reverse else 1].copy()
            _count_qualities(aligned, hit.cigar, compared.scored, compared.table, self.qualities)

    def add_unaligned(self, bases: int) -> None:
        """Sequence that aligns nowhere is inserted, as far as the reference goes."""
        self.classes[int(bases >= LARGE_GAP), OTHER_INSERTION] += bases

    @property
    def scored_bases(self) -> int:
        return int(self.confusion[:4].sum())

    def summary(self) -> Summary:
        return {
            "scored_bases": self.scored_bases,
            "errors": self.classes.sum(),
            "small_errors": self.classes[0].sum(),
            "errors_by_class": dict(zip(CLASSES, self.classes.sum(axis=0), strict=True)),
            "small_errors_by_class": dict(zip(CLASSES, self.classes[0], strict=True)),
            "substitutions": self.confusion[:4, :5].sum() - np.trace(self.confusion[:4, :4]),
            "errors_by_motif": {
                name: {"motif": motif, "bases": bases, "errors": errors}
                for (name, motif), (bases, errors) in zip(self.motifs.motifs.items(), self.motif_counts, strict=True)
            },
        }

    def write_tables(self, folder: Path) -> None:
        letters = "ACGTN-"
        confusion = [
            (letters[true], letters[called], self.confusion[true, called])
            for true, called in np.argwhere(self.confusion)
        ]
        write_table(folder / "substitutions.tsv", ("ref", "alt", "count"), confusion)
        runs = [
            (letters[base], true, called, self.runs[base, true, called])
            for base, true, called in np.argwhere(self.runs)
        ]
        write_table(folder / "homopolymers.tsv", ("base", "length", "called_length", "count"), runs)
        if self.qualities.any():
            rows = [(quality, *counts) for quality, counts in enumerate(self.qualities) if counts[0]]
            write_table(folder / "base_qualities.tsv", ("quality", "bases", "wrong_bases", "deleted_bases"), rows)


@kernel(inline="always")
def _as_sequenced(code: int, flip: bool) -> int:
    return 3 - code if flip and code < UNKNOWN else code


@kernel
def _count_errors(
    target: Codes,
    query: Codes,
    scored: NDArray[np.bool_],
    marks: NDArray[np.int32],
    table: NDArray[np.int32],
    flip: bool,
    classes: Counts,
    motif_counts: Counts,
    confusion: Counts,
) -> None:
    for code in range(4):
        total = 0
        for i in range(len(target)):
            total += scored[i] & (target[i] == code)
        confusion[_as_sequenced(code, flip), _as_sequenced(code, flip)] += total
    for motif in range(len(motif_counts)):
        total = 0
        for i in range(len(target)):
            total += scored[i] & (marks[i] >> motif)
        motif_counts[motif, 0] += total
    for row in table:
        classes[int(row[GAP] >= LARGE_GAP), row[CLASS]] += 1
        for motif in range(len(motif_counts)):
            motif_counts[motif, 1] += (row[MOTIFS] >> motif) & 1
        true = 5 if row[OPERATION] == INSERTION else _as_sequenced(target[row[POSITION]], flip)
        called = 5 if row[OPERATION] == DELETION else _as_sequenced(query[row[QUERY_POSITION]], flip)
        confusion[true, called] += 1
        if true < 5:
            confusion[true, true] -= 1


@kernel
def _count_runs(
    target: Codes, query: Codes, scored: NDArray[np.bool_], table: NDArray[np.int32], flip: bool, runs: Counts
) -> None:
    """A run's called length is its own, less the bases deleted or replaced in it, plus those added in or beside it."""
    first_row = 0
    for start in _run_starts(target):
        end = start + MIN_HOMOPOLYMER
        while end < len(target) - 1 and target[end] == target[start]:
            end += 1
        if scored[start - 1] and scored[start] and scored[end]:
            base, called, intact = target[start], end - start, True
            while first_row < len(table) and table[first_row, POSITION] < start:
                first_row += 1
            for row in table[first_row:]:
                if row[POSITION] > end:
                    break
                intact &= row[GAP] < LARGE_GAP
                if row[OPERATION] == INSERTION:
                    called += query[row[QUERY_POSITION]] == base
                else:
                    called -= row[POSITION] < end
            if intact:
                runs[_as_sequenced(base, flip), min(end - start, _LONGEST_RUN), min(called, _LONGEST_RUN)] += 1


@kernel(inline="always")
def _run_starts(target: Codes) -> Counts:
    """Where homopolymers start, after the first base. A branch here would be mispredicted at every few bases."""
    starts, count, length = np.empty(len(target), np.int64), 0, 0
    for i in range(1, len(target) - 1):
        length = length * (target[i] == target[i - 1]) + 1
        starts[count] = i + 1 - MIN_HOMOPOLYMER
        count += length == MIN_HOMOPOLYMER
    return starts[:count]


@kernel
def _count_qualities(
    qualities: Codes, cigar: Counts, scored: NDArray[np.bool_], table: NDArray[np.int32], counts: Counts
) -> None:
    t, q = (len(scored) - (cigar[:, 0] * (cigar[:, 1] != INSERTION)).sum()) // 2, 0
    for row in range(len(cigar)):
        length, operation = cigar[row, 0], cigar[row, 1]
        if operation == MATCH or (operation == INSERTION and length < LARGE_GAP):
            for i in range(length):
                counts[qualities[q + i], 0] += scored[t + i * (operation == MATCH)]
        t += length * (operation != INSERTION)
        q += length * (operation != DELETION)
    for error in table:
        if error[GAP] < LARGE_GAP:
            counts[qualities[min(error[QUERY_POSITION], len(qualities) - 1)], 1 + (error[OPERATION] == DELETION)] += 1
