"""Running both programs' own commands on real reads, for their speed from file to file and for their accuracy."""

import subprocess
import time
import uuid
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import read_summary
from poremark.formats.signal import find_signal_files, read_signal
from poremark.model.model import load_model

_HELD_OUT_EVERY = 5


def run(*arguments: object, output: Path | None = None) -> None:
    with (output or Path("/dev/null")).open("wb") as file:
        result = subprocess.run(list(map(str, arguments)), stdout=file, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {result.stderr[-2000:]}")


def write_pod5(signal: Path, folder: Path, samples: int = 0) -> int:
    """Every read once, or as many times as it takes to reach `samples`. Gives the samples written."""
    reads, written = list(read_signal(find_signal_files([signal]))), 0
    folder.mkdir()
    with Pod5Writer(folder / "reads.pod5") as writer:
        for number, read in enumerate(cycle(reads)):
            if number >= len(reads) and written >= samples:
                break
            writer.write(replace(read, read_id=str(uuid.UUID(int=number + 1))))
            written += len(read.signal)
    return written


@dataclass(frozen=True)
class Caller:
    """`command` is a program and the options that follow its model and its reads."""

    command: tuple[object, ...]

    def call(self, model: Path, reads: list[Path], calls: Path) -> None:
        program, *options = self.command
        if program == "bonito":
            run(program, "basecaller", model, *reads, *options, output=calls)
        else:
            run(program, model, *reads, *options, "-o", calls)

    def speed(self, model: Path, reads: Path, samples: int, scratch: Path) -> dict[str, float]:
        started = time.perf_counter()
        self.call(model, [reads], scratch / "calls.bam")
        return {"M samples/s": samples / (time.perf_counter() - started) / 1e6}

    def identity(self, model: Path, reads: list[Path], reference: Path, scratch: Path) -> dict[str, float]:
        self.call(model, reads, scratch / "calls.fastq")
        run("poremark-score-reads", scratch / "calls.fastq", "--reference", reference, "-o", scratch / "scores")
        return {"median identity": read_summary(scratch / "scores")["median_identity"]}


def split_reads(signal: Path) -> tuple[list[Path], list[Path]]:
    """The files to train on, and those held out."""
    files = sorted(find_signal_files([signal]))
    held_out = files[::_HELD_OUT_EVERY]
    return [file for file in files if file not in held_out], held_out


def fine_tuned_identity(
    model: Path, chunks: Path, held_out: list[Path], reference: Path, device: str, epochs: float, scratch: Path
) -> dict[str, float]:
    options = ("--epochs", epochs, "--min-chunks", 1, "--device", device)
    run("poremark-train", chunks, "--from", model, *options, "-o", scratch / "trained")
    caller = Caller(("poremark-basecall", "--device", "cpu"))
    return caller.identity(scratch / "trained/model", held_out, reference, scratch)


def bonito_fine_tunes(model: Path, chunks: Path, device: str, scratch: Path) -> dict[str, float]:
    """Bonito trains poremark's export on poremark's chunks, and poremark loads the result."""
    options = ("--epochs", 1, "--chunks", 640, "--lr", 3e-4, "--no-compile", "--device", device)
    run("bonito", "train", scratch / "trained", "--pretrained", model, "--directory", chunks, *options)
    before, after = load_model(model).weights, load_model(scratch / "trained").weights
    return {"largest change in a weight": max(float(abs(after[name] - before[name]).max()) for name in before)}
