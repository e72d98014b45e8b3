"""BED files of reference stretches."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from xopen import xopen

from poremark.formats.discovery import COMPRESSION_SUFFIXES
from poremark.formats.sheets import read_text
from poremark.support.errors import InputError, reading
from poremark.support.intervals import Region, Regions

# Plain, with thousands set apart as genome browsers and spreadsheets show them, or as R writes 100000: 1e+05.
_POSITION = re.compile(r"[0-9]{1,12}(\.0)?|[0-9]{1,3}([, \xa0][0-9]{3}){1,3}|[1-9](\.[0-9]{1,3})?e\+0[3-9]")


@dataclass(frozen=True)
class StatedMasks:
    """The mask files that a result was scored with. `checksum` is equal for masks that hide the same bases."""

    files: list[str]
    bases: int
    checksum: str

    @classmethod
    def of(cls, paths: Iterable[Path], mask: Regions) -> "StatedMasks":
        return cls([path.name for path in paths], mask.bases, hashlib.sha256(repr(sorted(mask)).encode()).hexdigest())


def read_bed(paths: Iterable[Path], lengths: Mapping[str, int]) -> Regions:
    """The union of the files. A contig or position that the reference lacks is an error: it would mask nothing.

    A row that ends where it starts is an insertion, or a site counted from 1. The bases on both sides cover either.
    """
    stretches = (region for path in paths for region, _ in bed_rows(path, _lines(path), lengths))
    return Regions(
        (contig, start, end) if start < end else (contig, max(start - 1, 0), min(end + 1, lengths[contig]))
        for contig, start, end in stretches
    )


def _lines(path: Path) -> list[str]:
    if path.suffix.lower() not in COMPRESSION_SUFFIXES:
        return read_text(path).splitlines()
    with reading(path, "BED"), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        return list(file)


def bed_rows(path: Path, lines: Iterable[str], lengths: Mapping[str, int]) -> Iterator[tuple[Region, list[str]]]:
    """Each stretch, checked against the reference, with all the fields of its line."""
    first_title, has_stretches = None, False
    for number, line in enumerate(lines, 1):
        words = re.findall(r'[^\s,;:"]+', line)
        if not words or words[0].startswith(("#", "```")) or words[0] in ("track", "browser"):
            continue
        if not (fields := _fields(line)):
            problem = InputError(f"{path}, line {number}: expected a contig, a start and an end, separated by tabs")
            # A title or a header may come first, but a mistyped stretch must not pass for one.
            if has_stretches or words[0] in lengths:
                raise problem
            first_title = first_title or problem
            continue
        contig, start, end = fields[0], *(int(float(re.sub(r"[,\s]", "", field))) for field in fields[1:3])
        if contig not in lengths:
            raise InputError(f"{path}, line {number}: the reference has no contig '{contig}'")
        if not start <= end <= lengths[contig]:
            raise InputError(
                f"{path}, line {number}: {start}-{end} is not a stretch of '{contig}' ({lengths[contig]} bases)"
            )
        has_stretches = True
        yield (contig, start, end), fields
    if first_title and not has_stretches:
        raise first_title


def _fields(line: str) -> list[str]:
    """The fields under the first separator that gives two positions. A spreadsheet may have saved the file."""
    splits = (next(csv.reader([line.strip()], delimiter=separator)) for separator in "\t;,")
    for cells in chain(splits, [line.split()]):
        fields = [cell.strip() for cell in cells]
        if len(fields) >= 3 and all(map(_POSITION.fullmatch, fields[1:3])):
            return fields
    return []


def write_bed(regions: Iterable[tuple[object, ...]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(map(str, region)) + "\n" for region in regions)
