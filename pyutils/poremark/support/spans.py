"""Arithmetic on many stretches at once. Each set of them is sorted, and no two in it overlap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


class Spans(NamedTuple):
    starts: Integers
    ends: Integers

    @classmethod
    def untangled(cls, starts: Integers, ends: Integers) -> tuple["Spans", Integers]:
        """From stretches in the order of their starts. The earlier keeps any overlap; also gives the rows kept."""
        starts = np.maximum(starts, np.maximum.accumulate(np.append(starts[:1], ends[:-1])))
        rows = np.flatnonzero(starts < ends)
        return cls(starts[rows], ends[rows]), rows

    @classmethod
    def merged(cls, *parts: "Spans") -> "Spans":
        """All their positions, with stretches that touch as one."""
        starts, ends = (np.sort(np.concatenate(edges)) for edges in zip(*parts, strict=True))
        apart = starts[1:] > ends[:-1]
        return cls(np.append(starts[:1], starts[1:][apart]), np.append(ends[:-1][apart], ends[-1:]))

    @property
    def lengths(self) -> Integers:
        return self.ends - self.starts

    def overlap(self, other: "Spans") -> "Spans":
        first = np.searchsorted(other.ends, self.starts, side="right")
        counts = np.searchsorted(other.starts, self.ends) - first
        mine = np.repeat(np.arange(len(counts)), counts)
        theirs = np.arange(len(mine)) + (first + counts - np.cumsum(counts))[mine]
        return Spans(
            np.maximum(self.starts[mine], other.starts[theirs]), np.minimum(self.ends[mine], other.ends[theirs])
        )

    def hold(self, starts: Integers, ends: Integers) -> NDArray[np.bool_]:
        """For each of these stretches, whether it lies within a single span."""
        return np.append(-1, self.ends)[np.searchsorted(self.starts, starts, side="right")] >= ends

    def bases_before(self, positions: Integers) -> Integers:
        started = np.searchsorted(self.starts, positions, side="right")
        unfinished = (np.append(0, self.ends)[started] - positions).clip(0)
        return np.append(0, np.cumsum(self.lengths))[started] - unfinished * (started > 0)
