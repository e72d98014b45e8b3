"""Forward and backward sums over the CRF's lattice of k-mer states, for one chunk on the CPU.

A state is a k-mer in base 4, newest base last. The kernels work on weights, exp(score), and rescale each step, so
they need no logarithm per edge. With S states, weight `4 * p + b` leaves state `p` by appending base `b`; the same
number, read as `d * S + s`, enters state `s` by dropping base `d`. Both directions then run over contiguous memory.
"""

import numpy as np
from numpy.typing import NDArray

from poremark.backends.activations import F, exp
from poremark.support.kernels import kernel

Matrix = NDArray[np.float32]

# Real scores stay far inside this. It keeps the weights of a diverged model finite in float32.
SCORE_LIMIT = F(40)
# Keeps states that have died out clear of denormal numbers, which are very slow.
FLOOR = F(1e-18)


@kernel
def edge_weights(scores: Matrix) -> Matrix:
    """From the network's scores, whose index is `4 * s + d`."""
    states = scores.shape[1] // 4
    weights = np.empty_like(scores)
    for t in range(len(scores)):
        row, out = scores[t], weights[t]
        a, c, g, u = out[:states], out[states:], out[2 * states :], out[3 * states :]
        for s in range(states):
            a[s], c[s], g[s], u[s] = row[4 * s], row[4 * s + 1], row[4 * s + 2], row[4 * s + 3]
    flat = weights.ravel()
    for i in range(len(flat)):
        flat[i] = exp(min(max(flat[i], -SCORE_LIMIT), SCORE_LIMIT))
    return weights


@kernel(inline="always")
def leave(values: Matrix, weights: Matrix, edges: Matrix) -> None:
    """Each edge's weight times the value of the state that it leaves."""
    for p in range(len(values)):
        value = values[p]
        edges[4 * p], edges[4 * p + 1] = value * weights[4 * p], value * weights[4 * p + 1]
        edges[4 * p + 2], edges[4 * p + 3] = value * weights[4 * p + 2], value * weights[4 * p + 3]


@kernel(inline="always")
def rescale(row: Matrix) -> F:
    """Make the row sum to 1, and give what it summed to."""
    total = F(0)
    for s in range(len(row)):
        total += row[s]
    factor = F(1) / total
    for s in range(len(row)):
        row[s] = row[s] * factor + FLOOR
    return total


@kernel
def forward(weights: Matrix, stay: F) -> tuple[Matrix, Matrix]:
    """Row t is proportional to the weight of all paths into each state before step t.

    Also gives the factor by which the total grew at each step; Z is their product times the number of states.
    """
    steps, states = len(weights), weights.shape[1] // 4
    alpha, growth, edges = np.empty((steps + 1, states), F), np.empty(steps, F), np.empty(4 * states, F)
    a, c, g, u = edges[:states], edges[states:], edges[2 * states :], edges[3 * states :]
    alpha[0] = 1 / states
    for t in range(steps):
        old, new = alpha[t], alpha[t + 1]
        leave(old, weights[t], edges)
        for s in range(states):
            new[s] = a[s] + c[s] + g[s] + u[s] + stay * old[s]
        growth[t] = rescale(new)
    return alpha, growth


@kernel
def backward(weights: Matrix, stay: F) -> Matrix:
    """Row t is proportional to the weight of all paths from each state, from step t to the end."""
    steps, states = len(weights), weights.shape[1] // 4
    beta, edges = np.empty((steps + 1, states), F), np.empty(4 * states, F)
    beta[steps] = 1 / states
    for t in range(steps - 1, -1, -1):
        old, new = beta[t + 1], beta[t]
        for dropped in range(4):
            entering, out = weights[t, dropped * states :], edges[dropped * states :]
            for s in range(states):
                out[s] = entering[s] * old[s]
        for p in range(states):
            new[p] = edges[4 * p] + edges[4 * p + 1] + edges[4 * p + 2] + edges[4 * p + 3] + stay * old[p]
        rescale(new)
    return beta
