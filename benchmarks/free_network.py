"""Runs a `poremark-basecall` script, of this source or of release 0.1, with a network that costs nothing.

Its calls are random, with a base in every second step and varied qualities, so that they compress as real ones do.
"""

import runpy
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from poremark.basecalling import engine

_ROWS, _STEPS, _STRIDE = 256, 3000, 6
_random = np.random.default_rng(0)
_BASES = np.where(_random.random((_ROWS, _STEPS)) < 0.5, _random.integers(4, size=(_ROWS, _STEPS)), 255).astype("u1")
_BASES[:, 0] = 0
_CONFIDENCE = (1 - 10 ** -_random.uniform(1, 4, (_ROWS, _STEPS))).astype(np.float32)


def _decoded(signal: Any) -> tuple[Any, Any]:
    rows, steps = len(signal), signal.shape[1] // _STRIDE
    return _BASES[:rows, :steps], _CONFIDENCE[:rows, :steps]


class FreeBackend:
    precision = "none"

    def batch_size(self, _samples: int) -> int:
        return _ROWS

    def start(self, signal: Any) -> Callable[[], Any]:
        from poremark.backends.interface import Decoded

        return lambda: Decoded(*_decoded(signal))


class FreeReleasedRunner:
    precision, batch_size = "none", _ROWS

    def run(self, batches: Iterable[Any]) -> Iterator[list[Any]]:
        return (list(zip(*_decoded(batch), strict=True)) for batch in batches)


if __name__ == "__main__":
    if hasattr(engine, "make_runner"):
        engine.make_runner = lambda *_: FreeReleasedRunner()
    else:
        from poremark.backends import trials

        trials.open_backend = lambda *_: FreeBackend()  # type: ignore[assignment]
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
