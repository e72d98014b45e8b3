"""Running batches of chunks through a backend, several at once."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from poremark.backends import interface
from poremark.backends.parts import fast_parts, open_backend
from poremark.model.architecture import Architecture
from poremark.model.model import Model
from poremark.support.parallel import map_threads

log = logging.getLogger(__name__)

Batch = interface.Signal
Decoded = tuple[NDArray[np.uint8], NDArray[np.float32]]

SWITCH = "POREMARK_GPU_KERNELS"
# One batch is being uploaded, one computed and one stitched.
_BATCHES_IN_FLIGHT = 3


def default_parts(architecture: Architecture, device: str, training: bool = False) -> tuple[str, ...]:
    return fast_parts(architecture, device, training) if device == "cpu" or os.environ.get(SWITCH) == "1" else ()


def make_runner(model: Model, device: str, threads: int, chunk_size: int, float32: bool = False) -> "Runner":
    """The fastest runner for the model and device, or with `float32` the plain PyTorch one."""
    parts = () if float32 else default_parts(model.config.architecture, device)
    return Runner(open_backend(model, device, parts, float32), device, threads, chunk_size)


class Runner:
    def __init__(self, backend: interface.Backend, device: str, threads: int, chunk_size: int) -> None:
        self._backend, self._on_cpu, self._threads = backend, device == "cpu", threads
        self.batch_size, self.precision = backend.batch_size(chunk_size), backend.precision

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Decoded]]:
        """Decode each row of each batch, in order."""
        if self._on_cpu:
            return map_threads(lambda batch: _rows([self._backend.start(batch)]), batches, self._threads)
        started = map_threads(self.start_within_memory, batches, 1, ahead=_BATCHES_IN_FLIGHT)
        return map_threads(_rows, started, self._threads, ahead=self._threads)

    def start_within_memory(self, batch: Batch) -> list[Callable[[], interface.Decoded]]:
        """Start successive pieces of the batch, which halve whenever the card's memory runs out."""
        import torch

        started, done = [], 0
        while done < len(batch):
            try:
                started.append(self._backend.start(batch[done : done + self.batch_size]))
                done += self.batch_size
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size //= 2
                log.info("The GPU ran out of memory; going on with batches of %d.", self.batch_size)
        return started


def _rows(pieces: list[Callable[[], interface.Decoded]]) -> list[Decoded]:
    return [row for finish in pieces for row in zip(*finish(), strict=True)]
