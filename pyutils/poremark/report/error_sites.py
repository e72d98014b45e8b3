"""An assembly's errors, one by one."""

from bisect import bisect_right
from collections.abc import Sequence

import pandas as pd

from poremark.alignment.cigar import LARGE_GAP
from poremark.formats.summaries import AssemblyScores

# The id of the listing of errors, to which other figures lead, and the columns that say whose errors they are.
SITES = "error-sites"
SAME_ASSEMBLY = {"basecaller": "basecaller", "assembly": "assembly"}
_MOST_ROWS = 4000
# The columns of `errors.tsv` that say which error it is, and those that describe it.
SITE = ["contig", "position", "kind", "ref", "alt"]
DETAIL = ["bases", "context", "error_class", "gap_length"]


def placed_errors(scores: AssemblyScores, details: Sequence[str] = DETAIL) -> pd.DataFrame:
    """Sequence that aligns nowhere has no place, and is left out."""
    errors = scores.table("errors", *SITE, *details)[[*SITE, *details]]
    return errors.dropna(subset="position").astype({"position": int})


def rows_for_each(rows: Sequence[int], budget: int) -> int:
    """The most rows of any one assembly that keep a list on the page within its budget, if each has these `rows`."""
    too_many = bisect_right(range(_MOST_ROWS + 1), budget, key=lambda most: sum(min(most, count) for count in rows))
    return max(1, too_many - 1)


def error_rows(scores: AssemblyScores) -> int:
    """The most rows that `placed_errors` can give. A large gap has one."""
    return scores.small_errors + max(0, scores.large_gap_bases - scores.unaligned_bases) // LARGE_GAP
