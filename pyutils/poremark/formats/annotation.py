"""Reading genes from GenBank, GFF3 or BED, as the file states them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from xopen import xopen

from poremark.formats.bed import bed_rows
from poremark.formats.fasta import read_genbank
from poremark.formats.genes import BACTERIAL_CODE, Gene, GeneSet
from poremark.support.errors import InputError, reading
from poremark.support.intervals import Span

_GFF_ROW = re.compile(r"([^\t]*\t){3}\d+\t\d+\t[^\t]*\t[-+.?]\t[012.]\t")
_TRANSCRIPTS = ("mrna", "transcript")
_BED12_COLUMNS = 12
_SEQUENCE_FOLLOWS = ("##FASTA", "ORIGIN")


def read_annotation(path: Path, lengths: Mapping[str, int]) -> GeneSet:
    """Protein-coding genes without pseudogenes, or a BED file's loci. Of a gene's isoforms, the longest is kept.

    A locus whose reading frame the file does not state has the phase None.
    """
    with reading(path, "GFF3 or BED"), xopen(path, "rt", encoding="utf-8-sig", errors="replace", threads=0) as file:
        lines = [line.rstrip("\n") for line in takewhile(lambda line: not line.startswith(_SEQUENCE_FOLLOWS), file)]
    if any(line.startswith("LOCUS ") for line in lines):
        return genbank_genes(path, lengths)
    if any(line.startswith("##gff") or _GFF_ROW.match(line) for line in lines):
        genes = _longest_isoforms(_gff_genes(path, lines, lengths))
        return GeneSet("gff3", path.name, [_placed(gene, path, lengths) for gene in genes])
    return GeneSet("bed", path.name, [_placed(locus, path, lengths) for locus in _bed_loci(path, lines, lengths)])


def genbank_genes(path: Path, lengths: Mapping[str, int]) -> GeneSet:
    """The protein-coding genes of a GenBank file. A sequence file of another format has none."""
    return GeneSet("genbank", path.name, [_placed(gene, path, lengths) for gene in _longest_isoforms(_cds_of(path))])


def _placed(gene: Gene, path: Path, lengths: Mapping[str, int]) -> Gene:
    """Checked against the reference, and with two parts that meet at the origin joined."""
    if gene.contig not in lengths:
        raise InputError(
            f"{path}: gene {gene.name} is on '{gene.contig}', but the reference has no such contig "
            f"(its first is '{next(iter(lengths))}'); give the annotation of exactly this reference"
        )
    length = lengths[gene.contig]
    parts: list[Span] = []
    for start, end in gene.parts:
        if not 0 <= start < min(end, length) or end > start + length:
            raise InputError(f"{path}: gene {gene.name} does not lie within '{gene.contig}' ({length:,} bases)")
        parts.append((parts.pop()[0], length + end) if parts and (parts[-1][1], start) == (length, 0) else (start, end))
    return replace(gene, parts=tuple(parts))


def _longest_isoforms(genes: Iterable[Gene]) -> list[Gene]:
    longest: dict[tuple[str, str], Gene] = {}
    for gene in sorted(genes, key=lambda gene: sum(start - end for start, end in gene.parts)):
        longest.setdefault((gene.contig, gene.name), gene)
    return sorted(longest.values(), key=lambda gene: (gene.contig, gene.parts))


def _place_name(contig: str, start: int, end: int) -> str:
    return f"{contig}:{start + 1}-{end}"


def _cds_of(path: Path) -> Iterator[Gene]:
    for record in read_genbank(path):
        contig = str(record.id)
        for feature in record.features:
            location, stated = feature.location, {key: values[0] for key, values in feature.qualifiers.items()}
            if feature.type != "CDS" or stated.keys() & {"pseudo", "pseudogene"}:
                continue
            # A gene that is spliced from both strands, or partly on another record, has no one stretch to check.
            if location is None or not location.strand or any(part.ref for part in location.parts):
                continue
            # Plasmid editors leave such features behind, and they are no reason to refuse a reference.
            if not all(0 <= part.start < part.end <= len(record) for part in location.parts):
                continue
            parts = tuple((int(part.start), int(part.end)) for part in location.parts[:: location.strand])
            yield Gene(
                name=stated.get("locus_tag") or _place_name(contig, parts[0][0], parts[-1][1]),
                contig=contig,
                parts=parts,
                reverse=location.strand < 0,
                phase=int(stated.get("codon_start", 1)) - 1,
                symbol=stated.get("gene", ""),
                product=stated.get("product", ""),
                genetic_code=int(stated.get("transl_table", BACTERIAL_CODE)),
            )


@dataclass(frozen=True)
class _Feature:
    line: int
    contig: str
    kind: str
    span: Span
    strand: str
    phase: str
    attributes: dict[str, str]


def _gff_features(path: Path, lines: list[str]) -> Iterator[_Feature]:
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        if not _GFF_ROW.match(line):
            raise InputError(f"{path}, line {number}: expected the nine columns of GFF3, separated by tabs")
        contig, _, kind, start, end, _, strand, phase, text = line.split("\t")[:9]
        if text.startswith(('gene_id "', 'transcript_id "')):
            raise InputError(f"{path}: is GTF; convert it to GFF3, for example with gffread")
        pairs = (item.partition("=") for item in text.split(";"))
        attributes = {key.strip().lower(): unquote(value.strip()) for key, _, value in pairs}
        yield _Feature(number, unquote(contig), kind.lower(), (int(start) - 1, int(end)), strand, phase, attributes)


def _gff_genes(path: Path, lines: list[str], lengths: Mapping[str, int]) -> Iterator[Gene]:
    """From the CDS rows, or from the gene rows if there are none."""
    features = list(_gff_features(path, lines))
    by_id = {feature.attributes.get("id"): feature for feature in features if "id" in feature.attributes}
    circles = {feature.contig for feature in features if feature.attributes.get("is_circular", "").lower() == "true"}
    kind = "cds" if any(feature.kind == "cds" for feature in features) else "gene"
    together: dict[tuple[str, str | int], list[_Feature]] = defaultdict(list)
    for feature in (feature for feature in features if feature.kind == kind):
        parent = by_id.get(feature.attributes.get("parent"))
        owner = parent if parent and parent.kind in _TRANSCRIPTS else feature
        together[feature.contig, owner.attributes.get("id") or feature.line].append(feature)
    for (contig, _), rows in together.items():
        is_listed_from_the_end = rows[0].strand == "+" and rows[0].span > rows[-1].span
        rows.sort(key=lambda row: row.span)
        if len(rows) > 1 and (rows[0].span[0], rows[-1].span[1]) == (0, lengths.get(contig)):
            # Either the gene fills a short contig, or it runs over the origin.
            is_far_apart = rows[1].span[0] - rows[0].span[1] > lengths[contig] // 2
            rows = rows[1:] + rows[:1] if contig in circles or is_listed_from_the_end or is_far_apart else rows
        first = rows[-1 if rows[0].strand == "-" else 0]
        family = [first]
        while len(family) < 3 and (parent := by_id.get(family[-1].attributes.get("parent"))):
            family.append(parent)
        stated = {key: value for member in reversed(family) for key, value in member.attributes.items()}
        if stated.keys() & {"pseudo", "pseudogene"} or any("pseudogen" in member.kind for member in family):
            continue
        yield Gene(
            name=stated.get("locus_tag") or family[-1].attributes.get("id") or _place_name(contig, *first.span),
            contig=contig,
            parts=tuple(row.span for row in rows),
            reverse=first.strand == "-",
            phase=int(first.phase) if first.phase != "." and first.strand in "+-" else None,
            symbol=stated.get("gene") or family[-1].attributes.get("name", ""),
            product=stated.get("product", ""),
            genetic_code=int(code) if (code := stated.get("transl_table", "")).isdigit() else BACTERIAL_CODE,
        )


def _bed_loci(path: Path, lines: list[str], lengths: Mapping[str, int]) -> Iterator[Gene]:
    seen = set()
    for (contig, start, end), fields in bed_rows(path, lines, lengths):
        with reading(path, "BED"):
            parts = _coding_blocks(start, fields) if len(fields) >= _BED12_COLUMNS else ((start, end),)
        name = fields[3] if fields[3:] and fields[3] not in ("", ".") else _place_name(contig, start, end)
        if parts and (contig, parts) not in seen:
            seen.add((contig, parts))
            yield Gene(name, contig, parts, reverse=fields[5:6] == ["-"], phase=None)


def _coding_blocks(start: int, fields: list[str]) -> tuple[Span, ...]:
    sizes, offsets = ([int(number) for number in fields[column].rstrip(",").split(",")] for column in (10, 11))
    blocks = ((start + offset, start + offset + size) for offset, size in zip(offsets, sizes, strict=True))
    clipped = ((max(left, int(fields[6])), min(right, int(fields[7]))) for left, right in blocks)
    return tuple((left, right) for left, right in clipped if left < right)
