"""A sample's table of basecallers, as the page shows it."""

import math
from dataclasses import dataclass

from poremark.comparison.pairs import Outcome
from poremark.comparison.ranking import Ranking
from poremark.comparison.reads import BY_ERRORS, ReadComparison
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import CONSENSUS
from poremark.report import wording
from poremark.report.figures import HEADLINE_TITLES
from poremark.report.study import Result, Study, small_error_rate
from poremark.report.wording import ABSENT, amount, percent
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

    text: str
    order: float | None = None
    note: str = ""
    badge: str = ""
    identities: tuple[float | None, ...] = ()


@dataclass(frozen=True)
class Leaderboard:
    columns: list[str]
    rows: dict[str, list[Cell]]


def leaderboard(study: Study, sample: SampleComparison) -> Leaderboard:
    """Columns that no basecaller has a value for are left out."""
    reads, assemblies = sample.reads.ranking.order, sample.assemblies.ranking.order
    cells: dict[str, dict[str, Cell]] = {name: {} for name in [*reads, *assemblies]}
    for name in reads:
        cells[name] |= _read_cells(study.one("reads", sample.name, name), sample.reads)
    for name in assemblies:
        cells[name] |= _assembly_cells(study.one("assembly", sample.name, name, CONSENSUS), sample)
    for name in reads:
        speed = (study.one("reads", sample.name, name).summary["speed"] or {}).get("bases_per_second")
        cells[name]["Bases a second"] = Cell(amount(speed), speed)
    titles = dict.fromkeys(title for row in sorted(cells.values(), key=len, reverse=True) for title in row)
    columns = [
        title for title in titles if any(title in row and row[title].order is not None for row in cells.values())
    ]
    return Leaderboard(columns, {name: [row.get(t, Cell(ABSENT)) for t in columns] for name, row in cells.items()})


def _badge(name: str, ranking: Ranking) -> str:
    if name != ranking.order[0]:
        return next(_STANDING[pair.outcome] for pair in ranking.pairs if pair.second == name)
    if ranking.winner:
        return "best"
    return _STANDING[ranking.closest.outcome] if ranking.pairs and ranking.closest.outcome != Outcome.WORSE else ""


def _identity(level: Estimate, decimals: int = 2, badge: str = "") -> Cell:
    if math.isnan(level.value):
        return Cell(ABSENT, badge=badge)
    value, bounded = level.value, level.clipped(0, 1)
    if level.low is None:
        return Cell(percent(value, decimals), value, badge=badge, identities=(value,))
    note = f"{percent(bounded.low, decimals)[:-1]}–{percent(bounded.high, decimals)[:-1]}"
    return Cell(percent(value, decimals), value, note, badge, (value, bounded.low, bounded.high))


def _read_cells(result: Result, reads: ReadComparison) -> dict[str, Cell]:
    figures, badge, n50 = (
        reads.figures[result.basecaller],
        _badge(result.basecaller, reads.ranking),
        result.summary["n50"],
    )
    other, other_level = (BY_ERRORS, figures.accuracy) if reads.headline == "median" else ("median", figures.median)
    lost = f"{figures.lost_reads:,} of {wording.counted(reads.placed_reads, 'read')} lost" if figures.lost_reads else ""
    return {
        HEADLINE_TITLES[reads.headline]: _identity(figures.level, badge=badge),
        "Bases delivered": Cell(wording.bases(figures.delivered_bases), figures.delivered_bases, lost),
        HEADLINE_TITLES[other]: _identity(other_level),
        "Read N50": Cell(f"{n50:,}", n50),
    }


def _assembly_cells(result: Result, sample: SampleComparison) -> dict[str, Cell]:
    name, summary = result.basecaller, result.summary
    errors, low, high = summary["small_errors"], summary["small_q_score_low"], summary["small_q_score_high"]
    gaps, badge, cells = summary["errors"] - errors, _badge(name, sample.assemblies.ranking), {}
    if sample.judged_plain:
        plain = sample.assemblies.results[name]
        sites = "" if plain.strand_disagreements is None else f"strands differ at {plain.strand_disagreements:,}"
        cells["Plain consensus errors"], badge = Cell(f"{plain.small_errors:,}", plain.small_errors, sites, badge), ""
    score = f"Q{summary['small_q_score']:.1f}" if errors else "no error"
    interval = f"{low:.1f}–{high:.1f}" if errors else f"at least Q{low:.1f}"
    return cells | {
        "Consensus Q": Cell(score, -small_error_rate(result), interval, badge),
        "Small errors": Cell(f"{errors:,}", errors, f"in {wording.bases(summary['scored_bases'])}"),
        "Bases in large gaps": Cell(f"{gaps:,}", gaps),
        "Genome covered": Cell(percent(summary["reference_covered"], 1), summary["reference_covered"]),
        "Median of 10 kb pieces": _identity(Estimate(summary["median_identity"] or math.nan), 3),
    }
