"""From one chunk's scores to bases and their confidence: the best path through the posteriors of the edges."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from poremark.backends.activations import F
from poremark.backends.interface import Decoded
from poremark.backends.lattice import Matrix, backward, edge_weights, forward, leave, rescale
from poremark.support.kernels import kernel

NO_BASE = 255
CONFIDENCE_POWER = F(0.4)


def decode_rows(scores: Iterable[Matrix], stay_score: float) -> Decoded:
    bases, confidence = zip(*(decode(row, stay_score) for row in scores), strict=True)
    return Decoded(np.stack(bases), np.stack(confidence))


@kernel
def decode(scores: Matrix, stay_score: float) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """For each step, the base that starts there (or NO_BASE) and the probability that the call there is right."""
    weights, stay = edge_weights(scores), F(np.exp(stay_score))
    alpha, _ = forward(weights, stay)
    beta = backward(weights, stay)
    path, bases = _best_path(weights, stay, alpha, beta)
    return bases, _confidence(alpha, beta, path)


@kernel
def _best_path(weights: Matrix, stay: F, alpha: Matrix, beta: Matrix) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """An edge's posterior is alpha before it, times its weight, times beta after it."""
    steps, states = len(weights), alpha.shape[1]
    # best[t, s]: the best product of posteriors into state s, times the alpha that the next edge needs.
    best, edges = np.empty((steps + 1, states), F), np.empty(4 * states, F)
    a, c, g, u = edges[:states], edges[states:], edges[2 * states :], edges[3 * states :]
    best[0] = alpha[0]
    for t in range(steps):
        old, new, before, after = best[t], best[t + 1], alpha[t + 1], beta[t + 1]
        leave(old, weights[t], edges)
        for s in range(states):
            new[s] = max(max(max(a[s], c[s]), max(g[s], u[s])), stay * old[s]) * (before[s] * after[s])
        rescale(new)

    path, bases = np.empty(steps, np.int32), np.full(steps, NO_BASE, np.uint8)
    state = int(np.argmax(best[steps]))
    for t in range(steps - 1, -1, -1):
        path[t], source, strongest = state, state, stay * best[t, state]
        for edge in range(state, 4 * states, states):
            if best[t, edge >> 2] * weights[t, edge] > strongest:
                source, strongest, bases[t] = edge >> 2, best[t, edge >> 2] * weights[t, edge], state & 3
        state = source
    bases[0] = path[0] & 3
    return path, bases


@kernel
def _confidence(alpha: Matrix, beta: Matrix, path: NDArray[np.int32]) -> NDArray[np.float32]:
    """The posterior of the path's k-mer and of those one base ahead or behind it, tempered as ONT's models expect."""
    states = alpha.shape[1]
    confidence = np.empty(len(path), F)
    for t in range(len(path)):
        state, before, after = path[t], alpha[t + 1], beta[t + 1]
        total = F(0)
        for s in range(states):
            total += before[s] * after[s]
        near = before[state] * after[state]
        shifted = (state << 2) & (states - 1)
        for base in range(4):
            ahead, behind = shifted + base, base * (states // 4) + (state >> 2)
            if ahead != state:
                near += before[ahead] * after[ahead]
            if behind != state and behind >> 2 != shifted >> 2:
                near += before[behind] * after[behind]
        confidence[t] = min(near / total, F(1)) ** CONFIDENCE_POWER
    return confidence
