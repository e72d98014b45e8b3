"""Choosing the weights to hand over, on the line from the parent's to the trained ones."""

from dataclasses import dataclass

import torch

from poremark.model.model import Model
from poremark.training import evaluation
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.evaluation import CalledChunk
from poremark.training.job import Job
from poremark.training.rate_search import Attempt

_TRAINED_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)
_GAIN_TRADED = 0.05
# Error rates within this share of each other are equivalent.
_SAME_ERRORS = 0.02


@dataclass(frozen=True)
class Blend:
    """A model that lies `share` of the way from the start to the trained weights, and its validation calls."""

    share: float
    model: Model
    called: list[CalledChunk]

    @classmethod
    def of(cls, share: float, job: Job, attempt: Attempt, runner: ChunkRunner) -> "Blend":
        start = job.start
        weights = {
            name: values + (1 - share) * (start.weights[name] - values) for name, values in attempt.weights.items()
        }
        called = runner.validate({name: torch.from_numpy(values) for name, values in weights.items()}, job.validation)
        return cls(share, Model(start.config, weights), called)

    @property
    def loss(self) -> float:
        return evaluation.mean_loss(self.called)

    @property
    def identity(self) -> float:
        return evaluation.identity(self.called)

    def improves_on(self, check: dict[str, float]) -> bool:
        """Whether it has a lower loss than a validation check had, and no more errors to speak of."""
        most_errors = (1 + _SAME_ERRORS) * (1 - check["validation_identity"])
        return self.loss < check["validation_loss"] and 1 - self.identity <= most_errors


def choose_blend(job: Job, attempt: Attempt, runner: ChunkRunner) -> Blend:
    """The blend nearest the parent that keeps nearly all the gain; if none improves on the parent, the least bad.

    Fine-tuning on little data overshoots, and stepping back regains what the parent knew. A model trained from
    scratch is kept whole.
    """
    blends = [Blend.of(share, job, attempt, runner) for share in (_TRAINED_SHARES if job.parent else [1.0])]
    blends = [blend for blend in blends if blend.improves_on(attempt.start)] or blends
    # The loss sees rare systematic errors, such as those at methylated sites, that barely move the identity.
    lowest = min(blend.loss for blend in blends)
    bearable = lowest + _GAIN_TRADED * max(0.0, attempt.start["validation_loss"] - lowest)
    return [blend for blend in blends if blend.loss <= bearable][-1]
