"""Keeping a quality filter from passing for accuracy.

A filter keeps the reads on which its basecaller happened to do well, so near its threshold the reads that are left
flatter it. Another basecaller that has the filtered reads, the witness, shows where the threshold lies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.comparison.pairs import Counts
from poremark.scoring.statistics import Values

Flags = NDArray[np.bool_]

_GROUPS, _LEAST_IN_GROUP = 20, 5
# The easiest quarter of the reads shows how many are lost for other reasons than quality, and is always compared.
_EASY_SHARE = 0.25
# A filter begins to bite where it removes this share of the reads.
_BITE = 0.15
# A witness tells easy reads from hard ones if they are lost at under this share of the overall rate.
_TELLING = 0.15
_WORST_SHARE, _SHORT_TAIL, _LEAST_FOR_TAILS = 0.02, 0.75, 200
# Leaving out hard reads by mistake costs little, but filtering the witness by mistake would bias the estimate.
_STANDARD_ERRORS, _STANDARD_ERRORS_TO_FILTER = 2.5, 4.0


@dataclass(frozen=True)
class FilterEvidence:
    """For each read: whether a basecaller has a call of it, that call's aligned errors and bases, and its quality.

    A quality is NaN where there is no call, or the calls have none.
    """

    called: Flags
    errors: Values
    bases: Values
    qualities: Values


def fair_counts(errors: Values, bases: Values, evidence: Sequence[FilterEvidence]) -> Counts:
    """The counts of those shared reads on which no filter favours its basecaller.

    These are the reads that are too easy to have been filtered. If the witness cannot tell which those are, it loses
    its own worst reads in the same way.
    """
    shared, totals, limit = bases > 0, errors.sum(axis=1), math.inf
    for row, filtered in enumerate(evidence):
        others = [other for other in range(len(evidence)) if other != row and totals[other]]
        if not others or filtered.called.all():
            continue
        other = max(others, key=lambda other: evidence[other].called.sum())
        witness = _Witness(evidence[other], filtered)
        if len(evidence) == 2 and witness.is_blind:
            by_quality = _stops_at_a_threshold(filtered.qualities, evidence[other].qualities)
            if by_quality or _lacks_its_worst(errors[row, shared], errors[other, shared], bases[shared]):
                alike = shared & witness.filtered_alike(by_quality)
                return Counts(errors[:, alike], bases[alike], uncorrected=Counts(errors[:, shared], bases[shared]))
        # The witness's error rate, as a rate of all the basecallers' errors together.
        limit = min(limit, witness.first_loss() * totals.sum() / totals[other])
    # Judging by the sum treats every basecaller alike.
    kept = shared & (errors.sum(axis=0) / bases.clip(1) <= limit)
    return Counts(errors[:, kept], bases[kept])


class _Witness:
    """Which reads another basecaller lacks, from those that this one finds easiest to those that it finds hardest."""

    def __init__(self, own: FilterEvidence, filtered: FilterEvidence) -> None:
        self._rates, aligned = own.errors / own.bases.clip(1), np.flatnonzero(own.bases)
        order = aligned[np.argsort(self._rates[aligned], kind="stable")]
        self._ordered, self._lacks = self._rates[order], ~filtered.called[order]
        self._easy = round(_EASY_SHARE * len(order))
        self._qualities = own.qualities
        self._excess_loss = 1 - filtered.called.sum() / own.called.sum()

    @property
    def is_blind(self) -> bool:
        """Whether the other lacks more reads than this one does, and not only those that this one finds hard."""
        enough = self._easy >= _LEAST_IN_GROUP and self._excess_loss > _WORST_SHARE
        return enough and bool(self._lacks[: self._easy].mean() > _TELLING * self._lacks.mean())

    def filtered_alike(self, by_quality: bool) -> Flags:
        if by_quality:
            return self._qualities >= np.nanquantile(self._qualities, self._excess_loss)
        return self._rates <= np.quantile(self._ordered, 1 - self._excess_loss)

    def first_loss(self) -> float:
        """The error rate from which on the other lacks clearly more reads, or infinity if it never does."""
        lacks, easy = self._lacks, self._easy
        if easy < _LEAST_IN_GROUP:
            return math.inf
        background, noise = lacks[:easy].mean(), math.sqrt(lacks.var() * (1 / easy + 1 / (len(lacks) - easy)))
        if lacks[easy:].mean() - background <= _STANDARD_ERRORS * noise:
            return math.inf
        size = max(_LEAST_IN_GROUP, len(lacks) // _GROUPS)
        for start in range(easy, len(lacks), size):
            if lacks[start : start + size].mean() >= background + _BITE * (1 - background) and self._ordered[start]:
                return float(self._ordered[start])
        return math.inf


def _stops_at_a_threshold(qualities: Values, other_qualities: Values) -> bool:
    """Whether the low tail of one basecaller's reported qualities is cut short, next to another's."""

    def tails(values: Values) -> Values:
        return np.diff(np.nanquantile(values, (_WORST_SHARE, 0.5, 1 - _WORST_SHARE)))

    if min(np.isfinite(values).sum() for values in (qualities, other_qualities)) < _LEAST_FOR_TAILS:
        return False
    (low, high), (other_low, other_high) = tails(qualities), tails(other_qualities)
    return bool(low * other_high < _SHORT_TAIL * other_low * high)


def _lacks_its_worst(errors: Values, other_errors: Values, bases: Values) -> bool:
    """Whether one basecaller's worst reads are far fewer than another's would be at the same overall accuracy."""
    if len(bases) < _GROUPS or not errors.any():
        return False
    # Dropping errors at random brings both to one level, and keeps the scatter that counts of that size have.
    random, level = np.random.default_rng(0), min(errors.sum(), other_errors.sum())
    rates, other_rates = (random.binomial(x.astype(np.int64), level / x.sum()) / bases for x in (errors, other_errors))
    beyond = (other_rates > np.quantile(rates, 1 - _WORST_SHARE, method="higher")).mean()
    return bool(beyond > _WORST_SHARE + _STANDARD_ERRORS_TO_FILTER * math.sqrt(2 * _WORST_SHARE / len(bases)))
