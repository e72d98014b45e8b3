"""Making a chain independent of how it was pieced together, so that one difference is always written one way."""

from dataclasses import replace

import numpy as np

from poremark.alignment.aligner import align_pair
from poremark.alignment.chaining import chain_hits, oriented
from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, MATCH, Cigar, Hit, compact
from poremark.alignment.unrolled import Unrolled

_ORIGIN_FLANK = 2_000


def realign_origins(chain: Hit, sequence: str, reference: Unrolled) -> Hit:
    """Has minimap2 align the surroundings of each origin that the chain crosses, as it does any other stretch."""
    length = reference.lengths[chain.contig]
    for origin in range(length, chain.end, length):
        query = oriented(sequence, chain.query_start, chain.query_end, chain.reverse)
        chain = replace(chain, cigar=_realigned(chain, query, origin, min(_ORIGIN_FLANK, length // 3), reference))
    return chain


def _realigned(chain: Hit, query: str, origin: int, flank: int, reference: Unrolled) -> Cigar:
    # The flanks are counted in aligned bases, so that they reach past any large gap.
    rows = chain.cigar[:, 1] == MATCH
    starts, used = (positions[rows] for positions in chain.row_starts())
    lengths = chain.cigar[rows, 0]
    before = np.cumsum(lengths) - lengths
    edges = np.clip(np.clip(origin - starts, 0, lengths).sum() + np.array([-flank, flank]), 0, lengths.sum())
    row = np.searchsorted(before, edges, side="right") - 1
    start, end = (starts[row] + edges - before[row]).tolist()
    piece = query[slice(*(used[row] + edges - before[row]).tolist())]
    hits = [
        replace(hit.moved(start), contig=chain.contig)
        for hit in align_pair(piece, reference.fetch(chain.contig, start, end))
    ]
    for local in chain_hits(hits, piece, reference):
        local = local.moved(
            reference.lengths[chain.contig] * -((local.start - start) // reference.lengths[chain.contig])
        )
        if not local.reverse and local.start < origin < local.end <= end:
            parts = (
                _cropped(chain, chain.start - 1, local.start),
                local.cigar,
                _cropped(chain, local.end, chain.end + 1),
            )
            cigar = compact(np.concatenate(parts))
            # Otherwise the two alignments do not meet.
            if cigar[cigar[:, 1] != DELETION, 0].sum() == len(query):
                return cigar
    return chain.cigar


def _cropped(hit: Hit, start: int, end: int) -> Cigar:
    (lengths, operations), (starts, _) = hit.cigar.T, hit.row_starts()
    overlaps = np.clip(starts + lengths, start, end) - np.clip(starts, start, end)
    inserted = lengths * ((start < starts) & (starts < end))
    return np.column_stack([np.where(operations == INSERTION, inserted, overlaps), operations])


def left_align_large_gaps(chain: Hit, sequence: str, reference: Unrolled) -> Hit:
    """Slides each large gap as far left as it goes, which also unites the parts of one gap in a tandem repeat."""
    large = np.flatnonzero((chain.cigar[:, 1] != MATCH) & (chain.cigar[:, 0] >= LARGE_GAP)).tolist()
    if not large:
        return chain
    query = oriented(sequence, chain.query_start, chain.query_end, chain.reverse)
    target = reference.fetch(chain.contig, chain.start, chain.end)
    rows, (starts, used) = chain.cigar.tolist(), chain.row_starts()
    for row in reversed(large):
        length, operation = rows[row]
        bases, position = (
            (query, int(used[row])) if operation == INSERTION else (target, int(starts[row]) - chain.start)
        )
        # A gap that slides through the whole match before it joins the gap before that, and they slide on as one.
        while row and rows[row - 1][1] == MATCH and rows[row][0] >= LARGE_GAP:
            room, shift = rows[row - 1][0] - (row == 1), 0
            while shift < room and bases[position - shift - 1] == bases[position + length - shift - 1]:
                shift += 1
            rows[row - 1][0] -= shift
            rows.insert(row + 1, [shift, MATCH])
            if rows[row - 1][0] or rows[row - 2][1] != operation:
                break
            position, length = position - shift - rows[row - 2][0], length + rows[row - 2][0]
            rows[row][0], rows[row - 2][0] = 0, length
            row -= 2
            if row in large:
                break
    return replace(chain, cigar=compact(np.array(rows, np.int64)))
