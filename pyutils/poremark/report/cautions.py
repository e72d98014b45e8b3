"""What weakens a sample's conclusions."""

from collections.abc import Iterable, Iterator

import pandas as pd

from poremark.comparison.assembly_errors import shows_another_strain
from poremark.comparison.reads import BY_ERRORS
from poremark.comparison.sample import SampleComparison
from poremark.comparison.trials import TrainedModel
from poremark.formats.results import CONSENSUS
from poremark.formats.summaries import AssemblyScores
from poremark.report.study import Result, Study
from poremark.report.wording import bases, counted, listed, share

_FEW_READS = 100
_THIN_DEPTH = 20
_LOW_COVERAGE = 0.9
_SMALL_GENOME = 50_000
TELLING_CONSENSUS = 10_000
_LOST_PARENTS = (
    "Some reads lack a call while some calls match no read. If a basecaller split reads and its file lost their "
    "parents' names, those reads count as lost: give its BAM instead."
)
_WHOLE_READS = (
    "Some of these calls were scored by an earlier release, so only reads that each aligns about equally far are "
    "compared, and as wholes. Score them again to compare the same stretches."
)


def about_reads(study: Study, sample: SampleComparison) -> Iterator[str]:
    reads, results = sample.reads, study.of("reads", sample=sample.name)
    yield from about_holding_out(sample.trained.values())
    if reads.placed_reads < _FEW_READS:
        yield f"Only {counted(reads.placed_reads, 'read')}: they may not represent the run."
    lost = [f"{name} ({figures.lost_reads:,})" for name, figures in reads.figures.items() if figures.lost_reads]
    if lost and reads.headline != BY_ERRORS:
        counting = (
            "count as identity 0" if reads.headline == "median" else "are left out of the mean, which flatters it"
        )
        yield f"Reads without an aligned call, of {reads.placed_reads:,}: {listed(lost)}. They {counting}."
        if len(lost) == len(results) > 1:
            yield "If a basecaller split reads and its file lost their parents' names, give its BAM instead."
    summaries = [result.summary for result in results]
    if any(summary["missing_reads"] and summary["ignored_calls"] for summary in summaries):
        yield _LOST_PARENTS
    if any(summary.get("reads_added_as_missing") for summary in summaries):
        yield "The calls were scored separately, so identities are recomputed here over the reads of all of them."
    if len(results) > 1 and not reads.reads.has_stretches:
        yield _WHOLE_READS
    if _truth_is_unchecked(study, max(results, key=study.depth)):
        yield (
            "The reads are too shallow to check the reference. If it is from another strain, real differences count "
            "as errors and every identity is too low."
        )


def about_holding_out(models: Iterable[TrainedModel]) -> Iterator[str]:
    for model in models:
        if model.held_out:
            continue
        if model.training and model.training.has_record:
            yield f"{model.name} may have been trained on these reads: no result here shows that they were held out."
        else:
            yield (
                f"{model.name} is a trained model, but no full record of what it saw came with it, so holding out "
                "cannot be checked. If it saw these reads or this genome, it looks better than it is."
            )


def _truth_is_unchecked(study: Study, reads: Result) -> bool:
    own = study.simulated_samples + [sample for truth in study.of("truth") for sample in truth.summary["samples"]]
    checked = any(result.summary["scored_bases"] >= TELLING_CONSENSUS for result in study.assemblies(reads.sample))
    return reads.sample not in own and not checked and study.depth(reads) < _THIN_DEPTH


def about_assemblies(study: Study, sample: SampleComparison, suspects: pd.DataFrame) -> Iterator[str]:
    depths = [study.depth(result) for result in study.of("reads", sample=sample.name)]
    if depths and max(depths) < _THIN_DEPTH:
        depth = f"{max(depths):.1f}" if max(depths) >= 0.1 else "under 0.1"
        yield f"Thin depth: {depth}× on average over the tested genome, where a consensus needs {_THIN_DEPTH}× or more."
    order = sample.assemblies.ranking.order
    if not order:
        return
    yield from about_holding_out(model for name, model in sample.trained.items() if name in order)
    built = study.of("assembly", sample=sample.name, stage=CONSENSUS)
    if empty := [result.basecaller for result in built if not result.summary["scored_bases"]]:
        yield f"No consensus could be built from {listed(empty)}."
    leader = sample.consensus.results[order[0]]
    if leader.reference_covered < _LOW_COVERAGE:
        covered = share(leader.reference_covered)
        yield f"The consensus of {leader.basecaller} covers {covered} of the tested genome; the rest is not scored."
    elif leader.scored_bases < _SMALL_GENOME:
        yield f"Only {bases(leader.scored_bases)} of genome were scored."
    if gaps := leader.errors - leader.small_errors:
        yield f"Q leaves out {bases(gaps)} of large gaps or unaligned sequence in the consensus of {leader.basecaller}."
    own = suspects[suspects["sample"] == sample.name] if len(suspects) else suspects
    yield from _about_truth(leader, len(order) > 1, own)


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
            f"Suspect truth: every basecaller shares {counted(stronger, 'error')} outside homopolymers and Dcm sites, "
            "where the reference may be wrong."
        )
