"""Feeding one network from several processes. One core cannot read, stitch and write as fast as a card calls."""

import gc
import mmap
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from itertools import cycle
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from poremark.backends.interface import Decoded
from poremark.backends.runner import Runner
from poremark.basecalling.batching import Batch
from poremark.basecalling.scaling import scale_rows
from poremark.basecalling.stream import Network
from poremark.support.errors import KilledError

Result = TypeVar("Result")
# While the network has one of a feeder's batches, the feeder stitches the last and fills the next.
_SLOTS = 2


def run_feeders(work: Callable[[int, Network], Result], count: int, runner: Runner, longest_chunk: int) -> list[Result]:
    """Run `work(number, network)` in forked processes, whose batches all go through this process's runner.

    The first error, whether here or in a feeder, ends them all and is raised.
    """
    with ThreadPoolExecutor(count * (_SLOTS + 1)) as threads, ExitStack() as cleanup:
        slots: list[_Slot] = []
        reports: list[Connection] = []
        for number in range(count):
            own = [_Slot(runner.batch_size * longest_chunk) for _ in range(_SLOTS)]
            report, reporter = Pipe(duplex=False)
            slots, reports = [*slots, *own], [*reports, report]
            inherited = [*reports, *(slot.server_end for slot in slots)]
            arguments = work, number, _DistantNetwork(own, runner.batch_size), reporter, inherited
            feeder = multiprocessing.get_context("fork").Process(target=_feed, args=arguments)
            feeder.start()
            cleanup.callback(feeder.join)
            cleanup.callback(feeder.kill)
            for end in (reporter, *(slot.feeder_end for slot in own)):
                end.close()
        results = [threads.submit(_outcome, report) for report in reports]
        for finished in as_completed([*results, *(threads.submit(slot.serve, runner) for slot in slots)]):
            finished.result()
        return [result.result() for result in results]


class _Slot:
    """Memory that two processes share, for one batch and its result, and a line on which they take turns."""

    def __init__(self, samples: int) -> None:
        self._raw, self._bases, self._confidence = (
            np.frombuffer(mmap.mmap(-1, samples * np.dtype(kind).itemsize), kind) for kind in ("i2", "u1", "f4")
        )
        self.server_end, self.feeder_end = Pipe()

    def send(self, batch: Batch) -> None:
        self.feeder_end.send((batch.shape, batch.write_raw(_shaped(self._raw, batch.shape))))

    def receive(self) -> Decoded:
        """The result is valid until the next `send`."""
        shape = self.feeder_end.recv()
        return Decoded(_shaped(self._bases, shape), _shaped(self._confidence, shape))

    def serve(self, runner: Runner) -> None:
        """Until the feeder has gone."""
        with suppress(EOFError, ConnectionError):
            while True:
                shape, lines = self.server_end.recv()
                bases, confidence = runner.decode(scale_rows(_shaped(self._raw, shape), lines))
                _shaped(self._bases, bases.shape)[:], _shaped(self._confidence, bases.shape)[:] = bases, confidence
                self.server_end.send(bases.shape)


class _DistantNetwork:
    def __init__(self, slots: Sequence[_Slot], batch_size: int) -> None:
        self._slots, self.batch_size = slots, batch_size

    def run(self, batches: Iterable[Batch]) -> Iterator[Decoded]:
        busy: deque[_Slot] = deque()
        for batch, slot in zip(batches, cycle(self._slots)):
            if len(busy) == len(self._slots):
                yield busy.popleft().receive()
            slot.send(batch)
            busy.append(slot)
        yield from (slot.receive() for slot in busy)


def _shaped(memory: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return memory[: shape[0] * shape[1]].reshape(shape)


def _feed(
    work: Callable[[int, Network], object],
    number: int,
    network: Network,
    reporter: Connection,
    others: list[Connection],
) -> None:
    # Collecting the server's objects would only copy their pages.
    gc.freeze()
    # With the server's ends closed here, a feeder notices if the server dies.
    for end in others:
        end.close()
    try:
        outcome = work(number, network)
    except Exception as error:
        outcome = error
    reporter.send(outcome)


def _outcome(report: Connection) -> Any:
    try:
        outcome = report.recv()
    except EOFError:
        raise KilledError("a process that reads the signal was killed, perhaps for lack of memory") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
