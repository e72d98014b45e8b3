"""Finding the learning rate that suits a parent and its data, by the validation loss alone."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from poremark.model.architecture import Architecture
from poremark.model.model import Weights
from poremark.training.loop import Schedule

log = logging.getLogger(__name__)

_RATE, _AT_WIDTH = 7e-4, 128
_STEP_DOWN, _MOST_RATES = 3, 3
# A run has overshot if it ends by giving back more than this share of its best gain.
_GAIN_GIVEN_BACK = 0.2


@dataclass(frozen=True)
class Attempt:
    """One whole training run: its best weights, and its validation checks, of which the first is of the start."""

    schedule: Schedule
    weights: Weights
    history: list[dict[str, float]]

    @property
    def start(self) -> dict[str, float]:
        return self.history[0]

    @property
    def best(self) -> dict[str, float]:
        """The check of the weights. It is that of the start only if no other gave a finite loss."""
        return [row for row in self.history if row["best"]][-1]

    @property
    def gain(self) -> float:
        return self.start["validation_loss"] - self.best["validation_loss"]

    @property
    def overshot(self) -> bool:
        """Whether it was ever worse than its start, or ended well above its best."""
        losses = [row["validation_loss"] for row in self.history[1:]]
        always_better = all(loss < self.start["validation_loss"] for loss in losses)
        return not always_better or losses[-1] - self.best["validation_loss"] > _GAIN_GIVEN_BACK * self.gain


def fine_tuning_rates(architecture: Architecture) -> list[float]:
    """The rates to try, highest first. A step moves a layer's output in proportion to its width, so wide is slow."""
    first = _RATE * min(1.0, _AT_WIDTH / architecture.width)
    return [float(f"{first / _STEP_DOWN**step:.2g}") for step in range(_MOST_RATES)]


def search_rates(rates: Sequence[float], train_at: Callable[[float], Attempt]) -> list[Attempt]:
    """Trains at each rate in turn, for as long as runs overshoot and a lower rate may still do better."""
    attempts = [train_at(rates[0])]
    for rate in rates[1:]:
        past_the_best = len(attempts) > 1 and attempts[-2].gain > max(0.0, attempts[-1].gain)
        if past_the_best or not attempts[-1].overshot:
            break
        log.info("That learning rate was too high for this model and data; starting again at %g.", rate)
        attempts.append(train_at(rate))
    return attempts
