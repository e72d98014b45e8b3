"""Which basecaller to use for assemblies."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.assemblies import AssemblyComparison
from poremark.comparison.genes import false_snps
from poremark.comparison.pairs import Pair
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import CONSENSUS, PLAIN, Summary
from poremark.formats.summaries import AssemblyScores, GivenAssemblyScores, ReadScores
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.error_sites import SAME_ASSEMBLY, SITES
from poremark.report.figures import Bars, Curves, Dots, Figure, Link, Measure
from poremark.report.findings import ASSEMBLIES, Finding, among_many, decision
from poremark.report.leaderboard import Cell, Column
from poremark.report.missing_results import failed_assemblies, missing_results
from poremark.report.pair_rows import gain_cells, paired_row
from poremark.report.section import Section, Tables
from poremark.report.study import Study, row_of, with_intervals
from poremark.report.wording import counted, every, listed, percent, share
from poremark.scoring.statistics import TAIL, Estimate

# A consensus needs this depth, and must be this long to say anything about the reference or the errors.
THIN_DEPTH, TELLING_CONSENSUS = 20, 10_000
_NOTABLE_BASES = 500
_LOW_COVERAGE = 0.9
_SMALL_GENOME = 50_000


class Assemblies(Section):
    title = ASSEMBLIES

    def tables(self) -> Tables:
        study = self.study
        return {
            "consensus_accuracy": pd.DataFrame(
                accuracy_row(study, scores) for scores in study.featured() if scores.reference.is_trusted
            ),
            "plain_consensus": pd.DataFrame(
                row_of(scores, "scored_bases", "small_errors", "strand_disagreements")
                | {"assembly": scores.kind, "errors_per_mb": 1e6 * scores.small_error_rate}
                for scores in study.assemblies(stage=PLAIN)
            ),
            "false_snps": pd.DataFrame(
                row_of(scores) | {"assembly": scores.kind, "false_snps": false_snps(scores)}
                for sample in study.samples.values()
                for scores in sample.assemblies.results.values()
            ),
            "paired_consensus": pd.DataFrame(
                paired_row(name, pair, gain_cells(pair, "fewer_errors_per_mb", "windows", 1e6))
                | {"stage": sample.assemblies.results[pair.second].stage}
                | dict(zip(("leader_large_gap_bases", "large_gap_bases"), pair.large_gap_bases, strict=True))
                for name, sample in study.samples.items()
                for pair in sample.assemblies.ranking.pairs
            ),
        }

    def figures(self) -> list[Figure]:
        kinds = "assembly" if self.study.of(GivenAssemblyScores) else "refined consensus"
        return [
            Dots(
                id="consensus-accuracy",
                title="Assembly accuracy",
                guide="Q50 is one small error in 100 kb, and Q60 one in 1 Mb. Bars are 95% intervals. A triangle has "
                "no error, and is drawn as if it had half of one.",
                table="consensus_accuracy",
                x=Measure("small_q_score", f"Q of the {kinds}", "q", interval=True),
            ),
            Dots(
                id="paired-consensus",
                title="Lead of the best, on the same bases",
                guide="Extra errors where both cover the genome, in the assemblies that decide the verdict. "
                "Where a bar "
                "reaches zero, the leader is not shown to be better.",
                table="paired_consensus",
                x=Measure("fewer_errors_per_mb", "More errors per Mb than {leader}", "count", interval=True, zero=True),
            ),
            Bars(
                id="plain-consensus",
                title="Errors in a plain consensus",
                guide="Every read votes alike here, as in the assemblers that labs run. It decides the verdict, unless "
                "your own assemblies do.",
                table="plain_consensus",
                x=Measure("errors_per_mb", "Small errors per Mb", "count"),
                link=Link(SITES, SAME_ASSEMBLY),
            ),
            Bars(
                id="strand-disagreements",
                title="Sites where the strands disagree",
                guide="Reads of one strand go wrong alike here, often at a modified base. Assemblers get many of "
                "these sites wrong.",
                table="plain_consensus",
                x=Measure("strand_disagreements", "Sites", "count"),
            ),
            Bars(
                id="false-substitutions",
                title="False SNPs",
                guide="Substituted bases in the assemblies that decide the verdict. Outbreak work needs few or none.",
                table="false_snps",
                x=Measure("false_snps", "False SNPs", "count"),
                link=Link(SITES, SAME_ASSEMBLY, {"kind": "substitution"}),
            ),
            Curves(
                id="consensus-release",
                title="Assembly accuracy by release date",
                guide="A rise from left to right means that newer releases are better. A triangle has no error.",
                table="consensus_accuracy",
                points=True,
                x=Measure("release_date", "Release date", "date"),
                y=Measure("small_q_score", f"Q of the {kinds}", "q", interval=True),
            ),
        ]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        if _attempted(self.study, sample):
            finding = _verdict(self.study, sample)
            finding.cautions = list(_cautions(self.study, sample))
            yield finding

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        ranking, column = sample.assemblies.ranking, partial(Column, topic=ASSEMBLIES)
        if not sample.has_trusted_truth:
            cells = {name: _plain_errors(scores) for name, scores in sample.assemblies.results.items()}
            yield column("Errors at settled sites", cells, "These are lower bounds.", ranking)
            return
        if sample.judged_plain:
            cells = {name: _plain_errors(scores) for name, scores in sample.assemblies.results.items()}
            note = "Q and the counts beside it are of the refined consensus, before polishing."
            yield column("Plain consensus errors", cells, note, ranking)

        def each(cell: Callable[[AssemblyScores], Cell]) -> dict[str, Cell]:
            return {scores.basecaller: cell(scores) for scores in self.study.featured(sample.name)}

        title = "Assembly Q" if sample.judged_given else "Consensus Q"
        note = f"Small errors and Q leave out large gaps: those of {LARGE_GAP} bases or more, and stray sequence."
        yield column(title, each(_q_cell), note, None if sample.judged_plain else ranking)
        yield column("Small errors", each(lambda s: Cell.count(s.small_errors, f"in {wording.bases(s.scored_bases)}")))
        yield column("Bases in large gaps", each(lambda s: Cell.count(s.large_gap_bases)))
        yield column("Genome covered", each(lambda s: Cell(percent(s.reference_covered, 1), s.reference_covered)))
        yield column(
            "Median of 10 kb pieces", each(lambda s: Cell.identity(Estimate(s.median_identity or math.nan), 3))
        )

    def methods(self, cite: Citations) -> Iterator[str]:
        study = self.study
        if not (study.assemblies(stage=None) or study.featured()):
            return
        if "windows" in study.setting("consensus") and study.assemblies():
            yield (
                "Consensus sequences were built from read sequence alone, in windows placed on the reference, by "
                f"partial-order alignment{cite('abpoa')} and refinement under a pair hidden Markov model (depth "
                f"at least {every(study.setting('consensus_min_depth'))}, using at most "
                f"{every(study.setting('consensus_max_depth'))} reads)."
            )
        if study.assemblies(stage=PLAIN):
            yield "A plain consensus, in which every read votes alike, was built from the same windows."
        if "wick" in study.setting("consensus") and study.assemblies():
            yield (
                f"Consensus sequences were built after Wick et al.{cite('wick')}, from "
                f"{every(study.setting('wick_repeats'))} shuffled repeats of read tiling and Racon{cite('racon')}."
            )
        yield (
            f"Assemblies were aligned to the reference with minimap2{cite('minimap2')} and their errors classed "
            f"as by Wick et al.{cite('wick')}. Consensus Q counts substitutions and gaps under {LARGE_GAP} bases "
            f"over the covered reference, with a 95% gamma interval{cite('intervals')} that treats neighbouring "
            "errors as one event."
        )


def accuracy_row(study: Study, scores: AssemblyScores) -> Summary:
    return {
        **row_of(scores, "stage", "scored_bases", "small_errors", "substitutions", *with_intervals("small_q_score")),
        "error_free": not scores.small_errors,
        "large_gap_bases": scores.large_gap_bases,
        "median_piece_identity": scores.median_identity,
        "reference_covered": scores.reference_covered,
        "release_date": study.release_dates.get(scores.basecaller),
        "assembly": scores.kind,
    }


def _plain_errors(scores: AssemblyScores) -> Cell:
    sites = scores.strand_disagreements
    return Cell.count(scores.small_errors, "" if sites is None else f"strands differ at {sites:,}")


def _q_cell(scores: AssemblyScores) -> Cell:
    if not scores.small_errors:
        return Cell("no error", 0, _q(scores))
    return Cell(_q(scores), -scores.small_error_rate, f"{scores.small_q_score_low:.1f}–{scores.small_q_score_high:.1f}")


def _attempted(study: Study, sample: SampleComparison) -> list[AssemblyScores]:
    """The user's assemblies and poremark's consensuses, even if they are empty."""
    built = (scores for scores in study.of(AssemblyScores, sample.name) if scores.stage == CONSENSUS)
    return [*study.of(GivenAssemblyScores, sample.name), *built]


def _leader(study: Study, sample: SampleComparison) -> AssemblyScores:
    return next(s for s in study.featured(sample.name) if s.basecaller == sample.assemblies.ranking.order[0])


def _verdict(study: Study, sample: SampleComparison) -> Finding:
    ranking = sample.assemblies.ranking
    if not ranking.order:
        given = study.of(GivenAssemblyScores, sample.name)
        headline = "No assembly aligns to the reference" if given else "Too few reads for a consensus"
        return Finding(ASSEMBLIES, headline, ["No stretch of the genome was scored."])
    leader = _leader(study, sample)
    if ranking.pairs:
        finding = decision(ASSEMBLIES, ranking)
        finding.sentences = [
            *compared_assemblies(sample.assemblies, ranking.closest),
            *among_many(ranking),
            *([_level(sample, leader), *_other_ranking(sample)] if sample.has_trusted_truth else []),
        ]
        finding.headline += _worst_gaps(ranking.closest) * (not finding.choice)
        if (pair := ranking.closest).bases:
            finding.gist = (
                f"{counted(pair.errors[0], 'error')} with {pair.first}, {pair.errors[1]:,} with {pair.second}"
            )
    else:
        finding = _alone(sample, leader) if sample.has_trusted_truth else _alone_on_own_truth(sample)
    finding.sentences += _beside_the_errors(study, leader)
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


def _alone_on_own_truth(sample: SampleComparison) -> Finding:
    """Only what the reads themselves show to be wrong or doubtful."""
    ((name, scores),) = sample.assemblies.results.items()
    errors, where = counted(scores.small_errors, "error"), wording.bases(scores.scored_bases)
    sentences = [f"The reads refute its {scores.kind} in {counted(scores.small_errors, 'base')} of {where}."]
    if sample.truth:
        sentences.append(f"They leave {counted(sample.truth.unsettled_sites, 'site')} unsettled.")
    headline = (
        f"{name} makes at least {errors}" if scores.small_errors else f"These reads cannot show how good {name} is"
    )
    return Finding(ASSEMBLIES, headline, sentences)


def compared_assemblies(assemblies: AssemblyComparison, pair: Pair) -> list[str]:
    kinds = [assemblies.results[name].kind for name in (pair.first, pair.second)]
    first, second = (
        f"the {kinds[0]} of {pair.first}",
        f"{'that' if kinds[0] == kinds[1] else 'the ' + kinds[1]} of {pair.second}",
    )
    if pair.won_on_yield or not pair.bases:
        amounts = listed([wording.bases(bases) for bases in pair.delivered])
        return [f"There is too little in common to compare: {first} and {second} cover {amounts}."]
    is_trusted = assemblies.results[pair.first].reference.is_trusted
    where = f"Over the {wording.bases(pair.bases)} that both cover" + " and the reads settle" * (not is_trusted)
    if pair.open_errors and not pair.fewer_errors.sign:
        sentences = [f"{where}, {first} has {counted(pair.errors[0], 'error')}, and {second} {pair.errors[1]:,}."]
    elif any(pair.errors):
        counts = f"{pair.errors[0]:,} against {pair.errors[1]:,}"
        sentences = [f"{where}, {first} has {wording.error_change(pair)} than {second}: {counts}."]
    else:
        sentences = [
            f"{where}, neither {first} nor {second} has an error{' that the reads can show' * (not is_trusted)}."
        ]
    return [*sentences, *_beside_the_pair(pair, assemblies.strain_differences)]


def _beside_the_pair(pair: Pair, strain_differences: int) -> Iterator[str]:
    names = pair.first, pair.second
    yield from wording.strain_sites(strain_differences)
    if pair.open_errors:
        bases = counted(pair.open_errors, "more base")
        yield f"They may differ in {bases} where either could be wrong, and the verdict allows for both."
    yield from wording.large_gaps(pair)
    if (lacking := abs(pair.delivered[0] - pair.delivered[1])) >= _NOTABLE_BASES:
        yield f"{names[pair.more_bases > 0]} covers {wording.bases(lacking)} less of the reference."


def _level(sample: SampleComparison, scores: AssemblyScores) -> str:
    whose = "The refined consensus" if sample.judged_plain else f"The whole {scores.kind}"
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
    if isinstance(leader, GivenAssemblyScores):
        return
    if leader.extra_copy_bases:
        yield f"Another {wording.bases(leader.extra_copy_bases)} are extra copies or overlaps, and are not scored."
    if polished := [scores for scores in study.polished(leader.sample) if scores.basecaller == leader.basecaller]:
        polished.sort(key=lambda scores: scores.small_error_rate)
        yield (
            "Polishing leaves it with these small errors: "
            f"{listed([f'{s.small_errors:,} after {s.stage}' for s in polished])}."
        )


def _q(scores: AssemblyScores) -> str:
    return wording.q_score(scores.small_q_score, scores.small_q_score_low, scores.small_errors)


def _cautions(study: Study, sample: SampleComparison) -> Iterator[str]:
    depths = [study.depth(scores) for scores in study.of(ReadScores, sample.name)]
    if depths and max(depths) < THIN_DEPTH and not sample.judged_given:
        depth = f"{max(depths):.1f}" if max(depths) >= 0.1 else "under 0.1"
        yield f"Thin depth: {depth}× on average over the tested genome, where a consensus needs {THIN_DEPTH}× or more."
    if not sample.assemblies.ranking.order:
        return
    yield from _left_out(study, sample)
    leader = _leader(study, sample)
    if leader.reference_covered < _LOW_COVERAGE:
        covered = share(leader.reference_covered)
        yield f"The {leader.kind} of {leader.basecaller} covers {covered} of the tested genome; the rest is not scored."
    elif leader.scored_bases < _SMALL_GENOME:
        yield f"Only {wording.bases(leader.scored_bases)} of genome were scored."
    if leader.large_gap_bases and sample.has_trusted_truth:
        gaps = wording.bases(leader.large_gap_bases)
        yield f"Q leaves out {gaps} of large gaps or unaligned sequence in the {leader.kind} of {leader.basecaller}."


def _left_out(study: Study, sample: SampleComparison) -> Iterator[str]:
    """The assemblies that take no part in the verdict, and why."""
    given, ranked = study.of(GivenAssemblyScores, sample.name), sample.assemblies.results
    yield from missing_results(study, sample.name, ASSEMBLIES, study.compared_basecallers)
    if not sample.judged_given:
        if any(scores.scored_bases for scores in given):
            yield "Only one basecaller has a usable assembly of yours, so poremark's own consensus decides."
        return
    with_assembly = {*(scores.basecaller for scores in given), *failed_assemblies(study, sample.name)}
    if called := {*sample.reads.figures, *sample.built.results} - with_assembly:
        yield f"This verdict leaves out {listed(sorted(called))}, for which no assembly was given."
    if len({scores.stage for scores in ranked.values()}) > 1:
        yield "The assemblies were made in different ways, so the difference may lie in that and not in the calls."
