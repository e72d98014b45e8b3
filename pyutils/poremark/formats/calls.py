"""Reading basecalled reads from FASTQ, FASTA, SAM, BAM or CRAM, compressed or not."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pysam
from numpy.typing import NDArray

from poremark.formats.barcode_tags import BarcodeTags, StatedBarcode, barcode_name, stated_barcode
from poremark.formats.call_files import find_call_files, is_alignment_file, open_alignments
from poremark.formats.read_names import UUID, read_id_in, sequencer_name
from poremark.formats.text import fastq_records, read_records
from poremark.support.disk_store import DiskStore, SeenReads
from poremark.support.errors import InputError, reading, require_file, warn_once

MAX_READ_BASES = 50_000_000
_MAX_QUALITY = 93
_LETTERS = b"ACGTNRYSWKMBDHV"
_TITLE_FIELD = re.compile(r"[ \t](barcode|barcode_alias|BC|SM|al|RG)(?:=|:Z:)(\S+)")
_PORECHOP_NUMBER = re.compile(r"_\d+(?= |$)")
# More odd records than both of these are a fault of the file, and leaving them out could change a result.
_MAX_ODD_RECORDS, _MAX_ODD_SHARE = 10, 0.001


@dataclass(frozen=True)
class Moves:
    """Where the bases of a call lie in the signal.

    Base i starts at signal sample `starts[i]`; the call ends at sample `end`.
    """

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
    alias: str | None = None

    @property
    def is_duplex(self) -> bool:
        return ";" in self.name and bool(re.search(f"{UUID};{UUID}", self.name))

    @property
    def strands(self) -> list[str]:
        """The IDs of the reads that it was called from."""
        return self.read_id.split(";") if self.is_duplex else [self.read_id]


@dataclass
class Tally:
    """What one pass over calls has met, and what it has left out."""

    records: int = 0
    odd_records: int = 0
    copies: int = 0
    empty_files: int = 0
    first_oddity: str = ""

    def count_odd(self, problem: str) -> None:
        self.odd_records += 1
        self.first_oddity = self.first_oddity or problem
        if self.odd_records > max(100 * _MAX_ODD_RECORDS, self.records / 2):
            self.finish()

    def finish(self) -> None:
        """Refuses calls of which too many are odd, and otherwise says what was left out."""
        odd = self.odd_records
        if odd > max(_MAX_ODD_RECORDS, _MAX_ODD_SHARE * self.records) or 2 * odd >= self.records > 0:
            raise InputError(self.first_oddity + (f" (one of {odd:,} such records)" if odd > 1 else ""))
        if odd:
            warn_once(f"Left out {odd:,} of {self.records:,} records as unusable. The first: {self.first_oddity}.")
        if self.copies:
            warn_once(f"Passed over {self.copies:,} identical copies of reads that were given more than once.")
        if self.empty_files:
            warn_once(f"{self.empty_files:,} of the files of calls hold no reads.")


class _ReadVersions:
    """Keeps a read from counting twice because one file has it whole, and another has what a trimmer made of it."""

    def __init__(self, files: Sequence[Path], seen: SeenReads) -> None:
        self._has_several_files, self._seen = len(files) > 1, seen
        self._renamed_in: DiskStore[str] = DiskStore()

    def require_one(self, call: Call, path: Path) -> None:
        if not self._has_several_files or call.read_id not in call.name:
            return
        other: object
        if call.name == call.read_id:
            other = self._renamed_in.get(call.name) if self._renamed_in else None
        else:
            self._renamed_in.add(call.read_id, str(path))
            other = self._seen.file_of(call.read_id)
        # A copy of a whole file, with both a read and its further parts, is no second version.
        if other and str(other) != str(path) and call.name not in self._seen.reads:
            raise InputError(f"{path}: read {call.read_id} is also in {other} under another name; give each read once")


def read_calls(paths: Iterable[Path], with_moves: bool = False, tally: Tally | None = None) -> Iterator[Call]:
    """Every read once, as it was sequenced, even where MinKNOW has written it both as BAM and as FASTQ.

    Copies, empty files and a few odd records are left out and counted. Many odd records, or no read, are an error.
    """
    files, tally, seen = find_call_files(paths), tally or Tally(), SeenReads()
    versions = _ReadVersions(files, seen)
    for path in files:
        records_before = tally.records
        for call in _usable_calls(path, with_moves, tally) if path.stat().st_size else ():
            try:
                versions.require_one(call, path)
                is_new = seen.is_new(call.name, path, zlib.crc32(call.sequence.encode()))
            except InputError as error:
                tally.count_odd(str(error))
                continue
            if is_new:
                yield call
        tally.empty_files += tally.records == records_before
    if not tally.records:
        require_file(files[0])
        raise InputError(f"{files[0]}: holds no reads")
    tally.copies = seen.copies
    tally.finish()


def read_call_file(path: Path, with_moves: bool = False) -> Iterator[Call]:
    """One file's calls, whether or not their names repeat."""
    tally = Tally()
    yield from _usable_calls(path, with_moves, tally)
    tally.finish()


def read_id_of(record: pysam.AlignedSegment) -> str:
    return read_id_in(_tag(record, "pi") or str(record.query_name))


def read_id_in_title(title: str) -> str:
    parent = re.search(r"[ \t](?:parent_read_id=|pi:Z:)(\S+)", title)
    return read_id_in(parent[1] if parent else sequencer_name(title))


def barcode_in_record(record: pysam.AlignedSegment, groups: dict[str, BarcodeTags]) -> StatedBarcode:
    group_id = _tag(record, "RG")
    tags = BarcodeTags(_tag(record, "BC"), _tag(record, "SM"), _tag(record, "al"))
    return stated_barcode(tags, group_id, groups.get(group_id))


def read_group_barcodes(file: pysam.AlignmentFile) -> dict[str, BarcodeTags]:
    groups = file.header.to_dict().get("RG", [])
    return {group["ID"]: BarcodeTags(*(group.get(tag, "") for tag in ("BC", "SM", "al"))) for group in groups}


def barcode_in_title(title: str) -> StatedBarcode:
    fields = dict(_TITLE_FIELD.findall(title))
    # MinKNOW and Guppy write `barcode=`, which is never an alias.
    barcode = barcode_name(fields["barcode"]) if "barcode" in fields else ""
    alias = fields.get("al") or fields.get("barcode_alias", "")
    tags = BarcodeTags(fields.get("BC", barcode), barcode or fields.get("SM", ""), alias)
    return stated_barcode(tags, fields.get("RG", ""))


def text_records(path: Path) -> Iterator[tuple[str, str, str | None]]:
    """The title, bases and quality letters of each record in a FASTQ or FASTA file, as they stand."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def parse(first_line: str, lines: IO[str]) -> Iterator[tuple[str, str, str | None]]:
        if first_line.startswith(">"):
            yield from ((title, sequence, None) for title, sequence in SimpleFastaParser(lines))
        else:
            yield from fastq_records(lines)

    too_long = f"a read is longer than the limit of {MAX_READ_BASES:,} bases"
    with reading(path, "FASTQ or FASTA"):
        yield from read_records(path, parse, 3 * MAX_READ_BASES, too_long)


def _usable_calls(path: Path, with_moves: bool, tally: Tally) -> Iterator[Call]:
    """Each reader yields a call, or what is wrong with its record."""
    reader = partial(_alignment_calls, with_moves=with_moves) if is_alignment_file(path) else _text_calls
    for call in reader(path):
        tally.records += 1
        if isinstance(call, str):
            tally.count_odd(f"{path}: {call}")
        elif len(call.sequence) > MAX_READ_BASES:
            raise InputError(f"{path}: read {call.name} is longer than the limit of {MAX_READ_BASES:,} bases")
        elif strange := call.sequence.encode().translate(None, _LETTERS):
            cause = "is RNA, which poremark does not score" if b"U" in strange else f"holds '{chr(strange[0])}'"
            tally.count_odd(f"{path}: read {call.name} {cause}")
        else:
            yield call


def _alignment_calls(path: Path, with_moves: bool) -> Iterator[Call | str]:
    with open_alignments(path) as file:
        groups = read_group_barcodes(file)
        for record in file.fetch(until_eof=True):
            if record.is_secondary or record.is_supplementary:
                continue
            name = str(record.query_name)
            if "H" in (record.cigarstring or ""):
                yield f"read {name} is hard-clipped, so part of it is lost; give the unaligned reads"
                continue
            letters, direction = record.query_qualities, -1 if record.is_reverse else 1
            qualities = None if letters is None else np.frombuffer(letters, np.uint8)[::direction]
            sequence, moves = record.get_forward_sequence() or "", _moves(record) if with_moves else None
            yield Call(name, read_id_of(record), sequence, qualities, moves, *barcode_in_record(record, groups))


def _tag(record: pysam.AlignedSegment, name: str) -> str:
    return str(record.get_tag(name)) if record.has_tag(name) else ""


def _moves(record: pysam.AlignedSegment) -> Moves | None:
    """None unless the record has a move table that fits its bases."""
    # Where a split read's part starts is stated against a trimmed signal, whose start is not stated.
    if not record.has_tag("mv") or record.has_tag("sp"):
        return None
    table = np.atleast_1d(record.get_tag("mv"))
    steps = np.flatnonzero(table[1:])
    if not 0 < len(steps) == record.query_length:
        return None
    # minimap2 may have added a `ts` of its own, which is a letter.
    start = next((value for tag, value, *_ in record.get_tags() if tag == "ts" and isinstance(value, int)), 0)
    stride = int(table[0])
    return Moves(start + stride * steps, start + stride * (len(table) - 1))


def _text_calls(path: Path) -> Iterator[Call | str]:
    last_title, last_name, part = "", "", 1
    for title, sequence, letters in text_records(path):
        if not title.strip():
            yield "a read has no name"
            continue
        name = sequencer_name(title)
        part = part + 1 if name == last_name and _are_porechop_parts(title, last_title) else 1
        last_title, last_name = title, name
        qualities = None if letters is None else np.frombuffer(letters.encode(), np.uint8) - 33
        if qualities is not None and (len(qualities) != len(sequence) or qualities.max(initial=0) > _MAX_QUALITY):
            yield f"read {name} does not have one quality for each base"
            continue
        name += f"_{part}" if part > 1 else ""
        yield Call(name, read_id_in_title(title), sequence.upper(), qualities, None, *barcode_in_title(title))


def _are_porechop_parts(title: str, other: str) -> bool:
    """Porechop numbers a part at the title's first space or at its end, which misses the name if tabs follow it."""
    return title != other and _PORECHOP_NUMBER.sub("", title) == _PORECHOP_NUMBER.sub("", other)
