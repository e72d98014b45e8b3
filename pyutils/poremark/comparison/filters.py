"""Keeping a quality filter from passing for accuracy.

A filter keeps the reads on which its basecaller happened to do well, so near its threshold the reads that are left
flatter it. Reads that are easy for both basecallers are untouched by it, and only those are compared.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.statistics import Values

_GROUPS, _LEAST_IN_GROUP = 20, 5
# The easiest quarter of the reads shows how many are lost for other reasons than quality, and is always compared.
_EASY_SHARE = 0.25
# A filter begins to bite where it removes this share of the reads.
_BITE = 0.15
_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class FilterEvidence:
    """For each read: whether a basecaller has a call of it, and the errors and bases of all that call's alignments."""

    called: NDArray[np.bool_]
    errors: Values
    bases: Values


def clear_of_filters(errors: Values, bases: Values, evidence: Sequence[FilterEvidence]) -> NDArray[np.bool_]:
    """The reads that are too easy for any of these basecallers to have filtered by quality."""
    totals, limit = errors.sum(axis=1), math.inf
    for filtered in evidence:
        others = [row for row, other in enumerate(evidence) if other is not filtered and totals[row]]
        if others and not filtered.called.all():
            witness = max(others, key=lambda row: evidence[row].called.sum())
            # The witness's error rate, as a rate of all the basecallers' errors together.
            limit = min(limit, _where_it_bites(filtered, evidence[witness]) * totals.sum() / totals[witness])
    # Judging by the sum treats every basecaller alike.
    return errors.sum(axis=0) / bases.clip(1) <= limit


def _where_it_bites(filtered: FilterEvidence, witness: FilterEvidence) -> float:
    """The witness's error rate from which on the other lacks clearly more reads, or infinity if it never does."""
    aligned = witness.bases > 0
    rates, lacks = witness.errors[aligned] / witness.bases[aligned], ~filtered.called[aligned]
    order = np.argsort(rates, kind="stable")
    rates, lacks, easy = rates[order], lacks[order], round(_EASY_SHARE * len(order))
    if easy < _LEAST_IN_GROUP or not lacks.any():
        return math.inf
    background, share = lacks[:easy].mean(), lacks.mean()
    noise = math.sqrt(share * (1 - share) * (1 / easy + 1 / (len(lacks) - easy)))
    if lacks[easy:].mean() - background <= _STANDARD_ERRORS * noise:
        return math.inf
    size = max(_LEAST_IN_GROUP, len(lacks) // _GROUPS)
    for start in range(easy, len(lacks), size):
        if lacks[start : start + size].mean() >= background + _BITE * (1 - background) and rates[start]:
            return float(rates[start])
    return math.inf
