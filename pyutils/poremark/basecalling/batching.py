"""Gathering the chunks of many reads into batches, and their decoded steps back into reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from poremark.backends.interface import Decoded, Signal
from poremark.basecalling.chunking import Chunk
from poremark.basecalling.scaling import ScaledSignal, scale_rows
from poremark.formats.signal_read import SignalRead


@dataclass(slots=True)
class PendingRead:
    """`bases` and `confidence` have, for each chunk that has come back, the steps that the read keeps of it."""

    read: SignalRead
    scaled: ScaledSignal
    chunks: int
    bases: dict[int, NDArray[np.uint8]] = field(default_factory=dict)
    confidence: dict[int, NDArray[np.float32]] = field(default_factory=dict)


class Batch:
    """Equally long chunks. They are held as raw samples, so that another thread can scale them all in one go."""

    def __init__(self, rows: int, size: int) -> None:
        self._raw = np.empty((rows, size), np.int16)
        self._sources: list[tuple[PendingRead, Chunk]] = []

    def add(self, pending: PendingRead, chunk: Chunk) -> bool:
        """Whether that has filled the batch."""
        self._raw[len(self._sources)] = chunk.cut(pending.scaled.trimmed)
        self._sources.append((pending, chunk))
        return len(self._sources) == len(self._raw)

    def signal(self, rows: slice = slice(None)) -> Signal:
        lines = np.array([pending.scaled.line for pending, _ in self._sources[rows]], np.float32)
        return scale_rows(np.ascontiguousarray(self._raw[: len(self._sources)][rows]), lines)

    def deliver(self, decoded: Decoded) -> list[PendingRead]:
        """Give each chunk's steps to its read. Returns the reads that now have all of theirs."""
        finished = []
        for (pending, chunk), bases, confidence in zip(self._sources, *decoded, strict=True):
            # Copies, so that a read which waits for a batch of a rarer size does not keep this whole one in memory.
            pending.bases[chunk.start] = bases[chunk.keep].copy()
            pending.confidence[chunk.start] = confidence[chunk.keep].copy()
            if len(pending.bases) == pending.chunks:
                finished.append(pending)
        return finished


def joined(reads: Sequence[PendingRead]) -> tuple[Decoded, list[int]]:
    """The steps of finished reads, end to end, and how many each has."""
    order = [(pending, start) for pending in reads for start in sorted(pending.bases)]
    bases = np.concatenate([np.empty(0, np.uint8), *(pending.bases[start] for pending, start in order)])
    confidence = np.concatenate([np.empty(0, np.float32), *(pending.confidence[start] for pending, start in order)])
    return Decoded(bases, confidence), [sum(map(len, pending.bases.values())) for pending in reads]
