"""Which genes an assembly's errors change, and which of those they break."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import edlib

from poremark.alignment.cigar import LARGE_GAP
from poremark.alignment.unrolled import Unrolled
from poremark.formats.gene_changes import BREAKING, GENES_FILE, Effect, GeneCounts, GeneRow
from poremark.formats.genes import START_CODONS, Gene, GeneSet
from poremark.formats.reference import Reference
from poremark.formats.results import write_table
from poremark.scoring.assembly_errors import AssemblyErrors
from poremark.scoring.differences import MotifSet
from poremark.scoring.edits import Edit, EditIndex, edited
from poremark.support.dna import reverse_complement
from poremark.support.intervals import Regions, Span, merge_spans

_LISTED_CHANGES, _PROBE = 10, 24


@dataclass(frozen=True)
class GeneChanges:
    """A row for each gene that is changed or missing, and the names of the changed genes at each error's position."""

    counts: GeneCounts
    rows: list[GeneRow]
    genes_at: dict[tuple[str, int], list[str]]

    def write(self, folder: Path) -> GeneCounts:
        write_table(folder / GENES_FILE, GeneRow._fields, self.rows)
        return self.counts


class _Coverage:
    """Which genes lie whole on one contig of the assembly. What a mask hides need not be there."""

    def __init__(self, found: AssemblyErrors, mask: Regions, circles: Unrolled) -> None:
        self._mask, self._circles, self._anywhere = mask, circles, Regions(found.aligned)
        self._by_contig = [Regions(regions) for regions in found.aligned_by_contig.values()]
        self._ends = Regions((name, end - 1, end) for own in self._by_contig for name, _, end in own)

    def is_whole(self, gene: Gene) -> bool:
        holders = self._by_contig if _overlap(gene, self._ends, self._circles) else [self._anywhere]
        return all(any(self._holds(regions, gene.contig, part) for regions in holders) for part in gene.parts)

    def _holds(self, regions: Regions, contig: str, part: Span) -> bool:
        spans = [span for each in (regions, self._mask) for span in self._circles.spans(each, contig, *part)]
        return _length(merge_spans(spans)) == _length([part])


def find_gene_changes(genes: GeneSet, found: AssemblyErrors, reference: Reference, mask: Regions) -> GeneChanges:
    """A gene that no one contig holds whole is missing, and not judged. Masked bases count as right."""
    circles, index = Unrolled(reference, reference.lengths), EditIndex(found.edits, reference.lengths)
    coverage, motifs = _Coverage(found, mask, circles), found.profile.motifs
    inserted = "N".join(edit.added for edit in found.edits if len(edit.added) >= LARGE_GAP)
    inserted += "N" + reverse_complement(inserted)
    rows: list[GeneRow] = []
    genes_at: dict[tuple[str, int], list[str]] = {}
    unmasked = [gene for gene in genes.genes if _overlap(gene, mask, circles) < _length(gene.parts)]
    for gene in unmasked:
        if not coverage.is_whole(gene):
            rows.append(_row(gene, circles, Effect.MISSING, [], "", motifs))
            continue
        inside = [list(_unavoidable(index, gene.contig, part, circles)) for part in gene.parts]
        if not any(inside):
            continue
        parts = zip(gene.parts, inside, strict=True)
        allele = gene.spliced([edited(circles.fetch(gene.contig, *part), part[0], own) for part, own in parts])
        true, causes = gene.bases(circles), list(dict.fromkeys(edit for own in inside for edit in own))
        if 2 * len(allele) < len(true):
            allele = _moved_copy(true, inserted) or allele
        if allele == true:
            continue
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


def _moved_copy(gene: str, inserted: str) -> str | None:
    """A stretch that is inverted or moved aligns as a deletion and an insertion, and its genes are in the insertion."""
    probes = (gene[start : start + _PROBE] for start in range(0, len(gene) - _PROBE, len(gene) // 5 + 1))
    for place in (place for probe in probes if (place := inserted.find(probe)) >= 0):
        around = inserted[max(0, place - 2 * len(gene)) : place + 2 * len(gene)]
        if found := edlib.align(gene, around, "HW", "locations", len(gene) // 10)["locations"]:
            start, last = min(found, key=lambda ends: abs(ends[1] + 1 - ends[0] - len(gene)))
            return around[start : last + 1]
    return None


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
    if true[:3] in START_CODONS and allele[:3] not in START_CODONS and ends_in_stop:
        return Effect.START_LOST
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
