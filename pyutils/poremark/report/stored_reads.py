"""Bringing stored read scores up to what the report shows."""

import numpy as np
import pandas as pd

from poremark.comparison.read_set import ReadSet
from poremark.formats.summaries import ReadScores
from poremark.scoring import statistics
from poremark.scoring.distributions import HISTOGRAM_COLUMNS, histograms


def with_lacking_reads(scores: ReadScores, reads: ReadSet) -> ReadScores:
    """The scores over all of a sample's reads, for a set of calls that was scored alone and lacks some."""
    if not (added := reads.size - scores.reads):
        return scores
    identity = reads.values(scores.basecaller, "identity")
    corrected = {
        "reads": reads.size,
        "missing_reads": added,
        "reads_added_as_missing": added,
        **statistics.median(identity).named("median_identity"),
        **statistics.mean(identity).named("mean_identity"),
        "median_length": float(np.median(reads.values(scores.basecaller, "length"))),
    }
    return scores.model_copy(update=corrected)


def histogram_table(scores: ReadScores) -> pd.DataFrame:
    """As stored, or else from the table of reads."""
    if (scores.folder / "histograms.tsv").exists() and tuple(stored := scores.table("histograms")) == HISTOGRAM_COLUMNS:
        return stored
    reads = scores.table("reads")
    rows = histograms(lambda name: reads[name].to_numpy(np.float64))
    return pd.DataFrame(rows, columns=HISTOGRAM_COLUMNS)
