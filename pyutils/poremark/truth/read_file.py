"""Reads in one plain file, from which any subset can be written for another program."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.calls import Call
from poremark.support.seeding import stable_fraction

Numbers = NDArray[np.int64]


class ReadFile:
    """Reads are known by their number, in an order that is random and does not depend on that of the calls."""

    def __init__(self, calls: Iterable[Call], path: Path) -> None:
        self._path, lengths, ranks = path, [], []
        with path.open("wb") as file:
            for call in calls:
                lengths.append(file.write(call.sequence.encode()))
                ranks.append(stable_fraction("layout", call.name))
        order = np.argsort(ranks, kind="stable")
        self.lengths: Numbers = np.array(lengths, np.int64)[order]
        self._offsets = np.cumsum([0, *lengths])[order]

    def sequences(self, numbers: Iterable[int]) -> Iterator[tuple[int, str]]:
        with self._path.open("rb") as file:
            for number in numbers:
                file.seek(self._offsets[number])
                yield int(number), file.read(self.lengths[number]).decode()

    def write(self, numbers: Iterable[int], path: Path) -> Path:
        return write_numbered(self.sequences(numbers), path)


def write_numbered(sequences: Iterable[tuple[int, str]], path: Path) -> Path:
    with path.open("w") as file:
        file.writelines(f">{number}\n{sequence}\n" for number, sequence in sequences)
    return path
