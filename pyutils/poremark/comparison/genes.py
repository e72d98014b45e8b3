"""What a sample's assemblies would cost a typing scheme: wrong genes, and distances between isolates that are one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add

import pandas as pd

from poremark.formats.gene_changes import BREAKING, Effect
from poremark.formats.summaries import AssemblyScores
from poremark.support.intervals import Regions


@dataclass(frozen=True)
class GenePair:
    """Two assemblies on the genes that both have whole. Each tuple has the first's count, and then the second's.

    `start_lost` counts changed genes that are not broken, since another start codon nearby may serve.
    `allele_distance` counts the genes in which the two differ from each other, although they are of one isolate.
    """

    genes: int
    changed: tuple[int, int]
    broken: tuple[int, int]
    start_lost: tuple[int, int]
    allele_distance: int

    def __add__(self, other: "GenePair") -> "GenePair":
        return GenePair(
            self.genes + other.genes,
            (self.changed[0] + other.changed[0], self.changed[1] + other.changed[1]),
            (self.broken[0] + other.broken[0], self.broken[1] + other.broken[1]),
            (self.start_lost[0] + other.start_lost[0], self.start_lost[1] + other.start_lost[1]),
            self.allele_distance + other.allele_distance,
        )


@dataclass(frozen=True)
class RepeatDistance:
    """How far apart two runs of one isolate would be with one basecaller, if none of their errors were the same.

    Errors that both runs make, as at some methylated sites, bring them closer to each other but not to the truth.
    """

    snps: int
    alleles: int | None

    @classmethod
    def of(cls, scores: AssemblyScores) -> "RepeatDistance":
        genes = scores.genes
        return cls(2 * false_snps(scores), min(2 * genes.changed, genes.scored) if genes else None)


def false_snps(scores: AssemblyScores) -> int:
    """An N is an error, but no SNP pipeline takes it for a variant."""
    return scores.substitutions - scores.unknown_bases


def compare_genes(first: AssemblyScores, second: AssemblyScores) -> GenePair | None:
    """None unless both were checked against the same genes, with the same mask."""
    if not (
        first.genes and second.genes and first.genes.checksum == second.genes.checksum and first.has_mask_of(second)
    ):
        return None
    key = ["contig", "start", "end", "gene"]
    own, other = (scores.table("genes", *key, "effect", "allele") for scores in (first, second))
    both = own.merge(other, "outer", key, suffixes=("", "_other"))
    lacking_in_second = (both["effect_other"] == Effect.MISSING) & (both["effect"] != Effect.MISSING)
    both = both[(both["effect"] != Effect.MISSING) & ~lacking_in_second]
    effects = both["effect"], both["effect_other"]
    return GenePair(
        genes=first.genes.scored - int(lacking_in_second.sum()),
        changed=(int(effects[0].notna().sum()), int(effects[1].notna().sum())),
        broken=(int(effects[0].isin(BREAKING).sum()), int(effects[1].isin(BREAKING).sum())),
        start_lost=(int((effects[0] == Effect.START_LOST).sum()), int((effects[1] == Effect.START_LOST).sum())),
        allele_distance=int((both["allele"] != both["allele_other"]).sum()),
    )


def total_genes(assemblies: Iterable[tuple[AssemblyScores, AssemblyScores]]) -> GenePair | None:
    """Over several samples' pairs of assemblies."""
    counted = [pair for both in assemblies if (pair := compare_genes(*both))]
    return reduce(add, counted) if counted else None


def snp_distance(first: AssemblyScores, second: AssemblyScores) -> int:
    """The sites at which the two have different bases, counting only substitutions, as SNP pipelines do."""
    own, other = (_substitutions(scores, rival) for scores, rival in ((first, second), (second, first)))
    both = own.merge(other, "outer", ["contig", "position"])
    return int((both["alt_x"] != both["alt_y"]).sum())


def _substitutions(scores: AssemblyScores, rival: AssemblyScores) -> pd.DataFrame:
    """Those at sites that the rival covers too."""
    errors = scores.table("errors", "contig", "position", "kind", "alt")
    lacking = Regions(rival.regions("missing_reference"))
    errors = errors[(errors["kind"] == "substitution") & (errors["alt"] != "N")].astype({"position": int})
    sites = zip(errors["contig"], errors["position"], strict=True)
    return errors.loc[[not lacking.overlap(contig, position - 1, position) for contig, position in sites]]
