"""`poremark-guard`: the parts of a training genome that are, or repeat, sequence kept for testing.

A copy is a window of 200 bases of which at least half lies in 24-mers shared with protected sequence, on either
strand. That takes in repeats, the other haplotype and other strains down to about 94% identity, and leaves out the
ordinary homology between species.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.bed import read_bed, write_bed
from poremark.formats.reference import Reference, open_reference
from poremark.reads.shared_kmers import K, find_shared_kmers
from poremark.support.errors import InputError
from poremark.support.intervals import Region, Regions
from poremark.support.kernels import kernel
from poremark.support.outputs import atomic_file, scratch_beside
from poremark.support.parallel import batches, map_threads
from poremark.support.progress import track

log = logging.getLogger(__name__)

_WINDOW, _SHARED_BASES = 200, 100
# Where only a sparse sample of 24-mers is known, a window and a copy's margin must still take in this many.
_KMERS_PER_WINDOW, _KMERS_PER_MARGIN = 16, 6
_SLICE = 1_000_000


def write_excluded_regions(
    reference_path: Path, tested_references: Sequence[Path], tested: Sequence[Path], output: Path, threads: int
) -> None:
    """Write a BED file of the stretches of a training genome that repeat tested sequence.

    `tested` has, for each test sample's reference, the BED file of the stretches on which it is scored.
    """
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
        finder = CopyFinder(reference)
        pieces = map(finder.piece, range(len(finder)))
        shared = find_shared_kmers(protected, pieces, stack.enter_context(scratch_beside(output)), threads)
        excluded = finder.copies(shared.take, threads)
        for other, regions in kept:
            if other.checksum == reference.checksum:
                excluded |= regions
        write_bed(excluded, partial)
    log.info("%s of %s bases are held-out sequence or copies of it.", f"{excluded.bases:,}", f"{reference.bases:,}")


def _slices(contig: str, start: int, end: int) -> Iterator[Region]:
    return ((contig, first, min(first + _SLICE, end)) for first in range(start, end, _SLICE))


class CopyFinder:
    """Finds the stretches of a genome that are copies of known sequence, working on one numbered piece at a time."""

    def __init__(self, reference: Reference, spacing: int = 1) -> None:
        self._reference = reference
        self._window, self._margin = max(_WINDOW, _KMERS_PER_WINDOW * spacing), max(K, _KMERS_PER_MARGIN * spacing)
        slices = (piece for contig, length in reference.lengths.items() for piece in _slices(contig, 0, length))
        self._groups = list(batches(slices, _SLICE, self._flanked_length))

    def __len__(self) -> int:
        return len(self._groups)

    def piece(self, number: int) -> str:
        fetch, flank = self._reference.fetch, self._window
        return "".join(fetch(contig, start - flank, end + flank) for contig, start, end in self._groups[number])

    def copies(self, known_offsets: Callable[[int], Iterable[NDArray[np.int64]]], threads: int) -> Regions:
        """The stretches that are copies. `known_offsets` gives, for a piece's number, where its known 24-mers start."""

        def copies_in(number: int) -> list[Region]:
            is_shared = np.zeros(sum(map(self._flanked_length, self._groups[number])) - K + 1, np.bool_)
            for offsets in known_offsets(number):
                is_shared[offsets] = True
            return list(self._regions_of(self._copied(is_shared), self._groups[number])) if is_shared.any() else []

        found = map_threads(copies_in, range(len(self)), threads)
        return Regions(chain.from_iterable(track(found, "Looking for copies", "pieces", len(self))))

    def _flanked_length(self, piece: Region) -> int:
        return piece[2] - piece[1] + 2 * self._window

    def _copied(self, is_shared: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """From a flag for each k-mer to one for each base."""
        window, margin = self._window, self._margin
        covered = _moving_sum(np.pad(is_shared, K - 1), K) > 0
        in_dense_window = _moving_sum(np.pad(_moving_sum(covered, window) >= _SHARED_BASES, window - 1), window) > 0
        # Mismatches between shared stretches belong to the copy too, but the unshared flanks of a window do not.
        return in_dense_window & (_moving_sum(np.pad(covered, margin), 2 * margin + 1) > 0)

    def _regions_of(self, flags: NDArray[np.bool_], group: list[Region]) -> Iterator[Region]:
        for contig, origin, end in group:
            own, flags = np.split(flags, [self._flanked_length((contig, origin, end))])
            edges = np.flatnonzero(np.diff(own[self._window : -self._window], prepend=False, append=False))
            yield from ((contig, origin + first, origin + last) for first, last in edges.reshape(-1, 2).tolist())


@kernel
def _moving_sum(flags: NDArray[np.bool_], width: int) -> NDArray[np.int32]:
    sums, total = np.empty(len(flags) - width + 1, np.int32), flags[: width - 1].sum()
    for i in range(len(sums)):
        sums[i] = total + flags[i + width - 1]
        total += np.int64(flags[i + width - 1]) - np.int64(flags[i])
    return sums
