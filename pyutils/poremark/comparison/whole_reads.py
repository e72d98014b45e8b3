"""Counting errors in results that do not record where in a read they are."""

from collections.abc import Sequence

import numpy as np

from poremark.comparison.pairs import Counts
from poremark.comparison.read_set import ReadSet

_LIKE_SHARE, _LIKE_BASES = 0.03, 20


class WholeReads:
    """Counts by read, over the reads of which every basecaller aligns about as much."""

    def __init__(self, reads: ReadSet) -> None:
        self._reads = reads

    def paired_counts(self, first: str, second: str) -> Counts:
        return self.counts([first, second])

    def counts(self, names: Sequence[str]) -> Counts:
        lengths = np.array([self._reads.delivered(name) for name in names])
        bases = lengths.min(axis=0).round()
        kept = self._reads.placed & (bases > 0) & (np.ptp(lengths, axis=0) <= _LIKE_BASES + _LIKE_SHARE * bases)
        rates = 1 - np.array([self._reads.values(name, "acc")[kept] for name in names])
        return Counts(rates * bases[kept], bases[kept])
