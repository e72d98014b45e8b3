"""The record of the reads and sequence that one model saw in training: enough to recognise them, but not to read them.

Sequence is a sample of 24-mers chosen by hash, so names, rotation and strand make no difference.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.reference import Reference
from poremark.reads.copies import CopyFinder
from poremark.reads.shared_kmers import kmer_keys
from poremark.support import dna
from poremark.support.bloom_filter import BloomFilter, Keys
from poremark.support.errors import reading
from poremark.support.intervals import Regions
from poremark.support.seeding import stable_hash

_DENSEST_SPACING = 4
_MOST_KMERS, _MOST_KMER_BYTES, _MOST_READ_BYTES = 2**24, 2**25, 2**24


def read_key(read_id: str) -> int:
    return stable_hash("read", read_id)


@dataclass(frozen=True)
class Seen:
    """The reads and sequence that one model saw in training.

    One 24-mer in `spacing` is on record. The spacing grows with the sequence, so a record never passes 48 MiB.
    """

    reads: BloomFilter
    kmers: BloomFilter
    spacing: int

    @classmethod
    def of(cls, read_keys: Iterable[Keys], most_reads: int, sequences: Iterable[dna.Codes]) -> "Seen":
        """The same reads and sequences give the same record, in any order and in any blocks."""
        reads = BloomFilter.with_room_for(most_reads, _MOST_READ_BYTES)
        for keys in read_keys:
            reads.add(keys)
        sample, spacing = _sample_kmers(sequences)
        kmers = BloomFilter.with_room_for(len(sample), _MOST_KMER_BYTES)
        kmers.add(sample)
        return cls(reads, kmers, spacing)

    @classmethod
    def load(cls, path: Path) -> "Seen":
        with reading(path, "a record of what a model saw"), np.load(path) as arrays:
            return cls(BloomFilter(arrays["reads"]), BloomFilter(arrays["kmers"]), int(arrays["spacing"]))

    def save(self, path: Path) -> None:
        np.savez(path, reads=self.reads.bits, kmers=self.kmers.bits, spacing=self.spacing)

    def regions_in(self, reference: Reference, threads: int) -> Regions:
        """The stretches of any genome that are, or are copies of, sequence on record."""
        finder = CopyFinder(reference, self.spacing)

        def known_offsets(number: int) -> list[NDArray[np.int64]]:
            keys, offsets = kmer_keys(dna.encode(finder.piece(number)))
            sampled = _is_sampled(keys, self.spacing)
            return [offsets[sampled][self.kmers.holds(keys[sampled])]]

        return finder.copies(known_offsets, threads)


def _is_sampled(keys: Keys, spacing: int) -> NDArray[np.bool_]:
    return keys.view(np.uint64) < np.uint64(2**64 // spacing)


def _sample_kmers(sequences: Iterable[dna.Codes]) -> tuple[Keys, int]:
    """The distinct keys at the densest spacing that leaves no more than the limit, and that spacing."""

    def thinned(parts: list[Keys], spacing: int) -> tuple[list[Keys], int]:
        keys = np.sort(np.concatenate(parts))
        keys = np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
        while len(keys) > _MOST_KMERS:
            spacing *= 2
            keys = keys[_is_sampled(keys, spacing)]
        return [keys], spacing

    parts, spacing, unsorted = [np.empty(0, np.int64)], _DENSEST_SPACING, 0
    for codes in sequences:
        keys, _ = kmer_keys(codes)
        parts.append(keys[_is_sampled(keys, spacing)])
        unsorted += len(parts[-1])
        if unsorted > _MOST_KMERS // 2:
            (parts, spacing), unsorted = thinned(parts, spacing), 0
    (keys,), spacing = thinned(parts, spacing)
    return keys, spacing
