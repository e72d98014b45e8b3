"""The kinds of figure that `static/charts.js` draws. Each shows one table, which is also what its download holds."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from poremark.formats.results import Summary

# How `static/formats.js` shows a value. Only "prose" and a "path" wrap, and "words" lose their underscores.
# "identity" and "scaled" follow the reader's choice of percent or Phred.
Format = Literal[
    "text", "prose", "words", "path", "sequence", "flag", "date", "number", "count", "amount",
    "times", "q", "percent", "share", "identity", "scaled",
]  # fmt: skip
# A heat map with more columns than this is wide.
FITTING_HALF_A_ROW = 5


@dataclass(frozen=True)
class Measure:
    """A column of the table, as an axis or in a listing. `interval` adds the columns that end in _low and _high."""

    column: str
    title: str = ""
    format: Format = "text"
    interval: bool = False
    zero: bool = False
    log: bool = False


@dataclass(frozen=True)
class Lookup:
    """A value for each basecaller, from another table."""

    table: str
    column: str
    title: str


@dataclass(frozen=True)
class Link:
    """Leads from a click on a mark to the rows behind it, in the `listing` with that id.

    Those rows `match` the mark's row, each column in the named one of the mark, and have the values in `only`.
    The column `span` lies between the mark's `start` and `end`.
    """

    listing: str
    match: dict[str, str]
    only: dict[str, str] = field(default_factory=dict)
    span: str | None = None


@dataclass(frozen=True, kw_only=True)
class Figure:
    """`guide` says how to read it. It shows the chosen sample's rows, or all the rows if it is `overall`.

    It is left out unless the column that it `needs` has two or more values.
    """

    id: str
    title: str
    guide: str
    table: str
    overall: bool = False
    wide: bool = False
    needs: str | None = None
    link: Link | None = None

    @property
    def plotted(self) -> list[str]:
        """The columns without which a row is not drawn."""
        return []

    @property
    def other_tables(self) -> list[str]:
        return []

    def for_script(self) -> Summary:
        return asdict(self) | {"kind": type(self).__name__.lower(), "plotted": self.plotted}


@dataclass(frozen=True, kw_only=True)
class _InRows(Figure):
    """A line of the figure for each value of the column `rows`, and within it a mark for each of `series`."""

    x: Measure
    rows: str = "basecaller"
    series: str | None = None

    @property
    def plotted(self) -> list[str]:
        return [self.x.column]


class Dots(_InRows):
    """Values as points, with their intervals."""


class Bars(_InRows):
    """Values as bars, with the series stacked."""


@dataclass(frozen=True, kw_only=True)
class Curves(Figure):
    """A line for each basecaller; or a few large `points`; or a `cloud` of small ones.

    A second, dashed line shows `dashed_column`, or the rows that have the column and value of `dashed_rows`.
    `styles` names the solid and the dashed line in the legend. An upright line ends each value of `boundaries`.
    """

    x: Measure
    y: Measure
    points: bool = False
    cloud: bool = False
    diagonal: bool = False
    dashed_column: str | None = None
    dashed_rows: tuple[str, str] | None = None
    styles: tuple[str, str] | None = None
    boundaries: str | None = None
    legend_note: Lookup | None = None

    @property
    def plotted(self) -> list[str]:
        return [self.x.column, self.y.column]

    @property
    def other_tables(self) -> list[str]:
        return [self.legend_note.table] if self.legend_note else []


@dataclass(frozen=True, kw_only=True)
class Ridges(Figure):
    """A histogram for each basecaller, of bins from `start` to `end`.

    A `track` runs along the genome on one scale of heights, and is shaded where the table `bands` has rows.
    """

    x: Measure
    y: Measure
    tick: Lookup | None = None
    track: bool = False
    bands: str | None = None

    @property
    def plotted(self) -> list[str]:
        return [self.y.column]

    @property
    def other_tables(self) -> list[str]:
        return [name for name in (self.bands, self.tick.table if self.tick else None) if name]


@dataclass(frozen=True, kw_only=True)
class Matrix(Figure):
    """A shaded cell for each basecaller and each value of `columns`. A star marks the rows in which `star` is true.

    Shades go from zero to the largest value, or to `darkest` if that is larger; by "column", each has its own scale.
    A value is bracketed and unshaded if its interval holds zero, or `sure` is false. Under it stands its `count`.
    """

    columns: str
    value: Measure
    shade: Literal["plain", "signed", "column"] = "plain"
    darkest: float = 0
    star: str | None = None
    sure: str | None = None
    count: Measure | None = None

    @property
    def plotted(self) -> list[str]:
        return [self.columns, self.value.column]


@dataclass(frozen=True, kw_only=True)
class Listing(Figure):
    """A sortable table, with `most_rows` of each sample at most. Columns that are empty are left out."""

    columns: list[Measure]
    most_rows: int | None = None
    searchable: bool = False
