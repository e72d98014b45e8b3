"""Running batches of chunks through a backend, several at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from poremark.backends.interface import Backend, Decoded, Signal
from poremark.backends.memory import Pieces
from poremark.support.parallel import map_threads

# One batch is being uploaded and one computed. The others are decoded, where that is left to the host.
_FEWEST_IN_FLIGHT_ON_CARD, _MOST_IN_FLIGHT_ON_CARD = 3, 6


class Runner:
    """`watch` is shown each batch and what became of it."""

    def __init__(
        self,
        backend: Backend,
        device: str,
        threads: int,
        chunk_size: int,
        watch: Callable[[Signal, Decoded], None] = lambda _signal, _decoded: None,
    ) -> None:
        self._backend, self._threads, self._watch = backend, threads, watch
        self._pieces = Pieces(backend.batch_size(chunk_size))
        self._card_thread = None if device == "cpu" else ThreadPoolExecutor(1)

    @property
    def batch_size(self) -> int:
        return self._pieces.size

    def run(self, batches: Iterable[Signal]) -> Iterator[Decoded]:
        """Decode each batch, in order."""
        if not self._card_thread:
            return map_threads(self.decode, batches, self._threads)
        in_flight = min(max(self._threads, _FEWEST_IN_FLIGHT_ON_CARD), _MOST_IN_FLIGHT_ON_CARD)
        return map_threads(self.decode, batches, in_flight, ahead=in_flight)

    def decode(self, batch: Signal) -> Decoded:
        """Any number of threads may call this at once."""
        started = (
            self._card_thread.submit(self._start_padded, batch).result() if self._card_thread else self._start(batch)
        )
        pieces = [finish() for finish in started]
        bases, confidence = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
        decoded = Decoded(bases[: len(batch)], confidence[: len(batch)])
        self._watch(batch, decoded)
        return decoded

    def warm_up(self, signal: Signal, chunk_multiple: int) -> None:
        """Load or compile the kernels. A card's depend on the batch's shape, so it gets a full one."""
        if self._card_thread:
            self.decode(np.resize(signal, (self.batch_size, signal.shape[1])))
        else:
            self.decode(signal[:1, : 8 * chunk_multiple].copy())

    def _start(self, batch: Signal) -> list[Callable[[], Decoded]]:
        return list(self._pieces.map(self._backend.start, batch))

    def _start_padded(self, batch: Signal) -> list[Callable[[], Decoded]]:
        """A card prepares its kernels for each shape of batch, so a short batch grows to a power of two of rows."""
        rows = min(self.batch_size, 1 << (len(batch) - 1).bit_length())
        return self._start(batch if rows <= len(batch) else np.resize(batch, (rows, batch.shape[1])))
