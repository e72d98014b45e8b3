import random
from collections import Counter

import pytest

from helpers import random_dna, revcomp, run, summary, table, with_errors, write_fasta

# Reference and assembly at each planted site, with its class and number of wrong bases.
SITES = [
    ("TACCAGGTA", "TACTAGGTA", "dcm", 1),
    ("TACCTGGTA", "TACCGGTA", "dcm", 1),
    ("TACCTGGTA", "TACCTAGGTA", "dcm", 1),
    ("TCGAAAAACTG", "TCGAAACTG", "homopolymer_deletion", 2),
    ("TCAGGGTCA", "TCAGGGGTCA", "homopolymer_insertion", 1),
    ("TCGTAACTG", "TCGTACTG", "other_deletion", 1),
    ("TCGAAAACTG", "TCGAACAACTG", "other_insertion", 1),
    ("ATGATCTA", "ATGGTCTA", "substitution", 1),
]


def score(folder, assembly, reference, *options):
    files = write_fasta(folder / "assembly.fa", assembly), write_fasta(folder / "ref.fa", reference)
    run("poremark-score-assembly", files[0], "--reference", files[1], "-o", folder / "out", *options)
    return summary(folder / "out")


@pytest.fixture(scope="module")
def genome():
    return random_dna(random.Random(1), 40_000)


@pytest.mark.parametrize(("flip_reference", "flip_assembly"), [(False, False), (False, True), (True, False)])
def test_planted_errors_are_recovered_exactly_on_both_strands_and_at_contig_ends(
    tmp_path, flip_reference, flip_assembly
):
    rng = random.Random(2)
    spacers = [random_dna(rng, 500) for _ in SITES]
    middles = [
        "".join(spacer + site[side] for spacer, site in zip(spacers, SITES, strict=True)) + spacers[0][::-1]
        for side in (0, 1)
    ]
    reference, assembly = f"ACGTCAGT{middles[0]}TGACTGCTA", f"TCGTCAGT{middles[1]}TGACTCTA"
    expected = Counter({"substitution": 1, "other_deletion": 1})
    for *_, error_class, bases in SITES:
        expected[error_class] += bases
    found = score(
        tmp_path,
        {"a": revcomp(assembly) if flip_assembly else assembly},
        {"chr": revcomp(reference) if flip_reference else reference},
    )
    assert found["errors_by_class"] == expected
    assert (found["errors"], found["substitutions"], found["missing_reference_bases"]) == (11, 3, 0)
    assert found["errors_by_motif"]["Dam"]["errors"] == 1
    rows = table(tmp_path / "out/errors.tsv")
    assert (
        Counter(row["error_class"] for row in rows) == expected
        and len((tmp_path / "out/errors.bed").read_text().splitlines()) == 11
    )
    truth = revcomp(reference) if flip_reference else reference
    assert all(truth[int(row["position"]) - 1] == row["ref"] for row in rows if row["ref"])


def test_large_gaps_unaligned_contigs_and_missing_reference_do_not_vanish(tmp_path, genome):
    rng = random.Random(3)
    assembly = {
        "a": genome[:10_000] + random_dna(rng, 3000) + genome[10_000:20_000] + genome[20_700:30_000],
        "junk": random_dna(rng, 900),
    }
    found = score(tmp_path, assembly, {"chr": genome})
    assert (found["errors"], found["small_errors"], found["unaligned_bases"]) == (4600, 0, 900)
    assert found["missing_reference_bases"] == 10_000
    assert sorted(int(row["bases"]) for row in table(tmp_path / "out/errors.tsv")) == [700, 900, 3000]


def test_a_perfect_rotated_assembly_gets_a_finite_lower_bound(tmp_path, genome):
    found = score(tmp_path, {"a": revcomp(genome[15_000:] + genome[:15_000])}, {"chr": genome})
    assert (found["errors"], found["scored_bases"], found["median_identity"], found["q_score_high"]) == (
        0,
        40_000,
        1,
        None,
    )
    # It must outrank one error in 40,000 bases, which is Q46.02, and its lower bound must not.
    assert found["q_score"] > 46.03 > found["q_score_low"]


def test_masked_and_ambiguous_bases_are_left_out(tmp_path, genome):
    assembly = list(genome)
    for position in (5000, 15_000, 25_000):
        assembly[position] = "ACGT".replace(genome[position], "")[0]
    (tmp_path / "mask.bed").write_text("chr\t4900\t5100\n")
    found = score(
        tmp_path,
        {"a": "".join(assembly)},
        {"chr": genome[:15_000] + "R" + genome[15_001:]},
        "--mask",
        tmp_path / "mask.bed",
    )
    assert (found["errors"], found["scored_bases"]) == (1, 39_799)


def test_a_long_contig_loses_and_gains_nothing_where_its_slices_meet(tmp_path):
    rng = random.Random(4)
    genome = random_dna(rng, 1_200_000)
    assembly = "".join(
        genome[start : start + 499] + "ACGT".replace(genome[start + 499], "")[0] for start in range(0, len(genome), 500)
    )
    found = score(tmp_path, {"a": revcomp(assembly)}, {"chr": genome})
    assert (found["errors"], found["substitutions"], found["scored_bases"]) == (2400, 2400, len(genome))


def test_totals_agree_with_nucmer(tmp_path, genome):
    found = score(tmp_path, {"a": with_errors(random.Random(5), genome, 0.01)}, {"chr": genome})
    run("nucmer", "ref.fa", "assembly.fa", cwd=tmp_path)
    assert found["errors"] == pytest.approx(
        len(run("show-snps", "-CTH", "out.delta", cwd=tmp_path).stdout.splitlines()), rel=0.02
    )


def test_known_answer_for_the_rebaler_assembly(data, tmp_path):
    folder = data / "reads-ecoli-r94-deep-medaka"
    run(
        "poremark-score-assembly",
        folder / "derived_rebaler_assembly.fasta",
        "--reference",
        folder / "derived_reference.fasta",
        "-o",
        tmp_path,
    )
    found = summary(tmp_path)
    assert found["median_identity"] == pytest.approx(0.99691, abs=0.00001)
    assert (found["errors"], found["small_errors"]) == pytest.approx((848, 804), abs=2)
    assert list(found["errors_by_class"].values()) == pytest.approx([6, 584, 24, 114, 81, 41], abs=3)


@pytest.mark.parametrize("turn", [2, 30, -2, -30])
@pytest.mark.parametrize("strand", [str, revcomp])
def test_a_circle_that_starts_just_off_the_origin_has_no_errors(tmp_path, genome, turn, strand):
    found = score(tmp_path, {"a circular=true": strand(genome[turn:] + genome[:turn])}, {"chr": genome})
    assert (found["errors"], found["missing_reference_bases"]) == (0, 0)


def test_an_unaligned_end_over_a_masked_stretch_is_no_error(tmp_path, genome):
    (tmp_path / "mask.bed").write_text("chr\t39300\t40000\n")
    assembly = genome[:39_300] + random_dna(random.Random(6), 700)
    assert score(tmp_path, {"a": revcomp(assembly)}, {"chr": genome}, "--mask", tmp_path / "mask.bed")["errors"] == 0
