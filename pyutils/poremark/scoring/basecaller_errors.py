"""The error rate at a motif's sites, counting only what the sample's own differences cannot explain.

A true difference is as common on one strand as on the other, and the reads that show it gather at a few of the sites.
So each kind of difference (one allele, at one offset in the motif) is put down to the basecaller if it is spread over
the sites, and otherwise only as far as it is more common than on the opposite strand. Both tests sum over sites, so
neither needs the depth to genotype one.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.contexts import distinct_contexts
from poremark.scoring.pileup import ALLELES, Positions, Sites, evenly_spaced
from poremark.scoring.strain_differences import FIXED_SHARE, unshared_rates

_BACKGROUND_SITES, _MIN_BACKGROUND_SITES, _SITES_FOR_CHANCE = 500_000, 20_000, 50_000
_MIN_CONTEXTS = 10
# Chance is judged between stretches of the genome, so that one odd region or foreign read proves nothing.
_STRETCHES, _MIN_T = 20, 5.0
# A spread difference is seen in a second read of a site little more often than in a read of any of the sites.
_MAX_AGREEMENT_RATIO, _AGREEMENT_SLACK = 1.5, 0.01
_MIN_SECOND_READS = 20
_MIN_Z, _ROUNDING = 4.0, 1e-12

Values = NDArray[np.float64]


@dataclass(frozen=True)
class MotifErrors:
    """`rate` is per base. It `is_raised` if it exceeds the background beyond chance, and all over the genome."""

    rate: float
    is_raised: bool


@dataclass(frozen=True)
class _Reads:
    """By site, offset and allele: how many reads there are, and what share of them show the allele."""

    depth: Values
    share: Values

    @classmethod
    def at(cls, sites: Sites, positions: Positions) -> "_Reads":
        depth = sites.depth[positions].astype(np.float64)[..., None]
        return cls(depth, sites.counts[positions] * (depth > 0) / np.maximum(depth, 1))

    @property
    def covered(self) -> NDArray[np.int64]:
        return (self.depth > 0).sum(axis=0)

    @property
    def rates(self) -> Values:
        """By offset and allele. Each covered site weighs the same, so that a collapsed repeat cannot dominate."""
        return self.share.sum(axis=0) / np.maximum(self.covered, 1)

    def rates_by_stretch(self) -> Values:
        """A value for each of several runs of sites. Their mean is `rates`, and their scatter gives its uncertainty."""
        starts = np.linspace(0, len(self.share), min(_STRETCHES, len(self.share)), endpoint=False).astype(int)
        residuals = np.add.reduceat(self.share - self.rates * (self.depth > 0), starts)
        return self.rates + residuals * len(starts) / np.maximum(self.covered, 1)


def background_rates(sites: Sites, usable: NDArray[np.bool_]) -> Values:
    """The rate of each allele at the `usable` sites, less the variants that single sites reveal; 0 without sites."""
    on_both_strands = usable & (sites.depth > 0)[::-1]
    enough = np.count_nonzero(on_both_strands) >= _MIN_BACKGROUND_SITES
    positions = evenly_spaced(on_both_strands if enough else usable, _BACKGROUND_SITES)
    if not len(positions):
        return np.zeros(ALLELES)
    chance = _Reads.at(sites, positions[:: 1 + len(positions) // _SITES_FOR_CHANCE]).rates
    # Flawless reads show only that the rate is below one error in all of them.
    return np.maximum(unshared_rates(sites, positions, chance), 1 / (ALLELES * sites.depth[positions].sum()))


def errors_at(sites: Sites, positions: Positions, offsets: Positions, background: Values) -> MotifErrors:
    """The basecaller's errors at `offsets` from each of a motif's `positions`."""
    in_genome_order = positions[np.argsort(np.minimum(positions, sites.opposite(positions)), kind="stable")]
    window = distinct_contexts(sites.codes, in_genome_order)[:, None] + offsets
    own, opposite = _Reads.at(sites, window), _Reads.at(sites, sites.opposite(window))
    if not own.depth.any():
        return MotifErrors(math.nan, False)
    rates, opposite_rates = own.rates_by_stretch(), opposite.rates_by_stretch()
    # A variant is missing from the opposite strand by chance, too, if that strand covers few of the sites.
    missing = (own.rates - opposite.rates) * opposite.covered
    one_sided = _is_positive(rates - opposite_rates) & (missing > _MIN_Z * np.sqrt(own.rates * opposite.covered))
    explained = np.where(one_sided, opposite_rates, rates)
    # What strain differences might explain still counts as far as errors anywhere would give it.
    kept = rates - explained + np.minimum(explained.mean(axis=0), background)
    kept = np.where(_is_spread(own, opposite), rates, kept).sum(axis=2).mean(axis=1)
    return MotifErrors(float(kept.mean()), len(window) >= _MIN_CONTEXTS and bool(_is_positive(kept - background.sum())))


def _is_positive(by_stretch: Values) -> NDArray[np.bool_]:
    """Whether the mean over stretches is above zero beyond chance, by Student's t."""
    return by_stretch.mean(axis=0) * math.sqrt(len(by_stretch) - 1) > _MIN_T * by_stretch.std(axis=0) + _ROUNDING


def _is_spread(own: _Reads, opposite: _Reads) -> NDArray[np.bool_]:
    """For each offset and allele: whether a read that shows it says little about a second read of the same site."""
    second, expected = _second_reads(own, opposite)
    shown = own.share * (second.depth > 0)
    totals = np.array([shown, shown * second.share, shown * expected, shown**2 / np.maximum(second.depth, 1)]).sum(1)

    def has_enough_reads(totals: Values) -> NDArray[np.bool_]:
        return (totals[0] > 0) & (totals[0] ** 2 >= _MIN_SECOND_READS * totals[3])

    # Differences that are too rare to judge one by one are judged together.
    rare = ~has_enough_reads(totals)
    totals[:, rare] = totals[:, rare].sum(axis=1, keepdims=True)
    seen, seen_again, by_chance, _ = totals
    ceiling = np.minimum(_MAX_AGREEMENT_RATIO * by_chance + _AGREEMENT_SLACK * seen, FIXED_SHARE * seen)
    return has_enough_reads(totals) & (seen_again <= ceiling)


def _second_reads(own: _Reads, opposite: _Reads) -> tuple[_Reads, Values]:
    """The reads that could confirm a difference, and their rates. The same strand serves only if it has far more."""
    others = np.maximum(own.depth - 1, 0)
    if np.count_nonzero(others) <= 4 * np.count_nonzero(own.depth * opposite.depth):
        return opposite, opposite.rates
    return _Reads(others, np.maximum(own.share * own.depth - 1, 0) / np.maximum(others, 1)), own.rates
