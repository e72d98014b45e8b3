"""Thinning a motif's sites to those with unrelated surroundings, so that the copies of a repeat count once."""

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.pileup import Positions
from poremark.support.dna import Codes
from poremark.support.kernels import kernel

_FLANK = 32  # bases, which fill a 64-bit word
# Unrelated flanks differ at three bases in four. One flank alone must do where the other holds a gap or a repeat's end.
_MAX_DIFFERENCES, _MAX_DIFFERENCES_IN_ONE_FLANK = 26, 7
_MAX_COMPARED = 4000


def distinct_contexts(codes: Codes, positions: Positions) -> Positions:
    """Of an even sample of a few thousand `positions`, those whose flanks resemble no earlier one's."""
    sample = positions[:: 1 + len(positions) // _MAX_COMPARED]
    flanks = codes.take(sample[:, None] + np.arange(-_FLANK, _FLANK), mode="clip").reshape(-1, 2, _FLANK)
    words = ((flanks & 3).astype(np.uint64) << np.arange(0, 2 * _FLANK, 2, dtype=np.uint64)).sum(axis=2)
    return sample[~_resembles_earlier(words[:, 0].copy(), words[:, 1].copy())]


@kernel
def _resembles_earlier(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> NDArray[np.bool_]:
    resembles = np.zeros(len(left), np.bool_)
    for site in range(len(left)):
        copies = 0
        for earlier in range(site):
            before, after = _differences(left[site], left[earlier]), _differences(right[site], right[earlier])
            copies += (before + after <= _MAX_DIFFERENCES) | (min(before, after) <= _MAX_DIFFERENCES_IN_ONE_FLANK)
        resembles[site] = copies > 0
    return resembles


@kernel(inline="always")
def _differences(first: np.uint64, second: np.uint64) -> int:
    """At how many of their two-bit bases two words differ."""
    bits = first ^ second
    bits = (bits | bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits + (bits >> np.uint64(2))) & np.uint64(0x3333333333333333)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56)))
