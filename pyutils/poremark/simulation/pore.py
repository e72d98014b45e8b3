"""Pore models: the current for each k-mer, with or without a modified base in it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from poremark.support import dna
from poremark.support.errors import InputError, reading

MEAN_PICOAMPERES, SPREAD_PICOAMPERES = 90.0, 13.0
# How much each base in the synthetic pore, first to last, adds to the current; and how a modification shifts it.
_SYNTHETIC_WEIGHTS = (0.3, 0.55, 1.0, 0.5, 0.25)
_SYNTHETIC_SEED = 20190624
_MODIFICATION_PICOAMPERES = (5.0, -11.0, 16.0, -9.0, 4.0)


@dataclass(frozen=True)
class Pore:
    """`levels` has 4**k currents in pA. `modified` has those for k-mers with `M` in them, if the table gave any."""

    levels: NDArray[np.float64]
    modified: dict[str, float]

    @property
    def k(self) -> int:
        return (len(self.levels).bit_length() - 1) // 2

    def currents(self, sequence: str, modified_bases: NDArray[np.int64], strength: float = 1.0) -> NDArray[np.float64]:
        """The current while each base is in the middle of the pore. `strength` scales what a modification does."""
        k, before = self.k, (self.k - 1) // 2
        padded = "A" * before + sequence + "A" * (k - 1 - before)
        currents = self.levels[sliding_window_view(dna.encode(padded) & 3, k) @ 4 ** np.arange(k - 1, -1, -1)]
        unmodified = currents.copy()
        if self.modified:
            letters = np.array(list(padded))
            letters[modified_bases + before] = "M"
            marked = "".join(letters)
            touched = np.unique(np.clip(modified_bases[:, None] + before - np.arange(k), 0, len(sequence) - 1))
            currents[touched] = [self.modified.get(marked[i : i + k], currents[i]) for i in touched]
        else:
            for offset, shift in enumerate(_MODIFICATION_PICOAMPERES, -2):
                where = modified_bases - offset
                currents[where[(where >= 0) & (where < len(sequence))]] += shift
        return currents + (strength - 1) * (currents - unmodified)


def synthetic_pore() -> Pore:
    """A fixed 5-mer pore of poremark's own: each position has its own preferences, and k-mers deviate a little."""
    random = np.random.RandomState(_SYNTHETIC_SEED)  # The legacy generator's stream never changes between releases.
    levels = np.zeros(1)
    for weight in _SYNTHETIC_WEIGHTS:
        levels = np.add.outer(levels, weight * random.permutation([-1.5, -0.5, 0.5, 1.5])).ravel()
    return Pore(_in_picoamperes(levels + random.normal(0, 0.15, len(levels))), {})


def read_pore(path: Path) -> Pore:
    """ONT's and Nanopolish's tables (k-mer, then level, with or without a header), or Uncalled4's `.npz`."""
    with reading(path, "a k-mer table"):
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                table = dict(zip(arrays["kmer"].tolist(), arrays["current.mean"].tolist(), strict=True))
        else:
            rows = (line.split() for line in path.read_text().splitlines())
            table = {row[0]: float(row[1]) for row in rows if row and not set(row[0]) - set("ACGTM")}
    plain = sorted(kmer for kmer in table if "M" not in kmer)
    if not plain or len(plain) != 4 ** len(plain[0]):
        raise InputError(f"{path}: a k-mer table needs a level for every k-mer of A, C, G and T")
    levels = np.array([table[kmer] for kmer in plain])
    # ONT's R10 tables are in standard deviations, not in pA.
    is_normalised = abs(levels.mean()) < 5
    modified = {} if is_normalised else {kmer: level for kmer, level in table.items() if "M" in kmer}
    return Pore(_in_picoamperes(levels) if is_normalised else levels, modified)


def _in_picoamperes(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    return MEAN_PICOAMPERES + SPREAD_PICOAMPERES * (levels - levels.mean()) / levels.std()
