"""POD5 to BAM with a network that costs nothing, beside release 0.1: the most that any card could be fed.

Run it in a clone of the repository, from whose history it takes the release.
"""

import sys
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import HAC, ROOT, Cost, Rows, data, main, released_source, timed, warm

from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.signal import read_signal
from poremark.formats.speed import Speed
from poremark.support.parallel import available_cores


def write_reads(path: Path, samples: int, mean_length: int) -> None:
    """Stretches of one real read, of lengths that vary as a library's do."""
    read, random = next(read_signal([data("r1041-5khz-human-chr1")])), np.random.default_rng(0)
    source = np.tile(read.signal, 10)
    with Pod5Writer(path) as file:
        for number in range(samples // mean_length):
            start, length = random.integers(len(read.signal)), int(random.gamma(3, mean_length / 3))
            file.write(replace(read, read_id=str(uuid.UUID(int=number + 1)), signal=source[start : start + length]))


def _compare(samples: int, mean_length: int, run: Callable[..., Cost]) -> Rows:
    write_reads(Path("reads.pod5"), samples, mean_length)
    ours = [("This source", ROOT, threads, ("--backend", "integer")) for threads in sorted({1, available_cores()})]
    for name, source, threads, options in [("Release 0.1", released_source(), available_cores(), ()), *ours]:
        program = "env", f"PYTHONPATH={source / 'pyutils'}", sys.executable, ROOT / "benchmarks/free_network.py"
        arguments = (
            data(HAC),
            "reads.pod5",
            "--device",
            "cpu",
            "-t",
            threads,
            "--speed",
            "speed.json",
            "-o",
            "calls.bam",
        )
        cost = run(*program, source / "bin/poremark-basecall", *arguments, *options)
        speed = Speed.load(Path("speed.json"))
        rates = (f"{rate / 1e6:.0f}" if rate else "" for rate in (speed.samples / cost.seconds, speed.steady_rate))
        yield f"{speed.reads:,} reads, {speed.samples / 1e6:,.0f} M samples", name, threads, *rates, cost


def large() -> Rows:
    yield from _compare(200_000_000, 100_000, timed)


def small() -> Rows:
    """It comes first, and compiles the kernels for the others."""
    yield from _compare(10_000_000, 100_000, warm)


def short_reads() -> Rows:
    yield from _compare(25_000_000, 5_000, timed)


if __name__ == "__main__":
    main(("Input", "Program", "Threads", "M samples/s", "Once started", "Cost"), (small, large, short_reads))
