"""The page's headline, from the samples' own findings."""

from poremark.report.findings import ASSEMBLIES, EQUIVALENT, READS, Finding
from poremark.report.study import Study
from poremark.report.wording import listed


def overall_headline(study: Study, findings: dict[str, list[Finding]]) -> str:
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
