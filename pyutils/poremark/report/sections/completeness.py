"""What the user's own assemblies lack or add: lost replicons, extra sequence and fragments."""

from collections.abc import Iterator

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.formats.summaries import AssemblyScores, GivenAssemblyScores
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.figures import Figure, Listing, Measure
from poremark.report.findings import ASSEMBLIES, BAD, NEUTRAL, Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section, Tables
from poremark.report.study import fields_of, row_of
from poremark.report.wording import counted, every, listed

_TOPIC, _NONE_LOST = "Completeness", "No replicon is lost"
# Less than this is an overlap at the ends of a circle, or a few stray reads.
_NOTABLE_EXTRA = 1000
_DESCRIBED = 4


class Completeness(Section):
    title = ASSEMBLIES

    def tables(self) -> Tables:
        return {"given_assemblies": pd.DataFrame(map(self._row, self.study.of(GivenAssemblyScores)))}

    def figures(self) -> list[Figure]:
        columns = [
            Measure("basecaller", "Basecaller"),
            Measure("stage", "Assembly"),
            Measure("file", "File", "path"),
            Measure("decides", "Decides the verdict", "flag"),
            Measure("small_errors", "Small errors", "count"),
            Measure("changed_genes", "Changed genes", "count"),
            Measure("reference_covered", "Genome covered", "percent"),
            Measure("lost_replicons", "Lost replicons", "prose"),
            Measure("fragmented_replicons", "Fragmented replicons", "count"),
            Measure("unaligned_bases", "Foreign bases", "count"),
            Measure("extra_copy_bases", "Duplicated bases", "count"),
        ]
        guide = (
            "A replicon is lost if less than half of it is there. Foreign bases align nowhere in the reference, and "
            "duplicated ones repeat what is already there."
        )
        table = "given_assemblies"
        return [Listing(id="given", title="Your assemblies", guide=guide, table=table, wide=True, columns=columns)]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        deciding = _deciding(sample)
        faults = {scores.basecaller: found for scores in deciding if (found := list(_faults(scores)))}
        if not faults:
            return
        sentences = [f"The assembly of {name} {listed(found)}." for name, found in list(faults.items())[:_DESCRIBED]]
        if len(faults) > _DESCRIBED:
            sentences.append(f"The table of your assemblies shows the faults of {len(faults) - _DESCRIBED} more.")
        if losing := [scores.basecaller for scores in deciding if _lost(scores)]:
            yield Finding(_TOPIC, f"Replicons are lost with {listed(losing, 3)}", sentences, tone=BAD)
        else:
            yield Finding(_TOPIC, _NONE_LOST, sentences)

    def study_findings(self) -> Iterator[Finding]:
        by_basecaller: dict[str, list[AssemblyScores]] = {}
        for scores in (scores for sample in self.study.samples.values() for scores in _deciding(sample)):
            if any(_faults(scores)):
                by_basecaller.setdefault(scores.basecaller, []).append(scores)
        if not (by_basecaller and self.study.pooled(ASSEMBLIES)):
            return
        faulty = sorted(by_basecaller.values(), key=lambda own: not any(map(_lost, own)))
        sentences = [sentence for own in faulty[:_DESCRIBED] for sentence in _faults_by_sample(own)]
        if others := [own[0].basecaller for own in faulty[_DESCRIBED:]]:
            sentences.append(f"There are also such faults with {listed(others)}.")
        losing = {scores.sample for own in faulty for scores in own if _lost(scores)}
        headline = f"A replicon is lost in {counted(len(losing), 'sample')}" if losing else _NONE_LOST
        affected = {scores.sample for own in faulty for scores in own}
        samples = [name for name in self.study.samples if name in affected]
        yield Finding(_TOPIC, headline, sentences, tone=BAD if losing else NEUTRAL, samples=samples)

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        stated = [(scores, scores.completeness) for scores in _deciding(sample) if scores.completeness]
        lost = {s.basecaller: Cell.count(own.lost_replicons, f"of {own.replicons:,}") for s, own in stated}
        yield Column("Lost replicons", lost, topic=ASSEMBLIES)
        yield Column("Pieces", {s.basecaller: Cell.count(own.pieces) for s, own in stated}, topic=ASSEMBLIES)
        yield Column("Extra bases", {s.basecaller: Cell.count(_extra(s)) for s, _ in stated}, topic=ASSEMBLIES)

    def methods(self, cite: Citations) -> Iterator[str]:
        if given := self.study.of(GivenAssemblyScores):
            yield (
                f"Assemblies from the calls of {every(scores.basecaller for scores in given)} were supplied as files. "
                "A replicon counted as lost if an assembly covered less than half of it."
            )
        if len({(scores.sample, scores.basecaller) for scores in given}) < len(given):
            yield "Of a basecaller's several assemblies, the best kind that every basecaller had was compared."

    def _row(self, scores: GivenAssemblyScores) -> Summary:
        genes, assembled = scores.genes, bool(scores.scored_bases)
        return {
            **row_of(scores, "stage", "file"),
            "decides": self.study.samples[scores.sample].assemblies.results.get(scores.basecaller) == scores,
            **fields_of(scores if assembled else None, "small_errors", "large_gap_bases"),
            "changed_genes": genes.changed if genes and assembled else None,
            "broken_genes": genes.broken if genes and assembled else None,
            "lost_replicons": listed(_lost(scores)) or "none",
            **fields_of(scores.completeness, "fragmented_replicons", "pieces"),
            **fields_of(scores, "reference_covered", "unaligned_bases", "extra_copy_bases"),
        }


def _deciding(sample: SampleComparison) -> list[AssemblyScores]:
    """poremark's own consensus is built in windows on the reference, so its pieces say nothing."""
    return [sample.assemblies.results[name] for name in sample.assemblies.ranking.order if sample.judged_given]


def _lost(scores: AssemblyScores) -> list[str]:
    if not (scores.completeness and scores.completeness.lost_replicons):
        return []
    replicons = scores.table("replicons")
    return [f"{row.contig} ({wording.bases(row.length)})" for row in replicons[replicons["lost"]].itertuples()]


def _extra(scores: AssemblyScores) -> int:
    return scores.unaligned_bases + (scores.extra_copy_bases or 0)


def _faults_by_sample(assemblies: list[AssemblyScores]) -> Iterator[str]:
    """Of one basecaller."""
    name = assemblies[0].basecaller
    if losses := [f"{listed(lost, 2)} in {scores.sample}" for scores in assemblies if (lost := _lost(scores))]:
        yield f"{name} loses {listed(losses)}."
    if split := [s.sample for s in assemblies if s.completeness and s.completeness.fragmented_replicons]:
        yield f"{name} leaves a replicon in pieces in {listed(split)}."
    if extra := [s.sample for s in assemblies if max(s.unaligned_bases, s.extra_copy_bases or 0) >= _NOTABLE_EXTRA]:
        yield f"{name} has extra sequence in {listed(extra)}."


def _faults(scores: AssemblyScores) -> Iterator[str]:
    if lost := _lost(scores):
        yield f"lacks {listed(lost, 3)}"
    if (whole := scores.completeness) and whole.fragmented_replicons:
        yield f"has {counted(whole.replicons - whole.lost_replicons, 'replicon')} in {whole.pieces:,} pieces"
    if scores.unaligned_bases >= _NOTABLE_EXTRA:
        yield f"adds {wording.bases(scores.unaligned_bases)} that the reference does not have"
    if scores.extra_copy_bases and scores.extra_copy_bases >= _NOTABLE_EXTRA:
        yield f"duplicates {wording.bases(scores.extra_copy_bases)}"
