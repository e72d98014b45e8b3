"""Cutting a read into overlapping chunks, and choosing which steps of each to keep."""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.support.errors import InputError

# A read's last chunk takes from one to five quarters of the usual size, which saves on padding and on seams.
_QUARTERS = range(1, 6)


class Chunk(NamedTuple):
    """Samples [start, start + size) go through the network, and `keep` of its steps go into the read."""

    start: int
    size: int
    keep: slice

    def cut(self, signal: NDArray[np.int16]) -> list[NDArray[np.int16]]:
        """The chunk's samples, in pieces. Past the end they repeat, since a flat line is nothing the network knows."""
        samples = signal[self.start : self.start + self.size]
        if len(samples) == self.size:
            return [samples]
        if not len(samples):
            return [np.zeros(self.size, np.int16)]
        return [samples] * (self.size // len(samples)) + [samples[: self.size % len(samples)]]


class Chunker:
    def __init__(self, size: int, overlap: int, stride: int, multiple: int) -> None:
        self.size, self.overlap, self.stride = size - size % multiple, overlap - overlap % multiple, stride
        if not 0 <= 2 * self.overlap <= self.size or self.size < 4 * multiple:
            raise InputError(
                f"chunks of {size} samples must be at least {4 * multiple} and twice the overlap of {overlap}"
            )
        self._sizes = [self.size // multiple * part // 4 * multiple for part in _QUARTERS]
        self.longest = self._sizes[-1]

    def chunks(self, length: int) -> list[Chunk]:
        """Chunks whose kept steps, end to end, are the read's `length // stride` steps."""
        stride = self.stride
        if length < stride:
            return []
        if length <= self._sizes[-1]:
            return [Chunk(0, self._sizes[bisect_left(self._sizes, length)], slice(0, length // stride))]
        advance = self.size - self.overlap
        starts = list(range(0, length - self._sizes[-1] + advance, advance))
        sizes = [self.size] * (len(starts) - 1) + [self._sizes[bisect_left(self._sizes, length - starts[-1])]]
        starts[-1] = max(0, -((sizes[-1] - length) // stride) * stride)
        ends = [start + size for start, size in zip(starts, sizes, strict=True)]
        joins = [(start // stride + end // stride + 1) // 2 for start, end in zip(starts[1:], ends, strict=False)]
        return [
            Chunk(start, size, slice(first - start // stride, last - start // stride))
            for start, size, (first, last) in zip(starts, sizes, pairwise([0, *joins, length // stride]), strict=True)
        ]
