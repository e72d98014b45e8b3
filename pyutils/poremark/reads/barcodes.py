"""`poremark-demux`: a table of each read's barcode, found in its call or taken from what a lab already has."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO

from poremark.formats.calls import is_call_file, read_calls
from poremark.formats.results import table_writer
from poremark.formats.sheets import MAX_SHEET_BYTES, column_key
from poremark.formats.text import read_records
from poremark.reads.demux import END_WINDOW, Classifier
from poremark.reads.kits import UNCLASSIFIED, barcode_name, load_kit
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError, reading
from poremark.support.outputs import atomic_file
from poremark.support.parallel import batches
from poremark.support.progress import track

log = logging.getLogger(__name__)

# poremark's own, Dorado's and MinKNOW's summaries, and Deepbinner's table.
_BARCODE_COLUMNS = ("barcode", "barcode_arrangement", "barcode_call")
_DISPUTED = ""


def demultiplex(reads: Sequence[Path], kit: str | None, output: Path, both_ends: bool = False) -> None:
    """Without a kit, `reads` must already state the barcodes."""
    columns = ("start_distance", "end_distance", "lead") if kit else ()
    rows: Iterable[tuple[object, ...]] = _classify(reads, kit, both_ends) if kit else stated_barcodes(reads)
    counts: Counter[str] = Counter()
    with atomic_file(output, reads) as partial, table_writer(partial, ("read_id", "barcode", *columns)) as write_row:
        for row in rows:
            write_row(row)
            counts[str(row[1])] += 1
    log.info("%s", ", ".join(f"{barcode}: {counts[barcode]:,}" for barcode in sorted(counts)))


def _classify(reads: Sequence[Path], kit: str, both_ends: bool) -> Iterator[tuple[object, ...]]:
    classifier = Classifier(load_kit(kit), both_ends)
    for batch in batches(track(_calls_by_read(reads), "Demultiplexing", "reads"), classifier.batch_size):
        assignments = classifier.classify([parts for _, parts in batch])
        yield from ((read_id, *assignment) for (read_id, _), assignment in zip(batch, assignments, strict=True))


def _calls_by_read(reads: Sequence[Path]) -> Iterator[tuple[str, list[str]]]:
    """The parts of a split read may lie anywhere in the files, so their ends wait until all has been read."""
    split_reads: DiskStore[str] = DiskStore()
    for call in read_calls(reads):
        if call.is_duplex:
            continue
        if call.read_id == call.name:
            yield call.read_id, [call.sequence]
        else:
            split_reads.extend(call.read_id, f"{call.sequence[:END_WINDOW]}{call.sequence[END_WINDOW:][-END_WINDOW:]},")
    yield from ((read_id, ends.split(",")[:-1]) for read_id, ends in split_reads.items())


def stated_barcodes(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """From tables, or from calls with `BC` tags. A split read has the barcode that its classified parts agree on."""
    found: DiskStore[str] = DiskStore()
    normalised = cache(barcode_name)
    for path in paths:
        pairs: Iterable[tuple[str, str]] = _table_barcodes(path)
        if path.is_dir() or is_call_file(path):
            pairs = ((call.read_id, call.barcode or "") for call in read_calls([path]) if not call.is_duplex)
        for read_id, stated in track(pairs, "Reading barcodes", "reads"):
            barcode = normalised(stated)
            earlier = found.add(read_id, barcode)
            if earlier not in (None, barcode) and barcode != UNCLASSIFIED:
                found.replace(read_id, barcode if earlier == UNCLASSIFIED else _DISPUTED)
    if all(barcode == UNCLASSIFIED for _, barcode in found.items()):
        raise InputError(f"{paths[0]}: states no barcode for any read; give the kit to find them in the calls")
    return ((read_id, UNCLASSIFIED if barcode == _DISPUTED else barcode) for read_id, barcode in found.items())


def _table_barcodes(path: Path) -> Iterator[tuple[str, str]]:
    def parse(_first_line: str, lines: IO[str]) -> Iterator[tuple[str, str]]:
        header = next((line for line in lines if re.search(r"\bread[ _]id\b", line, re.IGNORECASE)), "")
        separator = max("\t,;", key=header.count)
        columns = [column_key(title) for title in next(csv.reader([header], delimiter=separator), [])]
        barcode_column = next((name for name in reversed(_BARCODE_COLUMNS) if name in columns), None)
        if "read_id" not in columns or not barcode_column:
            raise InputError(f"{path}: needs a read_id column and one of {', '.join(_BARCODE_COLUMNS)}")
        for row in csv.DictReader(lines, columns, delimiter=separator):
            if read_id := (row["read_id"] or "").strip():
                parent = (row.get("parent_read_id") or "").strip()
                yield parent if parent not in ("", "-") else read_id, (row[barcode_column] or "").strip()

    with reading(path, "a table of barcodes"):
        yield from read_records(path, parse, MAX_SHEET_BYTES, f"has no row of reads within {MAX_SHEET_BYTES:,} bytes")
