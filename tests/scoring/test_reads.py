import random
import re
import statistics
import uuid
from collections import defaultdict

import pysam
import pytest

from helpers import fails, noisy_reads, random_dna, revcomp, run, summary, table, with_errors, write_fasta

LAMBDA = "references/lambda_NC_001416.fasta.gz"
ECOLI = "references/ecoli_K12_MG1655.fasta.gz"


def score(folder, reads, reference, *options):
    run("poremark-score-reads", reads, "--reference", reference, "-o", folder / "out", *options)
    return summary(folder / "out")


@pytest.mark.parametrize(
    ("reads", "reference", "known"),
    [
        ("r94-ecoli-f5c/reads.fasta", ECOLI, {"median_identity": 0.90271}),
        (
            "reads-ecoli-r94-deep-medaka/test_reads.fasta.gz",
            ECOLI,
            {"median_identity": 0.89833, "mean_acc": 0.88718, "mean_iden": 0.95968},
        ),
        (
            "reads-ecoli-deep-modkit/ecoli_reg.sorted.bam",
            "reads-ecoli-deep-modkit/derived_reference.fasta",
            {"median_identity": 0.98496},
        ),
        ("reads-lambda-dorado-fast-hac-sup/Kit14_fast/out.bam", LAMBDA, {"median_identity": 0.94660}),
        ("reads-lambda-dorado-fast-hac-sup/Kit14_hac/out.bam", LAMBDA, {"median_identity": 0.98958}),
        ("reads-lambda-dorado-fast-hac-sup/Kit14_sup/out.bam", LAMBDA, {"median_identity": 0.99425}),
    ],
)
def test_known_answers(data, tmp_path, reads, reference, known):
    found = score(tmp_path, data / reads, data / reference)
    assert {name: found[name] for name in known} == pytest.approx(known, abs=0.00005)


def test_mean_quality_equals_dorados(data, tmp_path):
    import pysam

    bam = data / "reads-lambda-dorado-fast-hac-sup/Kit14_hac/out.bam"
    score(tmp_path, bam, data / LAMBDA)
    dorado = {record.query_name: record.get_tag("qs") for record in pysam.AlignmentFile(bam, check_sq=False)}
    ours = {row["read_id"]: float(row["mean_quality"]) for row in table(tmp_path / "out/reads.tsv")}
    assert statistics.median(abs(ours[name] - dorado[name]) for name in dorado) < 0.05


def test_each_read_equals_a_base_by_base_count_over_minimap2s_own_output(tmp_path):
    rng = random.Random(4)
    repeat = random_dna(rng, 1500)
    genome = (
        random_dna(rng, 6000) + repeat + random_dna(rng, 6000) + with_errors(rng, repeat, 0.03) + random_dna(rng, 3000)
    )
    reads = noisy_reads(rng, genome, 3, 1200, 0.08)
    reads |= {
        "chimera": with_errors(rng, genome[100:1100], 0.02) + with_errors(rng, revcomp(genome[9000:10500]), 0.1),
        "repeat": with_errors(rng, repeat, 0.05),
        "mostly_junk": genome[2000:2900] + random_dna(rng, 1100),
        "partly_junk": genome[2000:3100] + random_dna(rng, 900),
    }
    files = write_fasta(tmp_path / "reads.fa", reads), write_fasta(tmp_path / "ref.fa", {"chr": genome})
    best = defaultdict(dict)
    for line in run("minimap2", "-c", "-x", "map-ont", *reversed(files)).stdout.splitlines():
        name, _, start, end, *_, matches, columns = line.split("\t")[:11]
        for base in range(int(start), int(end)):
            best[name][base] = max(best[name].get(base, 0), int(matches) / int(columns))
    expected = {
        name: statistics.mean(best[name].values()) if 2 * len(best[name]) >= len(reads[name]) else 0 for name in reads
    }
    score(tmp_path, *files)
    assert {row["read_id"]: float(row["identity"]) for row in table(tmp_path / "out/reads.tsv")} == pytest.approx(
        expected, abs=1e-6
    )
    assert expected["mostly_junk"] == 0 < expected["partly_junk"]


def test_every_test_read_counts_once(tmp_path):
    genome = random_dna(random.Random(5), 5000)
    one_wrong = genome[3000:3500] + "ACGT".replace(genome[3500], "")[0] + genome[3501:4000]
    whole, split = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
    calls = {
        whole: genome[:1000],
        f"a parent_read_id={split}": genome[:3000],
        f"b pi:Z:{split}": one_wrong,
        "empty;size=0": "",
        "foreign": genome[:500],
        f"{whole};{split}": genome[:900],
    }
    fates = "".join(f"{name}\ttest\n" for name in (whole, split, "empty;size=0", "missing", "also_missing"))
    (tmp_path / "manifest.tsv").write_text(f"read_id\tfate\n{fates}foreign\ttrain\n")
    files = write_fasta(tmp_path / "calls.fa", calls), write_fasta(tmp_path / "ref.fa", {"chr": genome})
    found = score(tmp_path, *files, "--manifest", tmp_path / "manifest.tsv")
    counted = [
        "reads",
        "median_identity",
        "missing_reads",
        "empty_reads",
        "split_reads",
        "ignored_calls",
        "duplex_calls",
    ]
    assert [found[name] for name in counted] == [5, 0, 2, 1, 1, 1, 1]
    assert {row["read_id"]: float(row["identity"]) for row in table(tmp_path / "out/reads.tsv")}[split] == 0.99975


def test_a_neighbours_calls_or_duplex_calls_alone_are_refused_by_cause(tmp_path):
    genome, read_ids = random_dna(random.Random(5), 1000), [str(uuid.UUID(int=number)) for number in range(40)]
    (tmp_path / "manifest.tsv").write_text("read_id\tfate\n" + "".join(f"{name}\ttest\n" for name in read_ids[:20]))
    options = "--reference", write_fasta(tmp_path / "ref.fa", {"chr": genome}), "--manifest", tmp_path / "manifest.tsv"
    for names, cause in [(read_ids[19:], "only 1 of its 21"), ([";".join(read_ids[:2])], "holds only duplex")]:
        calls = write_fasta(tmp_path / "calls.fa", dict.fromkeys(names, genome))
        assert cause in fails("poremark-score-reads", calls, *options, "-o", tmp_path / "out")


def test_dorados_fastq_scores_as_its_bam_although_split_reads_name_no_parent(data, tmp_path):
    rng, bam = random.Random(8), data / "bam-dorado-tags/dna_r10.4.1_e8.2_400bps_hac@v5.0.0.bam"
    parents = {
        record.query_name: record.get_tag("pi") if record.has_tag("pi") else record.query_name
        for record in pysam.AlignmentFile(bam, check_sq=False)
    }
    genome = random_dna(rng, 3000)
    calls = {name: with_errors(rng, genome[: rng.randrange(300, 600)], 0.03) for name in parents}
    part, other = next(name for name in parents if parents[name] != name), next(iter(parents.values()))
    calls[f"{part};{other}"] = genome
    reference = write_fasta(tmp_path / "ref.fa", {"chr": genome})
    bare = write_fasta(tmp_path / "bare.fa", calls)
    tagged = {f"{name} pi:Z:{parents[name]}" if name in parents else name: bases for name, bases in calls.items()}
    tagged = write_fasta(tmp_path / "tagged.fa", tagged)

    run("poremark-select", "--reference", reference, "--call-set", bare, "--call-set", tagged, "-o", tmp_path / "both")
    assert {row["read_id"] for row in table(tmp_path / "both/manifest.tsv")} == set(parents.values())
    tables = []
    for reads in (bare, tagged):
        duplex = tmp_path / f"{reads.stem}_duplex"
        found = score(
            tmp_path, reads, reference, "--manifest", tmp_path / "both/manifest.tsv", "--duplex-output", duplex
        )
        assert (found["missing_reads"], found["ignored_calls"], found["duplex_calls"]) == (0, 0, 1)
        assert found["split_reads"] and summary(duplex)["basecaller"] == f"{reads.stem} (duplex)"
        assert [row["read_id"] for row in table(duplex / "reads.tsv")] == [f"{parents[part]};{other}"]
        tables.append(table(tmp_path / "out/reads.tsv"))
    assert tables[0] == tables[1]


def test_read_profile_counts_planted_errors_as_they_were_sequenced(tmp_path):
    rng = random.Random(6)
    flanks = [re.sub(r"(.)\1\1", "ACT", random_dna(rng, 400)) for _ in range(3)]
    genome = f"{flanks[0]}CGTTTTTTGC{flanks[1]}TACAT{flanks[2]}"
    wrong = revcomp(f"{flanks[0]}CGTTTTGC{flanks[1]}TAGAT{flanks[2]}")
    (tmp_path / "calls.fastq").write_text(f"@r\n{wrong}\n+\n{'5' * len(wrong)}\n")
    found = score(
        tmp_path, tmp_path / "calls.fastq", write_fasta(tmp_path / "ref.fa", {"chr": genome}), "--motif", "atgta"
    )
    assert {name: count for name, count in found["errors_by_class"].items() if count} == {
        "homopolymer_deletion": 2,
        "substitution": 1,
    }
    assert found["errors_by_motif"]["ATGTA"]["errors"] == 1
    changes = {
        (row["ref"], row["alt"]): row["count"]
        for row in table(tmp_path / "out/substitutions.tsv")
        if row["ref"] != row["alt"]
    }
    assert changes == {("A", "-"): "2", ("G", "C"): "1"}
    assert {"base": "A", "length": "6", "called_length": "4", "count": "1"} in table(tmp_path / "out/homopolymers.tsv")
    assert table(tmp_path / "out/base_qualities.tsv") == [
        {"quality": "20", "bases": str(len(wrong)), "wrong_bases": "1", "deleted_bases": "2"}
    ]


def test_tables_do_not_depend_on_threads_or_the_order_of_reads(tmp_path):
    rng = random.Random(8)
    genome = random_dna(rng, 60_000)
    reads, reference, outputs = noisy_reads(rng, genome, 25), write_fasta(tmp_path / "ref.fa", {"chr": genome}), []
    for threads, order in ((1, 1), (3, -1)):
        score(
            tmp_path,
            write_fasta(tmp_path / "reads.fa", dict(list(reads.items())[::order])),
            reference,
            "--threads",
            threads,
        )
        outputs.append({path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()})
    assert outputs[0] == outputs[1]


def test_a_reference_that_nothing_maps_to_is_named_and_nothing_is_written(simulated, tmp_path):
    reference = write_fasta(tmp_path / "wrong_genome.fa", {"chr": random_dna(random.Random(9), 5000)})
    for script, output in (("poremark-score-reads", "out"), ("poremark-consensus", "out.fasta")):
        assert "wrong_genome.fa" in fails(
            script, simulated / "truth.bam", "--reference", reference, "-o", tmp_path / output
        )
    assert "wrong_genome.fa" in fails(
        "poremark-score-assembly", simulated / "genome.fasta", "--reference", reference, "-o", tmp_path / "out"
    )
    assert list(tmp_path.iterdir()) == [reference]
