"""Which genes an assembly's errors change, and which of those they break."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from poremark.alignment.cigar import LARGE_GAP
from poremark.alignment.unrolled import Unrolled
from poremark.formats.gene_changes import BREAKING, GENES_FILE, Effect, GeneCounts, GeneRow
from poremark.formats.genes import Gene, GeneSet
from poremark.formats.reference import Reference
from poremark.formats.results import write_table
from poremark.scoring.differences import MotifSet
from poremark.scoring.edits import Edit, EditIndex, edited
from poremark.support.intervals import Regions, Span

_LISTED_CHANGES = 10


@dataclass(frozen=True)
class GeneChanges:
    """A row for each gene that is changed or missing, and the names of the changed genes at each error's position."""

    counts: GeneCounts
    rows: list[GeneRow]
    genes_at: dict[tuple[str, int], list[str]]

    def write(self, folder: Path) -> GeneCounts:
        write_table(folder / GENES_FILE, GeneRow._fields, self.rows)
        return self.counts


def find_gene_changes(
    genes: GeneSet, edits: Iterable[Edit], reference: Reference, missing: Regions, mask: Regions, motifs: MotifSet
) -> GeneChanges:
    """A gene that the assembly lacks any part of is missing, and not judged. Masked bases count as right."""
    circles, index = Unrolled(reference, reference.lengths), EditIndex(edits, reference.lengths)
    rows: list[GeneRow] = []
    genes_at: dict[tuple[str, int], list[str]] = {}
    unmasked = [gene for gene in genes.genes if _overlap(gene, mask, circles) < _length(gene.parts)]
    for gene in unmasked:
        if _overlap(gene, missing, circles):
            rows.append(_row(gene, circles, Effect.MISSING, [], "", motifs))
            continue
        inside = [list(_unavoidable(index, gene.contig, part, circles)) for part in gene.parts]
        if not any(inside):
            continue
        parts = zip(gene.parts, inside, strict=True)
        allele = gene.spliced([edited(circles.fetch(gene.contig, *part), part[0], own) for part, own in parts])
        if allele == (true := gene.bases(circles)):
            continue
        causes = list(dict.fromkeys(edit for own in inside for edit in own))
        rows.append(_row(gene, circles, _effect(gene, true, allele), causes, allele, motifs))
        for edit in causes:
            listed = 1 if edit.added or edit.bases >= LARGE_GAP else edit.bases
            for position in range(edit.start, edit.start + listed):
                genes_at.setdefault((gene.contig, circles.fold(gene.contig, position) + 1), []).append(gene.name)
    lacking = sum(row.effect == Effect.MISSING for row in rows)
    counts = GeneCounts(
        source=genes.source,
        origin=genes.origin,
        checksum=hashlib.sha256(repr(sorted((gene.contig, gene.parts) for gene in genes.genes)).encode()).hexdigest(),
        scored=len(unmasked) - lacking,
        missing=lacking,
        changed=len(rows) - lacking,
        broken=sum(row.effect in BREAKING for row in rows),
    )
    return GeneChanges(counts, rows, genes_at)


def _length(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)


def _overlap(gene: Gene, regions: Regions, circles: Unrolled) -> int:
    return sum(_length(circles.spans(regions, gene.contig, *part)) for part in gene.parts)


def _unavoidable(index: EditIndex, contig: str, part: Span, circles: Unrolled) -> Iterator[Edit]:
    """Leaves out a gap that could as well lie beside the gene, as in a homopolymer that its stop codon begins."""
    for edit in index.within(contig, *part):
        size = part[1] - part[0]
        if len(edit.added) != edit.end - edit.start:
            before, after = (circles.fetch(contig, start, start + size) for start in (edit.start - size, edit.end))
            if circles.fetch(contig, *part) in before + edit.added + after:
                continue
        yield edit


def _effect(gene: Gene, true: str, allele: str) -> Effect:
    if gene.phase is None:
        return Effect.NONCODING
    if 2 * len(allele) < len(true):
        return Effect.DELETED
    if (len(allele) - len(true)) % 3:
        return Effect.FRAMESHIFT
    true_protein, protein = gene.protein(true), gene.protein(allele)
    ends_in_stop = true_protein.endswith("*")
    if protein[: len(protein) - ends_in_stop].count("*") > true_protein.count("*") - ends_in_stop:
        return Effect.STOP_GAINED
    if ends_in_stop and not protein.endswith("*"):
        return Effect.STOP_LOST
    return Effect.SILENT if protein == true_protein else Effect.PROTEIN_CHANGED


def _row(
    gene: Gene, circles: Unrolled, effect: Effect, causes: Sequence[Edit], allele: str, motifs: MotifSet
) -> GeneRow:
    changes = [_described(edit, circles) for edit in causes[:_LISTED_CHANGES]]
    return GeneRow(
        gene=gene.name,
        symbol=gene.symbol,
        product=gene.product,
        contig=gene.contig,
        start=gene.parts[0][0] + 1,
        end=circles.fold(gene.contig, gene.parts[-1][1] - 1) + 1,
        strand="-" if gene.reverse else "+",
        effect=effect,
        errors=sum(edit.bases for edit in causes),
        changes=" ".join(changes + ["..."] * (len(causes) > _LISTED_CHANGES)),
        error_classes=",".join(dict.fromkeys(edit.error_class for edit in causes)),
        motifs=",".join(name for bit, name in enumerate(motifs.motifs) if any(e.motifs >> bit & 1 for e in causes)),
        allele="" if effect == Effect.MISSING else hashlib.sha256(allele.encode()).hexdigest()[:12],
    )


def _described(edit: Edit, circles: Unrolled) -> str:
    position = circles.fold(edit.contig, edit.start) + 1
    if edit.bases >= LARGE_GAP:
        return f"{position}:{'ins' if edit.added else 'del'}{edit.bases}"
    return f"{position}:{circles.fetch(edit.contig, edit.start, edit.end) or '-'}>{edit.added or '-'}"
