import random

import pytest

from helpers import random_dna, revcomp, summary, table, with_errors, write_fasta
from poremark.scoring.assembly import AssemblyScoring, score_assembly

COUNTS = "scored_bases errors small_errors errors_by_class errors_by_motif extra_copy_bases missing_reference_bases"


def score(folder, assembly, reference, **options):
    """In this process, since the property tests score hundreds of assemblies."""
    files = write_fasta(folder / "assembly.fa", assembly), write_fasta(folder / "ref.fa", reference)
    score_assembly(*files, folder / "out", AssemblyScoring(**options))
    return summary(folder / "out")


def rotated(sequence, start):
    return sequence[start % len(sequence) :] + sequence[: start % len(sequence)]


def substituted(sequence, positions):
    return "".join(revcomp(base) if place in positions else base for place, base in enumerate(sequence))


def edited_circle(rng, genome):
    """An assembly with planted differences, and where they lie in the genome and in the assembly."""
    assembly, places = "", []
    for start in range(0, len(genome), 1500):
        piece = genome[start : start + 1500]
        head, tail, size = piece[:700], piece[700:], rng.choice([1, 3, 25, 300])
        places.append((start + 700, len(assembly) + 700))
        assembly += head + rng.choice(
            [
                tail[size:],
                random_dna(rng, size) + tail,
                substituted(tail, {0, 2, 9}),
                with_errors(rng, tail[:60], 0.1) + tail[60:],
                substituted(tail[size:], {4}),
                revcomp(tail[:400]) + tail[400:],
            ]
        )
    return assembly, places


def check_rotations(folder, seed, trials=10):
    rng = random.Random(seed)
    genome = random_dna(rng, 9000)
    assembly, places = edited_circle(rng, genome)
    expected = score(folder, {"a circular=true": assembly}, {"c circular=true": genome})
    runs = table(folder / "out/homopolymers.tsv")
    assert expected["scored_bases"] == 9000 and expected["errors"] and not expected["extra_copy_bases"]
    for _ in range(trials):
        origin, cut = (rng.choice(places)[side] + rng.choice([0, 1, 2, -1, 12, -30, 150, 320]) for side in (0, 1))
        strand, header = rng.choice([str, revcomp]), rng.choice(["c", "c circular=true"])
        found = score(folder, {"a circular=true": strand(rotated(assembly, cut))}, {header: rotated(genome, origin)})
        assert [found[key] for key in COUNTS.split()] == [expected[key] for key in COUNTS.split()]
        assert table(folder / "out/homopolymers.tsv") == runs


@pytest.mark.parametrize("seed", range(6))
def test_no_count_depends_on_where_a_circle_starts_or_on_its_strand(tmp_path, seed):
    check_rotations(tmp_path, seed)


@pytest.mark.parametrize("cut", [0, 3, 30, 2000, 2970, 3030, 4500, -2, -40])
@pytest.mark.parametrize("strand", [str, revcomp])
def test_a_circle_needs_no_header_and_a_gap_over_its_origin_is_one_row(tmp_path, cut, strand):
    genome = random_dna(random.Random(1), 8000)
    assembly = strand(rotated(substituted(genome[5000:7700] + genome[200:5000], {1, 3400}), cut))
    found = score(tmp_path, {"a": assembly}, {"c": genome})
    assert (found["errors"], found["small_errors"], found["scored_bases"]) == (502, 2, 8000)
    small, other, gap = table(tmp_path / "out/errors.tsv")
    assert (small["position"], other["position"], gap["bases"]) == ("901", "5002", "500")
    assert all(strand(assembly[int(row["assembly_position"]) - 1]) == row["alt"] for row in (small, other))


@pytest.mark.parametrize("strand", [str, revcomp])
@pytest.mark.parametrize(
    ("copies", "extra"),
    [
        (lambda noisy, _: {"p": noisy * 8}, 28_000),
        (lambda noisy, _: {"p circular=true": noisy + noisy[:3000]}, 3000),
        (lambda noisy, _: {"p": noisy + noisy[:30]}, 30),
        (lambda noisy, _: {"p": noisy, "again": rotated(noisy, 900)}, 4000),
        (lambda noisy, perfect: {"first": perfect, "p": noisy, "last": perfect}, 8000),
        (lambda noisy, perfect: {"p": perfect + noisy + perfect}, 8000),
        (lambda noisy, perfect: {"p": noisy, "related": substituted(perfect[:1000], range(25, 990, 50))}, 1000),
    ],
)
def test_extra_copies_are_listed_and_change_no_score(tmp_path, copies, extra, strand):
    rng = random.Random(2)
    reference = {"chr": random_dna(rng, 5000), "plasmid": random_dna(rng, 4000)}
    noisy = substituted(reference["plasmid"], range(300, 4000, 500))
    once = score(tmp_path, {"chr": reference["chr"], "p": noisy}, reference)
    contigs = {name: strand(bases) for name, bases in copies(noisy, reference["plasmid"]).items()}
    found = score(tmp_path, {"chr": reference["chr"], **contigs}, reference)
    assert (found["scored_bases"], found["errors"], found["q_score"]) == (9000, 8, once["q_score"])
    assert (
        found["extra_copy_bases"] == sum(int(row["bases"]) for row in table(tmp_path / "out/extra_copies.tsv")) == extra
    )
    assert [int(row["position"]) for row in table(tmp_path / "out/errors.tsv")] == list(range(301, 4000, 500))


def test_scored_stretches_leave_out_what_is_masked_ambiguous_or_missing(tmp_path):
    genome = random_dna(random.Random(3), 6000)
    (tmp_path / "mask.bed").write_text("c\t100\t250\n")
    assembly = {"a": genome[5000:] + genome[:3000], "b": genome[2500:4000]}
    found = score(tmp_path, assembly, {"c": genome[:900] + "N" + genome[901:]}, masks=[tmp_path / "mask.bed"])
    assert (tmp_path / "out/scored.bed").read_text() == "c\t0\t100\nc\t250\t900\nc\t901\t4000\nc\t5000\t6000\n"
    assert (found["scored_bases"], found["extra_copy_bases"], found["strand_disagreements"]) == (4849, 500, None)


@pytest.mark.parametrize(("unit", "true", "called"), [(1, 32, 9), (1, 9, 40), (57, 10, 7), (178, 3, 8), (1500, 1, 2)])
def test_a_large_gap_in_a_repeat_is_one_row_at_the_repeats_start(tmp_path, unit, true, called):
    rng = random.Random(4)
    left, repeat, right = random_dna(rng, 5000) + "C", random_dna(rng, unit - 1) + "A", "G" + random_dna(rng, 5000)
    for strand in (str, revcomp):
        score(tmp_path, {"a": strand(left + repeat * called + right)}, {"c": left + repeat * true + right})
        rows = [(row["position"], int(row["bases"])) for row in table(tmp_path / "out/errors.tsv")]
        assert rows == [("5002", unit * abs(true - called))]
