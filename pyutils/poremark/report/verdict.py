"""The page's headline, from the pooled verdict, or else from the samples' own findings."""

from poremark.comparison.pairs import Outcome
from poremark.comparison.pooled import PooledComparison
from poremark.comparison.reads import BY_ERRORS
from poremark.report import wording
from poremark.report.findings import ASSEMBLIES, EQUIVALENT, ERRORS_OF, READS, Finding, decision, yields_apart
from poremark.report.study import Study
from poremark.report.wording import listed


def overall_headline(study: Study, findings: dict[str, list[Finding]]) -> str:
    """Assemblies lead, since they are what most labs publish."""
    leading = {topic: pooled for topic in (ASSEMBLIES, READS) if (pooled := study.leading(topic))}
    if not leading or study.headline != BY_ERRORS:
        return _from_samples(study, findings)
    topic, pooled = next(iter(leading.items()))
    headline, main = _pooled_headline(topic, pooled), study.pooled(topic)[0]
    if pooled is not main:
        untried = len(main.samples.keys() - pooled.samples.keys())
        headline += f"; it was not tried on {wording.counted(untried, 'other sample')}" * bool(untried)
    elif upsets := study.upsets(topic, main):
        winners = [upset.ranking.order[0] for upset in upsets]
        samples = list(dict.fromkeys(name for upset in upsets for name in upset.samples))
        beat = "beat" if winners[1:] else "beats"
        headline += f"; but {listed(winners, 2)} {beat} {main.ranking.order[0]} in {listed(samples, 2)}"
    if (reads := leading.get(READS)) and not study.upsets(READS, reads):
        headline += f"; for reads, use {reads.ranking.winner}" * (
            reads.ranking.winner not in (None, pooled.ranking.winner)
        )
    return headline


def _pooled_headline(topic: str, pooled: PooledComparison) -> str:
    pair, costliest, errors = pooled.telling, pooled.ranking.costliest, ERRORS_OF[topic]
    if pooled.ranking.winner:
        loss = f", but delivers {wording.yield_change(costliest)} bases" * costliest.loses_bases
        return wording.pooled_lead(pooled, errors) + loss
    if pooled.disputed:
        return f"The best basecaller for {topic.lower()} depends on the sample: {wording.pooled_lead(pooled, 'errors')}"
    samples = wording.counted(len(pooled.by_sample(pair.first, pair.second)), "sample")
    if pair.outcome == Outcome.EQUIVALENT:
        return f"{pair.first} and {pair.second} are equivalent for {topic.lower()}, over {samples}" + yields_apart(
            pooled.ranking
        )
    verdict = decision(topic, pooled.ranking).headline
    if topic == ASSEMBLIES and pair.units:
        return (
            f"{verdict}: {pair.first} makes {pair.errors[0]:,} {errors} and {pair.second} "
            f"{pair.errors[1]:,}, over {samples}"
        )
    return f"{verdict}, for {topic.lower()} over {samples}"


def _from_samples(study: Study, findings: dict[str, list[Finding]]) -> str:
    """Says no more than the samples' own findings do."""
    uses: dict[tuple[str, str], list[str]] = {}
    for topic in (READS, ASSEMBLIES):
        choices = {
            sample: f.choice for sample, found in findings.items() for f in found if f.topic == topic and f.choice
        }
        # A winner says nothing against a basecaller that it did not meet.
        wins = {
            (winner, loser) for sample, winner in choices.items() for loser in _met(study, sample, topic) - {winner}
        }
        unbeaten = set(choices.values()) - {loser for _, loser in wins}
        if any(win[::-1] in wins for win in wins) or (choices and not unbeaten):
            return f"The best basecaller for {topic.lower()} depends on the sample"
        if len(unbeaten) > 1:
            return f"The samples have different basecallers, so each has its own answer for {topic.lower()}"
        choices = {sample: winner for sample, winner in choices.items() if winner in unbeaten}
        if choices:
            some = listed(list(choices)) if len(choices) <= 2 else f"{len(choices)} of the {len(findings)} samples"
            where = "" if len(choices) == len(findings) else f" of {some}"
            # Two topics are merged only for the very same samples.
            uses.setdefault((min(choices.values()), repr(list(choices))), [where]).append(topic.lower())
    if uses:
        names = [name for name, _ in uses]
        # One basecaller that wins both, on different samples, is named once.
        subjects = [f"{name} " * (name not in names[:index]) for index, name in enumerate(names)]
        purposes = [f"for {listed(aims)}{where}" for where, *aims in uses.values()]
        return "Use " + ", and ".join(map("".join, zip(subjects, purposes, strict=True))) + _trade_offs(findings)
    return _headline_without_winner(study, findings)


def _met(study: Study, sample: str, topic: str) -> set[str]:
    comparison = study.samples[sample]
    return set((comparison.reads if topic == READS else comparison.assemblies).ranking.order)


def _trade_offs(findings: dict[str, list[Finding]]) -> str:
    costly = [f for found in findings.values() for f in found if f.topic in (READS, ASSEMBLIES) and f.trade_off]
    if len(findings) == 1:
        topics = len(
            {finding.topic for found in findings.values() for finding in found if finding.choice} & {READS, ASSEMBLIES}
        )
        return "".join(f"{f'; in {f.topic.lower()}' * (topics > 1)}: {f.trade_off}" for f in costly)
    return ": fewer errors, but in some samples from clearly fewer bases" * bool(costly)


def _headline_without_winner(study: Study, findings: dict[str, list[Finding]]) -> str:
    main = [found[0].headline for found in findings.values() if found and found[0].topic in (READS, ASSEMBLIES)]
    names = study.compared_basecallers
    if set(main) == {EQUIVALENT}:
        return f"{listed(names, 3)} are equivalent in accuracy"
    if len(set(main)) == 1:
        return main[0]
    if not main:
        return "No simplex reads or consensus were scored"
    return f"Accuracy of {names[0]} on {len(main)} samples" if len(names) == 1 else "No clear winner"
