"""The built-in engine on a CPU, beside release 0.1 and beside its own float32. Name some sections, or run all."""

import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from accuracy import calls_in, count_errors
from timing import FAST, HAC, Cost, Rows, data, main, released_source, scored, timed, warm

from poremark.backends.cpu.dense import ROWS_AT_ONCE
from poremark.backends.cpu.matmul import buffers, multiply, pack
from poremark.backends.parts import open_training_backend
from poremark.backends.torch_layers import Network
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.signal import read_signal
from poremark.model.config import read_config
from poremark.model.export import write_dorado
from poremark.model.model import Model, load_model
from poremark.support.hardware import keep_freed_memory

_HAC_V6 = "model-config-hac-v6/dna_r10.4.1_e8.2_400bps_hac@v6.0.0"
_SUP = "model-configs-only/dna_r10.4.1_e8.2_400bps_sup@v5.0.0"
_HUMAN, _HUMAN_REFERENCE = "r1041-5khz-human-chr1", "r1041-5khz-human-chr1/chr1_MAT_iupac.fasta"
_ECOLI, _ECOLI_REFERENCE = "r94-ecoli-f5c/fast5_files", "references/ecoli_K12_MG1655.fasta.gz"
_SHORT_READS = "r941-sarscov2-blow5"
# Random weights call noise, on which no self-check can be made. Speed does not depend on the weights.
_RANDOM_WEIGHTS = "--backend", "integer", "--keep-noise"


def fast_beside_release() -> Rows:
    short, long = ((data(FAST), data(name), "-o", "calls.bam") for name in (_SHORT_READS, _ECOLI))
    yield from _beside_release("fast v3.4, 100 short reads", warm, short)
    yield from _beside_release("fast v3.4, 5.5 M samples", timed, long)


def hac_beside_release() -> Rows:
    small, large = (data("r1041-5khz-ecoli-rbk"), "-o", "calls.bam"), ("copies.pod5", "-o", "calls.bam")
    yield from _beside_release("hac v5.0.0, 9 short reads", warm, (data(HAC), *small))
    first = timed("env", f"XDG_CACHE_HOME={Path('empty').absolute()}", "poremark-basecall", data(HAC), *small)
    yield "The same, the first time, with the self-check", first, ""
    v6 = _with_random_weights(_HAC_V6)
    _copies_of_a_read(1, 600)
    timed("poremark-basecall", v6, *large, *_RANDOM_WEIGHTS)
    samples = _copies_of_a_read(8)
    old, new = timed(*_released("basecall"), data(HAC), *large), timed("poremark-basecall", data(HAC), *large)
    yield from _compared(f"hac v5.0.0, {samples / 1e6:.1f} M samples", old, new)
    cost = timed("poremark-basecall", v6, *large, *_RANDOM_WEIGHTS)
    yield "hac v6 with random weights, the same reads", cost, f"{new.seconds / cost.seconds:.2f} of hac v5.0.0's rate"


def transformer_beside_release() -> Rows:
    arguments = _with_random_weights(_SUP), "copies.pod5", "-o", "calls.bam"
    for copies, length, run in ((1, 3000, warm), (4, 12_000, timed)):
        work = f"The v5 transformer with random weights, {_copies_of_a_read(copies, length):,} samples"
        yield from _beside_release(work, run, arguments, _RANDOM_WEIGHTS)


def products() -> Rows:
    """The most that integers can gain on this processor: the transformer's largest product alone, on one core."""
    torch.set_num_threads(1)
    weight, inputs = torch.randn(4096, 512), torch.randn(1024, 512)

    def rate(rows: int, work: Callable[..., object], *arguments: object) -> float:
        seconds = []
        for _ in range(10):
            started = time.thread_time()
            work(*arguments)
            seconds.append(time.thread_time() - started)
        return rows * weight.numel() / min(seconds) / 1e9

    plain = rate(len(inputs), torch.nn.functional.linear, inputs, weight)
    yield "One product in PyTorch's float32", "", f"{plain:.0f} G multiply-adds a second"
    for bits in (16, 8):
        matrix = pack(weight.numpy(), bits)
        rounded, units, sums = buffers(ROWS_AT_ONCE, matrix)
        fast = rate(ROWS_AT_ONCE, multiply, rounded, units, matrix, sums[:1].copy(), sums)
        yield (
            f"The same in {bits} bits, once rounded",
            "",
            f"{fast:.0f} G; {fast / plain:.1f} times as fast",
        )


def tuning_beside_release() -> Rows:
    """Two steps, with validation, blending and start-up. A first, shorter run compiles and makes any self-check."""
    timed("poremark-chunks", data(HAC), data(_HUMAN), "--reference", data(_HUMAN_REFERENCE), "-o", "all")

    def tuned(*command: object, warm_up: bool = True) -> Cost:
        for rows in (2, 32) if warm_up else (32,):
            _keep_chunks(Path("all"), Path("chunks"), rows)
            shutil.rmtree("trained", ignore_errors=True)
            cost = timed(*command, "chunks", "--epochs", 1, "--learning-rate", 1e-5, "-o", "trained")
        return cost

    old = tuned(*_released("train"), "--from", data(HAC))
    new = tuned("poremark-train", "--from", data(HAC), "--scaled-for", data(HAC))
    yield from _compared("Fine-tune hac v5.0.0 on 32 chunks", old, new)
    v6 = _with_random_weights(_HAC_V6)
    command = "poremark-train", "--from", v6, "--scaled-for", v6, "--backend", "integer"
    yield "Fine-tune hac v6 with random weights on them", tuned(*command, warm_up=False), ""


def gradients() -> Rows:
    """What a long training spends its time on: the gradient of eight chunks, on one core."""
    keep_freed_memory(True)
    signal, labels, lengths = torch.randn(8, 1200), torch.randint(4, (8, 96), dtype=torch.uint8), torch.full((8,), 96)
    for name, folder in (("hac v5.0.0", data(HAC)), ("hac v6", _with_random_weights(_HAC_V6))):
        model, rates = load_model(folder), []
        for parts in ((), ("lstm",)):
            backend = open_training_backend(model, "cpu", parts)
            backend.gradient(signal[:, :60], labels[:, :8], lengths // 12)
            started = time.process_time()
            backend.gradient(signal, labels, lengths)
            rates.append(signal.numel() / (time.process_time() - started))
        yield f"A gradient of {name}", "", "{1:,.0f} samples/s in 16 bits; {0:,.0f} in plain PyTorch".format(*rates)


def errors_beside_float32() -> Rows:
    for model, signal, reference in (
        (FAST, _ECOLI, _ECOLI_REFERENCE),
        (FAST, _SHORT_READS, "references/Corona_NC_045512.2.fasta"),
        (HAC, _HUMAN, _HUMAN_REFERENCE),
        (HAC, "r1041-5khz-ecoli-rbk", _ECOLI_REFERENCE),
    ):
        found = []
        for options in (["--float32"], []):
            cost = timed("poremark-basecall", data(model), data(signal), *options, "-o", "calls.fastq")
            found.append(count_errors(calls_in(Path("calls.fastq")), data(reference)))
        yield f"Errors in `{signal}`", cost, found[1].beside_float32(found[0])


def v6_from_scratch() -> Rows:
    """By the recipe of `make starter-model`, and scored on another genome."""
    timed("poremark-simulate", "-o", "signal", "--genome-length", 4_000_000, "--depth", 2, "--seed", 100)
    labels = "--calls", "signal/truth.bam", "--reference", "signal/genome.fasta"
    timed("poremark-chunks", "tiny-v6", "signal", *labels, "--chunk-size", 1500, "--overlap", 0, "-o", "chunks")
    recipe = "--epochs", 3, "--batch-size", 32, "--learning-rate", 0.004
    cost = timed("poremark-train", "chunks", "--size", "tiny-v6", *recipe, "-o", "trained")
    timed("poremark-simulate", "-o", "test", "--genome-length", 200_000, "--depth", 3, "--seed", 7)
    identities = []
    for model in ("trained", "starter"):
        timed("poremark-basecall", model, "test", "-o", "calls.bam")
        identities.append(scored("reads", "calls.bam", "test/genome.fasta")["median_identity"])
    yield "Train `tiny-v6` from scratch", cost, "median identity {:.4f}; the starter's {:.4f}".format(*identities)


def _beside_release(
    work: str, run: Callable[..., Cost], arguments: Sequence[object], new_options: Sequence[str] = ()
) -> Rows:
    old = run(*_released("basecall"), *arguments)
    yield from _compared(work, old, run("poremark-basecall", *arguments, *new_options))


def _compared(work: str, old: Cost, new: Cost) -> Rows:
    yield f"{work}: release 0.1", old, ""
    yield "The same, now", new, f"{old.seconds / new.seconds:.2f} times as fast"


def _released(script: str) -> tuple[object, ...]:
    folder = released_source()
    return "env", f"PYTHONPATH={folder / 'pyutils'}", sys.executable, folder / "bin" / f"poremark-{script}"


def _copies_of_a_read(copies: int, length: int | None = None) -> int:
    """Write `copies.pod5`, and give its samples."""
    read = next(read_signal([data(_HUMAN)]))
    (path := Path("copies.pod5")).unlink(missing_ok=True)
    with Pod5Writer(path) as file:
        for number in range(copies):
            file.write(replace(read, read_id=f"{read.read_id[:-2]}{number:02d}", signal=read.signal[:length]))
    return copies * len(read.signal[:length])


def _with_random_weights(config_folder: str) -> Path:
    config, folder = read_config(data(config_folder)), Path(Path(config_folder).name)
    write_dorado(Model(config, Network(config.architecture).weights()), folder)
    return folder


def _keep_chunks(source: Path, target: Path, rows: int) -> None:
    """In Bonito's form, repeated as needed, with about a tenth as many to validate."""
    for folder, count in ((target, rows), (target / "validation", 1 + rows // 16)):
        folder.mkdir(exist_ok=True)
        for name in ("chunks.npy", "references.npy", "reference_lengths.npy"):
            np.save(folder / name, np.load(source / name).take(range(count), axis=0, mode="wrap"))


if __name__ == "__main__":
    calling = fast_beside_release, hac_beside_release, transformer_beside_release, products, errors_beside_float32
    main(("Work", "Cost", "Result"), [*calling, tuning_beside_release, gradients, v6_from_scratch])
