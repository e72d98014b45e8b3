"""Rows of integers sorted into bins on disk, for joins that are too large for memory and too many for a database."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.support.parallel import batches

Integers = NDArray[np.int64]

_ROWS_AT_ONCE = 500_000


class DiskBins:
    """Rows of numbers sorted into bins on disk, for work too large for memory.

    Fills a new folder. Each of the `parts` gives the bin of each row, and then the rows.
    """

    def __init__(self, folder: Path, columns: int, parts: Iterable[tuple[Integers, Integers]]) -> None:
        self._folder, self._columns = folder, columns
        folder.mkdir()
        for batch in batches(parts, _ROWS_AT_ONCE, lambda part: len(part[0]) + 100):
            bins, rows = map(np.concatenate, zip(*batch, strict=True))
            # numpy sorts narrow integers by radix.
            rows = rows.take(np.argsort(bins.astype(np.min_scalar_type(bins.max(initial=0))), kind="stable"), axis=0)
            sizes = np.bincount(bins)
            ends = np.cumsum(sizes)
            for number in np.flatnonzero(sizes):
                with (folder / str(number)).open("ab") as file:
                    file.write(rows[ends[number] - sizes[number] : ends[number]].data)

    def take(self, number: int) -> Iterator[Integers]:
        """A bin's rows in blocks. They can be taken once, which frees their room."""
        path = self._folder / str(number)
        if path.exists():
            with path.open("rb") as file:
                while block := file.read(_ROWS_AT_ONCE * self._columns * 8):
                    yield np.frombuffer(block, np.int64).reshape(-1, self._columns)
            path.unlink()
