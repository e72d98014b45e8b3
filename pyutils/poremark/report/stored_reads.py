"""Bringing stored read scores up to what the report shows."""

import numpy as np
import pandas as pd

from poremark.comparison.read_set import ReadSet
from poremark.report.study import Result
from poremark.scoring import statistics
from poremark.scoring.distributions import HISTOGRAM_COLUMNS, histograms


def count_lacking_reads(result: Result, reads: ReadSet) -> None:
    """Corrects the summary of a set of calls that was scored alone, and lacks some of its sample's reads."""
    if added := reads.size - result.summary["reads"]:
        result.summary |= {"reads": reads.size, "missing_reads": added, "reads_added_as_missing": added}
        identity = reads.values(result.basecaller, "identity")
        result.summary |= statistics.median(identity).named("median_identity")
        result.summary |= statistics.mean(identity).named("mean_identity")
        result.summary["median_length"] = float(np.median(reads.values(result.basecaller, "length")))


def histogram_table(result: Result) -> pd.DataFrame:
    """As stored, or else from the table of reads."""
    if (result.folder / "histograms.tsv").exists() and tuple(stored := result.table("histograms")) == HISTOGRAM_COLUMNS:
        return stored
    reads = result.table("reads")
    rows = histograms(lambda name: reads[name].to_numpy(np.float64))
    return pd.DataFrame(rows, columns=HISTOGRAM_COLUMNS)
