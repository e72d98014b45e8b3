"""Which alignments may not vote: those known to be foreign, and those that have the same bases as they do.

A foreign read that lies wholly within a shared gene never leaves the reference, so only its bases give it away.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from poremark.consensus.anchors import ContigCuts
from poremark.consensus.belonging import Belonging, judge_contig
from poremark.consensus.pileup import PackedReads, disagreements, known_bases, pile_up
from poremark.consensus.pools import Piece, Pool

# Aligning pieces takes memory in proportion to their length times the difference between them.
_LONGEST_COMPARED = 2_000


def find_foreign(
    blocks_by_contig: Iterable[tuple[str, Iterable[tuple[int, ...]]]],
    cuts: Mapping[str, ContigCuts],
    pools_at: Callable[[int], list[Pool]],
) -> set[int]:
    """The IDs of the alignments to leave out. `pools_at` gives the pools of an anchor."""
    foreign: set[int] = set()
    marooned: set[int] = set()
    marooned_bases = covered_bases = 0
    for name, blocks in blocks_by_contig:
        found = judge_contig(blocks, cuts[name].length)
        foreign |= found.foreign | found.fused | _alike_in_bases(found, cuts[name], pools_at)
        marooned |= found.marooned
        marooned_bases, covered_bases = marooned_bases + found.marooned_bases, covered_bases + found.covered_bases
    # Where such stretches are most of what there is, they are what was sequenced, such as inserts in a vector.
    return foreign | marooned if 2 * marooned_bases < covered_bases else foreign


def _alike_in_bases(known: Belonging, contig: ContigCuts, pools_at: Callable[[int], list[Pool]]) -> set[int]:
    """Works inwards from each junction, so that the reads sorted in one window sort those of the next."""
    leanings: Counter[int] = Counter()

    def side(piece: Piece) -> int:
        """1 for native, -1 for foreign and 0 for not known."""
        certain = (piece.alignment in known.native) - (piece.alignment in known.foreign)
        return certain or int(np.sign(leanings[piece.alignment])) or -(piece.alignment in known.suspect)

    near = np.searchsorted(contig.anchors, known.junctions, side="right") - 1
    waiting = deque((window + step, step) for window in np.unique(near).tolist() for step in (0, -1, 1))
    seen = set()
    while waiting:
        window, direction = waiting.popleft()
        if (window := window % len(contig.anchors)) in seen:
            continue
        seen.add(window)
        pools = pools_at(contig.offset + int(contig.anchors[window]))
        for pool in pools[::-1] if direction < 0 else pools if direction else pools + pools[::-1]:
            pieces = [piece for piece in pool.pieces if len(piece.bases) <= _LONGEST_COMPARED]
            leanings.update(_compare(pieces, np.array([side(piece) for piece in pieces])))
        if direction and any(side(piece) < 0 for pool in pools for piece in pool.pieces):
            waiting.append((window + direction, direction))
    return {alignment for alignment, leaning in leanings.items() if leaning < 0} - known.native


def _compare(pieces: Sequence[Piece], sides: np.ndarray) -> dict[int, int]:
    """For each alignment: its native calls less its foreign ones, at the sites that tell the two sides apart."""
    reverse = np.array([piece.reverse for piece in pieces], bool)
    # A basecaller's error on one strand must not pass for a difference between genomes.
    groups = [[(sides == side) & (reverse == strand) for strand in (False, True)] for side in (1, -1)]
    if not all(group.any() for side in groups for group in side):
        return {}
    natives = sorted((piece.bases for piece, side in zip(pieces, sides, strict=True) if side > 0), key=len)
    calls = pile_up(known_bases(natives[len(natives) // 2]), *PackedReads.of([piece.bases for piece in pieces]))
    leanings = np.zeros(len(pieces), np.int64)
    for column, usual, _ in disagreements(calls[sides > 0], calls[sides < 0]):
        native, foreign = (calls[:, column] == call for call in usual)
        if all(has[group].mean() >= 0.5 for has, side in zip((native, foreign), groups, strict=True) for group in side):
            leanings += native.astype(np.int64) - foreign
    return {piece.alignment: leaning for piece, leaning in zip(pieces, leanings.tolist(), strict=True) if leaning}
