"""Running both programs' own commands on real reads, for their speed from file to file and for their accuracy."""

import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import pod5
from pod5.signal_tools import vbz_compress_signal_chunked

from poremark.formats.pod5_files import fields_of, open_pod5
from poremark.formats.results import read_summary
from poremark.formats.signal import find_signal_files
from poremark.formats.speed import Speed

_HELD_OUT_EVERY = 5


def run(*arguments: object) -> str:
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {(result.stdout + result.stderr)[-2000:]}")
    return result.stdout


def write_pod5(signal: Path, path: Path, samples: int) -> None:
    """Copies of the first read, each cut short by another amount, until there are so many samples."""
    with open_pod5(find_signal_files([signal])[0]) as reader, pod5.Writer(path) as writer:
        record = next(reader.reads())
        fields, whole = fields_of(record), record.signal
        cuts = [vbz_compress_signal_chunked(whole[: len(whole) - 1000 * step]) for step in range(50)]
        number = written = 0
        while written <= samples:
            pieces, lengths = cuts[number % len(cuts)]
            number, written = number + 1, written + sum(lengths)
            copy = fields | {"read_id": uuid.UUID(int=number)}
            writer.add_read(pod5.CompressedRead(**copy, signal_chunks=pieces, signal_chunk_lengths=lengths))


def whole_command_speed(model: Path, reads: Path, device: str, scratch: Path) -> dict[str, float]:
    started, record = time.monotonic(), scratch / "speed.json"
    run("poremark-basecall", model, reads, "--device", device, "--speed", record, "-o", scratch / "calls.bam")
    seconds, speed = time.monotonic() - started, Speed.load(record)
    return {"M samples/s": speed.samples / seconds / 1e6, "once started": (speed.steady_rate or 0) / 1e6}


@dataclass(frozen=True)
class Caller:
    """`command` is a program and the options that follow its model and its reads."""

    command: tuple[object, ...]

    def identity(self, model: Path, reads: list[Path], reference: Path, scratch: Path) -> float:
        (program, *options), calls = self.command, scratch / "calls.fastq"
        if program == "bonito":
            calls.write_text(run(program, "basecaller", model, *reads, *options))
        else:
            run(program, model, *reads, *options, "-o", calls)
        run("poremark-score-reads", calls, "--reference", reference, "-o", scratch / "scores")
        return read_summary(scratch / "scores")["median_identity"]


def split_reads(signal: Path) -> tuple[list[Path], list[Path]]:
    """The files to train on, and those held out."""
    files = sorted(find_signal_files([signal]))
    held_out = files[::_HELD_OUT_EVERY]
    return [file for file in files if file not in held_out], held_out
