"""Errors along the genome, and the reads behind each error."""

import random

from helpers import random_dna, revcomp, substituted, table, write_fasta
from poremark.report.command import write_report
from poremark.report.error_sites import rows_for_each
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.reads import ReadScoring, score_reads

RNG = random.Random(4)
GENOME = {"z": random_dna(RNG, 8000), "a": random_dna(RNG, 3000)}


def report(folder, contigs, calls=None, masks=()):
    reference, results = write_fasta(folder / "ref.fa", GENOME), folder / "results"
    options = AssemblyScoring("bug", "sup", masks=masks)
    score_assembly(write_fasta(folder / "a.fa", contigs), reference, results / "assembly", options)
    if calls:
        score_reads([write_fasta(folder / "calls.fa", calls)], reference, results / "reads", ReadScoring("bug", "sup"))
    write_report([results], folder / "report.html", folder / "out", None, None)
    return folder / "out/tables"


def test_a_half_covered_stretch_is_drawn_by_its_rate(tmp_path):
    (tmp_path / "mask.bed").write_text("z\t2500\t3000\n")
    wrong = substituted(GENOME["z"], [1100, 1400, 1700, 2100, 2300])
    tables = report(tmp_path, GENOME | {"z": wrong}, masks=[tmp_path / "mask.bed"])
    rates = {row["start"]: float(row["errors_per_mb"]) for row in table(tables / "errors_along_genome.tsv")}
    assert (rates["1000"], rates["2000"]) == (3000, 4000)


def test_rows_that_one_assembly_does_not_need_go_to_the_others():
    assert rows_for_each([10, 20, 900, 5000], 1030) == 500 and rows_for_each([5] * 50, 20) == 1


def test_each_error_has_the_reads_of_each_strand(tmp_path):
    wrong = {name: substituted(bases, [1500]) for name, bases in GENOME.items()}
    calls = {f"f{n}": (wrong if n < 5 else GENOME)["z"][100 * n :][:2000] for n in range(7)}
    calls |= {f"r{n}": revcomp((wrong if n < 1 else GENOME)["z"][100 * n :][:2000]) for n in range(4)}
    calls |= {"elsewhere": GENOME["z"][4000:6000], "plasmid": revcomp(wrong["a"][1000:2500])}
    listed = table(report(tmp_path, wrong, calls) / "listed_errors.tsv")
    assert {row["contig"]: (row["position"], row["forward_reads"], row["reverse_reads"]) for row in listed} == {
        "z": ("1501", "5 of 7", "1 of 4"),
        "a": ("1501", "", "1 of 1"),
    }
