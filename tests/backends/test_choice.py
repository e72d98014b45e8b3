"""Choosing a device and a backend, and the checks that stand between a faulty kernel and the user's results."""

import json
import os
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from helpers import fails, run
from poremark.backends import device, spot_checks, trial_process
from poremark.backends.check_files import check_name, unpack_kernels
from poremark.backends.cpu.backend import IntegerBackend
from poremark.backends.memory import Pieces
from poremark.backends.parts import fast_parts
from poremark.backends.self_check import check_parts
from poremark.backends.trials import CallingTrial, Setting, TrainingTrial, disagreement
from poremark.basecalling.command import Basecalling, basecall
from poremark.basecalling.engine import Engine, EngineOptions, reads_for_trial
from poremark.basecalling.scaling import scale_signal
from poremark.formats.calls import read_calls
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.signal import read_signal
from poremark.model.download import locate_model
from poremark.model.model import Model, load_model
from poremark.support.errors import InputError

PLANTED = str(Path(__file__).parent / "planted")
STARTER = load_model(locate_model("starter"))
needs_two_parts = pytest.mark.skipif(len(fast_parts(STARTER.config.architecture, "cpu")) < 2, reason="needs AVX2")


@pytest.fixture(scope="module")
def reads(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("few") / "reads.pod5"
    with Pod5Writer(path) as file:
        for read in islice((read for read in read_signal([simulated]) if len(read.signal) > 6000), 8):
            file.write(replace(read, signal=read.signal[:6000]))
    return path


@pytest.fixture(scope="module")
def signal(reads):
    return np.stack([scale_signal(read, STARTER.config.scaling).values[1000:4000] for read in read_signal([reads])])


def sequences(path):
    return {call.name: call.sequence for call in read_calls([path])}


@needs_two_parts
def test_a_wrong_kernel_is_left_out_and_other_tasks_take_the_outcome(reads, tmp_path):
    planted = os.environ | {"PYTHONPATH": PLANTED, "PLANTED": "int8=wrong", "XDG_CACHE_HOME": str(tmp_path / "one")}
    printed = run(
        "poremark-check-backend", "starter", reads, "--device", "cpu", "-o", tmp_path / "checked", env=planted
    )
    assert "refused, as its calls differ" in printed.stdout and "passed" in printed.stdout

    options = "--device", "cpu", "--speed", tmp_path / "speed.json", "-o", tmp_path / "calls.bam"
    for home, checked in (("one", ()), ("another", ("--checked", tmp_path / "checked"))):
        environment = planted | {"XDG_CACHE_HOME": str(tmp_path / home)}
        log = run("poremark-basecall", "starter", reads, *options, *checked, env=environment).stderr
        assert "without the fast part 'int8'" in log and "Checking" not in log
        speed = json.loads((tmp_path / "speed.json").read_text())
        assert (speed["backend"], speed["precision"]) == ("integer", "int16") and "int8 refused" in speed["self_check"]
        assert 0 < speed["startup_seconds"] < speed["seconds"]


def test_each_kind_of_fault_costs_only_its_own_part(signal, monkeypatch):
    faults = {
        "crashing": "crashed (Segmentation fault)",
        "hanging": "hung for 1 seconds",
        "slow": "no faster",
        "overconfident": "qualities",
        "raising": "crashed (RuntimeError: an illegal memory access",
    }
    monkeypatch.setenv("PYTHONPATH", PLANTED)
    monkeypatch.setenv("PLANTED", " ".join(f"{fault}={fault}" for fault in faults))
    trial = trial_process.TrialProcess.run

    def impatient(process, parts):
        monkeypatch.setitem(trial_process.SECONDS_ALLOWED, "cpu", 1 if "hanging" in parts else 600)
        return trial(process, parts)

    monkeypatch.setattr(trial_process.TrialProcess, "run", impatient)
    sound = fast_parts(STARTER.config.architecture, "cpu")[0]
    check = check_parts(Setting(STARTER, "cpu"), CallingTrial(signal), [*faults, sound])
    assert check.passed == (sound,)
    assert {one.part: faults[one.part] in one.problem for one in check.parts[1:]} == dict.fromkeys(faults, True)


def test_the_trial_passes_over_scraps_of_signal_at_the_start_of_a_file(reads):
    sound, engine = list(read_signal([reads])), Engine(STARTER, "cpu", 1)
    scraps = [replace(sound[0], signal=sound[0].signal[:length]) for length in range(20)]
    taken = reads_for_trial(iter([*scraps, *sound, *sound]))
    assert len(taken) == len(scraps) + len(sound)
    np.testing.assert_array_equal(engine._trial_signal(taken), engine._trial_signal(sound))


@needs_two_parts
def test_a_kernel_that_goes_wrong_later_is_caught_and_its_calls_are_made_again(reads, tmp_path, monkeypatch):
    choice = Engine(STARTER, "cpu", 1).choose(list(read_signal([reads])))
    options = Basecalling("cpu", engine=EngineOptions(chunk_size=2000, overlap=100))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    spot_checks.cache_check(choice.check, choice.file_name)
    monkeypatch.setattr(spot_checks, "SECONDS_BETWEEN_CHECKS", 0)
    assert basecall("starter", [reads], tmp_path / "sound.bam", options).precision == "int8"
    start = IntegerBackend.start

    def wrong_in_real_batches(backend, batch):
        return start(backend, -batch if backend.precision == "int8" and len(batch) > 1 else batch)

    monkeypatch.setattr(IntegerBackend, "start", wrong_in_real_batches)
    speed = basecall("starter", [reads], tmp_path / "caught.bam", options)
    assert (speed.precision, speed.reads) == ("int16", 8) and "in a spot check" in speed.self_check
    monkeypatch.setattr(IntegerBackend, "start", start)
    assert basecall("starter", [reads], tmp_path / "later.bam", options).precision == "int16"
    assert sequences(tmp_path / "caught.bam") == sequences(tmp_path / "later.bam")


def test_coarse_rounding_is_refused_where_the_model_makes_too_few_errors_to_count(data, hac_model):
    model, read = load_model(hac_model), next(read_signal([data / "r1041-5khz-human-chr1"]))
    trial = CallingTrial(scale_signal(read, model.config.scaling).values[3072 : 9 * 3072].reshape(8, -1))
    random, part = np.random.default_rng(0), fast_parts(model.config.architecture, "cpu")[:1]
    # On the real reads, this much noise in the LSTMs doubles the errors.
    coarse = {
        name: values + 0.2 * values.std(axis=1, keepdims=True) * random.standard_normal(values.shape, np.float32)
        for name, values in model.weights.items()
        if "rnn.weight" in name
    }
    plain = trial.run(Setting(model, "cpu").open(()))
    assert disagreement(plain, trial.run(Setting(model, "cpu").open(part))) is None
    damaged = Setting(Model(model.config, model.weights | coarse), "cpu").open(part)
    assert "confidence" in disagreement(plain, trial.run(damaged))


def test_a_wrong_loss_or_one_wrong_gradient_is_a_disagreement(signal):
    trial = TrainingTrial(
        signal[:2, :500].copy(), np.random.default_rng(0).integers(4, size=(2, 40)), np.array([40, 35])
    )
    plain = trial.run(Setting(STARTER, "cpu", training=True, float32=True).open(()))
    largest = max(range(len(plain.gradients)), key=lambda index: np.linalg.norm(plain.gradients[index]))
    assert disagreement(plain, trial.run(Setting(STARTER, "cpu", training=True).open(["lstm"]))) is None
    assert "loss" in disagreement(plain, replace(plain, losses=plain.losses * 1.05))
    for factor in (0, 1.1, np.nan):
        gradients = [values * factor if index == largest else values for index, values in enumerate(plain.gradients)]
        assert "gradient" in disagreement(plain, replace(plain, gradients=gradients))


def test_an_outcome_holds_for_one_model_work_and_kind_of_device(monkeypatch):
    setting = Setting(STARTER, "cpu")
    retrained = Model(STARTER.config, {name: values * 0.99 for name, values in STARTER.weights.items()})
    others = replace(setting, model=retrained), replace(setting, training=True)
    names = [check_name(one, ["int16"]) for one in (setting, *others)]
    assert check_name(replace(setting, threads=9), ["int16"]) == names[0]
    monkeypatch.setattr(device, "cpu_name", lambda: "another processor")
    assert len({*names, check_name(setting, ["int16"])}) == 4


def test_triton_finds_its_kernels_in_a_folder_that_has_moved(tmp_path, monkeypatch):
    cache = pytest.importorskip("triton.runtime.cache")
    for variable in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "made/triton"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    made = cache.FileCacheManager("key")
    made.put_group("step.json", {"step.cubin": made.put(b"machine code", "step.cubin")})
    unpack_kernels(shutil.move(tmp_path / "made", tmp_path / "staged"), "outcome.json")
    found = Path(cache.FileCacheManager("key").get_group("step.json")["step.cubin"])
    assert found.read_bytes() == b"machine code" and found.is_relative_to(tmp_path / "home")


def test_running_out_of_memory_halves_the_pieces_and_loses_nothing():
    def small_card(piece):
        if piece.sum() > 60:
            raise torch.OutOfMemoryError
        return piece.tolist()

    pieces = Pieces(8)
    assert [number for piece in pieces.map(small_card, np.arange(27)) for number in piece] == list(range(27))
    assert pieces.size == 2
    with pytest.raises(InputError, match="even one chunk"):
        list(pieces.map(small_card, np.arange(100)))


@pytest.mark.parametrize(
    ("driver", "starts", "capability", "cause"),
    [
        ((12, 2), False, (8, 6), "supports CUDA up to 12.2.*TORCH_BACKEND=cu126"),
        ((13, 0), True, (7, 0), r"no code for the Card \(compute capability 7.0\).*TORCH_BACKEND=cu126"),
        ((13, 0), True, (11, 0), "newer PyTorch"),
        ((13, 0), False, (8, 6), "no CUDA card is visible"),
        (None, False, (8, 6), "no NVIDIA driver"),
        ((13, 0), True, (8, 9), None),
        ((13, 0), True, (13, 0), None),
    ],
)
def test_a_card_that_pytorch_cannot_use_is_passed_over_unless_it_is_asked_for(
    monkeypatch, driver, starts, capability, cause
):
    monkeypatch.setattr(device, "driver_cuda_version", lambda: driver)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    builds = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]
    card = {"is_available": starts, "device_count": 1, "get_device_capability": capability, "get_arch_list": builds}
    for name, answer in (card | {"get_device_name": "Card"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert device.choose_device("auto") == ("cpu" if cause else "cuda")
    with pytest.raises(InputError, match=cause or "sees 1 CUDA cards"):
        device.choose_device("cuda" if cause else "cuda:1")


def test_a_backend_that_cannot_run_is_refused(reads, tmp_path):
    options = "--device", "cpu", "--backend", "triton", "-o", tmp_path / "calls.bam"
    assert "--backend triton: it cannot run this model" in fails("poremark-basecall", "starter", reads, *options)
