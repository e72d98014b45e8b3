"""Depth and errors at each reference position, by strand: the evidence from which motifs are discovered."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from poremark import dna
from poremark.alignment.cigar import LARGE_GAP
from poremark.formats.reference import Reference
from poremark.intervals import Regions
from poremark.scoring.differences import GAP, POSITION, Comparison

# Of a larger genome, evenly spaced blocks are kept, so that memory and time stay flat.
_MAX_POSITIONS = 1 << 23
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Observation:
    """One alignment's span and error positions."""

    contig: str
    start: int
    end: int
    reverse: bool
    errors: NDArray[np.int32]

    @classmethod
    def of(cls, compared: Comparison) -> "Observation":
        hit, table = compared.hit, compared.table
        return cls(
            hit.contig, hit.start, hit.end, hit.reverse, table[table[:, GAP] < LARGE_GAP, POSITION] + compared.origin
        )


@dataclass(frozen=True)
class Sites:
    """Both strands end to end, each as it is sequenced, so that site i is opposite site `len - 1 - i`."""

    codes: dna.Codes
    depth: NDArray[np.int32]
    errors: NDArray[np.int32]


class Pileup:
    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._offsets = dict(zip(reference.lengths, accumulate(reference.lengths.values(), initial=0), strict=False))
        self._every = -(-reference.bases // _MAX_POSITIONS)
        # By block: strand, then changes in depth or errors, then position.
        self._blocks: dict[int, NDArray[np.int32]] = {}

    def add(self, seen: Observation) -> None:
        start, end = self._offsets[seen.contig] + seen.start, self._offsets[seen.contig] + seen.end
        for block in range(start // _BLOCK, (end - 1) // _BLOCK + 1):
            if block % self._every:
                continue
            if block not in self._blocks:
                self._blocks[block] = np.zeros((2, 2, _BLOCK + 1), np.int32)
            changes, errors = self._blocks[block][int(seen.reverse)]
            origin = block * _BLOCK
            changes[max(start - origin, 0)] += 1
            changes[min(end - origin, _BLOCK)] -= 1
            first, last = np.searchsorted(
                seen.errors, (origin - start + seen.start, origin - start + seen.start + _BLOCK)
            )
            # Several inserted bases at one place count once: the buffered addition sees to that.
            errors[seen.errors[first:last] + (start - seen.start - origin)] += 1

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
        counts = np.array([self._blocks[block] for block in blocks], np.int32).reshape(len(blocks), 2, 2, _BLOCK + 1)
        depth, errors = np.cumsum(counts[:, :, 0], axis=2, dtype=np.int32), counts[:, :, 1]
        complement = np.array([3, 2, 1, 0, dna.UNKNOWN], np.uint8)[codes]
        return Sites(_join(codes, complement), _join(depth[:, 0], depth[:, 1]), _join(errors[:, 0], errors[:, 1]))


def _join(forward: NDArray, reverse: NDArray) -> NDArray:
    return np.concatenate([forward.ravel(), reverse.ravel()[::-1]])
