"""The CTC-CRF loss: minus the log-probability of a chunk's label, per labelled base.

A label of L bases spells L - k + 1 states. Its paths start in the first, end in the last, and at each step either
stay or move to the next.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poremark.backends.activations import F
from poremark.backends.lattice import Matrix, backward, edge_weights, forward, leave
from poremark.support.dna import Codes
from poremark.support.kernels import kernel

_IMPOSSIBLE = -1e30


def state_len_of(scores: Tensor) -> int:
    """The bases in a state, given scores [batch, steps, 4 * states]."""
    return ((scores.shape[2] // 4).bit_length() - 1) // 2


def label_edges(labels: Tensor, state_len: int) -> Tensor:
    """The index of the score of each move along the labels [batch, bases], which hold codes from 0 to 3."""
    windows = labels.long().unfold(1, state_len + 1, 1)
    powers = 4 ** torch.arange(state_len - 1, -1, -1, device=labels.device)
    return 4 * (windows[..., 1:] * powers).sum(-1) + windows[..., 0]


def reference_loss(scores: Tensor, labels: Tensor, lengths: Tensor, stay: float) -> Tensor:
    """The definition, in plain PyTorch: one loss for each row of `scores` [batch, steps, 4 * states]."""
    batch, steps, states = len(scores), scores.shape[1], scores.shape[2] // 4
    state_len = state_len_of(scores)
    edge = torch.arange(4 * states, device=scores.device)
    sources = edge % 4 * (states // 4) + edge // 16
    moves = scores.gather(2, label_edges(labels, state_len)[:, None].expand(-1, steps, -1))
    every = scores.new_zeros(batch, states)
    labelled = scores.new_full((batch, moves.shape[2] + 1), _IMPOSSIBLE)
    labelled[:, 0] = 0
    for step_scores, step_moves in zip(scores.unbind(1), moves.unbind(1), strict=True):
        every = torch.logaddexp(every + stay, (every[:, sources] + step_scores).view(batch, states, 4).logsumexp(2))
        moved = torch.nn.functional.pad(labelled[:, :-1] + step_moves, (1, 0), value=_IMPOSSIBLE)
        labelled = torch.logaddexp(labelled + stay, moved)
    return (every.logsumexp(1) - labelled.gather(1, (lengths.long() - state_len)[:, None])[:, 0]) / lengths


def crf_loss(scores: Tensor, labels: Tensor, lengths: Tensor, stay: float) -> Tensor:
    """The same loss from compiled kernels, which run on the host whatever device holds the scores."""
    return _CompiledLoss.apply(scores, labels, lengths, stay)


class _CompiledLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor, labels: Tensor, lengths: Tensor, stay: float) -> Tensor:
        values = torch.empty(scores.shape).copy_(scores)
        labels, lengths = labels.cpu(), lengths.cpu()
        losses, gradient = torch.empty(len(values)), torch.empty_like(values)
        for row, length in enumerate(lengths.tolist()):
            losses[row] = chunk_loss(values[row].numpy(), labels[row, :length].numpy(), stay, gradient[row].numpy())
            if losses[row].isnan():
                with torch.enable_grad():
                    alone = values[row : row + 1].double().requires_grad_()
                    exact = reference_loss(alone, labels[row : row + 1], lengths[row : row + 1], stay)
                    losses[row], gradient[row] = exact.item(), torch.autograd.grad(exact, alone)[0][0]
        context.gradient = gradient.to(scores.device, scores.dtype)
        return losses.to(scores.device)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None, None, None]:
        return context.gradient * upstream[0].to(context.gradient.dtype)[:, None, None], None, None, None


@kernel
def chunk_loss(scores: Matrix, label: Codes, stay_score: float, gradient: Matrix) -> float:
    """Also fills in the gradient. NaN means that the label is so unlikely that its paths left float64's range."""
    weights, stay = edge_weights(scores), F(np.exp(stay_score))
    states = scores.shape[1] // 4
    alpha, growth = forward(weights, stay)
    beta = backward(weights, stay)
    edges, share = np.empty(4 * states, F), F(1 / len(label))
    a, c, g, u = edges[:states], edges[states:], edges[2 * states :], edges[3 * states :]
    log_total = np.log(states)
    for t in range(len(scores)):
        leave(alpha[t], weights[t], edges)
        before, after, out = alpha[t + 1], beta[t + 1], gradient[t]
        total = F(0)
        for s in range(states):
            total += before[s] * after[s]
        factor = share / (total * growth[t])
        for s in range(states):
            ahead = after[s] * factor
            out[4 * s], out[4 * s + 1], out[4 * s + 2], out[4 * s + 3] = (
                a[s] * ahead,
                c[s] * ahead,
                g[s] * ahead,
                u[s] * ahead,
            )
        log_total += np.log(np.float64(growth[t]))
    return (log_total - _label_paths(weights, label, np.float64(stay), gradient)) / len(label)


@kernel
def _label_paths(weights: Matrix, label: Codes, stay: float, gradient: Matrix) -> float:
    """The log of the summed weight of the label's paths. Takes their edges' posteriors off `gradient`."""
    steps, states = len(weights), weights.shape[1] // 4
    state_len = int(np.log2(states) / 2 + 0.5)
    moves = len(label) - state_len
    weight_index, score_index = np.empty(moves, np.uint32), np.empty(moves, np.uint32)
    state = 0
    for i in range(len(label)):
        state = (4 * state + label[i]) % states
        if i >= state_len:
            weight_index[i - state_len] = label[i - state_len] * states + state
            score_index[i - state_len] = 4 * state + label[i - state_len]

    alpha, growth, moving = np.zeros((steps + 1, moves + 1)), np.empty(steps), np.empty((steps, moves), F)
    alpha[0, 0] = 1
    for t in range(steps):
        row, move, old, new = weights[t], moving[t], alpha[t], alpha[t + 1]
        # Only these states can be reached from the start and can still reach the end.
        first, last = max(0, moves - (steps - 1 - t)), min(moves, t + 1)
        for i in range(moves):
            move[i] = row[weight_index[i]]
        new[first] = old[first] * stay + (old[first - 1] * move[first - 1] if first else 0.0)
        staying, arriving, via, out = old[first + 1 : last + 1], old[first:], move[first:], new[first + 1 :]
        for i in range(len(staying)):
            out[i] = staying[i] * stay + arriving[i] * via[i]
        growth[t] = _normalise(new[first : last + 1])

    beta, earlier = np.zeros(moves + 1), np.zeros(moves + 1)
    beta[moves] = 1
    share = 1 / len(label)
    for t in range(steps - 1, -1, -1):
        old, move, factor = alpha[t], moving[t], 1 / growth[t]
        total = 0.0
        for i in range(moves):
            earlier[i] = (beta[i] * stay + beta[i + 1] * move[i]) * factor if old[i] > 0 else 0.0
            total += old[i] * earlier[i]
        earlier[moves] = beta[moves] * stay * factor if old[moves] > 0 else 0.0
        if not abs(total + old[moves] * earlier[moves] - 1) < 1e-4:
            return np.nan
        for i in range(moves):
            posterior = old[i] * beta[i + 1]
            if posterior > 1e-12:
                gradient[t, score_index[i]] -= posterior * move[i] * factor * share
        beta, earlier = earlier, beta
    return np.log(growth).sum()


@kernel(inline="always")
def _normalise(row: NDArray[np.float64]) -> float:
    """The floor keeps every path alive, so that a label too unlikely for this range shows as a mismatch later."""
    total = 0.0
    for i in range(len(row)):
        total += row[i]
    factor = 1 / total
    for i in range(len(row)):
        row[i] = max(row[i] * factor, 1e-280)
    return total
