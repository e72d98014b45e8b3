"""Labelled chunks on disk, in Bonito's `.npy` format. Rows are streamed, never loaded or mapped whole.

Beside Bonito's three arrays, `keys.npy` has a hash of each chunk's read and place. Ordering by it makes training
independent of how the reads were sharded. `read_keys.npy` has a hash of the read alone, for the model's record.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from poremark.support.dna import UNKNOWN, Codes
from poremark.support.errors import InputError, reading

VALIDATION = "validation"
_LABELS_AT_ONCE = 4096


class LabelledChunk(NamedTuple):
    """`label` holds codes from 0 to 3, with its context bases."""

    signal: NDArray[np.floating]
    label: Codes
    key: int
    read_key: int


class _ArrayWriter:
    def __init__(self, path: Path, dtype: str, row_shape: tuple[int, ...]) -> None:
        self._file, self._dtype, self._row_shape, self._rows = path.open("wb"), dtype, row_shape, 0
        self._write_header()

    def _write_header(self) -> None:
        # NumPy pads the header so that the number of rows can grow in place.
        npy.write_array_header_1_0(
            self._file, {"descr": self._dtype, "fortran_order": False, "shape": (self._rows, *self._row_shape)}
        )

    def append(self, row: object) -> None:
        self._file.write(np.asarray(row, self._dtype).tobytes())
        self._rows += 1

    def close(self) -> None:
        with self._file:
            self._file.seek(0)
            self._write_header()


class ChunkWriter:
    def __init__(self, folder: Path, samples: int, longest_label: int) -> None:
        folder.mkdir(exist_ok=True)
        self.count, self._longest_label = 0, longest_label
        self._arrays = [
            _ArrayWriter(folder / "chunks.npy", "<f2", (samples,)),
            _ArrayWriter(folder / "references.npy", "|u1", (longest_label,)),
            _ArrayWriter(folder / "reference_lengths.npy", "<u2", ()),
            _ArrayWriter(folder / "keys.npy", "<i8", ()),
            _ArrayWriter(folder / "read_keys.npy", "<i8", ()),
        ]

    def write(self, chunk: LabelledChunk) -> None:
        padded = np.pad(chunk.label + 1, (0, self._longest_label - len(chunk.label)))
        rows = (chunk.signal, padded, len(chunk.label), chunk.key, chunk.read_key)
        for array, row in zip(self._arrays, rows, strict=True):
            array.append(row)
        self.count += 1

    def close(self) -> None:
        for array in self._arrays:
            array.close()


@dataclass(frozen=True)
class _Array:
    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    offset: int

    @classmethod
    def describe(cls, path: Path, dimensions: int) -> "_Array":
        with reading(path, "a NumPy array"):
            mapped = np.load(path, mmap_mode="r")
        if mapped.ndim != dimensions or not mapped.flags.c_contiguous or mapped.dtype.kind not in "fiu":
            raise InputError(f"{path}: expected a row-major array of numbers with {dimensions} dimensions")
        return cls(path, mapped.dtype, mapped.shape, mapped.offset)

    def rows(self, file: IO[bytes], index: int, count: int = 1) -> NDArray:
        """That many rows from `index` on, end to end."""
        size = self.shape[1] * self.dtype.itemsize
        return np.frombuffer(os.pread(file.fileno(), count * size, self.offset + index * size), self.dtype)


class ChunkFolder:
    """One folder of arrays. `rows` are the rows to use, which `indices.npy` may limit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._signal, self._labels = (
            _Array.describe(folder / "chunks.npy", 2),
            _Array.describe(folder / "references.npy", 2),
        )
        self.samples = self._signal.shape[1]
        self.lengths = self._column("reference_lengths.npy")
        count = len(self.lengths)
        if (
            not count == self._signal.shape[0] == self._labels.shape[0]
            or self.lengths.max(initial=0) > self._labels.shape[1]
        ):
            raise InputError(f"{folder}: its arrays disagree about the number of chunks or the length of their labels")
        self.rows = (
            self._column("indices.npy") if (folder / "indices.npy").exists() else np.arange(count, dtype=np.int32)
        )
        self.rows = self.rows[self.rows < count]

    def _column(self, name: str) -> NDArray:
        return np.load(_Array.describe(self.folder / name, 1).path)

    def keys(self) -> NDArray[np.int64]:
        """Bonito's own folders have none, so their rows keep their order."""
        return self._column("keys.npy") if (self.folder / "keys.npy").exists() else np.arange(len(self.lengths))

    def read_keys(self) -> NDArray[np.int64]:
        """Of the reads that the chunks come from. Bonito's folders, and those of release 0.1, do not say."""
        stated = (self.folder / "read_keys.npy").exists()
        return np.unique(self._column("read_keys.npy")) if stated else np.empty(0, np.int64)

    def joined_labels(self) -> Iterator[Codes]:
        """Every label, many at a time, with unknown bases between them."""
        with self._labels.path.open("rb") as file:
            for first in range(0, len(self.lengths), _LABELS_AT_ONCE):
                lengths = self.lengths[first : first + _LABELS_AT_ONCE, None]
                rows = self._labels.rows(file, first, len(lengths)).reshape(len(lengths), -1)
                codes = np.pad(rows.astype(np.uint8) - 1, ((0, 0), (0, 1)))
                codes[np.arange(codes.shape[1]) >= lengths] = UNKNOWN
                yield codes.ravel()

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self._signal.path.open("rb") as signal, self._labels.path.open("rb") as labels:
            yield signal, labels

    def read(self, row: int) -> tuple[NDArray[np.floating], Codes]:
        with self._open() as (signal, labels):
            label = self._labels.rows(labels, row)[: self.lengths[row]].astype(np.uint8) - 1
            if (label > 3).any():
                raise InputError(f"{self._labels.path}: row {row} holds a value other than 1 to 4")
            return self._signal.rows(signal, row), label


def find_chunk_folders(paths: Iterable[Path]) -> list[Path]:
    """The folders that hold `chunks.npy`, at or below the paths, apart from their validation folders."""
    found: dict[Path, Path] = {}
    for path in paths:
        below = sorted(
            file.parent for file in path.glob("**/chunks.npy") if file.parent.name != VALIDATION or file.parent == path
        )
        if not below:
            raise InputError(f"{path}: no chunks.npy in or below this folder")
        found |= {folder.resolve(): folder for folder in below}
    return list(found.values())
