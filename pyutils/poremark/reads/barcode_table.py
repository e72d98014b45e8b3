"""Looking up a signal read's barcode in the tables that `poremark-demux` writes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from poremark.formats.barcode_tags import UNCLASSIFIED
from poremark.formats.read_names import pod5_read_id
from poremark.formats.results import table_rows, write_summary
from poremark.formats.split_reads import parts_among
from poremark.support.disk_store import DiskStore


class BarcodeTable:
    """Each read's barcode, kept on disk.

    A `partial` table covers only some of the run, and says nothing of the other reads.
    """

    def __init__(self, tables: Sequence[Path], partial: bool = False) -> None:
        rows = (row for table in tables for row in table_rows(table))
        self._barcodes = DiskStore((pod5_read_id(row["read_id"]), row["barcode"]) for row in rows)
        self._partial = partial

    def barcode_of(self, read_id: str) -> str | None:
        """The read's barcode, or `unclassified`. It is None only for a read that a partial table lacks."""
        if (barcode := self._barcodes.get(read_id)) is not None:
            return barcode or UNCLASSIFIED
        if self._partial:
            return None
        # A table made from Dorado's FASTQ lists a split read only under the names of its parts.
        stated = {self._barcodes[part] for part in parts_among(self._barcodes, read_id)} - {UNCLASSIFIED, ""}
        return stated.pop() if len(stated) == 1 else UNCLASSIFIED


def write_barcode_counts(folder: Path, run: str, counts: Counter[str | None]) -> None:
    """A result folder with the number of reads that have each barcode, wanted or not."""
    folder.mkdir()
    known = {barcode: counts[barcode] for barcode in sorted(filter(None, counts))}
    write_summary(folder, "barcodes", {"run": run, "shard": folder.name, "counts": known})
