"""Counting the errors in calls of real reads, with an aligner that is not poremark's own scoring."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import mappy


class Errors(NamedTuple):
    errors: int
    columns: int

    def __str__(self) -> str:
        return f"{self.errors:,} in {self.columns:,} columns"

    def beside_float32(self, plain: "Errors") -> str:
        return f"{self}; float32 {plain}; {self.errors / self.columns / (plain.errors / plain.columns) - 1:+.2%}"


def count_errors(calls: Iterable[str], reference: Path) -> Errors:
    aligner = mappy.Aligner(str(reference), preset="map-ont")
    hits = [hit for call in calls for hit in aligner.map(call) if hit.is_primary]
    return Errors(sum(hit.NM for hit in hits), sum(hit.blen for hit in hits))


def calls_in(fastq: Path) -> Iterable[str]:
    return (call for _, call, _ in mappy.fastx_read(str(fastq)))
