"""Joining windows into the truth's contigs, and carrying stretches of the guide over to them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from poremark.alignment.unrolled import Unrolled
from poremark.consensus.contig_ends import carry_positions
from poremark.formats.fasta import Contig
from poremark.formats.reference import Reference
from poremark.formats.truth import SETTLED
from poremark.support.intervals import Region, Regions
from poremark.truth.settling import THIN, Site, WindowTruth

# The bases on either side of an unsettled site that are left out with it.
_MARGIN = 1


class _Stretch(NamedTuple):
    """The guide's bases from `start` to `end` became the truth's `bases`, which begin at `offset`."""

    start: int
    end: int
    offset: int
    bases: str


class PlacedSite(NamedTuple):
    """`start` is on the truth's contig."""

    contig: str
    start: int
    bases: str
    site: Site


class Genome:
    """The truth. Where reads are too thin for one, it has the guide's bases, which keep the rest in place.

    `windows` are those that it was made from, `doubts` the stretches that are not settled, each with the reason, and
    `sites` all that was weighed. With `trim`, unsettled ends are dropped, since adapters collect there.
    """

    def __init__(self, windows: Iterable[WindowTruth], guide: Reference, trim: bool) -> None:
        self._guide, self._circles = Unrolled(guide, guide.lengths), guide.circular
        self.contigs: list[Contig] = []
        self.windows: list[WindowTruth] = []
        self.sites: list[PlacedSite] = []
        self.doubts: list[tuple[str, int, int, str]] = []
        self._stretches: dict[str, list[_Stretch]] = {}
        by_contig = defaultdict(list)
        for window in windows:
            if window.doubt != THIN:
                by_contig[window.contig].append(window)
        for name in guide.lengths:
            own = _without_overlaps(by_contig[name], guide.lengths[name])
            if not trim or (own := _between_settled(own, guide.lengths[name])):
                self._add_contig(name, own, trim)

    def carry(self, regions: Regions) -> Regions:
        """Stretches of the guide, as stretches of the truth."""
        return Regions(
            (name, self._carry(name, start), self._carry(name, end))
            for name, start, end in regions
            if name in self._stretches
        )

    def _carry(self, name: str, position: int) -> int:
        stretches = self._stretches[name]
        start, end, offset, bases = stretches[max(0, bisect_right(stretches, position, key=lambda s: s.start) - 1)]
        if position <= start or position >= end or not bases:
            return offset + len(bases) * (position > start)
        old = self._guide.fetch(name, start, end)
        return offset + (position - start if old == bases else carry_positions(old, bases, [position - start])[0])

    def _add_contig(self, name: str, windows: list[WindowTruth], trim: bool) -> None:
        length = self._guide.lengths[name]
        crosses_origin = bool(windows) and windows[-1].end > length
        # A window over the origin is added whole. Its later part then moves to the front, and positions wrap round.
        first = windows[-1].end - length if crosses_origin else windows[0].start if trim else 0
        last = windows[-1].end if crosses_origin or trim else length
        moved = self._beyond_origin(windows[-1]) if crosses_origin else ""
        stretches = [_Stretch(0, first, 0, moved)] * crosses_origin
        doubts, sites, offset = [], [], len(moved)
        for window in self._with_thin_gaps(name, windows, first, last):
            stretches.append(_Stretch(window.start, window.end, offset, window.bases))
            doubts += [(offset, offset + len(window.bases), window.doubt)] * bool(window.doubt)
            for site in () if window.doubt else window.sites:
                start, end, _ = site.variant
                sites.append((offset + start, window.bases[start:end], site._replace(place=site.place % length)))
                if site.status != SETTLED:
                    doubts.append((offset + start - _MARGIN, offset + site.reach + _MARGIN, site.status))
            offset += len(window.bases)
        if not (size := offset - len(moved)):
            return
        circular = crosses_origin or name in self._circles
        sequence = "".join(stretch.bases for stretch in stretches)[:size]
        if crosses_origin:
            stretches[-1] = stretches[-1]._replace(end=length, bases=sequence[stretches[-1].offset :])
        self._stretches[name] = stretches
        self.contigs.append(Contig(name, sequence, "circular=true" * circular))
        self.windows += windows
        self.sites += [PlacedSite(name, start % size, bases, site) for start, bases, site in sites]
        for start, end, reason in doubts:
            self.doubts += [(*region, reason) for region in _on_one_lap(name, start, end, size, crosses_origin)]

    def _beyond_origin(self, window: WindowTruth) -> str:
        old, before = self._guide.fetch(*window[:3]), self._guide.lengths[window.contig] - window.start
        return window.bases and window.bases[carry_positions(old, window.bases, [before])[0] :]

    def _with_thin_gaps(self, name: str, windows: list[WindowTruth], first: int, last: int) -> Iterator[WindowTruth]:
        starts, ends = [first, *(window.end for window in windows)], [*(window.start for window in windows), last]
        for number, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start < end:
                yield WindowTruth(name, start, end, 0, self._guide.fetch(name, start, end), THIN)
            yield from windows[number : number + 1]


def _without_overlaps(windows: list[WindowTruth], length: int) -> list[WindowTruth]:
    """A window that leaps a deletion passes over those inside it. Of two that start together, the deeper is used."""
    kept: list[WindowTruth] = []
    for window in sorted(windows, key=lambda window: (window.start, -window.depth)):
        if not kept or window.start >= kept[-1].end:
            kept.append(window)
    return [window for window in kept if window.start >= kept[-1].end - length]


def _between_settled(windows: list[WindowTruth], length: int) -> list[WindowTruth]:
    """From the first settled window to the last. A circle has no ends to lose."""
    if not (settled := [number for number, window in enumerate(windows) if not window.doubt]):
        return []
    return windows if windows[-1].end > length else windows[settled[0] : settled[-1] + 1]


def _on_one_lap(name: str, start: int, end: int, length: int, wraps: bool) -> Iterator[Region]:
    for lap in (0, length)[: 1 + wraps]:
        if (left := max(0, start - lap)) < (right := min(length, end - lap)):
            yield name, left, right
