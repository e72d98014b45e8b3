"""Calls of known molecules, with errors planted at chosen sites. Nothing here uses poremark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bases = NDArray[np.uint8]
Random = np.random.Generator
_LETTERS = np.frombuffer(b"ACGT", np.uint8)


class Habit(NamedTuple):
    """A systematic error: the base at `position` is replaced, or lost, in these shares of each strand's reads."""

    position: int
    forward: float
    reverse: float
    lost: bool = False


class Molecule(NamedTuple):
    """`positions` are those of its bases on the genome's forward strand."""

    positions: NDArray[np.int64]
    reverse: bool


@dataclass(frozen=True)
class Caller:
    name: str
    error_rate: float
    habits: Sequence[Habit] = ()

    def calls(self, random: Random, genome: Bases, molecules: Iterable[Molecule]) -> Iterator[Bases]:
        shares, lost = np.zeros((2, len(genome))), np.zeros(len(genome), bool)
        for position, forward, reverse, is_lost in self.habits:
            shares[:, position], lost[position] = (forward, reverse), is_lost
        for positions, reverse in molecules:
            wrong = random.random(len(positions)) < shares[int(reverse), positions]
            bases = np.where(wrong, genome[positions] ^ 2, genome[positions])[~(wrong & lost[positions])]
            yield with_errors(random, 3 - bases[::-1] if reverse else bases, self.error_rate)


def any_bases(random: Random, length: int) -> Bases:
    return random.integers(0, 4, length, np.uint8)


def molecules_of(random: Random, length: int, depth: float, read_length: int, first: int = 0) -> list[Molecule]:
    """Of a circle that takes up `length` bases of the genome from `first` on. None is longer than one lap."""
    sizes = random.uniform(0.5, 1.5, round(depth * length / min(length, read_length))) * read_length
    return [
        Molecule(
            first + (random.integers(length) + np.arange(min(length, round(size)))) % length, random.random() < 0.5
        )
        for size in sizes
    ]


def with_errors(random: Random, bases: Bases, rate: float) -> Bases:
    """Substitutions, deletions and insertions in equal shares."""
    kinds = 3 * random.random(len(bases)) // rate
    copies = 1 - (kinds == 1) + (kinds == 2)
    call = np.repeat(np.where(kinds == 0, bases ^ random.integers(1, 4, len(bases), np.uint8), bases), copies)
    inserted = np.cumsum(copies)[copies == 2] - 1
    call[inserted] = any_bases(random, len(inserted))
    return call


def letters(bases: Bases) -> str:
    return _LETTERS[bases].tobytes().decode()


def write_fasta(path: Path, sequences: Iterable[Bases], description: str = "") -> Path:
    with path.open("w") as file:
        file.writelines(f">s{number} {description}\n{letters(bases)}\n" for number, bases in enumerate(sequences))
    return path


def write_calls(
    random: Random, folder: Path, genome: Bases, molecules: Sequence[Molecule], callers: Iterable[Caller]
) -> list[Path]:
    """A file for each caller, with the same read names."""
    return [write_fasta(folder / f"{caller.name}.fasta", caller.calls(random, genome, molecules)) for caller in callers]
