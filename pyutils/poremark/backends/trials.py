"""Small pieces of real work, on which a fast path must give what plain PyTorch gives."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import edlib
import numpy as np
from numpy.typing import NDArray

from poremark.backends.decoding import NO_BASE
from poremark.backends.interface import Backend, Decoded, Signal
from poremark.backends.parts import open_backend, open_training_backend
from poremark.backends.runner import Runner
from poremark.model.model import Model

# Any rounding flips bases of which the model is unsure, so calls may differ by a share of their own expected errors.
_EDITS_PER_EXPECTED_ERROR, _EDITS_PER_BASE, _FREE_EDITS = 0.4, 0.005, 8
_EXPECTED_ERRORS_TOLERANCE = 0.1
# With real models, 8 bits give a drift of 0.1 at most, and a drift of 0.5 means a tenth more errors or worse.
_DRIFT_TOLERANCE, _LEAST_DOUBT = 0.3, 0.5
_LOSS_TOLERANCE = 0.02
_GRADIENT_TOLERANCE = {"float32": 0.02, "half": 0.2}
# A tensor with less than this share of the whole gradient is judged as if it had that much.
_SMALL_GRADIENT = 0.02
_BATCHES_TIMED_ON_CARD = 3


@dataclass(frozen=True)
class Result:
    """What a backend made of a trial. Where it has more rows than the trial, they repeat the trial's in turn."""

    calls: Decoded
    precision: str = "float32"
    losses: NDArray[np.float32] | None = None
    gradients: list[NDArray[np.float32]] = field(default_factory=list)


@dataclass(frozen=True)
class Setting:
    """A model, and where and how it runs."""

    model: Model
    device: str
    training: bool = False
    float32: bool = False
    threads: int = 1

    def open(self, parts: Collection[str]) -> Backend:
        return (open_training_backend if self.training else open_backend)(self.model, self.device, parts, self.float32)


@dataclass(frozen=True)
class CallingTrial:
    signal: Signal

    def run(self, backend: Backend) -> Result:
        return Result(backend.start(self.signal)())

    def timed(self, backend: Backend, setting: Setting) -> tuple[Result, float]:
        """With the samples called in a second: on one core, or on a card with batches as large as in real work."""
        on_cpu, samples = setting.device == "cpu", self.signal.shape[1]
        runner = Runner(backend, setting.device, 1 if on_cpu else setting.threads, samples)
        runner.warm_up(self.signal, setting.model.config.architecture.chunk_multiple)
        batch = self.signal if on_cpu else np.resize(self.signal, (runner.batch_size, samples))
        batches = [batch] * (1 if on_cpu else _BATCHES_TIMED_ON_CARD)
        calls, seconds = _fastest(lambda: list(runner.run(batches)), setting, 1)
        return Result(calls[-1]), len(batches) * batch.size / seconds


@dataclass(frozen=True)
class TrainingTrial:
    signal: Signal
    labels: NDArray[np.integer]
    lengths: NDArray[np.integer]

    def run(self, backend: Any) -> Result:
        """A training step's gradient, and the calls that validation would make."""
        import torch

        losses, gradients = backend.gradient(*map(torch.from_numpy, (self.signal, self.labels, self.lengths)))
        losses, *gradients = (values.float().cpu().numpy() for values in (losses, *gradients))
        return Result(backend.start(self.signal)(), backend.precision, losses, gradients)

    def timed(self, backend: Backend, setting: Setting) -> tuple[Result, float]:
        """The first run compiles, so the fastest of several counts."""
        result, seconds = _fastest(lambda: self.run(backend), setting, 2 if setting.device == "cpu" else 4)
        return result, self.signal.size / seconds


Trial = CallingTrial | TrainingTrial


def disagreement(plain: Result, fast: Result) -> str | None:
    """How a fast path's result differs from plain PyTorch's, if it does so by more than rounding explains."""
    return _gradients_differ(plain, fast) or _calls_differ(plain.calls, fast.calls)


def _calls_differ(plain: Decoded, fast: Decoded) -> str | None:
    expected, found = _chunk_calls(plain), _chunk_calls(fast)
    edits = bases = 0
    expected_errors = stated_errors = 0.0
    for (call, errors), (plain_call, plain_errors) in zip(found, cycle(expected)):
        edits += 0 if call == plain_call else edlib.align(call, plain_call)["editDistance"]
        bases += len(plain_call)
        expected_errors += plain_errors
        stated_errors += errors
    if edits > _FREE_EDITS + _EDITS_PER_BASE * bases + _EDITS_PER_EXPECTED_ERROR * expected_errors:
        return f"its calls differ from plain PyTorch's at {edits:,} of {bases:,} bases"
    if not abs(stated_errors - expected_errors) <= _FREE_EDITS + _EXPECTED_ERRORS_TOLERANCE * expected_errors:
        return f"its qualities imply {stated_errors:,.0f} errors, and plain PyTorch's {expected_errors:,.0f}"
    if not (drift := _confidence_drift(plain, fast)) <= _DRIFT_TOLERANCE:
        return f"its confidence differs from plain PyTorch's by {drift:.0%} of the model's own doubt"
    return None


def _confidence_drift(plain: Decoded, fast: Decoded) -> float:
    """In the median chunk. An accurate model makes too few errors in a trial to count, but this moves at every step."""
    expected = np.resize(plain.confidence, fast.confidence.shape)
    moved, doubt = np.abs(fast.confidence - expected).sum(axis=1), (1 - expected).sum(axis=1)
    return float(np.median(moved / (doubt + _LEAST_DOUBT)))


def _chunk_calls(decoded: Decoded) -> list[tuple[bytes, float]]:
    """Each chunk's bases, and how many of them the model expects to be wrong."""
    called = decoded.bases != NO_BASE
    errors = np.where(called, 1 - decoded.confidence, 0).sum(axis=1)
    return [(row[kept].tobytes(), float(wrong)) for row, kept, wrong in zip(decoded.bases, called, errors, strict=True)]


def _gradients_differ(plain: Result, fast: Result) -> str | None:
    if plain.losses is None or fast.losses is None:
        return None
    if not np.abs(fast.losses - plain.losses).sum() <= _LOSS_TOLERANCE * np.abs(plain.losses).sum():
        return f"its loss is {fast.losses.mean():.4f}, and plain PyTorch's {plain.losses.mean():.4f}"
    tolerance = _GRADIENT_TOLERANCE["float32" if plain.precision == fast.precision == "float32" else "half"]
    sizes = np.array([np.linalg.norm(values) for values in plain.gradients])
    errors = [np.linalg.norm(ours - theirs) for ours, theirs in zip(fast.gradients, plain.gradients, strict=True)]
    worst = np.max(errors / np.maximum(sizes, _SMALL_GRADIENT * np.linalg.norm(sizes)))
    return None if worst <= tolerance else f"a gradient differs from plain PyTorch's by {worst:.0%}"


def _fastest(work: Callable[[], Any], setting: Setting, runs: int) -> tuple[Any, float]:
    """The last result, and the shortest time. On a CPU that is CPU time, which other programs hardly disturb."""
    clock, times = time.process_time if setting.device == "cpu" else time.monotonic, []
    for _ in range(runs):
        started = clock()
        result = work()
        times.append(clock() - started)
    return result, min(times)
