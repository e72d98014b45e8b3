"""Forward and backward passes of a batch, in pieces that fit the device."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from poremark.backends.loss import crf_loss
from poremark.backends.parts import open_training_backend
from poremark.backends.torch_layers import Network
from poremark.model.model import Model
from poremark.support.hardware import keep_freed_memory
from poremark.support.parallel import map_threads
from poremark.training.augmentation import augment
from poremark.training.dataset import ChunkSet
from poremark.training.evaluation import CalledChunk, call_chunk

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_LARGEST_PIECE = 1024


class Passes:
    """On the CPU each thread runs whole pieces of a fixed size, so results do not depend on the number of threads.

    On a GPU the pieces are as large as its memory allows.
    """

    def __init__(self, model: Model, device: str, threads: int, float32: bool) -> None:
        self.backend = open_training_backend(model, device, (), float32)
        self.device, self._stay = self.backend.device, model.config.architecture.head.stay
        self._threads = threads if device == "cpu" else 1
        self._piece = self.backend.batch_size(0) if device == "cpu" else _LARGEST_PIECE
        self.bfloat16 = self.backend.precision == "bfloat16"

    def gradient(self, network: Network, chunks: ChunkSet, indices: NDArray[np.int64], seed: Sequence[int]) -> float:
        """Sets each parameter's `grad` to that of the mean loss, which it returns."""
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]

        def backward(piece: NDArray[np.int64]) -> tuple[float, tuple[torch.Tensor, ...]]:
            batch = augment(chunks.batch(piece), np.random.default_rng([*seed, piece[0]]))
            self.backend.network = network
            losses, gradients = self.backend.gradient(batch.signal, batch.labels, batch.lengths)
            return losses.sum().item() / len(indices), tuple(gradient / len(indices) for gradient in gradients)

        keep_freed_memory(True)
        total = 0.0
        network.zero_grad()
        for loss, gradients in self._in_pieces(backward, indices):
            total += loss
            for parameter, gradient in zip(parameters, gradients, strict=True):
                if parameter.grad is None:
                    # Fused AdamW pairs values by their place in memory, and convolutions return other layouts.
                    parameter.grad = torch.empty_like(parameter).copy_(gradient)
                else:
                    parameter.grad.add_(gradient)
        return total

    def call(self, network: Network, chunks: ChunkSet) -> list[CalledChunk]:
        """In float32, which is what basecalling matches."""

        def forward(piece: NDArray[np.int64]) -> list[CalledChunk]:
            batch = chunks.batch(piece)
            with torch.no_grad():
                scores = network(batch.signal.to(self.device)).cpu().contiguous()
                losses = crf_loss(scores, batch.labels, batch.lengths, self._stay)
            return [
                call_chunk(scores[row].numpy(), batch.labels[row, :length].numpy(), self._stay, losses[row].item())
                for row, length in enumerate(batch.lengths)
            ]

        keep_freed_memory(False)
        return [chunk for piece in self._in_pieces(forward, np.arange(len(chunks))) for chunk in piece]

    def _in_pieces(self, work: Callable[[NDArray[np.int64]], Result], indices: NDArray[np.int64]) -> Iterator[Result]:
        done = 0
        while done < len(indices):
            pieces = [indices[start : start + self._piece] for start in range(done, len(indices), self._piece)]
            try:
                for result in map_threads(work, pieces, self._threads):
                    done += self._piece
                    yield result
            except torch.OutOfMemoryError:
                if len(pieces[0]) == 1:
                    raise
                self._piece = len(pieces[0]) // 2
                log.info("The GPU ran out of memory; going on with %d chunks at a time.", self._piece)
