import random
import re
import runpy
from types import SimpleNamespace

import pytest

from helpers import ROOT, noisy_reads, random_dna, read_fasta, revcomp, run, table, with_errors, write_fasta
from poremark.scoring.differences import MotifSet
from poremark.scoring.named_motifs import motif_enrichment

trials = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/motif_trials.py")))


def reported(folder, reads, reference):
    run("poremark-score-reads", reads, "--reference", reference, "-o", folder / "out")
    rows = table(folder / "out/motifs.tsv")
    assert len({row["motif"] for row in rows}) == len(rows)
    return {row["motif"]: row for row in rows}


def reported_for(folder, reads, genome):
    return reported(folder, write_fasta(folder / "reads.fa", reads), write_fasta(folder / "ref.fa", {"chr": genome}))


def with_transitions(sequence, positions):
    bases = list(sequence)
    for position in positions:
        bases[position] = "GTAC"["ACGT".index(bases[position])]
    return "".join(bases)


def some_matches(rng, pattern, sequence, share):
    return [match.start() for match in re.finditer(pattern, sequence) if rng.random() < share]


def motifs_found(folder, seed, planted, depth=12, rate=0.04):
    """`planted` maps a regular expression to the offset in it at which reads go wrong half the time."""
    rng = random.Random(seed)
    genome, reads = random_dna(rng, 300_000), {}
    for name, read in noisy_reads(rng, genome, depth, 5000, 0).items():
        bases = list(read)
        for pattern, offset in planted.items():
            for match in re.finditer(f"(?={pattern})", read):
                if rng.random() < 0.5:
                    position = match.start() + offset
                    bases[position : position + 2] = [
                        "ACGT".replace(base, "")[rng.randrange(3)] for base in read[position : position + 2]
                    ]
        reads[name] = with_errors(rng, "".join(bases), rate)
    return reported_for(folder, reads, genome)


def test_planted_motifs_are_found_degenerate_split_and_by_strand(tmp_path):
    found = motifs_found(tmp_path, 1, {"CC[AT]GG": 1, "AAC.{6}GTGC": 1, "GAGTC": 2})
    assert sorted(found) == sorted({"CCWGG", "AACNNNNNNGTGC", "GAGTC"})
    assert float(found["GAGTC"]["error_rate"]) > 3 * float(found["GAGTC"]["opposite_strand_error_rate"])


@pytest.mark.parametrize(("depth", "rate"), [(12, 0.04), (1, 0.1), (3, 0.002)])
def test_no_motif_is_reported_when_none_was_planted(tmp_path, depth, rate):
    assert motifs_found(tmp_path, depth, {}, depth, rate) == {}


@pytest.mark.parametrize("depth", [2, 6])
@pytest.mark.parametrize("difference", list(trials.DIFFERENCES)[1:])
def test_strain_differences_are_neither_discovered_nor_confirmed(difference, depth):
    assert trials.trial([depth, *difference.encode()], difference, None, depth) == ([], [])


@pytest.mark.parametrize(
    ("planted", "difference", "depth"),
    [
        ("one strand, every read", "CpG transitions", 1),
        ("Dcm, both strands", "Dcm transitions", 3),
        ("Dam, any error", "dispersed repeat", 5),
        ("Dcm, the same deletion", "heterozygous CpG", 10),
    ],
)
def test_a_motif_is_found_in_a_sample_that_also_differs(planted, difference, depth):
    motif = trials.PLANTED[planted][0]
    discovered, confirmed = trials.trial([depth], difference, planted, depth)
    assert discovered == [motif] and motif in confirmed


def test_rates_are_the_basecallers_alone(tmp_path):
    """The sample differs at twice the basecaller's error rate, and more so at the motif."""
    rng = random.Random(3)
    genome = random_dna(rng, 80_000)
    strain = with_transitions(genome, some_matches(rng, ".", genome, 0.02) + some_matches(rng, "GATC", genome, 0.2))
    reads = {
        name: with_errors(rng, with_transitions(read, some_matches(rng, "(?<=G)ATC", read, 0.5)), 0.01)
        for name, read in noisy_reads(rng, strain, 10, rate=0).items()
    }
    (motif, found), *others = reported_for(tmp_path, reads, genome).items()
    intact = sum(strain.startswith("GATC", site) for site in some_matches(rng, "GATC", genome, 1)) / genome.count(
        "GATC"
    )
    assert motif == "GATC" and not others
    assert float(found["background_error_rate"]) == pytest.approx(0.01 + intact * 0.5 / 256, rel=0.1)
    assert float(found["error_rate"]) == pytest.approx(0.01 + intact * 0.5 / 5, rel=0.1)


@pytest.mark.parametrize("strands", [(str, revcomp), (str,)], ids=["both strands", "one strand only"])
def test_named_motifs_have_the_planted_enrichment_whichever_way_they_are_written(strands):
    rng = random.Random(4)
    genome = random_dna(rng, 100_000)
    strain = with_transitions(genome, some_matches(rng, "CG", genome, 0.1))
    pieces = [strand(strain[start : start + 2000]) for start in range(0, 99_000, 400) for strand in strands]
    reads = (with_errors(rng, with_transitions(read, some_matches(rng, "ACCT", read, 0.3)), 0.01) for read in pieces)
    motifs = MotifSet(["ACCT", "AGGT", "ACGTACGTACGTACGTACGT"])
    found = motif_enrichment(trials.piled_up(genome, reads, motifs), motifs)
    # Without the opposite strand, variants stay in the background.
    background = 0.01 + 0.3 / 256 + (0.1 / 16 if len(strands) == 1 else 0)
    expected = pytest.approx((0.01 + 0.3 / 4) / background, rel=0.15)
    assert (found["ACCT"], found["AGGT"]) == (expected, expected)
    assert found["CpG"] is found["Dam"] is found["ACGTACGTACGTACGTACGT"] is None


def test_a_stray_read_from_the_other_strand_does_not_make_variants_one_sided():
    rng, motifs = random.Random(6), MotifSet()
    genome = random_dna(rng, 100_000)
    strain = genome[:1000] + with_transitions(genome, some_matches(rng, "CG", genome, 0.05))[1000:]
    reads = [revcomp(strain[:1000]), *(strain[start : start + 2000] for start in range(0, 99_000, 700))]
    assert set(motif_enrichment(trials.piled_up(genome, reads, motifs), motifs).values()) == {None}


def test_simulated_dcm_methylation_is_found(tmp_path):
    run("poremark-simulate", "-o", tmp_path / "run", "--genome-length", 30_000, "--depth", 5, "--modify", "dcm")
    run("poremark-basecall", "starter", tmp_path / "run/reads.pod5", "-o", tmp_path / "calls.bam")
    assert list(reported(tmp_path, tmp_path / "calls.bam", tmp_path / "run/genome.fasta")) == ["CCWGG"]


def test_real_reads_show_no_motif_against_another_strain(data, tmp_path):
    rng, folder = random.Random(5), data / "reads-ecoli-deep-modkit"
    genome = "".join(read_fasta(folder / "derived_reference.fasta").values()).upper()
    strain = with_transitions(genome, some_matches(rng, "(?<=C)A(?=[AG])", genome, 0.2))
    reference = write_fasta(tmp_path / "ref.fa", {"chr": strain})
    assert reported(tmp_path, folder / "ecoli_reg.sorted.bam", reference) == {}
