"""Whether the qualities that a basecaller reports can be believed."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from poremark.formats.results import Summary
from poremark.formats.summaries import ReadScores
from poremark.report.figures import Curves, Figure, Listing, Lookup, Measure, Ridges
from poremark.report.section import Section, Tables
from poremark.report.study import Study, fields_of, row_of, stacked
from poremark.support.quality import phred

_SCATTER_POINTS = 2000
_MIN_BASES_AT_QUALITY = 200


class Qualities(Section):
    title = "Qualities"

    def tables(self) -> Tables:
        study = self.study
        return {
            "quality_by_read": pd.DataFrame(row for sample in study.samples for row in _quality_points(study, sample)),
            "quality_by_base": _base_qualities(stacked(study.of(ReadScores), "base_qualities")),
            "read_yield": pd.DataFrame(map(_yield_row, study.call_sets())),
        }

    def figures(self) -> list[Figure]:
        return [
            Ridges(
                id="quality-distribution",
                title="Reported quality of every read",
                guide="What each basecaller claims, recomputed one way for all. It is not a measure of accuracy.",
                table="quality_distribution",
                x=Measure("start", "Reported mean quality", "scaled"),
                y=Measure("reads", "reads", "count"),
            ),
            Curves(
                id="quality-by-read",
                title="Reported against observed, by read",
                guide="Above the diagonal, a read claims more than it delivers. Dots are a sample; R² is fitted to "
                "all reads, on the percent scale.",
                table="quality_by_read",
                cloud=True,
                diagonal=True,
                legend_note=Lookup("read_yield", "r_squared", "R²"),
                x=Measure("observed_accuracy", "Observed accuracy", "identity"),
                y=Measure("reported_accuracy", "Reported quality", "identity"),
            ),
            Curves(
                id="quality-by-base",
                title="Reported against observed, by base",
                guide="Honest qualities follow the diagonal; below it they are too confident. A deletion counts "
                "against the next base.",
                table="quality_by_base",
                diagonal=True,
                x=Measure("quality", "Reported quality", "q"),
                y=Measure("observed_quality", "Observed quality", "q"),
            ),
            Listing(
                id="yield",
                title="Yield, and reads that pass",
                guide="A useful quality filter leaves a wide gap between the median identity of reads that pass and "
                "of those that fail.",
                table="read_yield",
                wide=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("bases", "Bases", "amount"),
                    Measure("aligned_fraction", "Aligned", "percent"),
                    Measure("median_relative_length", "Relative length", "percent"),
                    Measure("r_squared", "Quality R²", "number"),
                    Measure("pass_quality", "Pass mark, Q", "number"),
                    Measure("pass_reads", "Reads that pass", "count"),
                    Measure("pass_median_identity", "Passing", "identity"),
                    Measure("fail_median_identity", "Failing", "identity"),
                ],
            ),
        ]


def _yield_row(scores: ReadScores) -> Summary:
    return {
        **row_of(scores, "bases", "n50", "median_relative_length", "aligned_fraction", "median_quality"),
        **fields_of(scores, "pass_quality", "pass_reads", "pass_median_identity", "fail_median_identity"),
        **fields_of(scores.quality_regression, "slope", "intercept", "r_squared"),
    }


def _base_qualities(counts: pd.DataFrame) -> pd.DataFrame:
    if counts.empty:
        return counts
    errors = counts["wrong_bases"] + counts["deleted_bases"]
    counts = counts.assign(observed_quality=(errors / (counts["bases"] + counts["deleted_bases"])).map(phred))
    return counts[(counts["bases"] >= _MIN_BASES_AT_QUALITY) & (errors > 0)]


def _quality_points(study: Study, sample: str) -> Iterator[Summary]:
    reads = study.samples[sample].reads.reads
    step = math.ceil(reads.size * len(reads.results) / _SCATTER_POINTS)
    for name in reads.results:
        observed, quality = (reads.values(name, measure, step) for measure in ("acc", "mean_quality"))
        usable = np.isfinite(observed) & np.isfinite(quality)
        reported = 1 - 10 ** (-quality[usable] / 10)
        for x, y in zip(observed[usable].round(5).tolist(), reported.round(5).tolist(), strict=True):
            yield {"sample": sample, "basecaller": name, "observed_accuracy": x, "reported_accuracy": y}
