"""Opening sequence files as text."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TypeVar

from xopen import xopen

from poremark.support.errors import InputError

Record = TypeVar("Record")
_BLOCK_BYTES = 1 << 16


class _Meter(io.RawIOBase):
    """Counts the bytes that pass, so that an endless record is refused before it fills the memory."""

    def __init__(self, file: IO[bytes], most: int, refusal: str) -> None:
        self._file, self._most, self._refusal, self.used = file, most, refusal, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        self.used += len(block)
        if self.used > self._most:
            raise InputError(self._refusal)
        buffer[: len(block)] = block
        return len(block)


def read_records(
    path: Path, parse: Callable[[str, IO[str]], Iterator[Record]], most_bytes: int, too_long: str
) -> Iterator[Record]:
    """Parse a text file, compressed or not, and refuse any record of more than `most_bytes`.

    `parse` gets the first line that is not blank, which tells the format, and the file positioned at that line.
    """

    @contextmanager
    def metered() -> Iterator[tuple[_Meter, IO[str]]]:
        with xopen(path, "rb", threads=0) as file:
            meter = _Meter(file, most_bytes, f"{path}: {too_long}")
            yield (
                meter,
                io.TextIOWrapper(io.BufferedReader(meter, _BLOCK_BYTES), encoding="utf-8-sig", errors="replace"),
            )

    with metered() as (_, lines):
        blank_lines, first_line = next(((number, line) for number, line in enumerate(lines) if line.strip()), (0, ""))
    with metered() as (meter, lines):
        for _line in range(blank_lines):
            lines.readline()
        for record in parse(first_line, lines):
            meter.used = 0
            yield record


def fastq_records(lines: IO[str]) -> Iterator[tuple[str, str, str]]:
    """Titles, bases and quality letters. Unlike Biopython, it goes on past a record whose two lengths differ."""
    for title in filter(str.strip, lines):
        if not title.startswith("@"):
            raise ValueError(f"a record starts with '{title[:20].strip()}' and not with '@'")
        rows = list(takewhile(lambda line: not line.startswith("+"), lines))
        sequence = "".join(map(str.strip, rows))
        line = next(lines, "")
        letters = line.strip()
        while len(rows) > 1 and len(letters) < len(sequence) and (line := next(lines, "")):
            letters += line.strip()
        if (len(letters) < len(sequence) and not line.endswith("\n")) or (not rows and not line):
            raise ValueError("the last record is incomplete")
        yield title[1:].rstrip(), sequence, letters
