"""The training loop: AdamW, an average of recent weights, validation, early stopping and checkpoints."""

import copy
import logging
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from poremark.backends.torch_layers import Network
from poremark.model.model import Model
from poremark.support.errors import reading
from poremark.support.outputs import atomic_file
from poremark.support.progress import track
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.dataset import ChunkSet
from poremark.training.evaluation import identity, mean_loss

log = logging.getLogger(__name__)

CHECKPOINT_VERSION = 2
_MAX_STEPS_BETWEEN_CHECKS = 2000
_SECONDS_BETWEEN_CHECKPOINTS = 300
_MAX_GRADIENT_NORM = 1.0
_WARM_UP_SHARE, _MAX_WARM_UP = 0.05, 500
_AVERAGE_SHARE, _MAX_AVERAGE = 0.2, 1000


@dataclass(frozen=True)
class Schedule:
    """Each of the `subsets` is trained for `epochs` in turn, from the best model so far, under a fresh schedule."""

    epochs: float
    batch_size: int
    learning_rate: float
    subsets: int
    patience: int
    seed: int


@dataclass
class Progress:
    """Where training stands. With the weights and the optimiser's state, this is all that resuming needs."""

    subset: int = 0
    step: int = 0
    chunks_seen: int = 0
    best_loss: float = math.inf
    checks_since_best: int = 0
    recent_losses: list[float] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    """`fingerprint` identifies the job; a checkpoint of any other job is ignored."""

    def __init__(
        self, model: Model, runner: ChunkRunner, schedule: Schedule, checkpoint: Path, fingerprint: str
    ) -> None:
        self._runner, self._schedule, self._checkpoint, self._fingerprint = runner, schedule, checkpoint, fingerprint
        self._network = runner.network
        self._network.load_state_dict({name: torch.from_numpy(values) for name, values in model.weights.items()})
        self._network.zero_grad()
        self._average, self.best = copy.deepcopy(self._network), copy.deepcopy(self._network)
        self._optimiser = self._new_optimiser()
        self.progress, self._losses_on_device = Progress(), list[torch.Tensor]()
        self._saved_at = time.monotonic()
        self._resume()

    def train(self, training: ChunkSet, validation: ChunkSet) -> None:
        if not self.progress.history:
            self._validate(validation, 0.0)
            # The starting model is on record, but the best weights are always trained ones.
            self.progress.best_loss = math.inf
        while self.progress.subset < self._schedule.subsets:
            self._train_subset(training.subset(slice(self.progress.subset, None, self._schedule.subsets)), validation)
            self._network.load_state_dict(self.best.state_dict())
            self._average.load_state_dict(self.best.state_dict())
            self._optimiser = self._new_optimiser()
            self.progress.subset, self.progress.step, self.progress.checks_since_best = self.progress.subset + 1, 0, 0
            self._save()

    def _train_subset(self, chunks: ChunkSet, validation: ChunkSet) -> None:
        schedule, progress = self._schedule, self.progress
        per_epoch = max(1, len(chunks) // schedule.batch_size)
        total = max(1, round(schedule.epochs * per_epoch))
        check_every = min(max(per_epoch, total // 20), _MAX_STEPS_BETWEEN_CHECKS)
        order, ordered_epoch = np.empty(0, np.int64), -1
        for step in track(range(progress.step, total), "Training", "steps", total - progress.step):
            epoch, position = divmod(step, per_epoch)
            if epoch != ordered_epoch:
                order, ordered_epoch = (
                    np.random.default_rng([schedule.seed, progress.subset, epoch]).permutation(len(chunks)),
                    epoch,
                )
            indices = order[position * schedule.batch_size :][: schedule.batch_size]
            self.step(chunks, indices, step, total)
            progress.step, progress.chunks_seen = step + 1, progress.chunks_seen + len(indices)
            if progress.step % check_every == 0 or progress.step == total:
                self._validate(validation, progress.step / per_epoch)
                if progress.checks_since_best >= schedule.patience:
                    log.info("Stopping: validation has not improved in %d checks.", schedule.patience)
                    return
                self._save()
            elif time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                self._save()

    def step(self, chunks: ChunkSet, indices: np.ndarray, step: int, total: int) -> None:
        """One update from these chunks. Nothing is read back, so the host prepares the next while a card works."""
        warm_up = min(1.0, (step + 1) / min(_MAX_WARM_UP, 1 + _WARM_UP_SHARE * total))
        decay = 0.02 + 0.49 * (1 + math.cos(math.pi * step / total))
        self._optimiser.param_groups[0]["lr"] = self._schedule.learning_rate * warm_up * decay
        seed = self._schedule.seed, self.progress.chunks_seen
        self._losses_on_device.append(self._runner.set_gradient(chunks, indices, seed))
        current, averaged = (list[torch.Tensor](one.trained_parameters()) for one in (self._network, self._average))
        norm = torch.nn.utils.clip_grad_norm_(current, _MAX_GRADIENT_NORM)
        # A fused optimiser skips its step where this is 1, as it does for PyTorch's own gradient scaler.
        self._optimiser.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        self._optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(averaged, current, 1 / min(step + 1, 1 + _AVERAGE_SHARE * total, _MAX_AVERAGE))

    def _fetch_losses(self) -> None:
        self.progress.recent_losses += [loss.item() for loss in self._losses_on_device]
        self._losses_on_device.clear()

    def _validate(self, validation: ChunkSet, epoch: float) -> None:
        self._fetch_losses()
        progress, called = self.progress, self._runner.validate(self._average.state_dict(), validation)
        loss = mean_loss(called)
        training_loss = (
            math.fsum(progress.recent_losses) / len(progress.recent_losses) if progress.recent_losses else math.nan
        )
        improved = loss < progress.best_loss
        progress.recent_losses.clear()
        progress.checks_since_best = 0 if improved else progress.checks_since_best + 1
        if improved:
            progress.best_loss = loss
            self.best.load_state_dict(self._average.state_dict())
        row = {
            "subset": progress.subset + 1,
            "epoch": epoch,
            "chunks_seen": progress.chunks_seen,
            "training_loss": training_loss,
        }
        progress.history.append(
            row | {"validation_loss": loss, "validation_identity": identity(called), "best": int(improved)}
        )
        log.info(
            "Epoch %5.1f: %svalidation loss %.4f, identity %.4f",
            epoch,
            f"training loss {training_loss:.4f}, " if epoch else "",
            loss,
            identity(called),
        )

    def _new_optimiser(self) -> torch.optim.Optimizer:
        trained = self._network.trained_parameters()
        return torch.optim.AdamW(
            trained, self._schedule.learning_rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True
        )

    def _parts(self) -> dict[str, Network | torch.optim.Optimizer]:
        return {"network": self._network, "average": self._average, "best": self.best, "optimiser": self._optimiser}

    def _save(self) -> None:
        self._fetch_losses()
        state = {name: part.state_dict() for name, part in self._parts().items()}
        labels = {
            "format_version": CHECKPOINT_VERSION,
            "fingerprint": self._fingerprint,
            "progress": asdict(self.progress),
        }
        with atomic_file(self._checkpoint) as partial, partial.open("wb") as file:
            torch.save(state | labels, file)
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        with reading(self._checkpoint, "a checkpoint"):
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        if state["fingerprint"] != self._fingerprint:
            log.info("%s is from a job with other data or settings; starting afresh.", self._checkpoint)
            return
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        if state["format_version"] == 1:
            # Its moments for convolutions are filed under the wrong weights, so they start afresh.
            for parameter in [parameter for parameter in self._optimiser.state if parameter.ndim > 2]:
                del self._optimiser.state[parameter]
        self.progress = Progress(**state["progress"])
        log.info("Resuming from step %d of subset %d.", self.progress.step, self.progress.subset + 1)
