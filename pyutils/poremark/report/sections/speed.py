"""What the most accurate basecaller costs in speed."""

from collections.abc import Iterable, Iterator

from poremark.comparison.pairs import Outcome
from poremark.comparison.sample import SampleComparison
from poremark.formats.summaries import CallingRecord, Training
from poremark.report.figures import Bars, Curves, Figure, Measure
from poremark.report.findings import Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section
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
                guide="Wall time of one task, start-up included. Compare only basecallers that ran on the same "
                "hardware.",
                table="read_accuracy",
                x=Measure("bases_per_second", "Bases a second", "amount"),
            ),
            Curves(
                id="accuracy-speed",
                title="Accuracy against speed",
                guide="The top right is best. A basecaller below and left of another is both less accurate and slower.",
                table="read_accuracy",
                needs="basecaller",
                points=True,
                x=Measure("bases_per_second", "Bases a second", "amount", log=True),
                y=Measure("identity", headline, "identity", interval=True),
            ),
            Curves(
                id="speed-release",
                title="Speed by release date",
                guide="Higher is faster.",
                table="read_accuracy",
                needs="basecaller",
                points=True,
                x=Measure("release_date", "Release date", "date"),
                y=Measure("bases_per_second", "Bases a second", "amount", log=True),
            ),
        ]

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        rates = {name: speed.bases_per_second for name, speed in _speeds(sample).items()}
        yield Column("Bases a second", {name: Cell(amount(rate), rate) for name, rate in rates.items()})

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        speeds, order = _speeds(sample), sample.reads.ranking.order
        if not speeds or order[0] not in speeds:
            return
        leader, speed = order[0], speeds[order[0]]
        machine = speed.hardware + (f", {counted(speed.threads, 'thread')}" if speed.threads else "")
        rate = f"{amount(speed.bases_per_second)} bases a second"
        finding = Finding("Speed", rate, [f"{leader} calls {rate} ({machine})."])
        rival = _fastest(speeds, order[1:])
        if _is_short(speed) or (rival and _is_short(speeds[rival])):
            finding.cautions.append("Tasks took under a minute, so start-up weighs on these speeds.")
        if rival:
            self._compare(finding, sample, rival)
        yield finding

    def _compare(self, finding: Finding, sample: SampleComparison, rival: str) -> None:
        speeds, ranking = _speeds(sample), sample.reads.ranking
        leader = ranking.order[0]
        rate, rival_rate = speeds[leader].bases_per_second, speeds[rival].bases_per_second
        finding.sentences.append(f"{rival}{', the fastest other,' * (len(speeds) > 2)} calls {amount(rival_rate)}.")
        if {leader, rival} in [{m.basecaller, m.parent_basecaller} for m in self.study.of(Training) if m.parent]:
            finding.headline = "No cost in speed"
            finding.sentences.append("The two are the same network, so any difference comes from how they were run.")
        elif obstacle := _obstacle(speeds[leader], speeds[rival]):
            finding.cautions.append(obstacle)
        elif rival_rate < _ALIKE * rate:
            finding.headline = f"{leader} costs {'nothing' if rival_rate <= rate else 'little'} in speed"
        else:
            finding.headline = f"{leader} takes {rival_rate / rate:.1f} times as long as {rival}"
            alike = (pair.second for pair in ranking.pairs if pair.outcome == Outcome.EQUIVALENT)
            quickest = _fastest(speeds, alike) or leader
            if speeds[quickest].bases_per_second >= _ALIKE * rate and not _obstacle(speeds[leader], speeds[quickest]):
                finding.sentences.append(f"{quickest} is the fastest of those that are as accurate.")


def _speeds(sample: SampleComparison) -> dict[str, CallingRecord]:
    results = sample.reads.reads.results
    return {name: scores.speed for name, scores in results.items() if scores.speed and scores.speed.bases_per_second}


def _fastest(speeds: dict[str, CallingRecord], names: Iterable[str]) -> str | None:
    return max((name for name in names if name in speeds), key=lambda name: speeds[name].bases_per_second, default=None)


def _is_short(speed: CallingRecord) -> bool:
    return speed.seconds < _SHORT_TASK_SECONDS * speed.tasks


def _obstacle(*speeds: CallingRecord) -> str | None:
    """Why the ratio of two speeds would mislead, if it would."""
    if not all(speed.threads for speed in speeds):
        return "One of them chooses its own number of threads, so their speeds do not compare."
    if len({(speed.hardware, speed.threads) for speed in speeds}) > 1:
        return "They ran on different hardware or numbers of threads, so their speeds do not compare."
    smaller, larger = sorted(speed.bases / speed.tasks for speed in speeds)
    if larger > _ALIKE * smaller and any(map(_is_short, speeds)):
        return "They were timed on different amounts of signal, so their speeds do not compare."
    return None
