"""Writing calls as unaligned BAM or as FASTQ, with Dorado's tags."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from xopen import xopen

from poremark import __version__
from poremark.formats.calls import Call, Moves
from poremark.formats.discovery import format_suffix
from poremark.formats.unaligned_bam import END_OF_FILE, Tags, compressed, header_bytes, record_bytes
from poremark.support.errors import InputError
from poremark.support.outputs import scratch_beside

WriteCall = Callable[[Call, Tags], None]
ReadGroups = dict[str, Mapping[str, str]]
_BYTES_COMPRESSED_AT_ONCE = 1 << 20


def check_call_extension(path: Path) -> None:
    if not _is_bam(path) and format_suffix(path) not in (".fastq", ".fq"):
        raise InputError(f"{path.name}: the output's name must end in .bam, .fastq or .fastq.gz")


@contextmanager
def call_writer(path: Path, read_groups: ReadGroups | None = None, note: str | None = None) -> Iterator[WriteCall]:
    """A function that writes a call and its tags.

    A `note` goes into the description of every read group, or in FASTQ of every read.
    """
    check_call_extension(path)
    with scratch_beside(path) as scratch:
        with record_writer(scratch / path.name, note) as write:
            yield write
        join_records([scratch / path.name], path, read_groups or {}, note)


@contextmanager
def record_writer(path: Path, note: str | None) -> Iterator[WriteCall]:
    """A function that writes calls for `join_records`, without a header: the runs are not all known yet."""
    if not _is_bam(path):
        noted = [("DS", note, "Z")] if note else []
        with xopen(path, "wt", threads=0) as text:
            yield lambda call, tags: print(_fastq_record(call, [*tags, *noted]), file=text)
        return
    waiting = bytearray()
    with path.open("wb") as file:

        def write(call: Call, tags: Tags) -> None:
            waiting.extend(record_bytes(call.name, call.sequence, call.qualities, _all_tags(call, tags)))
            if len(waiting) >= _BYTES_COMPRESSED_AT_ONCE:
                file.write(compressed(waiting))
                waiting.clear()

        yield write
        file.write(compressed(waiting))


def join_records(parts: Sequence[Path], path: Path, read_groups: ReadGroups, note: str | None) -> None:
    """Make one file of those that `record_writer` wrote, and remove them."""
    with path.open("wb") as file:
        file.write(compressed(header_bytes(_header(read_groups, note))) if _is_bam(path) else b"")
        for part in parts:
            with part.open("rb") as records:
                shutil.copyfileobj(records, file)
            part.unlink()
        file.write(END_OF_FILE if _is_bam(path) else b"")


def _is_bam(path: Path) -> bool:
    return path.suffix.lower() == ".bam"


def move_table_tags(moves: Moves, first_sample: int, stride: int) -> Tags:
    table = np.zeros(1 + (moves.end - first_sample) // stride, np.int8)
    table[0] = stride
    table[1 + (moves.starts - first_sample) // stride] = 1
    return [("mv", table, None)]


def _all_tags(call: Call, tags: Tags) -> Tags:
    return [*tags, ("pi", call.read_id, "Z")] if call.read_id != call.name else tags


def _fastq_record(call: Call, tags: Tags) -> str:
    comment = "".join(f"\t{tag}:{kind}:{value}" for tag, value, kind in _all_tags(call, tags) if kind)
    qualities = np.zeros(len(call.sequence), np.uint8) if call.qualities is None else call.qualities
    return f"@{call.name}{comment}\n{call.sequence}\n+\n{(qualities + 33).tobytes().decode()}"


def _header(read_groups: ReadGroups, note: str | None) -> str:
    if note:
        groups = (read_groups or {"calls": {}}).items()
        read_groups = {name: {**group, "DS": f"{group.get('DS', '')} {note}".strip()} for name, group in groups}
    program = {"ID": "poremark", "PN": "poremark", "VN": __version__, "CL": " ".join(" ".join(sys.argv).split())}
    lines = [
        ("HD", {"VN": "1.6", "SO": "unknown"}),
        *(("RG", {"ID": name, **group}) for name, group in read_groups.items()),
    ]
    lines.append(("PG", program))
    return "".join(
        f"@{kind}" + "".join(f"\t{key}:{value}" for key, value in fields.items()) + "\n" for kind, fields in lines
    )
