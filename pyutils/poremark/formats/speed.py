"""How fast one basecalling task ran, and on what."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from poremark.support.errors import reading
from poremark.support.outputs import atomic_file

_ADDITIVE = ("seconds", "reads", "samples", "bases", "judged_reads", "sound_reads")


@dataclass
class Speed:
    """How much one basecalling task called, how fast and on what.

    `seconds` is the wall time of the whole command, start-up included, for every tool alike. `startup_seconds` is the
    part before the first read was called, where the tool tells. `trained` is true for a model that poremark trained.
    `self_check` says why the engine used its `backend`. `judged_reads` and `sound_reads` tell calls from noise.
    """

    tool: str
    version: str
    model: str
    hardware: str
    threads: int | None
    model_sha256: str | None = None
    precision: str | None = None
    backend: str | None = None
    self_check: str | None = None
    trained: bool = False
    seconds: float = 0.0
    startup_seconds: float | None = None
    reads: int = 0
    samples: int = 0
    bases: int = 0
    judged_reads: int = 0
    sound_reads: int = 0

    def __str__(self) -> str:
        threads = f", {self.threads} threads" if self.threads else ""
        steady = f" after {self.startup_seconds:.1f} s of start-up" if self.startup_seconds else ""
        return (
            f"Called {self.reads:,} reads ({self.bases:,} bases) in {self.seconds:.1f} s: "
            f"{self.steady_rate or self.samples / self.seconds:,.0f} samples a second{steady}, "
            f"on {self.hardware}{threads}."
        )

    @property
    def steady_rate(self) -> float | None:
        """Samples a second once started: the rate at which a larger task would go on."""
        if self.startup_seconds is None or self.startup_seconds >= self.seconds:
            return None
        return self.samples / (self.seconds - self.startup_seconds)

    def count(self, reads: int, samples: int, bases: int) -> None:
        self.reads += reads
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
    for name in ("precision", "backend", "self_check"):
        setattr(total, name, "; ".join(sorted({getattr(task, name) or "" for task in tasks} - {""})) or None)
    startups = [task.startup_seconds for task in tasks if task.startup_seconds is not None]
    total.startup_seconds = sum(startups) if len(startups) == len(tasks) else None
    rates = {
        "samples_per_second": total.samples / seconds,
        "bases_per_second": total.bases / seconds,
        "steady_samples_per_second": total.steady_rate,
    }
    return {**asdict(total), **rates, "tasks": len(tasks)}
