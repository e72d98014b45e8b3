"""Whether an assembly has each replicon of the reference, in how many pieces, and what it has besides."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from poremark.formats.reference import Reference
from poremark.formats.replicons import REPLICONS_FILE, Completeness, RepliconRow
from poremark.formats.results import write_table
from poremark.scoring.contig_placement import PlacedContig
from poremark.support.intervals import Regions

_LEAST_PRESENT, _NEARLY_ALL = 0.5, 0.999


def write_replicons(
    contigs: Sequence[PlacedContig], reference: Reference, missing: Regions, mask: Regions, folder: Path
) -> Completeness:
    aligned: dict[str, Counter[str]] = defaultdict(Counter)
    for contig in contigs:
        for chain in contig.chains:
            aligned[chain.contig][contig.name] += chain.end - chain.start
    rows = []
    for name, length in reference.lengths.items():
        if unmasked := length - mask.overlap(name, 0, length):
            covered = unmasked - missing.overlap(name, 0, length)
            lost = covered < _LEAST_PRESENT * unmasked
            rows.append(RepliconRow(name, length, covered / unmasked, _pieces(aligned[name], covered), lost))
    write_table(folder / REPLICONS_FILE, RepliconRow._fields, rows)
    foreign = [contig.length for contig in contigs if not contig.chains]
    return Completeness(
        replicons=len(rows),
        lost_replicons=sum(row.lost for row in rows),
        fragmented_replicons=sum(row.pieces > 1 and not row.lost for row in rows),
        pieces=sum(row.pieces for row in rows if not row.lost),
        extra_contigs=len(foreign),
        extra_contig_bases=sum(foreign),
    )


def _pieces(aligned: Counter[str], covered: int) -> int:
    """The fewest contigs that add up to what is covered, so that a second copy is not taken for a second piece."""
    totals = np.cumsum([0, *sorted(aligned.values(), reverse=True)])
    return min(int(np.searchsorted(totals, _NEARLY_ALL * covered)), len(aligned))
