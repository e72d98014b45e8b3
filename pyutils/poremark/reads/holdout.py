"""Choosing the stretches of a genome that are kept for testing."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.reads.placements import PlacedBlock, Placements, union
from poremark.support.dna import n50
from poremark.support.spans import Spans

# Under deep coverage, stretches much longer than the reads lose few reads across their edges.
_READ_LENGTHS_PER_STRETCH = 20
_HIGHEST_RANK = 2**63 - 1


class _Draw(NamedTuple):
    """What comes of drawing every read whose rank is at most `last_rank`."""

    last_rank: int
    reads: int
    stretches: Spans
    bases_inside: int


def choose_held_out(placements: Placements, fraction: float) -> Spans:
    """Stretches around reads drawn at random, until the reads inside them have about `fraction` of the aligned bases.

    Only positions matter here, never how well a read was called. Starting from reads, and not from a grid, keeps long
    reads from being passed over where coverage is thin. Only testable reads count, and there must be one.
    """
    lengths = Counter(chain.from_iterable(block.aligned_bases.tolist() for block in placements))
    total = sum(length * reads for length, reads in lengths.items())
    typical = n50(np.array(list(lengths)), np.array(list(lengths.values())))
    covered, wanted = union(block.spans for block in placements).lengths.sum(), fraction * total
    size = round(min(_READ_LENGTHS_PER_STRETCH * typical, fraction * covered + typical) * (1 - covered / total))

    too_few, enough = _draw(placements, -1, size), _draw(placements, _HIGHEST_RANK, size)
    while min(enough.reads - too_few.reads, enough.last_rank - too_few.last_rank) > 1:
        trial = _draw(placements, (too_few.last_rank + enough.last_rank) // 2, size)
        too_few, enough = (trial, enough) if trial.bases_inside < wanted else (too_few, trial)
    best = min((draw for draw in (too_few, enough) if draw.reads), key=lambda draw: abs(draw.bases_inside - wanted))
    # What no test read covers is not tested, so it stays available for training.
    return union(block.spans_of(block.within(best.stretches) & block.testable) for block in placements)


def _draw(placements: Placements, last_rank: int, size: int) -> _Draw:
    def drawn(block: PlacedBlock) -> NDArray[np.bool_]:
        return (block.ranks <= last_rank) & block.testable

    def spans(block: PlacedBlock) -> Spans:
        chosen = drawn(block)
        return Spans.merged(block.spans_of(chosen), placements.stretches_around(block, chosen, size))

    stretches, reads, inside = union(map(spans, placements)), 0, 0
    for block in placements:
        reads += int(drawn(block).sum())
        inside += int(block.aligned_bases[block.within(stretches) & block.testable].sum())
    return _Draw(last_rank, reads, stretches, inside)
