"""One answer for the whole study, with samples as the unit."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from poremark.comparison.exceptions import Dissent, dissents, motif_behind_assembly_loss, motif_behind_read_loss
from poremark.comparison.pairs import Outcome, Pair
from poremark.comparison.pooled import PooledComparison
from poremark.formats.results import Summary
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.figures import FITTING_HALF_A_ROW, Dots, Figure, Listing, Matrix, Measure
from poremark.report.findings import ASSEMBLIES, ERRORS_OF, READS, Finding, among_many, cautions_by_sample, decision
from poremark.report.leaderboard import Cell, Column
from poremark.report.missing_results import missing_results
from poremark.report.pair_rows import estimate_cells
from poremark.report.section import Section, Tables
from poremark.report.study import Study
from poremark.report.wording import HEADLINE_TITLES, counted, listed

_DISSENTS_EXPLAINED, _DISSENT_GROUPS = 3, 3
_UNSURE = {
    Outcome.UNDECIDED: ", which may be chance",
    Outcome.EQUIVALENT: ", which is too little to matter",
    Outcome.MIXED: ", but has more bases in large gaps",
}


class _Cause(NamedTuple):
    """The motif at which a basecaller loses a sample and, in an assembly, its errors there."""

    motif: str
    errors: int | None = None


_Explained = list[tuple[Dissent, _Cause | None]]


class Pooled(Section):
    title = "Study"

    def tables(self) -> Tables:
        study = self.study
        return {
            "pooled_assemblies": pd.DataFrame(_pooled_rows(study.pooled(ASSEMBLIES))),
            "pooled_reads": pd.DataFrame(_pooled_rows(study.pooled(READS))),
            "against_the_rest": pd.DataFrame(
                _dissent_row(topic, dissent, cause)
                for (topic, _), own in self._dissents.items()
                for dissent, cause in own
            ),
            "assembly_errors_by_sample": pd.DataFrame(_sample_rows(study)),
        }

    def figures(self) -> list[Figure]:
        headline = HEADLINE_TITLES[self.study.headline]
        guide = (
            "The share of each one's errors that the leader avoids. Bars are 95% intervals, with each sample as one "
            "observation."
        )
        leads = [
            Dots(
                id=f"pooled-{topic.lower()}",
                title=f"Lead of the best in {topic.lower()}, over all samples",
                guide=guide,
                table=f"pooled_{topic.lower()}",
                overall=True,
                rows="rival",
                x=Measure(
                    "fewer_errors", f"Fewer {ERRORS_OF[topic]} with {{leader}}", "share", interval=True, zero=True
                ),
            )
            for topic in (ASSEMBLIES, READS)
        ]
        return [
            *leads,
            Matrix(
                id="assembly-matrix",
                title="Assembly errors in every sample",
                guide="Small errors per Mb, in the assemblies that decide each sample's verdict. Darker is worse.",
                table="assembly_errors_by_sample",
                overall=True,
                wide=len(self.study.samples) > FITTING_HALF_A_ROW,
                needs="sample",
                columns="sample",
                value=Measure("errors_per_mb", "Small errors per Mb", "count"),
                count=Measure("small_errors", "error"),
            ),
            Matrix(
                id="sample-matrix",
                title=f"{headline} in every sample",
                guide="Within a sample, darker is better.",
                table="read_accuracy",
                overall=True,
                wide=len(self.study.samples) > FITTING_HALF_A_ROW,
                needs="sample",
                columns="sample",
                value=Measure("identity", f"{headline}, within the sample", "identity"),
                shade="column",
            ),
            Listing(
                id="against-the-rest",
                title="Samples that go against the rest",
                guide="A motif is named if it holds at least half of the extra errors in an assembly, or stands out "
                "in the reads.",
                table="against_the_rest",
                overall=True,
                wide=True,
                columns=[
                    Measure("sample", "Sample"),
                    Measure("topic", "In"),
                    Measure("winner", "Better here"),
                    Measure("loser", "Worse here"),
                    Measure("winner_errors", "Errors of the better", "count"),
                    Measure("loser_errors", "Errors of the worse", "count"),
                    Measure("beyond_chance", "Beyond chance", "flag"),
                    Measure("motif", "Motif", "sequence"),
                ],
            ),
        ]

    def study_findings(self) -> Iterator[Finding]:
        for topic in (ASSEMBLIES, READS):
            for pooled in self.study.pooled(topic):
                finding = _decision(self.study, topic, pooled)
                finding.sentences += _sentences(self.study, topic, pooled)
                finding.sentences += _about_dissents(pooled, self._dissents[topic, pooled])
                finding.cautions += _left_out(self.study, topic, pooled)
                finding.samples = list(pooled.samples)
                yield finding

    @cached_property
    def _dissents(self) -> dict[tuple[str, PooledComparison], _Explained]:
        return {
            (topic, pooled): [(dissent, _cause(self.study, topic, dissent)) for dissent in dissents(pooled)]
            for topic in (ASSEMBLIES, READS)
            for pooled in self.study.pooled(topic)
        }

    def study_columns(self) -> Iterator[Column]:
        for topic in (ASSEMBLIES, READS):
            for pooled in self.study.pooled(topic)[:1]:
                ranking, note = pooled.ranking, "Errors are relative to the leader's, on the same sequence."
                cells = {ranking.order[0]: Cell("1.00×", 1)} | {pair.second: _relative(pair) for pair in ranking.pairs}
                yield Column(ERRORS_OF[topic].capitalize(), cells, note, ranking)
                wins = Counter(compared.ranking.winner for compared in pooled.samples.values())
                cells = {name: Cell.count(wins[name], f"of {len(pooled.samples)}") for name in ranking.order}
                yield Column(f"Samples won in {topic.lower()}", cells, "A sample is won only by a clear margin.")

    def methods(self, cite: Citations) -> Iterator[str]:
        if not (self.study.pooled(READS) or self.study.pooled(ASSEMBLIES)):
            return
        yield (
            "Basecallers were compared over the samples that they shared, with each sample as one observation: the "
            "ratio of their total errors has a 95% jackknife interval over samples. Where a sign test over samples "
            "favoured one basecaller, it was recommended if the totals agreed, and neither was if they did not."
        )
        if self.study.pooled(READS):
            yield "The read errors of deeper samples were first scaled down to the median sample's amount of sequence."


def _decision(study: Study, topic: str, pooled: PooledComparison) -> Finding:
    """Nothing is recommended that another basecaller beats, even one that has fewer samples."""
    finding, upsets = decision(topic, pooled.ranking), study.upsets(topic, pooled)
    if pooled.disputed:
        finding.headline = "It depends on the sample"
    if upsets and finding.choice:
        winners = listed([upset.ranking.order[0] for upset in upsets], 2)
        finding = Finding(topic, f"{finding.choice} leads here, but loses to {winners}", [])
    return finding


def _sentences(study: Study, topic: str, pooled: PooledComparison) -> Iterator[str]:
    pair = pooled.telling
    if len(pooled.samples) < len(study.samples) or len(pooled.basecallers) < len(study.compared_basecallers):
        shared = "" if len(pooled.samples) == len(study.samples) else f", on {listed(list(pooled.samples))}"
        yield f"This compares {listed(pooled.basecallers)}{shared}."
    yield wording.pooled_lead(pooled, ERRORS_OF[topic]) + "."
    if topic == ASSEMBLIES and pair.units:
        yield _totals(study, pooled, pair)
        counted_in = (study.samples[name].assemblies for name in pooled.counted(pair.first, pair.second))
        yield from wording.strain_sites(sum(assemblies.strain_differences for assemblies in counted_in))
        yield from wording.large_gaps(pair)
    elif pair.units and pooled.disputed:
        yield f"Over all of them, {pair.first} makes {wording.errors_and_yield(pair, pair.second)}."
    elif pair.units:
        change = wording.yield_change(pair)
        yield f"It delivers {change} bases {'as' if change == wording.AS_MANY else 'than'} {pair.second}."
    if pair.outcome == Outcome.BETTER and not pair.fewer_errors.sign and not pair.won_on_yield:
        yield "The samples agree on which is better, but not on how large the gain usually is."
    yield from among_many(pooled.ranking)
    for upset in study.upsets(topic, pooled)[:1]:
        yield f"Where both were tried, {wording.pooled_lead(upset, 'errors')}."


def _totals(study: Study, pooled: PooledComparison, pair: Pair) -> str:
    deciding = [study.samples[name].assemblies.results for name in pooled.counted(pair.first, pair.second)]
    own, other = (" or ".join(sorted({each[name].kind for each in deciding})) for name in (pair.first, pair.second))
    where = f"each sample's {own}" if own == other else f"the {own} of {pair.first} and the {other} of {pair.second}"
    return (
        f"In {wording.bases(pair.bases)}, {pair.first} has {counted(pair.errors[0], 'error')} and {pair.second} "
        f"{wording.number(pair.errors[1])}, counted in {where}."
    )


def _left_out(study: Study, topic: str, pooled: PooledComparison) -> list[str]:
    """A basecaller must not look good because the samples that it did worst on are missing."""
    samples = dict.fromkeys([*study.samples, *(failure.sample for failure in study.failures if failure.sample)])
    reasons = [(name, why) for name in samples for why in missing_results(study, name, topic, pooled.basecallers)]
    pair = pooled.telling
    counted_in = pooled.counted(pair.first, pair.second)
    for name, own in pooled.by_sample(pair.first, pair.second).items():
        if counted_in and name not in counted_in:
            why = f"{pair.first} and {pair.second} have too little in common"
            why = (
                f"{(pair.first, pair.second)[own.more_bases > 0]} delivers almost nothing" if own.won_on_yield else why
            )
            reasons.append((name, f"Errors are not counted, since {why}."))
    return [caution for _, caution in cautions_by_sample(reasons, samples)]


def _cause(study: Study, topic: str, dissent: Dissent) -> _Cause | None:
    sample = study.samples[dissent.sample]
    if topic == READS:
        motif = motif_behind_read_loss(sample, dissent.loser, dissent.winner)
        return _Cause(motif) if motif else None
    excess = motif_behind_assembly_loss(sample, dissent.loser, dissent.winner)
    return _Cause(excess.motif, excess.errors) if excess else None


def _about_dissents(pooled: PooledComparison, explained: _Explained) -> Iterator[str]:
    """The clearest few one by one, and the others by what they have in common."""
    groups: dict[tuple[str, str], list[str]] = {}
    for number, (dissent, cause) in enumerate(explained):
        than = f" than {dissent.loser}" * (len(pooled.basecallers) > 2)
        if number >= _DISSENTS_EXPLAINED:
            why = f", where the errors of {dissent.loser} cluster at {cause.motif}" if cause else ""
            groups.setdefault((f"{dissent.winner} also makes fewer{than}", why), []).append(dissent.sample)
            continue
        why = f"; the errors of {dissent.loser} cluster at {cause.motif}" if cause else ""
        if cause and cause.errors:
            why = f"; {cause.errors:,} of the errors of {dissent.loser} are at {cause.motif} sites"
        counts = f"{dissent.errors[0]:,} against {dissent.errors[1]:,}{_UNSURE.get(dissent.outcome, '')}"
        yield f"In {dissent.sample}, {dissent.winner} makes fewer errors{than}: {counts}{why}."
    for (claim, why), samples in list(groups.items())[:_DISSENT_GROUPS]:
        yield f"{claim} in {listed(samples, 8)}{why}."
    if len(groups) > _DISSENT_GROUPS:
        yield "A table below lists every such sample."


def _dissent_row(topic: str, dissent: Dissent, cause: _Cause | None) -> Summary:
    return {
        "sample": dissent.sample,
        "topic": topic.lower(),
        "winner": dissent.winner,
        "loser": dissent.loser,
        **dict(zip(("winner_errors", "loser_errors"), dissent.errors, strict=True)),
        "beyond_chance": dissent.is_clear,
        "motif": cause.motif if cause else "",
    }


def _relative(pair: Pair) -> Cell:
    """The rival's errors over the leader's."""
    fewer = pair.fewer_errors
    if not fewer.value < 1:
        return Cell(counted(pair.errors[1], "error"), note=f"against {pair.errors[0]:,}") if pair.units else Cell()
    ends = [f"{1 / (1 - end):.2f}" if end < 1 else "∞" for end in (fewer.low, fewer.high) if end is not None]
    return Cell(f"{1 / (1 - fewer.value):.2f}×", 1 / (1 - fewer.value), "–".join(ends))


def _pooled_rows(comparisons: list[PooledComparison]) -> Iterator[Summary]:
    for pooled in comparisons:
        for pair in pooled.ranking.pairs:
            agreement = pooled.agreement(pair.first, pair.second)
            yield {
                "leader": pair.first,
                "basecaller": pair.second,
                "rival": pair.second + f" against {pair.first}" * (len(comparisons) > 1),
                "samples": pair.units,
                "leader_is": pair.outcome.value,
                **estimate_cells(pair.fewer_errors, "fewer_errors"),
                "confidence": 1 - 2 * pair.tail,
                "better_in": len(agreement.better),
                "tied_in": len(agreement.tied),
                "worse_in": len(agreement.worse),
                "compared_bases": pair.bases,
                **dict(zip(("leader_errors", "errors"), pair.errors, strict=True)),
            }


def _sample_rows(study: Study) -> Iterator[Summary]:
    for sample in study.samples.values():
        for name, scores in sample.assemblies.results.items():
            counts = {"scored_bases": scores.scored_bases, "small_errors": scores.small_errors}
            row = {"sample": sample.name, "basecaller": name, "assembly": scores.kind, **counts}
            yield row | {"errors_per_mb": 1e6 * scores.small_error_rate}
