import shutil

import numpy as np
import pytest

from helpers import read_fasta, revcomp, run, summary, table, write_fasta

QUICK = ["--train", "--chunk_size", "600", "--chunk_overlap", "0", "--depth_replicates", "0", "--models", "starter"]
STRICT = {"engine": "nextflow-strict", "env": {"NXF_SYNTAX_PARSER": "v2"}}


def simulate(folder, *options):
    run("poremark-simulate", "-o", folder, "--read-length", 1000, *options)


@pytest.fixture(scope="module")
def study(tmp_path_factory, pipeline):
    """A barcoded run of two species. The methylated one repeats much of itself, and is listed under two names."""
    folder = tmp_path_factory.mktemp("study")
    simulate(folder / "draft", "--genome-length", 20_000, "--depth", 0.1, "--seed", 1)
    unique = read_fasta(folder / "draft/genome.fasta")["chromosome"]
    repeats = "".join(unique[start : start + 300] for start in range(0, 20_000, 2000))
    genome = write_fasta(folder / "genome.fasta", {"chromosome circular=true": unique + revcomp(repeats)})
    simulate(folder / "run/a", "--genome", genome, "--depth", 30, "--modify", "dcm", "--barcode", 1, "--seed", 2)
    simulate(folder / "run/b", "--genome-length", 6000, "--depth", 12, "--barcode", 2, "--seed", 3)
    shutil.copytree(folder / "run/a", folder / "again/pod5_pass/barcode01")
    shutil.copytree(folder / "run/b", folder / "again/pod5_pass/barcode02")
    stated = [
        f"{row['read_id']}\t{code}\n"
        for code, part in enumerate("ab", 1)
        for row in table(folder / f"run/{part}/truth.tsv")
    ]
    (folder / "stated.tsv").write_text("".join(["read_ID\tbarcode_call\n", *stated]))
    (folder / "samples.csv").write_text(
        "sample,reference,signal,barcode,kit,role,group,barcodes\n"
        "methylated,genome.fasta,run,1,SQK-NBD114-24,both,dcm,\n"
        "same_reads,genome.fasta,again,BC01,,train,dcm,\n"
        "plain,run/b/genome.fasta,run,barcode02,,test,other,stated.tsv\n"
    )
    return folder, pipeline(
        folder, "--input", "samples.csv", *QUICK, "--train_epochs", "1", "--test_fraction", "0.3", "--shard_size", "5"
    )


def fates(results, sample):
    return {row["read_id"]: row["fate"] for row in table(results / "selection" / sample / "manifest.tsv")}


def test_barcodes_give_each_sample_its_own_reads(study):
    folder, result = study
    for sample, source in (("methylated", "a"), ("same_reads", "a"), ("plain", "b")):
        truth, found = (
            {row["read_id"] for row in table(folder / "run" / source / "truth.tsv")},
            fates(result.results, sample).keys(),
        )
        assert found <= truth and len(found) > 0.97 * len(truth)


def test_no_chunk_comes_from_a_test_read_or_spells_held_out_sequence(study):
    folder, result = study
    genome = read_fasta(folder / "genome.fasta")["chromosome"]
    spans = [
        map(int, line.split()[1:])
        for line in (result.results / "selection/methylated/tested.bed").read_text().splitlines()
    ]
    held_out = "N".join(genome[start:end] for start, end in spans)
    held_out += "N" + revcomp(held_out)
    words = {held_out[start : start + 32] for start in range(len(held_out) - 31)}
    assert sum(genome.count(word) + genome.count(revcomp(word)) > 1 for word in sorted(words)[::50]) > 5, (
        "no repeat was held out"
    )
    checked = 0
    for path in folder.glob("work/*/*/*.shard_*/**/references.npy"):
        for row in np.load(path):
            label = "".join("ACGT"[code - 1] for code in row if code)
            assert words.isdisjoint(label[start : start + 32] for start in range(len(label) - 31))
            checked += 1
    trained = summary(result.results / "models/trained_dcm")
    assert checked >= trained["training_chunks"] > 5000
    test_reads = list(fates(result.results, "methylated").values()).count("test")
    assert trained["funnels"]["same_reads"]["removed_reads"]["held out"] == test_reads > 100


def test_the_trained_model_joins_the_comparison_on_every_sample_and_fixes_dcm(study):
    _, result = study
    assert set(result.rows) == {
        (sample, name) for sample in ("methylated", "plain") for name in ("starter", "trained_dcm")
    }
    before, after = (
        summary(result.results / f"consensus/methylated/{name}/consensus_errors") for name in ("starter", "trained_dcm")
    )
    assert 3000 < before["scored_bases"] < 10_000 and before["errors_by_class"]["dcm"] > before["errors"] / 2
    assert after["errors_by_class"]["dcm"] <= before["errors_by_class"]["dcm"] / 2
    assert "| methylated |" in (result.results / "models/trained_dcm/model_card.md").read_text()
    assert "simulated" in (result.results / "report.html").read_text()


@pytest.fixture(scope="module")
def given_back(study, pipeline, tmp_path_factory):
    """A later run with the trained model. The genome of `seen` was trained on, and `elsewhere` has only its calls."""
    (folder, first), tmp_path = study, tmp_path_factory.mktemp("given_back")
    shutil.copytree(first.results / "models/trained_dcm", tmp_path / "mine")
    genome = read_fasta(folder / "genome.fasta")["chromosome"]
    excluded = [
        line.split()[1:] for line in next(first.results.glob("selection/*.excluded.bed")).read_text().splitlines()
    ]
    edges = [0, *(int(edge) for span in excluded for edge in span), len(genome)]
    start, end = max(zip(edges[::2], edges[1::2], strict=True), key=lambda span: span[1] - span[0])
    write_fasta(tmp_path / "seen.fasta", {"seen": genome[start + 100 : end - 100]})
    write_fasta(tmp_path / "turned.fasta", {"renamed circular=true": revcomp(genome)})
    simulate(tmp_path / "seen", "--genome", tmp_path / "seen.fasta", "--depth", 3, "--seed", 9)
    run("poremark-basecall", tmp_path / "mine/model", folder / "run/a", "-o", tmp_path / "called.bam")
    (tmp_path / "samples.csv").write_text(
        f"sample,reference,signal\nagain,turned.fasta,{folder}/run/a\nseen,seen.fasta,seen\n"
        f"elsewhere,{folder}/genome.fasta,\n"
    )
    (tmp_path / "calls.csv").write_text("sample,name,reads\nelsewhere,called,called.bam\n")
    options = "--input", "samples.csv", "--calls", "calls.csv", "--models", "starter,mine", "--consensus", "none"
    return pipeline(tmp_path, *options, succeeds=False)


def test_a_model_given_back_is_tested_only_on_what_it_never_saw(study, given_back):
    (_, first), result = study, given_back
    assert set(result.rows) == {("again", "starter"), ("again", "mine"), ("seen", "starter"), ("elsewhere", "called")}
    assert "mine cannot be tested on seen" in result.log
    tested = {read for read, fate in fates(result.results, "again").items() if fate == "test"}
    held_out = {read for read, fate in fates(first.results, "methylated").items() if fate == "test"}
    assert len(tested & held_out) > 0.8 * len(held_out) and len(tested - held_out) < 0.1 * len(tested)
    (known,) = summary(result.results / "selection/again")["trained_models"]
    assert (known["basecaller"], known["parent"], known["has_record"]) == ("mine", "starter", True)
    scored = {name: summary(result.results / "reads/again" / name) for name in ("starter", "mine")}
    assert {name: (found["reads"], found["speed"]["trained"]) for name, found in scored.items()} == {
        "starter": (len(tested), False),
        "mine": (len(tested), True),
    }


def test_a_trained_models_calls_made_elsewhere_are_tested_only_on_what_it_never_saw(study, given_back):
    (_, first), result = study, given_back
    tested = {read for read, fate in fates(result.results, "elsewhere").items() if fate == "test"}
    trained_on = {read for read, fate in fates(first.results, "methylated").items() if fate in ("train", "validation")}
    assert int(result.rows["elsewhere", "called"]["reads"]) == len(tested) > 100
    assert len(tested & trained_on) < 0.1 * len(tested)
    known = summary(result.results / "selection/elsewhere")["trained_models"]
    assert known and all(model["has_record"] for model in known)


@pytest.mark.slow
def test_a_harmful_training_run_hands_over_no_model_under_the_strict_parser(pipeline, tmp_path):
    arguments = ["-profile", "test", "--consensus", "none"]
    result = pipeline(tmp_path, *arguments, *QUICK, "--train_learning_rate", "0.3", "--train_epochs", "0.2", **STRICT)
    folder = result.results / "models/trained"
    assert set(result.rows) == {("simulated", "starter"), ("simulated", "perfect")} and not summary(folder)["exported"]
    assert not any(path.is_dir() for path in folder.iterdir())
    assert "dorado basecaller" not in (result.results / "report.html").read_text()


@pytest.mark.slow
def test_nothing_is_trained_while_a_test_sample_is_lost(simulated, pipeline, tmp_path):
    simulate(tmp_path / "other", "--genome-length", 3000, "--depth", 3, "--seed", 7)
    (tmp_path / "samples.csv").write_text(
        "sample,reference,signal,role,barcode,kit\n"
        f"trains,{simulated}/genome.fasta,{simulated},train,,\n"
        f"empty,{simulated}/genome.fasta,other,test,7,SQK-NBD114-24\n"
        "other,other/genome.fasta,other,test,,\n"
    )
    result = pipeline(tmp_path, "--input", "samples.csv", *QUICK, "--consensus", "none", succeeds=False)
    assert "not trained: the test data of empty is missing" in result.log
    assert not (result.results / "models").exists() and not any("CHUNKS" in name for name in result.executed)
    assert result.rows["other", "starter"]["median_identity"]
    assert "Training failed" in (result.results / "report.html").read_text()
