"""Matching up two versions of a contig: at its ends, and at the origin of a circle."""

import re
from collections.abc import Sequence

import edlib
import numpy as np

from poremark.alignment.cigar import DELETION, INSERTION, MATCH, Hit

_PROBE = 1_000
# Racon trims within its first and last window of 500 bases, and the last can be short.
_MAX_LOST = 1_000
_MAX_ERROR = 0.35
_ORIGIN_FLANK = 5_000
_OPERATIONS = {"=": MATCH, "X": MATCH, "I": INSERTION, "D": DELETION}


def restore_ends(old: str, new: str) -> str:
    """The polished sequence with whatever the polisher cut from either end of the old one."""
    reach = _PROBE + _MAX_LOST
    head, tail = _lost_from_start(old[:reach], new[:_PROBE]), _lost_from_start(old[-reach:][::-1], new[-_PROBE:][::-1])
    return old[:head] + new + old[len(old) - tail :]


def _lost_from_start(old: str, new: str) -> int:
    found = edlib.align(new, old, mode="HW", task="locations", k=int(_MAX_ERROR * len(new)))
    return min((start for start, _ in found["locations"]), default=0)


def carry_positions(old: str, new: str, positions: Sequence[int]) -> list[int]:
    """Where cuts in one version of a sequence fall in another."""
    steps = re.findall(r"(\d+)(\D)", edlib.align(new, old, task="path")["cigar"])
    cigar = np.array([(int(length), _OPERATIONS[code]) for length, code in steps], np.int64)
    return Hit("", 0, len(old), False, 0, len(new), cigar).query_positions(np.array(positions))[0].tolist()


def rotate(sequence: str, start: int) -> str:
    return sequence[start:] + sequence[:start]


def around_origin(circle: str, flank: int) -> str:
    return circle[len(circle) - flank :] + circle[:flank]


def start_like(circle: str, model: str) -> str:
    """The circle rotated to start where another version of it, on the same strand, does."""
    flank = max(1, min(_ORIGIN_FLANK, len(model) // 4))
    probe, laps = around_origin(model, flank), circle + circle[: 3 * flank]
    start, last = edlib.align(probe, laps, mode="HW", task="locations")["locations"][0]
    (origin,) = carry_positions(probe, laps[start : last + 1], [flank])
    return rotate(circle, (start + origin) % len(circle))
