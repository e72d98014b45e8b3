"""`poremark-train`: from chunks to a calibrated model in every format."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from poremark.errors import InputError
from poremark.formats.chemistry import Chemistry
from poremark.formats.results import Summary, write_summary, write_table
from poremark.network.config import Scaling
from poremark.network.device import choose_device, describe
from poremark.network.download import locate_model
from poremark.network.layers import Network
from poremark.network.model import Model, Weights, load_model
from poremark.outputs import atomic_folder
from poremark.training import evaluation
from poremark.training.chunk_files import find_chunk_folders
from poremark.training.dataset import ChunkSet, chunk_summaries, open_chunks
from poremark.training.evaluation import CalledChunk
from poremark.training.exports import export_model
from poremark.training.funnel import describe_funnel, require_enough_chunks, total_funnel
from poremark.training.gradients import Passes
from poremark.training.loop import Schedule, Trainer
from poremark.training.model_card import write_model_card
from poremark.training.names import SIZES
from poremark.training.sizes import untrained_model

log = logging.getLogger(__name__)

_DEFAULT_SIZE = "fast"
_TRAINED_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)
_GAIN_TRADED = 0.05


@dataclass(frozen=True)
class Training:
    """Options. What is None is chosen from the amount of data; `size` trains from scratch instead of from `parent`."""

    parent: str | None = None
    size: str | None = None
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


def train(chunk_paths: Sequence[Path], output: Path, options: Training) -> None:
    folders = find_chunk_folders(chunk_paths)
    summaries = chunk_summaries(folders)
    if len(summaries) == len(folders):
        log.info("%s", describe_funnel(list(summaries.values())))
        require_enough_chunks(list(summaries.values()), options.min_chunks, options.group or chunk_paths[0])
    start = _starting_model(options, summaries)
    training, validation = open_chunks(folders, start.config.architecture)
    if not len(validation) or len(training) < options.subsets:
        raise InputError(
            f"{options.group or chunk_paths[0]}: too few reads; {len(training)} chunks to train on and "
            f"{len(validation)} to validate, which about a tenth of the reads are for"
        )
    schedule = _schedule(options, len(training))
    device = choose_device(options.device)
    passes = Passes(start.config.architecture, device, options.threads, options.float32)
    fingerprint = hashlib.sha256(
        repr((start.checksum, training.checksum, validation.checksum, schedule)).encode()
    ).hexdigest()
    checkpoint = (
        options.checkpoint_folder / f"{fingerprint[:16]}.pt" if options.checkpoint_folder else output / "checkpoint.pt"
    )

    log.info(
        "Training on %s chunks for up to %g epochs, in batches of %d.",
        f"{len(training):,}",
        schedule.epochs,
        schedule.batch_size,
    )
    inputs = [*chunk_paths, *([Path(options.parent)] if options.parent else [])]
    with atomic_folder(output, "train", inputs) as folder:
        trainer, began = Trainer(start, passes, schedule, checkpoint, fingerprint), time.monotonic()
        trainer.train(training, validation)
        seconds = time.monotonic() - began
        shares = _TRAINED_SHARES if options.parent else (1.0,)
        share, model, called = _best_blend(
            trainer.best.weights(),
            start,
            trainer.progress.history[0]["validation_loss"],
            shares,
            passes,
            validation,
        )
        model, calibration = _calibrate(model, called, options.name)
        history = trainer.progress.history
        write_table(folder / "training.tsv", list(history[0]), [row.values() for row in history])
        write_table(folder / "calibration.tsv", ("stage", "reported_quality", "observed_quality"), calibration)
        summary = {
            "basecaller": options.name,
            "group": options.group,
            "parent": start.config.name if options.parent else None,
            "parent_basecaller": options.parent_basecaller,
            "parent_sha256": start.checksum if options.parent else None,
            "size": None if options.parent else options.size or _DEFAULT_SIZE,
            "model_sha256": model.checksum,
            "chemistry": str(model.config.chemistry),
            "funnels": _funnels_by_sample(summaries),
            "training_chunks": len(training),
            "validation_chunks": len(validation),
            "chunks_sha256": training.checksum,
            "settings": asdict(schedule) | {"precision": "bfloat16" if passes.bfloat16 else "float32"},
            "start": history[0],
            "best": [row for row in history if row["best"]][-1],
            "trained_share": share,
            "validation_identity": evaluation.identity(called),
            "quality_scale": model.config.quality_scale,
            "quality_bias": model.config.quality_bias,
            "hardware": describe(device),
            "seconds": seconds,
            **export_model(model, folder, validation.batch(range(min(4, len(validation)))).signal.numpy()),
        }
        write_summary(folder, "training", summary)
        write_model_card(folder / "model_card.md", summary)
    checkpoint.unlink(missing_ok=True)
    log.info(
        "Validation identity went from %.4f to %.4f; the model is in %s.",
        history[0]["validation_identity"],
        summary["validation_identity"],
        output / "model",
    )


def _starting_model(options: Training, summaries: dict[Path, Summary]) -> Model:
    """The parent, or random weights; in either case for the scaling and chemistry that the chunks have."""
    if options.parent and options.size:
        raise InputError("give --from to fine-tune a model or --size to train from scratch, not both")
    signals = [(path, Chemistry(**found)) for path, summary in summaries.items() for found in summary["chemistries"]]
    if options.parent:
        model = load_model(locate_model(options.parent))
    elif (options.size or _DEFAULT_SIZE) not in SIZES:
        raise InputError(f"--size {options.size}: must be one of {', '.join(SIZES)}")
    else:
        # Bonito's chunks do not say how they were scaled; quantiles are its default.
        scaling = next((Scaling(**summary["scaling"]) for summary in summaries.values()), Scaling("quantile"))
        model = untrained_model(
            options.size or _DEFAULT_SIZE, scaling, signals[0][1] if signals else Chemistry(), options.seed
        )
    config = model.config
    for path, summary in summaries.items():
        if Scaling(**summary["scaling"]) != config.scaling:
            raise InputError(f"{path}: these chunks were scaled for another model; make them again with {config.name}")
    for path, chemistry in signals:
        if chemistry.conflicts_with(config.chemistry):
            raise InputError(
                f"{path}: these chunks ({chemistry}) do not suit the model {config.name} ({config.chemistry})"
            )
    if signals and not config.chemistry.sample_rate:
        config = replace(config, chemistry=signals[0][1])
    return Model(config, model.weights)


def _schedule(options: Training, chunks: int) -> Schedule:
    """Few chunks want many small steps; millions want large batches and few passes."""
    chunks //= options.subsets
    batch_size = options.batch_size or (16 if chunks < 20_000 else 64 if chunks < 500_000 else 256)
    chunks_to_see = 30_000 if options.parent else 150_000
    epochs = options.epochs or min(max(round(chunks_to_see / chunks), 2 if options.parent else 5), 40)
    learning_rate = options.learning_rate or (7e-4 if options.parent else 2e-3)
    return Schedule(epochs, batch_size, learning_rate, options.subsets, options.patience, options.seed)


def _best_blend(
    trained: Weights, start: Model, start_loss: float, shares: Sequence[float], passes: Passes, validation: ChunkSet
) -> tuple[float, Model, list[CalledChunk]]:
    """The least share of the way from the start to the trained weights that keeps nearly all the validation gain.

    Fine-tuning on little data overshoots, and stepping back regains what the parent knew.
    """

    def trial(share: float) -> tuple[float, Model, list[CalledChunk]]:
        model = Model(
            start.config,
            {name: values + (1 - share) * (start.weights[name] - values) for name, values in trained.items()},
        )
        return share, model, passes.call(Network.of(model).to(passes.device), validation)

    trials = [trial(share) for share in shares]
    # The loss sees rare systematic errors, such as those at methylated sites, that barely move the identity.
    losses = [evaluation.mean_loss(called) for _, _, called in trials]
    bearable = min(losses) + _GAIN_TRADED * max(0.0, start_loss - min(losses))
    return [found for found, loss in zip(trials, losses, strict=True) if loss <= bearable][-1]


def _calibrate(model: Model, called: list[CalledChunk], name: str) -> tuple[Model, list[tuple[str, float, float]]]:
    """The model with a refitted quality line, and the calibration under the old line and the new."""
    scale, bias = evaluation.fit_quality(called)
    lines = {"before": (model.config.quality_scale, model.config.quality_bias), "after": (scale, bias)}
    curves = [(stage, *point) for stage, line in lines.items() for point in evaluation.calibration_curve(called, *line)]
    return Model(replace(model.config, name=name, quality_scale=scale, quality_bias=bias), model.weights), curves


def _funnels_by_sample(summaries: dict[Path, Summary]) -> dict[str, Summary]:
    samples = sorted({summary["sample"] for summary in summaries.values()})
    return {
        sample: total_funnel([summary for summary in summaries.values() if summary["sample"] == sample])
        for sample in samples
    }
