"""An assembly's errors, one by one."""

import pandas as pd

from poremark.formats.summaries import AssemblyScores

# The columns of `errors.tsv` that say which error it is, and those that describe it.
SITE = ["contig", "position", "kind", "ref", "alt"]
DETAIL = ["bases", "context", "error_class", "gap_length"]


def placed_errors(scores: AssemblyScores) -> pd.DataFrame:
    """Sequence that aligns nowhere has no place, and is left out."""
    errors = scores.table("errors", *SITE, *DETAIL)[[*SITE, *DETAIL]]
    return errors.dropna(subset="position").astype({"position": int})
