"""The single sites at which the sample itself differs from the reference: both strands show the same allele there.

This needs reads from both strands, so at low depth it finds only some. `basecaller_errors` deals with the rest.
"""

import math

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.pileup import ALLELES, Positions, Sites
from poremark.support.kernels import kernel

# The least share of reads that show a heterozygous or mixed allele, and one that the whole sample has.
MIXED_SHARE, FIXED_SHARE = 0.2, 0.75
# Minus the log of the chance that errors alone give so many reads the allele.
_MIN_SURPRISE = 7.0
_MAX_STRAND_BIAS = 3.0  # standard deviations


def unshared_errors(sites: Sites, chance: NDArray[np.float64], min_share: float) -> NDArray[np.int32]:
    """The errors at each site, less any allele that `min_share` of the reads show, alike on both strands.

    `chance` is the rate at which errors give each allele.
    """
    return _unshared_errors(sites.depth, sites.counts, chance, min_share)


def unshared_rates(sites: Sites, positions: Positions, chance: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean share of reads with each allele at covered `positions`, less those that both strands show alike."""
    return _unshared_rates(sites.depth, sites.counts, positions, chance)


@kernel
def _unshared_errors(
    depth: NDArray[np.int32], counts: NDArray[np.uint16], chance: NDArray[np.float64], min_share: float
) -> NDArray[np.int32]:
    errors = np.empty(len(depth), np.int32)
    for site in range(len(depth) // 2):
        other = len(depth) - 1 - site
        here = there = 0
        for allele in range(ALLELES):
            count, other_count = counts[site, allele], counts[other, allele]
            if not _is_shared(count, depth[site], other_count, depth[other], chance[allele], min_share):
                here += count
                there += other_count
        errors[site], errors[other] = here, there
    return errors


@kernel
def _unshared_rates(
    depth: NDArray[np.int32], counts: NDArray[np.uint16], positions: Positions, chance: NDArray[np.float64]
) -> NDArray[np.float64]:
    rates = np.zeros(ALLELES)
    for site in positions:
        other = len(depth) - 1 - site
        for allele in range(ALLELES):
            count = counts[site, allele]
            if not _is_shared(count, depth[site], counts[other, allele], depth[other], chance[allele], MIXED_SHARE):
                rates[allele] += count / depth[site]
    return rates / len(positions)


@kernel(inline="always")
def _is_shared(count: int, depth: int, other_count: int, other_depth: int, chance: float, min_share: float) -> bool:
    if count * other_count == 0 or depth == 0 or other_depth == 0:
        return False
    reads = depth + other_depth
    share = min((count + other_count) / reads, 1 - 1e-9)
    if share < min_share or share <= chance:
        return False
    surprise = reads * (share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance)))
    variance = share * (1 - share) * (1 / depth + 1 / other_depth)
    bias = count / depth - other_count / other_depth
    return surprise >= _MIN_SURPRISE and bias**2 <= _MAX_STRAND_BIAS**2 * variance
