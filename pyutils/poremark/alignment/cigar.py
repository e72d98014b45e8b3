"""One alignment, and the operations that it is made of."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MATCH, INSERTION, DELETION = 0, 1, 2
LARGE_GAP = 20
Cigar = NDArray[np.int64]


@dataclass(frozen=True)
class Hit:
    """One alignment. `cigar` has rows of (length, operation), along the reference's forward strand."""

    contig: str
    start: int
    end: int
    reverse: bool
    query_start: int
    query_end: int
    cigar: Cigar
    secondary: bool = False
    matches: int = 0
    columns: int = 0
    edits: int = 0

    @property
    def identity(self) -> float:
        return self.matches / self.columns

    def total(self, operation: int) -> int:
        return int(self.cigar[self.cigar[:, 1] == operation, 0].sum())

    def query_positions(self, positions: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For cuts just before each reference position: the cut in the query, and the length of any deletion there."""
        lengths, operations = self.cigar.T
        reference_steps, query_steps = lengths * (operations != INSERTION), lengths * (operations != DELETION)
        reference_ends = self.start + np.cumsum(reference_steps)
        row = np.minimum(np.searchsorted(reference_ends, positions, side="right"), len(lengths) - 1)
        deleted = operations[row] == DELETION
        along = np.cumsum(query_steps)[row] - ~deleted * (reference_ends[row] - positions)
        return self.query_end - along if self.reverse else self.query_start + along, deleted * lengths[row]
