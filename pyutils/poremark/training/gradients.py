"""Forward and backward passes of a batch, in pieces that fit the device."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from poremark.backends.gpu import use_kernels
from poremark.backends.loss import crf_loss
from poremark.model.config import Architecture
from poremark.model.layers import Network
from poremark.support.hardware import keep_freed_memory
from poremark.support.parallel import map_threads
from poremark.training.augmentation import augment
from poremark.training.dataset import ChunkSet
from poremark.training.evaluation import CalledChunk, call_chunk

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_CPU_PIECE = {"recurrent": 8, "transformer": 1}
_LARGEST_PIECE = 1024


class Passes:
    """On the CPU each thread runs whole pieces of a fixed size, so results do not depend on the number of threads.

    On a GPU the pieces are as large as its memory allows.
    """

    def __init__(self, architecture: Architecture, device: str, threads: int, float32: bool) -> None:
        torch.set_num_threads(1)
        self.device, self._stay = torch.device(device), architecture.head.stay
        on_cpu = device == "cpu"
        self._threads = threads if on_cpu else 1
        self._piece = (
            _CPU_PIECE["transformer" if architecture.transformer else "recurrent"] if on_cpu else _LARGEST_PIECE
        )
        has_bfloat16 = (
            torch.cpu._is_avx512_bf16_supported() if on_cpu else torch.cuda.is_bf16_supported(including_emulation=False)
        )
        self.bfloat16 = has_bfloat16 and not float32
        self._scores: Callable[[Network, torch.Tensor], torch.Tensor] = Network.__call__
        self._loss = crf_loss
        if use_kernels(architecture, device):
            from poremark.backends.gpu import loss, network

            self._scores, self._loss = network.kernel_scores, loss.crf_loss

    def gradient(self, network: Network, chunks: ChunkSet, indices: NDArray[np.int64], seed: Sequence[int]) -> float:
        """Sets each parameter's `grad` to that of the mean loss, which it returns."""
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]

        def backward(piece: NDArray[np.int64]) -> tuple[float, tuple[torch.Tensor, ...]]:
            batch = augment(chunks.batch(piece), np.random.default_rng([*seed, piece[0]]))
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
                scores = self._scores(network, batch.signal.to(self.device))
            loss = self._loss(scores, batch.labels, batch.lengths, self._stay).sum() / len(indices)
            return loss.item(), torch.autograd.grad(loss, parameters)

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
