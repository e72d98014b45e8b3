"""The built-in basecaller: a model on the backend that suits it, and a stream of reads in, a stream of calls out."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from poremark.backends.choice import Choice, choose_backend
from poremark.backends.interface import Signal
from poremark.backends.runner import Runner
from poremark.backends.spot_checks import CallingSpotChecks
from poremark.backends.trials import CallingTrial
from poremark.basecalling.batching import Batch, PendingRead
from poremark.basecalling.chunking import Chunk, Chunker
from poremark.basecalling.scaling import require_suitable, scale_signal
from poremark.basecalling.stream import CalledRead, LocalNetwork, call_reads
from poremark.formats.signal_read import SignalRead
from poremark.model.model import Model

# The self-check takes a stretch from within each of the first reads that are long enough.
_TRIAL_READS, _MOST_READS_SEARCHED = 8, 1000
_TRIAL_SAMPLES_ON_CPU = 3072


def reads_for_trial(reads: Iterator[SignalRead]) -> list[SignalRead]:
    """The first reads, until enough are long. On scraps of signal any kernel would pass, and the outcome is kept."""
    taken, long_enough = [], 0
    for read in islice(reads, _MOST_READS_SEARCHED):
        taken.append(read)
        long_enough += len(read.signal) >= _TRIAL_SAMPLES_ON_CPU
        if long_enough == _TRIAL_READS:
            break
    return taken


@dataclass(frozen=True)
class EngineOptions:
    """The chunk size and overlap are the model's unless given. `checked` is a folder from `poremark-check-backend`."""

    backend: str = "auto"
    float32: bool = False
    chunk_size: int | None = None
    overlap: int | None = None
    checked: Path | None = None


class Engine:
    """Once started, it has a `precision`, and `ready_at` is the `time.monotonic()` at which its start-up ended."""

    def __init__(self, model: Model, device: str, threads: int, options: EngineOptions | None = None) -> None:
        self._model, self._device, self._threads, self._options = model, device, threads, options or EngineOptions()
        config = self.config = model.config
        self.chunker = Chunker(
            self._options.chunk_size or config.chunk_size,
            config.overlap if self._options.overlap is None else self._options.overlap,
            config.architecture.stride,
            config.architecture.chunk_multiple,
        )

    def call(self, reads: Iterable[SignalRead]) -> Iterator[CalledRead]:
        """Choose the backend by the first reads, and call them all."""
        reads = iter(reads)
        if first := reads_for_trial(reads):
            runner = self.start(self.choose(first), first)
            yield from call_reads(chain(first, reads), LocalNetwork(runner), self.config, self.chunker)

    def choose(self, first_reads: Sequence[SignalRead], again: bool = False) -> Choice:
        """With `again`, the self-check is made even if its outcome is known."""
        for read in first_reads:
            require_suitable(read, self.config)
        return choose_backend(
            self._model,
            self._device,
            lambda: CallingTrial(self._trial_signal(first_reads)),
            self._options.backend,
            float32=self._options.float32,
            threads=self._threads,
            checked=self._options.checked,
            again=again,
        )

    def start(self, choice: Choice, first_reads: Sequence[SignalRead]) -> Runner:
        """A runner whose kernels are loaded, and whose work is spot-checked."""
        backend = choice.setting.open(choice.parts)
        runner = Runner(backend, self._device, self._threads, self.chunker.size, CallingSpotChecks(choice).watch)
        runner.warm_up(self._trial_signal(first_reads), self.config.architecture.chunk_multiple)
        # Calling no reads loads the stitching kernel.
        list(call_reads([], LocalNetwork(runner), self.config, self.chunker))
        self.precision, self.ready_at = backend.precision, time.monotonic()
        return runner

    def _trial_signal(self, reads: Sequence[SignalRead]) -> Signal:
        size, multiple = self.chunker.size, self.config.architecture.chunk_multiple
        if self._device == "cpu":
            size = min(size, -(-_TRIAL_SAMPLES_ON_CPU // multiple) * multiple)
        reads = sorted(reads, key=lambda read: -min(len(read.signal), _TRIAL_SAMPLES_ON_CPU))
        batch = Batch(_TRIAL_READS)
        for row in range(_TRIAL_READS):
            read = reads[row % len(reads)]
            scaled = scale_signal(read, self.config.scaling)
            chunk = Chunk(
                max(0, len(read.signal) - scaled.trim - size) * (row + 1) // (_TRIAL_READS + 1), size, slice(0)
            )
            batch.add(PendingRead(read, scaled, [chunk]), chunk)
        return batch.signal()
