"""Running batches of chunks through a network and its decoder."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from poremark.backends.cpu_network import BATCH_SIZE, CpuNetwork
from poremark.backends.decoding import decode
from poremark.backends.gpu import use_kernels
from poremark.model.model import Model
from poremark.support.parallel import map_threads

# Equally long chunks of normalised signal, one to a row.
Batch = NDArray[np.float32]
Decoded = tuple[NDArray[np.uint8], NDArray[np.float32]]


class Runner(Protocol):
    batch_size: int
    precision: str

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Decoded]]:
        """Decode each row of each batch, in order."""


def make_runner(model: Model, device: str, threads: int, chunk_size: int, float32: bool = False) -> Runner:
    """The fastest runner for the model and device, or with `float32` the plain PyTorch one."""
    if device == "cpu" and not float32 and not model.config.architecture.transformer:
        return IntegerRunner(model, threads)
    if not float32 and use_kernels(model.config.architecture, device):
        from poremark.backends.gpu.runner import KernelRunner

        return KernelRunner(model, device, threads, chunk_size)
    from poremark.basecalling.torch_runner import TorchRunner

    return TorchRunner(model, device, threads, chunk_size, float32)


class IntegerRunner:
    batch_size, precision = BATCH_SIZE, "int16"

    def __init__(self, model: Model, threads: int) -> None:
        self._network, self._stay, self._threads = CpuNetwork(model), model.config.architecture.head.stay, threads

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Decoded]]:
        return map_threads(self._run_batch, batches, self._threads)

    def _run_batch(self, batch: Batch) -> list[Decoded]:
        return [decode(scores, self._stay) for scores in self._network.scores(batch)]
