"""The tables that rank the basecallers, put together from the sections' columns."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from poremark.comparison.pairs import Outcome
from poremark.comparison.ranking import Ranking
from poremark.report.findings import READS
from poremark.report.wording import ABSENT, percent
from poremark.scoring.statistics import Estimate

_STANDING = {
    Outcome.BETTER: "",
    Outcome.EQUIVALENT: "equivalent",
    Outcome.WORSE: "better on shared bases",
    Outcome.UNDECIDED: "undecided",
    Outcome.MIXED: "undecided",
    Outcome.DEPENDS: "depends on the sample",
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
    """`cells` are by basecaller. A column that decides a `ranking` carries its badges. Each `topic` has a table."""

    title: str
    cells: Mapping[str, Cell]
    footnote: str = ""
    ranking: Ranking | None = None
    topic: str = READS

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
    """Its basecallers come in the order of the first ranking among its columns."""

    basecallers: list[str]
    columns: list[Column]

    @property
    def footnote(self) -> str:
        return " ".join(dict.fromkeys(column.footnote for column in self.columns if column.footnote))


def leaderboards(columns: Iterable[Column]) -> list[Leaderboard]:
    """One for each topic. Columns that no basecaller has a value for are left out."""
    topics: dict[str, list[Column]] = {}
    for column in columns:
        if any(cell.order is not None for cell in column.cells.values()):
            topics.setdefault(column.topic, []).append(column)
    return [Leaderboard(_ranked(own), own) for own in topics.values()]


def _ranked(columns: list[Column]) -> list[str]:
    ranked = (name for column in columns if column.ranking for name in column.ranking.order)
    return list(dict.fromkeys([*ranked, *(name for column in columns for name in column.cells)]))
