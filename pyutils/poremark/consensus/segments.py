"""Cutting aligned reads at the anchors."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poremark.alignment.chaining import oriented
from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, Hit
from poremark.consensus.anchors import ContigCuts, Positions
from poremark.formats.calls import Call
from poremark.formats.reference import Reference
from poremark.support.seeding import stable_hash

# Adapters, barcodes and the tails of primers are shorter than this together.
LONGEST_ADAPTER = 250
_SHORTEST_ADAPTER = 10
# A local alignment ends where the read happens to match, so its last bases favour the reference.
_END_MARGIN = 5
_EXACT_END = 12
_MIN_DUPLICATION, _WORD, _MARGIN = 50, 14, 30


class Segment(NamedTuple):
    """A read's bases, on the forward strand, from one anchor to the next that it passes, or as far as it goes.

    `anchor` is the window's start, counted through the whole genome. Other positions are on the contig, and pass
    `contig_length` beyond its origin. `rank` is a hash of the read's ID, so that every basecaller's depth is capped
    with the same reads. The read's `alignment` runs from `first` to `last`. It `skips` cuts that lie in a large
    deletion or a duplication; `cuts` packs the others.
    """

    anchor: int
    next_anchor: int
    contig_length: int
    rank: int
    alignment: int
    first: int
    last: int
    reverse: bool
    skips: bool
    cuts: bytes
    bases: str

    def offsets(self) -> dict[int, int]:
        """For each cut's position, in order, how many of the bases lie before it."""
        values = np.frombuffer(self.cuts, np.int32).tolist()
        return dict(zip(values[::2], values[1::2], strict=True))


def alignment_id(call: Call, chain: Hit) -> int:
    return stable_hash(call.name, chain.query_start)


def overhangs(chain: Hit, read_length: int) -> tuple[int, int]:
    """The read's bases beyond the chain's start and beyond its end on the reference."""
    before, after = chain.query_start, read_length - chain.query_end
    return (after, before) if chain.reverse else (before, after)


def cut_chain(call: Call, chain: Hit, reference: Reference, contig: ContigCuts) -> Iterator[Segment]:
    """The reference must be unrolled."""
    bases = oriented(call.sequence, chain.query_start, chain.query_end, chain.reverse)
    start, end = _trusted_span(chain, bases, len(call.sequence), reference)
    positions = _on_laps(contig.positions, contig.length, start, end)
    along, deletions = chain.query_positions(positions)
    along = chain.query_end - along if chain.reverse else along - chain.query_start
    usable = deletions < LARGE_GAP
    for left, right in _duplicated_stretches(chain, call.sequence, reference):
        usable &= (positions < left) | (positions > right) | (positions == chain.start) | (positions == chain.end)
    passed = np.flatnonzero(usable)
    if len(passed) < 2:
        return
    cuts = np.column_stack([positions[passed], along[passed]])
    laps, folded = np.divmod(cuts[:, 0], contig.length)
    # The window of each cut; -1 is the one that comes over the origin.
    windows = np.searchsorted(contig.anchors, folded, side="right") - 1
    at_anchors = np.flatnonzero(contig.anchors[windows] == folded).tolist()
    rank, alignment = stable_hash(call.read_id), alignment_id(call, chain)
    for first, last in pairwise(sorted({0, *at_anchors, len(passed) - 1})):
        window = int(windows[first]) % len(contig.anchors)
        shift = int(laps[first] - (windows[first] < 0)) * contig.length
        lap, following = divmod(window + 1, len(contig.anchors))
        yield Segment(
            anchor=contig.offset + int(contig.anchors[window]),
            next_anchor=lap * contig.length + int(contig.anchors[following]),
            contig_length=contig.length,
            rank=rank,
            alignment=alignment,
            first=chain.start - shift,
            last=chain.end - shift,
            reverse=chain.reverse,
            skips=bool(passed[last] - passed[first] > last - first),
            cuts=(cuts[first : last + 1] - (shift, cuts[first, 1])).astype(np.int32).tobytes(),
            bases=bases[cuts[first, 1] : cuts[last, 1]],
        )


def _on_laps(positions: Positions, length: int, start: int, end: int) -> Positions:
    """Those from start to end inclusive, as they repeat lap after lap."""
    laps = [
        origin + positions[slice(*np.searchsorted(positions, (start - origin, end + 1 - origin)))]
        for origin in range(0, max(end, 0) + 1, length)
    ]
    return np.concatenate(laps)


def _trusted_span(chain: Hit, bases: str, read_length: int, reference: Reference) -> tuple[int, int]:
    """The chain without its outermost bases, unless it reaches the contig's end with bases that cannot be an adapter's.

    An adapter can align by chance over the last few bases of a contig that the molecule does not reach.
    """
    left, right = (_SHORTEST_ADAPTER <= size < LONGEST_ADAPTER for size in overhangs(chain, read_length))
    head = reference.fetch(chain.contig, chain.start, chain.start + _EXACT_END)
    tail = reference.fetch(chain.contig, chain.end - _EXACT_END, chain.end)
    reaches_start = chain.start == 0 and (not left or bases.startswith(head))
    reaches_end = chain.end % reference.lengths[chain.contig] == 0 and (not right or bases.endswith(tail))
    return chain.start + _END_MARGIN * (not reaches_start), chain.end - _END_MARGIN * (not reaches_end)


def _duplicated_stretches(hit: Hit, sequence: str, reference: Reference) -> Iterator[tuple[int, int]]:
    """Reference stretches that the read has twice in a row. Each read's insertion lands somewhere else in them."""
    lengths, operations = hit.cigar.T
    for row in np.flatnonzero((operations == INSERTION) & (lengths >= _MIN_DUPLICATION)).tolist():
        length, position = int(lengths[row]), hit.start + int(lengths[:row][operations[:row] != INSERTION].sum())
        along = int(lengths[:row][operations[:row] != DELETION].sum())
        start = hit.query_end - along - length if hit.reverse else hit.query_start + along
        inserted = oriented(sequence, start, start + length, hit.reverse)
        words = {inserted[i : i + _WORD] for i in range(length - _WORD)}
        origin = position - length - length // 5
        flanks = reference.fetch(hit.contig, origin, 2 * position - origin)
        shared = [origin + i for i in range(len(flanks)) if flanks[i : i + _WORD] in words]
        if len(shared) > length // 20:
            yield shared[0] - _MARGIN, shared[-1] + _WORD + _MARGIN
