"""GenBank files as NCBI, Prokka, Bakta and plasmid editors write them."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from poremark.support.errors import InputError

if TYPE_CHECKING:
    from Bio.SeqRecord import SeqRecord

_NO_ACCESSION = (".", "unknown", "<unknown", "none", "n/a")
_NOT_BASES = str.maketrans("", "", "0123456789 \t\n")


@dataclass(frozen=True)
class GenBankEntry:
    """One whole record, named by its accession or else by its LOCUS line."""

    name: str
    sequence: str
    circular: bool
    feature_table: str

    def annotated(self) -> "SeqRecord":
        """The record with its features. Biopython sees only those, because it refuses many tools' headers."""
        from Bio import BiopythonParserWarning, SeqIO
        from Bio.Seq import Seq

        topology = "circular" if self.circular else "linear"
        locus = f"LOCUS       contig {len(self.sequence)} bp DNA {topology} UNK 01-JAN-1980\n"
        with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
            record = SeqIO.read(io.StringIO(f"{locus}{self.feature_table}ORIGIN\n//\n"), "genbank")
        record.id = record.name = self.name
        record.seq = Seq(self.sequence)
        return record


def genbank_entries(path: Path, lines: IO[str]) -> Iterator[GenBankEntry]:
    """Each record of a GenBank file. Refuses a record that is cut short, or that has another length than it states."""
    record: list[str] = []
    for line in lines:
        if line.rstrip() == "//":
            if record:
                yield _entry(path, "".join(record))
            record = []
        elif record and line.startswith("LOCUS "):
            break
        elif record or line.strip():
            record.append(line)
    if record:
        start = " ".join(record[0].split()[:4])
        raise InputError(f"{path}: the record '{start}' has no closing //, so the file is cut short")


def _entry(path: Path, text: str) -> GenBankEntry:
    annotation, _, origin = text.partition("\nORIGIN")
    header, has_features, features = annotation.partition("\nFEATURES")
    sequence = origin.partition("\n")[2].translate(_NOT_BASES).upper()
    locus = re.fullmatch(r"LOCUS\s*(.*?)(?:\s*\bbp\b(.*)|(?<=\d)bp\b(.*))?", header.partition("\n")[0].strip())
    if not locus:
        raise InputError(f"{path}: a record starts with '{header[:20]}' and not with LOCUS")
    if not sequence:
        raise InputError(f"{path}: the record '{locus[1]}' has no sequence; download it as 'GenBank (full)'")
    details = locus[2] if locus[3] is None else locus[3]
    name = _locus_name(path, locus[1], len(sequence)) if details is not None else "".join(locus[1].split()[:1])
    accessions = (re.search(rf"^{key} +(\S+)", header, re.MULTILINE) for key in ("VERSION", "ACCESSION"))
    return GenBankEntry(
        name=next((found[1] for found in accessions if found and found[1].lower() not in _NO_ACCESSION), name),
        sequence=sequence,
        circular="circular" in (details or "").lower(),
        feature_table=f"FEATURES{features}\n" if has_features else "",
    )


def _locus_name(path: Path, name_and_length: str, length: int) -> str:
    """Prokka leaves no space after a long name, so only the true length shows where the name ends."""
    last_word = "".join(name_and_length.split()[-1:])
    if last_word != str(length) and (last_word.isdigit() or not last_word.endswith(str(length))):
        raise InputError(
            f"{path}: the record 'LOCUS {' '.join(name_and_length.split())} bp' has {length:,} bases, "
            "so part of it is lost or its length is wrong"
        )
    return "_".join(name_and_length.removesuffix(str(length)).split())
