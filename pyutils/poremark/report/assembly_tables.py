"""The data behind the figures about assemblies."""

import math
from collections.abc import Iterator
from itertools import accumulate

import pandas as pd

from poremark.comparison.sample import Comparisons
from poremark.formats.bed import read_bed
from poremark.formats.results import PLAIN, Summary
from poremark.report.error_sites import polishing_table, suspect_table
from poremark.report.read_tables import class_table
from poremark.report.study import LABELS, Result, Study, labels, small_error_rate, stacked
from poremark.scoring.statistics import q_value

_GENOME_BINS = 120


def assembly_tables(study: Study, samples: Comparisons) -> dict[str, pd.DataFrame]:
    built, polished = study.assemblies(), study.polished()
    stages = [result for result in built if study.polished(result.sample)] + polished
    along = [table for sample in study.samples if len(table := _along_genome(study, sample))]
    return {
        "consensus_accuracy": pd.DataFrame(_accuracy_row(study, result) for result in built),
        "plain_consensus": pd.DataFrame(map(_plain_row, study.assemblies(stage=PLAIN))),
        "consensus_error_classes": class_table(built, "errors_per_mb", 1e6),
        "polishing_stages": pd.DataFrame(_accuracy_row(study, result) for result in stages),
        "polishing_changes": polishing_table(study),
        "known_motifs": pd.DataFrame(row for result in built for row in motif_rows(result)),
        "depth_curve": _depth_curve(stacked(study.of("depth"), "depth")),
        "errors_along_genome": pd.concat(along) if along else pd.DataFrame(),
        "held_out_regions": pd.DataFrame(row for result in study.of("selection") for row in _held_out(result)),
        "suspect_truth": suspect_table(study, samples),
    }


def _accuracy_row(study: Study, result: Result) -> Summary:
    summary = result.summary
    return {
        **labels(result),
        **{field: summary[field] for field in ("stage", "scored_bases", "small_errors", "substitutions")},
        **{f"small_q_score{end}": summary[f"small_q_score{end}"] for end in ("", "_low", "_high")},
        "error_free": not summary["small_errors"],
        "large_gap_bases": summary["errors"] - summary["small_errors"],
        "median_piece_identity": summary["median_identity"],
        "reference_covered": summary["reference_covered"],
        "release_date": study.release_dates.get(result.basecaller),
    }


def _plain_row(result: Result) -> Summary:
    summary = result.summary
    counts = {field: summary.get(field) for field in ("scored_bases", "small_errors", "strand_disagreements")}
    return {**labels(result), **counts, "errors_per_mb": 1e6 * small_error_rate(result)}


def motif_rows(result: Result) -> Iterator[Summary]:
    """The error rate within each named motif, over the rate everywhere."""
    summary = result.summary
    for name, counts in summary["errors_by_motif"].items():
        if counts["bases"] and summary["errors"]:
            enrichment = (counts["errors"] / counts["bases"]) / (summary["errors"] / summary["scored_bases"])
            yield {**labels(result), "name": name, **counts, "enrichment": enrichment}


def _depth_curve(trials: pd.DataFrame) -> pd.DataFrame:
    """Replicates are pooled."""
    if trials.empty or not trials["scored_bases"].any():
        return pd.DataFrame()
    grouped = trials[trials["scored_bases"] > 0].groupby([*LABELS, "depth"], sort=False)
    curve = grouped.agg(
        replicates=("replicate", "count"), scored_bases=("scored_bases", "sum"), small_errors=("small_errors", "sum")
    ).reset_index()
    scores = list(map(q_value, curve["small_errors"], curve["scored_bases"]))
    return curve.assign(small_q_score=scores, error_free=curve["small_errors"] == 0)


def _offsets(lengths: dict[str, int]) -> dict[str, int]:
    """Where each contig starts when they are laid end to end, the longest first."""
    order = sorted(lengths, key=lambda contig: (-lengths[contig], contig))
    return dict(zip(order, accumulate((lengths[contig] for contig in order), initial=0), strict=False))


def _along_genome(study: Study, sample: str) -> pd.DataFrame:
    results = study.assemblies(sample)
    windows = stacked(results, "windows")
    if windows.empty:
        return windows
    size = results[0].summary["window"]
    selections = study.of("selection", sample=sample)
    seen = (windows.groupby("contig")["start"].max() + size).to_dict()
    lengths = seen | (selections[0].summary["contig_lengths"] if selections else {})
    width = size * math.ceil(sum(lengths.values()) / size / _GENOME_BINS)
    position = windows["contig"].map(_offsets(lengths)) + windows["start"]
    binned = windows.assign(position=position, bin=position // width).sort_values("position", kind="stable")
    table = binned.groupby([*LABELS, "bin"]).agg(
        first_contig=("contig", "first"),
        start_in_contig=("start", "first"),
        scored_bases=("scored_bases", "sum"),
        small_errors=("small_errors", "sum"),
    )
    table = table.reset_index()
    table = table.assign(start=table["bin"] * width, end=(table["bin"] + 1) * width).drop(columns="bin")
    return table[table["scored_bases"] > 0]


def _held_out(selection: Result) -> Iterator[Summary]:
    if selection.summary["role"] == "both":
        lengths = selection.summary["contig_lengths"]
        offsets = _offsets(lengths)
        for contig, start, end in read_bed([selection.folder / "tested.bed"], lengths):
            place = {"contig": contig, "start_in_contig": start}
            yield {"sample": selection.sample, **place, "start": offsets[contig] + start, "end": offsets[contig] + end}
