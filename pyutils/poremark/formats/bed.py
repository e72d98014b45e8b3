"""BED files of reference stretches."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from poremark.formats.sheets import read_text
from poremark.support.errors import InputError
from poremark.support.intervals import Region, Regions


def read_bed(paths: Iterable[Path], lengths: Mapping[str, int]) -> Regions:
    """The union of the files. A contig or position that the reference lacks is an error: it would mask nothing."""
    return Regions(region for path in paths for region in _regions(path, lengths))


def _regions(path: Path, lengths: Mapping[str, int]) -> Iterator[Region]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].startswith("#") or fields[0] in ("track", "browser"):
            continue
        if len(fields) < 3 or not all(re.fullmatch(r"[0-9]{1,12}", field) for field in fields[1:3]):
            raise InputError(f"{path}, line {number}: expected a contig, a start and an end, separated by tabs")
        contig, start, end = fields[0], int(fields[1]), int(fields[2])
        if contig not in lengths:
            raise InputError(f"{path}, line {number}: the reference has no contig '{contig}'")
        if not start <= end <= lengths[contig]:
            raise InputError(
                f"{path}, line {number}: {start}-{end} is not a stretch of '{contig}' ({lengths[contig]} bases)"
            )
        yield contig, start, end


def write_bed(regions: Iterable[tuple[object, ...]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(map(str, region)) + "\n" for region in regions)
