"""What kinds of error the basecallers make, and what the best one still gets wrong."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations

import pandas as pd

from poremark.comparison.genes import false_snps
from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.formats.summaries import AssemblyScores, ReadScores
from poremark.report.error_sites import SAME_ASSEMBLY, SITES
from poremark.report.figures import Bars, Curves, Dots, Figure, Link, Matrix, Measure
from poremark.report.findings import Finding
from poremark.report.section import Section, Tables
from poremark.report.sections.assemblies import TELLING_CONSENSUS
from poremark.report.study import LABELS, row_of, stacked
from poremark.report.wording import CLASS_NAMES, counted, listed, share

_MIN_RUNS, _TELLING_ERRORS = 20, 5


class Errors(Section):
    title = "Errors"

    def tables(self) -> Tables:
        reads, built = self.study.of(ReadScores), self.study.featured()
        return {
            "read_error_classes": _classes(reads, "errors_per_100_bases", 100),
            "consensus_error_classes": _classes(built, "errors_per_mb", 1e6),
            "homopolymers": _homopolymers(stacked(reads, "homopolymers")),
            "discovered_motifs": stacked(reads, "motifs"),
            "known_motifs": pd.DataFrame(row for scores in built for row in _motif_rows(scores)),
            "read_substitutions": _substitutions(stacked(reads, "substitutions")),
        }

    def figures(self) -> list[Figure]:
        counted_in = f" Errors are those of the {self.study.featured_kinds}."
        return [
            Bars(
                id="read-classes",
                title="Read errors by class",
                guide="Shorter is better. Only aligned bases and gaps under 20 bases count.",
                table="read_error_classes",
                series="error_class",
                x=Measure("errors_per_100_bases", "Errors per 100 bases", "number"),
            ),
            Bars(
                id="consensus-classes",
                title="Assembly errors by class",
                guide="Many errors at Dcm sites point to methylation that the model has not learned." + counted_in,
                table="consensus_error_classes",
                series="error_class",
                x=Measure("errors_per_mb", "Small errors per Mb", "count"),
                link=Link(SITES, SAME_ASSEMBLY | {"error_class": "error_class"}),
            ),
            Curves(
                id="homopolymers",
                title="Homopolymer accuracy",
                guide="How often a run of one base is read at its true length. Lengths seen fewer than 20 times are "
                "left out.",
                table="homopolymers",
                x=Measure("length", "True length", "count"),
                y=Measure("share_correct", "Read at the right length", "percent", zero=True),
            ),
            Dots(
                id="motifs",
                title="Error-prone motifs",
                guide="Found in the reads without being named, in the direction of sequencing. Often a sign of "
                "modified bases.",
                table="discovered_motifs",
                series="basecaller",
                rows="motif",
                x=Measure("enrichment", "Read error rate over the background", "times", zero=True),
            ),
            Matrix(
                id="known-motifs",
                title="Assembly errors at methylation motifs",
                guide="Near 1× is no effect. Brackets mark a value that rests on too few errors to tell it "
                "from chance." + counted_in,
                table="known_motifs",
                columns="name",
                value=Measure("enrichment", "Error rate, relative to the whole genome", "times"),
                sure="beyond_chance",
                count=Measure("errors", "error"),
                link=Link(SITES, SAME_ASSEMBLY | {"motifs": "name"}),
                darkest=8,
            ),
            Matrix(
                id="substitutions",
                title="Which base is read as which",
                guide="The percentage of each true base that reads give as another, on the sequenced strand. Darker "
                "is more often.",
                table="read_substitutions",
                wide=True,
                columns="change",
                value=Measure("rate", "Share of the true bases", "percent"),
            ),
        ]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        reads = [sample.reads.reads.results[name] for name in sample.reads.ranking.order[:1]]
        built = [s for s in self.study.featured(sample.name) if s.basecaller == sample.assemblies.ranking.order[0]]
        if reads and built and (built[0].scored_bases < TELLING_CONSENSUS or built[0].small_errors < _TELLING_ERRORS):
            built = []
        candidates: list[AssemblyScores | ReadScores] = [*built, *reads]
        if not (leaders := [scores for scores in candidates if scores.small_errors]):
            return
        sentences = [sentence for scores in leaders for sentence in _largest_classes(scores)]
        if reads and (motifs := motifs_of(reads[0])):
            sentences.append(f"Read errors cluster at {listed(motifs, 3)}.")
        name, errors = _commonest(leaders[0])[0]
        mostly = 2 * errors > leaders[0].small_errors
        yield Finding("Remaining errors", f"{'Mostly' if mostly else 'Mixed, led by'} {_plural(name)}", sentences)


def motifs_of(scores: ReadScores) -> list[str]:
    """Those that were found in the errors of the reads, each with how much it raises them."""
    return [
        f"{row.motif} ({row.enrichment:.1f} times the usual rate)" for row in stacked([scores], "motifs").itertuples()
    ]


def _commonest(scores: AssemblyScores | ReadScores) -> list[tuple[str, int]]:
    return [(name, count) for name, count in Counter(scores.small_errors_by_class).most_common(2) if count]


def _largest_classes(scores: AssemblyScores | ReadScores) -> Iterator[str]:
    where = f"errors in the {scores.kind}" if isinstance(scores, AssemblyScores) else "read errors"
    parts = [f"{share(count / scores.small_errors)} are {_plural(name)}" for name, count in _commonest(scores)]
    yield f"Of the {where} of {scores.basecaller}, {listed(parts)}."
    if isinstance(scores, AssemblyScores):
        yield f"It has {counted(snps, 'false SNP') if (snps := false_snps(scores)) else 'no false SNP'}."


def _plural(error_class: str) -> str:
    if error_class.startswith("other_"):
        return f"{error_class.removeprefix('other_')}s outside homopolymers"
    return "errors at Dcm sites" if error_class == "dcm" else f"{CLASS_NAMES[error_class]}s"


def _classes(results: Sequence[AssemblyScores | ReadScores], rate: str, per: float) -> pd.DataFrame:
    return pd.DataFrame(
        {**row_of(scores), "error_class": name, "small_errors": count, rate: per * count / scores.scored_bases}
        | ({"assembly": scores.kind} if isinstance(scores, AssemblyScores) else {})
        for scores in results
        if scores.scored_bases
        for name, count in scores.small_errors_by_class.items()
    )


def _motif_rows(scores: AssemblyScores) -> Iterator[Summary]:
    for name, enrichment in scores.motif_enrichment.items():
        counts = scores.errors_by_motif[name]
        expected = counts.bases * scores.small_error_rate
        sure = counts.errors >= _TELLING_ERRORS and abs(counts.errors - expected) > 3 * math.sqrt(expected)
        row = {**row_of(scores), "name": name, **counts.model_dump(), "enrichment": enrichment}
        yield row | {"beyond_chance": sure, "assembly": scores.kind}


def _substitutions(counts: pd.DataFrame) -> pd.DataFrame:
    if counts.empty:
        return counts
    true = counts.groupby([*LABELS, "ref"], sort=False)["count"].sum().rename("true_bases").reset_index()
    changes = pd.DataFrame(permutations("ACGT", 2), columns=["ref", "alt"])
    wrong = true.merge(changes).merge(counts, "left").fillna({"count": 0}).astype({"count": int})
    wrong = wrong.assign(change=wrong["ref"] + "→" + wrong["alt"], rate=wrong["count"] / wrong["true_bases"])
    return wrong[[*LABELS, "change", "count", "rate"]]


def _homopolymers(runs: pd.DataFrame) -> pd.DataFrame:
    if runs.empty:
        return runs
    runs = runs.assign(runs=runs["count"], correct=runs["count"] * (runs["length"] == runs["called_length"]))
    totals = runs.groupby([*LABELS, "length"], sort=False)[["runs", "correct"]].sum().reset_index()
    return totals.assign(share_correct=totals["correct"] / totals["runs"])[totals["runs"] >= _MIN_RUNS]
