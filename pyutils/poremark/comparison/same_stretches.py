"""Counting several basecallers' errors on the stretches of each molecule that all of them align."""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.filters import FilterEvidence, fair_counts
from poremark.comparison.pairs import Counts
from poremark.comparison.read_set import ReadSet
from poremark.formats.stretches import STRETCHES_FILE, ReadStretches, errors_between, load_error_positions
from poremark.scoring.statistics import Values
from poremark.support.spans import Integers, Spans

# An alignment never ends in an error, which flatters whichever call ends first, and primers differ from the genome.
_END_SHARE, _LEAST_END, _MOST_END = 12, 10, 30
# Two calls of one real insertion or deletion need not put it at exactly the same place.
_GAP_SLACK = 50
# Of the files of the basecallers that stay loaded, which take about three times as much memory.
_LOADED_BYTES, _MOST_LOADED = 160_000_000, 32


class SameStretches:
    """Counts by read, over the reads that some basecaller places, and outside every basecaller's mask."""

    def __init__(self, reads: ReadSet) -> None:
        self._folders = {name: result.folder for name, result in reads.results.items()}
        self._line = _Line(self._folders.values())

    def counts(self, names: Sequence[str]) -> Counts:
        return self._count(names)[0]

    def paired_counts(self, first: str, second: str) -> Counts:
        """Without the reads on which a quality filter favours either."""
        counts, shared = self._count([first, second])
        evidence = [_laid(self._folders[name], self._line).filter_evidence for name in (first, second)]
        return fair_counts(counts, shared, evidence)

    def _count(self, names: Sequence[str]) -> tuple[Counts, NDArray[np.bool_]]:
        """Also gives which of the line's reads they share."""
        line, folders = self._line, [self._folders[name] for name in names]
        spans, reaches, gaps = zip(*(_laid(folder, line).outline for folder in folders), strict=True)
        shared, reach = _without_ends(reduce(Spans.overlap, spans)), reduce(Spans.overlap, reaches)
        errors = np.zeros((len(names), len(line.reads)))
        for row, folder in enumerate(folders):
            errors[row] += line.by_read(shared, _laid(folder, line).errors_in(shared))
        for row, own in enumerate(gaps):
            wide = own.starts - _GAP_SLACK, own.ends + _GAP_SLACK
            reads_on = np.array([other.hold(*wide) for other in spans]) & reach.hold(own.starts, own.ends)
            errors[row] += line.by_read(own, LARGE_GAP * reads_on.any(axis=0))
            if len(names) == 2:
                # The rival may have the same gap in smaller parts.
                places = Spans(*(edge[reads_on[1 - row]] for edge in (own.starts - _LEAST_END, own.ends + _LEAST_END)))
                errors[1 - row] += line.by_read(
                    places, _laid(folders[1 - row], line).errors_in(places).clip(max=LARGE_GAP)
                )
        bases = line.by_read(shared, line.unmasked_lengths(shared))
        return Counts(errors[:, bases > 0], bases[bases > 0]), bases > 0


class _Line:
    """Both strands of the genome, end to end, once for each placed read, so that one number is a read and a place."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.strand_length, placed, masks = 1, [np.empty(0, np.int64)], [np.empty((0, 2), np.int64)]
        for stored in map(ReadStretches.load, folders):
            placed.append(stored.called[stored.on_target])
            self.strand_length = stored.strand_length
            masks.append(stored.masked)
        reads = np.sort(np.concatenate(placed))
        self.reads = np.append(reads[:1], reads[1:][reads[1:] != reads[:-1]])
        self.mask, _ = Spans.untangled(*np.unique(np.concatenate(masks), axis=0).T)

    def place(self, table: Integers) -> tuple[Spans, Integers]:
        """Those rows of read, start and end that are of placed reads, and their numbers."""
        numbers = np.searchsorted(self.reads, table[:, 0])
        rows = np.flatnonzero(np.append(self.reads, -1)[numbers] == table[:, 0])
        origins = numbers[rows] * 2 * self.strand_length
        return Spans(origins + table[rows, 1], origins + table[rows, 2]), rows

    def by_read(self, spans: Spans, amounts: Integers) -> Values:
        return np.bincount(spans.starts // (2 * self.strand_length), amounts, len(self.reads)).astype(np.float64)

    def unmasked_lengths(self, spans: Spans) -> Integers:
        starts = spans.starts % self.strand_length
        return spans.lengths - self.mask.bases_before(starts + spans.lengths) + self.mask.bases_before(starts)


class _Laid:
    """One basecaller's stretches, large gaps and errors on the line."""

    def __init__(self, folder: Path, line: _Line) -> None:
        self._folder, self._line, self._stored = folder, line, ReadStretches.load(folder)
        self.file_bytes = (folder / STRETCHES_FILE).stat().st_size
        placed, rows = line.place(self._stored.stretches)
        # A read can pass a place twice, as round a small circle. Its first pass stands for it.
        self.spans, kept = Spans.untangled(*placed)
        lengths = self._stored.stretches[:, 2] - self._stored.stretches[:, 1]
        self._laid_ends = np.cumsum(lengths)
        # Adding a span's shift to a position in it gives that position on the scale of `_errors`.
        self._shifts = self._laid_ends[rows[kept]] - self.spans.ends

    @cached_property
    def _errors(self) -> NDArray[np.signedinteger]:
        errors, line = load_error_positions(self._folder), self._line
        if np.diff(self._stored.masked).sum() == line.mask.lengths.sum():
            return errors
        rows = np.searchsorted(self._laid_ends, errors, side="right")
        positions = (errors - self._laid_ends[rows] + self._stored.stretches[rows, 2]) % line.strand_length
        return errors[~line.mask.hold(positions, positions + 1)]

    def errors_in(self, inner: Spans) -> Integers:
        shifts = self._shifts[np.searchsorted(self.spans.starts, inner.starts, side="right") - 1]
        return errors_between(self._errors, inner.starts + shifts, inner.ends + shifts)

    @cached_property
    def outline(self) -> tuple[Spans, Spans, Spans]:
        """The stretches, the alignments that they make up with their large gaps, and those gaps."""
        gaps, _ = self._line.place(self._stored.large_gaps)
        return self.spans, Spans.merged(self.spans, gaps), gaps

    @cached_property
    def filter_evidence(self) -> FilterEvidence:
        line, recorded = self._line, self._stored.called
        _, on_line, own = np.intersect1d(line.reads, recorded, assume_unique=True, return_indices=True)
        # Of a large set, reads of higher hash were not recorded, which is not the same as not called.
        called, qualities = line.reads > recorded.max(initial=-1), np.full(len(line.reads), np.nan)
        called[on_line], qualities[on_line] = True, self._stored.qualities[own]
        errors, bases = self.errors_in(self.spans), line.unmasked_lengths(self.spans)
        return FilterEvidence(called, line.by_read(self.spans, errors), line.by_read(self.spans, bases), qualities)


_loaded: dict[tuple[Path, _Line], _Laid] = {}


def _laid(folder: Path, line: _Line) -> _Laid:
    """However many samples and basecallers there are, only those that were used last stay in memory."""
    key = folder, line
    laid = _loaded[key] = _loaded.pop(key) if key in _loaded else _Laid(folder, line)
    while len(_loaded) > (2 if sum(each.file_bytes for each in _loaded.values()) > _LOADED_BYTES else _MOST_LOADED):
        del _loaded[next(iter(_loaded))]
    return laid


def _without_ends(spans: Spans) -> Spans:
    ends = (spans.lengths // _END_SHARE).clip(_LEAST_END, _MOST_END)
    kept = spans.lengths > 2 * ends
    return Spans((spans.starts + ends)[kept], (spans.ends - ends)[kept])
