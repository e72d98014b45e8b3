"""How a consensus improves with depth."""

import pandas as pd

from poremark.formats.step_summaries import DepthTrials
from poremark.report.figures import Curves, Figure, Measure
from poremark.report.findings import ASSEMBLIES
from poremark.report.section import Section, Tables
from poremark.report.study import LABELS, stacked
from poremark.scoring.statistics import q_value


class Depth(Section):
    title = ASSEMBLIES

    def tables(self) -> Tables:
        return {"depth_curve": _depth_curve(stacked(self.study.of(DepthTrials), "depth"))}

    def figures(self) -> list[Figure]:
        return [
            Curves(
                id="depth",
                title="Accuracy against depth",
                guide="Equal depth for all, on up to 60 kb that each covers deeply. A triangle has no error, and is "
                "drawn as if it had half of one.",
                table="depth_curve",
                x=Measure("depth", "Depth", "count", log=True),
                y=Measure("small_q_score", "Consensus Q", "q"),
            ),
        ]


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
