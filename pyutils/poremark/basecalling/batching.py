"""Gathering the chunks of many reads into batches, and their decoded steps back into reads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from poremark.backends.interface import Decoded, Signal
from poremark.basecalling.chunking import Chunk
from poremark.basecalling.scaling import ScaledSignal, scale_rows
from poremark.formats.signal_read import SignalRead

_MOST_WAITING_SAMPLES = 64_000_000


class PendingRead:
    """A read, and for each chunk that has come back, by its start, the bases and confidences that the read keeps."""

    def __init__(self, read: SignalRead, scaled: ScaledSignal, chunks: list[Chunk]) -> None:
        self.read, self.scaled, self.chunks = read, scaled, chunks
        self.signal = scaled.raw[scaled.trim :]
        self.steps: list[tuple[int, bytes, bytes]] = []


class Batch:
    """Up to `rows` chunks of one size."""

    def __init__(self, rows: int) -> None:
        self._rows, self._waiting_samples = rows, 0
        self._sources: list[tuple[PendingRead, Chunk]] = []

    def add(self, pending: PendingRead, chunk: Chunk) -> bool:
        """Whether the batch should now go: it is full, or the reads that wait for it take too much memory."""
        self._sources.append((pending, chunk))
        if chunk.start + chunk.size >= len(pending.signal):
            self._waiting_samples += len(pending.signal)
        return len(self._sources) == self._rows or self._waiting_samples > _MOST_WAITING_SAMPLES

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._sources), self._sources[0][1].size

    def write_raw(self, raw: NDArray[np.int16]) -> NDArray[np.float32]:
        """Fill an array of the batch's shape with raw samples. Gives the lines by which `scale_rows` scales them."""
        pieces = [piece for pending, chunk in self._sources for piece in chunk.cut(pending.signal)]
        np.concatenate(pieces, out=raw.reshape(-1))
        return np.array([pending.scaled.line for pending, _ in self._sources], np.float32)

    def signal(self) -> Signal:
        raw = np.empty(self.shape, np.int16)
        return scale_rows(raw, self.write_raw(raw))

    def deliver(self, decoded: Decoded) -> list[PendingRead]:
        """Give each chunk's steps to its read. Returns the reads that now have all of theirs."""
        finished = []
        for row, (pending, (start, _, keep)) in enumerate(self._sources):
            pending.steps.append((start, decoded.bases[row, keep].tobytes(), decoded.confidence[row, keep].tobytes()))
            if len(pending.steps) == len(pending.chunks):
                finished.append(pending)
        return finished


def joined(reads: Sequence[PendingRead]) -> Decoded:
    """The steps of finished reads, end to end."""
    steps = [piece for pending in reads for piece in sorted(pending.steps)]
    bases, confidence = bytearray().join(piece[1] for piece in steps), bytearray().join(piece[2] for piece in steps)
    return Decoded(np.frombuffer(bases, np.uint8), np.frombuffer(confidence, np.float32))
