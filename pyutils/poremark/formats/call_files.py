"""Finding and opening files of calls. Content tells the format, as `dorado basecaller > calls.fastq` writes BAM."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pysam
from xopen import xopen

from poremark.formats.discovery import SIDE_FILE_SUFFIXES, find_files, format_suffix, is_side_file
from poremark.formats.read_names import UUID
from poremark.support.errors import InputError, reading, warn_once

_ALIGNMENT_SUFFIXES = (".bam", ".ubam", ".sam", ".cram")
_FASTA_SUFFIXES = (".fasta", ".fa", ".fna")
_SUFFIXES = (*_ALIGNMENT_SUFFIXES, *_FASTA_SUFFIXES, ".fastq", ".fq")
_NEVER_CALLS = (".pod5", ".fast5", ".slow5", ".blow5", *SIDE_FILE_SUFFIXES)
_ALIGNMENT_START = re.compile(rb"BAM\x01|CRAM|@(HD|SQ|RG|PG|CO)\t")
_TEXT_START = re.compile(rf"@\S.*\n([ACGTUNacgtun]{{20}}|[ACGTUN]*\r?\n\+)|>.*{UUID}".encode())
_GENOME_START = re.compile(rf">(?!.*{UUID})".encode())
_MAY_HIDE_READS = re.compile(r"\.(sra|tar(\.\w+)?|tgz|7z|rar|lz4|spring|fas|fsa|f(ast)?q\.\w+)$|(?<!fastqc)\.zip$")
MINKNOW_FOLDER = re.compile(r"(bam|fastq)_(pass|fail)(_\w+)?")
# htslib would print its own lines beside the one that names the file.
pysam.set_verbosity(0)


def is_call_file(path: Path) -> bool:
    """Whether its extension, or else its content, is that of calls."""
    suffix = format_suffix(path)
    if suffix in _SUFFIXES or suffix in _NEVER_CALLS:
        return suffix in _SUFFIXES
    start = _start_of(path)
    return bool(_ALIGNMENT_START.match(start) or _TEXT_START.match(start))


def is_alignment_file(path: Path) -> bool:
    """Whether a file of calls is SAM, BAM or CRAM, and not FASTQ or FASTA."""
    start = _start_of(path)
    if _ALIGNMENT_START.match(start):
        return True
    return format_suffix(path) in _ALIGNMENT_SUFFIXES and not start.startswith((b"@", b">"))


def find_call_files(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the calls below the named folders. It warns of any other file that may hold reads."""
    paths = list(paths)
    files = find_files(paths, _is_call_file_or_warn, "FASTQ, FASTA, BAM or CRAM")
    return _without_genomes(files, named=set(paths))


def _is_call_file_or_warn(path: Path) -> bool:
    is_calls = is_call_file(path)
    if not is_calls and _MAY_HIDE_READS.search(path.name.lower()) and not is_side_file(path):
        warn_once(f"{path}: passed over; if it holds reads, unpack it or name it .fastq, .fasta or .bam.")
    return is_calls


def _without_genomes(files: list[Path], named: set[Path]) -> list[Path]:
    """A reference or assembly often lies in a folder of reads. Among other reads, FASTA needs read IDs to count."""
    fasta = {path for path in files if format_suffix(path) in _FASTA_SUFFIXES}
    without_ids = {path for path in fasta if _GENOME_START.match(_start_of(path))}
    genomes = without_ids - named if len(without_ids) < len(files) else set()
    for path in sorted(genomes):
        warn_once(f"{path}: passed over as a genome, because it is FASTA without read IDs.")
    # Of a read's two copies the first is kept, and only the other formats have qualities.
    return sorted((path for path in files if path not in genomes), key=fasta.__contains__)


@contextmanager
def open_alignments(path: Path) -> Iterator[pysam.AlignmentFile]:
    """A SAM, BAM or CRAM file, which gets the blame for whatever goes wrong inside the block."""
    with reading(path, "BAM, SAM or CRAM"), pysam.AlignmentFile(str(path), check_sq=False) as file:
        if file.is_cram:
            _require_cram_end(path, file.version)
        try:
            yield file
        except OSError as error:
            if not (file.is_cram and file.nreferences):
                raise
            raise InputError(
                f"{path}: this CRAM is damaged, or the genome that it was aligned to is no longer where its header "
                "says; convert it with 'samtools view -b -T GENOME'"
            ) from error


def _require_cram_end(path: Path, version: tuple[int, int]) -> None:
    """htslib takes a CRAM that was cut between two containers for a whole one."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 38))
        if version >= (2, 1) and b"EOF" not in file.read():
            raise InputError(f"{path}: the end of this CRAM is missing; it is truncated or still being written")


def _start_of(path: Path) -> bytes:
    """The first bytes once decompressed, or none if the file is damaged: whatever reads it whole will say so."""
    if path.is_file():
        with suppress(Exception), xopen(path, "rb", threads=0) as file:
            return file.read(4096)
    return b""
