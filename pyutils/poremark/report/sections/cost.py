"""What the better basecaller costs in hours, and whether more depth lets a cheaper one match it."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from poremark.comparison.cost import Hours, MatchingDepth
from poremark.comparison.pooled import PooledComparison
from poremark.comparison.ranking import Ranking
from poremark.comparison.sample import SampleComparison
from poremark.comparison.study import StudyComparison, compare_study
from poremark.formats.results import Summary
from poremark.formats.step_summaries import DepthTrials
from poremark.formats.summaries import AssemblyScores, ReadScores
from poremark.report.citations import Citations
from poremark.report.figures import Bars, Curves, Figure, Measure
from poremark.report.findings import ASSEMBLIES, READS, Finding
from poremark.report.section import Section, Tables
from poremark.report.study import LABELS, Study, stacked
from poremark.report.wording import counted
from poremark.scoring.statistics import q_value

COST = "Cost"
_PLAIN_ERRORS = "plain_small_errors"
_ALIKE = 1.05


class Cost(Section):
    title = COST

    def tables(self) -> Tables:
        return {
            "stated_hours": pd.DataFrame(_stated_rows(self.study)),
            "depth_curve": _depth_curve(stacked(self.study.of(DepthTrials), "depth")),
        }

    def figures(self) -> list[Figure]:
        return [
            Bars(
                id="hours",
                title="Hours of basecalling",
                guide="As stated in the calls sheet. Compare only basecallers that ran on the same hardware.",
                table="stated_hours",
                x=Measure("hours", "Hours", "number"),
            ),
            Curves(
                id="depth",
                title="Accuracy against depth",
                guide="Equal depth for all, on up to 60 kb that each covers deeply. A consensus without errors is "
                "drawn as if it had half of one.",
                table="depth_curve",
                x=Measure("depth", "Depth", "count", log=True),
                y=Measure("small_q_score", "Consensus Q", "q"),
                dashed_column="plain_q_score",
                styles=("refined consensus", "plain consensus"),
            ),
        ]

    def study_findings(self) -> Iterator[Finding]:
        if pooled := self._leading:
            samples = {name: self.study.samples[name] for name in pooled.samples}
            for finding in _cost(replace(self.study.comparison, samples=samples), pooled.ranking):
                yield replace(finding, samples=list(samples))

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        """Only where the study as a whole has no such card."""
        ranking = sample.assemblies.ranking if sample.assemblies.ranking.pairs else sample.reads.ranking
        if ranking.pairs and not self._leading:
            yield from _cost(compare_study({sample.name: sample}, self.study.of(DepthTrials)), ranking)

    @property
    def _leading(self) -> PooledComparison | None:
        return self.study.leading(ASSEMBLIES) or self.study.leading(READS)

    def summary_rows(self) -> Iterator[Summary]:
        return _stated_rows(self.study)

    def methods(self, cite: Citations) -> Iterator[str]:
        if any(trials.depths for trials in self.study.of(DepthTrials)):
            yield "The effect of depth was measured by building consensus sequences from random subsets of the reads."


def _cost(comparison: StudyComparison, ranking: Ranking) -> Iterator[Finding]:
    leader, rival = ranking.order[0], _cheaper_rival(comparison, ranking)
    hours, depth = comparison.hours(leader, rival), comparison.matching_depth(leader, rival)
    sentences = [_matching(depth, leader, rival)] if depth else []
    if hours:
        finding = _timed(hours, leader, rival)
        finding.sentences += sentences
        yield finding
    elif depth and depth.needed:
        yield Finding(COST, f"{rival} needs {depth.needed}× depth to match {leader} at {depth.depth}×", sentences)
    elif depth:
        yield Finding(COST, f"No depth that was tried lets {rival} match {leader}", sentences)


def _cheaper_rival(comparison: StudyComparison, ranking: Ranking) -> str:
    """The most accurate of those that are known to take less time; or else the nearest rival."""
    timed = ((pair.second, comparison.hours(pair.first, pair.second)) for pair in ranking.pairs)
    return next((name for name, hours in timed if hours and (hours.ratio or 0) > 1), ranking.closest.second)


def _timed(hours: Hours, leader: str, rival: str) -> Finding:
    names, durations = (leader, rival), list(map(_duration, hours.hours))
    places = [f" on {machine}" * bool(machine) for machine in hours.hardware]
    if hours.same_hardware:
        places[0] = ""
    samples = counted(hours.samples, "sample")
    sentences = [f"For {samples}, {leader} took {durations[0]}{places[0]} and {rival} {durations[1]}{places[1]}."]
    if hours.ratio is None:
        stated = [name for name, machine in zip(names, hours.hardware, strict=True) if machine]
        caution = "They ran on different hardware, so their hours do not compare."
        if len(stated) == 1:
            caution = f"The hardware is stated only for {stated[0]}, so their hours may not compare."
        headline = f"{leader} took {durations[0]}, and {rival} {durations[1]}"
        return Finding(COST, headline, sentences, [caution] * (not hours.same_hardware))
    ratio, (dearer, cheaper) = max(hours.ratio, 1 / hours.ratio), names if hours.ratio > 1 else names[::-1]
    if ratio < _ALIKE:
        return Finding(COST, f"{leader} and {rival} take about as long", sentences)
    extra = abs(hours.hours[0] - hours.hours[1]) / hours.samples
    sentences += [f"That is {_duration(extra)} more for each sample."] * (hours.samples > 1)
    return Finding(COST, f"{dearer} takes {ratio:.1f} times as long as {cheaper}", sentences)


def _duration(hours: float) -> str:
    if hours < 1:
        return counted(round(60 * hours), "minute") if round(60 * hours) else "under a minute"
    return f"{round(hours, 1):,g} hour{'s' * (round(hours, 1) != 1)}"


def _matching(depth: MatchingDepth, leader: str, rival: str) -> str:
    target = f"as accurate as that of {leader} at {depth.depth}×"
    if depth.needed:
        return f"{rival} needs about {depth.needed}× depth for a consensus {target}."
    return f"Even at {depth.deepest}×, the most that was tried, the consensus of {rival} is not {target}."


def _stated_rows(study: Study) -> Iterator[Summary]:
    """One for each sample and basecaller, whether the hours came with its reads or with an assembly."""
    scores = (result for result in study.results if isinstance(result, ReadScores | AssemblyScores))
    costs = {(result.sample, result.basecaller): result.stated_cost for result in scores if result.stated_cost}
    for (sample, name), cost in costs.items():
        hardware = {"hardware": cost.hardware} if cost.hardware else {}
        yield {"sample": sample, "basecaller": name, "hours": cost.hours, **hardware}


def _depth_curve(trials: pd.DataFrame) -> pd.DataFrame:
    """Replicates are pooled. Results of earlier releases have no plain consensus."""
    if trials.empty or not trials["scored_bases"].any():
        return pd.DataFrame()
    grouped = trials[trials["scored_bases"] > 0].groupby([*LABELS, "depth"], sort=False)
    curve = grouped.agg(
        replicates=("replicate", "count"), scored_bases=("scored_bases", "sum"), small_errors=("small_errors", "sum")
    )
    curve["small_q_score"] = list(map(q_value, curve["small_errors"], curve["scored_bases"]))
    curve["error_free"] = curve["small_errors"] == 0
    if _PLAIN_ERRORS in trials:
        plain = curve.assign(errors=grouped[_PLAIN_ERRORS].sum(min_count=1)).dropna(subset="errors")
        curve["plain_q_score"] = pd.Series(map(q_value, plain["errors"], plain["scored_bases"]), plain.index)
    return curve.reset_index()
