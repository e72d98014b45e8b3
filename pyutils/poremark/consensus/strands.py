"""Sites where the reads of one strand say one thing and those of the other another, as at methylated bases."""

from typing import NamedTuple

from poremark.consensus.pileup import NO_BASE, Disagreement, disagreements
from poremark.formats.companions import StrandCalls
from poremark.support.dna import Codes

# Columns closer than this are one site. There are two to a base.
_SITE_COLUMNS = 10


class Site(NamedTuple):
    """`offset` is the number of bases before it in the plain consensus."""

    offset: int
    calls: StrandCalls


def strand_sites(calls: Codes, strands: Codes) -> list[Site]:
    """From a pileup and the strand of each of its reads. Each site is given by its clearest column."""
    forward, reverse = calls[strands == 0], calls[strands == 1]
    groups: list[list[Disagreement]] = []
    for found in disagreements(forward, reverse):
        if not groups or found.column - groups[-1][-1].column > _SITE_COLUMNS:
            groups.append([])
        groups[-1].append(found)
    sites = []
    for group in groups:
        column, (first, second), votes = max(group, key=lambda found: sum(found.votes))
        strand_calls = _name(first, column), votes[0], len(forward), _name(second, column), votes[1], len(reverse)
        sites.append(Site(column // 2, StrandCalls(*strand_calls)))
    return sites


def _name(call: int, column: int) -> str:
    return "-" if call == NO_BASE else "ACGT"[call] if column % 2 else "acgt"[call]
