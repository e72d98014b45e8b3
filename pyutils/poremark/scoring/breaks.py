"""Where an assembly is in pieces. A break says nothing about the genome there, so it is neither right nor wrong."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from poremark.alignment.cigar import DELETION, MATCH, Hit
from poremark.formats.fasta import Contig
from poremark.scoring.contig_placement import PlacedContig
from poremark.support.intervals import Regions, gaps_between

# As in the public archives, a run of this many unknown bases is a gap in a scaffold.
_SCAFFOLD_GAP = re.compile("N{10,}")
# A shorter part of a scaffold might not align even if it were right, so it belongs to the gaps beside it.
_SHORTEST_PART = 100
# An alignment runs through a place if it reaches this far on both sides. Less may be only a contig's overlap.
_FLANK = 500


def split_scaffolds(contigs: Iterable[Contig]) -> Iterator[Contig]:
    """The parts between a scaffold's gaps are contigs of their own, named like `scaffold:1-5000`."""
    for contig in contigs:
        gaps = [gap.span() for gap in _SCAFFOLD_GAP.finditer(contig.sequence)]
        if not gaps:
            yield contig
            continue
        for start, end in gaps_between(gaps, len(contig.sequence)):
            if end - start >= _SHORTEST_PART:
                yield Contig(f"{contig.name}:{start + 1}-{end}", contig.sequence[start:end])


def break_at_moved_stretches(contigs: Sequence[PlacedContig]) -> list[PlacedContig]:
    """Cuts each chain where it skips a stretch that another piece of the assembly holds, as between two repeats.

    A spare copy that runs right through the stretch excuses nothing.
    """
    blocks = [
        (contig, block)
        for contig in contigs
        for chain in contig.chains
        for block in _cut(chain, [row for row, _, _ in _long_deletions(chain)])
    ]
    held, run_through = _covered(blocks, 0), _covered(blocks, _FLANK)

    def moved_rows(contig: PlacedContig, chain: Hit) -> Iterator[int]:
        for row, start, end in _long_deletions(chain):
            skipped = contig.folded(chain.contig, start, end)
            is_held = 2 * sum(held.overlap(*part) for part in skipped) > end - start
            if is_held and sum(run_through.overlap(*part) for part in skipped) < end - start:
                yield row

    return [_with_cuts(contig, [list(moved_rows(contig, chain)) for chain in contig.chains]) for contig in contigs]


def find_breaks(contigs: Sequence[PlacedContig]) -> Regions:
    """The reference bases at which an alignment ends and no other runs through. A closed circle has no ends."""
    chains = [(contig, chain) for contig in contigs for chain in contig.chains]
    run_through = _covered(chains, _FLANK)
    ends = (
        base
        for contig, chain in chains
        if not contig.rotation
        for position in (chain.start, chain.end - 1)
        for base in contig.folded(chain.contig, position, position + 1)
    )
    return Regions(base for base in ends if not run_through.overlap(*base))


def _covered(hits: Iterable[tuple[PlacedContig, Hit]], margin: int) -> Regions:
    return Regions(
        part for contig, hit in hits for part in contig.folded(hit.contig, hit.start + margin, hit.end - margin)
    )


def _long_deletions(chain: Hit) -> list[tuple[int, int, int]]:
    """The row of each in the CIGAR, and its start and end on the reference."""
    (lengths, operations), (starts, _) = chain.cigar.T, chain.row_starts()
    rows = np.flatnonzero((operations == DELETION) & (lengths >= _FLANK)).tolist()
    return [(row, int(starts[row]), int(starts[row] + lengths[row])) for row in rows]


def _cut(chain: Hit, rows: Sequence[int]) -> list[Hit]:
    """The parts of a chain between these rows of its CIGAR, in the order of the query. No new end is a gap."""
    if not rows:
        return [chain]
    matched, (starts, used) = np.flatnonzero(chain.cigar[:, 1] == MATCH), chain.row_starts()
    parts = []
    for own in filter(len, np.split(matched, np.searchsorted(matched, rows))):
        first, last, length = own[0], own[-1], chain.cigar[own[-1], 0]
        offsets = np.array([used[first], used[last] + length])
        query = sorted((chain.query_end - offsets if chain.reverse else chain.query_start + offsets).tolist())
        start, end, cigar = int(starts[first]), int(starts[last] + length), chain.cigar[first : last + 1]
        parts.append(Hit(chain.contig, start, end, chain.reverse, query[0], query[1], cigar))
    return parts[::-1] if chain.reverse else parts


def _with_cuts(contig: PlacedContig, rows: Sequence[Sequence[int]]) -> PlacedContig:
    chains, differences = [], []
    for chain, wrong, cuts in zip(contig.chains, contig.differences, rows, strict=True):
        for part in _cut(chain, cuts):
            to_first_lap = contig.reference.fold(part.contig, part.start) - part.start
            chains.append(part.moved(to_first_lap))
            differences.append((wrong[(part.start <= wrong) & (wrong < part.end)] if cuts else wrong) + to_first_lap)
    return replace(contig, chains=chains, differences=differences)
