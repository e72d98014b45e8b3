"""Aligning reads once, and storing the segments of those that belong to the genome."""

import logging
from collections.abc import Iterable
from pathlib import Path

from poremark.alignment.aligner import Aligner
from poremark.alignment.chaining import chain_hits
from poremark.alignment.unrolled import Unrolled
from poremark.consensus import store
from poremark.consensus.anchors import choose_cuts
from poremark.consensus.belonging import Block, blocks_of
from poremark.consensus.foreign_reads import find_foreign
from poremark.consensus.segments import Segment, alignment_id, cut_chain
from poremark.formats.calls import Call
from poremark.formats.reference import Reference
from poremark.support.parallel import map_processes
from poremark.support.progress import track

log = logging.getLogger(__name__)


def store_segments(
    calls: Iterable[list[Call]], reference: Reference, folder: Path, part_bases: int, threads: int
) -> tuple[list[Path], int]:
    """From batches of calls: a file for each `part_bases` of the genome, and the number of reads that aligned."""
    aligner, cuts = Aligner(reference, threads=threads), choose_cuts(reference)
    # Any contig may be a circle, whatever its header says.
    circles = Unrolled(reference, reference.lengths)

    def cut(batch: list[Call]) -> tuple[int, list[Segment], list[tuple[str, Block]]]:
        aligned = [(call, hits) for call in batch if (hits := aligner.align(call.sequence))]
        chains = [(call, chain) for call, hits in aligned for chain in chain_hits(hits, call.sequence, circles)]
        segments = [
            segment for call, chain in chains for segment in cut_chain(call, chain, circles, cuts[chain.contig])
        ]
        blocks = [
            (chain.contig, block)
            for call, chain in chains
            for block in blocks_of(alignment_id(call, chain), chain, len(call.sequence))
        ]
        return len(aligned), sorted(segments), blocks

    writer, total = store.SegmentWriter(folder, max(1, part_bases)), 0
    for aligned, segments, blocks in track(
        map_processes(cut, calls, threads), "Aligning", "reads", weight=lambda result: result[0]
    ):
        writer.add(segments, blocks)
        total += aligned
    if foreign := find_foreign(writer.blocks_by_contig(), cuts, writer.pools_at):
        log.info(f"Left out {len(foreign):,} alignments of reads that come from elsewhere or join two molecules.")
        writer.remove(foreign)
    return writer.close(), total
