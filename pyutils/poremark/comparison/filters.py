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
# With fewer errors than this, chance outweighs what a filter can do.
_ERRORS_KEPT, _SHARE_KEPT = 2000, 0.8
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

    @property
    def rates(self) -> Values:
        return self.errors / self.bases.clip(1)


def fair_counts(counts: Counts, shared: Flags, evidence: Sequence[FilterEvidence]) -> Counts:
    """Two basecallers' counts, on those of their `shared` reads where no filter favours either.

    These are the reads that are too easy to have been filtered. If the witness cannot tell which those are, it loses
    its own worst reads in the same way.
    """
    errors, bases, limit = counts.errors, counts.bases, math.inf
    for own, other in ((0, 1), (1, 0)):
        if evidence[own].called.all() or not errors[other].any():
            continue
        witness = _Witness(evidence[other], evidence[own])
        if witness.is_blind:
            badness = [-side.qualities for side in evidence]
            cut = _stops_at_a_threshold(evidence[own].qualities, evidence[other].qualities)
            if not cut:
                badness, cut = [side.rates for side in evidence], _lacks_its_worst(errors[own], errors[other], bases)
            if cut and not witness.rules_out_a_filter(badness[other], badness[own], shared):
                alike = witness.filtered_alike(badness[other])[shared]
                return Counts(errors[:, alike], bases[alike], uncorrected=counts)
        # The witness's error rate, as a rate of both basecallers' errors together.
        limit = min(limit, witness.first_loss() * errors.sum() / errors[other].sum())
    # Judging by the sum treats both alike.
    rates = errors.sum(axis=0) / bases
    if limit < math.inf:
        # Where reads have few errors each, the easy ones have none, and would leave nothing to compare.
        kept = min(_SHARE_KEPT, _ERRORS_KEPT / errors.sum())
        limit = max(limit, np.quantile(rates, kept, weights=errors.sum(axis=0), method="inverted_cdf"))
    return Counts(errors[:, rates <= limit], bases[rates <= limit])


class _Witness:
    """Which reads another basecaller lacks, from those that this one finds easiest to those that it finds hardest."""

    def __init__(self, own: FilterEvidence, filtered: FilterEvidence) -> None:
        # Reads that are shorter than nearly all of the other's were lost for their length.
        shortest = np.quantile(own.bases[filtered.called & (own.bases > 0)], _WORST_SHARE, method="lower")
        eligible = np.flatnonzero(own.bases >= shortest)
        self._reads = eligible[np.argsort(own.rates[eligible], kind="stable")]
        self._rates, self._lacks = own.rates[self._reads], ~filtered.called[self._reads]
        self._easy = round(_EASY_SHARE * len(self._reads))
        self._excess_loss = 1 - (1 - self._lacks.mean()) / own.called[filtered.called].mean()

    @property
    def is_blind(self) -> bool:
        """Whether the other lacks more reads than this one does, and not only those that this one finds hard."""
        enough = self._easy >= _LEAST_IN_GROUP and self._excess_loss > _WORST_SHARE
        return enough and bool(self._lacks[: self._easy].mean() > _TELLING * self._lacks.mean())

    def rules_out_a_filter(self, badness: Values, other_badness: Values, shared: Flags) -> bool:
        """Whether the lacking reads are far better here than they would be if they were the other's worst."""
        both = shared & np.isfinite(badness) & np.isfinite(other_badness)
        mine, theirs, lacking = badness[both], other_badness[both], badness[self._reads[self._lacks]]
        if not theirs.std():
            return True
        beyond = (np.quantile(theirs, 1 - _WORST_SHARE) - theirs.mean()) / theirs.std()
        expected = beyond * np.cov(mine, theirs)[0, 1] / theirs.std()
        found = np.nanmean(lacking) - mine.mean()
        noise = mine.std() * math.sqrt((1 + beyond**2) / len(mine) + 1 / len(lacking))
        return bool(found < min(expected / 2, expected - _STANDARD_ERRORS * noise))

    def filtered_alike(self, badness: Values) -> Flags:
        return badness <= np.nanquantile(badness[self._reads], 1 - self._excess_loss)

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
            if lacks[start : start + size].mean() >= background + _BITE * (1 - background) and self._rates[start]:
                return float(self._rates[start])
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
