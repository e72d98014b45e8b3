"""The CTC-CRF loss on a card. The backward sums give the loss, and the forward sums then give its gradient."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends import loss
from poremark.backends.gpu import lattice
from poremark.backends.gpu.lattice import advance, edge_offsets, launch_per_chunk, load_edges, log_add, log_sum

# A label's states must fit one thread block.
_MAX_LABEL = 8192
_IMPOSSIBLE = tl.constexpr(-1e30)
_NEGLIGIBLE = tl.constexpr(1e-12)


def crf_loss(scores: Tensor, labels: Tensor, lengths: Tensor, stay: float) -> Tensor:
    """What `loss.reference_loss` gives."""
    if labels.shape[1] > _MAX_LABEL:
        return loss.crf_loss(scores, labels, lengths, stay)
    return _KernelLoss.apply(scores, labels.to(scores.device), lengths.to(scores.device), stay)


class _KernelLoss(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: Tensor, labels: Tensor, lengths: Tensor, stay: float) -> Tensor:
        batch, length, _ = scores.shape
        state_len = loss.state_len_of(scores)
        beta, log_total = lattice.backward(scores, stay)

        path = loss.label_edges(labels, state_len).int().contiguous()
        label_beta = scores.new_empty(batch, length, path.shape[1] + 1, dtype=torch.float32)
        log_labelled, moves = torch.empty_like(log_total), lengths.int() - state_len
        _launch_on_labels(_label_backward, scores, path, moves, stay, label_beta, log_labelled)
        context.save_for_backward(scores, lengths, beta, path, moves, label_beta)
        context.stay = stay
        return ((log_total - log_labelled) / lengths).float()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None, None, None]:
        scores, lengths, beta, path, moves, label_beta = context.saved_tensors
        shares = (upstream[0] / lengths).float().contiguous()
        # The two posteriors nearly cancel once a model is good, so their difference is taken in float32.
        gradient = torch.empty_strided(scores.shape, scores.stride(), dtype=torch.float32, device=scores.device)
        launch_per_chunk(_write_posteriors, scores, context.stay, beta, shares, gradient, STATES=beta.shape[2])
        _launch_on_labels(_subtract_label_posteriors, scores, path, moves, context.stay, label_beta, shares, gradient)
        return gradient.to(scores.dtype), None, None, None


def _launch_on_labels(kernel: Any, scores: Tensor, path: Tensor, *arguments: Any) -> None:
    lanes = max(triton.next_power_of_2(path.shape[1] + 1), 32)
    launch_per_chunk(kernel, scores, path.shape[1], path, *arguments, lanes=lanes, LANES=lanes)


@triton.jit(do_not_specialize=["length"])
def _write_posteriors(
    scores: tl.tensor,
    chunk_stride: tl.tensor,
    step_stride: tl.tensor,
    length: tl.tensor,
    stay: tl.tensor,
    betas: tl.tensor,
    shares: tl.tensor,
    gradient: tl.tensor,
    STATES: tl.constexpr,
) -> None:
    chunk = tl.program_id(0).to(tl.int64)
    alpha, share, t = tl.zeros((STATES,), tl.float32), tl.load(shares + chunk), tl.zeros((), tl.int64)
    while t < length:
        step = chunk * chunk_stride + t * step_stride
        beta = tl.load(betas + (chunk * length + t) * STATES + tl.arange(0, STATES))
        alpha, log_posteriors = advance(alpha, load_edges(scores + step, STATES), stay, beta, STATES)
        tl.store(gradient + step + edge_offsets(STATES), share * tl.exp(log_posteriors))
        t += 1


@triton.jit(do_not_specialize=["length", "longest"])
def _label_backward(
    scores: tl.tensor,
    chunk_stride: tl.tensor,
    step_stride: tl.tensor,
    length: tl.tensor,
    longest: tl.tensor,
    paths: tl.tensor,
    move_counts: tl.tensor,
    stay: tl.tensor,
    betas: tl.tensor,
    log_totals: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    """Lane i is the label's state after i moves."""
    chunk, lane = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)
    moves = tl.load(move_counts + chunk)
    leaving = tl.load(paths + chunk * longest + lane, lane < moves, 0)
    beta, shifted = tl.where(lane == moves, 0.0, _IMPOSSIBLE), tl.zeros((), tl.float64)
    t = length.to(tl.int64) - 1
    while t >= 0:
        tl.store(betas + (chunk * length + t) * (longest + 1) + lane, beta, lane <= moves)
        score = tl.load(scores + chunk * chunk_stride + t * step_stride + leaving).to(tl.float32)
        moving = tl.gather(beta, tl.minimum(lane + 1, LANES - 1), 0) + score
        beta = log_add(tl.where(lane < moves, moving, _IMPOSSIBLE), beta + stay)
        # States that the start cannot reach in time would set the shift, and cost the others their precision.
        beta = tl.where(lane <= t, beta, _IMPOSSIBLE)
        largest = tl.max(beta, 0)
        beta -= largest
        shifted += largest.to(tl.float64)
        t -= 1
    tl.store(log_totals + chunk, shifted)


@triton.jit(do_not_specialize=["length", "longest"])
def _subtract_label_posteriors(
    scores: tl.tensor,
    chunk_stride: tl.tensor,
    step_stride: tl.tensor,
    length: tl.tensor,
    longest: tl.tensor,
    paths: tl.tensor,
    move_counts: tl.tensor,
    stay: tl.tensor,
    betas: tl.tensor,
    shares: tl.tensor,
    gradient: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    chunk, lane = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)
    moves, share = tl.load(move_counts + chunk), tl.load(shares + chunk)
    entered = (lane > 0) & (lane <= moves)
    entering = tl.load(paths + chunk * longest + lane - 1, entered, 0)
    alpha, t = tl.where(lane == 0, 0.0, _IMPOSSIBLE), tl.zeros((), tl.int64)
    while t < length:
        edges = chunk * chunk_stride + t * step_stride + entering
        beta = tl.load(betas + (chunk * length + t) * (longest + 1) + lane, lane <= moves, _IMPOSSIBLE)
        moving = tl.gather(alpha, tl.maximum(lane - 1, 0), 0) + tl.load(scores + edges).to(tl.float32)
        moving = tl.where(entered, moving, _IMPOSSIBLE)
        alpha = log_add(moving, alpha + stay)
        total = log_sum(alpha + beta, 0)
        alpha -= total
        posterior = tl.exp(moving + beta - total)
        # A label can hold a k-mer twice, so lanes can share an edge.
        tl.atomic_add(gradient + edges, -share * posterior, posterior > _NEGLIGIBLE, sem="relaxed")
        t += 1
