"""`poremark-train`: from chunks to a calibrated model in every format."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from poremark.backends.device import choose_device, describe
from poremark.formats.chemistry import Chemistry
from poremark.formats.results import Summary, write_summary, write_table
from poremark.model.download import locate_model
from poremark.model.lineage import Generation, Lineage
from poremark.model.model import Model, load_model
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.training import evaluation
from poremark.training.advice import training_advice
from poremark.training.ancestry import ancestors_from, new_lineage
from poremark.training.blending import Blend, best_blend
from poremark.training.chunk_files import find_chunk_folders
from poremark.training.chunk_signal import ChunkSignal, chunk_signals
from poremark.training.dataset import ChunkSet, chunk_summaries, open_chunks
from poremark.training.exports import export_model
from poremark.training.funnel import describe_funnel, require_enough_chunks, total_funnel
from poremark.training.gradients import Passes
from poremark.training.loop import Schedule, Trainer
from poremark.training.model_card import write_model_card
from poremark.training.names import SIZES
from poremark.training.rate_search import Attempt, fine_tuning_rates, search_rates
from poremark.training.sizes import untrained_model

log = logging.getLogger(__name__)

_DEFAULT_SIZE = "fast"
_SCRATCH_RATE = 2e-3
# With so many, 99 runs in 100 have a read to validate on.
_FEWEST_READS = 45


@dataclass(frozen=True)
class Training:
    """Options. What is None is chosen for the model and the data; `size` trains from scratch, not from `parent`."""

    parent: str | None = None
    size: str | None = None
    scaled_for: str | None = None
    name: str = "trained"
    group: str | None = None
    parent_basecaller: str | None = None
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    subsets: int = 1
    patience: int = 4
    min_chunks: int = 100
    checkpoint_folder: Path | None = None
    float32: bool = False
    seed: int = 0
    device: str = "auto"
    threads: int = 1


@dataclass(frozen=True)
class _Job:
    """All that is settled before the first step. `ancestors` is empty for a model trained from scratch."""

    options: Training
    start: Model
    ancestors: tuple[Generation, ...]
    funnels: dict[str, Summary]
    training: ChunkSet
    validation: ChunkSet
    passes: Passes


def train(chunk_paths: Sequence[Path], output: Path, options: Training) -> None:
    """Writes the curves, the summary and the card, and the model unless it validates no better than its parent."""
    job = _prepare(chunk_paths, options)
    inputs = [*chunk_paths, *([Path(options.parent)] if options.parent else [])]
    with atomic_folder(output, "train", inputs) as folder:
        began = time.monotonic()
        attempts, checkpoints = _fit(job, output)
        seconds = time.monotonic() - began
        attempt = max(attempts, key=lambda attempt: attempt.gain)
        if options.parent:
            blend = best_blend(job.start, attempt, job.passes, job.validation)
        else:
            blend = Blend.of(1.0, job.start, attempt, job.passes, job.validation)
        summary = _describe(job, attempts, attempt, blend) | {"seconds": seconds}
        if summary["exported"]:
            summary |= _hand_over(job, blend, folder)
        elif (output / "model").exists():
            raise InputError(f"{output}: training brought no gain, so the model that is already here was left as it is")
        write_table(folder / "training.tsv", list(attempt.start), [row.values() for row in attempt.history])
        write_summary(folder, "training", summary)
        write_model_card(folder / "model_card.md", summary)
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    _log_outcome(summary, output)


def _prepare(chunk_paths: Sequence[Path], options: Training) -> _Job:
    folders, label = find_chunk_folders(chunk_paths), options.group or chunk_paths[0]
    summaries = chunk_summaries(folders)
    if len(summaries) == len(folders):
        log.info("%s", describe_funnel(list(summaries.values())))
        require_enough_chunks(list(summaries.values()), options.min_chunks, label)
    start = _starting_model(options, chunk_signals(folders, summaries, options.scaled_for))
    training, validation = open_chunks(folders, start.config.architecture)
    if not len(validation) or len(training) < options.subsets:
        raise InputError(
            f"{label}: too few reads; {len(training)} chunks to train on and {len(validation)} to validate, which "
            f"about a tenth of the reads are for; give at least {_FEWEST_READS} reads"
        )
    ancestors = ancestors_from(start, locate_model(options.parent)) if options.parent else ()
    passes = Passes(start, choose_device(options.device), options.threads, options.float32)
    return _Job(options, start, ancestors, _funnels_by_sample(summaries), training, validation, passes)


def _fit(job: _Job, output: Path) -> tuple[list[Attempt], list[Path]]:
    """A run for each learning rate tried, and the checkpoints from which an interrupted search replays or resumes."""
    options, checkpoints = job.options, list[Path]()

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
        trainer = Trainer(job.start, job.passes, schedule, checkpoints[-1], fingerprint)
        trainer.train(job.training, job.validation)
        return Attempt(schedule, trainer.best.weights(), trainer.progress.history)

    rates = fine_tuning_rates(job.start.config.architecture) if options.parent else [_SCRATCH_RATE]
    return search_rates([options.learning_rate] if options.learning_rate else rates, train_at), checkpoints


def _describe(job: _Job, attempts: Sequence[Attempt], attempt: Attempt, blend: Blend) -> Summary:
    """The summary, apart from what only an exported model has."""
    options, parent = job.options, next(iter(job.ancestors), None)
    exported = not parent or (attempt.best is not attempt.start and blend.improves_on(attempt.start))
    chunks, reads = len(job.training) + len(job.validation), sum(funnel["reads"] for funnel in job.funnels.values())
    return {
        "basecaller": options.name,
        "group": options.group,
        "parent": parent and parent.name,
        "parent_basecaller": options.parent_basecaller,
        "parent_sha256": parent and parent.sha256,
        "ancestors": [ancestor.name for ancestor in job.ancestors],
        "stock_model": Lineage(job.ancestors).stock_model if parent else None,
        "has_record": Lineage(job.ancestors).has_record,
        "size": None if parent else options.size or _DEFAULT_SIZE,
        "exported": exported,
        "advice": training_advice(chunks, reads, exported, options.learning_rate is not None),
        "model_sha256": blend.model.checksum if exported else None,
        "chemistry": str(job.start.config.chemistry),
        "funnels": job.funnels,
        "training_chunks": len(job.training),
        "validation_chunks": len(job.validation),
        "chunks_sha256": job.training.checksum,
        "settings": asdict(attempt.schedule) | {"precision": "bfloat16" if job.passes.bfloat16 else "float32"},
        "rates_tried": [
            {"learning_rate": tried.schedule.learning_rate, "validation_loss": tried.best["validation_loss"]}
            for tried in attempts
        ],
        "start": attempt.start,
        "best": attempt.best,
        "trained_share": blend.share,
        "validation_loss": blend.loss,
        "validation_identity": blend.identity,
        "hardware": describe(str(job.passes.device)),
    }


def _hand_over(job: _Job, blend: Blend, folder: Path) -> Summary:
    """Refit the quality line, record what the model saw, and export it."""
    config = blend.model.config
    scale, bias = evaluation.fit_quality(blend.called)
    lines = {"before": (config.quality_scale, config.quality_bias), "after": (scale, bias)}
    curves = [
        (stage, *point) for stage, line in lines.items() for point in evaluation.calibration_curve(blend.called, *line)
    ]
    write_table(folder / "calibration.tsv", ("stage", "reported_quality", "observed_quality"), curves)
    config = replace(config, name=job.options.name, quality_scale=scale, quality_bias=bias, trained=True)
    model, signal = Model(config, blend.model.weights), job.validation.batch(range(min(4, len(job.validation)))).signal
    with scratch_beside(folder) as scratch:
        lineage = new_lineage(model, job.ancestors, job.training.folders, scratch)
        return {"quality_scale": scale, "quality_bias": bias, **export_model(model, lineage, folder, signal.numpy())}


def _log_outcome(summary: Summary, output: Path) -> None:
    start = summary["start"]
    log.info(
        "Validation loss went from %.4f to %.4f and identity from %.4f to %.4f; %s.",
        start["validation_loss"],
        summary["validation_loss"],
        start["validation_identity"],
        summary["validation_identity"],
        f"the model is in {output / 'model'}" if summary["exported"] else "that is no gain, so no model was written",
    )
    if summary["advice"]:
        log.warning("%s", summary["advice"])


def _starting_model(options: Training, chunks: dict[Path, ChunkSignal]) -> Model:
    """The parent, or random weights; in either case for the scaling and chemistry that the chunks have."""
    if options.parent and options.size:
        raise InputError("give --from to fine-tune a model or --size to train from scratch, not both")
    signals = [(path, chemistry) for path, signal in chunks.items() for chemistry in signal.chemistries]
    if options.parent:
        model = load_model(locate_model(options.parent))
    elif (options.size or _DEFAULT_SIZE) not in SIZES:
        raise InputError(f"--size {options.size}: must be one of {', '.join(SIZES)}")
    else:
        scaling = next(iter(chunks.values())).scaling
        model = untrained_model(
            options.size or _DEFAULT_SIZE, scaling, signals[0][1] if signals else Chemistry(), options.seed
        )
    config = model.config
    for path, signal in chunks.items():
        if signal.scaling != config.scaling:
            raise InputError(f"{path}: these chunks were scaled for another model; make them again with {config.name}")
    for path, chemistry in signals:
        if chemistry.conflicts_with(config.chemistry):
            raise InputError(
                f"{path}: these chunks ({chemistry}) do not suit the model {config.name} ({config.chemistry})"
            )
    if signals and not config.chemistry.sample_rate:
        config = replace(config, chemistry=signals[0][1])
    return Model(config, model.weights)


def _schedule(options: Training, chunks: int, learning_rate: float) -> Schedule:
    """Few chunks want many small steps; millions want large batches and few passes."""
    chunks //= options.subsets
    batch_size = options.batch_size or (16 if chunks < 20_000 else 64 if chunks < 500_000 else 256)
    chunks_to_see = 30_000 if options.parent else 150_000
    epochs = options.epochs or min(max(round(chunks_to_see / chunks), 2 if options.parent else 5), 40)
    return Schedule(epochs, batch_size, learning_rate, options.subsets, options.patience, options.seed)


def _funnels_by_sample(summaries: dict[Path, Summary]) -> dict[str, Summary]:
    samples = sorted({summary["sample"] for summary in summaries.values()})
    return {
        sample: total_funnel([summary for summary in summaries.values() if summary["sample"] == sample])
        for sample in samples
    }
