"""The files of a truth's folder."""

from collections.abc import Mapping
from pathlib import Path

from poremark.formats.bed import write_bed
from poremark.formats.fasta import Contig, write_contigs
from poremark.formats.reference import OWN_TRUTH_MARK, Reference
from poremark.formats.summaries import ReferenceFacts
from poremark.formats.truth import SETTLED, TruthFacts, TruthSite, write_sites
from poremark.scoring.reference import prepare_reference
from poremark.support.intervals import Regions
from poremark.truth.stitching import Genome, PlacedSite

Doubt = tuple[str, int, int, str]


def write_rebuilt(
    genome: Genome, mask: Regions, carried: Mapping[str, Regions], facts: TruthFacts, folder: Path, threads: int
) -> TruthFacts:
    """Writes the reads' own genome, with the reference's stretches carried over to it. Gives the facts, completed."""
    unsettled = _write_masks(genome.doubts, genome.carry(mask), folder)
    (folder / "carried").mkdir()
    for name, regions in {**carried, "given_mask.bed": mask}.items():
        write_bed(genome.carry(regions), folder / "carried" / name)
    write_contigs((_as_published(contig, unsettled) for contig in genome.contigs), folder / "truth.fasta")
    prepare_reference(folder / "truth.fasta", folder / "reference", threads, truth=facts.truth)
    # A report must not take the prepared folder for a result.
    (folder / "reference/summary.json").unlink()
    listed = [placed for placed in genome.sites if placed.site.status != SETTLED or placed.site.in_plain]
    write_sites((_row(placed, facts.basecallers) for placed in listed), folder)
    found = {
        "reference": ReferenceFacts.model_validate(Reference(folder / "reference").statistics()),
        "unsettled_sites": len({(p.contig, p.start) for p in listed if p.site.status != SETTLED}),
        "unsettled_bases": unsettled.bases,
    }
    return facts.model_copy(update=found)


def write_kept(
    differing: list[PlacedSite], reference: Reference, mask: Regions, facts: TruthFacts, folder: Path
) -> TruthFacts:
    """For a reference that stays as it is. Any sites at which the sample clearly differs from it are masked."""
    doubts = [
        (contig, site.place, min(site.place + len(bases), reference.lengths[contig]), "differs from the sample")
        for contig, _, bases, site in differing
    ]
    bases = _write_masks(doubts, mask, folder).bases if doubts else 0
    return facts.model_copy(update={"unsettled_sites": len(doubts), "unsettled_bases": bases})


def _write_masks(doubts: list[Doubt], mask: Regions, folder: Path) -> Regions:
    unsettled = Regions(doubt[:3] for doubt in doubts)
    write_bed(sorted(set(doubts)), folder / "unsettled.bed")
    write_bed(mask | unsettled, folder / "mask.bed")
    return unsettled


def _as_published(contig: Contig, unsettled: Regions) -> Contig:
    """With its unsettled bases in lower case, and a title that says where it came from."""
    bases = bytearray(contig.sequence, "ascii")
    for start, end in unsettled.within(contig.name, 0, len(bases)):
        bases[start:end] = bases[start:end].lower()
    return Contig(contig.name, bases.decode(), f"{contig.description} {OWN_TRUTH_MARK}".strip())


def _row(placed: PlacedSite, basecallers: list[str]) -> TruthSite:
    contig, start, bases, site = placed
    carriers = [basecallers[number] for number in sorted(site.in_plain)]
    alternative, odds = site.variant.alternative, round(site.odds, 1)
    return TruthSite(contig, start, start + len(bases), site.status, bases, alternative, site.errors, odds, carriers)
