"""A window's reads lined up under one sequence, and the columns at which two groups of them disagree."""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.support import dna
from poremark.support.dna import Codes
from poremark.support.kernels import kernel

NO_BASE = 4
# Racon's scores.
_MATCH, _MISMATCH, _GAP = 3, -5, -4
_UNREACHABLE = -(10**8)
_CHANCE = 1e-3


class PackedReads(NamedTuple):
    """Read r is `bases[offsets[r]:offsets[r + 1]]`."""

    bases: Codes
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, reads: Sequence[str]) -> "PackedReads":
        return cls(known_bases("".join(reads)), np.cumsum([0, *map(len, reads)]))


def known_bases(bases: str) -> Codes:
    """The rare N in a read becomes an A, which the other reads outvote."""
    return dna.encode(bases) & np.uint8(3)


@kernel
def pile_up(template: Codes, bases: Codes, offsets: NDArray[np.int64]) -> Codes:
    """A row for each read, aligned from end to end with its gaps as far left as they go.

    Column 2j + 1 is what the read has at the template's base j, and column 2j is the first base that it adds before.
    """
    calls = np.full((len(offsets) - 1, 2 * len(template) + 1), NO_BASE, np.uint8)
    for r in range(len(calls)):
        _align(template, bases[offsets[r] : offsets[r + 1]], calls[r])
    return calls


@kernel
def _align(template: Codes, read: Codes, calls: Codes) -> None:
    # Cell (j, k) has used j bases of the template and j + k + lowest of the read. The band's edges are unreachable.
    slack = int(0.5 * np.sqrt(len(template))) + 4
    lowest = min(0, len(read) - len(template)) - slack
    width = abs(len(read) - len(template)) + 2 * slack + 1
    scores = np.full((len(template) + 1, width), _UNREACHABLE, np.int32)
    padded = np.full(len(template) + width, NO_BASE, np.uint8)
    padded[-lowest : len(read) - lowest] = read
    for k in range(-lowest, width - 1):
        scores[0, k] = (k + lowest) * _GAP
    for j in range(len(template)):
        above, here, letters, base = scores[j], scores[j + 1], padded[j:], template[j]
        left = _UNREACHABLE
        for k in range(1, width - 1):
            left = max(left + _GAP, max(above[k] + (_MATCH if letters[k] == base else _MISMATCH), above[k + 1] + _GAP))
            here[k] = left
    j, k = len(template), len(read) - len(template) - lowest
    while j or k + lowest:
        last = padded[j + k - 1]
        if j and scores[j, k] == scores[j - 1, k] + (_MATCH if last == template[j - 1] else _MISMATCH):
            calls[2 * j - 1] = last
            j -= 1
        elif j and scores[j, k] == scores[j - 1, k + 1] + _GAP:
            j, k = j - 1, k + 1
        else:
            calls[2 * j] = last
            k -= 1


@kernel
def count_calls(calls: Codes) -> NDArray[np.int64]:
    """For each column, how many reads have A, C, G, T and no base."""
    counts = np.zeros((calls.shape[1], NO_BASE + 1), np.int64)
    for row in calls:
        for column in range(len(row)):
            counts[column, row[column]] += 1
    return counts


class Disagreement(NamedTuple):
    """A column, the call that most reads of each group make there, and how many of them make it."""

    column: int
    calls: tuple[int, int]
    votes: tuple[int, int]


def disagreements(first: Codes, second: Codes) -> list[Disagreement]:
    """Where most reads of one group make one call and most of the other make another, beyond chance.

    Chance is Fisher's exact test at 1 in 1,000, so it takes seven reads in each group, or more in one of them.
    """
    counts = count_calls(first), count_calls(second)
    best = [group.argmax(axis=1) for group in counts]
    found = []
    for column in np.flatnonzero(best[0] != best[1]).tolist():
        calls = int(best[0][column]), int(best[1][column])
        (a, b), (c, d) = (group[column, list(calls)].tolist() for group in counts)
        if 2 * a > len(first) and 2 * d > len(second) and 2 * _chance_of_split(a, b, c, d) < _CHANCE:
            found.append(Disagreement(column, calls, (a, d)))
    return found


def _chance_of_split(a: int, b: int, c: int, d: int) -> float:
    """That the table [[a, b], [c, d]] leans at least this far towards its diagonal, given its totals."""
    ways = sum(comb(a + b, a + more) * comb(c + d, c - more) for more in range(min(b, c) + 1))
    return ways / comb(a + b + c + d, a + c)
