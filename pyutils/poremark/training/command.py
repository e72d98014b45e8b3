"""`poremark-train`: from chunks to a calibrated model in every format."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from poremark.backends.device import describe
from poremark.formats.results import Summary, write_summary, write_table
from poremark.model.model import Model
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.training import evaluation
from poremark.training.advice import training_advice
from poremark.training.ancestry import ancestry_summary, new_lineage
from poremark.training.blending import Blend, choose_blend
from poremark.training.exports import export_model
from poremark.training.fitting import Fit, checked_runner, fit_model, remove_checkpoints
from poremark.training.job import Job, TrainingOptions, prepare_job
from poremark.training.model_card import write_model_card
from poremark.training.names import DEFAULT_SIZE
from poremark.training.rounds import judge_round, keep_earlier_round, require_earlier_model

log = logging.getLogger(__name__)


def train(chunk_paths: Sequence[Path], output: Path, options: TrainingOptions) -> None:
    """Writes the curves, the summary and the card, and the model unless it validates no better than its parent."""
    job = prepare_job(chunk_paths, options)
    if earlier := options.earlier_round:
        require_earlier_model(earlier, job)
    with atomic_folder(output, "train", [*chunk_paths, *map(Path, filter(None, [options.parent, earlier]))]) as folder:
        fit = fit_model(job, checked_runner(job), output)
        blend = choose_blend(job, fit.best, fit.runner)
        summary = _describe(job, fit, blend)
        write_table(folder / "training.tsv", list(fit.best.start), [row.values() for row in fit.best.history])
        rounds = judge_round(earlier, job, blend, fit.runner, summary["exported"]) if earlier else []
        if earlier and not rounds[-1]["gained"]:
            summary = keep_earlier_round(earlier, folder)
        elif summary["exported"]:
            summary |= _calibrate_and_export(job, blend, folder)
        else:
            _refuse_to_remove_a_model(output)
        _write_records(summary | {"later_rounds": rounds}, folder)
    remove_checkpoints(fit.checkpoints)
    _log_outcome(summary, output)


def _describe(job: Job, fit: Fit, blend: Blend) -> Summary:
    """The summary, apart from what only an exported model has."""
    options, parent, attempt, choice = job.options, job.parent, fit.best, fit.runner.choice
    exported = not parent or (attempt.best is not attempt.start and blend.improves_on(attempt.start))
    chunks, reads = len(job.training) + len(job.validation), sum(funnel["reads"] for funnel in job.funnels.values())
    return {
        "basecaller": options.name,
        "group": options.group,
        "parent_basecaller": options.parent_basecaller,
        **ancestry_summary(parent),
        "size": None if parent else options.size or DEFAULT_SIZE,
        "exported": exported,
        "advice": training_advice(chunks, reads, exported, options.learning_rate is not None),
        "model_sha256": blend.model.checksum if exported else None,
        "chemistry": str(job.start.config.chemistry),
        "funnels": job.funnels,
        "training_chunks": len(job.training),
        "validation_chunks": len(job.validation),
        "chunks_sha256": job.training.checksum,
        "settings": asdict(attempt.schedule) | {"precision": fit.runner.precision},
        "rates_tried": [
            {"learning_rate": tried.schedule.learning_rate, "validation_loss": tried.best["validation_loss"]}
            for tried in fit.attempts
        ],
        "start": attempt.start,
        "best": attempt.best,
        "trained_share": blend.share,
        "validation_loss": blend.loss,
        "validation_identity": blend.identity,
        "hardware": describe(choice.device),
        "backend": choice.backend,
        "self_check": choice.summary,
        "seconds": fit.seconds,
    }


def _calibrate_and_export(job: Job, blend: Blend, folder: Path) -> Summary:
    """Refit the quality line, record what the model saw, and export it."""
    config = blend.model.config
    scale, bias = evaluation.fit_quality(blend.called, config.quality_scale)
    lines = {"before": (config.quality_scale, config.quality_bias), "after": (scale, bias)}
    curves = [
        (stage, *point) for stage, line in lines.items() for point in evaluation.calibration_curve(blend.called, *line)
    ]
    write_table(folder / "calibration.tsv", ("stage", "reported_quality", "observed_quality"), curves)
    config = replace(config, name=job.options.name, quality_scale=scale, quality_bias=bias, trained=True)
    model, signal = Model(config, blend.model.weights), job.validation.batch(range(min(4, len(job.validation)))).signal
    with scratch_beside(folder) as scratch:
        lineage = new_lineage(model, job.parent, job.training.folders, scratch)
        return {"quality_scale": scale, "quality_bias": bias, **export_model(model, lineage, folder, signal.numpy())}


def _refuse_to_remove_a_model(output: Path) -> None:
    if (output / "model").exists():
        raise InputError(f"{output}: training brought no gain, so the model that is already here was left as it is")


def _write_records(summary: Summary, folder: Path) -> None:
    write_summary(folder, "training", summary)
    write_model_card(folder / "model_card.md", summary)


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
