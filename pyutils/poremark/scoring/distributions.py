"""Per-read figures in forms that load at once, so that a report need not parse `reads.tsv`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from poremark.formats.results import write_table
from poremark.scoring.statistics import Values

# The rows of `reads.npy`. Its columns are the reads, in the order of `reads.tsv`.
PACKED_MEASURES = ("identity", "acc", "mean_quality", "on_target", "delivered_bases")
HISTOGRAM_COLUMNS = ("measure", "scale", "bin", "reads")
# Bin N of a histogram starts at N of these widths. Lengths are binned by their power of ten.
BIN_WIDTHS = {"percent": 0.05, "phred": 0.1, "log10": 0.025}
HIGHEST_PHRED = 50


def write_distributions(folder: Path, column: Callable[[str], Values]) -> None:
    shape = (len(PACKED_MEASURES), len(column("length")))
    with (folder / "reads.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for name in PACKED_MEASURES:
            file.write(column(name).astype("<f4").data)
    write_table(folder / "histograms.tsv", HISTOGRAM_COLUMNS, histograms(column))


def histograms(column: Callable[[str], Values]) -> Iterator[tuple[str, str, int, int]]:
    """`column` gives a measure of every read. Reads without one are left out of that measure's histogram."""
    values = column("length")
    yield from _bins("length", "log10", np.log10(values[values > 0]))
    for measure in ("identity", "mean_quality"):
        values = column(measure)
        values = 1 - values[values > 0] if measure == "identity" else 10 ** (-values[np.isfinite(values)] / 10)
        error_rates = values.clip(10 ** (-HIGHEST_PHRED / 10), 1, out=values)
        yield from _bins(measure, "percent", 100 * (1 - error_rates))
        yield from _bins(measure, "phred", -10 * np.log10(error_rates))


def _bins(measure: str, scale: str, values: Values) -> Iterator[tuple[str, str, int, int]]:
    # The nudge keeps a value on a bin's edge, such as exactly Q20, from being rounded into the bin below.
    counts = np.bincount((values / BIN_WIDTHS[scale] + 1e-6).astype(np.int64))
    return ((measure, scale, number, int(counts[number])) for number in np.flatnonzero(counts).tolist())
