"""Counting several basecallers' errors on the stretches of each molecule that all of them align."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.filters import FilterEvidence, clear_of_filters
from poremark.comparison.pairs import Counts
from poremark.comparison.read_set import ReadSet
from poremark.comparison.spans import Integers, Spans
from poremark.formats.stretches import ReadStretches

# An alignment never ends in an error, which flatters whichever call ends first, and primers differ from the genome.
_END_SHARE, _LEAST_END, _MOST_END = 12, 10, 30
# Two calls of one real insertion or deletion need not put it at exactly the same place.
_GAP_SLACK = 50


@dataclass(frozen=True)
class _Laid:
    """One basecaller's stretches on a line that has a copy of both strands of the genome for each placed read."""

    spans: Spans
    gaps: Spans
    called: NDArray[np.bool_]
    # Adding a span's shift to a position in it gives that position on the scale of `errors`.
    shifts: Integers
    errors: Integers

    def errors_in(self, inner: Spans) -> Integers:
        shifts = self.shifts[np.searchsorted(self.spans.starts, inner.starts, side="right") - 1]
        return np.searchsorted(self.errors, inner.ends + shifts) - np.searchsorted(self.errors, inner.starts + shifts)


class SameStretches:
    """Counts by read, over the reads that some basecaller places, and outside every basecaller's mask."""

    def __init__(self, reads: ReadSet) -> None:
        self._folders = {name: result.folder for name, result in reads.results.items()}
        self._reads, self._strand_length, masks = np.empty(0, np.int64), 1, [np.empty((0, 2), np.int64)]
        for stored in map(ReadStretches.load, self._folders.values()):
            self._reads = np.union1d(self._reads, stored.called[stored.on_target])
            self._strand_length = stored.strand_length
            masks.append(stored.masked)
        self._mask, _ = Spans.untangled(*np.unique(np.concatenate(masks), axis=0).T)
        self._laid = lru_cache(maxsize=2)(self._lay)

    def counts(self, names: Sequence[str]) -> Counts:
        shared = _without_ends(reduce(Spans.overlap, (self._laid(name).spans for name in names)))
        bases = self._by_read(shared, self._unmasked_lengths(shared))
        errors = np.array([self._by_read(shared, self._laid(name).errors_in(shared)) for name in names])
        if len(names) == 2:
            errors += self._large_gaps(*names) + self._large_gaps(*names[::-1])[::-1]
        kept = (bases > 0) & clear_of_filters(errors, bases, [self._filter_evidence(name) for name in names])
        return Counts(errors[:, kept], bases[kept])

    def _large_gaps(self, name: str, other: str) -> NDArray[np.float64]:
        """Both callers' errors where the first has a large gap and the other reads on, up to a large gap's weight."""
        gaps, rival = self._laid(name).gaps, self._laid(other)
        own = rival.spans.hold(gaps.starts - _GAP_SLACK, gaps.ends + _GAP_SLACK)
        places = Spans(gaps.starts[own] - _LEAST_END, gaps.ends[own] + _LEAST_END)
        weights = np.full(own.sum(), LARGE_GAP), rival.errors_in(places).clip(max=LARGE_GAP)
        return np.array([self._by_read(places, weight) for weight in weights])

    def _filter_evidence(self, name: str) -> FilterEvidence:
        laid = self._laid(name)
        errors, bases = (self._by_read(laid.spans, x) for x in (laid.errors_in(laid.spans), laid.spans.lengths))
        return FilterEvidence(laid.called, errors, bases)

    def _by_read(self, spans: Spans, amounts: Integers) -> NDArray[np.float64]:
        return np.bincount(spans.starts // (2 * self._strand_length), amounts, len(self._reads)).astype(np.float64)

    def _unmasked_lengths(self, spans: Spans) -> Integers:
        starts = spans.starts % self._strand_length
        return spans.lengths - self._mask.bases_before(starts + spans.lengths) + self._mask.bases_before(starts)

    def _lay(self, name: str) -> _Laid:
        stored = ReadStretches.load(self._folders[name])
        _, starts, ends = stored.stretches.T
        shifts, errors = np.cumsum(ends - starts) - ends, np.cumsum(stored.error_steps, dtype=np.int64)
        if np.diff(stored.masked).sum() < self._mask.lengths.sum():
            positions = (errors - shifts[np.searchsorted(ends + shifts, errors, side="right")]) % self._strand_length
            errors = errors[~self._mask.hold(positions, positions + 1)]
        placed, rows = self._on_line(stored.stretches)
        # A read can pass a place twice, as round a small circle. Its first pass stands for it.
        spans, kept = Spans.untangled(*placed)
        shifts = (shifts + starts)[rows][kept] - placed.starts[kept]
        # Of a large set, reads of higher hash were not recorded, which is not the same as not called.
        called = np.isin(self._reads, stored.called) | (self._reads > stored.called.max(initial=-1))
        return _Laid(spans, self._on_line(stored.large_gaps)[0], called, shifts, errors)

    def _on_line(self, table: Integers) -> tuple[Spans, Integers]:
        """The rows that are of placed reads, as spans, and their numbers."""
        numbers = np.searchsorted(self._reads, table[:, 0])
        rows = np.flatnonzero(np.append(self._reads, -1)[numbers] == table[:, 0])
        origins = numbers[rows] * 2 * self._strand_length
        return Spans(origins + table[rows, 1], origins + table[rows, 2]), rows


def _without_ends(spans: Spans) -> Spans:
    ends = (spans.lengths // _END_SHARE).clip(_LEAST_END, _MOST_END)
    kept = spans.lengths > 2 * ends
    return Spans((spans.starts + ends)[kept], (spans.ends - ends)[kept])
