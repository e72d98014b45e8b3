"""Recording where each read aligns and errs, so that any two sets of calls can be compared on the same stretches."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import INSERTION, LARGE_GAP, MATCH, Cigar
from poremark.formats.reference import Reference
from poremark.formats.stretches import Integers, ReadStretches
from poremark.scoring.differences import FLANK, GAP, POSITION, Comparison
from poremark.scoring.statistics import Values
from poremark.support.intervals import Regions
from poremark.support.kernels import kernel

# More than this would not narrow a comparison enough to matter, and would slow every report.
ENOUGH_BASES, ENOUGH_ERRORS, LEAST_READS = 250_000_000, 2_000_000, 10_000
# The columns of a row.
_READ, _START, _END, _ERRORS, _PLACE_IN_READ = range(5)
_IS_GAP = -1
_HIGHEST_HASH = 2**63 - 1

Offsets = NDArray[np.int32]


@dataclass(frozen=True)
class Cuts:
    """A row for each stretch or large gap, and each error's offset within its stretch."""

    rows: Integers
    offsets: Offsets

    @classmethod
    def joined(cls, parts: list["Cuts"]) -> "Cuts":
        parts = [cls(np.empty((0, 5), np.int64), np.empty(0, np.int32)), *parts]
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.offsets for part in parts]))

    def up_to(self, highest_read: int) -> "Cuts":
        kept = self.rows[:, _READ] <= highest_read
        return Cuts(self.rows[kept], self.offsets[np.repeat(kept, self.rows[:, _ERRORS].clip(0))])


class StretchRecorder:
    """Holds every read of a small set of calls. Of a larger one it keeps a random share, whatever the reads' order."""

    def __init__(self, reference: Reference, mask: Regions) -> None:
        # A reference's checksum ignores the order of its contigs, so positions must too.
        names = sorted(reference.lengths)
        *origins, self._strand_length = accumulate((reference.lengths[name] + 1 for name in names), initial=0)
        self._origins = dict(zip(names, origins, strict=True))
        self._masked = sorted((self._origins[name] + start, self._origins[name] + end) for name, start, end in mask)
        self._parts: list[Cuts] = []
        self._bases = self._errors = self._alignments = 0
        self._highest_held = _HIGHEST_HASH

    def cut(self, read: int, compared: Comparison) -> tuple[Cuts, int]:
        """One alignment of the read with this hash, and the reference bases that it delivers. Changes nothing here."""
        hit = compared.hit
        origin = self._origins[hit.contig] + hit.reverse * self._strand_length + compared.origin
        rows, offsets, bases = _cut(read, hit.query_start, origin, hit.cigar, compared.table, compared.scored)
        return Cuts(rows, offsets), bases

    def add(self, cuts: Cuts, alignments: int, bases: int) -> None:
        self._bases, self._alignments = self._bases + bases, self._alignments + alignments
        self._errors += len(cuts.offsets)
        if self._highest_kept < 0.8 * self._highest_held:
            self._highest_held = self._highest_kept
            self._parts = [part.up_to(self._highest_held) for part in self._parts]
        self._parts.append(cuts.up_to(self._highest_held))

    @property
    def _highest_kept(self) -> int:
        enough = min(ENOUGH_BASES / max(1, self._bases), ENOUGH_ERRORS / max(1, self._errors))
        share = max(enough, LEAST_READS / max(1, self._alignments))
        return min(int(share * _HIGHEST_HASH), _HIGHEST_HASH)

    def write(self, folder: Path, called: Integers, on_target: NDArray[np.bool_], qualities: Values) -> None:
        """`called` has the hash of each read with a call, in any order; the other arrays follow it."""
        cuts, self._parts = Cuts.joined(self._parts), []
        rows = cuts.rows
        # Where a read passes one place twice, its errors must not choose which pass comes first.
        order = np.lexsort(rows.T[[_ERRORS, _END, _PLACE_IN_READ, _START, _READ]])
        order = order[rows[order, _READ] <= self._highest_kept]
        is_gap = rows[order, _ERRORS] == _IS_GAP
        steps = _error_steps(rows, cuts.offsets, order[~is_gap])
        reads = np.flatnonzero(called <= self._highest_kept)
        reads = reads[np.argsort(called[reads])]
        ReadStretches(
            strand_length=self._strand_length,
            called=called[reads],
            on_target=on_target[reads],
            qualities=qualities[reads].astype(np.float32),
            stretches=rows[order[~is_gap], :_ERRORS],
            large_gaps=rows[order[is_gap], :_ERRORS],
            masked=np.array(self._masked, np.int64).reshape(-1, 2),
        ).save(folder, steps)


@kernel
def _cut(
    read: int, place_in_read: int, origin: int, cigar: Cigar, table: NDArray[np.int32], scored: NDArray[np.bool_]
) -> tuple[Integers, Offsets, int]:
    rows, offsets = np.empty((2 * len(cigar) + 1, 5), np.int64), np.empty(len(table), np.int32)
    count = errors = seen = bases = 0
    start = end = FLANK
    for step in range(len(cigar) + 1):
        length, operation = (cigar[step, 0], cigar[step, 1]) if step < len(cigar) else (LARGE_GAP, INSERTION)
        after = end + length * (operation != INSERTION)
        if operation != MATCH and length >= LARGE_GAP:
            before = errors
            while seen < len(table) and table[seen, POSITION] < end:
                if table[seen, GAP] < LARGE_GAP and table[seen, POSITION] >= start:
                    offsets[errors] = table[seen, POSITION] - start
                    errors += 1
                seen += 1
            if end > start:
                rows[count] = read, origin + start, origin + end, errors - before, place_in_read
                count, bases = count + 1, bases + end - start
            if step < len(cigar) and scored[end]:
                rows[count] = read, origin + end, origin + after, _IS_GAP, place_in_read
                count += 1
            start = after
        end = after
    return rows[:count].copy(), offsets[:errors], bases


@kernel
def _error_steps(rows: Integers, offsets: Offsets, order: Integers) -> NDArray[np.uint32]:
    ends = np.cumsum(np.maximum(rows[:, _ERRORS], 0))
    steps = np.empty(rows[order, _ERRORS].sum(), np.uint32)
    count = laid = last = 0
    for row in order:
        for offset in offsets[ends[row] - rows[row, _ERRORS] : ends[row]]:
            steps[count], last = laid + offset - last, laid + offset
            count += 1
        laid += rows[row, _END] - rows[row, _START]
    return steps
