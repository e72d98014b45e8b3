"""A draft made of a few reads laid end to end along the reference, by Rebaler's rules but with no reference bases."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poremark.alignment.aligner import Aligner
from poremark.alignment.chaining import extend_ends, oriented
from poremark.alignment.cigar import MATCH, Hit
from poremark.consensus.read_pool import ReadPool
from poremark.formats.fasta import Contig
from poremark.formats.reference import Reference
from poremark.support.intervals import merge_spans
from poremark.support.parallel import batches, map_processes

_BATCH_BASES = 500_000
_NEAR_END = 200
# A draft that stops this close to a contig's end is taken to reach it.
_END_TOLERANCE = 5


class _Placement(NamedTuple):
    """An alignment without its bases and CIGAR. Sorts from worst to best."""

    quality: float
    read: str
    hit_number: int
    contig: str
    start: int
    end: int


class _Tile(NamedTuple):
    hit: Hit
    read: str

    def bases(self, start: int, end: int) -> str:
        left, right = sorted(self.hit.query_positions(np.array([start, end]))[0].tolist())
        return oriented(self.read, left, right, self.hit.reverse)


def tile_draft(reads: ReadPool, reference: Reference, threads: int) -> list[Contig]:
    """A contig for each unbroken covered stretch, named as by `poremark-consensus`."""
    aligner = Aligner(reference, threads=threads)

    def align(sequence: str) -> list[Hit]:
        return [_reach_contig_ends(hit, sequence, reference) for hit in aligner.align(sequence)]

    def place(batch: list[tuple[str, str]]) -> list[_Placement]:
        return [
            _Placement(_quality(hit), name, number, hit.contig, hit.start, hit.end)
            for name, sequence in batch
            for number, hit in enumerate(align(sequence))
        ]

    placements = defaultdict(list)
    for found in map_processes(place, batches(reads.sequences(), _BATCH_BASES, lambda read: len(read[1])), threads):
        for placement in found:
            placements[placement.contig].append(placement)
    chosen = defaultdict(list)
    for name, candidates in placements.items():
        for placement in _cull(candidates, reference.lengths[name]):
            chosen[placement.read].append(placement.hit_number)
    # Aligning the few chosen reads again is cheap, and saves holding every alignment.
    tiles = defaultdict(list)
    for name, sequence in reads.sequences():
        if name in chosen:
            hits = align(sequence)
            for number in chosen[name]:
                tiles[hits[number].contig].append(_Tile(hits[number], sequence))
    return [contig for name in reference.lengths for contig in _join(name, tiles[name], reference)]


def _reach_contig_ends(hit: Hit, sequence: str, reference: Reference) -> Hit:
    """Local alignment stops short of a contig's end, which would leave a circle open."""
    near = min(hit.start, reference.lengths[hit.contig] - hit.end) <= _NEAR_END
    return extend_ends([hit], sequence, reference)[0] if near else hit


def _quality(hit: Hit) -> float:
    """Favours long, accurate alignments with no long gap."""
    span, longest_gap = hit.end - hit.start, int(hit.cigar[hit.cigar[:, 1] != MATCH, 0].max(initial=0))
    return span / (span + 5000) * max(0.0, hit.identity - 0.7) * 25 / (longest_gap + 25)


def _cull(placements: list[_Placement], length: int) -> list[_Placement]:
    """Drop, worst first, each alignment that covers nothing alone. At most two are left at any position."""
    depth, kept = np.zeros(length, np.int32), []
    for placement in placements:
        depth[placement.start : placement.end] += 1
    for placement in sorted(placements):
        under = depth[placement.start : placement.end]
        if under.min() >= 2:
            under -= 1
        else:
            kept.append(placement)
    return kept


def _join(name: str, tiles: list[_Tile], reference: Reference) -> list[Contig]:
    tiles = sorted(tiles, key=lambda tile: tile.hit.start)
    contigs, length = [], reference.lengths[name]
    for number, (start, end) in enumerate(merge_spans((tile.hit.start, tile.hit.end) for tile in tiles), 1):
        run = [tile for tile in tiles if start <= tile.hit.start < end]
        # The more accurate of two neighbours supplies their overlap.
        switches = (a.hit.end if a.hit.identity > b.hit.identity else b.hit.start for a, b in pairwise(run))
        bases = "".join(tile.bases(*span) for tile, span in zip(run, pairwise([start, *switches, end]), strict=True))
        if start <= _END_TOLERANCE and end >= length - _END_TOLERANCE:
            circular = " circular=true" * (name in reference.circular)
            contigs.append(Contig(name, bases, f"region={name}:1-{length}{circular}"))
        else:
            contigs.append(Contig(f"{name}.part{number}", bases, f"region={name}:{start + 1}-{end}"))
    return contigs
