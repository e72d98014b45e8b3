"""Bookkeeping that lives on disk, so that memory does not grow with the number of reads or errors."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from poremark.support.errors import InputError

Value = TypeVar("Value", int, str, bytes)


class DiskStore(Generic[Value]):
    """Values by key, which iterate in the order of the keys. A forked worker must not use its parent's."""

    def __init__(self, items: Iterable[tuple[str, Value]] = ()) -> None:
        # A database without a name spills into the temporary folder once it outgrows its cache, and leaves no file.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;"
            "CREATE TABLE entries (key PRIMARY KEY, value) WITHOUT ROWID"
        )
        self._count = 0
        for key, value in items:
            self.add(key, value)

    def add(self, key: str, value: Value) -> Value | None:
        """Stores the value if the key is new. Otherwise it changes nothing, and gives the stored value."""
        if not self._run("INSERT OR IGNORE INTO entries VALUES (?, ?)", key, value).rowcount:
            return self.get(key)
        self._count += 1
        return None

    def replace(self, key: str, value: Value) -> None:
        self._run("UPDATE entries SET value = ? WHERE key = ?", value, key)

    def extend(self, key: str, value: Value) -> None:
        """Adds the value to whatever the key holds."""
        if (earlier := self.add(key, value)) is not None:
            self.replace(key, earlier + value)

    def get(self, key: str) -> Value | None:
        row = self._run("SELECT value FROM entries WHERE key = ?", key).fetchone()
        return row[0] if row else None

    def __getitem__(self, key: str) -> Value:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def items(self) -> Iterator[tuple[str, Value]]:
        yield from self._run("SELECT key, value FROM entries ORDER BY key")

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.items())

    def __contains__(self, key: object) -> bool:
        return self.get(str(key)) is not None

    def __len__(self) -> int:
        return self._count

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise OSError(
                f"a temporary file could not be written; set TMPDIR to a folder with room ({error})"
            ) from error


class SeenReads:
    """The reads met so far, so that each is used once."""

    def __init__(self) -> None:
        self.reads: DiskStore[int] = DiskStore()
        self.copies = 0
        self._files: dict[object, int] = {}
        self._files_in_order: list[object] = []

    def is_new(self, name: str, file: object, checksum: int) -> bool:
        """False for a copy: a read whose name and 32-bit checksum were met before. Refuses a name that is reused."""
        if (number := self._files.setdefault(file, len(self._files))) == len(self._files_in_order):
            self._files_in_order.append(file)
        if (earlier := self.reads.add(name, number << 32 | checksum)) is None:
            return True
        earlier_number, earlier_checksum = divmod(earlier, 1 << 32)
        if earlier_checksum != checksum:
            where = "twice in it" if earlier_number == number else f"also in {self._files_in_order[earlier_number]}"
            raise InputError(f"{file}: read {name} is {where}, and the two differ; give each read once")
        self.copies += 1
        return False

    def file_of(self, name: str) -> object | None:
        """The file in which the read was first met, if it was."""
        earlier = self.reads.get(name)
        return None if earlier is None else self._files_in_order[earlier >> 32]

    def add(self, name: str, file: object) -> None:
        """Refuses any read that was met before."""
        if not self.is_new(name, file, 0):
            raise InputError(f"{file}: read {name} was given before; give each read once")
