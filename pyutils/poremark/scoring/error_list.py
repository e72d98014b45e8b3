"""An assembly's errors one by one, as a table and as a track for genome browsers."""

import marshal
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, MATCH
from poremark.formats.bed import write_bed
from poremark.formats.reference import Reference
from poremark.formats.results import write_table
from poremark.scoring.contig_placement import PlacedContig
from poremark.scoring.differences import CLASSES, OTHER_INSERTION, Comparison, MotifSet
from poremark.support import dna
from poremark.support.disk_store import DiskStore

_KINDS = {MATCH: "substitution", INSERTION: "insertion", DELETION: "deletion"}
_CONTEXT = 5


class ErrorRecord(NamedTuple):
    """One wrong base, or one whole large gap. Positions start at 1; an insertion lies just before its position."""

    contig: str
    position: int | None
    kind: str
    bases: int
    ref: str
    alt: str
    context: str
    error_class: str
    homopolymer_length: int
    motifs: str
    gap_length: int
    assembly_contig: str
    assembly_position: int


def error_records(contig: PlacedContig, compared: Comparison, motifs: MotifSet) -> Iterator[ErrorRecord]:
    hit, rows = compared.hit, compared.table.tolist()

    def same_large_gap(numbered: tuple[int, list[int]]) -> tuple[int, ...]:
        number, (position, query_position, operation, gap, *_) = numbered
        return (operation, position if operation == INSERTION else query_position) if gap >= LARGE_GAP else (number,)

    for _, group in groupby(enumerate(rows), same_large_gap):
        members = [row for _, row in group]
        position, query_position, operation, gap, error_class, run, touched = members[0]
        ref = "" if operation == INSERTION else dna.decode(compared.target[position : position + len(members)])
        alt = (
            "" if operation == DELETION else dna.decode(compared.query[query_position : query_position + len(members)])
        )
        before = dna.decode(compared.target[position - _CONTEXT : position]).lower()
        after = dna.decode(compared.target[position + len(ref) :][:_CONTEXT]).lower()
        along = hit.query_end - 1 - query_position if hit.reverse else hit.query_start + query_position
        yield ErrorRecord(
            contig=hit.contig,
            position=contig.reference.fold(hit.contig, compared.origin + position) + 1,
            kind=_KINDS[operation],
            bases=len(members),
            ref=_shorten(ref),
            alt=_shorten(alt),
            context=before + (_shorten(ref) or "-") + after,
            error_class=CLASSES[error_class],
            homopolymer_length=run,
            motifs=",".join(name for bit, name in enumerate(motifs.motifs) if touched >> bit & 1),
            gap_length=gap,
            assembly_contig=contig.name,
            assembly_position=contig.as_given(along) + 1,
        )


def unaligned_record(assembly_contig: str, start: int, end: int) -> ErrorRecord:
    length = end - start
    return ErrorRecord(
        "", None, "unaligned", length, "", "", "", CLASSES[OTHER_INSERTION], 0, "", length, assembly_contig, start + 1
    )


def _shorten(bases: str) -> str:
    return bases if len(bases) < LARGE_GAP else f"{bases[:8]}...{bases[-8:]}"


class ErrorList:
    """Records kept on disk, which iterate in the order of the reference, with the unaligned stretches last."""

    def __init__(self, reference: Reference) -> None:
        self._lengths = reference.lengths
        self._order = {contig: number for number, contig in enumerate([*reference.lengths, ""])}
        self._records: DiskStore[bytes] = DiskStore()

    def extend(self, records: Iterable[ErrorRecord]) -> None:
        for record in records:
            key = f"{self._order[record.contig]:08x}{record.position or 0:08x}{len(self._records):010x}"
            self._records.add(key, marshal.dumps(tuple(record)))

    def __iter__(self) -> Iterator[ErrorRecord]:
        return (ErrorRecord(*marshal.loads(packed)) for _, packed in self._records.items())

    def write(self, folder: Path, genes_at: Mapping[tuple[str, int], list[str]]) -> None:
        """`genes_at` names the genes that the error at each position changes."""
        rows = ((*record, ",".join(genes_at.get((record.contig, record.position or 0), ()))) for record in self)
        write_table(folder / "errors.tsv", (*ErrorRecord._fields, "gene"), rows)
        write_bed(self._track(), folder / "errors.bed")

    def _track(self) -> Iterator[tuple[str, int, int, str]]:
        for record in self:
            if record.position:
                length = self._lengths[record.contig]
                start = min(record.position, length) - 1
                end = start + (record.bases if record.kind == "deletion" else 1)
                label = f"{record.error_class}:{record.ref or '-'}>{record.alt or '-'}"
                yield record.contig, start, min(end, length), label
                if end > length:
                    yield record.contig, 0, end - length, label
