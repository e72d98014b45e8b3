"""`stretches.npz`: where each read lies on the reference and where its errors are, for pairing with other calls."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.support.errors import reading

STRETCHES_FILE = "stretches.npz"
Integers = NDArray[np.int64]
_FITS_32_BITS = 2**30


@dataclass(frozen=True)
class ReadStretches:
    """Where one basecaller's reads align, so that it can be compared with others on the same stretches.

    A read is known by the hash of its ID. Of a large set of calls, only the reads of lowest hash are here. Positions
    run along the contigs in the order of their names, for `strand_length` bases, and then again for reads of the other
    strand. A stretch is an alignment, or the part of one between large gaps.
    """

    strand_length: int
    called: Integers
    on_target: NDArray[np.bool_]
    qualities: NDArray[np.float32]
    # Rows of read, start and end, in that order.
    stretches: Integers
    large_gaps: Integers
    # Rows of start and end on the first strand. No error is recorded there.
    masked: Integers

    def save(self, folder: Path, error_steps: NDArray[np.unsignedinteger]) -> None:
        """The steps are the distance from each error to the one before, with all the stretches laid end to end."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        steps = error_steps.astype(np.min_scalar_type(error_steps.max(initial=0)))
        np.savez(folder / STRETCHES_FILE, error_steps=steps, **arrays)

    @classmethod
    def load(cls, folder: Path) -> "ReadStretches":
        with reading(folder / STRETCHES_FILE, "arrays"), np.load(folder / STRETCHES_FILE) as stored:
            return cls(int(stored["strand_length"]), *(stored[field.name] for field in fields(cls)[1:]))


def load_error_positions(folder: Path) -> NDArray[np.signedinteger]:
    """The position of every error, counted along all the stretches laid end to end. This is the bulk of the file."""
    with reading(folder / STRETCHES_FILE, "arrays"), np.load(folder / STRETCHES_FILE) as stored:
        is_short = np.diff(stored["stretches"][:, 1:]).sum() < _FITS_32_BITS
        steps = stored["error_steps"].astype(np.int32 if is_short else np.int64)
    return np.cumsum(steps, dtype=steps.dtype, out=steps)


def errors_between(errors: NDArray[np.signedinteger], starts: Integers, ends: Integers) -> Integers:
    """How many of those positions lie in each range."""
    # Searching for wider numbers would copy all the errors.
    before, through = (np.searchsorted(errors, edges.astype(errors.dtype)) for edges in (starts, ends))
    return through - before
