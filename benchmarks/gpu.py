"""Test and time poremark on one card, beside Bonito, within eight minutes and with the most important first.

Run it with a Python that has poremark, pytest-xdist and Bonito 1.1.0, with their commands on the PATH, and set
POREMARK_TEST_DATA. Each step has a process and a time limit of its own, so one that fails or hangs costs no other.
"""

import argparse
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gpu_commands as commands
import gpu_speed as speed
import torch
from gpu_commands import RealReads
from timing import FAST, HAC, data

from poremark.backends.device import choose_device, describe
from poremark.backends.torch_layers import Network
from poremark.formats.results import read_summary
from poremark.model.architecture import Architecture
from poremark.model.config import read_config
from poremark.model.export import write_bonito
from poremark.model.model import Model, load_model
from poremark.support.errors import InputError
from poremark.support.parallel import available_cores

Result = dict[str, float | str]

_CONFIGS = {
    "transformer": "model-configs-only/dna_r10.4.1_e8.2_400bps_sup@v5.0.0",
    "hac v6": "model-config-hac-v6/dna_r10.4.1_e8.2_400bps_hac@v6.0.0",
}
_HUMAN = RealReads("r1041-5khz-human-chr1", "r1041-5khz-human-chr1/chr1_MAT_iupac.fasta")
_ECOLI = RealReads("r1041-5khz-ecoli-rbk", "references/ecoli_K12_MG1655.fasta.gz")
_KLEBSIELLA = RealReads("r94-klebsiella-wick/fast5", "references/kpneumoniae_MGH78578.fasta.gz")
_FILE_SAMPLES = 10_000_000_000


class Step(NamedTuple):
    work: str
    program: str
    seconds: int
    measure: Callable[[], Result]


class Benchmark(NamedTuple):
    device: str
    tiny: bool
    scratch: Path

    def steps(self) -> Iterator[Step]:
        """Bonito's batches are the best that were found for it on an H100."""
        yield Step("Kernel tests", "poremark", 90, self.kernel_tests)
        yield Step("Self-check of hac", "poremark", 60, self.self_check)
        yield Step("Errors of hac", "poremark", 40, partial(self.errors, HAC, [_HUMAN, _ECOLI]))
        yield Step("Basecall hac, POD5 to BAM", "poremark", 120, self.file_to_file)
        yield from self._timings("Basecall", "hac", 2048, 25)
        yield from self._timings("Train", "hac", 512, 30)
        yield from self._timings("Basecall", "transformer", 128, 40)
        yield Step("Errors of fast v3.4", "poremark", 60, partial(self.errors, FAST, [_KLEBSIELLA]))
        yield Step("Fine-tune fast v3.4 on Klebsiella", "poremark", 100, self.fine_tune)
        yield from self._timings("Basecall", "hac v6", 2048, 25)
        yield from self._timings("Train", "hac v6", 256, 30)
        yield from self._timings("Train", "hac", 64, 25)
        yield from self._timings("Train", "transformer", 64, 90)

    def _timings(self, verb: str, shape: str, batch: int, seconds: int) -> Iterator[Step]:
        """poremark sizes its own batches for basecalling. Bonito cannot run hac v6."""
        work = f"Basecall {shape}, model alone" if verb == "Basecall" else f"Train {shape}, batch {batch}"
        ours = speed.poremark_calling if verb == "Basecall" else speed.poremark_training
        theirs = speed.bonito_calling if verb == "Basecall" else speed.bonito_training
        yield Step(work, "poremark", seconds, partial(self.timing, ours, shape, batch))
        if shape != "hac v6":
            yield Step(work, "bonito", 75, partial(self.timing, theirs, shape, batch))

    def kernel_tests(self) -> Result:
        tests = Path(__file__).parent.parent / "tests/backends/test_gpu_kernels.py"
        options = ["--collect-only"] if self.tiny else ["--numprocesses", available_cores() // 2]
        printed = commands.run(sys.executable, "-m", "pytest", "-q", tests, "-k", "not compile_for_a_card", *options)
        return {"outcome": printed.strip().splitlines()[-1]}

    def self_check(self) -> Result:
        printed = commands.run("poremark-check-backend", data(HAC), data(_HUMAN.signal), "--device", self.device)
        return {"outcome": "; ".join(" ".join(line.split()) for line in printed.splitlines()[2:])}

    def errors(self, model: str, sets: list[RealReads]) -> Result:
        """With the default settings, and with --float32."""
        plain, fast = (commands.errors(data(model), sets, self.device, float32) for float32 in (True, False))
        return {"errors": fast.beside_float32(plain)}

    def file_to_file(self) -> Result:
        commands.write_pod5(data(_HUMAN.signal), reads := self.scratch / "reads", 1 if self.tiny else _FILE_SAMPLES)
        return {**commands.whole_command_speed(data(HAC), reads, self.device, self.scratch)}

    def fine_tune(self) -> Result:
        reference, chunks = data(_KLEBSIELLA.reference), self.scratch / "chunks"
        training, held_out = commands.split_reads(data(_KLEBSIELLA.signal))
        if self.tiny:
            training, held_out = training[:6], held_out[:1]
        on_device, trained = ("--device", self.device), self.scratch / "trained"
        commands.run("poremark-chunks", data(FAST), *training, "--reference", reference, "-o", chunks, *on_device)
        options = "--epochs", 0.01 if self.tiny else 3, "--min-chunks", 1, *on_device
        commands.run("poremark-train", chunks, "--from", data(FAST), *options, "-o", trained)
        models, summary = {"held-out identity before": data(FAST), "after": trained / "model"}, read_summary(trained)
        found = {name: commands.identity(model, held_out, reference, self.scratch) for name, model in models.items()}
        return {**found, "seconds": summary["seconds"], "check": summary["self_check"]}

    def timing(self, measure: Callable[[speed.Workload], dict[str, float]], shape: str, batch: int) -> Result:
        samples = 9996 if shape == "hac" else 12_288
        size = (240, 2, 1, 1) if self.tiny else (samples, batch, available_cores(), 3)
        return {**measure(speed.Workload(self._model(shape), self.device, *size))}

    def _model(self, shape: str) -> Path:
        """As a Bonito folder. Only hac has released weights here; speed does not depend on them."""
        folder = self.scratch / shape
        if not folder.exists():
            write_bonito(load_model(data(HAC)) if shape == "hac" else self._random_model(shape), folder)
        return folder

    def _random_model(self, shape: str) -> Model:
        config = read_config(data(_CONFIGS[shape]))
        if self.tiny:
            config = replace(config, architecture=Architecture(tuple(dict.fromkeys(config.architecture.layers))))
        return Model(config, Network(config.architecture).weights())


def run_step(step: Step, seconds: float) -> Result:
    # Forking saves importing PyTorch for each step. It is safe because this process never touches the card.
    context = get_context("fork")
    results, sender = context.Pipe(duplex=False)
    process = context.Process(target=_measure, args=(step, sender))
    process.start()
    sender.close()
    try:
        return results.recv() if results.poll(seconds) else {"FAILED": f"stopped after {seconds:.0f} s"}
    except EOFError:
        return {"FAILED": "crashed"}
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid or 0, signal.SIGKILL)
        process.join()


def _measure(step: Step, sender: Connection) -> None:
    os.setpgrp()
    try:
        sender.send(step.measure())
    except Exception as error:
        if not isinstance(error, InputError):
            traceback.print_exc()
        sender.send({"FAILED": f"{type(error).__name__}: {error}"})


def _machine(device: str) -> Result:
    return {"machine": f"{describe(choose_device(device))}, {available_cores()} cores, torch {torch.__version__}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the steps whose work and program contain this text")
    parser.add_argument("--minutes", type=float, default=8, help="the time limit, by which each step's also grows")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--tiny", action="store_true", help="try this script itself; the figures mean nothing")
    parser.add_argument("--output", type=Path, help="also append each result to this file, as a line of JSON")
    arguments = parser.parse_args()
    deadline, failed = time.monotonic() + 60 * arguments.minutes, False
    machine = run_step(Step("", "", 0, partial(_machine, arguments.device)), 60)
    if "FAILED" in machine:
        sys.exit(str(machine["FAILED"]))
    print(machine["machine"], flush=True)
    with TemporaryDirectory() as scratch:
        for step in Benchmark(arguments.device, arguments.tiny, Path(scratch)).steps():
            if arguments.only not in f"{step.work} {step.program}":
                continue
            seconds = min(step.seconds * max(1, arguments.minutes / 8), deadline - time.monotonic())
            result = run_step(step, seconds) if seconds > 10 else {"NOT RUN": "out of time"}
            failed |= "FAILED" in result
            shown = (f"{name}: {value if isinstance(value, str) else f'{value:.5g}'}" for name, value in result.items())
            print(f"{step.work:<36} {step.program:<9} {', '.join(shown)}", flush=True)
            if arguments.output:
                with arguments.output.open("a") as file:
                    print(json.dumps({**machine, "work": step.work, "program": step.program, **result}), file=file)
    sys.exit(failed)


if __name__ == "__main__":
    main()
