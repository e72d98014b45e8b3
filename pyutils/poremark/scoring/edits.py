"""An assembly's errors as edits that turn the reference into it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from poremark.alignment.cigar import DELETION, INSERTION, MATCH
from poremark.alignment.unrolled import Unrolled
from poremark.scoring.differences import CLASS, CLASSES, MOTIFS, OPERATION, POSITION, QUERY_POSITION, Comparison
from poremark.support import dna


class Edit(NamedTuple):
    """The reference bases from `start` to `end` became `added`. `motifs` has a bit for each that it touches."""

    contig: str
    start: int
    end: int
    added: str
    error_class: str
    motifs: int

    @property
    def bases(self) -> int:
        return max(self.end - self.start, len(self.added))

    def moved(self, by: int) -> "Edit":
        return self._replace(start=self.start + by, end=self.end + by)


def edits_of(compared: Comparison, reference: Unrolled) -> Iterator[Edit]:
    """One for each substitution, and one for each whole gap."""

    def event(row: list[int]) -> tuple[int, int]:
        return row[OPERATION], row[QUERY_POSITION if row[OPERATION] == DELETION else POSITION]

    for (operation, _), group in groupby(compared.table.tolist(), event):
        rows = list(group)
        first, contig = rows[0], compared.hit.contig
        start = reference.fold(contig, compared.origin + first[POSITION])
        added = compared.query[first[QUERY_POSITION] :][: len(rows) * (operation in (MATCH, INSERTION))]
        end = start + len(rows) * (operation != INSERTION)
        yield Edit(contig, start, end, dna.decode(added), CLASSES[first[CLASS]], first[MOTIFS])


class EditIndex:
    """Finds the edits within a stretch, which may run over the origin."""

    def __init__(self, edits: Iterable[Edit], lengths: Mapping[str, int]) -> None:
        self._lengths = lengths
        self._edits: dict[str, list[Edit]] = defaultdict(list)
        for edit in sorted(edits):
            self._edits[edit.contig].append(edit)

    def within(self, contig: str, start: int, end: int) -> list[Edit]:
        """In order. An insertion at either end of the stretch is outside it."""
        edits, length = self._edits[contig], self._lengths[contig]
        found = []
        for lap in (-length, 0, length):
            first = bisect_right(edits, start - lap, key=lambda edit: edit.end)
            found += [edit.moved(lap) for edit in edits[first : bisect_left(edits, end - lap, key=lambda e: e.start)]]
        return found


def edited(bases: str, start: int, edits: Iterable[Edit]) -> str:
    """The reference `bases` that begin at `start`, as the assembly has them."""
    pieces: list[str] = []
    done = 0
    for edit in edits:
        pieces += bases[done : max(0, edit.start - start)], edit.added
        done = edit.end - start
    return "".join(pieces) + bases[done:]
