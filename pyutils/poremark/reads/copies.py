"""`poremark-guard`: the parts of a training genome that are, or repeat, sequence kept for testing.

A copy is a window of 200 bases of which at least half lies in 24-mers shared with protected sequence, on either
strand. That takes in repeats, the other haplotype and other strains down to about 94% identity, and leaves out the
ordinary homology between species.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.errors import InputError
from poremark.formats.bed import read_bed, write_bed
from poremark.formats.reference import Reference, open_reference
from poremark.intervals import Region, Regions
from poremark.kernels import kernel
from poremark.outputs import atomic_file, scratch_beside
from poremark.parallel import batches, map_threads
from poremark.progress import track
from poremark.reads.shared_kmers import K, find_shared_kmers

log = logging.getLogger(__name__)

_WINDOW = 200
_SLICE = 1_000_000


def guard(
    reference_path: Path, tested_references: Sequence[Path], tested: Sequence[Path], output: Path, threads: int
) -> None:
    """`tested` has, for each test sample's reference, the BED file of the stretches on which it is scored."""
    if len(tested) != len(tested_references):
        raise InputError("give one --tested file for each --tested-reference")
    with ExitStack() as stack, atomic_file(output) as partial:
        reference = stack.enter_context(open_reference(reference_path, output))
        others = [stack.enter_context(open_reference(path, output)) for path in tested_references]
        kept = [(other, read_bed([bed], other.lengths)) for other, bed in zip(others, tested, strict=True)]
        protected = (
            other.fetch(contig, start, min(end + K - 1, region[2]))
            for other, regions in kept
            for region in regions
            for contig, start, end in _slices(*region)
        )
        excluded = _find_copies(reference, protected, stack.enter_context(scratch_beside(output)), threads)
        for other, regions in kept:
            if other.checksum == reference.checksum:
                excluded |= regions
        write_bed(excluded, partial)
    log.info("%s of %s bases are held-out sequence or copies of it.", f"{excluded.bases:,}", f"{reference.bases:,}")


def _slices(contig: str, start: int, end: int) -> Iterator[Region]:
    return ((contig, first, min(first + _SLICE, end)) for first in range(start, end, _SLICE))


def _find_copies(reference: Reference, protected: Iterable[str], scratch: Path, threads: int) -> Regions:
    """Slices are searched with a window's flank on each side, and short contigs several at once."""
    slices = (piece for contig, length in reference.lengths.items() for piece in _slices(contig, 0, length))
    groups = list(batches(slices, _SLICE, _flanked_length))
    queries = (
        "".join(reference.fetch(contig, start - _WINDOW, end + _WINDOW) for contig, start, end in group)
        for group in groups
    )
    shared = find_shared_kmers(protected, queries, scratch, threads)

    def copies_in(number: int) -> list[Region]:
        is_shared = np.zeros(sum(map(_flanked_length, groups[number])) - K + 1, np.bool_)
        for offsets in shared.take(number):
            is_shared[offsets] = True
        return list(_regions_of(_copied(is_shared), groups[number])) if is_shared.any() else []

    found = map_threads(copies_in, range(len(groups)), threads)
    return Regions(chain.from_iterable(track(found, "Looking for copies", "pieces", len(groups))))


def _flanked_length(piece: Region) -> int:
    return piece[2] - piece[1] + 2 * _WINDOW


def _copied(is_shared: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """From a flag for each k-mer to one for each base."""
    covered = _moving_sum(np.pad(is_shared, K - 1), K) > 0
    in_dense_window = _moving_sum(np.pad(_moving_sum(covered, _WINDOW) >= _WINDOW // 2, _WINDOW - 1), _WINDOW) > 0
    # Mismatches between shared stretches belong to the copy too, but the unshared flanks of a window do not.
    return in_dense_window & (_moving_sum(np.pad(covered, K), 2 * K + 1) > 0)


def _regions_of(flags: NDArray[np.bool_], group: list[Region]) -> Iterator[Region]:
    for contig, origin, end in group:
        own, flags = np.split(flags, [_flanked_length((contig, origin, end))])
        edges = np.flatnonzero(np.diff(own[_WINDOW:-_WINDOW], prepend=False, append=False))
        yield from ((contig, origin + first, origin + last) for first, last in edges.reshape(-1, 2).tolist())


@kernel
def _moving_sum(flags: NDArray[np.bool_], width: int) -> NDArray[np.int16]:
    sums, total = np.empty(len(flags) - width + 1, np.int16), flags[: width - 1].sum()
    for i in range(len(sums)):
        sums[i] = total + flags[i + width - 1]
        total += np.int64(flags[i + width - 1]) - np.int64(flags[i])
    return sums
