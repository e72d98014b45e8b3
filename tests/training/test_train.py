import base64
import json
import math
import shutil
import signal
import subprocess
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import fails, run, summary, table
from poremark.backends import spot_checks
from poremark.backends.choice import Choice, choose_backend
from poremark.backends.cpu.training import IntegerKernels
from poremark.backends.self_check import Check, PartCheck
from poremark.backends.torch_layers import Network
from poremark.backends.trials import Setting
from poremark.formats.reference import open_reference
from poremark.model.download import locate_model
from poremark.model.lineage import lineage_of_model
from poremark.model.model import load_model
from poremark.reads.seen import Seen, read_key
from poremark.support.errors import InputError
from poremark.training import fitting, rate_search
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.command import train
from poremark.training.dataset import open_chunks
from poremark.training.evaluation import CalledChunk, fit_quality
from poremark.training.job import TrainingOptions
from poremark.training.model_card import write_model_card

SHORT = ["--from", "starter", "--epochs", 0.6, "--subsets", 2]


def make_chunks(signal_path, methylated, folder):
    run(
        "poremark-chunks",
        "starter",
        signal_path,
        "--reference",
        methylated / "genome.fasta",
        "--chunk-size",
        600,
        "--overlap",
        0,
        "-o",
        folder,
    )
    return folder


@pytest.fixture(scope="module")
def chunks(methylated, tmp_path_factory):
    return make_chunks(methylated, methylated, tmp_path_factory.mktemp("chunks"))


@pytest.fixture(scope="module")
def trained(chunks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    run("poremark-train", chunks, *SHORT, "--threads", 2, "-o", folder)
    return folder


def test_every_export_holds_the_trained_weights(trained):
    model, found = load_model(trained / "model"), summary(trained)
    assert model.checksum == load_model(trained / "bonito").checksum == found["model_sha256"] != found["parent_sha256"]
    assert (model.config.quality_scale, model.config.quality_bias) == (found["quality_scale"], found["quality_bias"])
    layers = json.loads((trained / "guppy/model.jsn").read_text())["sublayers"]
    assert [layer["type"] for layer in layers[3:9]] == [
        "reverse",
        "LSTM",
        "reverse",
        "LSTM",
        "reverse",
        "GlobalNormTransducer",
    ]
    head = np.frombuffer(base64.b64decode(layers[8]["params"]["W_binary"]), "<f4").reshape(64, 5, 64)
    assert not head[:, 0].any() and np.array_equal(head[:, 1:].reshape(256, 64), model.weights["9.linear.weight"])
    card = (trained / "model_card.md").read_text()
    assert model.checksum in card and "licence of starter carries over" in card
    assert [row["subset"] for row in table(trained / "training.tsv")] == ["1", "1", "2"]


def test_each_export_records_the_reads_and_sequence_of_the_chunks(trained, methylated, tmp_path):
    names = [row["read_id"] for row in table(methylated / "truth.tsv")]
    for export in ("model", "bonito", "guppy"):
        lineage = lineage_of_model(shutil.copytree(trained / export, tmp_path / export))
        assert lineage.has_record and [one.name for one in lineage.generations] == ["trained", "starter"]
    assert locate_model(str(trained)) == trained / "model" and lineage_of_model(trained).has_record
    record = Seen.load(lineage.records[0])
    assert record.reads.holds(np.array([read_key(name) for name in names])).mean() > 0.95
    assert not record.reads.holds(np.array([read_key(name[::-1]) for name in names])).any()
    with open_reference(methylated / "genome.fasta", tmp_path / "out") as reference:
        assert record.regions_in(reference, 1).bases > 11_900


def test_a_child_inherits_its_parents_records(trained, tmp_path):
    run(
        "poremark-simulate",
        "-o",
        tmp_path / "run",
        "--genome-length",
        5000,
        "--depth",
        12,
        "--read-length",
        1000,
        "--modify",
        "cpg",
    )
    chunks = make_chunks(tmp_path / "run", tmp_path / "run", tmp_path / "chunks")
    train([chunks], tmp_path / "child", TrainingOptions(parent=str(trained / "bonito"), name="child", epochs=0.5))
    lineage = lineage_of_model(tmp_path / "child/model")
    assert [one.name for one in lineage.generations] == ["child", "trained", "starter"]
    assert lineage.records[1].read_bytes() == lineage_of_model(trained / "model").records[0].read_bytes()
    assert lineage.parent.sha256 == summary(trained)["model_sha256"] and summary(tmp_path / "child")["has_record"]


def test_a_round_replaces_the_one_before_only_if_it_gains(chunks, trained, tmp_path):
    brief = TrainingOptions(parent="starter", epochs=0.05, threads=2)
    # A round that learned nothing still has its parent's weights.
    idle = shutil.copytree(trained, tmp_path / "idle")
    for tensor in locate_model("starter").glob("*.tensor"):
        shutil.copyfile(tensor, idle / "model" / tensor.name)
    for name, earlier, gained in (("worse", trained, False), ("better", idle, True)):
        train([chunks], tmp_path / name, replace(brief, earlier_round=earlier))
        found, checksum = summary(tmp_path / name), load_model(tmp_path / name / "model").checksum
        assert [(row["round"], row["gained"]) for row in found["later_rounds"]] == [(2, gained)]
        assert checksum == found["model_sha256"] and (checksum != load_model(earlier / "model").checksum) == gained
        assert ("so that model was kept" in (tmp_path / name / "model_card.md").read_text()) != gained


def test_a_rate_that_harms_is_given_up_for_one_that_helps(chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(rate_search, "_RATE", 0.05)
    monkeypatch.setattr(rate_search, "_STEP_DOWN", 50)
    train([chunks], tmp_path, TrainingOptions(parent="starter", epochs=0.2, threads=2))
    found = summary(tmp_path)
    harmful, helpful = found["rates_tried"]
    assert harmful["validation_loss"] > found["start"]["validation_loss"] > helpful["validation_loss"]
    assert found["exported"] and found["settings"]["learning_rate"] == 0.001 and not list(tmp_path.glob("*.pt"))


def test_the_card_names_the_stock_models_polishers(trained, tmp_path):
    stock = "dna_r10.4.1_e8.2_400bps_hac@v5.0.0"
    write_model_card(tmp_path / "card.md", summary(trained) | {"stock_model": stock})
    card = (tmp_path / "card.md").read_text()
    assert f"--model-override {stock}_polish_rl --skip-model-compatibility-check" in card
    assert f"-m {stock}:consensus" in card and "--modified-bases-models" in card


def test_refitted_qualities_tell_the_identity_of_whole_reads(trained, methylated, tmp_path):
    run("poremark-basecall", trained / "model", methylated, "-o", tmp_path / "calls.bam")
    run(
        "poremark-score-reads",
        tmp_path / "calls.bam",
        "--reference",
        methylated / "genome.fasta",
        "-o",
        tmp_path / "out",
    )
    found = summary(tmp_path / "out")
    assert found["median_quality"] == pytest.approx(-10 * math.log10(1 - found["median_identity"]), abs=0.7)


@pytest.mark.parametrize(("bases", "tolerance"), [(400_000, 0.25), (4000, 2.5)])
def test_quality_fit_recovers_a_planted_line_even_from_a_hundred_errors(bases, tolerance):
    """Each tolerance is three standard errors."""
    rng = np.random.default_rng(0)
    raw = rng.uniform(8, 40, bases).astype(np.float32)
    errors = (rng.random(len(raw)) < 10 ** (-(0.5 * raw + 6) / 10)).astype(int)
    scale, bias = fit_quality([CalledChunk(0, raw, errors, len(raw))])
    assert [10 * scale + bias, 30 * scale + bias] == pytest.approx([11, 21], abs=tolerance)


def test_short_chunks_are_not_dropped_for_the_errors_that_training_should_fix(chunks):
    found = summary(chunks)
    assert found["removed_chunks"]["doubtful label"] < 0.02 * found["training_chunks"]


def test_a_killed_run_on_other_shards_and_threads_resumes_to_the_same_model(trained, methylated, tmp_path):
    run("poremark-ingest", methylated, "--shard-size", 1, "-o", tmp_path / "shards")
    folders = [
        make_chunks(shard, methylated, tmp_path / shard.stem)
        for shard in sorted((tmp_path / "shards").glob("*.pod5"), reverse=True)
    ]
    command = [str(word) for word in ["poremark-train", *folders, *SHORT, "--threads", 1, "-o", tmp_path / "out"]]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "out/checkpoint.pt").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    assert len(folders) > 1 and not (tmp_path / "out/model").exists()
    assert "Resuming" in run(*command).stderr
    assert summary(tmp_path / "out")["model_sha256"] == summary(trained)["model_sha256"]
    assert (tmp_path / "out/training.tsv").read_text() == (trained / "training.tsv").read_text()


def test_training_from_scratch_on_bonitos_own_files_lowers_the_loss(chunks, tmp_path):
    for name in ("chunks", "references", "reference_lengths"):
        shutil.copy(chunks / f"{name}.npy", tmp_path)
    np.save(tmp_path / "indices.npy", np.arange(1000))
    for start in (TrainingOptions(size="tiny"), TrainingOptions(parent="starter")):
        with pytest.raises(InputError, match="--scaled-for"):
            train([tmp_path], tmp_path / "out", start)
    run("poremark-train", tmp_path, "--scaled-for", "starter", "--size", "tiny", "--epochs", 1, "-o", tmp_path / "out")
    assert load_model(tmp_path / "out/model").config.scaling.strategy == "med_mad"
    found = summary(tmp_path / "out")
    assert (found["training_chunks"], found["validation_chunks"]) == (970, 30)
    assert found["best"]["validation_loss"] < 0.9 * found["start"]["validation_loss"]


def first_chunks(chunks, folder, rows):
    for name in ("chunks", "references", "reference_lengths"):
        np.save(folder / f"{name}.npy", np.load(chunks / f"{name}.npy")[:rows])
    return [folder]


def test_a_factorised_model_is_trained_from_scratch_exported_and_fine_tuned(chunks, tmp_path):
    options = TrainingOptions(size="tiny-v6", scaled_for="starter", epochs=1, backend="integer")
    train(few := first_chunks(chunks, tmp_path, 70), tmp_path / "first", options)
    first, model = summary(tmp_path / "first"), tmp_path / "first/model"
    assert first["validation_loss"] < 0.99 * first["start"]["validation_loss"]
    assert (first["formats"], first["settings"]["precision"], first["needs_dorado_2"]) == (["model"], "int16", True)
    assert "flstm_softout" in (model / "config.toml").read_text() and (model / "8.rnn.up_bias_hh.tensor").exists()
    assert "bonito/" not in (tmp_path / "first/model_card.md").read_text()
    train(few, tmp_path / "second", replace(options, size=None, parent=str(model), learning_rate=1e-3))
    second = summary(tmp_path / "second")
    assert second["start"]["validation_loss"] == pytest.approx(first["validation_loss"])
    assert second["best"]["validation_loss"] < first["validation_loss"]


def test_training_starts_again_without_a_part_that_fails_a_spot_check(chunks, tmp_path, monkeypatch):
    def passed_at_first(model, device, *_trial, **_options):
        return Choice.of_check(Setting(model, device, training=True), Check(1, (PartCheck("lstm", 2),)), "check.json")

    options = TrainingOptions(parent="starter", scaled_for="starter", epochs=1, learning_rate=1e-4, backend="torch")
    train(few := first_chunks(chunks, tmp_path, 50), tmp_path / "plain", options)
    monkeypatch.setattr(fitting, "choose_backend", passed_at_first)
    monkeypatch.setattr(spot_checks, "SECONDS_BETWEEN_CHECKS", 0)
    monkeypatch.setattr(spot_checks, "cache_check", lambda *_: None)
    monkeypatch.setattr(IntegerKernels, "outer_products", lambda _self, left, right: -left.T @ right)
    train(few, tmp_path / "spoilt", options)
    found = summary(tmp_path / "spoilt")
    assert found["backend"] == "torch" and "lstm refused, as a gradient differs" in found["self_check"]
    assert table(tmp_path / "spoilt/training.tsv") == table(tmp_path / "plain/training.tsv")


def test_training_stops_when_it_stops_improving_and_keeps_the_best(chunks, tmp_path):
    first_chunks(chunks, tmp_path, 50)
    run(
        "poremark-train",
        tmp_path,
        "--from=starter",
        "--scaled-for=starter",
        "--epochs",
        200,
        "--learning-rate",
        0.01,
        "--patience",
        1,
        "-o",
        tmp_path / "out",
    )
    losses = [float(row["validation_loss"]) for row in table(tmp_path / "out/training.tsv")][1:]
    assert (
        len(losses) < 20
        and summary(tmp_path / "out")["best"]["validation_loss"] == pytest.approx(min(losses)) != losses[-1]
    )


def test_a_model_worse_than_its_parent_is_not_handed_over_and_the_shortfall_is_stated(chunks, tmp_path):
    first_chunks(chunks, tmp_path, 50)
    train(
        [tmp_path],
        output := tmp_path / "out",
        TrainingOptions(parent="starter", scaled_for="starter", epochs=1, learning_rate=0.2),
    )
    found = summary(output)
    assert found["validation_loss"] > found["start"]["validation_loss"] and not found["exported"]
    assert {path.name for path in output.glob("[!.]*")} == {"model_card.md", "summary.json", "training.tsv"}
    assert "40 times as much signal" in found["advice"] and "dorado" not in (output / "model_card.md").read_text()
    shutil.copytree(locate_model("starter"), output / "model")
    with pytest.raises(InputError, match="already here was left"):
        train([tmp_path], output, TrainingOptions(parent="starter", scaled_for="starter", epochs=1, learning_rate=0.2))
    assert (output / "model/config.toml").exists()


def test_chunks_of_another_model_are_refused(chunks, hac_model, fast_model, tmp_path):
    assert "scaled for another model" in fails("poremark-train", chunks, "--from", hac_model, "-o", tmp_path)
    assert "do not suit" in fails("poremark-train", chunks, "--from", fast_model, "-o", tmp_path)


def test_chunks_stay_on_disk(chunks):
    architecture = load_model(locate_model("starter")).config.architecture
    tracemalloc.start()
    training, _ = open_chunks([chunks] * 10, architecture)
    training.batch(range(16))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * len(training) * 600 * 2


def test_running_out_of_memory_gives_the_same_loss_in_smaller_pieces(chunks, monkeypatch):
    model = load_model(locate_model("starter"))
    runner = ChunkRunner(choose_backend(model, "cpu", None, "torch", training=True, float32=True), 600)
    validation, weights = (
        open_chunks([chunks], model.config.architecture)[1].subset(slice(11)),
        runner.network.state_dict(),
    )
    expected = [chunk.loss for chunk in runner.validate(weights, validation)]

    def small_card(network, signal, forward=Network.forward):
        if len(signal) > 3:
            raise torch.OutOfMemoryError
        return forward(network, signal)

    monkeypatch.setattr(Network, "forward", small_card)
    assert [chunk.loss for chunk in runner.validate(weights, validation)] == pytest.approx(expected, rel=1e-3)
