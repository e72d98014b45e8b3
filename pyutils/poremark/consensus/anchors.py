"""The reference positions at which reads are cut into windows. Only positions come from the reference, never bases."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.formats.reference import Reference
from poremark.support import dna
from poremark.support.kernels import kernel

Positions = NDArray[np.int64]

ANCHOR_SPACING, _ANCHOR_LEEWAY = 300, 60
_CUT_SPACING, _CUT_LEEWAY = 25, 8
_PROBE, _REPEAT_REACH = 12, 5000
# A place inside a run of four bases scores more than this.
_MAX_REPETITION = 1.7
_END_CLEARANCE = 20


class ContigCuts(NamedTuple):
    """`positions` start with the origin, and the `anchors` are among them. Earlier contigs add up to `offset`."""

    offset: int
    length: int
    positions: Positions
    anchors: Positions


def contig_offsets(reference: Reference) -> dict[str, int]:
    return dict(zip(reference.lengths, accumulate(reference.lengths.values(), initial=0), strict=False))


def choose_cuts(reference: Reference) -> dict[str, ContigCuts]:
    """Windows run from anchor to anchor, and from the last over the origin to the first, as on a circle.

    The cuts between anchors serve where too few reads span a whole window.
    """
    return {
        name: ContigCuts(offset, reference.lengths[name], *_contig_cuts(dna.encode(reference.fetch(name))))
        for name, offset in contig_offsets(reference).items()
    }


def _contig_cuts(codes: dna.Codes) -> tuple[Positions, Positions]:
    """None lies in a tandem repeat. Reads put a gained or lost copy anywhere in one, so one window must hold it."""
    reach = min(_REPEAT_REACH, len(codes) // 2)
    words = _words(np.concatenate([codes[len(codes) - reach :], codes, codes[:reach]]))
    anchors, _ = _place(codes, ANCHOR_SPACING, _ANCHOR_LEEWAY, _repetition_scores())
    repeated = _is_repeated_nearby(words, anchors + reach, np.full(len(anchors), reach))
    cuts, repetition = _place(codes, _CUT_SPACING, _CUT_LEEWAY, _repetition_scores())
    cuts = cuts[(repetition < _MAX_REPETITION) & (np.minimum(cuts, len(codes) - cuts) >= _END_CLEARANCE)]
    # A long repeat shows at an anchor, so only the cuts beside such a one need the slow, wide search.
    beside, suspect = np.searchsorted(anchors, cuts), np.concatenate([[False], repeated, [False]])
    reaches = np.where(suspect[beside] | suspect[beside + 1], reach, min(reach, ANCHOR_SPACING))
    cuts, anchors = cuts[~_is_repeated_nearby(words, cuts + reach, reaches)], anchors[~repeated]
    crowded = np.searchsorted(anchors, cuts - _CUT_LEEWAY) < np.searchsorted(anchors, cuts + _CUT_LEEWAY, side="right")
    origin = np.zeros(1, np.int64)
    return np.sort(np.concatenate([origin, cuts[~crowded], anchors])), anchors if len(anchors) else origin


@kernel
def _words(codes: dna.Codes) -> NDArray[np.int32]:
    """The probe that ends at each base."""
    words, word = np.empty(len(codes), np.int32), 0
    for i in range(len(codes)):
        word = (word << 2 | codes[i] & 3) & (4**_PROBE - 1)
        words[i] = word
    return words


@kernel
def _is_repeated_nearby(words: NDArray[np.int32], positions: Positions, reaches: Positions) -> NDArray[np.bool_]:
    repeated = np.zeros(len(positions), np.bool_)
    for index, cut in enumerate(positions):
        first, second, third = words[cut - _PROBE // 2], words[cut + _PROBE // 2], words[cut + 3 * _PROBE // 2]
        copies = 0
        nearby = words[cut - reaches[index] : cut + reaches[index]]
        for i in range(len(nearby)):
            copies += (nearby[i] == first) | (nearby[i] == second) | (nearby[i] == third)
        repeated[index] = copies > 3
    return repeated


@kernel
def _place(
    codes: dna.Codes, spacing: int, leeway: int, scores: NDArray[np.float64]
) -> tuple[Positions, NDArray[np.float64]]:
    """Near each evenly spaced point, the place farthest from any repeat, where a gap could not slide across the cut.

    Also gives how repetitive each place still is.
    """
    windows = max(1, round(len(codes) / spacing))
    positions, least = np.arange(1, windows) * len(codes) // windows, np.full(windows - 1, np.inf)
    for index, centre in enumerate(positions.copy()):
        # Bit i of each says whether the base i - 6 from the cut comes again after one, two or three bases.
        first = second = third = 0
        for cut in range(centre - leeway - 11, centre + leeway):
            base = codes[cut + 5]
            first = first >> 1 | (base == codes[cut + 6]) << 11
            second = second >> 1 | (base == codes[cut + 7]) << 11
            third = third >> 1 | (base == codes[cut + 8]) << 11
            repetition = abs(cut - centre) * 1e-4 + scores[0, first] + scores[1, second] + scores[2, third]
            if cut >= centre - leeway and repetition < least[index]:
                positions[index], least[index] = cut, repetition
    return positions, least


@cache
def _repetition_scores() -> NDArray[np.float64]:
    """By period, and by which of the twelve bases round a cut repeat at it. Near bases and short periods weigh most."""
    periods, bits = np.arange(1, 4)[:, None], np.arange(12)
    weights = 1 / (periods**2 * (1 + np.abs(bits - 6 + (periods + 1) / 2)))
    return (weights[:, None] * (np.arange(1 << 12)[:, None] >> bits & 1)).sum(axis=2)
