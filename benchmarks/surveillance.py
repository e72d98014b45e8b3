"""A surveillance study of 24 isolates through the whole pipeline, checked against what was planted in it.

Each isolate has two sets of calls and an assembly from each, rotated and often flipped. Half have a GenBank reference,
and the others have their genes called. The right counts come from translating each assembly's own copy of each gene.
"""

import argparse
import csv
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyrodigal
from Bio import SeqIO
from Bio.Seq import Seq, reverse_complement
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord
from planted import Caller, Random, molecules_of, write_calls
from timing import data

from poremark.scoring.statistics import pooled_error_ratio

GENOME_BASES, ISOLATES, METHYLATED = 120_000, 24, ("iso07", "iso18")
CALLERS = [Caller("sup", 0.01), Caller("hac", 0.025)]
ASSEMBLY_ERRORS, HOURS = {"sup": 5, "hac": 16}, {"sup": 3.1, "hac": 0.4}
Genes = list[pyrodigal.Gene]
# What stands in an assembly in place of the base at each position.
Edits = dict[int, str]


def write_reference(folder: Path, species: str, suffix: str) -> tuple[Path, str, Genes]:
    with gzip.open(data(f"references/{species}.fasta.gz"), "rt") as file:
        genome = str(next(SeqIO.parse(file, "fasta")).seq[:GENOME_BASES]).upper()
    finder = pyrodigal.GeneFinder(closed=True)
    finder.train(genome)
    genes, path = list(finder.find_genes(genome)), folder / f"{species}{suffix}"
    record = SeqRecord(Seq(genome), "chr", "chr", "circular=true")
    record.annotations = {"molecule_type": "DNA", "topology": "circular"}
    for number, gene in enumerate(genes, 1):
        names = {"locus_tag": [f"GENE_{number:04}"], "product": ["hypothetical protein"]}
        record.features.append(
            SeqFeature(SimpleLocation(gene.begin - 1, gene.end, gene.strand), "CDS", qualifiers=names)
        )
    SeqIO.write(record, path, "genbank" if suffix == ".gbk" else "fasta")
    return path, genome, genes


def plant(random: Random, genome: str, genes: Genes, count: int, at_dam: int) -> Edits:
    """Errors keep clear of the ends of genes, where a gap could as well lie outside, and of the cut-off ends."""
    ends = np.array([end for gene in genes for end in (gene.begin, gene.end)])

    def some(sites: list[int], count: int) -> list[int]:
        clear = [site for site in sites if 5000 < site < len(genome) - 5000 and abs(ends - site).min() > 20]
        return random.choice(clear, count, replace=False).tolist()

    edits = {}
    for site in some(list(range(0, len(genome), 37)), count):
        other = random.choice([base for base in "ACGT" if base != genome[site]])
        edits[site] = str(random.choice([other, other, "", genome[site] * 2]))
    return edits | dict.fromkeys(some([found.start() + 1 for found in re.finditer("GATC", genome)], at_dam), "G")


def edited(genome: str, edits: Edits, start: int, end: int) -> str:
    return "".join(edits.get(site, genome[site]) for site in range(start, end))


def count_genes(genome: str, genes: Genes, edits: Edits) -> tuple[int, int]:
    """The changed genes, and the broken ones."""
    alleles = [(gene, edited(genome, edits, gene.begin - 1, gene.end)) for gene in genes]
    changed = [
        allele if gene.strand > 0 else reverse_complement(allele)
        for gene, allele in alleles
        if allele != genome[gene.begin - 1 : gene.end]
    ]
    return len(changed), sum(len(allele) % 3 > 0 or "*" in Seq(allele).translate()[:-1] for allele in changed)


def write_study(folder: Path, random: Random, with_reads: bool) -> dict[tuple[str, str], tuple[int, int, int]]:
    """Gives each assembly's errors, changed genes and broken genes."""
    references = [
        write_reference(folder, "ecoli_K12_MG1655", ".gbk"),
        write_reference(folder, "kpneumoniae_MGH78578", ".fa"),
    ]
    samples, calls, planted = ["sample,reference"], ["sample,name,reads,assembly,hours,hardware"], {}
    for number in range(ISOLATES):
        name, (reference, genome, genes) = f"iso{number + 1:02}", references[number % 2]
        (home := folder / name).mkdir()
        samples.append(f"{name},{reference}")
        bases, level = np.array(list(map("ACGT".index, genome)), np.uint8), random.lognormal(0, 0.4)
        read_sets = write_calls(random, home, bases, molecules_of(random, len(genome), 2, 2000), CALLERS)
        for reads in read_sets:
            caller = reads.stem
            at_dam = 25 * (caller == "sup" and name in METHYLATED)
            edits = plant(random, genome, genes, random.poisson(level * ASSEMBLY_ERRORS[caller]), at_dam)
            whole, turn = edited(genome, edits, 0, len(genome)), random.integers(len(genome))
            contig = whole[turn:] + whole[:turn]
            assembly = home / f"{caller}_flye.gfa"
            assembly.write_text(
                f"S\t1\t{reverse_complement(contig) if random.integers(2) else contig}\nL\t1\t+\t1\t+\t0M\n"
            )
            calls.append(f"{name},{caller},{reads if with_reads else ''},{assembly},{HOURS[caller]},RTX 4090")
            planted[name, caller] = (len(edits), *count_genes(genome, genes, edits))
    (folder / "samples.csv").write_text("\n".join(samples))
    (folder / "calls.csv").write_text("\n".join(calls))
    return planted


def check_study(folder: Path, seed: int, with_reads: bool) -> bool:
    folder.mkdir(parents=True)
    planted = write_study(folder, np.random.default_rng(seed), with_reads)
    options = ["--input", "samples.csv", "--calls", "calls.csv", "--consensus", "none"]
    subprocess.run(["nextflow", "run", Path(__file__).parents[1], *options], cwd=folder, check=True)
    columns = ("consensus_errors", "changed_genes", "broken_genes")
    rows = csv.DictReader((folder / "results/summary.tsv").read_text().splitlines(), delimiter="\t")
    found = {(row["sample"], row["basecaller"]): tuple(int(row[column]) for column in columns) for row in rows}
    for caller in HOURS:
        totals = np.sum([counts for (_, name), counts in planted.items() if name == caller], axis=0)
        print("{}: {} errors, {} changed genes and {} broken ones were planted".format(caller, *totals))
    print(f"{sum(found[key] == planted[key] for key in planted)} of {len(planted)} assemblies have the planted counts")
    card = json.loads((folder / "results/summary.json").read_text())["verdict"]["study"][0]
    return found == planted and card["choice"] == "sup" and all(f"In {name}" in str(card) for name in METHYLATED)


def print_coverage(seed: int, studies: int = 4000) -> None:
    """Isolates differ in their errors by `spread`, and in the ratio by `disagreement`, both in natural logarithms."""
    for isolates in (3, 8, 24):
        for spread, disagreement in ((0.3, 0), (1, 0.3), (1.5, 0.5)):
            random, covered = np.random.default_rng([seed, isolates]), 0
            for _ in range(studies):
                level, tilt = (
                    15 * random.lognormal(0, spread, isolates),
                    random.lognormal(0, disagreement / 2, isolates),
                )
                own, other = random.poisson([0.4 * level * tilt, level / tilt]).astype(np.float64)
                ratio = pooled_error_ratio(own, other)
                covered += (ratio.low or 0) <= 0.4 <= (np.inf if ratio.high is None else ratio.high)
            print(f"{isolates} isolates, spread {spread}, disagreement {disagreement}: {covered / studies:.1%} covered")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="A new folder for the study and its results.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without-reads", action="store_true", help="Give the pipeline only the assemblies.")
    arguments = parser.parse_args()
    print_coverage(arguments.seed)
    sys.exit(not check_study(arguments.folder.absolute(), arguments.seed, not arguments.without_reads))
