"""The plain consensus, the sites where the strands disagree, and how both reach the scores."""

import random
import re

import pytest
from scipy.stats import fisher_exact

from helpers import noisy_reads, random_dna, read_fasta, revcomp, run, summary, table, with_errors, write_fasta
from poremark.consensus.build import ConsensusOptions, build_consensus
from poremark.consensus.pileup import _chance_of_split
from poremark.scoring.assembly import AssemblyScoring, score_assembly

# What a caller misreads, what it calls instead, and how often. Only CCGG reads the same on both strands.
CALLERS = {
    "one strand, substitution": ("GCATC|TCATG", lambda site: site[:2] + "G" + site[3:], 0.9),
    "one strand, deletion": ("GCAT", lambda site: "GCT", 0.95),
    "one strand, insertion": ("GCAT", lambda site: "GCGAT", 0.95),
    "both strands, often": ("CCGG", lambda site: "CTAG", 0.9),
    "both strands, seldom": ("CCGG", lambda site: "CTAG", 0.2),
}


def called_reads(rng, genome, caller, depth=30):
    motif, change, rate = CALLERS[caller]
    return {
        name: with_errors(rng, re.sub(motif, lambda m: change(m[0]) if rng.random() < rate else m[0], bases), 0.015)
        for name, bases in noisy_reads(rng, genome, depth, 1500, rate=0).items()
    }


def scored(assembly, reference):
    score_assembly(assembly, reference, assembly.with_suffix(".out"), AssemblyScoring())
    return assembly.with_suffix(".out")


@pytest.mark.parametrize("caller", CALLERS)
def test_the_plain_consensus_makes_the_errors_that_racon_makes(tmp_path, caller):
    rng = random.Random(1)
    genome = random_dna(rng, 10_000)
    reads = write_fasta(tmp_path / "reads.fa", called_reads(rng, genome, caller))
    reference = write_fasta(tmp_path / "ref.fa", {"c": genome})
    draft = write_fasta(tmp_path / "draft.fa", {"c": with_errors(rng, genome, 0.01)})
    (tmp_path / "reads.paf").write_text(run("minimap2", "-x", "map-ont", draft, reads).stdout)
    (tmp_path / "racon.fa").write_text(run("racon", reads, tmp_path / "reads.paf", draft).stdout)
    build_consensus([reads], reference, tmp_path / "own.fa", ConsensusOptions())
    plain = summary(scored(tmp_path / "own.fa", reference) / "plain")
    racon = summary(scored(tmp_path / "racon.fa", reference))
    assert plain["small_errors"] == pytest.approx(racon["small_errors"], rel=0.3, abs=4)
    assert (plain["small_errors"] == 0) == caller.endswith("seldom")
    assert (plain["strand_disagreements"] > 0) == caller.startswith("one strand")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("plain"), random.Random(2)
    genome = random_dna(rng, 6000)
    reads = write_fasta(folder / "reads.fa", called_reads(rng, genome, "one strand, substitution", depth=50))
    run(
        "poremark-consensus",
        reads,
        "--reference",
        write_fasta(folder / "ref.fa", {"c": genome}),
        "-o",
        folder / "x.fasta",
    )
    return folder, genome


@pytest.mark.parametrize("turn", [str, lambda genome: revcomp(genome[2000:] + genome[:2000])])
def test_strand_sites_are_the_planted_ones_on_whichever_truth_is_scored(built, tmp_path, turn):
    folder, truth = built[0], turn(built[1])
    (tmp_path / "mask.bed").write_text("c\t0\t1000\n")
    options = "--reference", write_fasta(tmp_path / "truth.fa", {"c": truth}), "--mask", tmp_path / "mask.bed"
    run("poremark-score-assembly", folder / "x.fasta", *options, "-o", tmp_path / "out")
    planted = [m.start() + 3 for m in re.finditer("(?=GCATC|TCATG|GATGC|CATGA)", truth + truth[:4]) if m.start() > 1000]
    listed = [int(row["position"]) for row in table(tmp_path / "out/plain/strand_sites.tsv")]
    assert set(listed) <= set(planted) and len(listed) >= 0.85 * len(planted)
    own, plain = summary(tmp_path / "out"), summary(tmp_path / "out/plain")
    assert own["strand_disagreements"] == plain["strand_disagreements"] == len(listed)
    assert (plain["kind"], plain["stage"], plain["basecaller"]) == ("assembly", "plain", own["basecaller"])
    assert [path.name for path in folder.glob("*.fasta")] == ["x.fasta"]


@pytest.mark.parametrize("changed", ["x.fasta", "x.fasta.plain"])
def test_stale_companions_are_never_used(built, tmp_path, changed):
    for path in built[0].glob("x.fasta*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    assert (scored(tmp_path / "x.fasta", built[0] / "ref.fa") / "plain/summary.json").exists()
    write_fasta(tmp_path / changed, {"c": read_fasta(tmp_path / changed)["c"][:-9]})
    result = scored(tmp_path / "x.fasta", built[0] / "ref.fa")
    assert summary(result)["strand_disagreements"] is None and not (result / "plain").exists()


def test_the_chance_of_a_split_is_fishers():
    rng = random.Random(3)
    for a, b, c, d in ([rng.randrange(1, 40) for _ in range(4)] for _ in range(20)):
        assert _chance_of_split(a, b, c, d) == pytest.approx(fisher_exact([[a, b], [c, d]], "greater").pvalue)
