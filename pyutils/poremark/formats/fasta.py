"""Genomes and assemblies, as FASTA or GenBank."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from poremark.formats.text import read_records
from poremark.support.dna import IUPAC
from poremark.support.errors import InputError, reading

# The aligner and BAM both hold positions in 32 bits, and a BAM index stops here.
MAX_CONTIG_BASES = 2**29 - 1
# minimap2's index file gives a name's length one byte, and cuts longer names without a word.
_MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class Contig:
    name: str
    sequence: str
    description: str = ""

    @property
    def circular(self) -> bool:
        return bool(re.search(r"circular=(true|yes|y)\b|topology=circular", self.description, re.IGNORECASE))


def read_contigs(path: Path) -> Iterator[Contig]:
    """Upper-case contigs with distinct names and only IUPAC letters."""
    names: set[str] = set()
    with reading(path, "FASTA or GenBank"):
        for contig in _parse(path):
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


def _parse(path: Path) -> Iterator[Contig]:
    from Bio import SeqIO
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    def parse(first_line: str, lines: IO[str]) -> Iterator[Contig]:
        if first_line.startswith("LOCUS"):
            for record in SeqIO.parse(lines, "genbank"):
                circular = record.annotations.get("topology") == "circular"
                yield Contig(record.id, str(record.seq).upper(), "circular=true" if circular else "")
        elif first_line.startswith(">"):
            for title, sequence in SimpleFastaParser(lines):
                if not title.strip():
                    raise InputError(f"{path}: a contig has no name")
                name, *description = title.split()
                yield Contig(name, sequence.upper(), " ".join(description))
        else:
            raise InputError(f"{path}: is neither FASTA (starting with '>') nor GenBank (starting with 'LOCUS')")

    too_long = f"a contig is longer than the limit of {MAX_CONTIG_BASES:,} bases"
    return read_records(path, parse, 2 * MAX_CONTIG_BASES, too_long)


def write_contigs(contigs: Iterable[Contig], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(map(contig_text, contigs))


def contig_text(contig: Contig) -> str:
    return f">{contig.name} {contig.description}".rstrip() + f"\n{contig.sequence}\n"
