"""What every backend offers for one model: scores, decoding and the loss."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

# Equally long chunks of normalised signal, one to a row.
Signal = NDArray[np.float32]
# Each chunk's [steps, 4 * states] scores, in whatever form and memory the backend that made them likes.
Scores = Any


class Decoded(NamedTuple):
    """[chunks, steps]: the base that starts at each step (or `NO_BASE`), and the probability that it is right."""

    bases: NDArray[np.uint8]
    confidence: NDArray[np.float32]


class Backend(Protocol):
    precision: str

    def batch_size(self, samples: int) -> int:
        """How many chunks of this length to take at once."""

    def scores(self, signal: Signal) -> Scores: ...

    def decode(self, scores: Scores) -> Decoded: ...

    def loss(self, scores: Scores, labels: "Tensor", lengths: "Tensor") -> "Tensor":
        """The CTC-CRF loss of each chunk."""

    def start(self, signal: Signal) -> Callable[[], Decoded]:
        """Score and decode, giving a function that waits for the result.

        On a CPU this does all the work, and many threads may call it. On a card it only queues the work, and one
        thread should call it, a few batches ahead.
        """
