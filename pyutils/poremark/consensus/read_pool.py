"""Reads as external programs want them: one plain file, plain names, and an order that only the seed decides."""

import sqlite3
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pysam

from poremark.formats.calls import Call
from poremark.support.disk_store import DiskStore
from poremark.support.errors import writing
from poremark.support.seeding import stable_hash


@dataclass(frozen=True)
class ReadPool:
    """A FASTQ or FASTA file. `names` gives each read's name in it by the ID of its signal, or none if it was split."""

    path: Path
    names: DiskStore[str]

    def sequences(self) -> Iterator[tuple[str, str]]:
        with pysam.FastxFile(str(self.path)) as records:
            yield from ((str(record.name), str(record.sequence)) for record in records)

    def subset(self, names: Container[str], folder: Path) -> "ReadPool":
        path = folder / f"subset{self.path.suffix}"
        with pysam.FastxFile(str(self.path)) as records, path.open("w") as file:
            file.writelines(f"{record}\n" for record in records if record.name in names)
        return ReadPool(path, self.names)


@writing("the shuffled reads", sqlite3.OperationalError)
def pool_reads(calls: Iterable[Call], folder: Path, seed: int = 0) -> ReadPool:
    """Shuffles on disk. Qualities are kept only if every read has some, or Racon would weigh the others as nothing."""
    database_path = folder / "reads.sqlite"
    names: DiskStore[str] = DiskStore()
    with closing(sqlite3.connect(f"{database_path.absolute().as_uri()}?nolock=1", uri=True)) as database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE reads (rank, name, read_id, qualities, bases); CREATE INDEX shuffled ON reads (rank, name)"
        )
        database.executemany(
            "INSERT INTO reads VALUES (?, ?, ?, ?, ?)",
            (
                (stable_hash(seed, call.name), call.name, call.read_id, _quality_text(call), call.sequence)
                for call in calls
                if call.sequence
            ),
        )
        as_fasta = database.execute("SELECT 1 FROM reads WHERE qualities IS NULL LIMIT 1").fetchone()
        path = folder / ("reads.fasta" if as_fasta else "reads.fastq")
        rows = database.execute("SELECT read_id, bases, qualities FROM reads ORDER BY rank, name")
        with path.open("w") as file:
            for number, (read_id, bases, qualities) in enumerate(rows):
                name = f"read{number}"
                if names.add(read_id, name):
                    names.replace(read_id, "")
                file.write(f">{name}\n{bases}\n" if as_fasta else f"@{name}\n{bases}\n+\n{qualities}\n")
    database_path.unlink()
    return ReadPool(path, names)


def _quality_text(call: Call) -> str | None:
    if call.qualities is None or not call.qualities.any():
        return None
    return (call.qualities.clip(0, 93) + 33).tobytes().decode()
