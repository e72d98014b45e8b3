"""The decoder of `backends.decoding` on a card, for a whole batch."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends import decoding
from poremark.backends.gpu import lattice
from poremark.backends.gpu.lattice import advance, at_sources, launch_per_chunk, load_edges

_NO_BASE = tl.constexpr(decoding.NO_BASE)
_CONFIDENCE_POWER = tl.constexpr(float(decoding.CONFIDENCE_POWER))
# Choices 0 to 3 are moves, named by the base that they drop.
_STAYED = tl.constexpr(4)
_TRACED_TOGETHER = 32


def decode(scores: Tensor, stay: float) -> tuple[Tensor, Tensor]:
    """Bases and confidences [batch, steps]."""
    posteriors, _ = lattice.backward(scores, stay)
    batch, length, states = posteriors.shape
    choices, ends = torch.empty_like(posteriors, dtype=torch.uint8), scores.new_empty(batch, dtype=torch.int32)
    bases, confidence = choices.new_empty(batch, length), posteriors.new_empty(batch, length)
    launch_per_chunk(_choose_edges, scores, stay, posteriors, choices, ends, STATES=states)
    with torch.cuda.device_of(scores):
        _trace_back[(triton.cdiv(batch, _TRACED_TOGETHER),)](
            batch, length, posteriors, choices, ends, bases, confidence, states, _TRACED_TOGETHER, num_warps=1
        )
    return bases, confidence


@triton.jit(do_not_specialize=["length"])
def _choose_edges(
    scores: tl.tensor,
    chunk_stride: tl.tensor,
    step_stride: tl.tensor,
    length: tl.tensor,
    stay: tl.tensor,
    betas: tl.tensor,
    choices: tl.tensor,
    ends: tl.tensor,
    STATES: tl.constexpr,
) -> None:
    """Notes the best edge into each state, and replaces beta by the states' posteriors."""
    chunk = tl.program_id(0).to(tl.int64)
    alpha, best = tl.zeros((STATES,), tl.float32), tl.zeros((STATES,), tl.float32)
    t = tl.zeros((), tl.int64)
    while t < length:
        states = (chunk * length + t) * STATES + tl.arange(0, STATES)
        edges, beta = load_edges(scores + chunk * chunk_stride + t * step_stride, STATES), tl.load(betas + states)
        alpha, _ = advance(alpha, edges, stay, beta, STATES)
        moving, dropped = tl.max(at_sources(best, STATES) + edges, 1, return_indices=True)
        tl.store(choices + states, tl.where(moving > best + stay, dropped, _STAYED).to(tl.uint8))
        best = tl.maximum(moving, best + stay) + alpha + beta
        best -= tl.max(best, 0)
        # Several threads may hold one beta, and all must have read it before it is overwritten.
        tl.debug_barrier()
        tl.store(betas + states, tl.exp(alpha + beta))
        t += 1
    tl.store(ends + chunk, tl.argmax(best, 0))


@triton.jit(do_not_specialize=["batch", "length"])
def _trace_back(
    batch: tl.tensor,
    length: tl.tensor,
    posteriors: tl.tensor,
    choices: tl.tensor,
    ends: tl.tensor,
    bases: tl.tensor,
    confidence: tl.tensor,
    STATES: tl.constexpr,
    CHUNKS: tl.constexpr,
) -> None:
    """One thread follows each chunk's path."""
    chunks = tl.program_id(0).to(tl.int64) * CHUNKS + tl.arange(0, CHUNKS)
    real = chunks < batch
    state, t = tl.load(ends + chunks, real, 0), tl.zeros((), tl.int64) + length - 1
    while t >= 0:
        step = chunks * length + t
        choice = tl.load(choices + step * STATES + state, real, _STAYED).to(tl.int32)
        here = posteriors + step * STATES
        near, shifted = tl.load(here + state, real, 1), 4 * state % STATES
        for base in tl.static_range(4):
            ahead, behind = shifted + base, base * (STATES // 4) + state // 4
            near += tl.load(here + ahead, real & (ahead != state), 0)
            near += tl.load(here + behind, real & (behind != state) & (behind // 4 != shifted // 4), 0)
        tl.store(confidence + step, tl.exp(tl.log(tl.minimum(near, 1.0)) * _CONFIDENCE_POWER), real)
        tl.store(
            bases + step,
            tl.where((choice != _STAYED) | (step == chunks * length), state % 4, _NO_BASE).to(tl.uint8),
            real,
        )
        state = tl.where(choice != _STAYED, choice * (STATES // 4) + state // 4, state)
        t -= 1
