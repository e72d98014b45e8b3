"""`poremark-score-assembly`: a consensus or any other assembly against the truth."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from poremark.alignment.aligner import PIECE_PRESET, Aligner, require_some_aligned
from poremark.alignment.chaining import chain_hits, extend_ends, wrap_ends
from poremark.alignment.cigar import INSERTION, LARGE_GAP, Hit
from poremark.formats.bed import read_bed, write_bed
from poremark.formats.calls import Call
from poremark.formats.discovery import bare_name
from poremark.formats.fasta import Contig, read_contigs
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import Summary, write_summary, write_table
from poremark.intervals import Region, Regions, gaps_between
from poremark.outputs import atomic_folder
from poremark.parallel import map_threads
from poremark.progress import track
from poremark.scoring import statistics
from poremark.scoring.differences import GAP, OPERATION, POSITION, Comparison, MotifSet, compare
from poremark.scoring.error_list import ErrorList, error_records, unaligned_record
from poremark.scoring.identity import ReadTally
from poremark.scoring.profile import ErrorProfile

log = logging.getLogger(__name__)

PIECE_BASES = 10_000
_ALIGNED_AT_ONCE = 500_000
_CLUSTER_DISTANCE = 10


@dataclass(frozen=True)
class AssemblyScoring:
    """Options. `stage` names what made the assembly; `regions` limits the score to some of the reference."""

    sample: str | None = None
    basecaller: str | None = None
    stage: str = "consensus"
    masks: Sequence[Path] = ()
    regions: Path | None = None
    motifs: Sequence[str] = ()
    allow_empty: bool = False
    threads: int = 1


@dataclass
class AssemblyErrors:
    """All that differs between some contigs and the reference, outside a mask."""

    profile: ErrorProfile
    window: int
    records: ErrorList
    contig_lengths: list[int] = field(default_factory=list)
    aligned: list[Region] = field(default_factory=list)
    unaligned: list[int] = field(default_factory=list)
    clusters: list[int] = field(default_factory=list)
    small_clusters: list[int] = field(default_factory=list)
    inserted: Counter[bool] = field(default_factory=Counter)
    windows: dict[tuple[str, int], np.ndarray] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros(3, np.int64))
    )

    def add(self, name: str, compared: Comparison) -> None:
        hit, table = compared.hit, compared.table
        small = table[:, GAP] < LARGE_GAP
        self.profile.add(compared)
        self.records.extend(error_records(name, compared, self.profile.motifs))
        self.aligned.append((hit.contig, hit.start, hit.end))
        self.clusters += _cluster_sizes(table[:, POSITION])
        self.small_clusters += _cluster_sizes(table[small, POSITION])
        self.inserted.update(small[table[:, OPERATION] == INSERTION].tolist())
        last = hit.end - 1 - compared.origin
        counted: list[np.ndarray] = [np.flatnonzero(compared.scored), table[:, POSITION], table[small, POSITION]]
        for column, positions in enumerate(counted):
            indices, counts = np.unique(
                (np.minimum(positions, last) + compared.origin) // self.window, return_counts=True
            )
            for index, count in zip(indices.tolist(), counts.tolist(), strict=True):
                self.windows[hit.contig, index * self.window][column] += count

    def add_unaligned(self, name: str, start: int, end: int) -> None:
        self.profile.add_unaligned(end - start)
        self.records.extend([unaligned_record(name, start, end)])
        self.unaligned.append(end - start)
        self.clusters.append(end - start)
        self.small_clusters += [end - start] * (end - start < LARGE_GAP)
        self.inserted[end - start < LARGE_GAP] += end - start

    def summary(self) -> Summary:
        counts, bases = self.profile.summary(), self.profile.scored_bases
        columns, small_columns = bases + self.inserted.total(), bases + self.inserted[True]
        return {
            **counts,
            "identity": 1 - counts["errors"] / columns if columns else None,
            **statistics.q_score(np.array(self.clusters, float), columns).named("q_score"),
            **statistics.q_score(np.array(self.small_clusters, float), small_columns).named("small_q_score"),
            "unaligned_bases": sum(self.unaligned),
        }


def score_assembly(assembly: Path, reference_path: Path, output: Path, options: AssemblyScoring) -> None:
    def contigs() -> Iterable[Contig]:
        return () if options.allow_empty and not assembly.stat().st_size else read_contigs(assembly)

    with (
        open_reference(reference_path, output) as reference,
        atomic_folder(output, "score-assembly", [assembly]) as folder,
    ):
        mask = read_bed(options.masks, reference.lengths)
        if options.regions:
            mask |= read_bed([options.regions], reference.lengths).complement(reference.lengths)
        aligner, motifs = Aligner(reference, threads=options.threads), MotifSet(options.motifs)
        found = find_errors(
            track(contigs(), "Finding errors", "contigs"), reference, aligner, motifs, mask, options.threads
        )
        # The pieces need another index, and two of a large genome might not fit.
        del aligner
        if not options.allow_empty:
            require_some_aligned(len(found.aligned), assembly, reference)
        missing = (Regions(found.aligned) | mask).complement(reference.lengths)
        has_pieces = max(found.contig_lengths, default=0) >= PIECE_BASES
        pieces = _piece_identities(contigs(), reference, mask, options.threads) if has_pieces else []

        found.records.write(folder)
        found.profile.write_tables(folder)
        write_bed(missing, folder / "missing_reference.bed")
        write_table(folder / "pieces.tsv", ("assembly_contig", "start", "identity"), pieces)
        windows = [(contig, start, *counts) for (contig, start), counts in sorted(found.windows.items())]
        write_table(folder / "windows.tsv", ("contig", "start", "scored_bases", "errors", "small_errors"), windows)
        summary = {
            "sample": options.sample or reference.name,
            "basecaller": options.basecaller or bare_name(assembly),
            "stage": options.stage,
            "contigs": len(found.contig_lengths),
            "bases": sum(found.contig_lengths),
            **found.summary(),
            "missing_reference_bases": missing.bases,
            "masked_bases": mask.bases,
            "reference_covered": 1 - missing.bases / max(1, reference.bases - mask.bases),
            "pieces": len(pieces),
            **statistics.median(np.array([identity for *_, identity in pieces])).named("median_identity"),
            "window": found.window,
            "reference": reference.statistics(),
        }
        write_summary(folder, "assembly", summary)
    log.info(
        "Found %s errors in %s reference bases; %s more bases of the reference are not in the assembly.",
        *(f"{summary[key]:,}" for key in ("errors", "scored_bases", "missing_reference_bases")),
    )


def find_errors(
    contigs: Iterable[Contig], reference: Reference, aligner: Aligner, motifs: MotifSet, mask: Regions, threads: int = 1
) -> AssemblyErrors:
    # At most about 100,000 windows, whatever the genome's size.
    window = max(1000, 10 ** (len(str(reference.bases)) - 5))
    found = AssemblyErrors(ErrorProfile(motifs, on_reference_strand=True), window, ErrorList(reference))
    for contig in contigs:
        found.contig_lengths.append(len(contig.sequence))
        hits = _align_in_slices(contig.sequence, aligner, threads)
        chains = extend_ends(chain_hits(hits, contig.sequence, reference), contig.sequence, reference)
        if contig.circular or any(chain.contig in reference.circular for chain in chains):
            chains = wrap_ends(chains, contig.sequence, reference)
        for chain in chains:
            found.add(contig.name, compare(chain, contig.sequence, reference, motifs, mask))
        for start, end in gaps_between(
            [(chain.query_start, chain.query_end) for chain in chains], len(contig.sequence)
        ):
            if unmasked := end - start - _over_mask(start, end, chains, reference, mask):
                found.add_unaligned(contig.name, start, start + unmasked)
    return found


def _over_mask(start: int, end: int, chains: list[Hit], reference: Reference, mask: Regions) -> int:
    """How much of an unaligned stretch would lie over masked or unknown reference, going on from a chain beside it."""
    most = 0
    for chain in chains:
        if start == chain.query_end or end == chain.query_start:
            rightwards = (start == chain.query_end) != chain.reverse
            left = chain.end if rightwards else max(0, chain.start - (end - start))
            right = min(chain.end + end - start, reference.lengths[chain.contig]) if rightwards else chain.start
            unknown = reference.fetch(chain.contig, left, right).count("N")
            most = max(most, unknown, mask.overlap(chain.contig, left, right))
    return most


def _align_in_slices(sequence: str, aligner: Aligner, threads: int) -> list[Hit]:
    """Slices bound minimap2's memory on a chromosome, and let it use every core."""
    size = -(-len(sequence) // -(-len(sequence) // _ALIGNED_AT_ONCE))

    def align(start: int) -> list[Hit]:
        hits = aligner.align(sequence[start : start + size + PIECE_BASES])
        return [replace(hit, query_start=hit.query_start + start, query_end=hit.query_end + start) for hit in hits]

    return [hit for hits in map_threads(align, range(0, len(sequence), size), threads) for hit in hits]


def _cluster_sizes(positions: np.ndarray) -> list[int]:
    """Errors close together have one cause, so intervals treat them as one event."""
    firsts = np.flatnonzero(np.diff(positions, prepend=-_CLUSTER_DISTANCE - 1) > _CLUSTER_DISTANCE)
    return np.diff(firsts, append=len(positions)).tolist()


def _piece_identities(
    contigs: Iterable[Contig], reference: Reference, mask: Regions, threads: int
) -> list[tuple[str, int, float]]:
    """Wick's measure: whole 10 kb pieces, each scored like a read. Pieces that are mostly masked are left out."""
    starts = (
        (contig, start) for contig in contigs for start in range(0, len(contig.sequence) - PIECE_BASES + 1, PIECE_BASES)
    )
    aligner = Aligner(reference, PIECE_PRESET, threads)

    def score(piece: tuple[Contig, int]) -> tuple[str, int, float] | None:
        contig, start = piece
        sequence = contig.sequence[start : start + PIECE_BASES]
        hits = aligner.align(sequence)
        if hits and 2 * mask.overlap(hits[0].contig, hits[0].start, hits[0].end) > hits[0].end - hits[0].start:
            return None
        return contig.name, start, ReadTally.of(Call(contig.name, contig.name, sequence), hits).identity

    return [piece for piece in track(map_threads(score, starts, threads), "Scoring pieces", "pieces") if piece]
