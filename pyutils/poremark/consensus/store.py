"""Read segments on disk, sorted by window, so that memory does not grow with the reads or the genome."""

import io
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.consensus.belonging import Block
from poremark.consensus.pools import Pool, pool_segments
from poremark.consensus.segments import Segment
from poremark.support.errors import reading, writing

_BLOCKS_FILE = "blocks"
# Far more than a window uses, so that a shallow amplicon is still seen beside a deep one.
_MOST_SEGMENTS = 5_000


def _slots(count: int) -> str:
    return ", ".join("?" * count)


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # Each file has one writer and is never changed afterwards, and locks fail on some cluster file systems.
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}&nolock=1", uri=True)
    connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -100000")
    return connection


class SegmentWriter:
    """Writes `part_N.sqlite` files, each holding the windows of `part_bases` of the genome.

    Until it is closed it also keeps the alignments' blocks, from which foreign reads are found.
    """

    def __init__(self, folder: Path, part_bases: int) -> None:
        self._folder, self._part_bases = folder, part_bases
        self._parts: dict[int, sqlite3.Connection] = {}
        self._blocks = _connect(folder / _BLOCKS_FILE, "rwc")
        self._blocks.execute(f"CREATE TABLE blocks (contig, {', '.join(Block._fields)})")

    @writing("the read segments", sqlite3.OperationalError)
    def add(self, segments: Iterable[Segment], blocks: Iterable[tuple[str, Block]]) -> None:
        for number, members in groupby(segments, lambda segment: segment.anchor // self._part_bases):
            self._part(number).executemany(f"INSERT INTO segments VALUES ({_slots(len(Segment._fields))})", members)
        rows = ((contig, *block) for contig, block in blocks)
        self._blocks.executemany(f"INSERT INTO blocks VALUES ({_slots(1 + len(Block._fields))})", rows)

    def blocks_by_contig(self) -> Iterator[tuple[str, Iterator[tuple[int, ...]]]]:
        with writing("the read segments", sqlite3.OperationalError):
            self._blocks.execute("CREATE INDEX by_contig ON blocks (contig)")
        for contig, rows in groupby(self._blocks.execute("SELECT * FROM blocks ORDER BY contig"), lambda row: row[0]):
            yield contig, (row[1:] for row in rows)

    def pools_at(self, anchor: int) -> list[Pool]:
        part = self._parts.get(anchor // self._part_bases)
        return _pools(part, anchor, min_depth=1) if part else []

    @writing("the read segments", sqlite3.OperationalError)
    def remove(self, alignments: set[int]) -> None:
        for part in self._parts.values() if alignments else ():
            part.create_function("is_removed", 1, alignments.__contains__)
            part.execute("DELETE FROM segments WHERE is_removed(alignment)")

    @writing("the read segments", sqlite3.OperationalError)
    def close(self) -> list[Path]:
        """Gives the parts in order; there is always at least one."""
        self._blocks.close()
        (self._folder / _BLOCKS_FILE).unlink()
        self._part(min(self._parts, default=0))
        for part in self._parts.values():
            part.commit()
            part.close()
        return [self._path(number) for number in sorted(self._parts)]

    def _path(self, number: int) -> Path:
        return self._folder / f"part_{number:05d}.sqlite"

    def _part(self, number: int) -> sqlite3.Connection:
        if number not in self._parts:
            self._parts[number] = _connect(self._path(number), "rwc")
            self._parts[number].executescript(
                f"PRAGMA cache_size = -4000; CREATE TABLE segments ({', '.join(Segment._fields)});"
                "CREATE INDEX by_window ON segments (anchor, rank); CREATE TABLE error_model (array)"
            )
        return self._parts[number]


def segment_counts(part: Path) -> dict[int, int]:
    """For each anchor, in order. Only where reads are long is this their depth."""
    with reading(part, "read segments"), closing(_connect(part, "ro")) as database:
        return dict(database.execute("SELECT anchor, count(*) FROM segments GROUP BY anchor ORDER BY anchor"))


def read_pools(part: Path, anchors: Iterable[int], min_depth: int) -> Iterator[list[Pool]]:
    """The pools of each anchor."""
    with closing(_connect(part, "ro")) as database:
        yield from (_pools(database, anchor, min_depth) for anchor in anchors)


def read_segments(part: Path, anchors: Iterable[int]) -> Iterator[list[Segment]]:
    """The segments of each anchor, by rank."""
    with closing(_connect(part, "ro")) as database:
        yield from (_segments(database, anchor) for anchor in anchors)


def _segments(database: sqlite3.Connection, anchor: int) -> list[Segment]:
    query = "SELECT * FROM segments WHERE anchor = ? ORDER BY rank, alignment, bases, first LIMIT ?"
    return [Segment(*row) for row in database.execute(query, (anchor, _MOST_SEGMENTS))]


def _pools(database: sqlite3.Connection, anchor: int, min_depth: int) -> list[Pool]:
    segments = _segments(database, anchor)
    return list(pool_segments(segments, min_depth)) if segments else []


@writing("the read segments", sqlite3.OperationalError)
def save_error_model(part: Path, model: NDArray[np.float32]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, model)
    with closing(_connect(part, "rw")) as database, database:
        database.execute("INSERT INTO error_model VALUES (?)", (buffer.getvalue(),))


def load_error_model(part: Path) -> NDArray[np.float32]:
    with reading(part, "read segments"), closing(_connect(part, "ro")) as database:
        return np.load(io.BytesIO(database.execute("SELECT array FROM error_model").fetchone()[0]))
