"""The record of what was drawn from a sample's reads, which its selection keeps for the report."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

Method = Literal["all", "random", "longest", "channels"]
_HOW = {
    "random": "at random",
    "longest": "as the longest of a random draw",
    "channels": "at random, an hour of a channel at a time",
}
_COUNTS = ("reads_available", "bases_available", "reads", "bases", "files", "files_read", "region_reads")


class DrawRecord(BaseModel):
    """How many reads and bases were drawn, and from how many.

    The bases of signal are reckoned from its duration, since the draw comes before any call. `budget` is None where
    every read was asked for. The available figures are `estimated` where only part of the run was looked at.
    `region_reads` were drawn as well, for the consensus alone, and cover `region_bases` of the genome. Reads shorter
    than `min_length` were not drawn.
    """

    model_config = ConfigDict(frozen=True)

    source: Literal["signal", "calls"]
    method: Method
    budget: int | None
    reads: int
    bases: int
    reads_available: int
    bases_available: int
    estimated: bool = False
    files: int
    files_read: int
    region_reads: int = 0
    region_bases: int = 0
    min_length: int = 0

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """One record for the draws from separate groups of one sample's files."""
        drawn = next((part for part in parts if part.method != "all"), parts[0])
        counts = {name: sum(getattr(part, name) for part in parts) for name in _COUNTS}
        budget = drawn.budget and sum(part.budget or 0 for part in parts)
        return drawn.model_copy(update=counts | {"budget": budget, "estimated": any(part.estimated for part in parts)})

    @property
    def manner(self) -> str:
        """How the reads were drawn, in words. It is empty if all were used."""
        longer = f", among those of {bases_text(self.min_length)} or more" * bool(self.min_length)
        return "" if self.method == "all" else _HOW[self.method] + longer

    def sentence(self) -> str:
        rough = "about " * (self.source == "signal")
        if self.method == "all":
            return f"All {self.reads:,} reads were used ({rough}{bases_text(self.bases)})."
        text = (
            f"{self.reads:,} of {'about ' * self.estimated}{self.reads_available:,} reads were drawn "
            f"{_HOW[self.method]} ({rough}{bases_text(self.bases)} of {bases_text(self.bases_available)})"
        )
        if self.min_length:
            text += f", among those of {bases_text(self.min_length)} or more"
        if self.files_read < self.files:
            text += f", from {self.files_read:,} of the {self.files:,} files"
        if self.region_bases:
            text += f", and {self.region_reads:,} more for a consensus of {bases_text(self.region_bases)} of the genome"
        return text + "."


def bases_text(bases: float) -> str:
    """Three digits and a unit: `464 Mb`."""
    rounded = float(f"{bases:.3g}")
    for size, unit in ((1e12, "Tb"), (1e9, "Gb"), (1e6, "Mb"), (1e3, "kb")):
        if rounded >= size:
            return f"{rounded / size:g} {unit}"
    return f"{bases:.0f} bases"
