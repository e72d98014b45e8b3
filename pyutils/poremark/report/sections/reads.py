"""Which basecaller to use for reads."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from poremark.alignment.aligner import READ_PRESET
from poremark.comparison.pairs import Pair
from poremark.comparison.reads import BY_ERRORS, ReadComparison
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.formats.summaries import DuplexScores, ReadScores
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.distributions import distributions
from poremark.report.figures import Bars, Curves, Dots, Figure, Listing, Lookup, Measure, Ridges
from poremark.report.findings import READS, Finding, among_many, decision
from poremark.report.leaderboard import Cell, Column
from poremark.report.pair_rows import gain_cells, paired_row
from poremark.report.section import Section, Tables
from poremark.report.study import Study, fields_of, row_of, with_intervals
from poremark.report.wording import HEADLINE_TITLES, counted, every, listed

_MEASURES = {BY_ERRORS: "read accuracy", "median": "median identity", "mean": "mean accuracy"}
_FEW_READS = 100
_LOST_PARENTS = (
    "Some reads lack a call while some calls match no read. If a basecaller split reads and its file lost their "
    "parents' names, those reads count as lost: give its BAM instead."
)
_WHOLE_READS = (
    "Some of these calls were scored by an earlier release, so only reads that each aligns about equally far are "
    "compared, and as wholes. Score them again to compare the same stretches."
)


class Reads(Section):
    title = READS

    def tables(self) -> Tables:
        study = self.study
        return {
            "read_accuracy": pd.DataFrame(_simplex_row(study, scores) for scores in study.of(ReadScores)),
            "duplex_accuracy": pd.DataFrame(_duplex_row(study, scores) for scores in study.of(DuplexScores)),
            "paired_reads": pd.DataFrame(
                paired_row(name, pair, gain_cells(pair, "identity_lead", "reads"))
                for name, sample in study.samples.items()
                for pair in sample.reads.ranking.pairs
            ),
            **distributions(study),
        }

    def figures(self) -> list[Figure]:
        headline = HEADLINE_TITLES[self.study.headline]
        duplex_measure = HEADLINE_TITLES["mean" if self.study.headline == "mean" else "median"]
        return [
            Dots(
                id="read-accuracy",
                title="Read accuracy",
                guide="Further right is better. Bars are 95% intervals; they can overlap even where the paired "
                "comparison finds a winner.",
                table="read_accuracy",
                x=Measure("identity", headline, "identity", interval=True),
            ),
            Dots(
                id="paired-reads",
                title="Lead of the best, on the same stretches",
                guide="The share of each one's errors that the leader avoids. Where a bar reaches zero, the leader is"
                " not shown to be better.",
                table="paired_reads",
                x=Measure("fewer_errors", "Fewer errors with {leader}", "share", interval=True, zero=True),
            ),
            Bars(
                id="delivered",
                title="Bases delivered",
                guide="The reference bases that each one's reads align to. Filtering, trimming and garbled stretches "
                "lower it; adapters do not raise it.",
                table="read_accuracy",
                needs="basecaller",
                x=Measure("delivered_bases", "Aligned bases", "amount"),
            ),
            Ridges(
                id="identity-distribution",
                title="Identity of every read",
                guide="Taller means more reads. Reads that score 0 are not drawn, and the axis cuts off the rarest "
                "0.5% at each end.",
                table="identity_distribution",
                x=Measure("start", "Read identity", "scaled"),
                y=Measure("reads", "reads", "count"),
            ),
            Ridges(
                id="read-lengths",
                title="Read lengths",
                guide="Taller means more reads. The tick is the N50: half of all bases are in reads at least that "
                "long.",
                table="read_lengths",
                x=Measure("start", "Read length, in bases", "amount", log=True),
                y=Measure("reads", "reads", "count"),
                tick=Lookup("read_yield", "n50", "N50"),
            ),
            Listing(
                id="duplex",
                title="Duplex calls",
                guide="These are other reads than the simplex calls, so they are never ranked with them. The rate is "
                "Dorado's.",
                table="duplex_accuracy",
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("reads", "Reads", "count"),
                    Measure("identity", duplex_measure, "identity"),
                    Measure("identity_low", "95% from", "identity"),
                    Measure("identity_high", "to", "identity"),
                    Measure("duplex_rate", "Duplex rate", "percent"),
                ],
            ),
            Curves(
                id="read-release",
                title="Read accuracy by release date",
                guide="A rise from left to right means that newer releases are better.",
                table="read_accuracy",
                needs="basecaller",
                points=True,
                x=Measure("release_date", "Release date", "date"),
                y=Measure("identity", headline, "identity", interval=True),
            ),
        ]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        reads, ranking = sample.reads, sample.reads.ranking
        if not ranking.order:
            return
        if not reads.placed_reads:
            advice = "Check the reference, and the model's chemistry."
            finding = Finding(READS, "No read aligns to the reference", [advice])
        elif not ranking.pairs:
            finding = _alone(reads, ranking.order[0])
        else:
            finding = decision(READS, ranking)
            finding.sentences = [*compared_reads(reads, ranking.closest), *among_many(ranking)]
        finding.cautions = list(_cautions(reads, self.study.of(ReadScores, sample.name)))
        yield finding

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        reads, figures = sample.reads, sample.reads.figures.items()
        shared = {BY_ERRORS: "Read accuracy is on the stretches that every basecaller aligns."}
        levels = {name: Cell.identity(own.level) for name, own in figures}
        yield Column(HEADLINE_TITLES[reads.headline], levels, shared.get(reads.headline, ""), reads.ranking)
        placed = "Accuracy, identity and bases leave out reads that no basecaller places."
        yield Column("Bases delivered", {name: _delivered(reads, name) for name in reads.figures}, placed)
        other = BY_ERRORS if reads.headline == "median" else "median"
        levels = {name: Cell.identity(own.accuracy if other == BY_ERRORS else own.median) for name, own in figures}
        yield Column(HEADLINE_TITLES[other], levels, shared.get(other, ""))
        yield Column("Read N50", {name: Cell.count(scores.n50) for name, scores in reads.reads.results.items()})

    def summary_rows(self) -> Iterator[Summary]:
        """These leave out the reads that no basecaller places."""
        for scores in self.study.of(ReadScores):
            reads = self.study.samples[scores.sample].reads
            figures = reads.figures[scores.basecaller]
            yield {
                **row_of(scores),
                **figures.accuracy.named("accuracy"),
                "delivered_bases": figures.delivered_bases,
                "placed_reads": reads.placed_reads,
                "lost_reads": figures.lost_reads,
                **figures.median.named("placed_median_identity"),
            }

    def methods(self, cite: Citations) -> Iterator[str]:
        if not (call_sets := self.study.call_sets()):
            return
        version = every(scores.minimap2_version for scores in call_sets)
        yield (
            f"Reads were aligned to the reference with minimap2 {version}{cite('minimap2')} (preset "
            f"{READ_PRESET}). Read identity follows Wick et al.{cite('wick')}: "
            "matches over alignment columns, averaged over the "
            "aligned bases of a read, and zero for a read that was missing, empty or less than half aligned. Mean "
            f"accuracy follows Ferguson et al.{cite('ferguson')}: matches over the columns of each read's primary "
            "alignment, averaged over the reads that align."
        )
        if any(scores.reads_added_as_missing for scores in call_sets):
            yield "Call sets that lacked some reads were evaluated over the union of the sample's reads."
        if self.study.of(DuplexScores):
            yield "Duplex calls were scored apart from simplex calls."


def _simplex_row(study: Study, scores: ReadScores) -> Summary:
    reads = study.samples[scores.sample].reads
    figures = reads.figures[scores.basecaller]
    row = _accuracy_row(study, scores, reads.placed_reads, figures.level.named("identity"))
    return row | {"delivered_bases": figures.delivered_bases}


def _duplex_row(study: Study, scores: DuplexScores) -> Summary:
    """Duplex calls share their stretches with no others, so they get one of the papers' measures."""
    measure = fields_of(scores, *with_intervals("mean_acc" if study.headline == "mean" else "median_identity"))
    level = dict(zip(with_intervals("identity"), measure.values(), strict=True))
    return _accuracy_row(study, scores, scores.reads, level) | {"duplex_rate": scores.duplex_rate}


def _accuracy_row(study: Study, scores: ReadScores, reads: int, level: Summary) -> Summary:
    return {
        **row_of(scores),
        "reads": reads,
        **level,
        **fields_of(scores.speed, "bases_per_second", "hardware", "threads"),
        "release_date": study.release_dates.get(scores.basecaller),
    }


def _delivered(reads: ReadComparison, name: str) -> Cell:
    figures = reads.figures[name]
    lost = f"{figures.lost_reads:,} of {counted(reads.placed_reads, 'read')} lost" if figures.lost_reads else ""
    return Cell(wording.bases(figures.delivered_bases), figures.delivered_bases, lost)


def _alone(reads: ReadComparison, name: str) -> Finding:
    level = reads.figures[name].level
    interval = "There is no interval"
    if level.low is not None:
        interval = f"The 95% interval is {wording.identity(level.low)} to {wording.identity(level.high)}"
    sentences = [f"{interval}, from {counted(reads.placed_reads, 'read')}.", "No other basecaller was scored."]
    return Finding(READS, f"{name} has a {_MEASURES[reads.headline]} of {wording.identity(level.value)}", sentences)


def compared_reads(reads: ReadComparison, pair: Pair, noun: str = "read") -> list[str]:
    """By the papers' measure if that ranks the basecallers, and always by errors on the same stretches."""
    sentences = [] if reads.headline == BY_ERRORS or pair.won_on_yield else [_by_paper_measure(reads, pair)]
    if pair.won_on_yield or not pair.bases:
        amounts = wording.listed([wording.bases(bases) for bases in pair.delivered])
        return [*sentences, f"{pair.first} and {pair.second} deliver {amounts}, with too little in common to compare."]
    where = f"the same {wording.bases(pair.bases)} of " if reads.reads.has_stretches else "the same "
    first, second = (wording.identity(1 - errors / pair.bases) for errors in pair.errors)
    return [
        *sentences,
        f"On {where}{counted(pair.units, noun)}, {pair.first} makes {wording.errors_and_yield(pair, pair.second)}.",
        f"Its accuracy there is {first}, against {second}.",
    ]


def _by_paper_measure(reads: ReadComparison, pair: Pair) -> str:
    first, second = (wording.identity(reads.figures[name].level.value) for name in (pair.first, pair.second))
    levels = f"{pair.first} has a {_MEASURES[reads.headline]} of {first}, and {pair.second} of {second}."
    if math.isnan(pair.gain.value):
        return levels
    return (
        f"{levels} The verdict compares each read with itself: there, the identity with {pair.first} is "
        f"{'typically' if reads.headline == 'median' else 'on average'} {wording.points(pair.gain)}."
    )


def _cautions(reads: ReadComparison, results: Sequence[ReadScores]) -> Iterator[str]:
    if reads.placed_reads < _FEW_READS:
        yield f"This rests on only {counted(reads.placed_reads, 'read')}, which may not represent the run."
    lost = [f"{name} ({figures.lost_reads:,})" for name, figures in reads.figures.items() if figures.lost_reads]
    if lost and reads.headline != BY_ERRORS:
        counting = (
            "count as identity 0" if reads.headline == "median" else "are left out of the mean, which flatters it"
        )
        yield f"Of the {reads.placed_reads:,} reads, some have no aligned call from {listed(lost)}. They {counting}."
        if len(lost) == len(results) > 1:
            yield "If a basecaller split reads and its file lost their parents' names, give its BAM instead."
    if any(scores.missing_reads and scores.ignored_calls for scores in results):
        yield _LOST_PARENTS
    if any(scores.reads_added_as_missing for scores in results):
        yield "The calls were scored separately, so identities are recomputed here over the reads of all of them."
    if len(results) > 1 and not reads.reads.has_stretches:
        yield _WHOLE_READS
