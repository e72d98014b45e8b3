"""One alignment, and the operations that it is made of."""

from dataclasses import dataclass, replace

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

    def moved(self, by: int) -> "Hit":
        """The same alignment, this much further along the reference."""
        return replace(self, start=self.start + by, end=self.end + by)

    def mirrored(self, query_length: int) -> "Hit":
        """The alignment of the query's reverse complement."""
        start, end = query_length - self.query_end, query_length - self.query_start
        return replace(self, reverse=not self.reverse, query_start=start, query_end=end)

    def row_starts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each row of the CIGAR: its reference position, and how many query bases the rows before it use."""
        lengths, operations = self.cigar.T
        reference_steps, query_steps = lengths * (operations != INSERTION), lengths * (operations != DELETION)
        return self.start + np.cumsum(reference_steps) - reference_steps, np.cumsum(query_steps) - query_steps

    def reference_positions(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where each of these query bases lies. An inserted one takes the reference base after it."""
        along = self.query_end - 1 - positions if self.reverse else positions - self.query_start
        starts, used = self.row_starts()
        row = np.searchsorted(used, along, side="right") - 1
        return starts[row] + (along - used[row]) * (self.cigar[row, 1] == MATCH)

    def paired_and_gap_bases(self) -> tuple[int, int]:
        """The CIGAR's columns are each a pair of bases or a gap, so the two spans give both counts."""
        columns = int(self.cigar[:, 0].sum())
        paired = self.end - self.start + self.query_end - self.query_start - columns
        return paired, columns - paired

    def query_positions(self, positions: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For cuts just before each reference position: the cut in the query, and the length of any deletion there."""
        lengths, operations = self.cigar.T
        reference_steps, query_steps = lengths * (operations != INSERTION), lengths * (operations != DELETION)
        reference_ends = self.start + np.cumsum(reference_steps)
        row = np.minimum(np.searchsorted(reference_ends, positions, side="right"), len(lengths) - 1)
        deleted = operations[row] == DELETION
        along = np.cumsum(query_steps)[row] - ~deleted * (reference_ends[row] - positions)
        return self.query_end - along if self.reverse else self.query_start + along, deleted * lengths[row]


def compact(cigar: Cigar) -> Cigar:
    """Without empty rows, and with neighbours of one operation merged."""
    cigar = cigar[cigar[:, 0] > 0]
    firsts = np.flatnonzero(np.diff(cigar[:, 1], prepend=-1))
    return np.column_stack([np.add.reduceat(cigar[:, 0], firsts), cigar[firsts, 1]])
