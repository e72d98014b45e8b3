"""What the most accurate basecaller costs in speed."""

from collections.abc import Iterable, Iterator

import pandas as pd

from poremark.comparison.pairs import Outcome
from poremark.comparison.sample import SampleComparison
from poremark.formats.summaries import CallingRecord, Training
from poremark.report.figures import Bars, Curves, Figure, Measure
from poremark.report.findings import Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section, Tables
from poremark.report.sections.cost import COST
from poremark.report.wording import HEADLINE_TITLES, amount, counted

_ALIKE = 1.25
_SHORT_TASK_SECONDS = 60


class Speed(Section):
    title = COST

    def figures(self) -> list[Figure]:
        headline = HEADLINE_TITLES[self.study.headline]
        return [
            Bars(
                id="speed",
                title="Speed",
                guide="The rate of one task. Start-up is left out if every basecaller tells how long it "
                "took. Compare only basecallers that ran on the same "
                "hardware.",
                table="speeds",
                x=Measure("bases_per_second", "Bases a second", "amount"),
            ),
            Curves(
                id="accuracy-speed",
                title="Accuracy against speed",
                guide="The top right is best. A basecaller below and left of another is both less accurate and slower.",
                table="speeds",
                needs="basecaller",
                points=True,
                x=Measure("bases_per_second", "Bases a second", "amount", log=True),
                y=Measure("identity", headline, "identity", interval=True),
            ),
            Curves(
                id="speed-release",
                title="Speed by release date",
                guide="Higher is faster.",
                table="speeds",
                needs="basecaller",
                points=True,
                x=Measure("release_date", "Release date", "date"),
                y=Measure("bases_per_second", "Bases a second", "amount", log=True),
            ),
        ]

    def tables(self) -> Tables:
        rows = (
            {"sample": sample.name, "basecaller": name, "bases_per_second": rate, "leaves_out_startup": _steady(sample)}
            | sample.reads.figures[name].level.named("identity")
            | {"release_date": self.study.release_dates.get(name)}
            for sample in self.study.samples.values()
            for name, rate in _rates(sample).items()
        )
        return {"speeds": pd.DataFrame(rows)}

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        note = f"Speeds {'leave out' if _steady(sample) else 'include'} the time to start."
        yield Column("Bases a second", {name: Cell(amount(rate), rate) for name, rate in _rates(sample).items()}, note)

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        speeds, rates, order = _speeds(sample), _rates(sample), sample.reads.ranking.order
        if not speeds or order[0] not in speeds:
            return
        leader, speed = order[0], speeds[order[0]]
        machine = speed.hardware + (f", {counted(speed.threads, 'thread')}" if speed.threads else "")
        rate = f"{amount(rates[leader])} bases a second"
        finding = Finding("Speed", rate, [f"{leader} calls {rate} ({machine})."])
        rival = _fastest(rates, order[1:])
        if not _steady(sample) and (_is_short(speed) or (rival and _is_short(speeds[rival]))):
            finding.cautions.append("Tasks took under a minute, so start-up weighs on these speeds.")
        if rival:
            self._compare(finding, sample, rival)
        yield finding

    def _compare(self, finding: Finding, sample: SampleComparison, rival: str) -> None:
        rates, ranking = _rates(sample), sample.reads.ranking
        leader, ratio = ranking.order[0], rates[rival] / rates[ranking.order[0]]
        finding.sentences.append(f"{rival}{', the fastest other,' * (len(rates) > 2)} calls {amount(rates[rival])}.")
        if {leader, rival} in [{m.basecaller, m.parent_basecaller} for m in self.study.of(Training) if m.parent]:
            finding.headline = "No cost in speed"
            finding.sentences.append("The two are the same network, so any difference comes from how they were run.")
        elif obstacle := _obstacle(sample, leader, rival):
            finding.cautions.append(obstacle)
        elif ratio * _ALIKE <= 1 and not ranking.winner:
            finding.headline = f"{rival} takes {1 / ratio:.1f} times as long as {leader}"
        elif ratio < _ALIKE:
            finding.headline = f"{leader} costs {'nothing' if ratio <= 1 else 'little'} in speed"
        else:
            finding.headline = f"{leader} takes {ratio:.1f} times as long as {rival}"
            alike = (pair.second for pair in ranking.pairs if pair.outcome == Outcome.EQUIVALENT)
            quickest = _fastest(rates, alike) or leader
            if rates[quickest] >= _ALIKE * rates[leader] and not _obstacle(sample, leader, quickest):
                finding.sentences.append(f"{quickest} is the fastest of those that are as accurate.")


def _speeds(sample: SampleComparison) -> dict[str, CallingRecord]:
    results = sample.reads.reads.results
    return {name: scores.speed for name, scores in results.items() if scores.speed and scores.speed.bases_per_second}


def _steady(sample: SampleComparison) -> bool:
    """Whether every basecaller tells how long it took to start, so that this can be left out for all."""
    return all(
        own.startup_seconds is not None and own.startup_seconds < own.seconds for own in _speeds(sample).values()
    )


def _rates(sample: SampleComparison) -> dict[str, float]:
    """Bases a second."""
    steady = _steady(sample)
    return {name: s.bases / (s.seconds - steady * (s.startup_seconds or 0)) for name, s in _speeds(sample).items()}


def _fastest(rates: dict[str, float], names: Iterable[str]) -> str | None:
    return max((name for name in names if name in rates), key=rates.__getitem__, default=None)


def _is_short(speed: CallingRecord) -> bool:
    return speed.seconds < _SHORT_TASK_SECONDS * speed.tasks


def _obstacle(sample: SampleComparison, *names: str) -> str | None:
    """Why the ratio of two speeds would mislead, if it would."""
    speeds = [_speeds(sample)[name] for name in names]
    if not all(speed.threads for speed in speeds):
        return "One of them chooses its own number of threads, so their speeds do not compare."
    if len({(speed.hardware, speed.threads) for speed in speeds}) > 1:
        return "They ran on different hardware or numbers of threads, so their speeds do not compare."
    smaller, larger = sorted(speed.bases / speed.tasks for speed in speeds)
    if larger > _ALIKE * smaller and any(map(_is_short, speeds)) and not _steady(sample):
        return "They were timed on different amounts of signal, so their speeds do not compare."
    return None
