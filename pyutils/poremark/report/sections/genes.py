"""The genes that each basecaller's errors change or break, and what that does to typing."""

from collections.abc import Iterator

import pandas as pd

from poremark.comparison.genes import GenePair, RepeatDistance, compare_genes, snp_distance
from poremark.comparison.sample import SampleComparison
from poremark.formats.gene_changes import BREAKING, Effect, GeneCounts
from poremark.formats.results import Summary
from poremark.formats.summaries import AssemblyScores
from poremark.report.citations import Citations
from poremark.report.error_sites import rows_for_each
from poremark.report.figures import Bars, Figure, Link, Listing, Measure
from poremark.report.findings import ASSEMBLIES, Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section, Tables
from poremark.report.study import Study, joined, row_of
from poremark.report.wording import counted, every

GENES = "Genes"
_LISTED_GENES = 12_000
_AT_SETTLED_SITES = "Where the reads settle the truth, "
_REAL_DIFFERENCES = "The reference seems to be of another strain, so these counts include real differences from it."


class Genes(Section):
    title = GENES

    def tables(self) -> Tables:
        counted_in = _with_genes(self.study)
        most = rows_for_each(len(counted_in), _LISTED_GENES)
        return {
            "gene_counts": pd.DataFrame(_count_row(scores, genes) for scores, genes in counted_in),
            "listed_genes": joined(_worst_genes(scores, most) for scores, _ in counted_in),
        }

    def figures(self) -> list[Figure]:
        counted_in, link = _with_genes(self.study), Link("changed-genes", {"basecaller": "basecaller"})
        most = rows_for_each(len(counted_in), _LISTED_GENES)
        cut = any(genes.changed + genes.missing > most for _, genes in counted_in)
        return [
            Bars(
                id="changed-gene-counts",
                title="Changed genes",
                guide="Genes with any error. Each of them that a cgMLST scheme uses would be a wrong allele.",
                table="gene_counts",
                x=Measure("changed_genes", "Changed genes", "count"),
                link=link,
            ),
            Bars(
                id="broken-gene-counts",
                title="Broken genes",
                guide="Genes with a frameshift, a gained or lost stop codon, or most of their length deleted.",
                table="gene_counts",
                x=Measure("broken_genes", "Broken genes", "count"),
                link=link,
            ),
            Listing(
                id="repeat-distance",
                title="How far apart two runs of one isolate would be",
                guide="The true distance is zero. These are upper bounds: errors that both runs make bring "
                "them closer.",
                table="gene_counts",
                wide=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("assembly", "Counted in"),
                    Measure("genes", "Genes checked", "count"),
                    Measure("missing_genes", "Genes not covered", "count"),
                    Measure("false_snp_distance", "False SNPs", "count"),
                    Measure("false_allele_distance", "False allele differences", "count"),
                ],
            ),
            Listing(
                id="changed-genes",
                title="The genes that are changed",
                guide="Broken genes come first. An error is written as its position, the true bases and the "
                "called ones."
                + f" Up to {most:,} of each assembly are here; its genes.tsv, beside errors.tsv, has all."
                * cut,
                table="listed_genes",
                wide=True,
                searchable=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("gene", "Gene"),
                    Measure("symbol", "Symbol"),
                    Measure("product", "Product", "prose"),
                    Measure("effect", "Effect", "words"),
                    Measure("contig", "Contig"),
                    Measure("changes", "Errors", "prose"),
                    Measure("motifs", "Motifs"),
                ],
            ),
        ]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        order, results = sample.assemblies.ranking.order, sample.assemblies.results
        if not order or not (genes := (leader := results[order[0]]).genes) or not genes.scored:
            return
        rival = results[sample.assemblies.ranking.closest.second] if len(order) > 1 else None
        if rival and (pair := compare_genes(leader, rival)):
            finding = _compared(pair, leader.basecaller, rival.basecaller, "")
            finding.sentences.append(
                f"The two differ by {counted(snp_distance(leader, rival), 'SNP')} and "
                f"{counted(pair.allele_distance, 'allele')}, although they are of one isolate."
            )
        else:
            sentence = f"Of the {counted(genes.scored, 'gene')} in its {leader.kind}, {_broken(genes.broken)}."
            finding = Finding(GENES, f"{leader.basecaller} changes {counted(genes.changed, 'gene')}", [sentence])
        apart = RepeatDistance.of(leader)
        if sample.has_trusted_truth:
            finding.sentences.append(
                f"Two runs with {leader.basecaller} could differ by {counted(apart.snps, 'SNP')} and "
                f"{counted(apart.alleles or 0, 'allele')}."
            )
        else:
            finding.headline = _AT_SETTLED_SITES + finding.headline
        if genes.source == "called":
            finding.sentences.append(f"The genes were predicted with {genes.origin}, for lack of an annotation.")
        finding.cautions += [_REAL_DIFFERENCES] * bool(sample.assemblies.strain_differences)
        yield finding

    def study_findings(self) -> Iterator[Finding]:
        for pooled in self.study.pooled(ASSEMBLIES)[:1]:
            first, second = pooled.ranking.closest.first, pooled.ranking.closest.second
            if (pair := self.study.comparison.genes(first, second)) and pair.genes:
                finding = _compared(pair, first, second, ", over all samples")
                if not all(sample.has_trusted_truth for sample in self.study.samples.values()):
                    finding.headline = _AT_SETTLED_SITES + finding.headline
                if predicted := every(genes.origin for _, genes in _with_genes(self.study) if genes.source == "called"):
                    finding.sentences.append(
                        f"Genomes without an annotation had their genes predicted with {predicted}."
                    )
                if strains := [
                    name for name, sample in self.study.samples.items() if sample.assemblies.strain_differences
                ]:
                    finding.cautions.append(f"{every(strains)}: {_REAL_DIFFERENCES}")
                yield finding

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        genes = {name: scores.genes for name, scores in sample.assemblies.results.items() if scores.genes}
        note = "Genes are counted in the plain consensus." * sample.judged_plain
        changed = {name: Cell.count(own.changed, f"of {own.scored:,}") for name, own in genes.items()}
        yield Column("Changed genes", changed, note, topic=ASSEMBLIES)
        yield Column("Broken genes", {name: Cell.count(own.broken) for name, own in genes.items()}, topic=ASSEMBLIES)

    def methods(self, cite: Citations) -> Iterator[str]:
        if not (sets := [genes for _, genes in _with_genes(self.study)]):
            return
        if stated := every(genes.origin for genes in sets if genes.source != "called"):
            yield f"Genes were taken from {stated}."
        if predicted := every(genes.origin for genes in sets if genes.source == "called"):
            yield f"Genes were predicted in references without an annotation with {predicted}{cite('pyrodigal')}."
        yield (
            "A gene counted as changed if the assembly covered all of it and differed from the reference within it, "
            "and as broken if that shifted its frame, gained or lost a stop codon, or deleted most of it."
        )


def _with_genes(study: Study) -> list[tuple[AssemblyScores, GeneCounts]]:
    """The assemblies that decide each sample's verdict."""
    deciding = (scores for sample in study.samples.values() for scores in sample.assemblies.results.values())
    return [(scores, scores.genes) for scores in deciding if scores.genes]


def _compared(pair: GenePair, first: str, second: str, scope: str) -> Finding:
    headline = f"{first} changes {counted(pair.changed[0], 'gene')}, and {second} {pair.changed[1]:,}"
    sentences = [
        f"That is out of the {counted(pair.genes, 'gene')} that both assemble whole{scope}.",
        f"{first} breaks {pair.broken[0]:,} of them with a frameshift or a wrong stop, and {second} "
        f"{pair.broken[1]:,}.",
    ]
    return Finding(GENES, headline, sentences)


def _broken(count: int) -> str:
    return f"{f'{count:,}' if count else 'none'} {'are' if count > 1 else 'is'} broken by a frameshift or a wrong stop"


def _count_row(scores: AssemblyScores, genes: GeneCounts) -> Summary:
    # These are upper bounds, which a truth that hides errors cannot give.
    apart = RepeatDistance.of(scores) if scores.reference.is_trusted else None
    return {
        **row_of(scores),
        "assembly": scores.kind,
        "genes": genes.scored,
        "missing_genes": genes.missing,
        "changed_genes": genes.changed,
        "broken_genes": genes.broken,
        "false_snp_distance": apart and apart.snps,
        "false_allele_distance": apart and apart.alleles,
    }


def _worst_genes(scores: AssemblyScores, most: int) -> pd.DataFrame:
    """Broken genes, then the other changed ones, then those that the assembly does not cover."""
    genes = scores.table("genes", "gene", "symbol", "product", "contig", "start", "effect", "changes", "motifs")
    rank = (genes["effect"] == Effect.MISSING).astype(int) - genes["effect"].isin(BREAKING)
    worst = genes.iloc[rank.argsort(kind="stable")[:most]]
    return worst.assign(**row_of(scores))[["sample", "basecaller", *genes.columns]]
