import numpy as np
import pytest
from planted import Caller, Habit, any_bases, letters, molecules_of, with_errors, write_calls, write_fasta

from helpers import fails, read_fasta, revcomp, run, summary, table
from poremark.scoring.reads import ReadScoring, score_reads
from poremark.support.errors import InputError
from poremark.truth import command, reference_check
from poremark.truth.command import TruthOptions, build_truth
from poremark.truth.variants import Variant, apply_variants, differences

LENGTH = 6_000
SITES = range(200, LENGTH, 450)


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def genome(random):
    return any_bases(random, LENGTH)


def changed(genome, positions):
    other = genome.copy()
    other[list(positions)] ^= 2
    return other


def build(folder, random, genome, callers, reference, depth=30, **options):
    calls = write_calls(random, folder, genome, molecules_of(random, len(genome), depth, 2000), callers)
    given = write_fasta(folder / "given.fasta", [reference], "circular=true")
    build_truth(calls, folder / "truth", TruthOptions(given, **options))
    return folder / "truth"


def sequence(truth):
    (bases,) = read_fasta(truth / "truth.fasta").values()
    return bases


def spans(path):
    return [tuple(map(int, line.split("\t")[1:3])) for line in path.read_text().splitlines()]


def test_assembles_circles_of_very_different_size_and_depth(tmp_path, random):
    sizes, depths = (20_000, 2_500, 1_500), (25, 120, 20)
    genome, firsts = any_bases(random, sum(sizes)), np.cumsum([0, *sizes])
    molecules = [m for row in zip(sizes, depths, [4000] * 3, firsts, strict=False) for m in molecules_of(random, *row)]
    calls = write_calls(random, tmp_path, genome, molecules, [Caller("hac", 0.03)])
    run("poremark-truth", *calls, "-o", tmp_path / "truth", "--threads", 1)
    contigs = [bases.upper() for bases in read_fasta(tmp_path / "truth/truth.fasta").values()]
    assert tuple(map(len, contigs)) == sizes
    for contig, true in zip(contigs, np.split(genome, firsts[1:-1]), strict=True):
        assert contig in letters(true) * 2 or revcomp(contig) in letters(true) * 2
    facts = summary(tmp_path / "truth")
    assert (facts["truth"], facts["reference"]["circular_contigs"]) == ("assembled", 3)


def test_an_amplicon_is_one_contig_despite_stalled_and_folded_reads(tmp_path, random):
    amplicon, stall = any_bases(random, 3000), np.tile(any_bases(random, 14), 25)
    folded = np.concatenate([amplicon[:2000], 3 - amplicon[:2000][::-1]])
    parts = [amplicon] * 3 + [amplicon[:2000], amplicon[1000:], amplicon[:1500]] * 8 + [folded] + [stall] * 14
    reads = (with_errors(random, 3 - part[::-1] if n % 2 else part, 0.02) for n, part in enumerate(parts))
    build_truth([write_fasta(tmp_path / "calls.fasta", reads)], tmp_path / "truth", TruthOptions())
    built = sequence(tmp_path / "truth").upper()
    assert len(built) > 2800 and (built in letters(amplicon) or revcomp(built) in letters(amplicon))


def test_a_relative_only_places_the_reads_and_its_stretches_are_carried_over(tmp_path, random, genome):
    relative = np.delete(changed(genome, range(7, LENGTH, 100)), np.r_[1000:1300])
    (tmp_path / "mask.bed").write_text("s0\t2010\t2050\n")
    (tmp_path / "tested.bed").write_text("s0\t510\t4010\n")
    options = {"declared": "relative", "masks": [tmp_path / "mask.bed"], "carried": [tmp_path / "tested.bed"]}
    truth = build(tmp_path, random, genome, [Caller("a", 0.04)], relative, **options)
    assert sequence(truth) == letters(genome)
    assert spans(truth / "mask.bed") == [(2310, 2350)] and spans(truth / "carried/tested.bed") == [(510, 4310)]


def test_uncovered_stretches_of_a_relative_are_not_settled(tmp_path, random, genome):
    relative = np.concatenate([genome, any_bases(random, 60_000)])
    truth = build(tmp_path, random, genome, [Caller("a", 0.02)], relative, declared="relative")
    assert sequence(truth)[100:5900] == letters(genome)[100:5900] and sequence(truth)[LENGTH:].islower()


def test_no_basecaller_is_favoured_and_what_they_dispute_is_not_settled(tmp_path, random, genome):
    one_strand = [Habit(site, 1, 0, lost=site % 4 == 0) for site in SITES[:6]]
    sure_but_wrong = [Habit(site, 1, 1) for site in SITES[6:9]]
    callers = [Caller(name, 0.02, one_strand + sure_but_wrong) for name in ("fast", "hac")] + [Caller("sup", 0.02)]
    truth = build(tmp_path, random, genome, callers, changed(genome, SITES), declared="own")
    assert len(sequence(truth)) == LENGTH
    assert all(base.islower() or base == true for base, true in zip(sequence(truth), letters(genome), strict=True))
    unsettled = [row for row in table(truth / "sites.tsv") if row["status"] != "settled"]
    assert [(int(row["start"]), row["status"]) for row in unsettled] == [(site, "disputed") for site in SITES[6:9]]


def test_a_trusted_reference_of_another_strain_is_rebuilt(tmp_path, random, genome):
    truth = build(tmp_path, random, genome, [Caller("a", 0.03)], changed(genome, SITES))
    assert sequence(truth) == letters(genome)
    assert [summary(truth)[key] for key in ("declared", "truth", "strain_differences")] == ["trusted", "relative", 13]


@pytest.mark.parametrize(("depth", "kind"), [(4, "trusted"), (7, "relative")])
def test_reads_too_thin_to_correct_another_strain_say_how_much_identity_it_costs(tmp_path, random, depth, kind):
    genome = any_bases(random, 20_000)
    truth = build(tmp_path, random, genome, [Caller("a", 0.01)], changed(genome, range(9, 20_000, 40)), depth)
    identities = []
    for reference in (write_fasta(tmp_path / "true.fasta", [genome], "circular=true"), tmp_path / "given.fasta"):
        scored_on = truth / "reference" if identities and kind != "trusted" else reference
        score_reads([tmp_path / "a.fasta"], scored_on, tmp_path / "scores", ReadScoring())
        identities.append(summary(tmp_path / "scores")["mean_identity"])
    assert summary(truth)["truth"] == kind and identities[0] - identities[1] > 0.001
    assert summary(truth)["identity_shortfall"] == pytest.approx(identities[0] - identities[1], rel=0.35)


def test_a_truth_that_is_given_back_does_not_pass_for_a_trusted_genome(tmp_path, random, genome):
    truth = build(tmp_path, random, genome, [Caller("a", 0.03)], genome, declared="own")
    build_truth([tmp_path / "a.fasta"], tmp_path / "again", TruthOptions(truth / "truth.fasta"))
    assert summary(tmp_path / "again")["truth"] == "assembled" and sequence(tmp_path / "again") == letters(genome)


def test_differences_that_the_user_masks_leave_a_reference_trusted(tmp_path, random, genome):
    (tmp_path / "mask.bed").write_text("".join(f"s0\t{site}\t{site + 1}\n" for site in SITES))
    truth = build(tmp_path, random, genome, [Caller("a", 0.03)], changed(genome, SITES), masks=[tmp_path / "mask.bed"])
    assert summary(truth)["truth"] == "trusted" and not summary(truth)["strain_differences"]


def test_a_trusted_reference_with_one_basecallers_errors_is_rebuilt(tmp_path, random, genome):
    callers = [Caller("hac", 0.02, [Habit(site, 1, 0.5) for site in SITES]), Caller("sup", 0.02)]
    truth = build(tmp_path, random, genome, callers, changed(genome, SITES))
    assert sequence(truth).upper() == letters(genome)
    assert (summary(truth)["truth"], summary(truth)["carries_errors_of"]) == ("own", "hac")


@pytest.mark.parametrize("shares", [[(1, 0), (0.9, 0)], [(1, 1), (1, 1)], [(0.95, 0.95), (0.4, 0.4)]])
def test_a_true_genome_stays_although_all_basecallers_err_at_a_motif(tmp_path, random, genome, shares):
    for site in SITES:
        genome[site - 2 : site + 3] = 1, 1, 0, 2, 2
    callers = [Caller(f"c{n}", 0.03 - n / 100, [Habit(site, *own) for site in SITES]) for n, own in enumerate(shares)]
    truth = build(tmp_path, random, genome, callers, genome)
    assert summary(truth)["truth"] == "trusted" and not (truth / "reference").exists()
    assert not (truth / "mask.bed").exists()


def test_a_mixture_of_strains_is_refused_unless_its_reference_is_trusted(tmp_path, random, genome):
    callers = [Caller("a", 0.02, [Habit(site, 0.4, 0.4) for site in range(50, LENGTH, 200)])]
    with pytest.raises(InputError, match="mixture of strains"):
        build(tmp_path, random, genome, callers, genome, declared="relative")
    assert summary(build(tmp_path, random, genome, callers, genome))["truth"] == "trusted"


def test_too_little_depth_is_refused_with_what_to_give_instead(tmp_path, random):
    genome = any_bases(random, 50_000)
    (calls,) = write_calls(random, tmp_path, genome, molecules_of(random, len(genome), 3, 3000), [Caller("a", 0.03)])
    message = fails("poremark-truth", calls, "-o", tmp_path / "truth")
    assert "too little depth" in message and "--max_bases" in message and not (tmp_path / "truth").exists()
    with pytest.raises(InputError, match=r"too little depth.*--truth trusted"):
        build_truth([calls], tmp_path / "truth", TruthOptions(write_fasta(tmp_path / "g.fa", [genome]), "relative"))


def test_a_genome_past_the_limit_is_refused_or_left_unchecked(tmp_path, random, genome, monkeypatch):
    monkeypatch.setattr(command, "LARGEST_GENOME", LENGTH - 1)
    with pytest.raises(InputError, match="genomes of up to"):
        build(tmp_path, random, genome, [Caller("a", 0.03)], genome, depth=1, declared="relative")
    assert summary(build(tmp_path, random, genome, [Caller("a", 0.03)], genome, depth=1))["examined_bases"] == 0


def test_variants_turn_one_sequence_into_the_other_and_lie_leftmost(random):
    for _ in range(500):
        first = "".join(random.choice(list("AC"), 40))
        second = "".join(random.choice([base, "", base + "A", "G"], p=[0.91, 0.03, 0.03, 0.03]) for base in first)
        assert apply_variants(first, differences(first, second)) == second
    assert differences("GCAAAAT", "GCAAAT") == [Variant(2, 3, "")] and Variant(2, 3, "").reach("GCAAAAT") == 6
    assert differences("GTCACAG", "GTCACACAG") == [Variant(2, 2, "CA")]


def test_a_few_differences_are_masked_in_a_reference_that_stays_trusted(tmp_path, random, genome, monkeypatch):
    monkeypatch.setattr(reference_check, "_STRAIN_RATE", 0.01)
    sites = [3, *SITES]
    truth = build(tmp_path, random, genome, [Caller("a", 0.03)], changed(genome, sites))
    assert summary(truth)["truth"] == "trusted" and spans(truth / "mask.bed") == [(site, site + 1) for site in sites]


@pytest.mark.parametrize("disputed", [0, 15, 100])
def test_sites_that_the_reads_leave_open_do_not_hide_whose_consensus_a_reference_is(disputed):
    # Only the second basecaller's consensus has each variant, and the reads settle eight of them as errors.
    has_variant, settled = np.array([[False], [True]]).repeat(8 + disputed, 1), np.arange(8 + disputed) < 8
    for in_guide, source in ((has_variant[1], [False, True]), (has_variant[0], [False, False])):
        assert [reference_check._has_errors_of(has_variant, number, in_guide, settled) for number in (0, 1)] == source


def test_useless_calls_leave_a_trusted_reference_for_scoring_to_report_on(tmp_path, random, genome):
    (tmp_path / "damaged.bam").write_text("not a BAM")
    calls = [tmp_path / "damaged.bam", write_fasta(tmp_path / "foreign.fasta", [any_bases(random, 500)])]
    options = TruthOptions(write_fasta(tmp_path / "given.fasta", [genome]), skip_damaged=True)
    for number in (1, 2):
        build_truth(calls[:number], tmp_path / "truth", options)
        assert [summary(tmp_path / "truth")[key] for key in ("truth", "examined_bases")] == ["trusted", 0]


def test_real_reads_have_the_same_identity_against_their_own_assembly(data, tmp_path):
    reads = data / "reads-ecoli-deep-modkit/ecoli_reg.sorted.bam"
    build_truth([reads], tmp_path / "truth", TruthOptions())
    score_reads([reads], tmp_path / "truth/reference", tmp_path / "scores", ReadScoring())
    assert summary(tmp_path / "scores")["median_identity"] == pytest.approx(0.98496, abs=0.002)
