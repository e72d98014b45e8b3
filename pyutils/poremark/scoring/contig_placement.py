"""Where an assembly's contig lies on the reference, whichever strand it is on and wherever a circle was cut open."""

from dataclasses import dataclass, replace

import edlib
import numpy as np

from poremark.alignment.aligner import Aligner
from poremark.alignment.chaining import chain_hits, extend_ends, join_long_deletions, oriented, reference_gap
from poremark.alignment.cigar import LARGE_GAP, Hit
from poremark.alignment.normalising import left_align_large_gaps, realign_origins
from poremark.alignment.unrolled import Unrolled
from poremark.formats.fasta import Contig
from poremark.formats.reference import Reference
from poremark.scoring.differences import POSITION, MotifSet, compare
from poremark.support.dna import reverse_complement
from poremark.support.intervals import Region, Regions
from poremark.support.parallel import map_threads

_ALIGNED_AT_ONCE, _SLICE_OVERLAP = 500_000, 10_000
# An overhang is recognised by this many of its bases: enough to rule out chance, and few enough to be quick.
_SHORTEST_PROBE, _LONGEST_PROBE = 12, 200


@dataclass(frozen=True)
class PlacedContig:
    """The chains are of the contig as `turned` gives it: mostly on the forward strand, and cut where it has no errors.

    `differences` holds the reference position of each wrong base, for each chain.
    """

    name: str
    length: int
    flipped: bool
    rotation: int
    reference: Unrolled
    chains: list[Hit]
    differences: list[np.ndarray]

    def turned(self, sequence: str) -> str:
        strand = reverse_complement(sequence) if self.flipped else sequence
        return strand[self.rotation :] + strand[: self.rotation]

    def as_given(self, position: int) -> int:
        """Where a base of the turned contig lies in the user's."""
        position = (position + self.rotation) % self.length if self.rotation else min(max(position, 0), self.length - 1)
        return self.length - 1 - position if self.flipped else position

    def start_as_given(self, start: int, end: int) -> int:
        """Where a stretch of the turned contig starts in the user's."""
        return self.as_given(end - 1 if self.flipped else start)

    def folded(self, name: str, start: int, end: int) -> list[Region]:
        """A stretch of the reference, as this contig's chains count it, in parts that lie on the first lap."""
        return [(name, left, right) for _, left, right in self.reference.laps(name, start, end)]

    def as_turned(self, positions: np.ndarray) -> np.ndarray:
        return ((self.length - 1 - positions if self.flipped else positions) - self.rotation) % self.length


def place_contig(contig: Contig, reference: Reference, aligner: Aligner, threads: int) -> PlacedContig:
    sequence, length = contig.sequence, len(contig.sequence)
    hits = _align_in_slices(sequence, aligner, threads)
    flipped = sum((hit.end - hit.start) * (1 if hit.reverse else -1) for hit in hits if not hit.secondary) > 0
    if flipped:
        sequence, hits = reverse_complement(sequence), [hit.mirrored(length) for hit in hits]
    chains = _chain(hits, sequence, reference)
    rotation = 0
    if chains and _is_closed(contig.circular, chains, sequence, reference):
        rotation = _quietest_place([hit for hit in hits if not hit.secondary and not hit.reverse], sequence, reference)
        sequence = sequence[rotation:] + sequence[:rotation]
        chains = _chain(_align_in_slices(sequence, aligner, threads), sequence, reference)
        # A closed circle claims to be complete, so what it skips is deleted, and not just left to another contig.
        chains = join_long_deletions(chains, sequence, Unrolled(reference, {chain.contig for chain in chains}))
    chains, unrolled = _finish(chains, sequence, reference, circular=contig.circular or rotation > 0)
    differences = [_differences(chain, sequence, unrolled) for chain in chains]
    return PlacedContig(contig.name, length, flipped, rotation, unrolled, chains, differences)


def _align_in_slices(sequence: str, aligner: Aligner, threads: int) -> list[Hit]:
    """Slices bound minimap2's memory on a chromosome, and let it use every core."""
    size = -(-len(sequence) // -(-len(sequence) // _ALIGNED_AT_ONCE))

    def align(start: int) -> list[Hit]:
        hits = aligner.align(sequence[start : start + size + _SLICE_OVERLAP])
        return [replace(hit, query_start=hit.query_start + start, query_end=hit.query_end + start) for hit in hits]

    return [hit for hits in map_threads(align, range(0, len(sequence), size), threads) for hit in hits]


def _chain(hits: list[Hit], sequence: str, reference: Reference) -> list[Hit]:
    """Any contig may be a circle, whatever its header says."""
    return chain_hits(hits, sequence, Unrolled(reference, {hit.contig for hit in hits}))


def _finish(chains: list[Hit], sequence: str, reference: Reference, circular: bool) -> tuple[list[Hit], Unrolled]:
    """The chains with their ends aligned and their gaps in standard places, and the reference as they see it."""
    touched = {chain.contig for chain in chains}

    def unrolled() -> Unrolled:
        crossed = {chain.contig for chain in chains if chain.end > reference.lengths[chain.contig]}
        return Unrolled(reference, touched if circular else touched & reference.circular | crossed)

    chains = extend_ends(chains, sequence, unrolled())
    # An overhang that is too long for chance shows a circle where no header does.
    chains = extend_ends(chains, sequence, Unrolled(reference, touched), shortest=LARGE_GAP)
    view = unrolled()
    return [left_align_large_gaps(realign_origins(chain, sequence, view), sequence, view) for chain in chains], view


def _is_closed(marked: bool, chains: list[Hit], sequence: str, reference: Reference) -> bool:
    """Whether the contig's end leads into its start, with no overlap. `marked` is whether its header says circular."""
    first, last = chains[0], chains[-1]
    if (first.contig, first.reverse) != (last.contig, last.reverse):
        return marked
    length = reference.lengths[first.contig]
    skipped = reference_gap(last, first) % length
    head, tail = sequence[: first.query_start], sequence[last.query_end :]
    meets = min(skipped - min(len(head) + len(tail), _LONGEST_PROBE), length - skipped) < LARGE_GAP
    if marked:
        return meets or length - skipped >= first.end - first.start
    at_origin = min(edge := first.end if first.reverse else first.start, abs(length - edge)) < LARGE_GAP
    if meets and (first.contig in reference.circular or not at_origin):
        return True
    # Beyond the first chain's start should come the contig's last bases, and the other way round.
    circle = Unrolled(reference, [first.contig])
    before = _beyond(first.mirrored(len(sequence)), len(head), circle)
    probes = (reverse_complement(tail), before), (head, _beyond(last, len(tail), circle))
    return any(_starts_with(bases, probe, exact_fit=skipped == len(head) + len(tail)) for probe, bases in probes)


def _beyond(chain: Hit, distance: int, circle: Unrolled) -> str:
    """The reference that would follow in the query, this far past the chain's end."""
    start = chain.start - distance - _LONGEST_PROBE if chain.reverse else chain.end + distance
    return oriented(circle.fetch(chain.contig, start, start + _LONGEST_PROBE), 0, _LONGEST_PROBE, chain.reverse)


def _starts_with(bases: str, probe: str, exact_fit: bool) -> bool:
    if len(probe) < _SHORTEST_PROBE:
        return exact_fit and bool(probe) and bases.startswith(probe)
    probe = probe[:_LONGEST_PROBE]
    return bool(edlib.align(probe, bases, mode="SHW")["editDistance"] <= len(probe) // 6)


def _differences(chain: Hit, sequence: str, reference: Reference) -> np.ndarray:
    compared = compare(chain, sequence, reference, MotifSet(), Regions())
    return compared.table[:, POSITION].astype(np.int64) + compared.origin


def _quietest_place(hits: list[Hit], sequence: str, reference: Reference) -> int:
    """The middle of the longest stretch without a difference, and outside any homopolymer."""
    stretches = []
    for hit in hits:
        edges = np.concatenate([[hit.start], _differences(hit, sequence, reference), [hit.end]])
        longest = int(np.diff(edges).argmax())
        middle, _ = hit.query_positions(edges[longest : longest + 2].sum(keepdims=True) // 2)
        stretches.append((int(edges[longest + 1] - edges[longest]), int(middle[0])))
    size, cut = max(stretches)
    outside_runs = (
        place
        for place in range(max(cut, 2), min(cut + size // 4, len(sequence) - 1))
        if all(sequence[i] != sequence[i + 1] for i in range(place - 2, place + 1))
    )
    return next(outside_runs, cut)
