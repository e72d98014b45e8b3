"""The kernels of `fused_lstm` for a card. One does a whole time step: the products, the gates and the new state.

A factorised layer adds a second kernel to each step, which projects the state to its inner width.
Products take the inputs' type and add up in float32. The cell is always float32.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends.fused_lstm import Recurrence, fused_modules
from poremark.backends.gpu.cards import card_of
from poremark.backends.gpu.replay import Launch, addressable, run_steps, tensor_at
from poremark.model import layers

_TYPES = {torch.float16: tl.float16, torch.bfloat16: tl.bfloat16, torch.float32: tl.float32}
_SLOPE = tl.constexpr(layers.FactorisedLstm.gate_slope)


class Tile(NamedTuple):
    """One program's share of a step: `rows` of the batch by `units` of the layer, `depth` inputs at a time."""

    rows: int
    units: int
    depth: int
    warps: int


# Largest first. Each fits the 99 KiB of shared memory of the smallest Ampere card.
TILES = (Tile(128, 32, 64, 8), Tile(64, 32, 64, 4), Tile(32, 16, 64, 4), Tile(16, 16, 128, 4))


class TritonKernels:
    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return torch.nn.functional.linear(x, weight, bias)

    def outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        return left.T @ right

    def outputs(self, layer: Recurrence, x: Tensor, input_weights: Tensor, bias: Tensor) -> Tensor:
        """The input's product is part of each step, so no step's gates are ever stored."""
        return _forward(layer, x, input_weights, bias)[0]

    def forward(self, layer: Recurrence, gates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Training batches are small, so the steps are bound by latency and should do as little as they can."""
        return _forward(layer, gates)

    def backward(self, layer: Recurrence, upstream: Tensor, gates: Tensor, cells: Tensor) -> Tensor:
        # The gradient passes to the step before from the gates, or in a factorised layer from their projection.
        passed_back, weights, projected = gates, addressable(layer.state_weights.T), []
        if layer.projection is not None:
            passed_back = gates.new_empty(*gates.shape[:2], len(layer.projection))
            weights, projected = addressable(layer.projection.T), [gates, weights, passed_back]
        tensors = [addressable(upstream), cells, gates, weights, torch.zeros_like(cells[0]), passed_back]
        _run(_backward_step, tensors, not layer.reverse, projected, PASSED=passed_back.shape[2])
        return passed_back


MODULES = fused_modules(TritonKernels())


def _forward(layer: Recurrence, source: Tensor, *input_weights_and_bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`source` is the input if its weights are given. Otherwise it is the gates, and every step's cell is kept."""
    training, (gate_count, state_size) = not input_weights_and_bias, layer.state_weights.shape
    hidden = states = source.new_empty(*source.shape[:2], gate_count // 4)
    cells, projected = torch.empty_like(hidden if training else hidden[0], dtype=torch.float32), []
    if layer.projection is not None:
        states = source.new_empty(*source.shape[:2], state_size)
        projected = [hidden, addressable(layer.projection), states]
    tensors = [hidden, cells, states, *map(addressable, (layer.state_weights, source, *input_weights_and_bias))]
    _run(_forward_step, tensors, layer.reverse, projected, INPUTS=source.shape[2], STATE=state_size, TRAINING=training)
    return hidden, cells, states


def _run(kernel: Any, tensors: list[Tensor], descending: bool, projected: list[Tensor], **constants: Any) -> None:
    """`projected` is empty, or for a factorised layer the source, weights and target of each step's projection."""
    length, direction = len(tensors[0]), -1 if descending else 1
    launches = [_launch(kernel, tensors[0], direction=direction, length=length, HARD=bool(projected), **constants)]
    if projected:
        launches.append(_launch(_project_step, projected[2], FIRST=len(tensors), INPUTS=projected[0].shape[2]))
    run_steps(launches, range(length)[::direction], tensors + projected)


def _launch(kernel: Any, target: Tensor, **arguments: Any) -> Launch:
    """With the largest tile that still gives each multiprocessor a share of one step of `target`."""
    _, batch, width = target.shape
    grids = {tile: (triton.cdiv(width, tile.units), triton.cdiv(batch, tile.rows)) for tile in TILES}
    enough = card_of(target.device).multiprocessors
    tile = next((tile for tile, grid in grids.items() if grid[0] * grid[1] >= enough), TILES[-1])
    arguments |= {"batch": batch, "WIDTH": width, "TYPE": _TYPES[target.dtype], "ROWS": tile.rows, "UNITS": tile.units}
    # Float32 operands take twice the shared memory.
    arguments |= {"DEPTH": 2 * tile.depth // target.dtype.itemsize, "num_warps": tile.warps, "num_stages": 3}
    return Launch(kernel, grids[tile], tuple(arguments.items()))


@triton.jit(do_not_specialize=["t", "batch"])
def _project_step(
    table: tl.tensor,
    t: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    TYPE: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    INPUTS: tl.constexpr,
    FIRST: tl.constexpr,
) -> None:
    """`target[t] = source[t] @ weights.T`, where the three lie in the table from place FIRST on."""
    source, weights = tensor_at(table, FIRST, TYPE), tensor_at(table, FIRST + 1, TYPE)
    rows, units, in_batch, inside = _tile(batch, WIDTH, ROWS, UNITS)
    now, total = t.to(tl.int64) * batch + rows, tl.zeros((ROWS, UNITS), tl.float32)
    total = _add_product(total, source, now, in_batch, weights, units, units < WIDTH, INPUTS, DEPTH)
    tl.store(tensor_at(table, FIRST + 2, TYPE) + now * WIDTH + units, total.to(TYPE), inside)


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
    HARD: tl.constexpr,
    INPUTS: tl.constexpr,
    STATE: tl.constexpr,
    TRAINING: tl.constexpr,
) -> None:
    hidden, cells = tensor_at(table, 0, TYPE), tensor_at(table, 1, tl.float32)
    rows, units, in_batch, inside = _tile(batch, WIDTH, ROWS, UNITS)
    columns, in_layer = _gate_columns(WIDTH, UNITS)
    now, before = t.to(tl.int64) * batch + rows, (t - direction).to(tl.int64) * batch + rows
    has_before = (before >= 0) & (before < length * batch)

    if TRAINING:
        gates = tensor_at(table, 4, TYPE) + now * (4 * WIDTH) + columns
        total = tl.load(gates, in_batch & in_layer, 0).to(tl.float32)
        old_cell, new_cell = cells + before * WIDTH + units, cells + now * WIDTH + units
    else:
        bias = tl.load(tensor_at(table, 6, TYPE) + columns, in_layer, 0)
        total = tl.zeros((ROWS, 4 * UNITS), tl.float32) + bias.to(tl.float32)
        x, input_weights = tensor_at(table, 4, TYPE), tensor_at(table, 5, TYPE)
        total = _add_product(total, x, now, in_batch, input_weights, columns, in_layer, INPUTS, DEPTH)
        old_cell = cells + rows * WIDTH + units
        new_cell = old_cell
    states, state_weights = tensor_at(table, 2, TYPE), tensor_at(table, 3, TYPE)
    total = _add_product(total, states, before, in_batch & has_before, state_weights, columns, in_layer, STATE, DEPTH)

    admit, keep, candidate, emit = _activate(total, ROWS, UNITS, HARD)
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
    HARD: tl.constexpr,
    PASSED: tl.constexpr,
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
    passed_back = tensor_at(table, 5, TYPE)
    to_hidden = _add_product(
        to_hidden, passed_back, after, in_batch & has_after, transposed_weights, units, units < WIDTH, PASSED, DEPTH
    )
    columns, in_layer = _gate_columns(WIDTH, UNITS)
    gates += now * (4 * WIDTH)
    admit, keep, candidate, emit = _activate(tl.load(gates + columns, in_batch & in_layer, 0), ROWS, UNITS, HARD)
    squashed = _tanh(tl.load(cells + now * WIDTH + units, inside, 0))
    old_cell = tl.load(cells + before * WIDTH + units, inside & has_before, 0)
    carried = tensor_at(table, 4, tl.float32) + rows * WIDTH + units
    to_cell = tl.load(carried, inside, 0) + to_hidden * emit * (1 - squashed * squashed)
    candidate_slope = tl.where(tl.abs(candidate) < 1, 1.0, 0.0) if HARD else 1 - candidate * candidate

    tl.debug_barrier()
    tl.store(carried, to_cell * keep, inside)
    tl.store(gates + units, (to_cell * candidate * _gate_slope(admit, HARD)).to(TYPE), inside)
    tl.store(gates + WIDTH + units, (to_cell * old_cell * _gate_slope(keep, HARD)).to(TYPE), inside)
    tl.store(gates + 2 * WIDTH + units, (to_cell * admit * candidate_slope).to(TYPE), inside)
    tl.store(gates + 3 * WIDTH + units, (to_hidden * squashed * _gate_slope(emit, HARD)).to(TYPE), inside)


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
def _activate(gates: tl.tensor, ROWS: tl.constexpr, UNITS: tl.constexpr, HARD: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The input, forget, cell and output gates, from their sums side by side."""
    even, odd = tl.split(tl.permute(tl.reshape(gates.to(tl.float32), (ROWS, 2, 2, UNITS)), (0, 3, 1, 2)))
    admit, candidate = tl.split(even)
    keep, emit = tl.split(odd)
    candidate = tl.clamp(candidate, -1.0, 1.0) if HARD else _tanh(candidate)
    return _gate(admit, HARD), _gate(keep, HARD), candidate, _gate(emit, HARD)


@triton.jit
def _gate(total: tl.tensor, HARD: tl.constexpr) -> tl.tensor:
    return tl.clamp(_SLOPE * total + 0.5, 0.0, 1.0) if HARD else tl.sigmoid(total)


@triton.jit
def _gate_slope(gate: tl.tensor, HARD: tl.constexpr) -> tl.tensor:
    return tl.where((gate > 0) & (gate < 1), _SLOPE, 0.0) if HARD else gate * (1 - gate)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1
