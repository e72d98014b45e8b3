"""Writing calls as unaligned BAM or as FASTQ, with Dorado's tags."""

import array
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from xopen import xopen

from poremark import __version__
from poremark.formats.calls import Call, Moves
from poremark.formats.discovery import format_suffix
from poremark.support.errors import InputError

Tags = Sequence[tuple[str, Any, str | None]]
WriteCall = Callable[[Call, Tags], None]
ReadGroups = dict[str, Mapping[str, str]]


def check_call_extension(path: Path) -> None:
    if path.suffix.lower() != ".bam" and format_suffix(path) not in (".fastq", ".fq"):
        raise InputError(f"{path.name}: the output's name must end in .bam, .fastq or .fastq.gz")


@contextmanager
def call_writer(
    path: Path, read_groups: ReadGroups | None = None, note: str | None = None, threads: int = 1
) -> Iterator[WriteCall]:
    """A function that writes a call and its tags. The caller may add to `read_groups` until the block ends.

    A `note` goes into the description of every read group, or in FASTQ of every read.
    """
    check_call_extension(path)
    if path.suffix.lower() != ".bam":
        noted = [("DS", note, "Z")] if note else []
        with xopen(path, "wt", threads=0) as text:
            yield lambda call, tags: print(_fastq_record(call, [*tags, *noted]), file=text)
        return
    with pysam.AlignmentFile(str(path), "wb", header=_header({}), format_options=["level=1"], threads=threads) as bam:

        def write(call: Call, tags: Tags) -> None:
            bam.write(_bam_record(call, tags))

        yield write
    if note:
        groups = (read_groups or {"calls": {}}).items()
        read_groups = {name: {**group, "DS": f"{group.get('DS', '')} {note}".strip()} for name, group in groups}
    if read_groups:
        _replace_header(path, _header(read_groups))


def move_table_tags(moves: Moves, first_sample: int, stride: int) -> Tags:
    table = np.zeros(1 + (moves.end - first_sample) // stride, np.int8)
    table[0] = stride
    table[1 + (moves.starts - first_sample) // stride] = 1
    return [("mv", array.array("b", table.tobytes()), None)]


def _all_tags(call: Call, tags: Tags) -> Tags:
    return [*tags, ("pi", call.read_id, "Z")] if call.read_id != call.name else tags


def _fastq_record(call: Call, tags: Tags) -> str:
    comment = "".join(f"\t{tag}:{kind}:{value}" for tag, value, kind in _all_tags(call, tags) if kind)
    qualities = np.zeros(len(call.sequence), np.uint8) if call.qualities is None else call.qualities
    return f"@{call.name}{comment}\n{call.sequence}\n+\n{(qualities + 33).tobytes().decode()}"


def _bam_record(call: Call, tags: Tags) -> pysam.AlignedSegment:
    record = pysam.AlignedSegment()
    record.query_name, record.flag, record.query_sequence = call.name, 4, call.sequence
    if call.qualities is not None:
        record.query_qualities = array.array("B", call.qualities.tobytes())
    for tag, value, kind in _all_tags(call, tags):
        record.set_tag(tag, value, kind)  # type: ignore[arg-type]
    return record


def _header(read_groups: ReadGroups) -> pysam.AlignmentHeader:
    program = {"ID": "poremark", "PN": "poremark", "VN": __version__, "CL": " ".join(" ".join(sys.argv).split())}
    groups = [{"ID": name, **fields} for name, fields in read_groups.items()]
    return pysam.AlignmentHeader.from_dict({"HD": {"VN": "1.6", "SO": "unknown"}, "PG": [program], "RG": groups})


def _replace_header(path: Path, header: pysam.AlignmentHeader) -> None:
    """Runs are known only once all signal has been read. samtools swaps the header without recompressing records."""
    text, body = path.with_suffix(".header.sam"), path.rename(path.with_suffix(".records.bam"))
    text.write_text(str(header))
    pysam.cat("--no-PG", "-h", str(text), "-o", str(path), str(body), catch_stdout=False)
    text.unlink()
    body.unlink()
