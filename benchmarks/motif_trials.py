"""How often strain differences pass for a motif, and how often a planted motif is found, over seeded random samples."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from poremark.alignment.aligner import Aligner
from poremark.formats.bed import read_bed
from poremark.formats.reference import open_reference
from poremark.report.sections.adoption import MIN_CONFIRMING_ENRICHMENT
from poremark.scoring.differences import MotifSet, compare
from poremark.scoring.motifs import discover_motifs
from poremark.scoring.named_motifs import motif_enrichment
from poremark.scoring.pileup import Observation, Pileup, Sites
from poremark.support import dna

Random = np.random.Generator
Change = Callable[[Random, str], str]
GENOME_LENGTH, READ_LENGTH = 100_000, 2000
ERROR_RATES = (0.002, 0.01, 0.03)


@dataclass(frozen=True)
class Sample:
    """A reference, and what was sequenced: each genome with its share of the depth."""

    reference: str
    genomes: list[tuple[str, float]]


def random_dna(rng: Random, length: int) -> str:
    return dna.decode(rng.integers(0, 4, length, dtype=np.uint8))


def transition(_: Random, base: str) -> str:
    return "GTAC"["ACGT".index(base)]


def deletion(_: Random, __: str) -> str:
    return ""


def indel(rng: Random, base: str) -> str:
    return base + random_dna(rng, int(rng.integers(1, 4))) if rng.random() < 0.5 else ""


def any_change(rng: Random, base: str) -> str:
    return indel(rng, base) if rng.random() < 0.4 else "ACGT".replace(base, "")[rng.integers(3)]


def changed(rng: Random, sequence: str, share: float, change: Change = any_change, where: str = ".") -> str:
    """`sequence` with a change at `share` of the single bases that the regular expression `where` matches."""
    sites = range(len(sequence)) if where == "." else [match.start() for match in re.finditer(where, sequence)]
    bases = list(sequence)
    for index in np.flatnonzero(rng.random(len(sites)) < share):
        bases[sites[index]] = change(rng, bases[sites[index]])
    return "".join(bases)


def variants(most: float, change: Change, where: str = ".", frequency: float = 1) -> Callable[[Random, str], Sample]:
    """A strain that differs at up to `most` of the sites, and makes up `frequency` of the sample."""

    def sample(rng: Random, genome: str) -> Sample:
        strain = changed(rng, genome, most * rng.uniform(0.2, 1), change, where)
        return Sample(genome, [(strain, frequency), (genome, 1 - frequency)])

    return sample


def repeats(length: int, spacer: int, divergence: float) -> Callable[[Random, str], Sample]:
    """A family of repeats, each copy of which has the same three variants in the sample."""

    def sample(rng: Random, genome: str) -> Sample:
        unit, places = random_dna(rng, length), set(rng.choice(length, 3, replace=False))
        reference = strain = genome[:30_000]
        for _ in range(int(rng.integers(30, 120))):
            copy = [changed(rng, base, divergence) if i not in places else base for i, base in enumerate(unit)]
            between = random_dna(rng, spacer)
            reference += "".join(copy) + between
            strain += "".join(transition(rng, base) if i in places else base for i, base in enumerate(copy)) + between
        return Sample(reference + genome[30_000:60_000], [(strain + genome[30_000:60_000], 1)])

    return sample


def collapsed_repeat(rng: Random, genome: str) -> Sample:
    """Twenty diverged copies of a stretch that the reference has once."""
    copies = [changed(rng, changed(rng, genome[5000:11_000], 0.01), 0.2, transition, CPG) for _ in range(20)]
    return Sample(genome, [(genome, 1), *((copy, 1) for copy in copies)])


def foreign_reads(rng: Random, genome: str) -> Sample:
    """Another organism, rare or abundant, that shares a stretch."""
    shared = changed(rng, changed(rng, genome[20_000:30_000], 0.03), 0.5, transition, "C(?=G)")
    return Sample(genome, [(genome, 1), (shared, float(rng.choice([0.2, 1, 10])))])


CPG = "C(?=G)|(?<=C)G"
DIFFERENCES = {
    "none": variants(0, any_change),
    "random variants": variants(0.02, any_change),
    "CpG transitions": variants(0.2, transition, CPG),
    "Dcm transitions": variants(0.4, transition, "(?<=C)C(?=[AT]GG)"),
    "indels at GATC": variants(0.4, indel, "(?<=G)A(?=TC)"),
    "heterozygous CpG": variants(0.2, transition, CPG, 0.5),
    "CpG in a minor strain": variants(0.2, transition, CPG, 0.15),
    "every CTAG changed": variants(5, transition, "(?<=CTA)G"),
    "satellite": repeats(170, 0, 0),
    "diverged satellite": repeats(170, 0, 0.05),
    "dispersed repeat": repeats(300, 400, 0.1),
    "collapsed repeat": collapsed_repeat,
    "foreign reads": foreign_reads,
}
# The motif, the bases at which reads go wrong, how, and in what share of the reads.
PLANTED: dict[str, tuple[str, str, Change, float]] = {
    "one strand, every read": ("GAGTC", "(?<=GA)G(?=TC)", transition, 1),
    "Dcm, both strands": ("CCWGG", "(?<=C)C(?=[AT]GG)", transition, 0.6),
    "Dam, any error": ("GATC", "(?<=G)A(?=TC)|(?<=GA)T(?=C)", any_change, 0.4),
    "Dcm, the same deletion": ("CCWGG", "(?<=CC)[AT](?=GG)", deletion, 0.5),
}


def sequenced(rng: Random, sample: Sample, depth: int) -> Iterator[str]:
    for genome, share in sample.genomes:
        for _ in range(round(share * depth * len(genome) / READ_LENGTH)):
            start = int(rng.integers(300 - READ_LENGTH, len(genome) - 300))
            read = genome[max(start, 0) : start + READ_LENGTH]
            yield dna.reverse_complement(read) if rng.random() < 0.5 else read


def piled_up(genome: str, reads: Iterable[str], motifs: MotifSet) -> Sites:
    with tempfile.TemporaryDirectory() as folder:
        fasta = Path(folder) / "genome.fasta"
        fasta.write_text(f">genome\n{genome}\n")
        with open_reference(fasta, Path(folder) / "out") as reference:
            aligner, pileup, mask = Aligner(reference), Pileup(reference), read_bed([], reference.lengths)
            for read in reads:
                for hit in aligner.align(read):
                    if not hit.secondary:
                        pileup.add(Observation.of(compare(hit, read, reference, motifs, mask)))
            return pileup.sites(mask)


def trial(seed: list[int], difference: str, planted: str | None, depth: int) -> tuple[list[str], list[str]]:
    """The motifs that are discovered, and the named ones that are confirmed."""
    rng, motifs = np.random.default_rng(seed), MotifSet(["GAGTC", "CTAG"])
    sample, error_rate = DIFFERENCES[difference](rng, random_dna(rng, GENOME_LENGTH)), rng.choice(ERROR_RATES)
    reads = sequenced(rng, sample, depth)
    if planted:
        _, where, change, share = PLANTED[planted]
        reads = (changed(rng, read, share, change, where) for read in reads)
    sites = piled_up(sample.reference, (changed(rng, read, error_rate) for read in reads), motifs)
    enrichment = motif_enrichment(sites, motifs)
    return (
        [found.motif for found in discover_motifs(sites)],
        [motifs.motifs[name] for name, ratio in enrichment.items() if ratio and ratio >= MIN_CONFIRMING_ENRICHMENT],
    )


def main(
    trials: Annotated[int, typer.Option(help="Samples for each row.")] = 10,
    depths: Annotated[list[int], typer.Option("--depth")] = [2, 5, 12],  # noqa: B006
    seed: int = 0,
) -> None:
    """Print how many trials report a motif: any at all without a planted one, and otherwise that one."""
    print("planted", "differences", "depth", "trials", "discovered", "confirmed", sep="\t")
    for depth in depths:
        for row, difference in enumerate(DIFFERENCES):
            results = [trial([seed, depth, row, number], difference, None, depth) for number in range(trials)]
            counts = sum(bool(found) for found, _ in results), sum(bool(named) for _, named in results)
            print("none", difference, depth, trials, *counts, sep="\t", flush=True)
        for row, (planted, (motif, *_)) in enumerate(PLANTED.items(), len(DIFFERENCES)):
            kinds = [list(DIFFERENCES)[(row + number) % len(DIFFERENCES)] for number in range(trials)]
            results = [trial([seed, depth, row, number], kind, planted, depth) for number, kind in enumerate(kinds)]
            counts = sum(motif in found for found, _ in results), sum(motif in named for _, named in results)
            print(planted, "each in turn", depth, trials, *counts, sep="\t", flush=True)


if __name__ == "__main__":
    typer.run(main)
