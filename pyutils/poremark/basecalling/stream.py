"""All of basecalling but the network: scaling, chunking, batching and stitching a stream of reads."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from poremark.backends.interface import Decoded
from poremark.backends.runner import Runner
from poremark.basecalling.batching import Batch, PendingRead, joined
from poremark.basecalling.chunking import Chunker
from poremark.basecalling.scaling import ScaledSignal, require_suitable, scale_signal
from poremark.basecalling.stitching import stitched_calls
from poremark.formats.calls import Call
from poremark.formats.signal_read import SignalRead
from poremark.model.config import ModelConfig


class Network(Protocol):
    @property
    def batch_size(self) -> int: ...

    def run(self, batches: Iterable[Batch]) -> Iterator[Decoded]:
        """Decode each batch, in order."""


class LocalNetwork:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def batch_size(self) -> int:
        return self._runner.batch_size

    def run(self, batches: Iterable[Batch]) -> Iterator[Decoded]:
        return self._runner.run(map(Batch.signal, batches))


class CalledRead(NamedTuple):
    read: SignalRead
    scaled: ScaledSignal
    call: Call


def call_reads(
    reads: Iterable[SignalRead], network: Network, config: ModelConfig, chunker: Chunker
) -> Iterator[CalledRead]:
    """One call for every read, even an empty one. Reads come out as they finish, not in input order."""
    in_flight: deque[Batch] = deque()
    too_short: list[PendingRead] = []

    def batches() -> Iterator[Batch]:
        for batch in _fill_batches(_pending(reads, config, chunker), network, too_short):
            in_flight.append(batch)
            yield batch

    for decoded in network.run(batches()):
        yield from _stitch(in_flight.popleft().deliver(decoded), config)
    yield from _stitch(too_short, config)


def _pending(reads: Iterable[SignalRead], config: ModelConfig, chunker: Chunker) -> Iterator[PendingRead]:
    suitable_run = None
    for read in reads:
        if read.run is not suitable_run:
            require_suitable(read, config)
            suitable_run = read.run
        scaled = scale_signal(read, config.scaling)
        yield PendingRead(read, scaled, chunker.chunks(len(read.signal) - scaled.trim))


def _fill_batches(reads: Iterable[PendingRead], network: Network, too_short: list[PendingRead]) -> Iterator[Batch]:
    by_size: dict[int, Batch] = {}
    for pending in reads:
        if not pending.chunks:
            too_short.append(pending)
        for chunk in pending.chunks:
            if chunk.size not in by_size:
                by_size[chunk.size] = Batch(network.batch_size)
            if by_size[chunk.size].add(pending, chunk):
                yield by_size.pop(chunk.size)
    yield from (by_size[size] for size in sorted(by_size, reverse=True))


def _stitch(reads: list[PendingRead], config: ModelConfig) -> Iterator[CalledRead]:
    spans = [(pending.read.read_id, pending.scaled.trim, len(pending.signal)) for pending in reads]
    for pending, call in zip(reads, stitched_calls(joined(reads), spans, config), strict=True):
        yield CalledRead(pending.read, pending.scaled, call)
