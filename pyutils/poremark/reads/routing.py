"""`poremark-route`: dividing a shard's list of reads, and its calls, by barcode. The signal stays where it is."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pysam

from poremark.formats.calls import read_id_of
from poremark.formats.results import table_rows, write_table
from poremark.reads.barcode_table import BarcodeTable, write_barcode_counts
from poremark.reads.index import INDEX_COLUMNS
from poremark.support.outputs import atomic_folder


def route_barcodes(index: Path, calls: Path, table: Path, wanted: Sequence[str], output: Path, run: str) -> None:
    """Divide a shard's list of reads, and its calls, by barcode.

    Each wanted barcode with reads gets a folder with its share of the index and calls, under the shard's name.
    `barcodes.json` gives those folders by barcode, and `counts/SHARD/` the number of reads with each barcode.
    """
    barcodes = BarcodeTable([table])
    rows: dict[str | None, list[dict[str, str]]] = {}
    for row in table_rows(index):
        rows.setdefault(barcodes.barcode_of(row["read_id"]), []).append(row)
    # A custom barcode's own name might not suit a folder.
    folders = {barcode: f"barcode_{number}" for number, barcode in enumerate(wanted) if barcode in rows}
    with atomic_folder(output, "route", [index, calls, table]) as folder:
        outputs = {barcode: folder / name / f"{index.stem}.bam" for barcode, name in folders.items()}
        for barcode, path in outputs.items():
            path.parent.mkdir()
            write_table(path.with_suffix(".tsv"), INDEX_COLUMNS, (row.values() for row in rows[barcode]))
        divide_calls(calls, barcodes.barcode_of, outputs)
        (folder / "counts").mkdir()
        write_barcode_counts(folder / "counts" / index.stem, run, Counter({key: len(own) for key, own in rows.items()}))
        (folder / "barcodes.json").write_text(json.dumps(folders))


def divide_calls(path: Path, destination_of: Callable[[str], str | None], outputs: Mapping[str, Path]) -> None:
    """Writes each record of a BAM file to the output, if any, for its read's destination."""
    with pysam.AlignmentFile(str(path), check_sq=False) as source, ExitStack() as files:
        writers = {
            destination: files.enter_context(
                pysam.AlignmentFile(str(output), "wb", template=source, format_options=["level=1"])
            )
            for destination, output in outputs.items()
        }
        for record in source.fetch(until_eof=True):
            if (destination := destination_of(read_id_of(record))) in writers:
                writers[destination].write(record)
