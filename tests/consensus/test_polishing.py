"""The real Racon, Medaka and Nanopolish, through `poremark-polish`."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pysam
import pytest

from helpers import attempt, fails, noisy_reads, random_dna, read_fasta, run, summary, with_errors, write_fasta
from poremark.consensus import medaka

BUNDLED_MODEL = "r1041_e82_400bps_sup_v5.2.0"


def polish(draft, reads, output, *options, polisher="racon"):
    run("poremark-polish", draft, reads, "--polisher", polisher, "-o", output, *options)
    return read_fasta(output / "polished.fasta")


def refusal(draft, reads, *options, polisher, **process):
    output = draft.parent / "refused"
    message = fails("poremark-polish", draft, reads, "--polisher", polisher, "-o", output, *options, **process)
    assert not output.exists()
    return message


def errors(assembly, reference):
    output = assembly.parent / f"{assembly.stem}_score"
    run("poremark-score-assembly", assembly, "--reference", reference, "-o", output)
    return summary(output)["errors"]


def titles(path):
    return [line[1:] for line in path.read_text().splitlines() if line.startswith(">")]


def only_sequence(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        return "".join(line.strip() for line in lines if not line.startswith(">")).upper()


def substituted(sequence, *positions):
    bases = list(sequence)
    for position in positions:
        bases[position] = {"A": "C", "C": "A", "G": "T", "T": "G"}[bases[position]]
    return "".join(bases)


def write_fastq(path, reads, quality="5"):
    path.write_text("".join(f"@{title}\n{bases}\n+\n{quality * len(bases)}\n" for title, bases in reads.items()))
    return path


@pytest.fixture
def rng():
    return random.Random(1)


@pytest.fixture
def draft(tmp_path, rng):
    return write_fasta(tmp_path / "draft.fasta", {"contig": random_dna(rng, 1000)})


def test_racon_mends_a_real_draft(data, tmp_path, rng):
    folder = data / "reads-ecoli-r94-deep-medaka"
    truth = only_sequence(folder / "derived_reference.fasta")[20_000:30_000]
    reference = write_fasta(tmp_path / "truth.fasta", {"truth": truth})
    draft = write_fasta(tmp_path / "draft.fasta", {"draft": with_errors(rng, truth, 0.03)})
    polish(draft, folder / "test_reads.fasta.gz", tmp_path / "out", "--sample", "s", "--basecaller", "b")
    assert errors(tmp_path / "out/polished.fasta", reference) < 60 < 250 < errors(draft, reference)
    expected = {"kind": "polishing", "sample": "s", "basecaller": "b", "polisher": "racon", "unchanged_contigs": 0}
    assert summary(tmp_path / "out").items() >= expected.items()
    assert summary(tmp_path / "out")["version"] in run("racon", "--version").stdout


def test_names_descriptions_and_contigs_without_reads_survive(tmp_path, rng):
    truth, lonely = random_dna(rng, 3000), random_dna(rng, 800)
    contigs = {"read1 no reads": lonely, "tiny": "ACG", "chr:1-3000|é region=chr:1-3000": substituted(truth, 700, 2100)}
    draft = write_fasta(tmp_path / "draft.fasta", contigs)
    # Racon by itself refuses a read named like a contig, and discards reads of quality 3.
    reads = write_fastq(tmp_path / "reads.fq", noisy_reads(rng, truth, 20, 1500, 0.01), quality="$")
    polished = polish(draft, reads, tmp_path / "out")
    assert titles(tmp_path / "out/polished.fasta") == list(contigs)
    assert list(polished.values()) == [lonely, "ACG", truth]
    assert summary(tmp_path / "out").items() >= {"contigs": 3, "unchanged_contigs": 2}.items()


# Racon's last window holds the reads' end at the first length, and a few bases that no read reaches at the others.
@pytest.mark.parametrize(("length", "restored"), [(5900, 180 + 130), (5965, 180), (6000, 180), (6700, 180)])
def test_stretches_that_no_read_reaches_are_kept_but_a_false_insertion_goes(tmp_path, rng, length, restored):
    truth = random_dna(rng, length)
    spans = [(180, 2700), (3350, 5770)]
    reads = {f"r{start}_{n}": with_errors(rng, truth[start:end], 0.01) for start, end in spans for n in range(15)}
    damaged = substituted(truth, 1200, 4200)
    draft = write_fasta(tmp_path / "draft.fasta", {"contig": damaged[:4700] + random_dna(rng, 40) + damaged[4700:]})
    assert polish(draft, write_fasta(tmp_path / "reads.fasta", reads), tmp_path / "out") == {"contig": truth}
    assert summary(tmp_path / "out")["restored_end_bases"] == restored


@pytest.mark.parametrize("length", [3001, 45_000])
def test_a_circle_is_polished_across_its_origin_and_not_rotated(tmp_path, rng, length):
    truth = random_dna(rng, length - 16).join(["GATCACTG", "CTGACTAC"])
    draft = write_fasta(tmp_path / "draft.fasta", {"ring circular=true": substituted(truth, 0, 2, 1500, -2)})
    reads = write_fasta(tmp_path / "reads.fasta", noisy_reads(rng, truth, 20, 2000, 0.005, circular=True))
    assert polish(draft, reads, tmp_path / "out") == {"ring": truth}
    assert titles(tmp_path / "out/polished.fasta") == ["ring circular=true"]


def test_threads_and_read_order_change_nothing_but_rounds_do(tmp_path, rng):
    truth = random_dna(rng, 5000)
    draft = write_fasta(tmp_path / "draft.fasta", {"contig": with_errors(rng, truth, 0.1)})
    reads = noisy_reads(rng, truth, 8, 2000, 0.12)
    forward = write_fasta(tmp_path / "forward.fasta", reads)
    backward = write_fasta(tmp_path / "backward.fasta", dict(reversed(reads.items())))
    twice = polish(draft, forward, tmp_path / "a", "--rounds", 2, "--threads", 1)
    assert twice == polish(draft, backward, tmp_path / "b", "--rounds", 2, "--threads", 3)
    assert twice != polish(draft, forward, tmp_path / "c")


def test_only_the_manifests_test_reads_and_their_parts_vote(tmp_path, rng):
    truth = random_dna(rng, 2000)
    other = substituted(truth, 1000)
    reads = {f"part{n} parent_read_id=test{n // 2}": truth for n in range(6)} | {f"train{n}": other for n in range(20)}
    manifest = tmp_path / "manifest.tsv"
    manifest.write_text("read_id\tfate\n" + "".join(f"test{n}\ttest\ntrain{n}\ttrain\n" for n in range(3)))
    draft, calls = write_fasta(tmp_path / "draft.fasta", {"c": other}), write_fasta(tmp_path / "reads.fasta", reads)
    assert polish(draft, calls, tmp_path / "out", "--manifest", manifest) == {"c": truth}


def test_reads_that_align_nowhere_leave_the_draft_alone(tmp_path, rng, draft):
    reads = write_fasta(tmp_path / "reads.fasta", {"stranger": random_dna(rng, 2000)})
    assert polish(draft, reads, tmp_path / "out") == read_fasta(draft)


def test_an_empty_draft_gives_an_empty_result(tmp_path, draft):
    empty = write_fasta(tmp_path / "empty.fasta", {})
    assert polish(empty, draft, tmp_path / "out", polisher="medaka") == {}
    assert summary(tmp_path / "out")["contigs"] == 0


def test_a_missing_or_failing_program_is_one_line(tmp_path, draft):
    programs = tmp_path / "programs"
    programs.mkdir()
    path = [programs, *(Path(shutil.which(name)).parent for name in ("poremark-polish", "python3"))]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, path))}
    assert "racon: no such program" in refusal(draft, draft, polisher="racon", env=environment)
    (programs / "minimap2").symlink_to(shutil.which("minimap2"))
    (programs / "racon").write_text('#!/bin/sh\n[ "$1" = --version ] && exit\necho no room >&2\nexit 3\n')
    (programs / "racon").chmod(0o755)
    assert "racon failed with exit code 3: no room" in refusal(draft, draft, polisher="racon", env=environment)


@pytest.mark.slow
def test_medaka_mends_a_real_draft_with_the_model_that_the_reads_name(data, tmp_path, rng):
    folder = data / "reads-ecoli-deep-modkit"
    truth = only_sequence(folder / "derived_reference.fasta")[58_000:62_000]
    reference = write_fasta(tmp_path / "truth.fasta", {"truth": truth})
    simplex = "dna_r10.4.1_e8.2_400bps_sup@v5.2.0"
    models = (simplex, f"{simplex}_dna_r10.4.1_e8.2_5khz_stereo@v1.4")
    header = {"RG": [{"ID": f"run_{model}", "DS": f"runid=run basecall_model={model}"} for model in models]}
    with pysam.AlignmentFile(folder / "ecoli_reg.sorted.bam") as source:
        header["SQ"] = source.header.to_dict()["SQ"]
        with pysam.AlignmentFile(tmp_path / "reads.bam", "wb", header=header) as relabelled:
            for record in source:
                relabelled.write(record)
    contigs = {"chr:58001-62000 a note": with_errors(rng, truth, 0.01), "lonely": random_dna(rng, 500)}
    draft = write_fasta(tmp_path / "draft.fasta", contigs)
    polished = polish(draft, tmp_path / "reads.bam", tmp_path / "out", polisher="medaka")
    assert titles(tmp_path / "out/polished.fasta") == list(contigs)
    assert polished.pop("lonely") == contigs["lonely"]
    assert errors(write_fasta(tmp_path / "mended.fasta", polished), reference) <= 2
    assert summary(tmp_path / "out").items() >= {"model": BUNDLED_MODEL, "version": "2.2.2"}.items()


def test_calls_from_promethion_plus_can_be_polished_with_a_model_for_their_pore(tmp_path):
    title = "read basecall_model_version_id=dna_r10.4.1_e8.2_400bps_prom_plus_hac@v1"
    reads, model = write_fastq(tmp_path / "reads.fastq", {title: "ACGT"}), tmp_path / f"{BUNDLED_MODEL}.tar.gz"
    model.touch()
    assert medaka.choose_model(str(model), [reads]) == model


@pytest.mark.parametrize(
    ("comments", "model", "complaint"),
    [
        ([""], None, "does not say which model"),
        (["basecall_model_version_id=home_made"], None, "no Medaka model for home_made"),
        (["basecall_model_version_id=one", "basecall_model_version_id=two"], None, "mixes calls of one and two"),
        (["RG:Z:run_dna_r9.4.1_e8_hac@v3.3_barcode01"], BUNDLED_MODEL, "called with dna_r9.4.1_e8_hac@v3.3"),
        (["basecall_model_version_id=dna_r10.4.1_e8.2_260bps_sup@v4.1.0"], BUNDLED_MODEL, "400 bases/s"),
        ([""], "r1041_e82_400bps_sup_variant_v5.0.0", "needs a consensus model"),
    ],
)
def test_medaka_never_guesses_a_model(tmp_path, draft, comments, model, complaint):
    reads = write_fastq(tmp_path / "reads.fastq", {f"r{n} {comment}": "ACGT" for n, comment in enumerate(comments)})
    assert complaint in refusal(draft, reads, *(["--medaka-model", model] if model else []), polisher="medaka")


@pytest.mark.slow
def test_nanopolish_mends_planted_errors_from_real_signal(data, ecoli, tmp_path, rng):
    truth = only_sequence(ecoli)[726_000:727_000]
    reference = write_fasta(tmp_path / "truth.fasta", {"truth": truth})
    damaged = substituted(truth, 200, 350, 800)
    damaged = damaged[:500] + damaged[501:650] + "T" + damaged[650:]
    contigs = {"chr:726001-727000 a note": damaged, "lonely": random_dna(rng, 500), "tiny": "ACGTAC"}
    draft, folder = write_fasta(tmp_path / "draft.fasta", contigs), data / "r94-ecoli-f5c"
    signal = ["--signal", folder / "fast5_files"]
    polished = polish(draft, folder / "reads.fasta", tmp_path / "out", *signal, polisher="nanopolish")
    assert titles(tmp_path / "out/polished.fasta") == list(contigs)
    assert (polished.pop("lonely"), polished.pop("tiny")) == (contigs["lonely"], contigs["tiny"])
    assert errors(write_fasta(tmp_path / "mended.fasta", polished), reference) <= 1
    assert summary(tmp_path / "out")["unchanged_contigs"] == 2


def test_nanopolish_refuses_missing_foreign_and_r10_signal(data, draft):
    assert "--signal" in refusal(draft, draft, polisher="nanopolish")
    foreign = refusal(draft, draft, "--signal", data / "r941-sarscov2-blow5", polisher="nanopolish")
    assert "none of the reads" in foreign
    assert "R10.4.1" in refusal(draft, draft, "--signal", data / "r1041-5khz-ecoli-rbk", polisher="nanopolish")


def test_a_polisher_killed_for_memory_gives_the_status_that_the_pipeline_retries(tmp_path, rng):
    genome = random_dna(rng, 3000)
    draft = write_fasta(tmp_path / "draft.fa", {"c": genome})
    reads = write_fasta(tmp_path / "reads.fa", noisy_reads(rng, genome, 5, length=1000))
    (tmp_path / "racon").write_text("#!/bin/sh\nkill -KILL $$\n")
    (tmp_path / "racon").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = attempt("poremark-polish", draft, reads, "--polisher", "racon", "-o", tmp_path / "out", env=env)
    assert result.returncode == 137 and "lack of memory" in result.stderr
