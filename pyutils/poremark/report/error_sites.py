"""An assembly's errors, one by one."""

from collections.abc import Sequence

import pandas as pd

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


def rows_for_each(assemblies: int, budget: int) -> int:
    """How many rows of each assembly a list on the page can hold, so that its size has a bound."""
    return min(_MOST_ROWS, max(1, budget // max(1, assemblies)))
