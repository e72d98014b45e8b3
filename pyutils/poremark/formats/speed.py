"""How fast one basecalling task ran, and on what."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from poremark.support.errors import reading
from poremark.support.outputs import atomic_file

_ADDITIVE = ("seconds", "reads", "samples", "bases")


@dataclass
class Speed:
    """`seconds` is the wall time of the whole command, start-up included, for every tool alike.

    `trained` is true for a model that poremark trained.
    """

    tool: str
    version: str
    model: str
    hardware: str
    threads: int | None
    model_sha256: str | None = None
    precision: str | None = None
    trained: bool = False
    seconds: float = 0.0
    reads: int = 0
    samples: int = 0
    bases: int = 0

    def __str__(self) -> str:
        threads = f", {self.threads} threads" if self.threads else ""
        return (
            f"Called {self.reads:,} reads ({self.bases:,} bases) in {self.seconds:.1f} s: "
            f"{self.samples / self.seconds:,.0f} samples a second on {self.hardware}{threads}."
        )

    def count(self, samples: int, bases: int) -> None:
        self.reads += 1
        self.samples += samples
        self.bases += bases

    def save(self, path: Path) -> None:
        with atomic_file(path) as partial:
            partial.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Speed":
        with reading(path, "a speed record"):
            return cls(**json.loads(path.read_text()))


def total_speed(tasks: Sequence[Speed]) -> dict[str, object] | None:
    """The rate of one task, averaged over a basecaller's tasks, with every kind of hardware that they ran on."""
    seconds = sum(task.seconds for task in tasks)
    if not seconds:
        return None
    total = replace(tasks[0])
    for name in _ADDITIVE:
        setattr(total, name, sum(getattr(task, name) for task in tasks))
    total.hardware = "; ".join(sorted({task.hardware for task in tasks}))
    rates = {"samples_per_second": total.samples / seconds, "bases_per_second": total.bases / seconds}
    return {**asdict(total), **rates, "tasks": len(tasks)}
