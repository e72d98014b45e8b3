"""Calling real reads as users do, for the speed from file to file and for the accuracy."""

import subprocess
import time
import uuid
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import pod5
from accuracy import Errors, count_errors
from pod5.signal_tools import vbz_compress_signal_chunked
from timing import data

from poremark.basecalling.engine import Engine, EngineOptions
from poremark.formats.pod5_files import fields_of, open_pod5
from poremark.formats.read_lists import read_listed_signal
from poremark.formats.results import read_summary
from poremark.formats.signal import find_signal_files
from poremark.formats.speed import Speed
from poremark.model.model import load_model
from poremark.support.parallel import available_cores

_HELD_OUT_EVERY = 5
_SAMPLES_IN_A_FILE = 1_000_000_000


class RealReads(NamedTuple):
    """Paths within the test data."""

    signal: str
    reference: str


def run(*arguments: object) -> str:
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {(result.stdout + result.stderr)[-2000:]}")
    return result.stdout


def write_pod5(signal: Path, folder: Path, samples: int) -> None:
    """Copies of the first read, each cut short by another amount, until there are so many samples."""
    folder.mkdir()
    files = -(-samples // _SAMPLES_IN_A_FILE)
    with get_context("fork").Pool(min(files, available_cores())) as processes:
        processes.map(partial(_write_copies, signal, folder, samples // files), range(files))


def _write_copies(signal: Path, folder: Path, samples: int, file: int) -> None:
    with open_pod5(find_signal_files([signal])[0]) as reader, pod5.Writer(folder / f"{file}.pod5") as writer:
        record = next(reader.reads())
        fields, whole = fields_of(record), record.signal
        cuts = [vbz_compress_signal_chunked(whole[: len(whole) - 1000 * step]) for step in range(50)]
        number = written = 0
        while written < samples:
            pieces, lengths = cuts[number % len(cuts)]
            number, written = number + 1, written + sum(lengths)
            copy = fields | {"read_id": uuid.UUID(int=file << 64 | number)}
            writer.add_read(pod5.CompressedRead(**copy, signal_chunks=pieces, signal_chunk_lengths=lengths))


def whole_command_speed(model: Path, reads: Path, device: str, scratch: Path) -> dict[str, float]:
    started, record = time.monotonic(), scratch / "speed.json"
    run("poremark-basecall", model, reads, "--device", device, "--speed", record, "-o", scratch / "calls.bam")
    seconds, speed = time.monotonic() - started, Speed.load(record)
    return {"M samples/s": speed.samples / seconds / 1e6, "once started": (speed.steady_rate or 0) / 1e6}


def errors(model: Path, sets: list[RealReads], device: str, float32: bool) -> Errors:
    engine = Engine(load_model(model), device, available_cores(), EngineOptions(float32=float32))
    found = []
    for one in sets:
        reads = read_listed_signal(find_signal_files([data(one.signal)]), [])
        found.append(count_errors((called.call.sequence for called in engine.call(reads)), data(one.reference)))
    return Errors(*map(sum, zip(*found, strict=True)))


def identity(model: Path, reads: list[Path], reference: Path, scratch: Path) -> float:
    """Called on the CPU, so that a fault in the card's basecalling cannot hide one in its training."""
    run("poremark-basecall", model, *reads, "--device", "cpu", "--backend", "torch", "-o", scratch / "calls.fastq")
    run("poremark-score-reads", scratch / "calls.fastq", "--reference", reference, "-o", scratch / "scores")
    return read_summary(scratch / "scores")["median_identity"]


def split_reads(signal: Path) -> tuple[list[Path], list[Path]]:
    """The files to train on, and those held out."""
    files = sorted(find_signal_files([signal]))
    held_out = files[::_HELD_OUT_EVERY]
    return [file for file in files if file not in held_out], held_out
