"""Joining windows into contigs, one reference contig at a time. Windows must come in the order of their anchors."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from poremark.consensus.anchors import contig_offsets
from poremark.consensus.window import Window
from poremark.formats.companions import STRAND_SITE_COLUMNS, Companions
from poremark.formats.fasta import Contig, contig_text
from poremark.formats.reference import Reference
from poremark.formats.results import table_writer
from poremark.support.intervals import Regions, gaps_between

log = logging.getLogger(__name__)

# A shorter fragment might not be placed again, and would then count as wrong.
_SHORTEST_FRAGMENT = 80

Gap = tuple[str, int, int, str]


class Run(NamedTuple):
    """An unbroken run of windows, which makes one contig of each consensus."""

    name: str
    description: str
    windows: list[Window]

    def refined(self) -> Contig:
        return Contig(self.name, "".join(window.bases for window in self.windows), self.description)

    def plain(self) -> Contig:
        return Contig(self.name, "".join(window.plain for window in self.windows), self.description)

    def strand_sites(self) -> Iterator[tuple[object, ...]]:
        position = 1
        for window in self.windows:
            yield from ((self.name, position + site.offset, *site.calls) for site in window.strand_sites)
            position += len(window.plain)


def write_consensus(
    windows: Iterable[Window], reference: Reference, min_depth: int, fasta: Path, companions: Companions, gaps: Path
) -> int:
    """Writes the consensus, its companions, and the table of what they leave out. Gives the number of contigs."""
    counts: Counter[str] = Counter()
    with (
        fasta.open("w", encoding="utf-8") as refined_file,
        companions.plain.open("w", encoding="utf-8") as plain_file,
        table_writer(companions.strand_sites, STRAND_SITE_COLUMNS) as write_site,
        table_writer(gaps, ("contig", "start", "end", "reason")) as write_gap,
    ):
        for runs, left_out in join_windows(windows, reference, min_depth):
            for name, start, end, reason in left_out:
                write_gap((name, start, end, reason))
                counts[reason] += end - start
            for run in runs:
                refined_file.write(contig_text(contig := run.refined()))
                plain_file.write(contig_text(run.plain()))
                counts.update(contigs=1, bases=len(contig.sequence))
                for site in run.strand_sites():
                    write_site(site)
    companions.tie_to(fasta)
    log.info(
        f"Built {counts['contigs']:,} contigs of {counts['bases']:,} bases, leaving out "
        f"{counts['uncovered']:,} uncovered and {counts['thin']:,} thinly covered reference bases."
    )
    return counts["contigs"]


def join_windows(
    windows: Iterable[Window], reference: Reference, min_depth: int
) -> Iterator[tuple[list[Run], list[Gap]]]:
    """For each reference contig, its runs of windows, and the stretches in none of them, with the reason."""
    windows = iter(windows)
    window = next(windows, None)
    for name, offset in contig_offsets(reference).items():
        own = []
        while window and window.anchor < offset + reference.lengths[name]:
            own.append(window)
            window = next(windows, None)
        yield _join(name, own, reference, min_depth)


def _join(name: str, windows: list[Window], reference: Reference, min_depth: int) -> tuple[list[Run], list[Gap]]:
    length, runs = reference.lengths[name], []
    unbroken = [run for run in _unbroken_runs(windows, min_depth) if _is_worth_keeping(run, length)]
    spans = [(run[0].start, run[-1].end) for run in unbroken]
    for number, (run, (start, end)) in enumerate(zip(unbroken, spans, strict=True), 1):
        whole = end - start == length
        circular = whole and (name in reference.circular or run[0].closes_circle)
        description = f"region={name}:{start + 1}-{end}" + " circular=true" * circular
        runs.append(Run(name if whole else f"{name}.part{number}", description, run))
    touched, gaps = Regions((name, window.start, window.end) for window in windows), []
    for start, end in gaps_between(spans, length):
        thin = touched.within(name, start, end)
        bare = gaps_between([(0, start), *thin], end)
        gaps += sorted([(name, *span, "thin") for span in thin] + [(name, *span, "uncovered") for span in bare])
    return runs, gaps


def _unbroken_runs(windows: list[Window], min_depth: int) -> list[list[Window]]:
    """A window that leaps a deletion passes over those inside it. Of two that start together, the deeper is used."""
    runs: list[list[Window]] = []
    reached = -1
    for window in sorted(windows, key=lambda window: (window.start, -window.depth)):
        if window.depth >= min_depth and window.start >= reached:
            if window.start > reached:
                runs.append([])
            runs[-1].append(window)
            reached = window.end
    return runs


def _is_worth_keeping(run: list[Window], contig_length: int) -> bool:
    bases = min(sum(len(window.bases) for window in run), sum(len(window.plain) for window in run))
    return bases >= (1 if run[-1].end - run[0].start == contig_length else _SHORTEST_FRAGMENT)
