"""Cutting aligned reads at the anchors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poremark.alignment.chaining import chain_hits, extend_ends, oriented
from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, Hit
from poremark.consensus.anchors import Anchors
from poremark.formats.calls import Call
from poremark.formats.reference import Reference
from poremark.seeding import stable_hash

# A read that stops this close to a contig's end is taken to reach it.
_END_TOLERANCE = 5
_MIN_DUPLICATION, _WORD, _MARGIN = 50, 14, 30


class Segment(NamedTuple):
    """A read's bases, on the forward strand, from one anchor to the next that it passes.

    `rank` is a hash of the read's ID, so that every basecaller's depth is capped with the same reads.
    """

    anchor: int
    next_anchor: int
    rank: int
    reverse: bool
    bases: str


def cut_read(call: Call, hits: list[Hit], reference: Reference, anchors: Anchors) -> Iterator[Segment]:
    rank = stable_hash(call.read_id)
    chains = chain_hits(hits, call.sequence, reference)
    for chain, extended in zip(chains, extend_ends(chains, call.sequence, reference), strict=True):
        positions = anchors.positions[chain.contig]
        start = 0 if extended.start <= _END_TOLERANCE else chain.start
        end = positions[-1] if extended.end >= positions[-1] - _END_TOLERANCE else chain.end
        first, last = np.searchsorted(positions, (start, end + 1))
        cuts, deletions = extended.query_positions(np.clip(positions[first:last], extended.start, extended.end))
        usable = deletions < LARGE_GAP
        for left, right in _duplicated_stretches(chain, call.sequence, reference):
            usable[1:-1] &= ((positions[first:last] < left) | (positions[first:last] > right))[1:-1]
        passed = np.flatnonzero(usable)
        numbers, cuts = (anchors.first[chain.contig] + first + passed).tolist(), cuts[passed].tolist()
        for index in range(len(numbers) - 1):
            left, right = sorted(cuts[index : index + 2])
            yield Segment(
                numbers[index],
                numbers[index + 1],
                rank,
                chain.reverse,
                oriented(call.sequence, left, right, chain.reverse),
            )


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
