"""BED files of reference stretches."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from poremark.formats.sheets import read_text
from poremark.support.errors import InputError
from poremark.support.intervals import Region, Regions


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
    """The union of the files. A contig or position that the reference lacks is an error: it would mask nothing."""
    rows = (row for path in paths for row in bed_rows(path, read_text(path).splitlines(), lengths))
    return Regions(region for region, _ in rows)


def bed_rows(path: Path, lines: Iterable[str], lengths: Mapping[str, int]) -> Iterator[tuple[Region, list[str]]]:
    """Each stretch, checked against the reference, with all the fields of its line."""
    for number, line in enumerate(lines, 1):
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
        # Only tabs leave a name with spaces in one field.
        yield (contig, start, end), cells if (cells := line.strip().split("\t"))[:3] == fields[:3] else fields


def write_bed(regions: Iterable[tuple[object, ...]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(map(str, region)) + "\n" for region in regions)
