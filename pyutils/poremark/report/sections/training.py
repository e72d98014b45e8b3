"""How each model was trained, and what that changed on each sample."""

from collections.abc import Iterator, Sequence

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.comparison.trials import Trial
from poremark.formats.results import Summary
from poremark.formats.summaries import Selection, Training
from poremark.report.citations import Citations
from poremark.report.figures import Bars, Curves, Figure, Listing, Matrix, Measure
from poremark.report.findings import TRAINING
from poremark.report.pair_rows import estimate_cells, gain_cells
from poremark.report.section import Section, Tables
from poremark.report.study import fields_of, stacked
from poremark.report.wording import every


class ModelTraining(Section):
    title = TRAINING

    def tables(self) -> Tables:
        models, samples = self.study.of(Training), self.study.samples.values()
        trials = pd.DataFrame(_trial_row(sample, trial) for sample in samples for trial in sample.trials)
        return {
            "trained_models": trials,
            "training_groups": _group_change_table(trials),
            "training_curves": stacked(models, "training").drop(columns="sample", errors="ignore"),
            "calibration": stacked(models, "calibration").drop(columns="sample", errors="ignore"),
            "training_read_funnel": pd.DataFrame(_funnels(models, "reads")),
            "chunk_funnel": pd.DataFrame(_funnels(models, "chunks")),
        }

    def figures(self) -> list[Figure]:
        return [
            Matrix(
                id="training-matrix",
                title="What training changed",
                guide="The share of read errors that training removed. A star marks the training group, and brackets "
                "a change that may be chance.",
                table="trained_models",
                overall=True,
                columns="sample",
                value=Measure("fewer_errors", "Read errors removed", "share", interval=True),
                shade="signed",
                star="inside_group",
            ),
            Listing(
                id="training-groups",
                title="Inside and outside the training group",
                guide="The mean of those changes over samples. A gain inside alone means that the model is specific "
                "to its group.",
                table="training_groups",
                overall=True,
                columns=[
                    Measure("basecaller", "Model"),
                    Measure("inside_group", "In its group", "flag"),
                    Measure("samples", "Samples", "count"),
                    Measure("mean_fewer_errors", "Errors removed, on average", "share"),
                ],
            ),
            Curves(
                id="training-identity",
                title="Validation identity during training",
                guide="These reads chose the checkpoint, so they flatter it.",
                table="training_curves",
                overall=True,
                boundaries="subset",
                x=Measure("chunks_seen", "Chunks seen", "amount"),
                y=Measure("validation_identity", "Validation identity", "identity"),
            ),
            Curves(
                id="training-loss",
                title="Loss during training",
                guide="If the validation loss rises while the training loss falls, the model is overfitting.",
                table="training_curves",
                overall=True,
                boundaries="subset",
                dashed_column="training_loss",
                styles=("validation", "training"),
                x=Measure("chunks_seen", "Chunks seen", "amount"),
                y=Measure("validation_loss", "Loss", "number"),
            ),
            Curves(
                id="calibration",
                title="Calibration before and after",
                guide="These are the validation chunks. Honest qualities follow the diagonal.",
                table="calibration",
                overall=True,
                diagonal=True,
                dashed_rows=("stage", "before"),
                styles=("after refitting", "before"),
                x=Measure("reported_quality", "Reported quality", "q"),
                y=Measure("observed_quality", "Observed quality", "q"),
            ),
            Bars(
                id="training-read-funnel",
                title="Reads offered for training",
                guide="How many were used, and how many each rule removed.",
                table="training_read_funnel",
                overall=True,
                series="fate",
                rows="source",
                x=Measure("reads", "Reads", "count"),
            ),
            Bars(
                id="chunk-funnel",
                title="Training chunks",
                guide="What became of the chunks cut from those reads.",
                table="chunk_funnel",
                overall=True,
                series="fate",
                rows="source",
                x=Measure("chunks", "Chunks", "count"),
            ),
        ]

    def methods(self, cite: Citations) -> Iterator[str]:
        for model in self.study.of(Training):
            settings = model.settings
            origin = f"fine-tuned from {model.parent}" if model.parent else f"trained from scratch at size {model.size}"
            source = f" from {every(model.funnels)}" if model.funnels else ""
            subsets = f" on each of {settings.subsets} successive subsets" if settings.subsets > 1 else ""
            yield (
                f"The model {model.basecaller} was {origin} with a CTC-CRF loss on {model.training_chunks:,} "
                f"signal chunks{source} (up to {settings.epochs:g} epochs{subsets}, batch size "
                f"{settings.batch_size}, peak learning rate {settings.learning_rate:g}, seed "
                f"{settings.seed}); {model.validation_chunks:,} validation chunks chose the checkpoint and "
                "refitted its quality scores."
            )
            if model.later_rounds:
                kept = max((later.round for later in model.later_rounds if later.gained), default=1)
                yield (
                    f"It comes from round {kept} of {model.later_rounds[-1].round}. Before each later round, the truth "
                    "was rebuilt with the calls of the last round's model."
                )
            if not model.exported:
                yield "It did not improve on the validation chunks, and was discarded."
            elif model.trained_share < 1:
                yield f"Its weights lie {model.trained_share:.0%} of the way from its parent to that checkpoint."
        for selection in self.study.of(Selection):
            if checked := [model.basecaller for model in selection.trained_models if model.has_record]:
                yield (
                    f"For {selection.sample}, reads and sequence that {every(checked)} or any ancestor had been "
                    "trained or calibrated on were left out for every basecaller."
                )
            if selection.role == "both":
                yield (
                    f"For {selection.sample}, {selection.tested_bases:,} of {selection.reference.bases:,} "
                    "reference bases were held out from training, and every basecaller was scored on the reads that "
                    "lie wholly within them."
                )

    def provenance(self) -> dict[str, list[Summary]]:
        fields = ("basecaller", "model_sha256", "parent", "parent_sha256", "chunks_sha256", "hardware")
        return {"trained_models": [fields_of(m, *fields) | {"seed": m.settings.seed} for m in self.study.of(Training)]}


def _trial_row(sample: SampleComparison, trial: Trial) -> Summary:
    """One cell of the sample-by-model matrix of trained models."""
    reads, built = trial.reads, trial.assemblies
    first, second = (sample.reads.figures[name].level.value for name in (reads.first, reads.second))
    return {
        "sample": sample.name,
        "basecaller": trial.model.name,
        "compared_with": reads.second,
        "inside_group": trial.model.inside_group,
        "held_out": trial.model.held_out,
        "identity": first,
        "compared_identity": second,
        **gain_cells(reads, "identity_change", "reads"),
        "reads_are": reads.outcome.value,
        **(gain_cells(built, "errors_avoided_per_mb", "windows", 1e6) if built else {}),
        "consensus_is": built and built.outcome.value,
        "improves": trial.improves,
        **estimate_cells(reads.fewer_errors, "fewer_errors"),
    }


def _group_change_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Each trained model's mean change over the samples inside its training group, and over those outside."""
    if trials.empty:
        return trials
    changes = trials.astype({"identity_change": float, "fewer_errors": float}).groupby(["basecaller", "inside_group"])
    means = {"mean_identity_change": ("identity_change", "mean"), "mean_fewer_errors": ("fewer_errors", "mean")}
    return changes.agg(samples=("identity_change", "count"), **means).reset_index()


def _funnels(models: Sequence[Training], unit: str) -> Iterator[Summary]:
    """What became of the "reads" or the "chunks" of each sample that a model was trained on."""
    for model in models:
        for sample, funnel in model.funnels.items():
            if unit == "reads":
                removed = funnel.removed_reads
                fates = {"cut into chunks": funnel.reads - sum(removed.values())}
            else:
                removed = funnel.removed_chunks
                fates = {"train": funnel.training_chunks, "validation": funnel.validation_chunks}
            fates |= {f"removed: {rule}": count for rule, count in removed.items()}
            label = f"{sample} → {model.basecaller}" if len(models) > 1 else sample
            source = {"sample": sample, "basecaller": model.basecaller, "source": label}
            yield from ({**source, "fate": fate, unit: count} for fate, count in fates.items() if count)
