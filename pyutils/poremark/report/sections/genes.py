"""The genes that each basecaller's errors change or break, and what that does to typing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median_high

import pandas as pd

from poremark.comparison.genes import GenePair, RepeatDistance, compare_genes, snp_distance, total_genes
from poremark.comparison.sample import SampleComparison
from poremark.formats.gene_changes import BREAKING, Effect, GeneCounts
from poremark.formats.results import Summary
from poremark.formats.summaries import AssemblyScores
from poremark.report.citations import Citations
from poremark.report.error_sites import rows_for_each
from poremark.report.figures import FITTING_HALF_A_ROW, Bars, Figure, Link, Listing, Matrix, Measure
from poremark.report.findings import ASSEMBLIES, Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section, Tables
from poremark.report.study import Study, joined, row_of
from poremark.report.wording import counted, every, listed, number, plural

GENES = "Genes"
_LISTED_GENES = 12_000
_BROKEN_BY = "by a frameshift, a wrong stop or a deletion"
_AT_SETTLED_SITES = "Where the reads settle the truth, "
_REAL_DIFFERENCES = "The reference seems to be of another strain, so these counts include real differences from it."


class Genes(Section):
    title = GENES

    def tables(self) -> Tables:
        counted_in = _with_genes(self.study)
        most = _most_rows(counted_in)
        return {
            "gene_counts": pd.DataFrame(_count_row(scores, genes) for scores, genes in counted_in),
            "listed_genes": joined(self.study.map(lambda counted: _worst_genes(counted[0], most), counted_in)),
        }

    def figures(self) -> list[Figure]:
        counted_in, link = _with_genes(self.study), Link("changed-genes", {"basecaller": "basecaller"})
        most = _most_rows(counted_in)
        cut = any(genes.changed + genes.missing > most for _, genes in counted_in)
        return [
            Matrix(
                id="gene-matrix",
                title="Changed genes in every sample",
                guide="Genes with any error, in the assemblies that decide each sample's verdict. Darker is worse.",
                table="gene_counts",
                overall=True,
                wide=len(self.study.samples) > FITTING_HALF_A_ROW,
                needs="sample",
                columns="sample",
                value=Measure("changed_genes", "Changed genes", "count"),
            ),
            Bars(
                id="changed-gene-counts",
                title="Changed genes",
                guide="Genes with any error. In a cgMLST scheme, each could be a wrong allele.",
                table="gene_counts",
                x=Measure("changed_genes", "Changed genes", "count"),
                link=link,
            ),
            Bars(
                id="broken-gene-counts",
                title="Broken genes",
                guide="Genes with a frameshift, a wrong stop codon, or most bases deleted.",
                table="gene_counts",
                x=Measure("broken_genes", "Broken genes", "count"),
                link=link,
            ),
            Listing(
                id="repeat-distance",
                title="How far apart two runs of one isolate would be",
                guide="The true distance is zero. This is twice what one assembly gets wrong, and errors that both "
                "runs make would bring them closer.",
                table="gene_counts",
                wide=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("assembly", "Counted in"),
                    Measure("genes_from", "Genes from"),
                    Measure("genes", "Genes checked", "count"),
                    Measure("missing_genes", "Genes not covered", "count"),
                    Measure("false_snp_distance", "SNPs apart", "count"),
                    Measure("false_allele_distance", "Alleles apart", "count"),
                ],
            ),
            Listing(
                id="changed-genes",
                title="The genes that are changed",
                guide="Broken genes come first, and then those that lost their start codon. An error is written as its "
                "position, the true bases and the called ones. The motifs CpG, CHG and CHH often match by chance."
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
            finding = _compared(pair, leader.basecaller, rival.basecaller, _noun(genes))
            finding.sentences.append(
                f"The two differ by {counted(snp_distance(leader, rival), 'SNP')} and "
                f"{counted(pair.allele_distance, 'allele')}, although they are of one isolate."
            )
        else:
            sentences = [
                f"That is out of the {counted(genes.scored, _noun(genes))} in its {leader.kind}.",
                f"It breaks {number(genes.broken)} {_BROKEN_BY}.",
            ]
            finding = Finding(GENES, f"{leader.basecaller} gets {_some(genes.changed, _noun(genes))} wrong", sentences)
        if sample.has_trusted_truth:
            finding.sentences.append(f"Two runs with {leader.basecaller} could differ by {_apart([leader])}.")
        else:
            finding.headline = _AT_SETTLED_SITES + finding.headline
        if genes.source == "called":
            finding.sentences.append(f"The genes were predicted with {genes.origin}, for lack of an annotation.")
        finding.cautions += [_REAL_DIFFERENCES] * bool(sample.assemblies.strain_differences)
        yield finding

    def study_findings(self) -> Iterator[Finding]:
        """A scheme's loci and whole genomes' genes are never added up."""
        if not (pooled := self.study.leading(ASSEMBLIES)):
            return
        first, second = pooled.telling.first, pooled.telling.second
        by_noun: dict[str, list[tuple[AssemblyScores, AssemblyScores]]] = {}
        for name in pooled.by_sample(first, second):
            results = self.study.samples[name].assemblies.results
            if (genes := results[first].genes) and results[first].has_mask_of(results[second]):
                by_noun.setdefault(_noun(genes), []).append((results[first], results[second]))
        for noun, assemblies in by_noun.items():
            if (pair := total_genes(assemblies)) and pair.genes:
                yield _pooled(pair, assemblies, noun)

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        genes = {name: scores.genes for name, scores in sample.assemblies.results.items() if scores.genes}
        note = "Genes are counted in the plain consensus." * sample.judged_plain
        nouns = plural(max(map(_noun, genes.values()), default="gene"))
        changed = {name: Cell.count(own.changed, f"of {own.scored:,}") for name, own in genes.items()}
        yield Column(f"Changed {nouns}", changed, note, topic=ASSEMBLIES)
        yield Column(f"Broken {nouns}", {name: Cell.count(own.broken) for name, own in genes.items()}, topic=ASSEMBLIES)

    def study_columns(self) -> Iterator[Column]:
        for pooled in self.study.pooled(ASSEMBLIES)[:1]:
            by_noun: dict[str, list[dict[str, GeneCounts]]] = {}
            for sample in pooled.samples:
                results = self.study.samples[sample].assemblies.results
                own = {name: genes for name in pooled.basecallers if name in results and (genes := results[name].genes)}
                if len(own) == len(pooled.basecallers):
                    by_noun.setdefault(_noun(own[pooled.basecallers[0]]), []).append(own)
            for noun, samples in by_noun.items():
                yield from _totals(samples, noun)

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


def _most_rows(counted_in: Sequence[tuple[AssemblyScores, GeneCounts]]) -> int:
    return rows_for_each([genes.changed + genes.missing for _, genes in counted_in], _LISTED_GENES)


def _noun(genes: GeneCounts) -> str:
    return "locus" if genes.source == "bed" else "gene"


def _some(count: int, noun: str) -> str:
    return counted(count, noun) if count else f"no {noun}"


def _compared(pair: GenePair, first: str, second: str, noun: str, scope: str = "") -> Finding:
    sentences = [f"That is out of the {counted(pair.genes, noun)} that both assemble whole{scope}."]
    if not any(pair.changed):
        return Finding(GENES, f"Neither {first} nor {second} gets a {noun} wrong", sentences)
    if any(pair.broken):
        sentences.append(
            f"{first} breaks {number(pair.broken[0])} {_BROKEN_BY}, and {second} {number(pair.broken[1])}."
        )
    else:
        sentences.append(f"Neither breaks any {_BROKEN_BY}.")
    if lost := [
        f"{count:,} with {name}" for name, count in zip((first, second), pair.start_lost, strict=True) if count
    ]:
        sentences.append(f"The start codon is lost in {listed(lost)}, which does not count as broken.")
    headline = f"{first} gets {_some(pair.changed[0], noun)} wrong, and {second} {number(pair.changed[1])}"
    return Finding(GENES, headline, sentences)


def _pooled(pair: GenePair, assemblies: Sequence[tuple[AssemblyScores, AssemblyScores]], noun: str) -> Finding:
    firsts, seconds = zip(*assemblies, strict=True)
    first, second, samples = firsts[0].basecaller, seconds[0].basecaller, [scores.sample for scores in firsts]
    scope = f" in {samples[0] if len(samples) == 1 else counted(len(samples), 'sample')}"
    finding = replace(_compared(pair, first, second, noun, scope), samples=samples)
    if all(scores.reference.is_trusted for scores in firsts):
        finding.sentences.append(
            f"Two runs of a typical isolate could differ by {_apart(firsts)} with {first}, and by {_apart(seconds)} "
            f"with {second}."
        )
    else:
        finding.headline = _AT_SETTLED_SITES + finding.headline
    if predicted := every(scores.genes.origin for scores in firsts if scores.genes and scores.genes.source == "called"):
        finding.sentences.append(f"Genomes without an annotation had their genes predicted with {predicted}.")
    return finding


def _totals(samples: Sequence[dict[str, GeneCounts]], noun: str) -> Iterator[Column]:
    """Over samples that each have every basecaller's counts."""
    own = {name: [sample[name] for sample in samples] for name in samples[0]}
    note = f"Counts of {plural(noun)} are totals over the {counted(len(samples), 'sample')} in which all have them."
    changed = {
        name: Cell.count(sum(genes.changed for genes in each), f"of {sum(genes.scored for genes in each):,}")
        for name, each in own.items()
    }
    broken = {name: Cell.count(sum(genes.broken for genes in each)) for name, each in own.items()}
    yield Column(f"Changed {plural(noun)}", changed, note)
    yield Column(f"Broken {plural(noun)}", broken)


def _apart(assemblies: Sequence[AssemblyScores]) -> str:
    """The median over the samples."""
    distances = list(map(RepeatDistance.of, assemblies))
    snps, alleles = median_high(own.snps for own in distances), median_high(own.alleles or 0 for own in distances)
    if snps and alleles:
        return f"up to {counted(snps, 'SNP')} and {counted(alleles, 'allele')}"
    return f"{'up to ' * bool(snps)}{_some(snps, 'SNP')} and {'up to ' * bool(alleles)}{_some(alleles, 'allele')}"


def _count_row(scores: AssemblyScores, genes: GeneCounts) -> Summary:
    # These are upper bounds, which a truth that hides errors cannot give.
    apart = RepeatDistance.of(scores) if scores.reference.is_trusted else None
    return {
        **row_of(scores),
        "assembly": scores.kind,
        "genes_from": genes.origin,
        "genes": genes.scored,
        "missing_genes": genes.missing,
        "changed_genes": genes.changed,
        "broken_genes": genes.broken,
        "false_snp_distance": apart and apart.snps,
        "false_allele_distance": apart and apart.alleles,
    }


def _worst_genes(scores: AssemblyScores, most: int) -> pd.DataFrame:
    """Broken genes, those without their start, the other changed ones, and those that the assembly does not cover."""
    genes = scores.table("genes", "gene", "symbol", "product", "contig", "start", "effect", "changes", "motifs")
    rank = genes["effect"].map(dict.fromkeys(BREAKING, -2) | {Effect.START_LOST: -1, Effect.MISSING: 1}).fillna(0)
    worst = genes.iloc[rank.argsort(kind="stable")[:most]]
    return worst.assign(**row_of(scores))[["sample", "basecaller", *genes.columns]]
