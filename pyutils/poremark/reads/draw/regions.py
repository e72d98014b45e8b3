"""`poremark-draw regions`: deep coverage of some regions, for a genome too large to cover deeply everywhere.

One set of existing calls says which reads lie in the regions. Those reads serve the consensus alone. Accuracy and
yield are measured on the random draw, which owes nothing to any basecaller.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from poremark.alignment.aligner import Aligner
from poremark.formats.bed import write_bed
from poremark.formats.calls import Call, read_calls
from poremark.formats.read_names import pod5_read_id
from poremark.formats.read_tables import pack_ids
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import write_table
from poremark.reads.draw.pool import HIGHEST_RANK, ranks_of
from poremark.reads.draw.request import REGION_SHARE
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder
from poremark.support.parallel import batches, map_processes
from poremark.support.progress import track
from poremark.support.seeding import stable_hash

log = logging.getLogger(__name__)

_REGION_DEPTH, _LEAST_DEPTH = 40, 8
# Reads that overhang a region are partly wasted, so regions are long beside the reads.
_REGION_BASES = 250_000
# The middle of a read places it, at a fraction of the cost of the whole.
_PROBE_BASES = 1000


def draw_regions(
    calls: Sequence[Path], reference_path: Path, output: Path, budget: int, seed: int, threads: int
) -> None:
    """Writes `regions.bed`, and lists in `reads.tsv` reads in them with half as many bases as the `budget`.

    Both are empty where that would gain little over the random draw, because the calls are few or thin.
    """
    available = sum(len(call.sequence) for call in track(_simplex(calls), "Counting bases", "reads"))
    with open_reference(reference_path, output) as reference, atomic_folder(output, "regions", calls) as folder:
        depth, bases = min(_REGION_DEPTH, available / reference.bases), REGION_SHARE * budget
        is_worthwhile = depth >= _LEAST_DEPTH and available > budget + bases
        regions = _choose_regions(reference, bases / depth, seed) if is_worthwhile else Regions()
        # Twice the bare share, since some reads are of something else.
        last_rank = min(1.0, 2 * _REGION_DEPTH * reference.bases / max(1, available)) * HIGHEST_RANK
        found = sorted(_reads_in(regions, calls, reference, last_rank, seed, threads)) if is_worthwhile else []
        kept = np.searchsorted(np.cumsum([length for _, _, length in found]), bases) + 1
        read_ids = dict.fromkeys(read_id for _, read_id, _ in found[:kept])
        write_table(folder / "reads.tsv", ["read_id"], zip(read_ids))
        write_bed(regions, folder / "regions.bed")
    log.info("%s reads lie in regions of %s bases.", f"{len(read_ids):,}", f"{regions.bases:,}")


def _choose_regions(reference: Reference, bases: float, seed: int) -> Regions:
    """Tiles of the genome in a random order, until they hold that many bases. Whole tiles come before contigs' ends."""
    size = math.ceil(bases / math.ceil(bases / _REGION_BASES))
    tiles = [
        (contig, start, min(start + size, length))
        for contig, length in reference.lengths.items()
        for start in range(0, length, size)
    ]
    tiles.sort(key=lambda tile: (tile[1] - tile[2], stable_hash("region", seed, *tile)))
    return Regions(tiles[: np.searchsorted(np.cumsum([end - start for _, start, end in tiles]), bases) + 1])


def _reads_in(
    regions: Regions, calls: Sequence[Path], reference: Reference, last_rank: float, seed: int, threads: int
) -> Iterator[tuple[int, str, int]]:
    """The rank, ID and length of each call, up to that rank, whose middle aligns best in the regions."""
    aligner = Aligner(reference, threads=threads)

    def probes(batch: list[Call]) -> list[tuple[int, str, int, str]]:
        ranks = ranks_of(pack_ids(call.read_id for call in batch), seed).tolist()
        return [
            (rank, pod5_read_id(call.read_id), len(call.sequence), _middle(call.sequence))
            for rank, call in zip(ranks, batch, strict=True)
            if rank <= last_rank
        ]

    def lies_inside(probe: str) -> bool:
        return any(regions.overlap(hit.contig, hit.start, hit.end) for hit in aligner.align(probe)[:1])

    def inside(batch: list[tuple[int, str, int, str]]) -> list[tuple[int, str, int]]:
        return [(rank, read_id, length) for rank, read_id, length, probe in batch if lies_inside(probe)]

    for found in track(
        map_processes(inside, map(probes, batches(_simplex(calls), 1000)), threads), "Placing reads", "batches"
    ):
        yield from found


def _simplex(calls: Sequence[Path]) -> Iterator[Call]:
    return (call for call in read_calls(calls) if not call.is_duplex)


def _middle(sequence: str) -> str:
    start = max(0, (len(sequence) - _PROBE_BASES) // 2)
    return sequence[start : start + _PROBE_BASES]
