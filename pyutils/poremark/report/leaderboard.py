"""A sample's table of basecallers, put together from the sections' columns."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from poremark.comparison.pairs import Outcome
from poremark.comparison.ranking import Ranking
from poremark.comparison.sample import SampleComparison
from poremark.report.wording import ABSENT, percent
from poremark.scoring.statistics import Estimate

_STANDING = {
    Outcome.BETTER: "",
    Outcome.EQUIVALENT: "equivalent",
    Outcome.WORSE: "ahead when paired",
    Outcome.UNDECIDED: "undecided",
    Outcome.MIXED: "undecided",
}


@dataclass(frozen=True)
class Cell:
    """`order` sorts the column. `identities` are the value and its bounds, for the switch to Phred."""

    text: str = ABSENT
    order: float | None = None
    note: str = ""
    identities: tuple[float | None, ...] = ()

    @classmethod
    def count(cls, count: int, note: str = "") -> "Cell":
        return cls(f"{count:,}", count, note)

    @classmethod
    def identity(cls, level: Estimate, decimals: int = 2) -> "Cell":
        if math.isnan(level.value):
            return cls()
        value, bounded = level.value, level.clipped(0, 1)
        if level.low is None:
            return cls(percent(value, decimals), value, identities=(value,))
        note = f"{percent(bounded.low, decimals)[:-1]}–{percent(bounded.high, decimals)[:-1]}"
        return cls(percent(value, decimals), value, note, (value, bounded.low, bounded.high))


@dataclass(frozen=True)
class Column:
    """`cells` are by basecaller. A column that decides a `ranking` carries its badges."""

    title: str
    cells: Mapping[str, Cell]
    footnote: str = ""
    ranking: Ranking | None = None

    def cell(self, name: str) -> Cell:
        return self.cells.get(name, Cell())

    def badge(self, name: str) -> str:
        ranking = self.ranking
        if not ranking or not ranking.pairs or name not in ranking.order:
            return ""
        if name != ranking.order[0]:
            return next(_STANDING[pair.outcome] for pair in ranking.pairs if pair.second == name)
        if ranking.winner:
            return "best"
        return _STANDING[ranking.closest.outcome] if ranking.closest.outcome != Outcome.WORSE else ""


@dataclass(frozen=True)
class Leaderboard:
    basecallers: list[str]
    columns: list[Column]

    @classmethod
    def of(cls, sample: SampleComparison, columns: Iterable[Column]) -> "Leaderboard":
        """Columns that no basecaller has a value for are left out."""
        names = dict.fromkeys([*sample.reads.ranking.order, *sample.assemblies.ranking.order])
        return cls(list(names), [c for c in columns if any(cell.order is not None for cell in c.cells.values())])
