"""What a file of calls says about how it was made."""

from itertools import islice
from pathlib import Path

import pysam
from xopen import xopen

from poremark.formats.calls import ALIGNMENT_SUFFIXES
from poremark.formats.discovery import format_suffix
from poremark.support.errors import reading


def call_descriptions(path: Path, lines_searched: int) -> list[str]:
    """The descriptions of a BAM file's read groups, or the titles in the first lines of a FASTQ or FASTA file."""
    with reading(path, "FASTQ, FASTA or BAM"):
        if format_suffix(path) in ALIGNMENT_SUFFIXES:
            with pysam.AlignmentFile(str(path), check_sq=False) as file:
                return [group.get("DS", "") for group in file.header.to_dict().get("RG", [])]
        with xopen(path, "rt", encoding="utf-8-sig", threads=0) as lines:
            return [line for line in islice(lines, lines_searched) if line.startswith(("@", ">"))]
