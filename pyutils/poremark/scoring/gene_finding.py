"""The genes that assemblies are checked against: those that the user states, or else called ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Final, Literal

from poremark.alignment.unrolled import Unrolled
from poremark.formats.annotation import genbank_genes, read_annotation
from poremark.formats.genes import BACTERIAL_CODE, START_CODONS, Gene, GeneSet
from poremark.formats.reference import Reference
from poremark.support.errors import InputError

# Prodigal is for prokaryotes. Their genomes are smaller than this, and 80% or more of each is genes.
_LARGEST_PROKARYOTE, _LEAST_CODING_SHARE = 20_000_000, 0.5
_LEAST_TO_TRAIN_ON, _ENOUGH_TO_TRAIN_ON = 100_000, 2_000_000
# Mycoplasmas read TGA as tryptophan, and the usual code cuts their genes into pieces.
_MYCOPLASMA_CODE: Final = 4
_USUAL_CODING_SHARE, _CLEARLY_MORE_CODING = 0.8, 0.05
_LONGEST_OVER_ORIGIN = 20_000


def find_genes(reference: Reference, source: Path, annotation: Path | None = None) -> GeneSet:
    """From `annotation`, from the prepared folder or GenBank file that is the `source`, or by calling them."""
    if not annotation:
        return _own_genes(reference, source)
    stated, circles = read_annotation(annotation, reference.lengths), Unrolled(reference, reference.lengths)
    _require_fit(stated, circles, annotation)

    @cache
    def proteins() -> str:
        return " ".join(gene.protein(gene.bases(circles)) for gene in _own_genes(reference, source).genes)

    return replace(stated, genes=[_in_frame(g, circles, proteins) if g.phase is None else g for g in stated.genes])


def _own_genes(reference: Reference, source: Path) -> GeneSet:
    if stored := GeneSet.stored_in(reference):
        return stored
    if source.is_file() and (stated := genbank_genes(source, reference.lengths)).genes:
        return stated
    return call_genes(reference)


def _require_fit(stated: GeneSet, circles: Reference, path: Path) -> None:
    """Refuses the coordinates of another version of the genome."""
    if not stated.genes:
        raise InputError(f"{path}: holds no protein-coding genes")
    framed = [gene for gene in stated.genes if gene.phase is not None]
    tried = framed[:: len(framed) // 500 + 1]
    if sum("*" in gene.protein(gene.bases(circles))[:-1] for gene in tried) > max(2, len(tried) / 4):
        raise InputError(
            f"{path}: many of its genes have stop codons inside them in {circles.source}; "
            "give the annotation of exactly this version of the genome"
        )


def _in_frame(locus: Gene, circles: Reference, known_proteins: Callable[[], str]) -> Gene:
    """A whole gene shows its frame by its start and stop. Part of one may have several open frames."""
    readings = [replace(locus, reverse=locus.reverse != flip, phase=n) for flip in (False, True) for n in range(3)]
    proteins = {reading: reading.protein(reading.bases(circles)) for reading in readings}
    open_frames = [reading for reading in readings if "*" not in proteins[reading][:-1]]
    stopping = [gene for gene in open_frames if not gene.phase and proteins[gene].endswith("*")]
    if whole := [gene for gene in stopping if gene.bases(circles).startswith(START_CODONS)]:
        return whole[0]
    known = [gene for gene in open_frames if len(open_frames) > 1 and proteins[gene] in known_proteins()]
    return [*known, *stopping, *open_frames, locus][0]


def call_genes(reference: Reference) -> GeneSet:
    """With Prodigal's method. A genome that does not look like a prokaryote's gets no genes."""
    import pyrodigal

    genes = _call(reference, BACTERIAL_CODE) if reference.bases <= _LARGEST_PROKARYOTE else []
    share = _coding_share(genes, reference)
    if genes and share < _USUAL_CODING_SHARE and reference.bases >= _LEAST_TO_TRAIN_ON:
        others = _call(reference, _MYCOPLASMA_CODE)
        if _coding_share(others, reference) > max(share + _CLEARLY_MORE_CODING, _USUAL_CODING_SHARE):
            genes, share = others, _coding_share(others, reference)
    return GeneSet("called", f"pyrodigal {pyrodigal.__version__}", genes if share >= _LEAST_CODING_SHARE else [])


def _coding_share(genes: list[Gene], reference: Reference) -> float:
    return sum(end - start for gene in genes for start, end in gene.parts) / reference.bases


def _call(reference: Reference, genetic_code: Literal[4, 11]) -> list[Gene]:
    import pyrodigal

    # In a fixed order, so that the order of the contigs in the file changes no gene.
    names = sorted(reference.lengths, key=lambda name: (-reference.lengths[name], name))
    finder = pyrodigal.GeneFinder(meta=reference.bases < _LEAST_TO_TRAIN_ON, closed=True, mask=True)
    if not finder.meta:
        finder.train("N".join(map(reference.fetch, names))[:_ENOUGH_TO_TRAIN_ON], translation_table=genetic_code)
    genes: list[Gene] = []
    circles = Unrolled(reference, reference.circular)
    for name in names:
        length = reference.lengths[name]
        margin = min(length, _LONGEST_OVER_ORIGIN) * (name in reference.circular)
        called = finder.find_genes(circles.fetch(name, -margin, length + margin))
        own = [gene for gene in called if 0 <= gene.begin - 1 - margin < length and gene.end - gene.begin < length]
        genes += [
            Gene(
                name=f"{name}_{number}",
                contig=name,
                parts=((gene.begin - 1 - margin, gene.end - margin),),
                reverse=gene.strand < 0,
                genetic_code=gene.translation_table,
            )
            for number, gene in enumerate(own, 1)
        ]
    return genes
