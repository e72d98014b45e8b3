"""Foreign reads, adapters, short reads and circles: each consensus must be exactly the sample's sequence."""

import random

import pytest

from helpers import noisy_reads, random_dna, read_fasta, revcomp, with_errors, write_fasta
from poremark.consensus.build import ConsensusOptions, build_consensus


def consensus(folder, reads, reference):
    """Built in this process, which saves each test a second. Here the plain consensus must be just as right."""
    files = write_fasta(folder / "reads.fa", reads), write_fasta(folder / "ref.fa", reference)
    build_consensus([files[0]], files[1], folder / "out.fasta", ConsensusOptions(max_depth=40))
    assert read_fasta(folder / "out.fasta.plain") == read_fasta(folder / "out.fasta")
    return read_fasta(folder / "out.fasta")


def copies(rng, molecule, count, prefix, adapter="", rate=0.02):
    """Reads of a whole molecule, from both strands in turn."""
    return {
        f"{prefix}{number}": with_errors(rng, adapter + (revcomp, str)[number % 2](molecule) + revcomp(adapter), rate)
        for number in range(count)
    }


@pytest.mark.parametrize(
    ("shared", "read_length", "foreign_depth"), [(1300, 3000, 25), (1300, 3000, 150), (4000, 1200, 80)]
)
def test_a_missing_plasmid_does_not_vote_on_the_gene_that_it_shares(tmp_path, shared, read_length, foreign_depth):
    rng = random.Random(1)
    genome = random_dna(rng, 9000)
    plasmid = with_errors(rng, genome[3000 : 3000 + shared], 0.02) + random_dna(rng, 2500)
    reads = noisy_reads(rng, genome, 25, read_length, 0.02, circular=True)
    reads |= noisy_reads(rng, plasmid, foreign_depth, read_length, 0.02, circular=True, prefix="foreign")
    assert consensus(tmp_path, reads, {"chr": genome}) == {"chr": genome}


@pytest.mark.parametrize(("sequenced", "unshared"), [(12_000, 900), (6000, 900), (12_000, 0)])
def test_a_control_does_not_vote_whether_or_not_the_sample_covers_its_place(tmp_path, sequenced, unshared):
    rng = random.Random(2)
    genome = random_dna(rng, 12_000)
    control = random_dna(rng, unshared) + with_errors(rng, genome[8000:9500], 0.04)
    reads = noisy_reads(rng, genome[:sequenced], 20, rate=0.02) | copies(rng, control, 80, "control")
    (built,) = consensus(tmp_path, reads, {"chr": genome}).values()
    assert genome.startswith(built) and len(built) > sequenced - 200


def test_chimeras_noisy_ends_and_reads_that_overhang_the_contig_still_vote(tmp_path):
    rng = random.Random(3)
    genome = random_dna(rng, 12_000)
    names, reads = zip(*noisy_reads(rng, genome, 16, 2000, 0.01).items(), strict=True)
    spoiled = [read + rng.choice([random_dna(rng, 1500), revcomp(rng.choice(reads))]) for read in reads]
    assert consensus(tmp_path, dict(zip(names, spoiled, strict=True)), {"c": genome[2000:10_000]}) == {
        "c": genome[2000:10_000]
    }


def test_a_rearranged_strain_keeps_its_reads(tmp_path):
    rng = random.Random(4)
    first, middle, last, repeat = (random_dna(rng, size) for size in (4000, 7000, 4000, 600))
    reference, strain = (first + repeat + side(middle) + revcomp(repeat) + last for side in (str, revcomp))
    built = consensus(tmp_path, noisy_reads(rng, strain, 20, rate=0.02), {"chr": reference})
    assert built == {"chr": reference}


@pytest.mark.parametrize("adapter_length", [0, 25, 140])
def test_adapters_never_enter_an_amplicon(tmp_path, adapter_length):
    rng = random.Random(5)
    amplicons = {f"short_by_{short}": random_dna(rng, 200 + 40 * short) for short in (0, 1, 3, 5, 12)}
    adapter, reads = random_dna(rng, adapter_length), {}
    for name, bases in amplicons.items():
        molecule = bases[(short := int(name[9:])) : len(bases) - short]
        reads |= copies(rng, molecule, 24, name, adapter)
        reads |= copies(rng, molecule + revcomp(adapter) + adapter + molecule, 6, f"fused_{name}", adapter)
    built = consensus(tmp_path, reads, amplicons)
    assert built["short_by_0"] == amplicons["short_by_0"] and len(built) == len(amplicons)
    for name, bases in built.items():
        amplicon = amplicons[name.partition(".")[0]]
        assert bases in amplicon and len(bases) > len(amplicon) - 150


def test_primers_do_not_overwrite_the_sample_in_tiled_amplicons(tmp_path):
    rng = random.Random(6)
    genome, adapter, reads = random_dna(rng, 3000), random_dna(rng, 60), {}
    for start, depth in zip(range(500, 2000, 290), [20, 200] * 3, strict=True):
        amplicon = list(genome[start : start + 420])
        for mismatch in (14, 20, -15, -21):
            amplicon[mismatch] = revcomp(amplicon[mismatch])
        reads |= copies(rng, "".join(amplicon), depth, f"from{start}_", adapter)
    (built,) = consensus(tmp_path, reads, {"chr": genome}).values()
    assert genome[600:2300] in built and built in genome


@pytest.mark.parametrize("length", [150, 300, 500])
def test_short_reads_give_a_whole_consensus(tmp_path, length):
    rng = random.Random(7)
    reference = random_dna(rng, 3000)
    strain = reference[:50] + with_errors(rng, reference[50:-50], 0.005) + reference[-50:]
    reads = noisy_reads(rng, strain, 40, length, 0.02, circular=True)
    assert consensus(tmp_path, reads, {"chr": reference}) == {"chr": strain}


@pytest.mark.parametrize("difference", ["substitutions", "homopolymer", "insertion", "deletion", "tandem repeat"])
def test_a_difference_at_the_origin_of_an_unmarked_circle_is_kept(tmp_path, difference):
    rng = random.Random(8)
    body, unit = random_dna(rng, 4000), random_dna(rng, 60)
    reference, strain = {
        "substitutions": ("AC" + body + "GT", "TG" + body + "CA"),
        "homopolymer": ("AAAAC" + body + "GAAAA", "AAAC" + body + "GAAA"),
        "insertion": (body, body + random_dna(rng, 400)),
        "deletion": (body, body[450:-500]),
        "tandem repeat": (unit * 3 + body + unit * 3, unit * 3 + body + unit * 5),
    }[difference]
    built = consensus(tmp_path, noisy_reads(rng, strain, 30, 2500, 0.04, circular=True), {"chr": reference})
    assert len(built["chr"]) == len(strain) and built["chr"] in strain * 2
    assert "circular=true" in (tmp_path / "out.fasta").read_text()


@pytest.mark.parametrize("depth", [6, 30])
def test_accurate_reads_keep_their_homopolymers_at_every_length(tmp_path, depth):
    rng = random.Random(9)
    genome = "".join(random_dna(rng, 60) + "C" + "A" * length + "G" for length in [*range(4, 13), 20, 32] * 5)
    genome += random_dna(rng, 100)
    assert consensus(tmp_path, copies(rng, genome, depth, "read", rate=0.003), {"chr": genome}) == {"chr": genome}
