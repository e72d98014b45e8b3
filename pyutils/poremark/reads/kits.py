"""Barcoding kits: their barcodes and the adapter sequence on either side."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from poremark.formats.barcode_tags import barcode_name
from poremark.formats.fasta import read_contigs
from poremark.formats.sheets import column_key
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
_MICROBIAL_AMPLICON = (("GCTTGGGTGTTTAACC", "CCATATCCGTGTCGCCCTT"),)
_TWIST = (("CATACGAGAT", "GTGACTGGAG"), ("AGATCTACAC", "ACACTCTTTC"))
_AT_ONE_END = (_RAPID, _RAPID_001, _MICROBIAL_AMPLICON)
_FLANK_NAMES = ("front_flank", "rear_flank", "front_flank_2", "rear_flank_2")
_PAIR_MARKERS = (
    ("forward", "reverse"), ("front", "rear"), ("fwd", "rev"), ("for", "rev"), ("fw", "rv"), ("i7", "i5"), ("f", "r"),
)  # fmt: skip
# Kit names, flanks, first and last barcode, and the prefix of the rows of barcodes.tsv that replace the usual ones.
_KITS = (
    ("EXP-NBD103 EXP-NBD104", _NATIVE, 1, 12, ""),
    ("EXP-NBD114", _NATIVE, 13, 24, ""),
    ("EXP-NBD114-24 SQK-NBD111-24 SQK-NBD114-24", _NATIVE, 1, 24, ""),
    ("EXP-NBD196 SQK-NBD111-96 SQK-NBD114-96 SQK-MLK111-96-XL SQK-MLK114-96-XL SQK-HTB114-96", _NATIVE, 1, 96, ""),
    ("SQK-RBK001", _RAPID_001, 1, 12, ""),
    ("VSK-VMK001", _RAPID_001, 1, 4, ""),
    ("SQK-RBK004 VSK-PTC001 VSK-VPS001", _RAPID, 1, 12, ""),
    ("VSK-VMK004", _RAPID, 1, 10, ""),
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
    ("SQK-MAB114-24", _MICROBIAL_AMPLICON, 1, 24, "TP"),
)


@dataclass(frozen=True)
class Kit:
    """A barcoding kit.

    A read starts with front flank, barcode, rear flank. If `both_ends`, it ends with the reverse complement. In a kit
    of pairs, one end has the barcode within the first flanks, and the other its partner within the second.
    """

    name: str
    barcodes: dict[str, str]
    flanks: tuple[Flanks, ...]
    both_ends: bool
    partners: dict[str, str] | None = None


@cache
def builtin_kits() -> dict[str, Kit]:
    table = dict(_rows("barcodes.tsv"))
    kits: dict[str, Kit] = {}
    for names, flanks, first, last, variant in _KITS:
        barcodes = {}
        for number in range(first, last + 1):
            sequence = table.get(f"{variant}{number}{'A' * (variant == 'RLB')}") or table[f"BC{number:02d}"]
            # Only the first twelve native barcodes are reverse complements of the others.
            barcodes[f"barcode{number:02d}"] = (
                reverse_complement(sequence) if flanks is _NATIVE and number <= 12 else sequence
            )
        kits |= {name: Kit(name, barcodes, flanks, flanks not in _AT_ONE_END) for name in names.split()}
    for name, rows in groupby(_rows("barcode_pairs.tsv"), key=lambda row: row[0]):
        pairs = {barcode_name(number): ends for _, number, *ends in rows}
        fronts, rears = ({barcode: ends[end] for barcode, ends in pairs.items()} for end in (0, 1))
        kits[name] = Kit(name, fronts, _TWIST, both_ends=True, partners=rears)
    return kits


def _rows(name: str) -> list[list[str]]:
    return [line.split() for line in files("poremark.reads").joinpath(name).read_text().splitlines()]


@cache
def barcodes_by_sequence() -> dict[str, str]:
    """The name of each of ONT's barcodes, by its bases."""
    kits = (kit for kit in builtin_kits().values() if not kit.partners)
    return {bases: name for kit in kits for name, bases in kit.barcodes.items()}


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
    """Records named `front_flank` and `rear_flank` are the flanks; every other record is a barcode, or half a pair."""
    records = {contig.name: contig.sequence for contig in read_contigs(path)}
    if set("".join(records.values())) - set("ACGT"):
        raise InputError(f"{path}: barcodes and flanks may hold only the letters A, C, G and T")
    named = {column_key(name): records.pop(name) for name in list(records) if column_key(name) in _FLANK_NAMES}
    first = named.get("front_flank", ""), named.get("rear_flank", "")
    second = named.get("front_flank_2", first[0]), named.get("rear_flank_2", first[1])
    entries = _pairs(records) or {name: (bases,) for name, bases in records.items()}
    barcodes = {barcode_name(name): ends for name, ends in entries.items()}
    if not barcodes or len(set(barcodes.values())) < len(entries):
        raise InputError(f"{path}: needs at least one barcode, and no two with the same name or sequence")
    ends = [dict(zip(barcodes, sequences, strict=True)) for sequences in zip(*barcodes.values(), strict=True)]
    shortest = 12 if len(ends) == 1 else 10
    for lengths in (set(map(len, end.values())) for end in ends):
        if len(lengths) > 1 or not shortest <= min(lengths) <= 40:
            raise InputError(f"{path}: barcodes must all have one length, from {shortest} to 40")
    if len(ends) == 2:
        return Kit(path.name, ends[0], (first, second), both_ends=True, partners=ends[1])
    return Kit(path.name, ends[0], tuple(dict.fromkeys([first, second])), both_ends=True)


def _pairs(records: dict[str, str]) -> dict[str, tuple[str, ...]]:
    """The pairs, if every name has a partner that differs by one marker, as `s1_F` and `s1_R` do. Otherwise none."""
    by_lower_name = {name.lower(): bases for name, bases in records.items()}
    for front, rear in _PAIR_MARKERS:
        pairs: dict[str, tuple[str, ...]] = {}
        for name, bases in records.items():
            for marker in re.finditer(front, name, re.IGNORECASE):
                before, after = name[: marker.start()], name[marker.end() :]
                if partner := by_lower_name.get(f"{before}{rear}{after}".lower()):
                    pairs[(before + after).replace("__", "_").strip("_-.") or name] = bases, partner
        if 2 * len(pairs) == len(records):
            return pairs
    return {}
