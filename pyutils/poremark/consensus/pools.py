"""Dividing the stretch between two anchors into windows that most of its reads span.

Long reads span all of it. It takes shorter windows where reads are short, and at the ends of contigs and amplicons.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.consensus.segments import Segment

_SPANNING_SHARE = 0.75
# Reads end together if a quarter of them, and at least three, end within ten bases of one place.
_PILE_RADIUS, _PILE_SHARE, _MIN_PILE = 10, 0.25, 3
_PRIMER = 30
_CHANCE_EXTENSION = 40

Offsets = dict[int, int]


class Piece(NamedTuple):
    """One read's bases in a window. `to_origin` of them lie before the contig's origin."""

    rank: int
    alignment: int
    reverse: bool
    bases: str
    to_origin: int


class Pool(NamedTuple):
    """The reads that span one window, by rank. Positions are as in `Segment`."""

    anchor: int
    contig_length: int
    start: int
    end: int
    pieces: list[Piece]

    def capped(self, depth: int) -> "Pool":
        return self._replace(pieces=self.pieces[:depth])


def pool_segments(segments: Sequence[Segment], min_depth: int) -> Iterator[Pool]:
    """Windows in order, thin ones included, from the segments of one anchor. They follow the majority of the reads."""
    reads = with_usable_cuts(segments)
    if not reads:
        return
    anchor, next_anchor, origin = segments[0][:3]
    depths = Counter(chain.from_iterable(offsets for _, offsets in reads))
    # A circle is not cut at its origin, which may lie in a repeat.
    crossing = sum(min(offsets) < origin < max(offsets) for _, offsets in reads if origin in offsets)
    avoided = origin if 2 * crossing > depths[origin] and origin != next_anchor else None
    start = min(depths)
    while start != next_anchor:
        going_on = [(segment, offsets) for segment, offsets in reads if start in offsets and start < max(offsets)]
        if start > next_anchor and len(going_on) < min_depth:
            return
        if not going_on:
            start = min((position for position in depths if position > start), default=next_anchor)
            continue
        end = _leap(start, going_on, min_depth) or _step(
            start, [offsets for _, offsets in going_on], depths, avoided, min_depth
        )
        pieces = pieces_between(going_on, start, end)
        if len(pieces) < min_depth:
            # A few reads that leap must not carry the search past the others.
            end = min(position for position in depths if position > start)
        yield Pool(anchor, origin, start, end, pieces)
        start = end


def with_usable_cuts(segments: Sequence[Segment]) -> list[tuple[Segment, Offsets]]:
    """Each segment of one anchor with the places at which a window may cut it."""
    return [read for read in zip(segments, _without_primers(segments), strict=True) if len(read[1]) > 1]


def pieces_between(reads: list[tuple[Segment, Offsets]], start: int, end: int) -> list[Piece]:
    return [_piece(segment, offsets, start, end) for segment, offsets in reads if start in offsets and end in offsets]


def _piece(segment: Segment, offsets: Offsets, start: int, end: int) -> Piece:
    origin, first = segment.contig_length, offsets[start]
    nearest = max(position for position in offsets if position <= origin) if start < origin < end else start
    bases = segment.bases[first : offsets[end]]
    return Piece(segment.rank, segment.alignment, segment.reverse, bases, offsets[nearest] - first)


def _leap(start: int, reads: list[tuple[Segment, Offsets]], min_depth: int) -> int | None:
    """The far side of a deletion or duplication, if most of the reads that are long enough to show it have it."""
    leaping = [offsets for segment, offsets in reads if segment.skips]
    for end, count in Counter(map(max, leaping)).most_common(1):
        needed = min(end - start, median(offsets[end] - offsets[start] for offsets in leaping if end in offsets))
        if count >= min_depth and 2 * count > sum(segment.last - start >= needed for segment, _ in reads):
            return end
    return None


def _step(start: int, reads: list[Offsets], depths: Counter[int], avoided: int | None, min_depth: int) -> int:
    """The farthest cut that leaves out few of the reads at either end of the window, or else the commonest."""
    spanning = Counter(chain.from_iterable(reads))
    later = [end for end in spanning if end > start]
    ends = [end for end in later if end != avoided] or later
    good = [end for end in ends if spanning[end] >= max(min_depth, _SPANNING_SHARE * max(len(reads), depths[end]))]
    return max(good) if good else min(ends, key=lambda end: (-spanning[end], end))


def _without_primers(segments: Sequence[Segment]) -> list[Offsets]:
    """Each segment's cuts, less those in a primer's length of a place where many reads end, as an amplicon's do.

    A primer's bases are not the sample's. The contig's own ends are kept, for they are where all its reads end.
    """
    firsts, lasts = np.array([(segment.first, segment.last) for segment in segments]).T
    origin = segments[0].contig_length
    lows = np.where(firsts % origin == 0, firsts, -_before_primers(-firsts))
    highs = np.where(lasts % origin == 0, lasts, _before_primers(lasts))
    return [
        segment.offsets()
        if (low, high) == (segment.first, segment.last)
        else {position: offset for position, offset in segment.offsets().items() if low <= position <= high}
        for segment, low, high in zip(segments, lows.tolist(), highs.tolist(), strict=True)
    ]


def _before_primers(ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """How far each read counts, given where all of them end."""
    ordered = np.sort(ends)
    earlier = np.searchsorted(ordered, ordered - _PILE_RADIUS)
    together = np.searchsorted(ordered, ordered + _PILE_RADIUS, side="right") - earlier
    piles = ordered[together >= np.maximum(_MIN_PILE, _PILE_SHARE * (len(ends) - earlier))]
    if not len(piles):
        return ends
    pile = piles[np.minimum(np.searchsorted(piles, ends - _CHANCE_EXTENSION), len(piles) - 1)]
    return np.where(np.abs(ends - pile) <= _CHANCE_EXTENSION, np.minimum(ends, pile - _PRIMER), ends)
