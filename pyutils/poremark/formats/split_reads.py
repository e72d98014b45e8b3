"""Finding the parents of split reads that do not name them, as in the FASTQ files of Dorado 1.x."""

import hashlib
import uuid
from collections.abc import Container, Iterator
from itertools import count

# A part can be absent because it failed a quality filter.
_MOST_ABSENT_IN_A_ROW = 4


def part_name(read_id: str, number: int) -> str:
    """Dorado hashes the parent's ID with the part's number."""
    return str(uuid.UUID(bytes=hashlib.sha256(f"{read_id}{number}".encode()).digest()[:16], version=4))


def parts_among(names: Container[str], read_id: str) -> Iterator[str]:
    """Those of the names that Dorado gives to parts of this read."""
    last_found = -1
    for number in count():
        name = part_name(read_id, number)
        if name in names:
            last_found = number
            yield name
        elif number - last_found > _MOST_ABSENT_IN_A_ROW:
            return
