"""Genomes and assemblies, as FASTA, GenBank, FASTQ or GFA."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from poremark.formats import gfa
from poremark.formats.genbank import genbank_entries
from poremark.formats.text import Record, read_records
from poremark.support.dna import IUPAC
from poremark.support.errors import InputError, reading

if TYPE_CHECKING:
    from Bio.SeqRecord import SeqRecord

# The aligner and BAM both hold positions in 32 bits, and a BAM index stops here.
MAX_CONTIG_BASES = 2**29 - 1
# minimap2's index file gives a name's length one byte, and cuts longer names without a word.
_MAX_NAME_BYTES = 255
# As Unicycler, Autocycler, Dragonflye, metaMDBG and Canu say it; as NCBI does; and as Raven does.
_SAYS_CIRCULAR = re.compile(r"circular=(true|yes|y)\b|topology=circular|\bXO:i:1\b", re.IGNORECASE)
# hifiasm's and miniasm's, and myloasm's.
_NAME_OF_A_CIRCLE = re.compile(r"(h\d|s\d+\.)?[puc]?tg\d{6}c|.*_circular-yes(_.*)?")


@dataclass(frozen=True)
class Contig:
    name: str
    sequence: str
    description: str = ""

    @property
    def circular(self) -> bool:
        return bool(_SAYS_CIRCULAR.search(self.description))


def read_contigs(path: Path) -> Iterator[Contig]:
    """Upper-case contigs with distinct names and only IUPAC letters."""
    names: set[str] = set()
    with reading(path, "FASTA, GenBank, FASTQ or GFA"):
        for contig in _records(path, partial(_parse, path)):
            if contig.name in names:
                raise InputError(f"{path}: two contigs are named '{contig.name}'; each needs its own first word")
            names.add(contig.name)
            if len(contig.name.encode()) > _MAX_NAME_BYTES:
                raise InputError(f"{path}: the name of contig '{contig.name[:40]}...' is over {_MAX_NAME_BYTES} bytes")
            if not 0 < len(contig.sequence) <= MAX_CONTIG_BASES:
                raise InputError(f"{path}: contig '{contig.name}' must have from 1 to {MAX_CONTIG_BASES:,} bases")
            if strange := contig.sequence.encode().translate(None, "".join(IUPAC).encode()):
                raise InputError(f"{path}: contig '{contig.name}' holds '{chr(strange[0])}', which is not a DNA letter")
            yield contig
    if not names:
        raise InputError(f"{path}: holds no contigs")


def read_genbank(path: Path) -> Iterator["SeqRecord"]:
    """A GenBank file's records with their features, named as `read_contigs` names them. Other formats have none."""

    def parse(first_line: str, lines: IO[str]) -> Iterator["SeqRecord"]:
        if first_line.startswith("LOCUS"):
            yield from (entry.annotated() for entry in genbank_entries(path, lines))

    with reading(path, "GenBank"):
        yield from _records(path, parse)


def _records(path: Path, parse: Callable[[str, IO[str]], Iterator[Record]]) -> Iterator[Record]:
    too_long = f"a contig is longer than the limit of {MAX_CONTIG_BASES:,} bases"
    return read_records(path, parse, 2 * MAX_CONTIG_BASES, too_long)


def _parse(path: Path, first_line: str, lines: IO[str]) -> Iterator[Contig]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    if first_line.startswith(">"):
        yield from (_contig(path, title, sequence) for title, sequence in SimpleFastaParser(lines))
    elif first_line.startswith("@"):
        yield from (_contig(path, title, sequence) for title, sequence, _ in FastqGeneralIterator(lines))
    elif first_line.startswith("LOCUS"):
        for entry in genbank_entries(path, lines):
            yield _contig(path, entry.name + " circular=true" * entry.circular, entry.sequence)
    elif gfa.is_gfa(first_line):
        # Links may follow their segments, so they take a pass of their own.
        circles = gfa.circle_overlaps(_records(path, lambda _, graph: iter(graph)))
        for name, sequence in gfa.segments(path, lines, circles):
            yield _contig(path, name + " circular=true" * (name in circles), sequence)
    else:
        raise InputError(f"{path}: is neither FASTA (starting with '>'), GenBank ('LOCUS'), FASTQ ('@') nor GFA")


def _contig(path: Path, title: str, sequence: str) -> Contig:
    if not title.strip():
        raise InputError(f"{path}: a contig has no name")
    name, *words = title.split()
    if _NAME_OF_A_CIRCLE.fullmatch(name) and not any(word.startswith("circular=") for word in words):
        words.append("circular=true")
    return Contig(name, sequence.upper(), " ".join(words))


def write_contigs(contigs: Iterable[Contig], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(contig_text, contigs))


def contig_text(contig: Contig) -> str:
    """FASTA that reads back as the same contig, even where a linear piece has inherited the name of a circle."""
    is_misnamed = _NAME_OF_A_CIRCLE.fullmatch(contig.name) and "circular=" not in contig.description
    title = f"{contig.name} {contig.description}".rstrip() + (" circular=false" if is_misnamed else "")
    return f">{title}\n{contig.sequence}\n"
