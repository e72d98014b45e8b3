"""Carrying the sites where the two strands disagree from a plain consensus to the reference."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from poremark.formats.companions import StrandCalls
from poremark.scoring.contig_placement import PlacedContig

COLUMNS = ("contig", "position", "context", *StrandCalls._fields)
_CONTEXT = 5


class StrandSite(NamedTuple):
    """The position starts at 1. `calls` are the fields of `StrandCalls`."""

    contig: str
    position: int
    context: str
    calls: list[str]


def place_strand_sites(rows: Iterable[dict[str, str]], plain: Sequence[PlacedContig]) -> list[StrandSite]:
    """In the order of the reference, with at most one site to a base. Sites in unaligned sequence are left out."""
    by_contig = defaultdict(list)
    for row in rows:
        by_contig[row["assembly_contig"]].append(row)
    sites = {}
    for contig in plain:
        own = by_contig[contig.name]
        positions = contig.as_turned(np.array([int(row["assembly_position"]) - 1 for row in own], np.int64))
        for chain in contig.chains:
            inside = np.flatnonzero((chain.query_start <= positions) & (positions < chain.query_end))
            for index, place in zip(inside, chain.reference_positions(positions[inside]).tolist(), strict=True):
                bases = contig.reference.fetch(chain.contig, place - _CONTEXT, place + _CONTEXT + 1)
                context = bases[:_CONTEXT].lower() + bases[_CONTEXT] + bases[-_CONTEXT:].lower()
                key = chain.contig, contig.reference.fold(chain.contig, place) + 1
                sites[key] = StrandSite(*key, context, [own[index][column] for column in StrandCalls._fields])
    order = {name: number for number, name in enumerate(plain[0].reference.lengths if plain else ())}
    return sorted(sites.values(), key=lambda site: (order[site.contig], site.position))
