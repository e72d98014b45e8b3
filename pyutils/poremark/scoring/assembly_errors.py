"""All that differs between some contigs and the reference, with each reference base scored once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from poremark.alignment.aligner import Aligner
from poremark.alignment.cigar import INSERTION, LARGE_GAP, Hit
from poremark.formats.fasta import Contig
from poremark.formats.reference import TRUSTED, Reference
from poremark.formats.results import Summary
from poremark.scoring import statistics
from poremark.scoring.breaks import break_at_moved_stretches
from poremark.scoring.contig_placement import PlacedContig, place_contig
from poremark.scoring.differences import GAP, OPERATION, POSITION, Comparison, MotifSet, compare
from poremark.scoring.edits import Edit, edits_of
from poremark.scoring.error_list import ErrorList, error_records, unaligned_record
from poremark.scoring.extra_copies import find_extra_copies
from poremark.scoring.profile import ErrorProfile
from poremark.support.dna import UNKNOWN
from poremark.support.intervals import Region, Regions, gaps_between
from poremark.support.progress import track

_CLUSTER_DISTANCE = 10


class ExtraCopy(NamedTuple):
    """Assembly bases that repeat a scored stretch. Positions start at 1, and a long copy can go round a circle."""

    assembly_contig: str
    assembly_position: int
    bases: int
    contig: str
    position: int


@dataclass
class AssemblyErrors:
    """The errors outside a mask, their totals, and the stretches in which they were looked for."""

    profile: ErrorProfile
    window: int
    records: ErrorList
    contigs: list[PlacedContig]
    aligned_by_contig: dict[str, list[Region]] = field(default_factory=lambda: defaultdict(list))
    scored: list[Region] = field(default_factory=list)
    extra_copies: list[ExtraCopy] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    unaligned: list[int] = field(default_factory=list)
    clusters: list[int] = field(default_factory=list)
    small_clusters: list[int] = field(default_factory=list)
    inserted: Counter[bool] = field(default_factory=Counter)
    windows: dict[tuple[str, int], np.ndarray] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros(3, np.int64))
    )

    @property
    def aligned(self) -> list[Region]:
        return [region for regions in self.aligned_by_contig.values() for region in regions]

    def add(self, contig: PlacedContig, compared: Comparison) -> None:
        hit, table = compared.hit, compared.table
        small = table[:, GAP] < LARGE_GAP
        self.profile.add(compared)
        self.records.extend(error_records(contig, compared, self.profile.motifs))
        self.edits += edits_of(compared, contig.reference)
        self.aligned_by_contig[contig.name] += contig.folded(hit.contig, hit.start, hit.end)
        edges = (np.flatnonzero(np.diff(compared.scored)) + 1 + compared.origin).tolist()
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            self.scored += contig.folded(hit.contig, start, end)
        self.clusters += _cluster_sizes(table[:, POSITION])
        self.small_clusters += _cluster_sizes(table[small, POSITION])
        self.inserted.update(small[table[:, OPERATION] == INSERTION].tolist())
        counted: list[np.ndarray] = [np.flatnonzero(compared.scored), table[:, POSITION], table[small, POSITION]]
        for column, positions in enumerate(counted):
            places = np.minimum(positions + compared.origin, hit.end - 1) % contig.reference.lengths[hit.contig]
            indices, counts = np.unique(places // self.window, return_counts=True)
            for index, count in zip(indices.tolist(), counts.tolist(), strict=True):
                self.windows[hit.contig, index * self.window][column] += count

    def add_unaligned(self, contig: PlacedContig, start: int, end: int) -> None:
        first = contig.start_as_given(start, end)
        self.profile.add_unaligned(end - start)
        self.records.extend([unaligned_record(contig.name, first, first + end - start)])
        self.unaligned.append(end - start)
        self.clusters.append(end - start)
        self.small_clusters += [end - start] * (end - start < LARGE_GAP)
        self.inserted[end - start < LARGE_GAP] += end - start

    def add_extra_copy(self, contig: PlacedContig, chain: Hit, start: int, end: int) -> None:
        left, right = sorted(chain.query_positions(np.array([start, end]))[0].tolist())
        if left < right:
            first, position = contig.start_as_given(left, right), contig.reference.fold(chain.contig, start)
            self.extra_copies.append(ExtraCopy(contig.name, first + 1, right - left, chain.contig, position + 1))

    def summary(self) -> Summary:
        counts, bases = self.profile.summary(), self.profile.scored_bases
        columns, small_columns = bases + self.inserted.total(), bases + self.inserted[True]
        return {
            **counts,
            "identity": 1 - counts["errors"] / columns if columns else None,
            **statistics.q_score(np.array(self.clusters, float), columns).named("q_score"),
            **statistics.q_score(np.array(self.small_clusters, float), small_columns).named("small_q_score"),
            "unknown_bases": self.profile.confusion[:UNKNOWN, UNKNOWN].sum(),
            "unaligned_bases": sum(self.unaligned),
            "extra_copy_bases": sum(copy.bases for copy in self.extra_copies),
        }


def without_circular_accuracy(summary: Summary, reference: Reference) -> Summary:
    """A truth from the sample's own reads hides the errors that they all make, so it gives counts but no accuracy."""
    accuracies = () if reference.truth == TRUSTED else (key for key in summary if "q_score" in key or "identity" in key)
    return summary | dict.fromkeys(accuracies)


def find_errors(
    contigs: Callable[[], Iterable[Contig]],
    reference: Reference,
    aligner: Aligner,
    motifs: MotifSet,
    mask: Regions,
    threads: int = 1,
) -> AssemblyErrors:
    """Reads the contigs twice, one at a time: to place them all, and then to score the copies that count."""
    placed = [place_contig(contig, reference, aligner, threads) for contig in track(contigs(), "Aligning", "contigs")]
    placed = break_at_moved_stretches(placed)
    extra = find_extra_copies(placed)
    # At most about 100,000 windows, whatever the genome's size.
    window = max(1000, 10 ** (len(str(reference.bases)) - 5))
    found = AssemblyErrors(ErrorProfile(motifs, on_reference_strand=True), window, ErrorList(reference), placed)
    for number, (given, contig) in enumerate(zip(contigs(), placed, strict=True)):
        sequence = contig.turned(given.sequence)
        for index, chain in enumerate(contig.chains):
            masked = contig.reference.spans(mask, chain.contig, chain.start, chain.end)
            repeated = extra.get((number, index), [])
            skipped = Regions((chain.contig, *span) for span in (*masked, *repeated))
            found.add(contig, compare(chain, sequence, contig.reference, motifs, skipped))
            for start, end in gaps_between([*masked, *gaps_between(repeated, chain.end)], chain.end):
                found.add_extra_copy(contig, chain, start, end)
        for start, end in gaps_between(
            [(chain.query_start, chain.query_end) for chain in contig.chains], len(sequence)
        ):
            if unmasked := end - start - _over_mask(start, end, contig, mask):
                found.add_unaligned(contig, start, start + unmasked)
    return found


def _over_mask(start: int, end: int, contig: PlacedContig, mask: Regions) -> int:
    """How much of an unaligned stretch would lie over masked or unknown reference, going on from a chain beside it."""
    most = 0
    for chain in contig.chains:
        if start == chain.query_end or end == chain.query_start:
            left = chain.end if (start == chain.query_end) != chain.reverse else chain.start - (end - start)
            under = contig.folded(chain.contig, left, left + end - start)
            unknown = sum(contig.reference.fetch(*region).count("N") for region in under)
            most = max(most, unknown, sum(mask.overlap(*region) for region in under))
    return most


def _cluster_sizes(positions: np.ndarray) -> list[int]:
    """Errors close together have one cause, so intervals treat them as one event."""
    firsts = np.flatnonzero(np.diff(positions, prepend=-_CLUSTER_DISTANCE - 1) > _CLUSTER_DISTANCE)
    return np.diff(firsts, append=len(positions)).tolist()
