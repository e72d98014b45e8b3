"""Running batches of chunks through a backend, several at once."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from poremark.backends.interface import Backend, Decoded, Signal
from poremark.backends.memory import Pieces
from poremark.support.parallel import map_threads

# One batch is being uploaded, one computed and one stitched.
_BATCHES_IN_FLIGHT = 3


class Runner:
    def __init__(self, backend: Backend, device: str, threads: int, chunk_size: int) -> None:
        self._backend, self._on_cpu, self._threads = backend, device == "cpu", threads
        self._pieces = Pieces(backend.batch_size(chunk_size))

    @property
    def batch_size(self) -> int:
        return self._pieces.size

    def run(self, batches: Iterable[Signal]) -> Iterator[Decoded]:
        """Decode each batch, in order."""
        if self._on_cpu:
            return map_threads(lambda batch: _finish(self._start(batch)), batches, self._threads)
        started = map_threads(self._start, batches, 1, ahead=_BATCHES_IN_FLIGHT)
        return map_threads(_finish, started, self._threads, ahead=min(self._threads, _BATCHES_IN_FLIGHT))

    def warm_up(self, signal: Signal, chunk_multiple: int) -> None:
        """Load or compile the kernels. A card's depend on the batch's shape, so it gets a full one."""
        if self._on_cpu:
            list(self.run([signal[:1, : 8 * chunk_multiple].copy()]))
        else:
            list(self.run([np.resize(signal, (self.batch_size, signal.shape[1]))]))

    def _start(self, batch: Signal) -> list[Callable[[], Decoded]]:
        return list(self._pieces.map(self._backend.start, batch))


def _finish(started: list[Callable[[], Decoded]]) -> Decoded:
    pieces = [finish() for finish in started]
    return pieces[0] if len(pieces) == 1 else Decoded(*map(np.concatenate, zip(*pieces, strict=True)))
