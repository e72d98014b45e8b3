"""One answer for the whole study, with samples as the unit."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from poremark.comparison.exceptions import motif_behind_assembly_loss, motif_behind_read_loss
from poremark.comparison.pairs import Outcome, Pair
from poremark.comparison.pooled import PooledComparison
from poremark.formats.results import Summary
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.figures import Dots, Figure, Matrix, Measure
from poremark.report.findings import ASSEMBLIES, ERRORS_OF, READS, Finding, among_many, decision, depends_on_sample
from poremark.report.leaderboard import Cell, Column
from poremark.report.pair_rows import estimate_cells
from poremark.report.section import Section, Tables
from poremark.report.study import Study
from poremark.report.wording import HEADLINE_TITLES, counted, listed

_EXCEPTIONS_EXPLAINED, _FITTING_HALF_A_ROW = 3, 5


class Pooled(Section):
    title = "Study"

    def tables(self) -> Tables:
        study = self.study
        return {
            "pooled_assemblies": pd.DataFrame(_pooled_rows(study.pooled(ASSEMBLIES))),
            "pooled_reads": pd.DataFrame(_pooled_rows(study.pooled(READS))),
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
                guide="Small errors per Mb, in the assemblies that decide each sample's verdict. Darker is more.",
                table="assembly_errors_by_sample",
                overall=True,
                wide=len(self.study.samples) > _FITTING_HALF_A_ROW,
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
                wide=len(self.study.samples) > _FITTING_HALF_A_ROW,
                needs="sample",
                columns="sample",
                value=Measure("identity", f"{headline}, within the sample", "identity"),
                shade="column",
            ),
        ]

    def study_findings(self) -> Iterator[Finding]:
        for topic in (ASSEMBLIES, READS):
            for pooled in self.study.pooled(topic):
                finding = decision(topic, pooled.ranking)
                if depends_on_sample(pooled):
                    finding.headline = "It depends on the sample"
                finding.sentences = list(_sentences(self.study, topic, pooled))
                yield finding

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
            "ratio of their total errors has a 95% jackknife interval over samples."
        )
        if self.study.pooled(READS):
            yield "Read errors were first scaled to the same amount of sequence in every sample."


def _sentences(study: Study, topic: str, pooled: PooledComparison) -> Iterator[str]:
    pair = pooled.ranking.closest
    yield wording.pooled_lead(pair, len(pooled.agreement(pair.first, pair.second).better), ERRORS_OF[topic]) + "."
    if topic == ASSEMBLIES and pair.units:
        kinds = {
            study.samples[name].assemblies.results[pair.first].kind for name in pooled.counted(pair.first, pair.second)
        }
        yield (
            f"The totals are {pair.errors[0]:,} against {pair.errors[1]:,} in {wording.bases(pair.bases)}, counted in "
            f"each sample's {' or '.join(sorted(kinds))}."
        )
    elif pair.units:
        yield f"It delivers {wording.yield_change(pair)} bases."
    if pair.outcome == Outcome.BETTER and not pair.fewer_errors.sign and not pair.won_on_yield:
        yield "Every sample shows this on its own, but they are too few to say how large the gain usually is."
    yield from among_many(pooled.ranking)
    yield from _exceptions(study, topic, pooled)
    if len(pooled.samples) < len(study.samples) or len(pooled.basecallers) < len(study.compared_basecallers):
        shared = listed(list(pooled.samples))
        yield f"This compares only {listed(pooled.basecallers)}, on the samples that they share: {shared}."


def _exceptions(study: Study, topic: str, pooled: PooledComparison) -> Iterator[str]:
    """The samples in which the leader makes more errors than its nearest rival, the worst first."""
    leader, rival = pooled.ranking.closest.first, pooled.ranking.closest.second
    pairs = pooled.by_sample(leader, rival)
    against = sorted(pooled.agreement(leader, rival).worse, key=lambda name: _excess(pairs[name]), reverse=True)
    for name in against[:_EXCEPTIONS_EXPLAINED]:
        pair, sample, cause = pairs[name], study.samples[name], ""
        if topic == READS and (motif := motif_behind_read_loss(sample, leader, rival)):
            cause = f"; the errors of {leader} cluster at {motif}"
        if topic == ASSEMBLIES and (excess := motif_behind_assembly_loss(sample, leader, rival)):
            cause = f"; {excess.errors:,} of the errors of {leader} are at {excess.motif} sites"
        chance = ", which may be chance" * (pair.outcome != Outcome.WORSE)
        yield f"In {name}, {rival} makes fewer errors: {pair.errors[1]:,} against {pair.errors[0]:,}{chance}{cause}."
    if others := against[_EXCEPTIONS_EXPLAINED:]:
        yield f"{rival} also makes fewer in {listed(others, 8)}."


def _excess(pair: Pair) -> tuple[bool, int]:
    return pair.outcome == Outcome.WORSE, pair.errors[0] - pair.errors[1]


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
