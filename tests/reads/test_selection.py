import random

import pytest

from helpers import fails, random_dna, revcomp, run, summary, table, with_errors, write_fasta
from poremark.reads import placements
from poremark.reads.manifest import write_shared_reads
from poremark.reads.selection import Selection, select_reads


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Exact reads of known position on a 100 kb genome, and ten that belong nowhere."""
    folder, rng = tmp_path_factory.mktemp("sample"), random.Random(1)
    genome = random_dna(rng, 100_000)
    spans = {f"r{number}": (start := rng.randrange(97_000), start + 500 + 4 * number) for number in range(500)}
    reads = {name: genome[start:end] for name, (start, end) in spans.items()} | {
        f"junk{n}": random_dna(rng, 900) for n in range(10)
    }
    calls = write_fasta(folder / "calls.fa", reads)
    return spans, [
        "--reference",
        write_fasta(folder / "ref.fa", {"chr": genome}),
        "--call-set",
        calls,
        "--placing-calls",
        calls,
    ]


def select(folder, arguments, *options):
    run("poremark-select", *arguments, *options, "-o", folder)
    return {row["read_id"]: row["fate"] for row in table(folder / "manifest.tsv")}


def bed(path):
    return [tuple(map(int, line.split("\t")[1:])) for line in path.read_text().splitlines()]


def test_without_a_rule_every_read_is_kept(sample, tmp_path):
    assert list(select(tmp_path, sample[1]).values()) == ["test"] * 510


def test_length_and_depth_rules_state_what_they_removed(sample, tmp_path):
    spans, arguments = sample
    fates = select(tmp_path, arguments, "--min-aligned-length", 2000)
    assert {name for name, fate in fates.items() if fate == "test"} == {
        name for name, (start, end) in spans.items() if end - start >= 2000
    }
    assert summary(tmp_path)["removed"] == {"alignment too short": 375, "no alignment": 10}

    fates = select(tmp_path, arguments, "--target-depth", 3)
    kept = sorted(end - start for name, (start, end) in spans.items() if fates[name] == "test")
    assert sum(kept[1:]) < 300_000 <= sum(kept) and kept[0] == summary(tmp_path)[
        "min_aligned_length"
    ] == 2500 - 4 * len(kept)
    assert "alignment too short" in fails("poremark-select", *arguments, "--min-aligned-length", 9000, "-o", tmp_path)


def test_test_reads_are_exactly_those_inside_the_held_out_stretches(sample, tmp_path):
    spans, arguments = sample
    fates = select(tmp_path, arguments, "--role", "both")
    held_out = bed(tmp_path / "tested.bed")
    inside = {
        name for name, (start, end) in spans.items() if any(left <= start and end <= right for left, right in held_out)
    }
    assert {name for name, fate in fates.items() if fate == "test"} == inside
    assert 0.12 < len(inside) / len(spans) < 0.3 and 15 < list(fates.values()).count("validation") < 70
    assert fates["junk0"] == "dropped"


def test_calls_of_other_reads_are_not_compared(sample, tmp_path):
    other = write_fasta(tmp_path / "other_sample.fa", {"x": "ACGT", "y": "ACGT"})
    assert "other_sample.fa" in fails("poremark-select", *sample[1], "--call-set", other, "-o", tmp_path / "out")


def test_guard_finds_repeats_and_haplotypes_of_held_out_sequence_but_not_distant_homologues(tmp_path):
    rng = random.Random(2)
    held_out = random_dna(rng, 5000)
    parts = [
        held_out,
        revcomp(held_out[1000:1300]),
        with_errors(rng, held_out[2000:4000], 0.02),
        with_errors(rng, held_out, 0.17),
    ]
    genome, spans = "", []
    for part in parts:
        genome += random_dna(rng, 2000)
        spans.append((len(genome), len(genome) + len(part)))
        genome += part
    reference = write_fasta(tmp_path / "ref.fa", {"chr": genome})
    (tmp_path / "tested.bed").write_text("chr\t2000\t7000\n")
    run(
        "poremark-guard",
        "--reference",
        reference,
        "--tested-reference",
        reference,
        "--tested",
        tmp_path / "tested.bed",
        "-o",
        tmp_path / "out.bed",
    )
    excluded = {position for start, end in bed(tmp_path / "out.bed") for position in range(start, end)}
    copies = {position for start, end in spans[:3] for position in range(start, end)}
    assert copies <= excluded and len(excluded - copies) < 200


def test_a_read_counts_as_inside_only_if_all_its_alignments_are(tmp_path):
    rng = random.Random(3)
    contigs = {f"c{number}": random_dna(rng, 6000) for number in range(8)}
    places = {
        f"r{number}": [(name, start := rng.randrange(5400), start + 600) for name in rng.sample(list(contigs), parts)]
        for number, parts in enumerate([1] * 150 + [2] * 50)
    }
    parts = {
        f"{read}_{name} parent_read_id={read}": contigs[name][start:end]
        for read, found in places.items()
        for name, start, end in found
    }
    calls, reference = write_fasta(tmp_path / "calls.fa", parts), write_fasta(tmp_path / "ref.fa", contigs)
    fates = select(
        tmp_path / "out", ["--reference", reference, "--call-set", calls, "--placing-calls", calls, "--role", "both"]
    )
    lines = map(str.split, (tmp_path / "out/tested.bed").read_text().splitlines())
    held_out = {(name, at) for name, start, end in lines for at in range(int(start), int(end))}
    covered = {
        read: {(name, at) for name, start, end in found for at in range(start, end)} for read, found in places.items()
    }
    tested = {read for read, fate in fates.items() if fate == "test"}
    assert tested == {read for read in places if covered[read] <= held_out}
    assert set().union(*(covered[read] for read in tested)) == held_out and 20 < len(tested) < 60


def test_test_reads_that_another_sample_would_train_on_are_listed(tmp_path):
    (tmp_path / "one").write_text("read_id\tfate\na\ttest\nb\ttrain\nc\tvalidation\nd\ttrain\ne\ttrain\n")
    (tmp_path / "two").write_text("read_id\tfate\na\ttest\nc\ttest\nd\ttrain\ne\tconsensus\n")
    write_shared_reads([tmp_path / "one", tmp_path / "two"], tmp_path / "shared")
    assert [(row["read_id"], row["fate"]) for row in table(tmp_path / "shared")] == [("c", "test"), ("e", "test")]


def test_the_split_does_not_depend_on_how_many_reads_are_in_memory(tmp_path, monkeypatch):
    rng = random.Random(4)
    genome = random_dna(rng, 60_000)
    reads = {f"r{number}": genome[rng.randrange(59_000) :][: rng.choice([500, 900])] for number in range(300)}
    calls, reference = write_fasta(tmp_path / "calls.fa", reads), write_fasta(tmp_path / "ref.fa", {"chr": genome})
    options = Selection(call_sets=[calls], placing_calls=[calls], role="both", target_depth=2)
    select_reads(reference, tmp_path / "whole", options)
    monkeypatch.setattr(placements, "_READS_PER_BLOCK", 7)
    select_reads(reference, tmp_path / "blocks", options)
    assert summary(tmp_path / "whole")["removed"]["beyond the target depth"]
    for name in ("manifest.tsv", "tested.bed", "summary.json"):
        assert (tmp_path / "whole" / name).read_text() == (tmp_path / "blocks" / name).read_text()


def test_copies_are_found_across_slices_and_in_many_small_contigs(tmp_path):
    rng = random.Random(5)
    held_out = random_dna(rng, 600)
    contigs = {f"small{number}": random_dna(rng, 300) for number in range(50)}
    contigs["small20"], contigs["small21"] = held_out[:300], revcomp(held_out)[:300]
    # Neither is a copy alone, and neighbouring contigs must not add up.
    contigs["small30"], contigs["small31"] = "N" * 240 + held_out[:60], held_out[60:120] + "N" * 240
    contigs["large"] = random_dna(rng, 999_949) + f"N{held_out}N" + random_dna(rng, 5000)
    reference, tested = write_fasta(tmp_path / "ref.fa", contigs), write_fasta(tmp_path / "test.fa", {"chr": held_out})
    (tmp_path / "tested.bed").write_text("chr\t0\t600\n")
    options = "--reference", reference, "--tested-reference", tested, "--tested", tmp_path / "tested.bed"
    run("poremark-guard", *options, "-o", tmp_path / "out.bed")
    found = {
        name: (int(start), int(end))
        for name, start, end in map(str.split, (tmp_path / "out.bed").read_text().splitlines())
    }
    assert found == {"small20": (0, 300), "small21": (0, 300), "large": (999_950 - 24, 1_000_550 + 24)}
