"""Reading basecalled reads from FASTQ, FASTA, SAM or BAM, compressed or not."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pysam
from numpy.typing import NDArray

from poremark.formats.discovery import find_files, format_suffix
from poremark.formats.text import read_records
from poremark.support.disk_store import SeenReads
from poremark.support.errors import InputError, reading

MAX_READ_BASES = 50_000_000
ALIGNMENT_SUFFIXES = (".bam", ".ubam", ".sam")
_SUFFIXES = (*ALIGNMENT_SUFFIXES, ".fastq", ".fq", ".fasta", ".fa", ".fna")
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MAX_QUALITY = 93
_LETTERS = b"ACGTNRYSWKMBDHV"
# htslib would print its own lines beside the one that names the file.
pysam.set_verbosity(0)


@dataclass(frozen=True)
class Moves:
    """Base i starts at signal sample `starts[i]`; the call ends at sample `end`."""

    starts: NDArray[np.int64]
    end: int


@dataclass(frozen=True)
class Call:
    """One record. `read_id` is that of the signal, so the parts of a split read share it while their names differ."""

    name: str
    read_id: str
    sequence: str
    qualities: NDArray[np.uint8] | None = None
    moves: Moves | None = None
    barcode: str | None = None

    @property
    def is_duplex(self) -> bool:
        return ";" in self.name and bool(re.fullmatch(f"{UUID};{UUID}", self.name))

    @property
    def strands(self) -> list[str]:
        """The IDs of the reads that it was called from."""
        return self.read_id.split(";") if self.is_duplex else [self.read_id]


def is_call_file(path: Path) -> bool:
    return format_suffix(path) in _SUFFIXES


def find_call_files(paths: Iterable[Path]) -> list[Path]:
    return find_files(paths, is_call_file, "FASTQ, FASTA or BAM")


def read_calls(paths: Iterable[Path], with_moves: bool = False) -> Iterator[Call]:
    """Every read once, as it was sequenced. A repeated name, or no read at all, is an error."""
    files = find_call_files(paths)
    seen = SeenReads()
    for path in files:
        for call in read_call_file(path, with_moves):
            seen.add(call.name, path)
            yield call
    if not seen.reads:
        raise InputError(f"{files[0]}: holds no reads")


def read_call_file(path: Path, with_moves: bool = False) -> Iterator[Call]:
    is_alignment = format_suffix(path) in ALIGNMENT_SUFFIXES
    with reading(path, "BAM or SAM" if is_alignment else "FASTQ or FASTA"):
        for call in _alignment_calls(path, with_moves) if is_alignment else _text_calls(path):
            if len(call.sequence) > MAX_READ_BASES:
                raise InputError(f"{path}: read {call.name} is longer than the limit of {MAX_READ_BASES:,} bases")
            if strange := call.sequence.encode().translate(None, _LETTERS):
                cause = "is RNA, which poremark does not score" if b"U" in strange else f"holds '{chr(strange[0])}'"
                raise InputError(f"{path}: read {call.name} {cause}")
            yield call


def _alignment_calls(path: Path, with_moves: bool) -> Iterator[Call]:
    with pysam.AlignmentFile(str(path), check_sq=False) as file:
        for record in file.fetch(until_eof=True):
            if record.is_secondary or record.is_supplementary:
                continue
            name = str(record.query_name)
            if "H" in (record.cigarstring or ""):
                raise InputError(
                    f"{path}: read {name} is hard-clipped, so part of it is lost; give the unaligned reads"
                )
            qualities = record.query_qualities
            direction = -1 if record.is_reverse else 1
            yield Call(
                name=name,
                read_id=read_id_of(record),
                sequence=record.get_forward_sequence() or "",
                qualities=None if qualities is None else np.frombuffer(qualities, np.uint8)[::direction],
                # Where a split read's part starts is stated against a trimmed signal, whose start is not stated.
                moves=_moves(record) if with_moves and record.has_tag("mv") and not record.has_tag("sp") else None,
                barcode=str(record.get_tag("BC")) if record.has_tag("BC") else None,
            )


def read_id_of(record: pysam.AlignedSegment) -> str:
    return str(record.get_tag("pi") if record.has_tag("pi") else record.query_name)


def _moves(record: pysam.AlignedSegment) -> Moves:
    table = np.asarray(record.get_tag("mv"))
    start = int(str(record.get_tag("ts"))) if record.has_tag("ts") else 0
    stride = int(table[0])
    return Moves(start + stride * np.flatnonzero(table[1:]), start + stride * (len(table) - 1))


def _text_calls(path: Path) -> Iterator[Call]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    def parse(first_line: str, lines: IO[str]) -> Iterator[Call]:
        if first_line.startswith(">"):
            for title, sequence in SimpleFastaParser(lines):
                yield _text_call(path, title, sequence, None)
        elif first_line:
            for title, sequence, letters in FastqGeneralIterator(lines):
                yield _text_call(path, title, sequence, np.frombuffer(letters.encode("ascii"), np.uint8) - 33)

    return read_records(path, parse, 3 * MAX_READ_BASES, f"a read is longer than the limit of {MAX_READ_BASES:,} bases")


def _text_call(path: Path, title: str, sequence: str, qualities: NDArray[np.uint8] | None) -> Call:
    if not title.strip():
        raise InputError(f"{path}: a read has no name")
    name = title.split()[0]
    if qualities is not None and qualities.max(initial=0) > _MAX_QUALITY:
        raise InputError(f"{path}: read {name} has a letter that is not a quality in its last line")
    parent = re.search(r"\s(?:parent_read_id=|pi:Z:)(\S+)", title)
    barcode = re.search(r"\s(?:barcode=|BC:Z:|SM:Z:(?=barcode))(\S+)", title)
    return Call(name, parent[1] if parent else name, sequence.upper(), qualities, None, barcode[1] if barcode else None)
