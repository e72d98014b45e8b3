import gzip
import os
import random
import shutil

import pysam
import pytest

from helpers import fails, noisy_reads, random_dna, read_fasta, revcomp, run, summary, with_errors, write_fasta
from poremark.truth.assemblers import bloom_filter_bits


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def write_fastq(path, reads, quality=30):
    text = "".join(f"@{name}\n{bases}\n+\n{chr(33 + quality) * len(bases)}\n" for name, bases in reads.items())
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())
    return path


def illumina_options(rng, genome, folder, depth=40):
    """Pairs from a circular genome, in files whose names SKESA would split at the comma."""
    mates = {}, {}
    for number in range(depth * len(genome) // 300):
        start = rng.randrange(len(genome))
        fragment = (genome * 2)[start : start + int(rng.gauss(400, 30))]
        strands = rng.sample([fragment, revcomp(fragment)], 2)
        for reads, strand in zip(mates, strands, strict=True):
            reads[f"pair{number}"] = with_errors(rng, strand[:150], 0.001)
    first, second = (write_fastq(folder / f"my run, R{n + 1}.fq.gz", reads) for n, reads in enumerate(mates))
    return ["--illumina-1", first, "--illumina-2", second]


def scored(assembly, genome, folder):
    reference = write_fasta(folder / "genome.fasta", genome)
    run("poremark-score-assembly", assembly / "truth.fasta", "--reference", reference, "-o", folder / "score", "-t", 1)
    return summary(folder / "score")


def with_program(folder, name, script):
    """An environment in which `name` is this shell script."""
    (folder / name).write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo 0.25.0-r726 && exit\n{script}\n')
    (folder / name).chmod(0o755)
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


@needs("skesa")
def test_illumina_reads_alone_give_exact_contigs_that_break_at_a_repeat(tmp_path):
    rng = random.Random(1)
    repeat = random_dna(rng, 1500)
    genome = random_dna(rng, 9000) + repeat + random_dna(rng, 6000) + repeat
    output = tmp_path / "the truth, é"
    labels = ["--sample", "a", "--sample", "b c"]
    run("poremark-assemble", *illumina_options(rng, genome, tmp_path), *labels, "-o", output, "-t", 1, "--memory", 4)

    result, contigs = summary(output), read_fasta(output / "truth.fasta")
    lengths = sorted(map(len, contigs.values()))
    assert (result["kind"], result["assembler"], result["samples"]) == ("truth", "skesa", ["a", "b c"])
    assert result["version"].startswith("2.")
    assert (result["contigs"], result["circular_contigs"]) == (3, 0)
    assert (result["bases"], result["longest"], result["n50"]) == (sum(lengths), lengths[-1], lengths[-1])
    assert 16_000 < result["bases"] < 18_500
    assert all(bases in genome * 2 or revcomp(bases) in genome * 2 for bases in contigs.values())
    assert result["read_sets"]["illumina_2"]["reads"] == 2400


@pytest.mark.slow
@needs("unicycler")
def test_nanopore_reads_close_the_circle_across_a_repeat(tmp_path):
    rng = random.Random(2)
    repeat = random_dna(rng, 1500)
    genome = random_dna(rng, 9000) + repeat + random_dna(rng, 6000) + repeat
    long_reads = write_fasta(tmp_path / "long, reads.fasta", noisy_reads(rng, genome, 10, 5000, circular=True))
    reads = [*illumina_options(rng, genome, tmp_path), "--nanopore", long_reads]
    output = tmp_path / "the truth, é"
    run("poremark-assemble", *reads, "-o", output, "-t", 2, "--memory", 4)

    result = summary(output)
    assert (result["assembler"], result["contigs"], result["circular_contigs"]) == ("unicycler", 1, 1)
    assert result["bases"] == len(genome)
    assert (output / "truth.fasta").read_text().startswith(">1 circular=true\n")
    (circle,) = read_fasta(output / "truth.fasta").values()
    assert circle in genome * 2 or revcomp(circle) in genome * 2


@needs("hifiasm")
def test_hifi_reads_give_both_haplotypes(tmp_path):
    rng = random.Random(3)
    mother = random_dna(rng, 100_000)
    genome = {"mother": mother, "father": with_errors(rng, mother, 0.003)}
    reads = {}
    for name, haplotype in genome.items():
        reads |= noisy_reads(rng, haplotype, 20, 12_000, 0.001, prefix=name)
    output = tmp_path / "truth"
    run("poremark-assemble", "--hifi", write_fastq(tmp_path / "hifi, all.fq.gz", reads), "-o", output, "-t", 2)

    assert [name[:5] for name in read_fasta(output / "truth.fasta")] == ["hap1_", "hap2_"]
    assert summary(output)["bases"] == pytest.approx(200_000, rel=0.03)
    assert scored(output, genome, tmp_path)["errors"] == 0


@pytest.mark.parametrize("suffix", ["fastq", "bam"])
def test_only_long_accurate_hifi_reads_reach_the_assembler(tmp_path, suffix):
    # The last has an average of Q39, but its mean error rate is Q20.
    qualities = {"just": [23] * 1000, "short": [40] * 999, "poor": [22] * 2000, "patchy": [3] * 40 + [40] * 1960}
    path = tmp_path / f"hifi.{suffix}"
    with pysam.AlignmentFile(tmp_path / "hifi.bam", "wb", header={"HD": {"VN": "1.6"}}) as bam:
        for name, values in qualities.items():
            fields = [name, 4, "*", 0, 0, "*", "*", 0, 0, "A" * len(values), "".join(chr(33 + q) for q in values)]
            bam.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), bam.header))
    pysam.fastq("-0", str(tmp_path / "hifi.fastq"), str(tmp_path / "hifi.bam"))
    script = f'echo "$@" > {tmp_path}/words; cp hifi.fasta {tmp_path}/seen.fasta\n'
    script += r"printf 'S\tptg1c\tACGT\tLN:i:4\nA\tptg1c\t0\nS\tptg2l\tGGC\n' > assembly.bp.p_ctg.gfa"
    run("poremark-assemble", "--hifi", path, "-o", tmp_path / "out", env=with_program(tmp_path, "hifiasm", script))

    assert list(read_fasta(tmp_path / "seen.fasta")) == ["just"]
    assert "-f0" in (tmp_path / "words").read_text().split()
    counts = summary(tmp_path / "out")["read_sets"]["hifi"]
    assert [counts[key] for key in ("reads", "too_short", "low_quality", "kept_bases")] == [4, 1, 2, 1000]
    assert (tmp_path / "out/truth.fasta").read_text() == ">ptg1c circular=true\nACGT\n>ptg2l\nGGC\n"


@pytest.mark.parametrize(("second", "names"), [("AACT", ["hap1_tig1l", "hap2_tig1l"]), ("CGTT", ["hap1_tig1l"])])
def test_haplotypes_replace_the_primary_contigs_and_a_haploids_is_kept_once(tmp_path, second, names):
    graphs = {"hap1.": "AACG", "hap2.": second, "": "GGGG"}
    script = "\n".join(rf"printf 'S\ttig1l\t{bases}\n' > assembly.bp.{part}p_ctg.gfa" for part, bases in graphs.items())
    reads = write_fasta(tmp_path / "hifi.fasta", {"read": "A" * 1000})
    environment = with_program(tmp_path, "hifiasm", script)
    result = run("poremark-assemble", "--hifi", reads, "-o", tmp_path / "out", env=environment)
    assert list(read_fasta(tmp_path / "out/truth.fasta")) == names
    assert "filtered by length alone" in result.stderr


def test_the_bloom_filter_fits_the_memory():
    assert [bloom_filter_bits(10**11, memory) for memory in (16, 32, 500)] == [36, 37, 37]


@pytest.mark.parametrize(
    ("script", "quality", "message"),
    [
        ("touch assembly.bp.p_ctg.gfa", 30, "hifiasm assembled no contigs"),
        ("echo out of luck >&2; exit 3", 30, "hifiasm failed with exit code 3: out of luck"),
        ("", 12, "none of its 1 reads has 1,000 bases and Q23"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(tmp_path, script, quality, message):
    reads = write_fastq(tmp_path / "hifi.fastq", {"read": "A" * 1000}, quality)
    environment = with_program(tmp_path, "hifiasm", script)
    assert message in fails("poremark-assemble", "--hifi", reads, "-o", tmp_path / "out", env=environment)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hifi.fastq", "hifiasm"]


def test_a_missing_assembler_is_named(tmp_path):
    reads = write_fastq(tmp_path / "hifi.fastq", {"read": "A" * 1000})
    script = shutil.which("poremark-assemble")
    command = [shutil.which("python3"), script, "--hifi", reads, "-o", tmp_path / "out"]
    assert "hifiasm: no such program" in fails(*command, env=os.environ | {"PATH": str(tmp_path)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--illumina-1 one.fq", "give either --hifi, or"),
        ("--hifi one.fq --nanopore two.fq", "give either --hifi, or"),
        ("--illumina-1 one.fq --illumina-2 one.fq", "given as both mates"),
        ("--illumina-1 one.fq --illumina-2 two.fq", "one.fq has 1 reads but two.fq has 2"),
        ("--illumina-1 one.fq --illumina-2 none.fq", "none.fq: no such file"),
    ],
)
def test_reads_that_make_no_truth_are_refused(tmp_path, options, message):
    write_fastq(tmp_path / "one.fq", {"a": "ACGT"})
    write_fastq(tmp_path / "two.fq", {"a": "ACGT", "b": "ACGT"})
    environment = with_program(tmp_path, "skesa", "")
    assert message in fails("poremark-assemble", *options.split(), "-o", "out", cwd=tmp_path, env=environment)
