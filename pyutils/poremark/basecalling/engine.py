"""The built-in basecaller: a stream of reads in, a stream of calls out."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from poremark.backends.choice import Choice, choose_backend
from poremark.backends.interface import Backend, Decoded, Signal
from poremark.backends.runner import Runner
from poremark.backends.spot_checks import SpotCheckError, SpotChecks
from poremark.backends.trials import CallingTrial, Result
from poremark.basecalling.batching import Batch, PendingRead, joined
from poremark.basecalling.chunking import Chunk, Chunker
from poremark.basecalling.scaling import ScaledSignal, require_suitable, scale_signal
from poremark.basecalling.stitching import split_into_calls
from poremark.formats.calls import Call, Moves
from poremark.formats.signal_read import SignalRead
from poremark.model.model import Model
from poremark.support.parallel import map_threads

# The self-check takes a stretch from the middle of each of the first reads.
TRIAL_READS = 8
_TRIAL_SAMPLES_ON_CPU = 3072
_SPOT_CHECK_CHUNKS = 4


@dataclass(frozen=True)
class EngineOptions:
    """The chunk size and overlap are the model's unless given. `checked` is a folder from `poremark-check-backend`."""

    backend: str = "auto"
    float32: bool = False
    chunk_size: int | None = None
    overlap: int | None = None
    checked: Path | None = None


class CalledRead(NamedTuple):
    read: SignalRead
    scaled: ScaledSignal
    call: Call
    moves: Moves


class Engine:
    """The first reads that it is given choose its backend. From then on it has a `precision` and a `ready_at` time."""

    def __init__(self, model: Model, device: str, threads: int, options: EngineOptions | None = None) -> None:
        self._model, self._device, self._threads, self._options = model, device, threads, options or EngineOptions()
        config = self.config = model.config
        self._stride = config.architecture.stride
        self._chunker = Chunker(
            self._options.chunk_size or config.chunk_size,
            config.overlap if self._options.overlap is None else self._options.overlap,
            self._stride,
            config.architecture.chunk_multiple,
        )
        self.choice: Choice | None = None

    def choose(self, reads: Sequence[SignalRead], again: bool = False) -> Choice:
        """With `again`, the self-check is made even if its outcome is known."""
        for read in reads:
            require_suitable(read, self.config)
        return choose_backend(
            self._model,
            self._device,
            lambda: CallingTrial(self._trial_signal(reads)),
            self._options.backend,
            float32=self._options.float32,
            threads=self._threads,
            checked=self._options.checked,
            again=again,
        )

    def call(self, reads: Iterable[SignalRead]) -> Iterator[CalledRead]:
        """One call for every read, even an empty one. Reads come out as they finish, not in input order.

        After a SpotCheckError the calls so far are void, and calling again does without the part at fault.
        """
        reads = iter(reads)
        first = list(islice(reads, TRIAL_READS))
        if not first:
            return
        choice = self.choice = self.choice or self.choose(first)
        runner = self._start(choice, first)
        try:
            finished = self._decode(chain(first, reads), runner, SpotChecks(choice))
            yield from chain.from_iterable(map_threads(self._stitch, finished, self._threads, ahead=3))
        except SpotCheckError as error:
            self.choice = error.choice
            raise

    def _start(self, choice: Choice, reads: Sequence[SignalRead]) -> Runner:
        backend = choice.setting.open(choice.parts)
        runner = Runner(backend, self._device, self._threads, self._chunker.size)
        runner.warm_up(self._trial_signal(reads), self.config.architecture.chunk_multiple)
        self._stitch([])
        self.precision, self.ready_at = backend.precision, time.monotonic()
        return runner

    def _trial_signal(self, reads: Sequence[SignalRead]) -> Signal:
        size, multiple = self._chunker.size, self.config.architecture.chunk_multiple
        if self._device == "cpu":
            size = min(size, -(-_TRIAL_SAMPLES_ON_CPU // multiple) * multiple)
        batch = Batch(TRIAL_READS, size)
        for row in range(TRIAL_READS):
            read = reads[row % len(reads)]
            scaled = scale_signal(read, self.config.scaling)
            start = max(0, len(scaled.trimmed) - size) * (row + 1) // (TRIAL_READS + 1)
            batch.add(PendingRead(read, scaled, 1), Chunk(start, size, slice(None)))
        return batch.signal()

    def _decode(self, reads: Iterable[SignalRead], runner: Runner, spot: SpotChecks) -> Iterator[list[PendingRead]]:
        """The reads that each batch finishes."""
        in_flight: deque[Batch] = deque()
        too_short: list[PendingRead] = []

        def batches() -> Iterator[Batch]:
            for batch in self._fill_batches(reads, runner, too_short):
                in_flight.append(batch)
                yield batch

        for decoded in runner.run(map_threads(Batch.signal, batches(), min(2, self._threads), ahead=2)):
            batch = in_flight.popleft()
            if spot.due():
                self._spot_check(spot, batch, decoded)
            yield batch.deliver(decoded)
        yield too_short

    def _fill_batches(
        self, reads: Iterable[SignalRead], runner: Runner, too_short: list[PendingRead]
    ) -> Iterator[Batch]:
        by_size: dict[int, Batch] = {}
        suitable_run = None
        for read in reads:
            if read.run is not suitable_run:
                require_suitable(read, self.config)
                suitable_run = read.run
            scaled = scale_signal(read, self.config.scaling)
            chunks = self._chunker.chunks(len(scaled.trimmed))
            pending = PendingRead(read, scaled, len(chunks))
            if not chunks:
                too_short.append(pending)
            for chunk in chunks:
                if chunk.size not in by_size:
                    by_size[chunk.size] = Batch(runner.batch_size, chunk.size)
                if by_size[chunk.size].add(pending, chunk):
                    yield by_size.pop(chunk.size)
        yield from (by_size[size] for size in sorted(by_size, reverse=True))

    def _spot_check(self, spot: SpotChecks, batch: Batch, decoded: Decoded) -> None:
        """Plain PyTorch calls a few of the chunks again, and the calls that go into the output are judged by it."""
        rows = slice(None, None, -(-len(decoded.bases) // _SPOT_CHECK_CHUNKS))
        signal = batch.signal(rows)
        (plain,) = Runner(self._plain, self._device, 1, signal.shape[1]).run([signal])
        spot.judge(Result(plain), Result(Decoded(decoded.bases[rows], decoded.confidence[rows])))

    @cached_property
    def _plain(self) -> Backend:
        assert self.choice
        return self.choice.setting.open(())

    def _stitch(self, reads: list[PendingRead]) -> list[CalledRead]:
        steps, lengths = joined(reads)
        calls = split_into_calls(steps, lengths, self.config.quality_scale, self.config.quality_bias)
        called = []
        for pending, length, (starts, sequence, qualities) in zip(reads, lengths, calls, strict=True):
            read, trim = pending.read, pending.scaled.trim
            moves = Moves(trim + self._stride * starts, trim + self._stride * length)
            call = Call(read.read_id, read.read_id, sequence, qualities, moves)
            called.append(CalledRead(read, pending.scaled, call, moves))
        return called
