"""Training a job's model on a checked backend, at one learning rate after another."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poremark.backends.choice import choose_backend
from poremark.backends.device import choose_device
from poremark.backends.spot_checks import SpotCheckError
from poremark.training.chunk_runner import ChunkRunner, trial_of
from poremark.training.job import Job, TrainingOptions
from poremark.training.loop import Schedule, Trainer
from poremark.training.rate_search import Attempt, fine_tuning_rates, search_rates

log = logging.getLogger(__name__)

_SCRATCH_RATE = 2e-3
_CHUNKS_CHECKED_ON_CPU, _CHUNKS_CHECKED_ON_CARD = 4, 64


@dataclass(frozen=True)
class Fit:
    """An attempt for each learning rate tried, and the checkpoints from which an interrupted search would resume."""

    attempts: list[Attempt]
    checkpoints: list[Path]
    runner: ChunkRunner
    seconds: float

    @property
    def best(self) -> Attempt:
        return max(self.attempts, key=lambda attempt: attempt.gain)


def checked_runner(job: Job) -> ChunkRunner:
    """With the fast parts whose loss and gradients agree with plain PyTorch's on a fixed draw of the chunks."""
    options, device = job.options, choose_device(job.options.device)
    drawn = np.arange(min(len(job.training), _CHUNKS_CHECKED_ON_CPU if device == "cpu" else _CHUNKS_CHECKED_ON_CARD))
    choice = choose_backend(
        job.start,
        device,
        lambda: trial_of(job.training, drawn),
        options.backend,
        training=True,
        float32=options.float32,
        threads=options.threads,
    )
    return ChunkRunner(choice, job.training.samples)


def fit_model(job: Job, runner: ChunkRunner, output: Path) -> Fit:
    """If a fast part fails a spot check, all that it touched is thrown away, and training starts again without it."""
    options, began, checkpoints = job.options, time.monotonic(), list[Path]()

    def train_at(rate: float) -> Attempt:
        schedule = _schedule(options, len(job.training), rate)
        identity = (job.start.checksum, job.training.checksum, job.validation.checksum, schedule)
        fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()
        if options.checkpoint_folder:
            checkpoints.append(options.checkpoint_folder / f"{fingerprint[:16]}.pt")
        else:
            checkpoints.append(output / (f"checkpoint_{len(checkpoints) + 1}.pt" if checkpoints else "checkpoint.pt"))
        log.info(
            "Training on %s chunks for up to %g epochs, in batches of %d, at a learning rate of %g.",
            f"{len(job.training):,}",
            schedule.epochs,
            schedule.batch_size,
            rate,
        )
        trainer = Trainer(job.start, runner, schedule, checkpoints[-1], fingerprint)
        trainer.train(job.training, job.validation)
        return Attempt(schedule, trainer.best.weights(), trainer.progress.history)

    rates = fine_tuning_rates(job.start.config.architecture) if job.parent else [_SCRATCH_RATE]
    try:
        attempts = search_rates([options.learning_rate] if options.learning_rate else rates, train_at)
    except SpotCheckError as error:
        remove_checkpoints(checkpoints)
        return fit_model(job, ChunkRunner(error.choice, job.training.samples), output)
    return Fit(attempts, checkpoints, runner, time.monotonic() - began)


def remove_checkpoints(checkpoints: Sequence[Path]) -> None:
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)


def _schedule(options: TrainingOptions, chunks: int, learning_rate: float) -> Schedule:
    """Few chunks want many small steps; millions want large batches and few passes."""
    chunks //= options.subsets
    batch_size = options.batch_size or (16 if chunks < 20_000 else 64 if chunks < 500_000 else 256)
    chunks_to_see = 30_000 if options.parent else 150_000
    epochs = options.epochs or min(max(round(chunks_to_see / chunks), 2 if options.parent else 5), 40)
    return Schedule(epochs, batch_size, learning_rate, options.subsets, options.patience, options.seed)
