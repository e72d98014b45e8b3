"""Forward and backward sums over the CRF's lattice on a card. One program takes one chunk through all its steps.

Values are logarithms, shifted at each step to stay near zero, where float32 is exact enough. A step's scores are a
tile [state entered, base dropped]; reshaping it pairs each edge with its source, so no table of edges is needed.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_LANES_TO_A_WARP = 256


def launch_per_chunk(kernel: Any, scores: Tensor, *arguments: Any, lanes: int = 0, **constants: int) -> None:
    """Call `kernel(scores, chunk stride, step stride, steps, *arguments)` with enough warps for `lanes` values."""
    assert scores.stride(2) == 1
    warps = min(max((lanes or scores.shape[2]) // _LANES_TO_A_WARP, 1), 8)
    with torch.cuda.device_of(scores):
        kernel[(len(scores),)](scores, *scores.stride()[:2], scores.shape[1], *arguments, **constants, num_warps=warps)


def backward(scores: Tensor, stay: float) -> tuple[Tensor, Tensor]:
    """`beta[chunk, t]` weighs the paths from each state after step t to the chunk's end. Also gives log Z."""
    batch, length, states = len(scores), scores.shape[1], scores.shape[2] // 4
    beta = scores.new_empty(batch, length, states, dtype=torch.float32)
    log_total = scores.new_empty(batch, dtype=torch.float64)
    launch_per_chunk(_backward, scores, stay, beta, log_total, STATES=states)
    return beta, log_total


@triton.jit(do_not_specialize=["length"])
def _backward(
    scores: tl.tensor,
    chunk_stride: tl.tensor,
    step_stride: tl.tensor,
    length: tl.tensor,
    stay: tl.tensor,
    betas: tl.tensor,
    log_totals: tl.tensor,
    STATES: tl.constexpr,
) -> None:
    chunk = tl.program_id(0).to(tl.int64)
    beta, shifted = tl.zeros((STATES,), tl.float32), tl.zeros((), tl.float64)
    t = tl.zeros((), tl.int64) + length - 1
    while t >= 0:
        tl.store(betas + (chunk * length + t) * STATES + tl.arange(0, STATES), beta)
        onward = load_edges(scores + chunk * chunk_stride + t * step_stride, STATES) + beta[:, None]
        leaving = log_sum(tl.reshape(onward, (STATES // 4, 4, 4)), 1)
        beta = log_add(tl.reshape(tl.trans(leaving), (STATES,)), beta + stay)
        largest = tl.max(beta, 0)
        beta -= largest
        shifted += largest.to(tl.float64)
        t -= 1
    tl.store(log_totals + chunk, shifted + log_sum(beta, 0).to(tl.float64))


@triton.jit
def advance(
    alpha: tl.tensor, edges: tl.tensor, stay: tl.tensor, beta: tl.tensor, STATES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """One forward step: the new alpha, shifted so that `alpha + beta` is each state's log posterior; the edges' too."""
    arriving = at_sources(alpha, STATES) + edges
    alpha = log_add(log_sum(arriving, 1), alpha + stay)
    total = log_sum(alpha + beta, 0)
    return alpha - total, arriving + (beta - total)[:, None]


@triton.jit
def edge_offsets(STATES: tl.constexpr) -> tl.tensor:
    return 4 * tl.arange(0, STATES)[:, None] + tl.arange(0, 4)[None, :]


@triton.jit
def load_edges(step_scores: tl.tensor, STATES: tl.constexpr) -> tl.tensor:
    return tl.load(step_scores + edge_offsets(STATES)).to(tl.float32)


@triton.jit
def at_sources(values: tl.tensor, STATES: tl.constexpr) -> tl.tensor:
    """For the edge into state s that drops base d, the value of state `d * STATES / 4 + s // 4`."""
    by_remainder = tl.trans(tl.reshape(values, (4, STATES // 4)))
    return tl.reshape(tl.broadcast_to(by_remainder[:, None, :], (STATES // 4, 4, 4)), (STATES, 4))


@triton.jit
def log_sum(values: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    largest = tl.max(values, AXIS)
    return largest + tl.log(tl.sum(tl.exp(values - tl.expand_dims(largest, AXIS)), AXIS))


@triton.jit
def log_add(first: tl.tensor, second: tl.tensor) -> tl.tensor:
    return tl.maximum(first, second) + tl.log(1 + tl.exp(-tl.abs(first - second)))
