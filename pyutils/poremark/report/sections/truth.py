"""The genomes that every score is relative to, and signs that they are wrong."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from poremark.comparison.assembly_errors import shows_another_strain
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.formats.step_summaries import AssembledTruth, DepthTrials
from poremark.formats.summaries import AssemblyScores, ReadScores, ReferenceFacts, Selection
from poremark.formats.truth import TRUTH_SOURCES
from poremark.report.citations import Citations
from poremark.report.error_sites import DETAIL, SITE, placed_errors
from poremark.report.figures import Figure, Listing, Measure
from poremark.report.findings import ASSEMBLIES, READS
from poremark.report.section import Section, Tables
from poremark.report.sections.assemblies import TELLING_CONSENSUS, THIN_DEPTH
from poremark.report.study import Study, fields_of, joined, natural_order
from poremark.report.wording import counted, every

_GENOME_FIELDS = ("contigs", "circular_contigs", "bases", "longest", "n50")
# Basecallers tend to make these errors alike, so agreeing on one says little about the truth.
_SYSTEMATIC_CLASSES = ("dcm", "homopolymer_deletion", "homopolymer_insertion")


class Truth(Section):
    title = "Inputs"

    def tables(self) -> Tables:
        return {"truth": pd.DataFrame(_truths(self.study)), "suspect_truth": joined(self._suspects.values())}

    def figures(self) -> list[Figure]:
        return [
            Listing(
                id="truth",
                title="The truth",
                guide="Every score is relative to these genomes. Their errors, and any difference from the sequenced "
                "strain, count against the calls.",
                table="truth",
                overall=True,
                wide=True,
                columns=[
                    Measure("sample", "Sample"),
                    Measure("source", "Source"),
                    Measure("bases", "Bases", "count"),
                    Measure("contigs", "Contigs", "count"),
                    Measure("circular_contigs", "Circular", "count"),
                    Measure("longest", "Longest", "count"),
                    Measure("n50", "N50", "count"),
                ],
            ),
            Listing(
                id="suspect-truth",
                title="Possible errors in the truth",
                guide="Every basecaller disagrees with the reference alike here. That is weak evidence in a "
                "homopolymer or Dcm site, or between a model and its parent.",
                table="suspect_truth",
                wide=True,
                most_rows=200,
                columns=[
                    Measure("contig", "Contig"),
                    Measure("position", "Position", "count"),
                    Measure("kind", "Kind"),
                    Measure("bases", "Bases", "count"),
                    Measure("context", "Reference", "sequence"),
                    Measure("alt", "Called", "sequence"),
                    Measure("error_class", "Class"),
                    Measure("evidence", "Evidence"),
                ],
            ),
        ]

    def cautions(self, sample: SampleComparison, topic: str) -> Iterator[str]:
        if topic == READS and self._is_unchecked(sample.name):
            yield (
                "The reads are too shallow to check the reference. If it is from another strain, real differences "
                "count as errors and every identity is too low."
            )
        if topic == ASSEMBLIES and sample.has_trusted_truth and (order := sample.assemblies.ranking.order):
            leader = next(scores for scores in self.study.featured(sample.name) if scores.basecaller == order[0])
            yield from _about_truth(leader, len(order) > 1, self._suspects[sample.name])

    def methods(self, cite: Citations) -> Iterator[str]:
        for truth in self.study.of(AssembledTruth):
            tool = f"{truth.assembler} {truth.version}{cite(truth.assembler)}"
            yield f"The reference for {every(truth.samples)} was assembled with {tool}."

    @cached_property
    def _suspects(self) -> dict[str, pd.DataFrame]:
        return {name: _shared_errors(sample, self.study.featured(name)) for name, sample in self.study.samples.items()}

    def _is_unchecked(self, sample: str) -> bool:
        study = self.study
        own = study.simulated_samples + [name for truth in study.of(AssembledTruth) for name in truth.samples]
        own += [scores.sample for scores in study.of(ReadScores, sample) if not scores.reference.is_trusted]
        checked = any(scores.scored_bases >= TELLING_CONSENSUS for scores in study.featured(sample))
        return (
            sample not in own
            and not checked
            and max(map(study.depth, study.of(ReadScores, sample)), default=THIN_DEPTH) < THIN_DEPTH
        )


def _truths(study: Study) -> Iterator[Summary]:
    assembled = {sample: truth for truth in study.of(AssembledTruth) for sample in truth.samples}
    scored = (r for r in study.results if isinstance(r, ReadScores | AssemblyScores | DepthTrials | Selection))
    # Reads are selected on the first version of a truth that is built from them, and scored on the last.
    references = {r.sample: r.reference for r in sorted(scored, key=lambda r: not isinstance(r, Selection))}
    for sample in sorted(references.keys() | assembled.keys(), key=natural_order):
        reference, made = references.get(sample), assembled.get(sample)
        yield {
            "sample": sample,
            "source": f"assembled with {made.assembler} {made.version}" if made else _source(references[sample]),
            **fields_of(reference or made, *_GENOME_FIELDS),
            **fields_of(reference, "sha256", "truth"),
        }


def _source(reference: ReferenceFacts) -> str:
    return reference.file if reference.is_trusted else TRUTH_SOURCES[reference.truth]


def _shared_errors(sample: SampleComparison, built: list[AssemblyScores]) -> pd.DataFrame:
    """Errors that the consensus of every basecaller has, if there are two or more. Stronger evidence is first."""
    if len(built) < 2 or not sample.has_trusted_truth:
        return pd.DataFrame()
    shared = _numbered(built[0])
    for other in built[1:]:
        if len(shared):
            shared = shared.merge(_numbered(other)[[*SITE, "copy"]])
    # A trained model inherits its parent's habits, so it is no second witness.
    independent = [scores for scores in built if scores.basecaller not in sample.trained]
    weak = shared["error_class"].isin(_SYSTEMATIC_CLASSES) | (len(independent) < 2)
    evidence = weak.map({True: "weak", False: "stronger"})
    shared = shared.assign(sample=sample.name, basecallers=len(built), evidence=evidence)
    return shared.sort_values("evidence", kind="stable")[["sample", *SITE, *DETAIL, "basecallers", "evidence"]]


def _numbered(scores: AssemblyScores) -> pd.DataFrame:
    """An insertion of two like bases is two errors at one site; `copy` keeps them distinct."""
    errors = placed_errors(scores)
    return errors.assign(copy=errors.groupby(SITE, sort=False).cumcount())


def _about_truth(leader: AssemblyScores, has_rivals: bool, suspects: pd.DataFrame) -> Iterator[str]:
    substitutions = leader.small_errors_by_class["substitution"]
    if has_rivals:
        substitutions = int((suspects["error_class"] == "substitution").sum()) if len(suspects) else 0
    if shows_another_strain(substitutions, leader.scored_bases):
        yield (
            f"{substitutions:,} substitutions lie outside Dcm sites{' in every consensus' * has_rivals}. "
            "If the reference is from another strain, these are real differences and not errors."
        )
    elif len(suspects) and (stronger := int((suspects["evidence"] != "weak").sum())):
        yield (
            f"Every basecaller shares {counted(stronger, 'error')} outside homopolymers and Dcm sites, "
            "so the reference may be wrong there."
        )
