"""Finding the alignments whose reads come from somewhere else, by where they leave the reference.

Reads of a control, another organism or a plasmid that the reference lacks align to the stretch that they share with it,
and all leave at that stretch's edges, while the sample's own reads pass through. At a real difference between sample
and reference, no reads pass through. Chimeras and noisy ends leave anywhere, and not together.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import INSERTION, LARGE_GAP, MATCH, Hit
from poremark.consensus.anchors import Positions
from poremark.consensus.segments import LONGEST_ADAPTER, overhangs

Flags = NDArray[np.bool_]

# What lies beyond an end of a block: a large gap, or a long stretch of other sequence in the reference's place, and
# then more of the alignment; or else only adapters; or more of the read, which does not align there.
_GAP, _DETOUR, _MOLECULE_END, _DEPARTURE = range(4)
_JUNCTION_RADIUS, _MOLECULE_END_RADIUS = 50, 15
_MIN_PILE = 3


class Block(NamedTuple):
    """A stretch of an alignment without a large gap. It is `stray` if most of its read lies beyond both ends."""

    alignment: int
    start: int
    end: int
    left: int
    right: int
    stray: bool


def blocks_of(alignment: int, hit: Hit, read_length: int) -> Iterator[Block]:
    left, right = (_DEPARTURE if size >= LONGEST_ADAPTER else _MOLECULE_END for size in overhangs(hit, read_length))
    stray = left == right == _DEPARTURE and 2 * (hit.query_end - hit.query_start) < read_length
    (lengths, operations), (starts, _) = hit.cigar.T, hit.row_starts()
    start = hit.start
    for row in np.flatnonzero((operations != MATCH) & (lengths >= LARGE_GAP)).tolist():
        if start < starts[row]:
            replaced = operations[row + 1] != MATCH and lengths[row : row + 2].min() >= LONGEST_ADAPTER
            beyond = _DETOUR if replaced else _GAP
            yield Block(alignment, start, int(starts[row]), left, beyond, stray)
            left = beyond
        start = int(starts[row] + lengths[row] * (operations[row] != INSERTION))
    yield Block(alignment, start, hit.end, left, right, stray)


@dataclass
class Belonging:
    """Alignments by what is known of them. The `foreign` leave at `junctions`, and the `native` pass through there."""

    foreign: set[int] = field(default_factory=set)
    # These end together there, as a control of fixed length does. So does an amplicon, so only their bases can tell.
    suspect: set[int] = field(default_factory=set)
    native: set[int] = field(default_factory=set)
    junctions: list[int] = field(default_factory=list)
    # Amplicons that were read as one, with their adapters between them.
    fused: set[int] = field(default_factory=set)
    # In short covered stretches that most reads leave, where the sample has no reads to compare them with.
    marooned: set[int] = field(default_factory=set)
    marooned_bases: int = 0
    covered_bases: int = 0


class _Blocks:
    """One contig's blocks as arrays. Those about ends have a row for the left end, side 0, and one for the right."""

    def __init__(self, blocks: Iterable[tuple[int, ...]], length: int) -> None:
        table = np.fromiter(chain.from_iterable(blocks), np.int64).reshape(-1, len(Block._fields))
        self.length, self.alignments, self.stray = length, table[:, 0], table[:, 5] > 0
        # Each block starts on the first lap.
        self.edges = table[:, 1:3].T - (table[:, 1] - table[:, 1] % length)
        self.kinds = table[:, 3:5].T
        self.leaves = np.isin(self.kinds, (_DETOUR, _DEPARTURE))

    def whole(self, chosen: Flags) -> Flags:
        """All the blocks of the alignments that have a chosen block or end."""
        return np.isin(self.alignments, list(self.ids(chosen)))

    def ids(self, chosen: Flags) -> set[int]:
        return set(self.alignments[np.nonzero(chosen)[-1]].tolist())

    def spanning(self, chosen: Flags, places: Positions, margin: int = 0) -> Positions:
        """How many of the chosen blocks go on for `margin` bases on both sides of each place."""
        starts, ends = (
            np.sort(edges) for edges in self.edges[:, chosen & (np.diff(self.edges, axis=0)[0] > 2 * margin)]
        )
        laps = np.array([places % self.length, places % self.length + self.length])
        return (np.searchsorted(starts, laps - margin, side="right") - np.searchsorted(ends, laps + margin)).sum(axis=0)

    def passing(self, places: Positions, margin: int) -> Flags:
        """The blocks that go on for `margin` bases on both sides of any of these sorted places."""
        laps = np.concatenate([places, places + self.length])
        return np.searchsorted(laps, self.edges[1] - margin) > np.searchsorted(laps, self.edges[0] + margin)

    def ending_near(self, side: int, chosen: Flags, radius: int) -> Positions:
        """For that end of each block, how many of the chosen blocks end near it."""
        places = self.edges[side] % self.length
        ends = np.sort(places[chosen])
        ends = np.concatenate([ends - self.length, ends, ends + self.length])
        return np.searchsorted(ends, places + radius, side="right") - np.searchsorted(ends, places - radius)


def judge_contig(rows: Iterable[tuple[int, ...]], length: int) -> Belonging:
    """From all the `Block`s on one contig."""
    blocks = _Blocks(rows, length)
    leave_together = _in_a_pile(blocks, blocks.leaves, _JUNCTION_RADIUS)
    witnesses = ~blocks.whole(leave_together) & ~blocks.stray
    contradicted = blocks.leaves & _is_passed_by(witnesses, blocks)
    left, right = (blocks.whole(side) for side in contradicted)
    foreign = contradicted & (leave_together | blocks.stray & left & right)

    end_together = _in_a_pile(blocks, blocks.kinds == _MOLECULE_END, _MOLECULE_END_RADIUS)
    witnesses &= ~blocks.whole(end_together)
    suspect = end_together & _is_passed_by(witnesses, blocks)

    junctions = np.unique(blocks.edges[foreign | suspect] % length)
    found = Belonging(
        foreign=blocks.ids(foreign),
        suspect=blocks.ids(suspect),
        native=blocks.ids(witnesses & blocks.passing(junctions, _JUNCTION_RADIUS)),
        junctions=junctions.tolist(),
        fused=blocks.ids(_goes_on_where_molecules_end(blocks, 0) | _goes_on_where_molecules_end(blocks, 1)),
    )
    _find_marooned(blocks, leave_together & (blocks.kinds == _DEPARTURE), found)
    return found


def _in_a_pile(blocks: _Blocks, ends: Flags, radius: int) -> Flags:
    """Those of these ends that have more of the others near them than their rate on the contig explains."""
    piled = []
    for side, chosen in enumerate(ends):
        rate = chosen.sum() / max(1, np.diff(blocks.edges, axis=0).sum())
        expected = 2 * radius * rate * blocks.spanning(np.ones_like(chosen), blocks.edges[side])
        enough = np.maximum(_MIN_PILE, 1 + expected + 4 * np.sqrt(expected))
        piled.append(chosen & (blocks.ending_near(side, chosen, radius) >= enough))
    return np.array(piled)


def _is_passed_by(witnesses: Flags, blocks: _Blocks) -> Flags:
    """For each end: whether witnesses go straight through it, and far outnumber the other reads beyond it.

    In a rearranged strain, the reads on both sides of a junction leave, and only those that end in a repeat do not.
    """
    others = blocks.spanning(~witnesses, blocks.edges + 2 * _JUNCTION_RADIUS * np.array([[-1], [1]]))
    return blocks.spanning(witnesses, blocks.edges, _JUNCTION_RADIUS) > 2 * others


def _goes_on_where_molecules_end(blocks: _Blocks, side: int) -> Flags:
    ends, goes_on = blocks.kinds[side] == _MOLECULE_END, np.isin(blocks.kinds[side], (_GAP, _DETOUR))
    ending, going_on = (blocks.ending_near(side, chosen, _MOLECULE_END_RADIUS) for chosen in (ends, goes_on))
    return goes_on & (ending >= np.maximum(_MIN_PILE, 2 * going_on))


def _find_marooned(blocks: _Blocks, piled: Flags, found: Belonging) -> None:
    # Reads run off the ends of any contig that is only part of a molecule.
    places = blocks.edges % blocks.length
    leaves = blocks.whole(piled & (np.minimum(places, blocks.length - places) > _JUNCTION_RADIUS))
    order = np.argsort(blocks.edges[0], kind="stable")
    starts, ends = blocks.edges[:, order]
    firsts = np.flatnonzero(starts > np.append(-np.inf, np.maximum.accumulate(ends)[:-1] + 2 * _JUNCTION_RADIUS))
    for members, end in zip(np.split(order, firsts[1:]), np.maximum.reduceat(ends, firsts).tolist(), strict=True):
        size = end - int(blocks.edges[0, members[0]])
        found.covered_bases += size
        if 2 * size < blocks.length and 2 * leaves[members].sum() > len(members):
            found.marooned.update(blocks.alignments[members].tolist())
            found.marooned_bases += size
