"""Sets of stretches on named contigs. Coordinates start at 0 and ends are exclusive, as in BED."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

Span = tuple[int, int]
Region = tuple[str, int, int]


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sorted spans that neither overlap nor touch."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def gaps_between(spans: Iterable[Span], length: int) -> list[Span]:
    """The parts of [0, length) that no span covers."""
    edges = [0, *(edge for span in merge_spans(spans) for edge in span), length]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


class Regions:
    """An immutable set of genome positions."""

    def __init__(self, regions: Iterable[Region] = ()) -> None:
        by_contig: dict[str, list[Span]] = defaultdict(list)
        for contig, start, end in regions:
            by_contig[contig].append((int(start), int(end)))
        self._spans = {contig: merge_spans(spans) for contig, spans in by_contig.items()}

    def __iter__(self) -> Iterator[Region]:
        return ((contig, start, end) for contig, spans in self._spans.items() for start, end in spans)

    def __or__(self, other: "Regions") -> "Regions":
        return Regions([*self, *other])

    @property
    def bases(self) -> int:
        return sum(end - start for _, start, end in self)

    def within(self, contig: str, start: int, end: int) -> list[Span]:
        """The parts of the set that lie in a stretch."""
        spans = self._spans.get(contig, [])
        first = bisect_right(spans, start, key=lambda span: span[1])
        last = bisect_left(spans, end, key=lambda span: span[0])
        return [(max(left, start), min(right, end)) for left, right in spans[first:last]]

    def overlap(self, contig: str, start: int, end: int) -> int:
        """How many bases of a stretch are in the set."""
        return sum(right - left for left, right in self.within(contig, start, end))

    def complement(self, lengths: Mapping[str, int]) -> "Regions":
        return Regions(
            (contig, start, end)
            for contig, length in lengths.items()
            for start, end in gaps_between(self._spans.get(contig, []), length)
        )
