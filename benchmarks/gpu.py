"""Measure poremark's default GPU path, its Triton kernels and Bonito side by side on one card.

Run it with a Python that has poremark and Bonito 1.1.0, and with their commands on the PATH, and set
POREMARK_TEST_DATA. Each measurement has a process of its own, so one that fails costs no other.
"""

import argparse
import json
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import gpu_commands as commands
import gpu_speed as speed
import torch
from gpu_commands import Caller
from timing import FAST, HAC, data

from poremark.backends.device import choose_device, describe
from poremark.backends.torch_layers import Network
from poremark.model.config import read_config
from poremark.model.export import write_bonito
from poremark.model.model import Model, load_model
from poremark.support.parallel import available_cores
from poremark.training.sizes import untrained_model

Result = dict[str, float]
Measurement = Callable[[], Result]
# What is measured, in which program, and the ways to try; the fastest way counts.
Entry = tuple[str, str, list[Measurement]]

_OURS = ("default", "kernels")
_CALLING_BATCHES = {"hac": (1024, 2048, 4096), "fast": (2048, 4096), "transformer": (64, 128, 256)}
_TRAINING_BATCHES = {
    "hac, batch 64": (64,),
    "hac, best batch": (256, 512, 1024),
    "transformer, batch 64": (64,),
}
_FILE_SAMPLES = 2_000_000_000


class Benchmark:
    def __init__(self, device: str, tiny: bool, scratch: Path) -> None:
        self._device, self._tiny, self._scratch = device, tiny, scratch
        self._hac = data(HAC)
        self._r9 = data(FAST)
        self._ecoli = data("references/ecoli_K12_MG1655.fasta.gz")
        self._poremark = Caller(("poremark-basecall", "--device", device))

    def _folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))

    def _exported(self, model: Model) -> Path:
        write_bonito(model, folder := self._folder() / "model")
        return folder

    @cached_property
    def _models(self) -> dict[str, Path]:
        """Only hac has released weights here; speed does not depend on them."""
        hac = load_model(self._hac)
        config = read_config(data("model-configs-only/dna_r10.4.1_e8.2_400bps_sup@v5.0.0"))
        if self._tiny:
            layers = tuple(dict.fromkeys(config.architecture.layers))
            config = replace(config, architecture=replace(config.architecture, layers=layers))
        return {
            "hac": self._exported(hac),
            "fast": self._exported(untrained_model("fast", hac.config.scaling, hac.config.chemistry, seed=0)),
            "transformer": self._exported(Model(config, Network(config.architecture).weights())),
        }

    def _workloads(self, shape: str, batches: tuple[int, ...]) -> list[speed.Workload]:
        if self._tiny:
            return [speed.Workload(self._models[shape], self._device, 240, 2, threads=1, repeats=1)]
        samples = 12_288 if shape == "transformer" else 9996
        return [
            speed.Workload(self._models[shape], self._device, samples, batch, available_cores(), repeats=3)
            for batch in batches
        ]

    def _bonito(self, *options: object) -> Caller:
        return Caller(("bonito", "--device", self._device, *options))

    def calling(self) -> Iterator[Entry]:
        for shape, batches in _CALLING_BATCHES.items():
            what, workloads = f"Basecall {shape}, model alone", self._workloads(shape, batches)
            for program in _OURS:
                yield what, program, [partial(speed.poremark_calling, workload) for workload in workloads]
            int8 = (False,) if shape == "transformer" else (False, True)
            yield what, "bonito", [partial(speed.bonito_calling, load, use) for load in workloads for use in int8]

    def training(self) -> Iterator[Entry]:
        for name, batches in _TRAINING_BATCHES.items():
            workloads = self._workloads(name.split(",")[0], batches)
            for program in (*_OURS, "bonito"):
                step = speed.bonito_training if program == "bonito" else speed.poremark_training
                yield f"Train {name}", program, [partial(step, workload) for workload in workloads]

    def files(self) -> Iterator[Entry]:
        reads, source = self._folder() / "reads", data("r1041-5khz-human-chr1")
        samples = commands.write_pod5(source, reads, 0 if self._tiny else _FILE_SAMPLES)
        peer = [self._bonito("--batchsize", 2048, option) for option in ("--quantize", "--no-quantize")]
        for shape in ("hac", "fast"):
            for program in (*_OURS, "bonito"):
                callers = peer if program == "bonito" else [self._poremark]
                ways = [partial(way.speed, self._models[shape], reads, samples, self._folder()) for way in callers]
                yield f"Basecall {shape}, POD5 to BAM", program, [*ways]

    def accuracy(self) -> Iterator[Entry]:
        human = data("r1041-5khz-human-chr1")
        subjects = {
            "hac v5.0.0, human": (self._models["hac"], human, human / "chr1_MAT_iupac.fasta"),
            "hac v5.0.0, E. coli": (self._models["hac"], data("r1041-5khz-ecoli-rbk"), self._ecoli),
            "fast v3.4, E. coli": (self._r9, data("r94-ecoli-f5c/fast5_files"), self._ecoli),
        }
        float32 = Caller((*self._poremark.command, "--float32"))
        for name, (model, signal, reference) in list(subjects.items())[: 1 if self._tiny else None]:
            commands.write_pod5(signal, reads := self._folder() / "reads")
            callers = {"float32": float32, **dict.fromkeys(_OURS, self._poremark)}
            # Bonito 1.1.0 has no med/MAD scaling, which the R9.4.1 model needs.
            callers |= {} if model == self._r9 else {"bonito": self._bonito()}
            for program, caller in callers.items():
                yield name, program, [partial(caller.identity, model, [reads], reference, self._folder())]

    def tuning(self) -> Iterator[Entry]:
        reference, chunks = data("references/kpneumoniae_MGH78578.fasta.gz"), self._folder() / "chunks"
        training, held_out = commands.split_reads(data("r94-klebsiella-wick/fast5"))
        if self._tiny:
            training, held_out = training[:12], held_out[:1]
        commands.run("poremark-chunks", self._r9, *training, "--reference", reference, "-o", chunks, "--device", "cpu")
        tune = partial(commands.fine_tuned_identity, self._r9, chunks, held_out, reference)
        for program, device in {"cpu": "cpu", **dict.fromkeys(_OURS, self._device)}.items():
            way = partial(tune, device, 0.01 if self._tiny else 3, self._folder())
            yield "Fine-tune on Klebsiella, held-out reads", program, [way]
        exported = self._exported(load_model(self._r9))
        way = partial(commands.bonito_fine_tunes, exported, chunks, self._device, self._folder())
        yield "Bonito trains poremark's model on poremark's chunks", "bonito", [way]


def measure(ways: list[Measurement], program: str) -> Result:
    """Empty if no way worked."""
    results = []
    for way in ways:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                results.append(process.submit(way).result())
            except Exception as error:
                print(f"{program}: {type(error).__name__}: {error}", file=sys.stderr)
    return max(results, key=lambda result: result.get("M samples/s", 0), default={})


def main() -> None:
    parts, programs = ("calling", "training", "files", "accuracy", "tuning"), (*_OURS, "bonito", "float32", "cpu")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--programs", nargs="+", choices=programs, default=programs)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--tiny", action="store_true", help="try this script itself; the figures mean nothing")
    parser.add_argument("--output", type=Path, help="also append each result to this file, as a line of JSON")
    arguments = parser.parse_args()
    device, failed = choose_device(arguments.device), False
    machine = f"{describe(device)}, {available_cores()} cores, torch {torch.__version__}"
    print(machine)
    with TemporaryDirectory() as scratch:
        benchmark = Benchmark(device, arguments.tiny, Path(scratch))
        for what, program, ways in (entry for part in arguments.parts for entry in getattr(benchmark, part)()):
            if program not in arguments.programs:
                continue
            result = measure(ways, program)
            failed |= not result
            figures = ", ".join(f"{value:.5g} {unit}" for unit, value in result.items())
            print(f"{what:<52} {program:<8} {figures or 'FAILED'}", flush=True)
            if arguments.output:
                with arguments.output.open("a") as file:
                    print(json.dumps({"machine": machine, "work": what, "program": program, **result}), file=file)
    sys.exit(failed)


if __name__ == "__main__":
    main()
