"""Checked, filtered copies of the reads for an assembler, which is fussy about formats and file names."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from poremark.formats.calls import Call, read_call_file
from poremark.support.errors import InputError
from poremark.support.quality import ERROR_RATE, phred

log = logging.getLogger(__name__)

MIN_HIFI_LENGTH = 1000
MIN_HIFI_QUALITY = 23
# Unicycler refuses short reads without qualities.
_ASSUMED_QUALITY = b"?"


@dataclass
class ReadCounts:
    reads: int = 0
    too_short: int = 0
    low_quality: int = 0
    without_qualities: int = 0
    kept_reads: int = 0
    kept_bases: int = 0


def copy_hifi(source: Path, destination: Path) -> ReadCounts:
    counts = _copy(source, destination, _fasta_record, MIN_HIFI_LENGTH, MIN_HIFI_QUALITY)
    if not counts.kept_reads:
        raise InputError(
            f"{source}: none of its {counts.reads:,} reads has {MIN_HIFI_LENGTH:,} bases and Q{MIN_HIFI_QUALITY} "
            f"({counts.too_short:,} are too short, {counts.low_quality:,} too poor); are these HiFi reads?"
        )
    if counts.without_qualities:
        log.warning(
            "%s: %d reads have no qualities and are filtered by length alone.", source, counts.without_qualities
        )
    return counts


def copy_pairs(sources: tuple[Path, Path], destinations: tuple[Path, Path]) -> tuple[ReadCounts, ReadCounts]:
    """Nothing is dropped, since mates are matched by their place in the files."""
    first, second = map(copy_all, sources, destinations)
    if sources[0].samefile(sources[1]):
        raise InputError(f"{sources[0]}: is given as both mates; --illumina-1 and --illumina-2 need a file each")
    if first.reads != second.reads:
        raise InputError(
            f"{sources[0]} has {first.reads:,} reads but {sources[1]} has {second.reads:,}; they must hold pairs"
        )
    return first, second


def copy_all(source: Path, destination: Path) -> ReadCounts:
    return _copy(source, destination, _fastq_record)


def _copy(
    source: Path, destination: Path, record: Callable[[Call], bytes], min_length: int = 0, min_quality: int = 0
) -> ReadCounts:
    counts = ReadCounts()
    with destination.open("wb") as file:
        for call in read_call_file(source):
            counts.reads += 1
            if len(call.sequence) < min_length:
                counts.too_short += 1
            elif min_quality and _is_poorer_than(call, min_quality):
                counts.low_quality += 1
            else:
                counts.without_qualities += call.qualities is None
                counts.kept_reads += 1
                counts.kept_bases += len(call.sequence)
                file.write(record(call))
    if not counts.reads:
        raise InputError(f"{source}: holds no reads")
    return counts


def _is_poorer_than(call: Call, quality: int) -> bool:
    # Rounded, so that a read whose every base has exactly this quality passes.
    return call.qualities is not None and round(phred(float(ERROR_RATE[call.qualities].mean())), 6) < quality


def _fasta_record(call: Call) -> bytes:
    return f">{call.name}\n{call.sequence}\n".encode()


def _fastq_record(call: Call) -> bytes:
    # Some assemblers lose their place at a read that trimming has left empty.
    sequence = call.sequence or "N"
    if call.qualities is None or not call.sequence:
        letters = _ASSUMED_QUALITY * len(sequence)
    else:
        letters = (call.qualities + 33).tobytes()
    return f"@{call.name}\n{sequence}\n+\n".encode() + letters + b"\n"
