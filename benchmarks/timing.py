"""Timing whole commands, and printing the results as a Markdown table."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from poremark.formats.results import Summary, read_summary
from poremark.support.hardware import cpu_name
from poremark.support.parallel import available_cores

ROOT = Path(__file__).resolve().parent.parent
_RELEASE = "c9982fd"

Rows = Iterator[tuple[object, ...]]
FAST = "model-r941-fast-v3.4/dna_r9.4.1_e8.1_fast@v3.4"
HAC = "model-r1041-hac-v5.0.0/dna_r10.4.1_e8.2_400bps_hac@v5.0.0"


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    megabytes: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds, max(self.megabytes, other.megabytes)
        )

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:.0f} MB"


def data(path: str) -> Path:
    if "POREMARK_TEST_DATA" not in os.environ:
        sys.exit("Set POREMARK_TEST_DATA to the folder of real test data.")
    return Path(os.environ["POREMARK_TEST_DATA"], path).resolve()


def released_source() -> Path:
    """The scripts and library of release 0.1, from this clone's history."""
    if not (folder := ROOT / "build" / _RELEASE).exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", _RELEASE, "bin", "pyutils"])
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def timed(*command: object, stdout: Path | None = None) -> Cost:
    """CPU time includes the command's children; memory is the peak of its largest process."""
    with (stdout or Path(os.devnull)).open("w") as output, Path("stderr.txt").open("w") as errors:
        # A child of this process would inherit its peak memory; GNU time's child does not.
        words = ["/usr/bin/time", "-f", "%e %U %S %M", "-o", "cost.txt", *map(str, command)]
        status = subprocess.run(words, stdout=output, stderr=errors).returncode
    if status:
        sys.exit(f"{command[0]} failed:\n{Path('stderr.txt').read_text()}")
    seconds, user, system, kilobytes = map(float, Path("cost.txt").read_text().split())
    return Cost(seconds, user + system, kilobytes / 1024)


def warm(*command: object, stdout: Path | None = None) -> Cost:
    """The better of two runs. The first may have to compile kernels, which happens once for each installation."""
    return min((timed(*command, stdout=stdout) for _ in range(2)), key=lambda cost: cost.seconds)


def scored(script: str, what: object, reference: object) -> Summary:
    timed(f"poremark-score-{script}", what, "--reference", reference, "-o", "scores")
    return read_summary(Path("scores"))


def main(columns: Sequence[str], sections: Sequence[Callable[[], Rows]]) -> None:
    """Run the sections named on the command line, or all, each in a scratch folder."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"No section {min(unknown)}; there are {', '.join(by_name)}.")
    print(f"{cpu_name()}, {available_cores()} cores\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for row in by_name[name]():
                print(f"| {' | '.join(map(str, row))} |", flush=True)
