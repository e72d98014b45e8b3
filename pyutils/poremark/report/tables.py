"""The summary table, and the tables of comparisons."""

import pandas as pd

from poremark.comparison.pairs import Pair
from poremark.comparison.reads import ReadComparison
from poremark.comparison.sample import Comparisons, SampleComparison
from poremark.comparison.trials import Trial
from poremark.formats.results import CONSENSUS, Summary, plain
from poremark.report.study import Result, Study
from poremark.scoring.statistics import Estimate


def _with_interval(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in ("", "_low", "_high")]


_READ_FIELDS = (
    "reads",
    *_with_interval("median_identity", "mean_identity", "mean_acc", "mean_iden"),
    *("aligned_reads", "unaligned_reads", "empty_reads", "missing_reads", "split_reads"),
    *("bases", "median_length", "n50", "median_relative_length", "aligned_fraction"),
    *("median_quality", "mean_quality", "pass_reads", "pass_bases", "pass_median_identity", "fail_median_identity"),
    *("duplex", "duplex_rate"),
)
_SPEED_FIELDS = ("samples_per_second", "bases_per_second", "seconds", "hardware", "threads", "tool", "version", "model")
_ASSEMBLY_FIELDS = (
    *("scored_bases", "errors", "small_errors", "substitutions", "identity"),
    *_with_interval("q_score", "small_q_score", "median_identity"),
    *("reference_covered", "missing_reference_bases", "unaligned_bases"),
)
_POLISHED_FIELDS = ("scored_bases", "errors", "small_errors", "q_score", "small_q_score")


def summary_rows(study: Study, samples: Comparisons) -> list[Summary]:
    """A row for each sample and basecaller, all with the same columns."""
    rows: dict[tuple[str, str], Summary] = {}
    columns = dict.fromkeys(("sample", "basecaller", *_READ_FIELDS, "depth", "quality_r_squared", *_SPEED_FIELDS))
    columns |= dict.fromkeys(("release_date", *(f"{CONSENSUS}_{field}" for field in _ASSEMBLY_FIELDS)))
    scored = study.of("reads", "duplex", "assembly")
    for result in scored:
        rows[result.sample, result.basecaller] = {
            "sample": result.sample,
            "basecaller": result.basecaller,
            "release_date": study.release_dates.get(result.basecaller),
        }
    for result in sorted(scored, key=lambda result: (result.stage != CONSENSUS, result.stage)):
        fields = _assembly_fields(result) if result.kind == "assembly" else _read_fields(study, result)
        rows[result.sample, result.basecaller] |= fields
        columns |= dict.fromkeys(fields)
    for result in study.of("reads"):
        fields = _compared_fields(samples[result.sample].reads, result.basecaller)
        rows[result.sample, result.basecaller] |= fields
        columns |= dict.fromkeys(fields)
    return [plain(columns | row) for row in rows.values()]


def _compared_fields(reads: ReadComparison, name: str) -> Summary:
    """These leave out the reads that no basecaller places."""
    figures = reads.figures[name]
    return {
        **figures.accuracy.named("accuracy"),
        "delivered_bases": figures.delivered_bases,
        "placed_reads": reads.placed_reads,
        "lost_reads": figures.lost_reads,
        **figures.median.named("placed_median_identity"),
    }


def _read_fields(study: Study, result: Result) -> Summary:
    summary = result.summary
    return {
        **{field: summary[field] for field in _READ_FIELDS},
        "depth": study.depth(result),
        "quality_r_squared": (summary["quality_regression"] or {}).get("r_squared"),
        **{field: (summary["speed"] or {}).get(field) for field in _SPEED_FIELDS},
    }


def _assembly_fields(result: Result) -> Summary:
    summary = result.summary
    fields = {field: summary[field] for field in (_ASSEMBLY_FIELDS if result.stage == CONSENSUS else _POLISHED_FIELDS)}
    if result.stage == CONSENSUS:
        fields["large_gap_bases"] = summary["errors"] - summary["small_errors"]
        fields |= {field: summary.get(field) for field in ("extra_copy_bases", "strand_disagreements")}
        fields |= {f"small_{name}": count for name, count in summary["small_errors_by_class"].items()}
    if not summary["scored_bases"]:
        # Nothing was assembled, which must not read as no errors.
        kept = ("scored_bases", "reference_covered", "missing_reference_bases", "unaligned_bases")
        fields = {field: value if field in kept else None for field, value in fields.items()}
    return {f"{result.stage}_{field}": value for field, value in fields.items()}


def comparison_tables(samples: Comparisons) -> dict[str, pd.DataFrame]:
    trials = pd.DataFrame(_trial_row(sample, trial) for sample in samples.values() for trial in sample.trials)
    return {
        "paired_reads": pd.DataFrame(
            _paired_row(sample, pair, _gain(pair, "identity_lead", "reads"))
            for sample in samples.values()
            for pair in sample.reads.ranking.pairs
        ),
        "paired_consensus": pd.DataFrame(
            _paired_row(sample, pair, _gain(pair, "fewer_errors_per_mb", "windows", 1e6))
            | {"stage": sample.assemblies.results[pair.second].stage}
            | dict(zip(("leader_large_gap_bases", "large_gap_bases"), pair.large_gap_bases, strict=True))
            for sample in samples.values()
            for pair in sample.assemblies.ranking.pairs
        ),
        "trained_models": trials,
        "training_groups": _group_change_table(trials),
    }


def _scaled(estimate: Estimate, name: str, scale: float = 1) -> Summary:
    return plain({key: None if value is None else value * scale + 0.0 for key, value in estimate.named(name).items()})


def _gain(pair: Pair, name: str, units: str, scale: float = 1) -> Summary:
    return {units: pair.units, **_scaled(pair.gain, name, scale)}


def _paired_row(sample: SampleComparison, pair: Pair, gain: Summary) -> Summary:
    return {
        "sample": sample.name,
        "leader": pair.first,
        "basecaller": pair.second,
        **gain,
        "confidence": 1 - 2 * pair.tail,
        "leader_is": pair.outcome.value,
        **_scaled(pair.fewer_errors, "fewer_errors"),
        "compared_bases": pair.bases,
        **dict(zip(("leader_errors", "errors"), pair.errors, strict=True)),
        **dict(zip(("leader_delivered_bases", "delivered_bases"), pair.delivered, strict=True)),
    }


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
        **_gain(reads, "identity_change", "reads"),
        "reads_are": reads.outcome.value,
        **(_gain(built, "errors_avoided_per_mb", "windows", 1e6) if built else {}),
        "consensus_is": built and built.outcome.value,
        "improves": trial.improves,
        **_scaled(reads.fewer_errors, "fewer_errors"),
    }


def _group_change_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Each trained model's mean change over the samples inside its training group, and over those outside."""
    if trials.empty:
        return trials
    changes = trials.astype({"identity_change": float, "fewer_errors": float}).groupby(["basecaller", "inside_group"])
    means = {"mean_identity_change": ("identity_change", "mean"), "mean_fewer_errors": ("fewer_errors", "mean")}
    return changes.agg(samples=("identity_change", "count"), **means).reset_index()
