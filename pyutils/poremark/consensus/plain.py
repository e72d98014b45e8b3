"""The plain consensus of a window. Every read votes alike, as in Racon and the assemblers that polish like it."""

import numpy as np

from poremark.consensus.pileup import NO_BASE, PackedReads, pile_up
from poremark.support.dna import Codes
from poremark.support.kernels import kernel

_ROUNDS = 4


def plain_consensus(draft: Codes, reads: PackedReads) -> tuple[Codes, Codes]:
    """The consensus, and the reads piled up under it."""
    calls = pile_up(draft, *reads)
    for _ in range(_ROUNDS):
        voted = heaviest_path(calls)
        if np.array_equal(voted, draft):
            break
        draft, calls = voted, pile_up(voted, *reads)
    return draft, calls


@kernel
def heaviest_path(calls: Codes) -> Codes:
    """Each read is a path through the bases that it has. Back from the end, this takes the step that most reads take.

    That is the heaviest bundle of partial-order alignment (Lee 2003). It gives a homopolymer its commonest length,
    where a vote in each column would give the median and make half as many errors again on real reads.
    """
    reads, columns = calls.shape
    # Node 0 is the start, node 1 + 4 * column + base is a base, and a column past the last holds the end.
    end = 1 + 4 * columns
    came_from, weight, steps = np.zeros(end + 1, np.int64), np.zeros(end + 1, np.int64), np.zeros(end + 1, np.int64)
    at = np.zeros(reads, np.int64)
    for node in range(1, end + 1):
        column, base = divmod(node - 1, NO_BASE)
        most = 0
        for r in range(reads):
            if node == end or calls[r, column] == base:
                steps[at[r]] += 1
                if (steps[at[r]], weight[at[r]]) > (most, weight[came_from[node]]):
                    most, came_from[node] = steps[at[r]], at[r]
        weight[node] = weight[came_from[node]] + most
        for r in range(reads if most and node < end else 0):
            if calls[r, column] == base:
                steps[at[r]], at[r] = 0, node
    path, node = [], came_from[end]
    while node:
        path.append((node - 1) % 4)
        node = came_from[node]
    return np.array(path[::-1], np.uint8)
