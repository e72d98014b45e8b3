"""`poremark-demux`: a table of each read's barcode, found in its call or taken from what a lab already has."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from poremark.formats.calls import read_calls
from poremark.formats.results import table_writer
from poremark.reads.demux import END_WINDOW, Classifier
from poremark.reads.kits import load_kit
from poremark.reads.stated_barcodes import stated_barcodes
from poremark.support.disk_store import DiskStore
from poremark.support.outputs import atomic_file
from poremark.support.parallel import batches
from poremark.support.progress import track

log = logging.getLogger(__name__)


def demultiplex(
    reads: Sequence[Path], kit: str | None, output: Path, both_ends: bool = False, requests: Sequence[str] = ()
) -> None:
    """Without a kit, `reads` must already state the barcodes, and those of the `requests` may be aliases."""
    columns = ("start_distance", "end_distance", "lead") if kit else ()
    rows: Iterable[tuple[object, ...]] = _classify(reads, kit, both_ends) if kit else stated_barcodes(reads, requests)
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
