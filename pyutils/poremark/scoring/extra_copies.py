"""Choosing which copy to score where an assembly covers the reference more than once."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poremark.scoring.contig_placement import PlacedContig
from poremark.support.intervals import Span, merge_spans

# The numbers of a contig and of one of its chains.
ChainKey = tuple[int, int]


class _Copy(NamedTuple):
    """One lap of a chain. `start` and `end` are within the lap, which begins at `origin` in the chain's positions."""

    start: int
    end: int
    origin: int
    chain: ChainKey
    chain_length: int
    differences: np.ndarray


def find_extra_copies(contigs: Sequence[PlacedContig]) -> dict[ChainKey, list[Span]]:
    """For each chain, the stretches that another copy is scored for. That leaves each reference base covered once.

    The copy with the most errors is scored, so that adding a copy cannot hide an error. A copy whose alignment is under
    half as long as another's is passed over: it is a stray fragment, or a related gene from elsewhere.
    """
    copies: dict[str, list[_Copy]] = defaultdict(list)
    for number, contig in enumerate(contigs):
        for index, (chain, differences) in enumerate(zip(contig.chains, contig.differences, strict=True)):
            copies[chain.contig] += [
                _Copy(start, end, origin, (number, index), chain.end - chain.start, differences)
                for origin, start, end in contig.reference.laps(chain.contig, chain.start, chain.end)
            ]
    extra: dict[ChainKey, list[Span]] = defaultdict(list)
    for on_contig in copies.values():
        waiting = sorted(on_contig, key=lambda copy: -copy.start)
        covering: list[_Copy] = []
        for start, end in pairwise(sorted({edge for copy in on_contig for edge in copy[:2]})):
            covering = [copy for copy in covering if copy.end > start]
            while waiting and waiting[-1].start == start:
                covering.append(waiting.pop())
            for copy in _worst_first(covering, start, end)[1:]:
                extra[copy.chain].append((copy.origin + start, copy.origin + end))
    return {chain: merge_spans(spans) for chain, spans in extra.items()}


def _worst_first(copies: list[_Copy], start: int, end: int) -> list[_Copy]:
    longest = max((copy.chain_length for copy in copies), default=0)

    def claim(copy: _Copy) -> tuple[bool, int, int]:
        first, last = np.searchsorted(copy.differences, (copy.origin + start, copy.origin + end))
        return 2 * copy.chain_length >= longest, int(last - first), copy.chain_length

    return sorted(copies, key=claim, reverse=True)
