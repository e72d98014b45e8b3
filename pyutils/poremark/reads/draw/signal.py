"""`poremark-draw signal`: drawing each barcode's reads from a run, and copying them once into POD5 shards."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from poremark.formats.draw_record import DrawRecord
from poremark.formats.pod5_copy import copy_reads
from poremark.formats.read_lists import listed_reads
from poremark.formats.read_tables import pack_ids
from poremark.formats.signal import read_signal
from poremark.reads.barcode_table import BarcodeTable, write_barcode_counts
from poremark.reads.draw.pool import Drawn, Pool, Reads
from poremark.reads.draw.request import DrawRequest, Quota
from poremark.reads.draw.shards import write_shards
from poremark.reads.draw.signal_files import SignalFiles, ids_of
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder

log = logging.getLogger(__name__)


def draw_signal(
    signal: Sequence[Path],
    request: DrawRequest,
    output: Path,
    barcode_tables: Sequence[Path] = (),
    region_reads: Sequence[Path] = (),
    threads: int = 1,
) -> None:
    """`region_reads` list reads to take as well, for the consensus alone.

    `shards.json` gives, for each quota, its `barcode`, the names of its `shards` and the file of its `record`.
    """
    files = SignalFiles(signal, request, threads)
    with atomic_folder(output, "ingest", signal) as folder:
        draws, counts = _draw(files, request, barcode_tables, region_reads)
        _refuse_differing_copies(files, draws)
        sets = [drawn.reads for drawn in draws]
        shards = write_shards(files, sets, copy_reads, folder, request.name, request.shard_samples, threads)
        listing = []
        for number, (quota, drawn, names) in enumerate(zip(request.quotas, draws, shards, strict=True)):
            record = _record(drawn, quota, request, len(files.paths), counts)
            listing.append({"barcode": quota.barcode, "shards": names, "record": f"{request.name}_drawn_{number}.json"})
            (folder / str(listing[-1]["record"])).write_text(record.model_dump_json())
            log.info("%s%s", f"{quota.barcode}: " if quota.barcode else "", record.sentence())
        (folder / "shards.json").write_text(json.dumps(listing, indent=1))
        if barcode_tables:
            write_barcode_counts(folder / request.name, request.run, counts)


def _draw(
    files: SignalFiles, request: DrawRequest, barcode_tables: Sequence[Path], region_reads: Sequence[Path]
) -> tuple[list[Drawn], Counter[str | None]]:
    """Also counts the reads by barcode. Those under None were not looked at."""
    pools = {quota.barcode: Pool(quota) for quota in request.quotas}
    table = BarcodeTable(barcode_tables, request.partial_table)
    forced = np.sort(pack_ids(listed_reads(region_reads)).view("S16").ravel())
    counts: Counter[str | None] = Counter()
    for reads in files:
        if len(forced):
            ids = np.ascontiguousarray(reads["id"]).view("S16").ravel()
            reads["forced"] = forced[np.searchsorted(forced, ids) % len(forced)] == ids
        for barcode, own in by_barcode(reads, table) if barcode_tables else [(None, reads)]:
            counts[barcode] += len(own)
            if barcode in pools:
                pools[barcode].add(own)
    if not counts and request.parts == 1:
        raise InputError(f"{files.paths[0]}: holds no reads")
    return [pool.drawn() for pool in pools.values()], counts


def by_barcode(reads: Reads, table: BarcodeTable) -> list[tuple[str | None, Reads]]:
    rows: dict[str | None, list[int]] = {}
    for row, read_id in enumerate(ids_of(reads)):
        rows.setdefault(table.barcode_of(read_id), []).append(row)
    return [(barcode, reads[own]) for barcode, own in rows.items()]


def _refuse_differing_copies(files: SignalFiles, draws: Sequence[Drawn]) -> None:
    """Only the drawn reads whose IDs repeat are decoded, and reading them compares them."""
    copies = np.concatenate([drawn.copies for drawn in draws])
    if repeated := set(ids_of(copies)):
        reads = np.concatenate([drawn.reads for drawn in draws])
        originals = reads[np.isin(reads["rank"], copies["rank"])]
        holders = [files.paths[file] for file in np.union1d(originals["file"], copies["file"])]
        for _ in read_signal(holders, repeated):
            pass


def _record(drawn: Drawn, quota: Quota, request: DrawRequest, files: int, counts: Counter[str | None]) -> DrawRecord:
    scale = request.scale * (counts.total() / max(1, counts.total() - counts[None]) if request.partial_table else 1)
    figures = drawn.figures(scale)
    if request.by_channel and figures["method"] == "random":
        figures["method"] = "channels"
    return DrawRecord(
        source="signal", budget=quota.bases, files=request.files_in_run or files, files_read=files, **figures
    )
