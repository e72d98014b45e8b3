"""Copying some of the records in a file of calls, with their headers and tags unchanged."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import pysam
from xopen import xopen

from poremark.formats.call_files import open_alignments
from poremark.formats.calls import text_records


def filter_alignments(path: Path, target: Path, keep: Callable[[pysam.AlignedSegment], bool]) -> None:
    """Copy the chosen records of a SAM, BAM or CRAM file to `TARGET.bam`. If there are none, no file is left."""
    target, kept = target.with_name(f"{target.name}.bam"), 0
    with (
        open_alignments(path) as source,
        pysam.AlignmentFile(str(target), "wb", template=source, format_options=["level=1"]) as bam,
    ):
        for record in filter(keep, source.fetch(until_eof=True)):
            bam.write(record)
            kept += 1
    if not kept:
        target.unlink()


def filter_text(path: Path, target: Path, keep: Callable[[str], bool]) -> None:
    """Copy the records with chosen titles to `TARGET.fastq.gz` or `TARGET.fasta.gz`, if there are any."""
    records = (record for record in text_records(path) if keep(record[0]))
    if first := next(records, None):
        suffix = "fasta" if first[2] is None else "fastq"
        with xopen(target.with_name(f"{target.name}.{suffix}.gz"), "wt", compresslevel=1, threads=0) as file:
            for title, bases, letters in chain([first], records):
                file.write(f">{title}\n{bases}\n" if letters is None else f"@{title}\n{bases}\n+\n{letters}\n")
