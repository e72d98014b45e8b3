"""The chunks, models and checkpoint that users of release 0.1 have stored still open."""

import io
import shutil
import subprocess
import tarfile

import pytest

from helpers import ROOT, run, summary, table
from poremark.model.model import load_model
from poremark.training.model_card import write_model_card

RELEASE = "c9982fd"
STARTER = "pyutils/poremark/simulation/starter_model"


@pytest.fixture(scope="module")
def released(data):
    if not (folder := data.parent / "released" / RELEASE).is_dir():
        pytest.skip(f"needs what the release wrote, in {folder}")
    return folder


@pytest.fixture(scope="module")
def model(released):
    return released / "demo-results/models/trained_methylated"


def test_released_models_call_reads_and_are_known_as_trained_without_a_record(model, simulated, tmp_path):
    bare = shutil.copytree(model / "model", tmp_path / "bare")
    calls, reference = tmp_path / "calls.bam", simulated / "genome.fasta"
    run("poremark-basecall", model / "bonito", simulated, "--speed", tmp_path / "speed.json", "-o", calls)
    run(
        "poremark-score-reads",
        calls,
        "--reference",
        reference,
        "--speed",
        tmp_path / "speed.json",
        "-o",
        tmp_path / "reads",
    )
    found = summary(tmp_path / "reads")
    assert found["median_identity"] > 0.9 and found["speed"]["trained"]
    assert found["speed"]["model_sha256"] == load_model(bare).checksum == summary(model)["model_sha256"]

    models = [f"--model={path}" for path in (bare, model / "model", model / "guppy")]
    names = [f"--model-name={name}" for name in ("bare", "model", "guppy")]
    run("poremark-select", "--reference", reference, "--call-set", calls, *models, *names, "-o", tmp_path / "selection")
    found = summary(tmp_path / "selection")
    assert found["test_reads"] == found["reads"]
    assert {row["basecaller"]: (row["parent"], row["has_record"]) for row in found["trained_models"]} == {
        "bare": (None, False),
        **dict.fromkeys(("model", "guppy", "calls"), ("starter", False)),
    }


@pytest.mark.parametrize("export", ["model", "bonito"])
def test_released_chunks_train_a_released_model_further(released, model, tmp_path, export):
    options = "--epochs", 0.2, "--learning-rate", 1e-4
    run("poremark-train", released / "chunks", "--from", model / export, *options, "-o", tmp_path)
    found = summary(tmp_path)
    assert (found["training_chunks"], found["validation_chunks"], found["has_record"]) == (477, 48, False)
    assert found["parent_sha256"] == summary(model)["model_sha256"] and found["validation_identity"] > 0.95


def test_a_released_summary_still_gives_a_model_card(model, tmp_path):
    write_model_card(tmp_path / "card.md", summary(model))
    assert "dorado basecaller model/" in (card := (tmp_path / "card.md").read_text()) and "no record" in card


def test_the_released_checkpoint_resumes_given_the_starter_of_its_release(released, tmp_path):
    archive = subprocess.run(["git", "-C", ROOT, "archive", f"{RELEASE}:{STARTER}"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the starter model of commit {RELEASE}, which this copy's history does not reach")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        (tmp_path / "starter").mkdir()
        for member in files:
            (tmp_path / "starter" / member.name).write_bytes(files.extractfile(member).read())
    (output := tmp_path / "interrupted").mkdir()
    shutil.copyfile(released / "interrupted/checkpoint.pt", output / "checkpoint.pt")
    command = "poremark-train", released / "chunks", "--from", "starter", "--epochs", 6, "-o", output
    assert "Resuming from step 29" in run(*command, cwd=tmp_path).stderr
    losses = [float(row["validation_loss"]) for row in table(output / "training.tsv")]
    assert losses[:2] == pytest.approx([0.0852244, 0.0773063]) and min(losses) < losses[1]
    assert summary(output)["has_record"] and load_model(output / "model").checksum == summary(output)["model_sha256"]
