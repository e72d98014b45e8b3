"""An LSTM layer in which one kernel does a whole time step: the matrix products, the gates and the new state.

Products take the inputs' type and add up in float32. The cell is always float32.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends.gpu.cards import card_of
from poremark.backends.gpu.replay import addressable, run_steps, tensor_at
from poremark.model.layers import Recurrent

_TYPES = {torch.float16: tl.float16, torch.bfloat16: tl.bfloat16, torch.float32: tl.float32}


class Tile(NamedTuple):
    """One program's share of a step: `rows` of the batch by `units` of the layer, `depth` inputs at a time."""

    rows: int
    units: int
    depth: int
    warps: int


# Largest first. Each fits the 99 KiB of shared memory of the smallest Ampere card.
TILES = (Tile(128, 32, 64, 8), Tile(64, 32, 64, 4), Tile(32, 16, 64, 4), Tile(16, 16, 128, 4))


def lstm(layer: Recurrent, x: Tensor, dtype: torch.dtype) -> Tensor:
    """What `layer(x)` gives, with products in `dtype`."""
    parameters = dict(layer.rnn.named_parameters())
    bias = parameters["bias_ih_l0"] + parameters["bias_hh_l0"]
    inputs = [
        addressable(tensor.to(dtype)) for tensor in (x, parameters["weight_ih_l0"], parameters["weight_hh_l0"], bias)
    ]
    if torch.is_grad_enabled():
        return _TrainableLstm.apply(*inputs, layer.reverse)
    return _forward(inputs, layer.reverse, None)[0]


def _forward(inputs: list[Tensor], reverse: bool, gates: Tensor | None) -> tuple[Tensor, Tensor]:
    """Training passes `gates` with the input's part in them. They get the state's part too, and every cell is kept."""
    x, _, state_weights, _ = inputs
    hidden = x.new_empty(*x.shape[:2], state_weights.shape[1])
    cells = torch.empty_like(hidden[0] if gates is None else hidden, dtype=torch.float32)
    tensors = [hidden, cells, *inputs, hidden if gates is None else gates]
    _run(_forward_step, tensors, reverse, INPUTS=x.shape[2], TRAINING=gates is not None)
    return hidden, cells


class _TrainableLstm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        x, input_weights, state_weights, bias, context.reverse = arguments
        # Training batches are small, so the steps are bound by latency and should do as little as they can.
        gates = torch.nn.functional.linear(x, input_weights, bias)
        hidden, cells = _forward([x, input_weights, state_weights, bias], context.reverse, gates)
        context.save_for_backward(x, input_weights, state_weights, gates, hidden, cells)
        return hidden

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        x, input_weights, state_weights, gates, hidden, cells = context.saved_tensors
        cell_gradient = torch.zeros_like(cells[0])
        tensors = [addressable(upstream[0]), cells, gates, addressable(state_weights.T), cell_gradient]
        _run(_backward_step, tensors, not context.reverse)
        # The gates now hold their own gradient, so a second backward pass must be refused.
        torch.autograd.graph.increment_version(gates)
        later, earlier = (gates[:-1], hidden[1:]) if context.reverse else (gates[1:], hidden[:-1])
        return (
            gates @ input_weights,
            gates.flatten(0, 1).T @ x.flatten(0, 1),
            later.flatten(0, 1).T @ earlier.flatten(0, 1),
            gates.sum((0, 1)),
            None,
        )


def _run(kernel: Any, tensors: list[Tensor], descending: bool, **constants: Any) -> None:
    length, batch, width = tensors[0].shape
    grids = {tile: (triton.cdiv(width, tile.units), triton.cdiv(batch, tile.rows)) for tile in TILES}
    enough = card_of(tensors[0].device).multiprocessors
    tile = next((tile for tile, grid in grids.items() if grid[0] * grid[1] >= enough), TILES[-1])
    run_steps(
        kernel,
        grids[tile],
        range(length)[:: -1 if descending else 1],
        tensors,
        direction=-1 if descending else 1,
        length=length,
        batch=batch,
        WIDTH=width,
        TYPE=_TYPES[tensors[0].dtype],
        ROWS=tile.rows,
        UNITS=tile.units,
        # Float32 operands take twice the shared memory.
        DEPTH=2 * tile.depth // tensors[0].dtype.itemsize,
        num_warps=tile.warps,
        num_stages=3,
        **constants,
    )


@triton.jit(do_not_specialize=["t", "direction", "length", "batch"])
def _forward_step(
    table: tl.tensor,
    t: tl.tensor,
    direction: tl.tensor,
    length: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    TYPE: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    INPUTS: tl.constexpr,
    TRAINING: tl.constexpr,
) -> None:
    hidden, cells = tensor_at(table, 0, TYPE), tensor_at(table, 1, tl.float32)
    rows, units, in_batch, inside = _tile(batch, WIDTH, ROWS, UNITS)
    columns, in_layer = _gate_columns(WIDTH, UNITS)
    now, before = t.to(tl.int64) * batch + rows, (t - direction).to(tl.int64) * batch + rows
    has_before = (before >= 0) & (before < length * batch)

    if TRAINING:
        gates = tensor_at(table, 6, TYPE) + now * (4 * WIDTH) + columns
        total = tl.load(gates, in_batch & in_layer, 0).to(tl.float32)
        old_cell, new_cell = cells + before * WIDTH + units, cells + now * WIDTH + units
    else:
        bias = tl.load(tensor_at(table, 5, TYPE) + columns, in_layer, 0)
        total = tl.zeros((ROWS, 4 * UNITS), tl.float32) + bias.to(tl.float32)
        x, input_weights = tensor_at(table, 2, TYPE), tensor_at(table, 3, TYPE)
        total = _add_product(total, x, now, in_batch, input_weights, columns, in_layer, INPUTS, DEPTH)
        old_cell = cells + rows * WIDTH + units
        new_cell = old_cell
    state_weights = tensor_at(table, 4, TYPE)
    total = _add_product(total, hidden, before, in_batch & has_before, state_weights, columns, in_layer, WIDTH, DEPTH)

    admit, keep, candidate, emit = _activate(total, ROWS, UNITS)
    cell = keep * tl.load(old_cell, inside & has_before, 0) + admit * candidate
    tl.debug_barrier()
    tl.store(new_cell, cell, inside)
    tl.store(hidden + now * WIDTH + units, (emit * _tanh(cell)).to(TYPE), inside)
    if TRAINING:
        tl.store(gates, total.to(TYPE), in_batch & in_layer)


@triton.jit(do_not_specialize=["t", "direction", "length", "batch"])
def _backward_step(
    table: tl.tensor,
    t: tl.tensor,
    direction: tl.tensor,
    length: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    TYPE: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Replaces step t's gates by their gradient. `direction` is this pass's own, against the layer's."""
    upstream, cells = tensor_at(table, 0, TYPE), tensor_at(table, 1, tl.float32)
    gates, transposed_weights = tensor_at(table, 2, TYPE), tensor_at(table, 3, TYPE)
    rows, units, in_batch, inside = _tile(batch, WIDTH, ROWS, UNITS)
    now = t.to(tl.int64) * batch + rows
    before, after = now + direction * batch, now - direction * batch
    has_before = (before >= 0) & (before < length * batch)
    has_after = (after >= 0) & (after < length * batch)

    to_hidden = tl.load(upstream + now * WIDTH + units, inside, 0).to(tl.float32)
    to_hidden = _add_product(
        to_hidden, gates, after, in_batch & has_after, transposed_weights, units, units < WIDTH, 4 * WIDTH, DEPTH
    )
    columns, in_layer = _gate_columns(WIDTH, UNITS)
    gates += now * (4 * WIDTH)
    admit, keep, candidate, emit = _activate(tl.load(gates + columns, in_batch & in_layer, 0), ROWS, UNITS)
    squashed = _tanh(tl.load(cells + now * WIDTH + units, inside, 0))
    old_cell = tl.load(cells + before * WIDTH + units, inside & has_before, 0)
    carried = tensor_at(table, 4, tl.float32) + rows * WIDTH + units
    to_cell = tl.load(carried, inside, 0) + to_hidden * emit * (1 - squashed * squashed)

    tl.debug_barrier()
    tl.store(carried, to_cell * keep, inside)
    tl.store(gates + units, (to_cell * candidate * admit * (1 - admit)).to(TYPE), inside)
    tl.store(gates + WIDTH + units, (to_cell * old_cell * keep * (1 - keep)).to(TYPE), inside)
    tl.store(gates + 2 * WIDTH + units, (to_cell * admit * (1 - candidate * candidate)).to(TYPE), inside)
    tl.store(gates + 3 * WIDTH + units, (to_hidden * squashed * emit * (1 - emit)).to(TYPE), inside)


@triton.jit
def _tile(batch: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, ...]:
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(0) * UNITS + tl.arange(0, UNITS)[None, :]
    return rows, units, rows < batch, (rows < batch) & (units < WIDTH)


@triton.jit
def _gate_columns(WIDTH: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Where the four gates of this program's units lie among the layer's, and which of them exist."""
    index = tl.arange(0, 4 * UNITS)[None, :]
    units = tl.program_id(0) * UNITS + index % UNITS
    return index // UNITS * WIDTH + units, units < WIDTH


@triton.jit
def _add_product(
    total: tl.tensor,
    values: tl.tensor,
    rows: tl.tensor,
    has_row: tl.tensor,
    weights: tl.tensor,
    columns: tl.tensor,
    has_column: tl.tensor,
    SIZE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> tl.tensor:
    """`total + values[rows] @ weights[columns].T`, where the rows of both have SIZE numbers."""
    for start in range(0, SIZE, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(values + rows * SIZE + inner[None, :], has_row & (inner[None, :] < SIZE), 0)
        right = tl.load(weights + columns * SIZE + inner[:, None], has_column & (inner[:, None] < SIZE), 0)
        total = tl.dot(left, right, total, input_precision="ieee")
    return total


@triton.jit
def _activate(gates: tl.tensor, ROWS: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The input, forget, cell and output gates, from their sums side by side."""
    even, odd = tl.split(tl.permute(tl.reshape(gates.to(tl.float32), (ROWS, 2, 2, UNITS)), (0, 3, 1, 2)))
    admit, candidate = tl.split(even)
    keep, emit = tl.split(odd)
    return tl.sigmoid(admit), tl.sigmoid(keep), _tanh(candidate), tl.sigmoid(emit)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1
