"""`poremark-draw ends`: the two ends of some reads, whose calls tell their barcodes at a fraction of the cost.

A first round takes as many reads as the barcodes would need if their shares were even. A second goes as much further
in the order of the draw as the rarest barcode turned out to need.
"""

import json
import logging
import math
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import read_signal
from poremark.reads.barcode_table import BarcodeTable
from poremark.reads.draw.pool import Pool
from poremark.reads.draw.request import END_SAMPLES, SEARCH_MARGIN, START_SAMPLES, DrawRequest, Quota
from poremark.reads.draw.shards import write_shards
from poremark.reads.draw.signal import by_barcode
from poremark.reads.draw.signal_files import SignalFiles, ids_of
from poremark.support.outputs import atomic_folder

log = logging.getLogger(__name__)

# The most that is searched, as a multiple of all the barcodes' needs. A barcode that failed would take the whole run.
_WIDEST_SEARCH = 100


def draw_ends(
    signal: Sequence[Path], request: DrawRequest, output: Path, earlier_tables: Sequence[Path], threads: int
) -> None:
    """Writes shards of shortened reads, none if no more are needed.

    `shards.json` has the names of the `shards`, and says whether the run has `more_reads` for a second round.
    """
    files, table = SignalFiles(signal, request, threads), BarcodeTable(earlier_tables, partial=True)
    with atomic_folder(output, "ends", signal) as folder:
        pool = Pool(Quota(bases=_bases_to_search(files, request.quotas, table if earlier_tables else None)))
        for reads in files:
            pool.add(reads)
        drawn = pool.drawn()
        reads = drawn.reads[np.array([table.barcode_of(read_id) is None for read_id in ids_of(drawn.reads)], np.bool_)]
        reads["samples"] = reads["samples"].clip(max=START_SAMPLES + END_SAMPLES)
        prefix = f"{request.name}_ends{2 if earlier_tables else 1}"
        (names,) = write_shards(files, [reads], _copy_ends, folder, prefix, request.shard_samples, threads)
        (folder / "shards.json").write_text(json.dumps({"shards": names, "more_reads": drawn.method != "all"}))
    log.info("Wrote the ends of %s reads.", f"{len(reads):,}")


def _bases_to_search(files: SignalFiles, quotas: Sequence[Quota], table: BarcodeTable | None) -> int | None:
    """Counted from the start of the draw's order. None is the whole run."""
    if any(quota.bases is None for quota in quotas):
        return None
    need = sum(quota.bases or 0 for quota in quotas)
    if not table:
        return round(SEARCH_MARGIN * need)
    lengths = _lengths_found(files, table)
    searched = sum(int(own.sum()) for own in lengths.values())
    further = max(_times_further(quota, lengths.get(quota.barcode, np.zeros(0, np.int64))) for quota in quotas)
    return max(1, round(min(further * searched, _WIDEST_SEARCH * need)))


def _times_further(quota: Quota, lengths: NDArray[np.int64]) -> float:
    """How many times as far the search must go to fill a quota, or 0 if it is full.

    The fewer reads a barcode has shown, the less they tell of its share, so the wider the margin.
    """
    counted = lengths[lengths >= quota.min_length]
    shortfall = (quota.bases or 0) / max(1, int(counted.sum()))
    return shortfall * max(SEARCH_MARGIN, 1 + 5 / math.sqrt(max(1, len(counted)))) if shortfall > 1 else 0


def _lengths_found(files: SignalFiles, table: BarcodeTable) -> dict[str | None, NDArray[np.int64]]:
    """Of each barcode's reads so far. Copies of a read count once."""
    pools: dict[str | None, Pool] = {}
    for reads in files:
        for barcode, own in by_barcode(reads, table):
            if barcode:
                pools.setdefault(barcode, Pool(Quota())).add(own)
    return {barcode: pool.drawn().reads["bases"] for barcode, pool in pools.items()}


def _copy_ends(path: Path, read_ids: Container[str], writer_for: Callable[[str], Pod5Writer]) -> None:
    for read in read_signal([path], read_ids):
        ends = np.append(read.signal[:START_SAMPLES], read.signal[START_SAMPLES:][-END_SAMPLES:])
        writer_for(pod5_read_id(read.read_id)).write(replace(read, signal=ends))
