"""Assembly graphs in GFA 1, whose segments are taken as contigs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from poremark.support.errors import InputError


def is_gfa(first_line: str) -> bool:
    return bool(re.match(r"[HSL]\t|H$", first_line))


def circle_overlaps(lines: Iterable[str]) -> dict[str, int]:
    """For each segment whose only link joins its end to its start, how many bases those two ends share."""
    overlaps, branching = {}, set()
    for line in lines:
        if line.startswith("L\t"):
            source, source_strand, target, target_strand, *rest = line.split()[1:]
            if (source, source_strand) == (target, target_strand):
                overlap = re.fullmatch(r"(\d+)M", "".join(rest[:1]))
                overlaps[source] = int(overlap[1]) if overlap else 0
            else:
                branching |= {source, target}
    return {name: overlap for name, overlap in overlaps.items() if name not in branching}


def segments(path: Path, lines: Iterable[str], overlaps: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Each segment's name and sequence. The stretch that a circle has at both ends is kept once."""
    for line in lines:
        if line.startswith("S\t"):
            name, sequence = line.split()[1:3]
            if sequence == "*":
                raise InputError(f"{path}: segment '{name}' has no sequence; give the graph that holds the sequences")
            yield name, sequence[: len(sequence) - overlaps.get(name, 0)]
