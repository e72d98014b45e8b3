"""How likely a read is to match, replace, skip or add a base, by strand and sequence context.

The model is learned from the reads against their own consensus, so it knows nothing of the truth.
"""

import numpy as np
from numpy.typing import NDArray

from poremark.support.dna import Codes
from poremark.support.kernels import kernel

Probabilities = NDArray[np.float32]

# Events at one base of the template: call it as A, C, G or T; skip it; or first add an A, C, G or T.
EVENTS, SKIP, ADD = 9, 4, 5
# A context is the place in a homopolymer, then the bases from two before to two after.
RUN_PLACES = 8
_SHAPE = (2, RUN_PLACES, 4, 4, 4, 4, 4, EVENTS)
CONTEXTS = RUN_PLACES * 4**5
LOOKS_AHEAD = 2
_PRIOR_WEIGHT = 100.0


@kernel
def contexts(template: Codes) -> NDArray[np.int32]:
    """The context of each base, and of the position after the last."""
    out = np.empty(len(template) + 1, np.int32)
    place = 0
    for j in range(len(out)):
        word = 0
        for i in range(j - 2, j + 3):
            # Beyond the ends, any bases will do that form no run.
            word = 4 * word + (
                template[i]
                if 0 <= i < len(template)
                else (i - min(max(i, 0), len(template) - 1) + template[min(max(i, 0), len(template) - 1)]) & 3
            )
        place = min(place + 1, RUN_PLACES - 1) if 0 < j < len(template) and template[j] == template[j - 1] else 0
        out[j] = place * 4**5 + word
    return out


def empty_counts() -> NDArray[np.float64]:
    return np.zeros((2, CONTEXTS, EVENTS))


def estimate(counts: NDArray[np.float64]) -> Probabilities:
    """[strand, context, event]. Rare contexts borrow from simpler ones, and in the end from a plain 94% accuracy."""
    model = np.full(_SHAPE, 0.005)
    model[..., SKIP] = 0.025
    for base in range(4):
        model[:, :, :, :, base, :, :, base] = 0.94
    shaped = counts.reshape(_SHAPE)
    for pooled_axes in ((0, 1, 2, 3, 5, 6), (0, 2, 6), (2, 6), ()):
        pooled = shaped.sum(axis=pooled_axes, keepdims=True)
        model = (pooled + _PRIOR_WEIGHT * model) / (pooled.sum(axis=-1, keepdims=True) + _PRIOR_WEIGHT)
    return model.reshape(counts.shape).astype(np.float32)


def error_rate(counts: NDArray[np.float64]) -> float:
    """The share of the counted events that are not matches; 1 if there are none."""
    shaped = counts.reshape(_SHAPE)
    return 1 - sum(shaped[:, :, :, :, base, :, :, base].sum() for base in range(4)) / max(1, counts.sum())
