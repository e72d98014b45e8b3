"""The built-in basecaller: a stream of reads in, a stream of calls out."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from poremark.backends.decoding import NO_BASE
from poremark.basecalling.chunking import Chunk, Chunker
from poremark.basecalling.runner import Batch, Decoded, make_runner
from poremark.basecalling.scaling import ScaledSignal, require_suitable, scale_signal
from poremark.formats.calls import Call, Moves
from poremark.formats.signal_read import SignalRead
from poremark.model.model import Model
from poremark.support import dna
from poremark.support.quality import calibrated

_MIN_ERROR_RATE = 1e-7


@dataclass(frozen=True)
class CalledRead:
    read: SignalRead
    scaled: ScaledSignal
    call: Call
    moves: Moves


@dataclass
class _PendingRead:
    read: SignalRead
    scaled: ScaledSignal
    chunks: list[Chunk]
    decoded: dict[int, Decoded] = field(default_factory=dict)


_Slot = tuple[_PendingRead, int]


class Engine:
    def __init__(
        self,
        model: Model,
        device: str,
        threads: int,
        chunk_size: int | None = None,
        overlap: int | None = None,
        float32: bool = False,
    ) -> None:
        config = self.config = model.config
        self._chunker = Chunker(
            chunk_size or config.chunk_size,
            config.overlap if overlap is None else overlap,
            config.architecture.stride,
            config.architecture.chunk_multiple,
        )
        self.runner = make_runner(model, device, threads, self._chunker.size, float32)

    def call(self, reads: Iterable[SignalRead]) -> Iterator[CalledRead]:
        """One call for every read, even an empty one. Reads come out as they finish, not in input order."""
        in_flight: deque[list[_Slot]] = deque()
        too_short: deque[_PendingRead] = deque()

        def signal_batches() -> Iterator[Batch]:
            for slots in self._fill_batches(reads, too_short):
                in_flight.append(slots)
                signal = [item.chunks[index].cut(item.scaled.values[item.scaled.trim :]) for item, index in slots]
                yield np.stack(signal)

        for results in self.runner.run(signal_batches()):
            for (pending, index), decoded in zip(in_flight.popleft(), results, strict=True):
                pending.decoded[index] = decoded
                if len(pending.decoded) == len(pending.chunks):
                    yield self._stitch(pending)
        yield from map(self._stitch, too_short)

    def _fill_batches(self, reads: Iterable[SignalRead], too_short: deque[_PendingRead]) -> Iterator[list[_Slot]]:
        """Batches of equally long chunks, across reads."""
        by_size: dict[int, list[_Slot]] = defaultdict(list)
        for read in reads:
            require_suitable(read, self.config)
            scaled = scale_signal(read, self.config.scaling)
            pending = _PendingRead(read, scaled, self._chunker.chunks(len(scaled.values) - scaled.trim))
            if not pending.chunks:
                too_short.append(pending)
            for index, chunk in enumerate(pending.chunks):
                by_size[chunk.size].append((pending, index))
                if len(by_size[chunk.size]) >= self.runner.batch_size:
                    yield by_size.pop(chunk.size)
        yield from (by_size[size] for size in sorted(by_size, reverse=True))

    def _stitch(self, pending: _PendingRead) -> CalledRead:
        kept = [(pending.decoded[index], chunk.keep) for index, chunk in enumerate(pending.chunks)]
        steps = np.concatenate([np.empty(0, np.uint8), *(bases[keep] for (bases, _), keep in kept)])
        confidence = np.concatenate([np.empty(0, np.float32), *(values[keep] for (_, values), keep in kept)])
        starts, sequence, raw_qualities = bases_and_qualities(steps, confidence)
        qualities = calibrated(raw_qualities, self.config.quality_scale, self.config.quality_bias)
        stride, trim, read = self.config.architecture.stride, pending.scaled.trim, pending.read
        moves = Moves(trim + stride * starts, trim + stride * len(steps))
        return CalledRead(read, pending.scaled, Call(read.read_id, read.read_id, sequence, qualities, moves), moves)


def bases_and_qualities(
    steps: NDArray[np.uint8], confidence: NDArray[np.float32]
) -> tuple[NDArray[np.int64], str, NDArray[np.float32]]:
    """The step at which each base starts, the sequence, and each base's uncalibrated quality."""
    starts = np.flatnonzero(steps != NO_BASE)
    if not len(starts):
        return starts, "", confidence[:0]
    error_rate = np.add.reduceat(1 - confidence, starts) / np.diff(starts, append=len(steps))
    return (
        starts,
        dna.decode(steps[starts]),
        (-10 * np.log10(np.maximum(error_rate, _MIN_ERROR_RATE))).astype(np.float32),
    )
