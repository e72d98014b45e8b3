"""Histograms of the reads' identities, qualities and lengths, as figures show them."""

import math

import numpy as np
import pandas as pd

from poremark.report.stored_reads import histogram_table
from poremark.report.study import LABELS, Study, joined
from poremark.scoring.distributions import BIN_WIDTHS

_MOST_BINS, _FEWEST_BINS = 60, 12


def distributions(study: Study) -> dict[str, pd.DataFrame]:
    """Stored bins are merged into as many as the sample's reads can fill, alike for all of its basecallers."""
    parts: dict[str, list[pd.DataFrame]] = {"identity": [], "mean_quality": [], "length": []}
    for sample in study.samples:
        results = study.call_sets(sample)
        stored = joined(histogram_table(result).assign(basecaller=result.basecaller) for result in results)
        if stored.empty:
            continue
        wanted = min(_MOST_BINS, max(_FEWEST_BINS, 2 * math.isqrt(max(result.reads for result in results))))
        for (measure, scale), table in stored.groupby(["measure", "scale"]):
            counts = _merged_bins(table, scale, wanted).assign(sample=sample, scale=scale)
            parts[measure].append(counts[[*LABELS, "scale", "start", "end", "reads"]])
    names = {"identity": "identity_distribution", "mean_quality": "quality_distribution", "length": "read_lengths"}
    return {names[measure]: joined(found) for measure, found in parts.items()}


def _merged_bins(table: pd.DataFrame, scale: str, wanted: int) -> pd.DataFrame:
    bins = np.sort(table["bin"].unique())
    cumulative = table.groupby("bin")["reads"].sum().cumsum().to_numpy()
    low, high = bins[np.searchsorted(cumulative, cumulative[-1] * np.array([0.005, 0.995]))]
    merged = max(1, math.ceil((high - low + 1) / wanted))
    counts = table.groupby(["basecaller", table["bin"] // merged])["reads"].sum().reset_index()
    start, end = ((counts["bin"] + side) * merged * BIN_WIDTHS[scale] for side in (0, 1))
    if scale == "log10":
        start, end = (10**start).round(1), (10**end).round(1)
    return counts.assign(start=start, end=end.clip(upper=100 if scale == "percent" else math.inf))
