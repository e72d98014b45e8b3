"""Barcoding kits: their barcodes and the adapter sequence on either side."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from poremark.formats.barcode_tags import barcode_name
from poremark.formats.fasta import read_contigs
from poremark.support.dna import reverse_complement
from poremark.support.errors import InputError

Flanks = tuple[str, str]

_RAPID_REAR = "GTTTTCGCATTTATCGTGAAACGCTTTCGCGTTTTTCGTGCGCCGCTTCA"
_NATIVE = (("ATTGCTAAGGTTAA", "CAGCACCT"),)
_RAPID_001 = (("TATTGCT", _RAPID_REAR),)
_RAPID = (("GCTTGGGTGTTTAACC", _RAPID_REAR),)
_RAPID_PCR = (("CCGTGAC", "CGTTTTTCGTGCGCCGCTTC"),)
_PCR_EXPANSION = (("GGTGCTG", "TTAACCTTTCTGTTGGTGCTGATATTGC"), ("GGTGCTG", "TTAACCTACTTGCCTGTCGCTCTATCTTC"))
_PCR = (("CCGTGAC", "ACTTGCCTGTCGCTCTATCTTC"), ("CCGTGAC", "TTTCTGTTGGTGCTGATATTGC"))
_16S = (("CCGTGAC", "AGAGTTTGATCATGGCTCAG"), ("CCGTGAC", "CGGTTACCTTGTTACGACTT"))
# Kit names, flanks, first and last barcode, and the prefix of the rows of barcodes.tsv that replace the usual ones.
_KITS = (
    ("EXP-NBD103 EXP-NBD104", _NATIVE, 1, 12, ""),
    ("EXP-NBD114", _NATIVE, 13, 24, ""),
    ("EXP-NBD114-24 SQK-NBD111-24 SQK-NBD114-24", _NATIVE, 1, 24, ""),
    ("EXP-NBD196 SQK-NBD111-96 SQK-NBD114-96 SQK-MLK111-96-XL SQK-MLK114-96-XL SQK-HTB114-96", _NATIVE, 1, 96, ""),
    ("SQK-RBK001", _RAPID_001, 1, 12, ""),
    ("SQK-RBK004", _RAPID, 1, 12, ""),
    ("SQK-RBK111-24 SQK-RBK114-24", _RAPID, 1, 24, ""),
    ("SQK-RBK110-96 SQK-RBK111-96 SQK-RBK114-96", _RAPID, 1, 96, "RBK"),
    ("SQK-RPB004 SQK-RLB001", _RAPID_PCR, 1, 12, "RLB"),
    ("SQK-RPB114-24", _RAPID_PCR, 1, 24, "RLB"),
    ("EXP-PBC001", _PCR_EXPANSION, 1, 12, ""),
    ("EXP-PBC096", _PCR_EXPANSION, 1, 96, ""),
    ("SQK-PBK004 SQK-LWB001 SQK-PCB109 SQK-PCB110", _PCR, 1, 12, ""),
    ("SQK-PCB111-24 SQK-PCB114-24", _PCR, 1, 24, ""),
    ("SQK-RAB201 SQK-RAB204", _16S, 1, 12, ""),
    ("SQK-16S024 SQK-16S114-24", _16S, 1, 24, ""),
)


@dataclass(frozen=True)
class Kit:
    """A read starts with front flank, barcode, rear flank. If `both_ends`, it ends with the reverse complement."""

    name: str
    barcodes: dict[str, str]
    flanks: tuple[Flanks, ...]
    both_ends: bool


@cache
def builtin_kits() -> dict[str, Kit]:
    table = dict(line.split() for line in files("poremark.reads").joinpath("barcodes.tsv").read_text().splitlines())
    kits: dict[str, Kit] = {}
    for names, flanks, first, last, variant in _KITS:
        barcodes = {}
        for number in range(first, last + 1):
            sequence = table.get(f"{variant}{number}{'A' * (variant == 'RLB')}") or table[f"BC{number:02d}"]
            # Only the first twelve native barcodes are reverse complements of the others.
            barcodes[f"barcode{number:02d}"] = (
                reverse_complement(sequence) if flanks is _NATIVE and number <= 12 else sequence
            )
        kits |= {name: Kit(name, barcodes, flanks, flanks not in (_RAPID, _RAPID_001)) for name in names.split()}
    return kits


@cache
def barcodes_by_sequence() -> dict[str, str]:
    """The name of every built-in barcode, by its bases."""
    return {bases: name for kit in builtin_kits().values() for name, bases in kit.barcodes.items()}


def kit_name(text: str) -> str | None:
    """The built-in kit that the text means. ONT prints dots where its software wants hyphens."""
    name = re.sub(r"[._ ]", "-", text.strip().upper())
    return next((known for known in builtin_kits() if name in (known, known.split("-", 1)[1])), None)


def load_kit(kit: str) -> Kit:
    """A built-in kit by name, or custom barcodes from a FASTA file."""
    if name := kit_name(kit):
        return builtin_kits()[name]
    if Path(kit).is_file():
        return _custom_kit(Path(kit))
    raise InputError(f"{kit}: neither a FASTA file of barcodes nor one of the kits {', '.join(sorted(builtin_kits()))}")


def _custom_kit(path: Path) -> Kit:
    """Records named `front_flank` and `rear_flank` are the flanks; every other record is a barcode."""
    records = {contig.name: contig.sequence for contig in read_contigs(path)}
    flanks = (records.pop("front_flank", ""), records.pop("rear_flank", ""))
    barcodes = {barcode_name(name): sequence for name, sequence in records.items()}
    if len(barcodes) < len(records) or len(set(barcodes.values())) < len(records) or not records:
        raise InputError(f"{path}: needs at least one barcode, and no two with the same name or sequence")
    lengths = set(map(len, barcodes.values()))
    if len(lengths) > 1 or not 12 <= min(lengths) <= 40 or set("".join([*records.values(), *flanks])) - set("ACGT"):
        raise InputError(
            f"{path}: barcodes must all have one length, from 12 to 40, and only the letters A, C, G and T"
        )
    return Kit(path.name, barcodes, (flanks,), both_ends=True)
