"""`poremark-demux`: a table of each read's barcode, found in its call or taken from what a lab already has."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.formats.calls import read_calls
from poremark.formats.results import table_writer
from poremark.reads.demux import END_WINDOW, Classifier, PairClassifier
from poremark.reads.kits import kit_name, load_kit
from poremark.reads.stated_barcodes import stated_barcodes
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_file
from poremark.support.parallel import batches
from poremark.support.progress import track

log = logging.getLogger(__name__)

_FEW_READS = 10


def demultiplex(
    reads: Sequence[Path], kit: str | None, output: Path, both_ends: bool = False, requests: Sequence[str] = ()
) -> None:
    """Write a table of each read's barcode.

    Without a kit, `reads` must already state the barcodes, and those of the `requests` may be aliases.
    """
    columns = ("start_distance", "end_distance", "lead") if kit else ()
    rows: Iterable[tuple[object, ...]] = _classify(reads, kit, both_ends) if kit else stated_barcodes(reads, requests)
    counts: Counter[str] = Counter()
    with atomic_file(output, reads) as partial, table_writer(partial, ("read_id", "barcode", *columns)) as write_row:
        for row in rows:
            write_row(row)
            counts[str(row[1])] += 1
    log.info("%s", ", ".join(f"{barcode}: {counts[barcode]:,}" for barcode in sorted(counts)))


def _classify(reads: Sequence[Path], kit: str, both_ends: bool) -> Iterator[tuple[object, ...]]:
    barcodes, classified = load_kit(kit), 0
    classifier = (PairClassifier if barcodes.partners else Classifier)(barcodes, both_ends)
    for batch in batches(track(_calls_by_read(reads), "Demultiplexing", "reads"), classifier.batch_size):
        assignments = classifier.classify([parts for _, parts in batch])
        yield from ((read_id, *assignment) for (read_id, _), assignment in zip(batch, assignments, strict=True))
        classified += sum(assignment.barcode != UNCLASSIFIED for assignment in assignments)
    if not kit_name(kit) and classifier.discordant > max(2 * classified, _FEW_READS):
        raise InputError(
            f"{kit}: most reads have two different barcodes of it; if each sample has a pair, "
            "give each pair as two records, named as in sample1_F and sample1_R"
        )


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
