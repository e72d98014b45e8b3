"""Assemblies in pieces: a break is neither right nor wrong."""

import random

import pytest

from helpers import random_dna, revcomp, substituted, summary, table, write_fasta
from poremark.scoring.assembly import AssemblyScoring, score_assembly

RNG = random.Random(1)
LEFT, CASSETTE, RIGHT, REPEAT = (random_dna(RNG, length) for length in (15_000, 6000, 14_000, 1000))
GENOME = LEFT + REPEAT + CASSETTE + REPEAT + RIGHT
STRANDS = pytest.mark.parametrize("strand", [str, revcomp])


def score(folder, contigs, title="chr"):
    """With a locus in every thousand bases."""
    (folder / "loci.bed").write_text("".join(f"chr\t{n + 50}\t{n + 950}\n" for n in range(0, len(GENOME), 1000)))
    reference, assembly = write_fasta(folder / "ref.fa", {title: GENOME}), write_fasta(folder / "asm.fa", contigs)
    score_assembly(assembly, reference, folder / "out", AssemblyScoring(given=True, annotation=folder / "loci.bed"))
    return summary(folder / "out")


@STRANDS
@pytest.mark.parametrize("turn", [0, 4000, 20_000])
def test_a_stretch_between_repeats_on_a_contig_of_its_own_is_no_deletion(tmp_path, strand, turn):
    rest = substituted(LEFT + REPEAT + RIGHT, [2500, 25_500])
    contigs = {"rest": strand(rest[turn:] + rest[:turn]), "cassette": REPEAT + substituted(CASSETTE, [3500])}
    found = score(tmp_path, contigs, "chr circular=true")
    assert [int(row["position"]) for row in table(tmp_path / "out/errors.tsv")] == [2501, 19_501, 32_501]
    assert (found["genes"]["changed"], found["completeness"]["pieces"]) == (3, 2)
    # Chance likeness at its edges can shift the break by a few bases.
    assert found["missing_reference_bases"] + found["extra_copy_bases"] < 20


@STRANDS
def test_a_contig_that_ends_in_a_new_copy_of_a_repeat_deletes_nothing(tmp_path, strand):
    found = score(tmp_path, {"a": strand(GENOME[:8000] + REPEAT), "b": REPEAT + GENOME[8000:]})
    assert found["genes"]["changed"] == 0 and found["missing_reference_bases"] < 20
    assert found["errors"] <= len(REPEAT) and found["extra_copy_bases"] <= 2 * len(REPEAT) + 20


def test_a_spare_copy_does_not_excuse_a_deletion(tmp_path):
    assert score(tmp_path, {"holed": GENOME[:5000] + GENOME[7000:], "whole": GENOME})["errors"] == 2000


@pytest.mark.parametrize("unknown", [10, 100, 700])
def test_a_gap_in_a_scaffold_is_missing_reference_whatever_its_length(tmp_path, unknown):
    found = score(tmp_path, {"scaffold": substituted(GENOME[:9300] + "n" * unknown + GENOME[9600:], [-500])})
    assert (found["errors"], found["missing_reference_bases"], found["genes"]["missing"]) == (1, 300, 1)
    assert table(tmp_path / "out/errors.tsv")[0]["assembly_contig"].startswith(f"scaffold:{9301 + unknown}-")


def test_scraps_between_runs_of_n_are_no_errors(tmp_path):
    scraps = "".join("N" * 50 + GENOME[9000 + 100 * n :][:length] for n, length in enumerate((8, 15, 30, 60)))
    found = score(tmp_path, {"masked": GENOME[:8900] + scraps + "N" * 50 + GENOME[9600:]})
    assert (found["errors"], found["completeness"]["extra_contigs"]) == (0, 0)
