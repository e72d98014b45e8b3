"""`poremark-route`: dealing one shard's reads, and their calls, out to named destinations."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pysam

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.formats.calls import read_id_of
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.read_names import pod5_read_id
from poremark.formats.results import table_rows, table_writer, write_summary, write_table
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.formats.split_reads import parts_among
from poremark.reads.manifest import TEST, TRAIN, VALIDATION, reads_with_fate
from poremark.support.disk_store import DiskStore
from poremark.support.outputs import atomic_folder
from poremark.support.progress import track

Destination = Callable[[SignalRead], str | None]
INDEX_COLUMNS = ("read_id", "samples", "chemistry", "file")


def index_row(read: SignalRead) -> tuple[object, ...]:
    return pod5_read_id(read.read_id), len(read.signal), str(read.run.chemistry), read.source.name


def by_fate(manifests: Sequence[Path]) -> Destination:
    """To `test` or `train`; validation reads go with the training reads."""
    folders: dict[str | None, str] = {TEST: TEST, TRAIN: TRAIN, VALIDATION: TRAIN}
    fates = reads_with_fate(manifests, TEST, TRAIN, VALIDATION)
    return lambda read: folders.get(fates.get(read.read_id))


def route_barcodes(
    signal: Sequence[Path], calls: Sequence[Path], table: Path, wanted: Sequence[str], output: Path, name: str, run: str
) -> None:
    """To `barcode_N`, for the Nth wanted barcode from 0, since a custom barcode's own name might not suit a folder.

    `counts/` gets the number of reads with each barcode, wanted or not.
    """
    folders = {barcode: f"barcode_{number}" for number, barcode in enumerate(wanted)}
    barcodes = DiskStore((row["read_id"], row["barcode"]) for row in table_rows(table))
    counts: Counter[str] = Counter()

    def by_barcode(read: SignalRead) -> str | None:
        stated = {barcodes[name] for name in _names_of(read.read_id, barcodes)} - {UNCLASSIFIED, ""}
        barcode = stated.pop() if len(stated) == 1 else UNCLASSIFIED
        counts[barcode] += 1
        return folders.get(barcode)

    route(signal, calls, by_barcode, output, name)
    with atomic_folder(output / "counts", "route") as folder:
        write_summary(folder, "barcodes", {"run": run, "shard": name, "counts": dict(sorted(counts.items()))})


def route_table(table: Path, indexes: Sequence[Path], output: Path) -> None:
    """For each shard's index, a file of the same name with the table's rows for that shard's reads."""
    rows = DiskStore((row["read_id"], json.dumps(list(row.values()))) for row in table_rows(table))
    columns = list(next(table_rows(table), ["read_id"]))
    with atomic_folder(output, "route", [table, *indexes]) as folder:
        for index in indexes:
            names = (name for row in table_rows(index) for name in _names_of(row["read_id"], rows))
            write_table(folder / index.name, columns, (json.loads(rows[name]) for name in names))


def _names_of(read_id: str, listed: DiskStore[str]) -> Iterable[str]:
    """A table made from Dorado's FASTQ lists a split read only under the names of its parts."""
    return [read_id] if read_id in listed else parts_among(listed, read_id)


def by_channel(groups: int) -> Destination:
    """Both strands of a duplex pair pass through one channel, so they stay together."""
    return lambda read: f"channels_{read.channel % groups:04d}"


def route(signal: Sequence[Path], calls: Sequence[Path], destination_of: Destination, output: Path, name: str) -> None:
    """Writes `DESTINATION/NAME.pod5` and `.tsv`, and `DESTINATION/NAME_N.bam` from each BAM file of calls."""
    destinations: DiskStore[str] = DiskStore()
    with atomic_folder(output, "route", [*signal, *calls]) as folder:
        with ExitStack() as files:
            writers = {}
            for read in track(read_signal(signal), "Dividing", "reads"):
                if (destination := destination_of(read)) is None:
                    continue
                if destination not in writers:
                    (folder / destination).mkdir()
                    shard = files.enter_context(Pod5Writer(folder / destination / f"{name}.pod5"))
                    writers[destination] = (
                        shard,
                        files.enter_context(table_writer(folder / destination / f"{name}.tsv", INDEX_COLUMNS)),
                    )
                writers[destination][0].write(read)
                writers[destination][1](index_row(read))
                destinations.add(read.read_id, destination)
        for number, path in enumerate(calls):
            _route_calls(path, destinations, {place: folder / place / f"{name}_{number}.bam" for place in writers})


def _route_calls(path: Path, destinations: DiskStore[str], outputs: Mapping[str, Path]) -> None:
    with pysam.AlignmentFile(str(path), check_sq=False) as source, ExitStack() as files:
        writers = {
            destination: files.enter_context(pysam.AlignmentFile(str(output), "wb", template=source))
            for destination, output in outputs.items()
        }
        for record in source.fetch(until_eof=True):
            if destination := destinations.get(read_id_of(record)):
                writers[destination].write(record)
