"""Running labelled chunks through a backend, for a gradient or for validation, in pieces that fit the device."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poremark.backends.choice import Choice
from poremark.backends.memory import Pieces
from poremark.backends.parts import open_training_backend
from poremark.backends.spot_checks import SpotChecks
from poremark.backends.torch_backend import TorchBackend
from poremark.backends.trials import TrainingTrial
from poremark.support.hardware import keep_freed_memory
from poremark.training.augmentation import Augmenter
from poremark.training.dataset import ChunkSet
from poremark.training.evaluation import CalledChunk, compare_call

Indices = NDArray[np.int64]

_SPOT_CHECKED_CHUNKS = 2


class ChunkRunner:
    """On a CPU each thread runs whole pieces of a fixed size, so results do not depend on the number of threads.

    On a card the pieces are as large as its memory allows, and a step never waits for the card.
    """

    def __init__(self, choice: Choice, samples: int) -> None:
        """For chunks of so many `samples`. `network` is the one that is trained, and starts as the choice's model."""
        setting = choice.setting
        self.choice, self._spot_checks = choice, SpotChecks(choice)
        self._open: Callable[[Sequence[str]], TorchBackend] = partial(
            open_training_backend, setting.model, setting.device, float32=setting.float32
        )
        self._trained, self._validated = self._open(choice.parts), self._open(choice.parts)
        self.network, self.precision = self._trained.network, self._trained.precision
        self._augmenter = Augmenter(samples, self._trained.upload)
        self._threads = setting.threads if setting.device == "cpu" else 1
        self._training_pieces, self._validation_pieces = (Pieces(self._trained.batch_size(samples)) for _ in range(2))

    def set_gradient(self, chunks: ChunkSet, indices: Indices, seed: Sequence[int]) -> Tensor:
        """Set each parameter's `grad` to that of the chunks' mean loss, and give that loss, still on the device."""

        def gradient_of(piece: Indices) -> tuple[Tensor, tuple[Tensor, ...]]:
            batch, random = chunks.batch(piece), np.random.default_rng([*seed, piece[0]])
            signal = self._augmenter.vary(self._trained.upload(batch.signal), random)
            return self._trained.gradient(signal, batch.labels, batch.lengths)

        keep_freed_memory(True)
        if self._spot_checks.due():
            self._spot_check(chunks, indices)
        parameters, losses = self.network.trained_parameters(), []
        # Fused AdamW pairs values by their place in memory, and convolutions return gradients in other layouts.
        totals = [torch.zeros_like(parameter) for parameter in parameters]
        for piece_losses, gradients in self._training_pieces.map(gradient_of, indices, self._threads):
            losses.append(piece_losses)
            torch._foreach_add_(totals, gradients, alpha=1 / len(indices))
        for parameter, total in zip(parameters, totals, strict=True):
            parameter.grad = total
        return torch.cat(losses).mean()

    def validate(self, weights: Mapping[str, Tensor], chunks: ChunkSet) -> list[CalledChunk]:
        """Call each chunk with these weights. Only one piece's scores exist at a time, on the device."""
        backend = self._validated

        def call(piece: Indices) -> list[CalledChunk]:
            batch = chunks.batch(piece)
            scores = backend.scores(batch.signal.numpy())
            losses, calls = backend.loss(scores, batch.labels, batch.lengths).tolist(), backend.decode(scores)
            labels = (label[:length] for label, length in zip(batch.labels.numpy(), batch.lengths, strict=True))
            return list(map(compare_call, *calls, labels, losses))

        keep_freed_memory(False)
        backend.network.load_state_dict(weights)
        pieces = self._validation_pieces.map(call, np.arange(len(chunks)), self._threads)
        return [chunk for piece in pieces for chunk in piece]

    def _spot_check(self, chunks: ChunkSet, indices: Indices) -> None:
        plain = self._open(())
        plain.network.load_state_dict(self.network.state_dict())
        self._spot_checks.compare(trial_of(chunks, indices[:_SPOT_CHECKED_CHUNKS]), self._trained, plain)


def trial_of(chunks: ChunkSet, indices: Indices) -> TrainingTrial:
    batch = chunks.batch(indices)
    return TrainingTrial(batch.signal.numpy(), batch.labels.numpy(), batch.lengths.numpy())
