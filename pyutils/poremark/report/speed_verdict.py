"""What the most accurate basecaller costs in speed."""

from poremark.comparison.pairs import Outcome
from poremark.comparison.sample import SampleComparison
from poremark.report.findings import Finding
from poremark.report.study import Result, Study
from poremark.report.wording import amount, counted

_ALIKE = 1.25
_SHORT_TASK_SECONDS = 60


def speed_finding(study: Study, sample: SampleComparison) -> Finding | None:
    ranking = sample.reads.ranking
    results = [study.one("reads", sample.name, name) for name in ranking.order]
    rates = {r: rate for r in results if (rate := (r.summary["speed"] or {}).get("bases_per_second"))}
    if not rates or results[0] not in rates:
        return None
    leader = results[0]
    speed = leader.summary["speed"]
    machine = speed["hardware"] + (f", {counted(speed['threads'], 'thread')}" if speed["threads"] else "")
    sentences = [f"{leader.basecaller} calls {amount(rates[leader])} bases a second ({machine})."]
    finding = Finding("Speed", f"{amount(rates[leader])} bases a second", sentences)
    rival = max((result for result in rates if result is not leader), key=rates.__getitem__, default=None)
    if _is_short(leader) or (rival and _is_short(rival)):
        finding.cautions.append("Tasks took under a minute, so start-up weighs on these speeds.")
    if not rival:
        return finding
    sentences.append(f"{rival.basecaller}{', the fastest other,' * (len(rates) > 2)} calls {amount(rates[rival])}.")
    ratio = rates[rival] / rates[leader]
    if _same_network(study, leader, rival):
        finding.headline = "No cost in speed"
        sentences.append("The two are the same network, so any difference comes from how they were run.")
    elif obstacle := _obstacle(leader, rival):
        finding.cautions.append(obstacle)
    elif ratio < _ALIKE:
        finding.headline = f"{leader.basecaller} costs {'nothing' if ratio <= 1 else 'little'} in speed"
    else:
        finding.headline = f"{leader.basecaller} takes {ratio:.1f} times as long as {rival.basecaller}"
        alike = {pair.second for pair in ranking.pairs if pair.outcome == Outcome.EQUIVALENT}
        quickest = max(
            (result for result in rates if result.basecaller in alike), key=rates.__getitem__, default=leader
        )
        if rates[quickest] >= _ALIKE * rates[leader] and not _obstacle(leader, quickest):
            sentences.append(f"{quickest.basecaller} is the fastest of those that are as accurate.")
    return finding


def _is_short(result: Result) -> bool:
    return result.summary["speed"]["seconds"] < _SHORT_TASK_SECONDS * result.summary["speed"]["tasks"]


def _same_network(study: Study, first: Result, second: Result) -> bool:
    lineages = [{m.basecaller, m.summary["parent_basecaller"]} for m in study.of("training") if m.summary["parent"]]
    return {first.basecaller, second.basecaller} in lineages


def _obstacle(first: Result, second: Result) -> str | None:
    """Why the ratio of two speeds would mislead, if it would."""
    speeds = [first.summary["speed"], second.summary["speed"]]
    if not all(speed["threads"] for speed in speeds):
        return "One of them chooses its own number of threads, so their speeds do not compare."
    if len({(speed["hardware"], speed["threads"]) for speed in speeds}) > 1:
        return "They ran on different hardware or numbers of threads, so their speeds do not compare."
    smaller, larger = sorted(speed["bases"] / speed["tasks"] for speed in speeds)
    if larger > _ALIKE * smaller and (_is_short(first) or _is_short(second)):
        return "They were timed on different amounts of signal, so their speeds do not compare."
    return None
