"""Which 24-mers of one set of sequences occur in another, on either strand, in memory that does not grow with either.

A filter of fixed size turns most k-mers away. The rest are divided by hash into bins on disk, and compared bin by bin.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.support import dna
from poremark.support.disk_bins import DiskBins, Integers
from poremark.support.kernels import kernel
from poremark.support.parallel import map_threads
from poremark.support.progress import track

K = 24
# Indexing every fourth 24-mer still finds any shared stretch of 27 bases.
_INDEX_EVERY = 4
_BIN_BITS, _FILTER_BITS, _OFFSET_BITS = 8, 29, 32
# An odd factor keeps distinct k-mers distinct, and mixes them into the high bits. Models' records depend on it.
_SCRAMBLE = 0x9E3779B97F4A7C15 - 2**64

Filter = NDArray[np.uint8]


def find_shared_kmers(known: Iterable[str], queries: Iterable[str], scratch: Path, threads: int) -> DiskBins:
    """Find which k-mers of the queries occur in the known sequences.

    Bin i has the offsets in query i of the k-mers that are known. Each string is held whole, so keep them short.
    """
    seen = np.zeros(2**_FILTER_BITS // 8, np.uint8)

    def index(sequence: str) -> tuple[Integers, Integers]:
        keys, offsets = kmer_keys(dna.encode(sequence))
        keys = keys[offsets % _INDEX_EVERY == 0]
        _add_to_filter(seen, keys)
        return _high_bits(keys, _BIN_BITS), keys

    def sift(query: tuple[int, str]) -> tuple[Integers, Integers]:
        keys, offsets = kmer_keys(dna.encode(query[1]))
        passed = _passing_filter(seen, keys)
        keys, places = keys[passed], offsets[passed] | (query[0] << _OFFSET_BITS)
        return _high_bits(keys, _BIN_BITS), np.column_stack([keys, places])

    indexed = DiskBins(scratch / "known", 1, track(map(index, known), "Listing held-out sequence", "pieces"))
    sifted = track(map_threads(sift, enumerate(queries), threads), "Reading the genome", "pieces")
    candidates = DiskBins(scratch / "candidates", 2, sifted)

    def blocks() -> Iterator[tuple[Integers, Integers]]:
        for number in track(range(2**_BIN_BITS), "Comparing", "bins", 2**_BIN_BITS):
            if parts := list(indexed.take(number)):
                keys = np.concatenate(parts).ravel()
                yield from ((keys, rows) for rows in candidates.take(number))

    def confirm(block: tuple[Integers, Integers]) -> tuple[Integers, Integers]:
        places = _places_of_known(*block)
        return places >> _OFFSET_BITS, places & (2**_OFFSET_BITS - 1)

    return DiskBins(scratch / "shared", 1, map_threads(confirm, blocks(), threads))


def _high_bits(keys: Integers, bits: int) -> Integers:
    return (keys >> (64 - bits)) & (2**bits - 1)


@kernel
def kmer_keys(codes: dna.Codes) -> tuple[Integers, Integers]:
    """The key and the offset of each k-mer without an unknown base. Its reverse complement has the same key."""
    keys, offsets = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    forward = reverse = known = count = 0
    for i in range(len(codes)):
        code = int(codes[i])
        known = known + 1 if code < dna.UNKNOWN else 0
        forward = (forward << 2 | code & 3) & (4**K - 1)
        reverse = reverse >> 2 | (3 - (code & 3)) << (2 * K - 2)
        keys[count], offsets[count] = min(forward, reverse) * _SCRAMBLE, i - K + 1
        count += known >= K
    return keys[:count], offsets[:count]


@kernel(inline="always")
def _filter_slot(key: int) -> tuple[int, int]:
    """A byte, and two bits in it."""
    byte_bits = _FILTER_BITS - 3
    byte = (key >> (64 - byte_bits)) & ((1 << byte_bits) - 1)
    return byte, (1 << ((key >> 32) & 7)) | (1 << ((key >> 29) & 7))


@kernel
def _add_to_filter(seen: Filter, keys: Integers) -> None:
    for key in keys:
        byte, bits = _filter_slot(key)
        seen[byte] |= bits


@kernel
def _passing_filter(seen: Filter, keys: Integers) -> NDArray[np.bool_]:
    passed = np.empty(len(keys), np.bool_)
    for i in range(len(keys)):
        byte, bits = _filter_slot(keys[i])
        passed[i] = (seen[byte] & bits) == bits
    return passed


@kernel
def _places_of_known(keys: Integers, rows: Integers) -> Integers:
    known, places, count = set(keys), np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        places[count] = rows[i, 1]
        count += rows[i, 0] in known
    return places[:count]
