"""`poremark-score-assembly`: a consensus or any other assembly against the truth."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from poremark.alignment.aligner import PIECE_PRESET, Aligner, require_some_aligned
from poremark.formats.bed import StatedMasks, read_bed, write_bed
from poremark.formats.companions import find_companions
from poremark.formats.discovery import bare_name
from poremark.formats.fasta import Contig, read_contigs
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import PLAIN, Summary, write_summary, write_table
from poremark.formats.stated_cost import StatedCost
from poremark.scoring import statistics, strand_sites
from poremark.scoring.assembly_errors import AssemblyErrors, ExtraCopy, find_errors, without_circular_accuracy
from poremark.scoring.breaks import find_breaks, split_scaffolds
from poremark.scoring.differences import MotifSet
from poremark.scoring.gene_changes import GeneChanges, find_gene_changes
from poremark.scoring.gene_finding import find_genes
from poremark.scoring.pieces import PIECE_BASES, piece_identities
from poremark.scoring.replicons import write_replicons
from poremark.scoring.strand_sites import StrandSite, place_strand_sites
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AssemblyScoring:
    """Options. `stage` names what made the assembly; `regions` limits the score to some of the reference.

    A `given` assembly is the user's own, and takes the place of poremark's consensus in the verdict.
    """

    sample: str | None = None
    basecaller: str | None = None
    stage: str = "consensus"
    masks: Sequence[Path] = ()
    regions: Path | None = None
    motifs: Sequence[str] = ()
    allow_empty: bool = False
    threads: int = 1
    given: bool = False
    annotation: Path | None = None
    stated_cost: StatedCost | None = None


@dataclass(frozen=True)
class _Assembly:
    """A file to score, and the subfolder of the output that its result goes in."""

    path: Path
    stage: str
    subfolder: str
    allow_empty: bool

    def contigs(self) -> Iterable[Contig]:
        return () if self.allow_empty and not self.path.stat().st_size else split_scaffolds(read_contigs(self.path))


def score_assembly(assembly: Path, reference_path: Path, output: Path, options: AssemblyScoring) -> None:
    """Writes the assembly's result, and in `plain/` that of the plain consensus if one was built with it."""
    assemblies = [_Assembly(assembly, options.stage, "", options.allow_empty)]
    if companions := None if options.given else find_companions(assembly):
        assemblies.append(_Assembly(companions.plain, PLAIN, PLAIN, allow_empty=True))
    with (
        open_reference(reference_path, output) as reference,
        atomic_folder(output, "score-assembly", [assembly]) as folder,
    ):
        mask = read_bed(options.masks, reference.lengths)
        masks = StatedMasks.of(options.masks, mask)
        if options.regions:
            mask |= read_bed([options.regions], reference.lengths).complement(reference.lengths)
        genes = find_genes(reference, reference_path, options.annotation)
        errors = _find_all_errors(assemblies, reference, mask, options)
        if not options.allow_empty:
            require_some_aligned(len(errors[0].aligned), assembly, reference)
        sites = place_strand_sites(companions.sites(), errors[-1].contigs) if companions else None
        has_pieces = any(contig.length >= PIECE_BASES for found in errors for contig in found.contigs)
        piece_aligner = Aligner(reference, PIECE_PRESET, options.threads) if has_pieces else None
        for each, found in zip(assemblies, errors, strict=True):
            result = folder / each.subfolder
            result.mkdir(exist_ok=True)
            missing = (Regions(found.aligned) | mask).complement(reference.lengths)
            changes = find_gene_changes(genes, found, reference, mask)
            pieces = piece_identities(each.contigs(), piece_aligner, mask, options.threads) if piece_aligner else []
            summary = {
                "sample": options.sample or reference.name,
                "basecaller": options.basecaller or bare_name(assembly),
                "stage": each.stage,
                "file": assembly.name,
                "given": options.given,
                **_write_errors(found, changes, result),
                **_write_coverage(found, reference, missing, mask, result),
                "genes": changes.write(result) if genes.genes else None,
                "completeness": write_replicons(found.contigs, reference, missing, mask, result),
                "masks": asdict(masks),
                "stated_cost": options.stated_cost,
                **_write_pieces(pieces, result),
                **_write_strand_sites(sites, found, result),
                "reference": reference.statistics(),
            }
            write_summary(result, "assembly", without_circular_accuracy(summary, reference))
            _log_result(summary)


def _find_all_errors(
    assemblies: list[_Assembly], reference: Reference, mask: Regions, options: AssemblyScoring
) -> list[AssemblyErrors]:
    """With one index, which is freed before that of the pieces is made: two of a large genome might not fit."""
    aligner, motifs = Aligner(reference, threads=options.threads), MotifSet(options.motifs)
    return [find_errors(each.contigs, reference, aligner, motifs, mask, options.threads) for each in assemblies]


def _write_errors(found: AssemblyErrors, changes: GeneChanges, folder: Path) -> Summary:
    found.records.write(folder, changes.genes_at)
    found.profile.write_tables(folder)
    write_table(folder / "extra_copies.tsv", ExtraCopy._fields, found.extra_copies)
    windows = [(contig, start, *counts) for (contig, start), counts in sorted(found.windows.items())]
    write_table(folder / "windows.tsv", ("contig", "start", "scored_bases", "errors", "small_errors"), windows)
    bases = sum(contig.length for contig in found.contigs)
    return {"contigs": len(found.contigs), "bases": bases, **found.summary(), "window": found.window}


def _write_coverage(
    found: AssemblyErrors, reference: Reference, missing: Regions, mask: Regions, folder: Path
) -> Summary:
    scored = Regions(found.scored)
    write_bed(missing, folder / "missing_reference.bed")
    write_bed(sorted(find_breaks(found.contigs)), folder / "breaks.bed")
    in_order = ((name, *span) for name, length in reference.lengths.items() for span in scored.within(name, 0, length))
    write_bed(in_order, folder / "scored.bed")
    return {
        "missing_reference_bases": missing.bases,
        "masked_bases": mask.bases,
        "reference_covered": 1 - missing.bases / max(1, reference.bases - mask.bases),
    }


def _write_pieces(pieces: list[tuple[str, int, float]], folder: Path) -> Summary:
    write_table(folder / "pieces.tsv", ("assembly_contig", "start", "identity"), pieces)
    median = statistics.median(np.array([identity for *_, identity in pieces]))
    return {"pieces": len(pieces), **median.named("median_identity")}


def _write_strand_sites(sites: list[StrandSite] | None, found: AssemblyErrors, folder: Path) -> Summary:
    if sites is None:
        return {"strand_disagreements": None}
    scored = Regions(found.scored)
    rows = [(*site[:3], *site.calls) for site in sites if scored.overlap(site.contig, site.position - 1, site.position)]
    write_table(folder / "strand_sites.tsv", strand_sites.COLUMNS, rows)
    return {"strand_disagreements": len(rows)}


def _log_result(summary: Summary) -> None:
    extra = summary["extra_copy_bases"]
    log.info(
        f"{'In the plain consensus, found' if summary['stage'] == PLAIN else 'Found'} {summary['errors']:,} "
        f"errors in {summary['scored_bases']:,} reference bases; {summary['missing_reference_bases']:,} more bases of "
        f"the reference are not in the assembly{f', and {extra:,} of its bases are extra copies' * bool(extra)}."
    )
    if genes := summary["genes"]:
        log.info(
            f"Of {genes.scored:,} genes ({genes.origin}), {genes.changed:,} are changed and {genes.broken:,} broken."
        )
