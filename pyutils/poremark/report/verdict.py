"""The answer: which basecaller to use for each sample, at what cost, and where it still goes wrong."""

from poremark.comparison.sample import SampleComparison
from poremark.report.assembly_verdict import assembly_finding
from poremark.report.error_verdict import error_finding
from poremark.report.figures import Tables
from poremark.report.findings import ASSEMBLIES, EQUIVALENT, READS, Finding
from poremark.report.read_verdict import read_finding, sample_finding
from poremark.report.speed_verdict import speed_finding
from poremark.report.study import Study
from poremark.report.training_verdict import training_findings
from poremark.report.wording import listed

_KINDS = {READS: "reads", ASSEMBLIES: "assembly"}


def sample_findings(study: Study, sample: SampleComparison, tables: Tables) -> list[Finding]:
    findings = [
        read_finding(study, sample),
        assembly_finding(study, sample, tables),
        *training_findings(study, sample, tables),
        error_finding(study, sample, tables),
        speed_finding(study, sample),
        sample_finding(sample),
    ]
    return [finding for finding in findings if finding]


def overall_headline(study: Study, findings: dict[str, list[Finding]]) -> str:
    """Says no more than the samples' own findings do."""
    uses: dict[tuple[str, str], list[str]] = {}
    for topic in (READS, ASSEMBLIES):
        choices = {
            sample: f.choice for sample, found in findings.items() for f in found if f.topic == topic and f.choice
        }
        # A winner says nothing against a basecaller that it did not meet.
        wins = {
            (winner, r.basecaller) for sample, winner in choices.items() for r in study.of(_KINDS[topic], sample=sample)
        }
        wins = {(winner, loser) for winner, loser in wins if winner != loser}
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
    names = sorted({result.basecaller for result in study.of("reads", "assembly")})
    if set(main) == {EQUIVALENT}:
        return f"{listed(names, 3)} are equivalent in accuracy"
    if len(set(main)) == 1:
        return main[0]
    if not main:
        return "No simplex reads or consensus were scored"
    return f"Accuracy of {names[0]} on {len(main)} samples" if len(names) == 1 else "No clear winner"
