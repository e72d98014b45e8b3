"""`poremark-draw calls`: cutting calls made elsewhere down to the drawn reads, the same ones for every basecaller.

A read's chance depends on its ID alone, and never on which basecallers called it or how well, so the draw keeps each
basecaller's yield. The parts of a split read go with their parent, and the strands of a duplex pair with each other.
"""

import json
import logging
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

import numpy as np

from poremark.formats.call_files import find_call_files, is_alignment_file
from poremark.formats.call_filter import filter_alignments, filter_text
from poremark.formats.calls import read_id_in_title, read_id_of
from poremark.formats.draw_record import DrawRecord
from poremark.formats.read_lists import listed_reads
from poremark.formats.read_names import pod5_read_id
from poremark.formats.read_tables import pack_ids
from poremark.formats.results import write_table
from poremark.formats.split_reads import part_name
from poremark.reads.draw.pool import READ, Drawn, Pool, Reads, ranks_of
from poremark.reads.draw.request import Quota
from poremark.reads.index import CONSENSUS_ONLY, EVERYTHING, INDEX_COLUMNS
from poremark.reads.sample_reads import CalledReads
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.parallel import batches, map_processes
from poremark.support.progress import track

log = logging.getLogger(__name__)

# A read's parts are looked for under this many of the names that Dorado would give them.
_MOST_PARTS = 16


def draw_calls(
    call_sets: Sequence[Path], quota: Quota, output: Path, region_reads: Sequence[Path], seed: int, threads: int
) -> None:
    """For a sample without signal. Writes `drawn.tsv`, an index of the reads, and the record `drawn.json`."""
    called = CalledReads.of(call_sets, skip_damaged=True)
    pool = Pool(quota)
    for reads in _ranked(called, listed_reads(region_reads), seed):
        pool.add(reads)
    drawn, files = pool.drawn(), sum(len(find_call_files([path])) for path in called.call_sets)
    record = DrawRecord(source="calls", budget=quota.bases, files=files, files_read=files, **drawn.figures())
    with atomic_folder(output, "draw", call_sets) as folder:
        rows = list(_index_rows(called, drawn))
        write_table(folder / "drawn.tsv", INDEX_COLUMNS, rows)
        (folder / "drawn.json").write_text(record.model_dump_json())
        to_cut = [] if drawn.method == "all" else called.call_sets
        _cut_down(call_sets, to_cut, {str(row[0]) for row in rows}, folder, threads)
    log.info("%s", record.sentence())


def follow_signal(call_sets: Sequence[Path], indexes: Sequence[Path], output: Path, threads: int) -> None:
    """For a sample whose reads were drawn from its signal, and are those of the `indexes`."""
    with atomic_folder(output, "draw", call_sets) as folder:
        _cut_down(call_sets, call_sets, listed_reads(indexes), folder, threads)


def _ranked(called: CalledReads, region_reads: Set[str], seed: int) -> Iterator[Reads]:
    count = 0
    # A part that does not name its parent is listed under its own name.
    forced = region_reads | {pod5_read_id(parent) for part, parent in called.parents.items() if part in region_reads}
    for block in batches(called.lengths(), 50_000):
        names, lengths = zip(*block, strict=True)
        reads = np.zeros(len(block), READ)
        reads["id"], reads["bases"], reads["number"] = pack_ids(names), lengths, count + np.arange(len(block))
        reads["rank"] = ranks_of(pack_ids(map(called.first_strand, names)) if called.pairs else reads["id"], seed)
        reads["forced"] = [pod5_read_id(name) in forced for name in names] if forced else False
        count += len(block)
        yield reads


def _index_rows(called: CalledReads, drawn: Drawn) -> Iterator[tuple[object, ...]]:
    chosen = {number: rest for number, *rest in drawn.reads[["number", "bases", "rank", "forced"]].tolist()}
    for number, read_id in enumerate(called.reads):
        if number in chosen:
            bases, rank, forced = chosen[number]
            yield read_id, 0, "", "", 0, bases, rank, CONSENSUS_ONLY if forced else EVERYTHING


def _cut_down(
    call_sets: Sequence[Path], to_cut: Sequence[Path], read_ids: Set[str], folder: Path, threads: int
) -> None:
    """Writes `calls.json`, which gives the folder of each set's drawn calls, or null where the set stays as it is.

    A set that is damaged, or has none of the reads, stays as it is, so that it fails alone when it is scored.
    """
    names = set(read_ids)
    names.update(part_name(read_id, number) for read_id in read_ids if to_cut for number in range(_MOST_PARTS))

    def is_drawn(read_id: str) -> bool:
        return (
            all(strand in names for strand in read_id.split(";")) or pod5_read_id(read_id) in names or read_id in names
        )

    def cut(task: tuple[Path, Path]) -> None:
        path, target = task
        if is_alignment_file(path):
            filter_alignments(path, target, lambda record: is_drawn(read_id_of(record)))
        else:
            filter_text(path, target, lambda title: bool(title.strip()) and is_drawn(read_id_in_title(title)))

    def cut_set(number: int) -> str | None:
        name = f"calls_{number}"
        with scratch_beside(folder / name) as scratch:
            (scratch / name).mkdir()
            try:
                files = [path for path in find_call_files([call_sets[number]]) if path.stat().st_size]
                tasks = [(path, scratch / name / f"{place:06d}_{path.name}") for place, path in enumerate(files)]
                for _ in track(map_processes(cut, tasks, max(1, min(threads, len(tasks)))), "Drawing", "files"):
                    pass
            except InputError as error:
                log.warning("Going on without a set of calls: %s", error)
                return None
            return (scratch / name).rename(folder / name).name if any((scratch / name).iterdir()) else None

    listing = [cut_set(number) if path in to_cut else None for number, path in enumerate(call_sets)]
    (folder / "calls.json").write_text(json.dumps(listing))
