"""Which basecaller to use for assemblies."""

from collections.abc import Iterator

from poremark.comparison.pairs import Pair
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import CONSENSUS, PLAIN
from poremark.formats.summaries import AssemblyScores
from poremark.report import cautions, wording
from poremark.report.figures import Tables
from poremark.report.findings import ASSEMBLIES, Finding, among_many, decision
from poremark.report.study import Study, small_error_rate
from poremark.report.wording import counted, listed
from poremark.scoring.statistics import TAIL

_NOTABLE_BASES = 500


def assembly_finding(study: Study, sample: SampleComparison, tables: Tables) -> Finding | None:
    if not study.of("assembly", sample=sample.name, stage=CONSENSUS):
        return None
    ranking, warnings = (
        sample.assemblies.ranking,
        list(cautions.about_assemblies(study, sample, tables["suspect_truth"])),
    )
    if not ranking.order:
        return Finding(ASSEMBLIES, "Too few reads for a consensus", ["No stretch of the genome was scored."], warnings)
    leader = sample.consensus.results[ranking.order[0]]
    if ranking.pairs:
        finding = decision(ASSEMBLIES, ranking)
        finding.sentences = [
            *compared_assemblies(sample, ranking.closest),
            *among_many(ranking),
            _level(sample, leader),
        ]
        finding.sentences += _other_ranking(sample)
        finding.headline += _worst_gaps(ranking.closest) * (not finding.choice)
    else:
        finding = _alone(sample, leader)
    finding.sentences += _beside_the_errors(study, leader)
    finding.cautions = warnings
    return finding


def _worst_gaps(pair: Pair) -> str:
    """One long gap proves little about a basecaller, but matters to whoever uses the assembly."""
    bases, name = max(zip(pair.large_gap_bases, (pair.first, pair.second), strict=True))
    return f"; {name} has {wording.bases(bases)} in large gaps" * (bases >= _NOTABLE_BASES)


def _alone(sample: SampleComparison, scores: AssemblyScores) -> Finding:
    name, where = scores.basecaller, wording.bases(scores.scored_bases)
    if scores.small_errors:
        interval = f"the 95% interval is Q{scores.small_q_score_low:.1f} to Q{scores.small_q_score_high:.1f}"
        sentence = f"It has {counted(scores.small_errors, 'small error')} in {where}; {interval}."
        finding = Finding(ASSEMBLIES, f"{name} reaches {_q(scores)}", [sentence])
    else:
        finding = Finding(
            ASSEMBLIES, f"{name} has no small error in {where}", [f"That shows an accuracy of {_q(scores)}."]
        )
    if sample.judged_plain:
        errors = counted(sample.assemblies.results[name].small_errors, "small error")
        finding.sentences.append(f"A plain consensus, like an assembler's, has {errors}.")
    return finding


def compared_assemblies(sample: SampleComparison, pair: Pair) -> list[str]:
    kinds = [_kind(sample, name) for name in (pair.first, pair.second)]
    first, second = (
        f"the {kinds[0]} of {pair.first}",
        f"{'that' if kinds[0] == kinds[1] else 'the ' + kinds[1]} of {pair.second}",
    )
    if pair.won_on_yield or not pair.bases:
        amounts = listed([wording.bases(bases) for bases in pair.delivered])
        return [f"There is too little in common to compare: {first} and {second} cover {amounts}."]
    where = f"Over the {wording.bases(pair.bases)} that both cover"
    if any(pair.errors):
        counts = f"{pair.errors[0]:,} against {pair.errors[1]:,}"
        sentences = [f"{where}, {first} has {wording.error_change(pair)} than {second}: {counts}."]
    else:
        sentences = [f"{where}, neither {first} nor {second} has an error."]
    return [*sentences, *_beside_the_pair(pair, sample.assemblies.strain_differences)]


def _kind(sample: SampleComparison, name: str) -> str:
    if sample.assemblies.results[name].stage == PLAIN:
        return "plain consensus"
    return "assembly" if sample.judged_plain else "consensus"


def _beside_the_pair(pair: Pair, strain_differences: int) -> Iterator[str]:
    names = pair.first, pair.second
    if strain_differences:
        yield f"That leaves out {strain_differences:,} sites where all differ, as another strain would."
    if gaps := [f"{bases:,} in {name}" for name, bases in zip(names, pair.large_gap_bases, strict=True) if bases]:
        yield f"A large gap counts there as 20 errors at most; the bases in such gaps are {listed(gaps)}."
    if (lacking := abs(pair.delivered[0] - pair.delivered[1])) >= _NOTABLE_BASES:
        yield f"{names[pair.more_bases > 0]} covers {wording.bases(lacking)} less of the reference."


def _level(sample: SampleComparison, scores: AssemblyScores) -> str:
    kind = _kind(sample, scores.basecaller)
    whose = "The refined consensus" if kind == "plain consensus" else f"The whole {kind}"
    errors = f"{counted(scores.small_errors, 'small error')} in {wording.bases(scores.scored_bases)}"
    return f"{whose} of {scores.basecaller} has {errors} ({_q(scores)})."


def _other_ranking(sample: SampleComparison) -> Iterator[str]:
    """Where the refined consensus would have given another verdict, which it is and why."""
    plain, own = sample.assemblies.ranking, sample.consensus.ranking
    if not sample.judged_plain or own.winner == plain.winner:
        return
    favoured = own.winner or next(name for name in own.order if name != plain.winner)
    rival = next(name for name in plain.order if name != favoured)
    errors, rival_errors = sample.consensus.pair(favoured, rival, TAIL).errors
    if errors > rival_errors or not all(sample.assemblies.results[name].stage == PLAIN for name in (favoured, rival)):
        return
    difference = "does single one out" if favoured == plain.order[0] else "ranks them differently"
    yield (
        f"The refined consensus {difference}: in it, {favoured} has {counted(errors, 'error')} "
        f"and {rival} has {rival_errors:,}."
    )
    sites, rival_sites = (sample.consensus.results[name].strand_disagreements or 0 for name in (favoured, rival))
    if sites > rival_sites:
        yield f"The two strands disagree at {counted(sites, 'site')} for {favoured}, and {rival_sites:,} for {rival}."
    habit = "errors that only one strand makes" if sites > rival_sites else "a basecaller's habitual errors"
    yield f"The refined consensus learns and undoes {habit}. Assemblers do not, so the plain consensus decides."


def _beside_the_errors(study: Study, leader: AssemblyScores) -> Iterator[str]:
    if leader.extra_copy_bases:
        yield f"Another {wording.bases(leader.extra_copy_bases)} are extra copies or overlaps, and are not scored."
    if polished := [result for result in study.polished(leader.sample) if result.basecaller == leader.basecaller]:
        after = [f"{r.summary['small_errors']:,} after {r.stage}" for r in sorted(polished, key=small_error_rate)]
        yield f"Small errors once polished: {listed(after)}."


def _q(scores: AssemblyScores) -> str:
    return wording.q_score(scores.small_q_score, scores.small_q_score_low, scores.small_errors)
