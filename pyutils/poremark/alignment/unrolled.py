"""A reference whose circles repeat without end, so that one alignment can run over an origin."""

from collections.abc import Iterable, Iterator

from poremark.formats.reference import Reference
from poremark.support.intervals import Regions, Span


class Unrolled(Reference):
    """On the contigs named as `circles`, positions below zero or past the end lie on other laps."""

    def __init__(self, reference: Reference, circles: Iterable[str]) -> None:
        vars(self).update(vars(reference), circular=set(circles))
        # The file stays open for as long as the original lives.
        self._original = reference

    def fetch(self, contig: str, start: int = 0, end: int | None = None) -> str:
        if end is None or contig not in self.circular:
            return self._original.fetch(contig, start, end)
        return "".join(self._original.fetch(contig, left, right) for _, left, right in self.laps(contig, start, end))

    def fold(self, contig: str, position: int) -> int:
        """The same place on the first lap."""
        return position % self.lengths[contig] if contig in self.circular else position

    def laps(self, contig: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """For each lap that a stretch touches: where the lap begins, and the stretch's start and end within it."""
        length = self.lengths[contig]
        for origin in range(start - start % length, end, length) if contig in self.circular else (0,):
            if (left := max(start - origin, 0)) < (right := min(end - origin, length)):
                yield origin, left, right

    def spans(self, regions: Regions, contig: str, start: int, end: int) -> list[Span]:
        """The parts of a stretch that lie in the regions, on any lap."""
        return [
            (origin + first, origin + last)
            for origin, left, right in self.laps(contig, start, end)
            for first, last in regions.within(contig, left, right)
        ]
