"""Small operations on DNA sequences. Codes are A, C, G, T = 0 to 3, and 4 for anything else."""

import re

import numpy as np
from numpy.typing import NDArray

from poremark.support.errors import InputError

Codes = NDArray[np.uint8]

UNKNOWN = 4
IUPAC = {
    "A": "A", "C": "C", "G": "G", "T": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC",
    "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT",
}  # fmt: skip
# Bit i is set if the letter stands for code i.
BASE_SETS = {letter: sum(1 << "ACGT".index(base) for base in bases) for letter, bases in IUPAC.items()}
_COMPLEMENT = str.maketrans("ACGTRYSWKMBDHVN", "TGCAYRSWMKVHDBN")
_TO_CODE = bytes("ACGT".find(chr(letter)) % 5 for letter in range(256))
_TO_LETTER = b"ACGT".ljust(256, b"N")


def reverse_complement(sequence: str) -> str:
    return sequence.translate(_COMPLEMENT)[::-1]


def encode(sequence: str) -> Codes:
    """Codes of an upper-case sequence."""
    return np.frombuffer(bytearray(sequence, "ascii").translate(_TO_CODE), np.uint8)


def decode(codes: Codes) -> str:
    return codes.tobytes().translate(_TO_LETTER).decode()


def check_motif(motif: str) -> str:
    """The motif in upper case, if it is made of IUPAC letters."""
    if not motif or set(motif.upper()) - set(IUPAC):
        raise InputError(f"the motif '{motif}' is not made of IUPAC letters ({''.join(IUPAC)})")
    return motif.upper()


def motif_starts(sequence: str, motif: str) -> list[int]:
    """Where an IUPAC motif starts on the given strand, overlapping matches included."""
    pattern = "".join(f"[{IUPAC[letter]}]" for letter in motif)
    return [match.start() for match in re.finditer(f"(?={pattern})", sequence)]


def n50(lengths: NDArray[np.int64], counts: NDArray[np.int64] | int = 1) -> int:
    """The length of the sequence that holds the middle base, longest first. `counts` says how many have each length."""
    order = np.argsort(lengths)[::-1]
    totals = np.cumsum((lengths * counts)[order])
    return int(lengths[order[np.searchsorted(totals, totals[-1] / 2)]]) if len(lengths) else 0
