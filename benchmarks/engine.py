"""The built-in engine on a CPU, beside release 0.1 and beside its own float32. `cpu.py` runs these sections."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mappy
import numpy as np
from timing import FAST, HAC, Cost, Rows, data, timed, warm

from poremark.backends.torch_layers import Network
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import read_summary
from poremark.formats.signal import read_signal
from poremark.model.config import read_config
from poremark.model.export import write_dorado
from poremark.model.model import Model

_RELEASE = "c9982fd"
_HAC_V6 = "model-config-hac-v6/dna_r10.4.1_e8.2_400bps_hac@v6.0.0"
_SUP = "model-configs-only/dna_r10.4.1_e8.2_400bps_sup@v5.0.0"
_HUMAN, _HUMAN_REFERENCE = "r1041-5khz-human-chr1", "r1041-5khz-human-chr1/chr1_MAT_iupac.fasta"
_ECOLI_REFERENCE = "references/ecoli_K12_MG1655.fasta.gz"
# Random weights call noise, on which no self-check can be made. Speed does not depend on the weights.
_RANDOM_WEIGHTS = "--backend", "integer", "--keep-noise"


def fast_beside_release() -> Rows:
    for what, signal in (("5.5 M samples", "r94-ecoli-f5c/fast5_files"), ("100 short reads", "r941-sarscov2-blow5")):
        arguments = data(FAST), data(signal), "-o", "calls.bam"
        old, new = warm(*_released("basecall"), *arguments), warm("poremark-basecall", *arguments)
        yield from _compared(f"fast v3.4, {what}", old, new)


def hac_beside_release() -> Rows:
    small = data(HAC), data("r1041-5khz-ecoli-rbk"), "-o", "calls.bam"
    old, new = warm(*_released("basecall"), *small), warm("poremark-basecall", *small)
    yield from _compared("hac v5.0.0, 9 short reads", old, new)
    samples, large = _copies_of_a_read(24), ("copies.pod5", "-o", "calls.bam")
    old, new = timed(*_released("basecall"), data(HAC), *large), timed("poremark-basecall", data(HAC), *large)
    yield from _compared(f"hac v5.0.0, {samples / 1e6:.1f} M samples", old, new)
    v6 = _with_random_weights(_HAC_V6)
    timed("poremark-basecall", v6, *small[1:], *_RANDOM_WEIGHTS)
    cost = timed("poremark-basecall", v6, *large, *_RANDOM_WEIGHTS)
    yield "hac v6 with random weights, the same reads", cost, f"{new.seconds / cost.seconds:.2f} of hac v5.0.0's rate"


def transformer_beside_release() -> Rows:
    arguments = _with_random_weights(_SUP), "copies.pod5", "-o", "calls.bam"
    for copies, length in ((1, 1200), (10, None)):
        samples = _copies_of_a_read(copies, length)
        old, new = timed(*_released("basecall"), *arguments), timed("poremark-basecall", *arguments, *_RANDOM_WEIGHTS)
    yield from _compared(f"The v5 transformer with random weights, {samples / 1e6:.1f} M samples", old, new)


def tuning_beside_release() -> Rows:
    """Ten steps, with validation, blending and start-up. A first, shorter run compiles and makes any self-check."""
    timed("poremark-chunks", data(HAC), data(_HUMAN), "--reference", data(_HUMAN_REFERENCE), "-o", "all")

    def tuned(*command: object, warm_up: bool = True) -> tuple[Cost, str]:
        for rows in (16, 160) if warm_up else (160,):
            _keep_chunks(Path("all"), Path("chunks"), rows)
            shutil.rmtree("trained", ignore_errors=True)
            cost = timed(*command, "chunks", "--epochs", 1, "--learning-rate", 1e-5, "-o", "trained")
        samples = rows * np.load("chunks/chunks.npy", mmap_mode="r").shape[1]
        return (
            cost,
            f"{samples / read_summary(Path('trained'))['seconds'] / 1e3:.0f} k samples/s while training and validating",
        )

    old, old_rate = tuned(*_released("train"), "--from", data(HAC))
    new, new_rate = tuned("poremark-train", "--from", data(HAC), "--scaled-for", data(HAC))
    yield "Fine-tune hac v5.0.0 on 160 chunks: release 0.1", old, old_rate
    yield "The same, now", new, f"{new_rate}; {old.seconds / new.seconds:.2f} times as fast"
    v6 = _with_random_weights(_HAC_V6)
    command = "poremark-train", "--from", v6, "--scaled-for", v6, "--backend", "integer"
    yield "Fine-tune hac v6 with random weights on them", *tuned(*command, warm_up=False)


def errors_beside_float32() -> Rows:
    for model, signal, reference in (
        (FAST, "r94-ecoli-f5c/fast5_files", _ECOLI_REFERENCE),
        (FAST, "r941-sarscov2-blow5", "references/Corona_NC_045512.2.fasta"),
        (HAC, _HUMAN, _HUMAN_REFERENCE),
        (HAC, "r1041-5khz-ecoli-rbk", _ECOLI_REFERENCE),
    ):
        aligner, found = mappy.Aligner(str(data(reference)), preset="map-ont"), []
        for options in (["--float32"], []):
            cost = timed("poremark-basecall", data(model), data(signal), *options, "-o", "calls.fastq")
            calls = (call for _, call, _ in mappy.fastx_read("calls.fastq"))
            hits = [hit for call in calls for hit in aligner.map(call) if hit.is_primary]
            found.append((sum(hit.NM for hit in hits), sum(hit.blen for hit in hits)))
        (plain_errors, plain_columns), (errors, columns) = found
        change = errors / columns / (plain_errors / plain_columns) - 1
        result = f"{errors:,} in {columns:,} columns; float32 {plain_errors:,} in {plain_columns:,}; {change:+.2%}"
        yield f"Errors in `{signal}`", cost, result


def _compared(work: str, old: Cost, new: Cost) -> Rows:
    yield f"{work}: release 0.1", old, ""
    yield "The same, now", new, f"{old.seconds / new.seconds:.2f} times as fast"


def _released(script: str) -> tuple[object, ...]:
    """The command that runs a script of the release, whose source comes from this checkout's history."""
    root = Path(__file__).parent.parent
    if not (folder := root / "build" / _RELEASE).exists():
        archive = subprocess.check_output(["git", "-C", root, "archive", _RELEASE, "bin", "pyutils"])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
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
    """In Bonito's form, repeated as needed, with a tenth as many to validate."""
    for folder, count in ((target, rows), (target / "validation", rows // 10)):
        folder.mkdir(exist_ok=True)
        for name in ("chunks.npy", "references.npy", "reference_lengths.npy"):
            np.save(folder / name, np.load(source / name).take(range(count), axis=0, mode="wrap"))
