"""Depth and alleles at each reference position, by strand: the evidence from which motifs are discovered."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP
from poremark.formats.reference import Reference
from poremark.scoring.differences import GAP, OPERATION, POSITION, QUERY_POSITION, Comparison
from poremark.support import dna
from poremark.support.intervals import Regions
from poremark.support.kernels import kernel

# Alleles 1 to 3 are substitutions, as the exclusive or of the two bases' codes, which is the same on either strand.
ALLELES, _DELETED, _INSERTED = 5, 0, 4
# Of a larger genome, evenly spaced blocks are kept, so that memory and time stay flat.
_MAX_POSITIONS = 1 << 23
_BLOCK = 1 << 16
_MAX_COUNT = np.iinfo(np.uint16).max

Positions = NDArray[np.int64]


@dataclass(frozen=True)
class Observation:
    """One alignment's span, and the position and allele of each difference. An insertion counts once, however long."""

    contig: str
    start: int
    end: int
    reverse: bool
    positions: NDArray[np.int32]
    alleles: NDArray[np.uint8]

    @classmethod
    def of(cls, compared: Comparison) -> "Observation":
        hit = compared.hit
        positions, alleles = _alleles(compared.table, compared.target, compared.query)
        return cls(hit.contig, hit.start, hit.end, hit.reverse, positions + compared.origin, alleles)


@dataclass(frozen=True)
class Sites:
    """Both strands end to end, each as it is sequenced. `counts` has the reads that show each allele at each site."""

    codes: dna.Codes
    depth: NDArray[np.int32]
    counts: NDArray[np.uint16]

    def opposite(self, positions: Positions) -> Positions:
        """The same places on the other strand."""
        return len(self.codes) - 1 - positions


def evenly_spaced(chosen: NDArray[np.bool_], limit: int) -> Positions:
    """The chosen sites, or an even sample of about `limit` of them at most."""
    step = np.count_nonzero(chosen) // limit + 1
    return np.flatnonzero(chosen[::step]) * step


class Pileup:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._offsets = dict(zip(reference.lengths, accumulate(reference.lengths.values(), initial=0), strict=False))
        self._every = -(-reference.bases // _MAX_POSITIONS)
        # By block: the changes in depth and the counts of alleles, each by strand and then by position.
        self._blocks: dict[int, tuple[NDArray[np.int32], NDArray[np.uint16]]] = {}

    def add(self, seen: Observation) -> None:
        offset, strand = self._offsets[seen.contig], int(seen.reverse)
        for block in range((offset + seen.start) // _BLOCK, (offset + seen.end - 1) // _BLOCK + 1):
            if block % self._every:
                continue
            if block not in self._blocks:
                self._blocks[block] = np.zeros((2, _BLOCK + 1), np.int32), np.zeros((2, _BLOCK + 1, ALLELES), np.uint16)
            changes, counts = self._blocks[block]
            shift = offset - block * _BLOCK
            changes[strand, max(seen.start + shift, 0)] += 1
            changes[strand, min(seen.end + shift, _BLOCK)] -= 1
            _count(counts[strand], seen.positions, seen.alleles, shift)

    def sites(self, mask: Regions) -> Sites:
        """The blocks that any read touched, with an unknown base after each."""
        blocks = sorted(self._blocks)
        codes = np.full((len(blocks), _BLOCK + 1), dna.UNKNOWN, np.uint8)
        rows = {block: row for row, block in enumerate(blocks)}
        for contig, offset in self._offsets.items():
            length = self._reference.lengths[contig]
            for block in rows.keys() & range(offset // _BLOCK, (offset + length - 1) // _BLOCK + 1):
                shift = offset - block * _BLOCK
                start, end = max(0, -shift), min(length - 1, _BLOCK - shift)
                codes[rows[block], start + shift : end + shift] = dna.encode(self._reference.fetch(contig, start, end))
                for left, right in mask.within(contig, start, end):
                    codes[rows[block], left + shift : right + shift] = dna.UNKNOWN
        complement = np.array([3, 2, 1, 0, dna.UNKNOWN], np.uint8)[codes]
        depth, counts = np.empty((2, *codes.shape), np.int32), np.empty((2, *codes.shape, ALLELES), np.uint16)
        for row, block in enumerate(blocks):
            changes, (forward, reverse) = self._blocks[block]
            depth[0, row], depth[1, -1 - row, ::-1] = np.cumsum(changes, axis=1)
            counts[0, row], counts[1, -1 - row, ::-1] = forward, reverse
        both = np.concatenate([codes.ravel(), complement.ravel()[::-1]])
        return Sites(both, depth.ravel(), counts.reshape(-1, ALLELES))


@kernel
def _alleles(
    table: NDArray[np.int32], target: dna.Codes, query: dna.Codes
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    positions, alleles, count = np.empty(len(table), np.int32), np.empty(len(table), np.uint8), 0
    for row in table:
        position = row[POSITION]
        if row[OPERATION] == INSERTION:
            allele = _INSERTED
        elif row[OPERATION] == DELETION:
            allele = _DELETED
        else:
            # A called N falls among the substitutions.
            allele = min(target[position] ^ query[row[QUERY_POSITION]], 3)
        if row[GAP] < LARGE_GAP and not (count and positions[count - 1] == position and alleles[count - 1] == allele):
            positions[count], alleles[count] = position, allele
            count += 1
    return positions[:count].copy(), alleles[:count].copy()


@kernel
def _count(counts: NDArray[np.uint16], positions: NDArray[np.int32], alleles: NDArray[np.uint8], shift: int) -> None:
    for i in range(np.searchsorted(positions, -shift), np.searchsorted(positions, _BLOCK - shift)):
        site = positions[i] + shift
        counts[site, alleles[i]] += counts[site, alleles[i]] < _MAX_COUNT
