import random

import numpy as np
import pytest

from helpers import noisy_reads, random_dna, read_fasta, run, summary, table, with_errors, write_fasta
from poremark.consensus import error_model, refinement
from poremark.support import dna


def consensus(folder, reads, reference, *options):
    files = write_fasta(folder / "reads.fa", reads), write_fasta(folder / "ref.fa", reference)
    run("poremark-consensus", files[0], "--reference", files[1], "-o", folder / "consensus.fa", *options)
    return read_fasta(folder / "consensus.fa")


def test_consensus_is_the_sequenced_strain_and_never_the_reference(tmp_path):
    rng = random.Random(1)
    reference = random_dna(rng, 20_000)
    edited = (
        with_errors(rng, reference[100:6000], 0.02) + random_dna(rng, 900) + reference[6000:12_000] + reference[13_500:]
    )
    strain = reference[:100] + edited
    assert consensus(tmp_path, noisy_reads(rng, strain, 40, 6000), {"chr": reference}) == {"chr": strain}


def test_many_contigs_with_circles_and_a_small_plasmid(tmp_path):
    rng = random.Random(2)
    contigs = {"chromosome": random_dna(rng, 9000), "plasmid": random_dna(rng, 1400), "linear": random_dna(rng, 5000)}
    reads = noisy_reads(rng, contigs["chromosome"], 30, circular=True, prefix="c") | noisy_reads(
        rng, contigs["linear"], 30, prefix="l"
    )
    reads |= noisy_reads(rng, contigs["plasmid"], 600, 1400, circular=True, prefix="p")
    titles = {name + " circular=true" * (name != "linear"): sequence for name, sequence in contigs.items()}
    assert consensus(tmp_path, reads, titles | {"absent": random_dna(rng, 2000)}) == contigs
    assert (tmp_path / "consensus.fa").read_text().count("circular=true") == 2


def test_each_haplotype_keeps_its_own_reads(tmp_path):
    rng = random.Random(3)
    first = random_dna(rng, 12_000)
    haplotypes = {"hap1": first, "hap2": with_errors(rng, first, 0.015)}
    reads = {
        name: read
        for hap, bases in haplotypes.items()
        for name, read in noisy_reads(rng, bases, 25, 4000, 0.04, prefix=hap).items()
    }
    assert consensus(tmp_path, reads, haplotypes) == haplotypes


def test_thin_and_uncovered_stretches_are_reported_and_parts_equal_the_whole(tmp_path):
    rng = random.Random(4)
    genome = random_dna(rng, 24_000)
    reads = (
        noisy_reads(rng, genome[:9000], 25, prefix="a")
        | noisy_reads(rng, genome[18_000:], 25, prefix="b")
        | {"lone": genome[11_000:14_000]}
    )
    whole = consensus(tmp_path, reads, {"chr": genome}, "--threads", 1)
    assert list(whole) == ["chr.part1", "chr.part2"] and all(piece in genome for piece in whole.values())
    assert 14_000 < sum(map(len, whole.values())) <= 15_000

    shuffled = write_fasta(tmp_path / "shuffled.fa", dict(rng.sample(sorted(reads.items()), len(reads))))
    run(
        "poremark-consensus-step",
        "split",
        shuffled,
        "--reference",
        tmp_path / "ref.fa",
        "--part-size",
        0.007,
        "--threads",
        3,
        "-o",
        tmp_path / "parts",
    )
    parts = sorted((tmp_path / "parts").glob("*.sqlite"))
    for part in parts:
        run("poremark-consensus-step", "build", part, "-o", part.with_suffix(".tsv"))
    run(
        "poremark-consensus-step",
        "join",
        *(part.with_suffix(".tsv") for part in parts),
        "--reference",
        tmp_path / "ref.fa",
        "-o",
        tmp_path / "joined",
    )
    assert len(parts) > 2 and read_fasta(tmp_path / "joined/consensus.fasta") == whole
    assert read_fasta(tmp_path / "joined/plain_consensus.fasta") == read_fasta(tmp_path / "consensus.fa.plain")
    gaps = table(tmp_path / "joined/consensus_gaps.tsv")
    assert [
        gap["reason"]
        for gap in gaps
        for position in (10_000, 12_500)
        if int(gap["start"]) <= position < int(gap["end"])
    ] == ["uncovered", "thin"]
    assert sum(int(gap["end"]) - int(gap["start"]) for gap in gaps) == 24_000 - sum(map(len, whole.values()))


def test_accuracy_rises_with_depth(tmp_path):
    rng = random.Random(5)
    genome = random_dna(rng, 9000)
    files = (
        write_fasta(tmp_path / "reads.fa", noisy_reads(rng, genome, 28, rate=0.12)),
        write_fasta(tmp_path / "ref.fa", {"chr": genome}),
    )
    run("poremark-consensus-step", "split", files[0], "--reference", files[1], "-o", tmp_path / "parts")
    run(
        "poremark-consensus-step",
        "depth",
        tmp_path / "parts/part_00000.sqlite",
        "--reference",
        files[1],
        "--sample",
        "s",
        "--basecaller",
        "b",
        "-o",
        tmp_path / "curve",
    )
    rows = table(tmp_path / "curve/depth.tsv")
    errors = {depth: [int(row["small_errors"]) for row in rows if row["depth"] == depth] for depth in ("5", "10", "20")}
    assert min(errors["5"]) > max(errors["10"]) and sum(errors["10"]) > sum(errors["20"]) and len(set(errors["5"])) > 1


def log_likelihood(template, read, model):
    """The pair HMM in full, with no band and no rescaling."""
    row = np.eye(len(read) + 1)[0]
    for column, context in enumerate(error_model.contexts(template)):
        events = model[context].astype(float)
        for i, base in enumerate(read):
            row[i + 1] += row[i] * events[error_model.ADD + base]
        if column < len(template):
            row = row * events[error_model.SKIP] + np.append(0, row[:-1] * events[read])
    return np.log(row[-1])


def test_scoring_an_edit_locally_equals_recomputing_everything():
    rng = random.Random(6)
    text = random_dna(rng, 15) + "AAAAAAAAAA" + random_dna(rng, 15)
    template, read = dna.encode(text), dna.encode(with_errors(rng, text, 0.1))
    model = error_model.estimate(np.random.default_rng(0).gamma(0.3, 0.02, error_model.empty_counts().shape))[0]
    context = error_model.contexts(template)
    lattice = refinement._fill(read, context, model, np.zeros((len(context), error_model.EVENTS), np.float32))
    before = log_likelihood(template, read, model)
    for position in range(len(template)):
        events = 0, 2, error_model.SKIP, error_model.ADD, error_model.ADD + 3
        longer = position, min(len(template), position + 2), dna.encode("GTC")
        for edit in (*(refinement._as_replacement(position, event) for event in events), longer):
            changed = refinement._changed_columns(template, context, *edit)
            found = refinement._log_ratio(read, lattice, *changed, model, np.full(len(read) + 1, np.nan, np.float32))
            expected = log_likelihood(refinement._replaced(template, *edit), read, model) - before
            assert found == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("folder", "reads", "small_errors", "plain_errors", "large_gap", "bases"),
    [
        ("reads-ecoli-r94-deep-medaka", "test_reads.fasta.gz", 340, 850, 776, 240_000),
        ("reads-ecoli-deep-modkit", "ecoli_reg.sorted.bam", 10, 10, 0, 70_000),
    ],
)
def test_real_reads_beat_wicks_protocol_and_keep_the_real_insertion(
    data, tmp_path, folder, reads, small_errors, plain_errors, large_gap, bases
):
    reference = data / folder / "derived_reference.fasta"
    run("poremark-consensus", data / folder / reads, "--reference", reference, "-o", tmp_path / "consensus.fa")
    run("poremark-score-assembly", tmp_path / "consensus.fa", "--reference", reference, "-o", tmp_path / "out")
    found = summary(tmp_path / "out")
    assert found["small_errors"] <= small_errors and found["scored_bases"] >= bases
    assert found["errors"] - found["small_errors"] == pytest.approx(large_gap, abs=5)
    plain = summary(tmp_path / "out/plain")
    assert plain["small_errors"] <= plain_errors
    assert plain["errors"] - plain["small_errors"] == pytest.approx(large_gap, abs=5)


def test_copy_numbers_of_tandem_repeats_come_from_the_reads(tmp_path):
    rng = random.Random(7)
    # A unit's length, and its copies in the reference and in the sequenced strain.
    repeats = [(100, 15, 16), (60, 15, 14), (12, 30, 31), (400, 2, 3), (1500, 1, 2)]
    pieces = [(random_dna(rng, 3000), random_dna(rng, unit), counts) for unit, *counts in repeats]
    reference, strain = (
        "".join(flank + unit * counts[side] for flank, unit, counts in pieces) + pieces[0][0][::-1] for side in (0, 1)
    )
    assert consensus(tmp_path, noisy_reads(rng, strain, 40, 12_000, 0.03), {"chr": reference}) == {"chr": strain}
