"""The data behind the figures about reads."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from poremark.comparison.sample import Comparisons
from poremark.formats.results import Summary
from poremark.report.stored_reads import histogram_table
from poremark.report.study import LABELS, Result, Study, labels, stacked
from poremark.scoring.distributions import BIN_WIDTHS
from poremark.support.quality import phred

_MOST_BINS, _FEWEST_BINS = 60, 12
_SCATTER_POINTS = 2000
_MIN_RUNS, _MIN_BASES_AT_QUALITY = 20, 200


def read_tables(study: Study, samples: Comparisons) -> dict[str, pd.DataFrame]:
    results = study.of("reads", "duplex")
    return {
        "read_accuracy": pd.DataFrame(_simplex_row(study, result, samples) for result in study.of("reads")),
        "duplex_accuracy": pd.DataFrame(_duplex_row(study, result) for result in study.of("duplex")),
        **_distributions(study),
        "read_error_classes": class_table(study.of("reads"), "errors_per_100_bases", 100),
        "read_substitutions": _substitutions(stacked(study.of("reads"), "substitutions")),
        "homopolymers": _homopolymers(stacked(study.of("reads"), "homopolymers")),
        "discovered_motifs": stacked(study.of("reads"), "motifs"),
        "quality_by_read": pd.DataFrame(_quality_points(study, samples)),
        "quality_by_base": _base_qualities(stacked(study.of("reads"), "base_qualities")),
        "read_yield": pd.DataFrame(map(_yield_row, results)),
    }


def _simplex_row(study: Study, result: Result, samples: Comparisons) -> Summary:
    reads = samples[result.sample].reads
    figures = reads.figures[result.basecaller]
    row = _accuracy_row(study, result, reads.placed_reads, figures.level.named("identity"))
    return row | {"delivered_bases": figures.delivered_bases}


def _duplex_row(study: Study, result: Result) -> Summary:
    """Duplex calls share their stretches with no others, so they get one of the papers' measures."""
    summary, field = result.summary, "mean_acc" if study.headline == "mean" else "median_identity"
    level = {f"identity{end}": summary[field + end] for end in ("", "_low", "_high")}
    return _accuracy_row(study, result, summary["reads"], level) | {"duplex_rate": summary["duplex_rate"]}


def _accuracy_row(study: Study, result: Result, reads: int, level: Summary) -> Summary:
    speed = result.summary["speed"] or {}
    return {
        **labels(result),
        "reads": reads,
        **level,
        **{field: speed.get(field) for field in ("bases_per_second", "hardware", "threads")},
        "release_date": study.release_dates.get(result.basecaller),
    }


def _yield_row(result: Result) -> Summary:
    fields = ("bases", "n50", "median_relative_length", "aligned_fraction", "median_quality", "pass_quality")
    fields_of_passing = ("pass_reads", "pass_median_identity", "fail_median_identity")
    return {
        **labels(result),
        **{field: result.summary[field] for field in (*fields, *fields_of_passing)},
        **(result.summary["quality_regression"] or dict.fromkeys(("slope", "intercept", "r_squared"))),
    }


def class_table(results: list[Result], rate: str, per: float) -> pd.DataFrame:
    return pd.DataFrame(
        {**labels(result), "error_class": name, "small_errors": count, rate: per * count / bases}
        for result in results
        if (bases := result.summary["scored_bases"])
        for name, count in result.summary["small_errors_by_class"].items()
    )


def _distributions(study: Study) -> dict[str, pd.DataFrame]:
    """Stored bins are merged into as many as the sample's reads can fill, alike for all of its basecallers."""
    parts: dict[str, list[pd.DataFrame]] = {"identity": [], "mean_quality": [], "length": []}
    for sample in study.samples:
        results = study.of("reads", "duplex", sample=sample)
        stored = [histogram_table(result).assign(basecaller=result.basecaller) for result in results]
        if not (stored := [table for table in stored if len(table)]):
            continue
        wanted = min(_MOST_BINS, max(_FEWEST_BINS, 2 * math.isqrt(max(r.summary["reads"] for r in results))))
        for (measure, scale), table in pd.concat(stored).groupby(["measure", "scale"]):
            bins = np.sort(table["bin"].unique())
            cumulative = table.groupby("bin")["reads"].sum().cumsum().to_numpy()
            low, high = bins[np.searchsorted(cumulative, cumulative[-1] * np.array([0.005, 0.995]))]
            merged = max(1, math.ceil((high - low + 1) / wanted))
            counts = table.groupby(["basecaller", table["bin"] // merged])["reads"].sum().reset_index()
            start, end = ((counts["bin"] + side) * merged * BIN_WIDTHS[scale] for side in (0, 1))
            if scale == "log10":
                start, end = (10**start).round(1), (10**end).round(1)
            counts = counts.assign(sample=sample, scale=scale, start=start, end=end.clip(upper=_ceiling(scale)))
            parts[measure].append(counts[[*LABELS, "scale", "start", "end", "reads"]])
    names = {"identity": "identity_distribution", "mean_quality": "quality_distribution", "length": "read_lengths"}
    return {names[measure]: pd.concat(found) if found else pd.DataFrame() for measure, found in parts.items()}


def _ceiling(scale: str) -> float:
    return 100 if scale == "percent" else math.inf


def _substitutions(counts: pd.DataFrame) -> pd.DataFrame:
    if counts.empty:
        return counts
    counts = counts.assign(true_bases=counts.groupby([*LABELS, "ref"])["count"].transform("sum"))
    wrong = counts[counts["ref"].isin([*"ACGT"]) & counts["alt"].isin([*"ACGT"]) & (counts["ref"] != counts["alt"])]
    wrong = wrong.assign(change=wrong["ref"] + "→" + wrong["alt"], rate=wrong["count"] / wrong["true_bases"])
    return wrong[[*LABELS, "change", "count", "rate"]]


def _homopolymers(runs: pd.DataFrame) -> pd.DataFrame:
    if runs.empty:
        return runs
    runs = runs.assign(runs=runs["count"], correct=runs["count"] * (runs["length"] == runs["called_length"]))
    totals = runs.groupby([*LABELS, "length"], sort=False)[["runs", "correct"]].sum().reset_index()
    return totals.assign(share_correct=totals["correct"] / totals["runs"])[totals["runs"] >= _MIN_RUNS]


def _base_qualities(counts: pd.DataFrame) -> pd.DataFrame:
    if counts.empty:
        return counts
    errors = counts["wrong_bases"] + counts["deleted_bases"]
    counts = counts.assign(observed_quality=(errors / (counts["bases"] + counts["deleted_bases"])).map(phred))
    return counts[(counts["bases"] >= _MIN_BASES_AT_QUALITY) & (errors > 0)]


def _quality_points(study: Study, samples: Comparisons) -> Iterator[Summary]:
    for sample in study.samples:
        results = study.of("reads", sample=sample)
        for result in results:
            step = math.ceil(result.summary["reads"] * len(results) / _SCATTER_POINTS)
            observed, quality = (
                samples[sample].reads.reads.values(result.basecaller, measure, step)
                for measure in ("acc", "mean_quality")
            )
            usable = np.isfinite(observed) & np.isfinite(quality)
            reported = 1 - 10 ** (-quality[usable] / 10)
            for x, y in zip(observed[usable].round(5).tolist(), reported.round(5).tolist(), strict=True):
                yield {**labels(result), "observed_accuracy": x, "reported_accuracy": y}
