"""The kernels for one time step of an LSTM: the products, the gates and the new state. `replay` launches them.

Products take the inputs' type and add up in float32. The running cell is always float32. With OVERLAP, a step starts
while the one before it still runs, and does first whatever does not depend on that.
"""

import triton
import triton.language as tl

from poremark.backends.gpu.replay import let_next_step_start, tensor_at, wait_for_last_step
from poremark.backends.gpu.tiles import add_product, sigmoid, tanh
from poremark.model.layers import FactorisedLstm

_SLOPE = tl.constexpr(FactorisedLstm.gate_slope)
_VARYING = ["t", "direction", "length", "batch"]


@triton.jit(do_not_specialize=["t", "batch"])
def project_step(
    table: tl.tensor,
    t: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    TYPE: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    OVERLAP: tl.constexpr,
    INPUTS: tl.constexpr,
    FIRST: tl.constexpr,
) -> None:
    """`target[t] = source[t] @ weights.T`, where the three lie in the table from place FIRST on."""
    let_next_step_start(OVERLAP)
    source, weights = tensor_at(table, FIRST, TYPE), tensor_at(table, FIRST + 1, TYPE)
    target = tensor_at(table, FIRST + 2, TYPE)
    rows, units, in_batch, inside = tile_of(batch, WIDTH, ROWS, UNITS)
    now, total = t.to(tl.int64) * batch + rows, tl.zeros((ROWS, UNITS), tl.float32)
    wait_for_last_step(OVERLAP)
    total = add_product(total, source, now, in_batch, weights, units, units < WIDTH, INPUTS, DEPTH)
    tl.store(target + now * WIDTH + units, total.to(TYPE), inside)


@triton.jit(do_not_specialize=_VARYING)
def forward_step(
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
    OVERLAP: tl.constexpr,
    HARD: tl.constexpr,
    INPUTS: tl.constexpr,
    STATE: tl.constexpr,
    TRAINING: tl.constexpr,
) -> None:
    """Training is given the input's part of the gates, and keeps the whole gates and each step's cell."""
    let_next_step_start(OVERLAP)
    hidden, running_cell = tensor_at(table, 0, TYPE), tensor_at(table, 1, tl.float32)
    states, state_weights = tensor_at(table, 2, TYPE), tensor_at(table, 3, TYPE)
    rows, units, in_batch, inside = tile_of(batch, WIDTH, ROWS, UNITS)
    columns, in_layer = gate_columns(WIDTH, UNITS)
    now, before = t.to(tl.int64) * batch + rows, (t - direction).to(tl.int64) * batch + rows
    has_before = is_step(t - direction, length, ROWS)

    if TRAINING:
        gates, cells = tensor_at(table, 4, TYPE) + now * (4 * WIDTH) + columns, tensor_at(table, 5, TYPE)
        total = tl.load(gates, in_batch & in_layer, 0).to(tl.float32)
    else:
        bias = tl.load(tensor_at(table, 6, TYPE) + columns, in_layer, 0)
        total = tl.zeros((ROWS, 4 * UNITS), tl.float32) + bias.to(tl.float32)
        x, input_weights = tensor_at(table, 4, TYPE), tensor_at(table, 5, TYPE)
        total = add_product(total, x, now, in_batch, input_weights, columns, in_layer, INPUTS, DEPTH)
    wait_for_last_step(OVERLAP)
    running_cell += rows * WIDTH + units
    old_cell = tl.load(running_cell, inside & has_before, 0)
    total = add_product(total, states, before, in_batch & has_before, state_weights, columns, in_layer, STATE, DEPTH)

    cell, output = advance_cell(total, old_cell, HARD, TYPE.is_fp32())
    tl.debug_barrier()
    tl.store(running_cell, cell, inside)
    tl.store(hidden + now * WIDTH + units, output.to(TYPE), inside)
    if TRAINING:
        tl.store(cells + now * WIDTH + units, cell.to(TYPE), inside)
        tl.store(gates, total.to(TYPE), in_batch & in_layer)


@triton.jit(do_not_specialize=_VARYING)
def backward_step(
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
    OVERLAP: tl.constexpr,
    HARD: tl.constexpr,
    PASSED: tl.constexpr,
) -> None:
    """Replaces step t's gates by their gradient. `direction` is this pass's own, against the layer's."""
    let_next_step_start(OVERLAP)
    upstream, cells = tensor_at(table, 0, TYPE), tensor_at(table, 1, TYPE)
    gates, transposed_weights = tensor_at(table, 2, TYPE), tensor_at(table, 3, TYPE)
    carried, passed_back = tensor_at(table, 4, tl.float32), tensor_at(table, 5, TYPE)
    rows, units, in_batch, inside = tile_of(batch, WIDTH, ROWS, UNITS)
    now = t.to(tl.int64) * batch + rows
    before, after = now + direction * batch, now - direction * batch
    has_before = is_step(t + direction, length, ROWS)
    has_after = is_step(t - direction, length, ROWS)

    columns, in_layer = gate_columns(WIDTH, UNITS)
    gates += now * (4 * WIDTH)
    sums = tl.load(gates + columns, in_batch & in_layer, 0).to(tl.float32)
    admit, keep, candidate, emit = _activate(sums, HARD, TYPE.is_fp32())
    squashed = tanh(tl.load(cells + now * WIDTH + units, inside, 0).to(tl.float32), TYPE.is_fp32())
    old_cell = tl.load(cells + before * WIDTH + units, inside & has_before, 0).to(tl.float32)
    to_hidden = tl.load(upstream + now * WIDTH + units, inside, 0).to(tl.float32)

    wait_for_last_step(OVERLAP)
    carried += rows * WIDTH + units
    to_cell = tl.load(carried, inside & has_after, 0)
    to_hidden = add_product(
        to_hidden, passed_back, after, in_batch & has_after, transposed_weights, units, units < WIDTH, PASSED, DEPTH
    )
    to_cell += to_hidden * emit * (1 - squashed * squashed)
    candidate_slope = tl.where(tl.abs(candidate) < 1, 1.0, 0.0) if HARD else 1 - candidate * candidate

    tl.debug_barrier()
    tl.store(carried, to_cell * keep, inside)
    tl.store(gates + units, (to_cell * candidate * _gate_slope(admit, HARD)).to(TYPE), inside)
    tl.store(gates + WIDTH + units, (to_cell * old_cell * _gate_slope(keep, HARD)).to(TYPE), inside)
    tl.store(gates + 2 * WIDTH + units, (to_cell * admit * candidate_slope).to(TYPE), inside)
    tl.store(gates + 3 * WIDTH + units, (to_hidden * squashed * _gate_slope(emit, HARD)).to(TYPE), inside)


@triton.jit
def tile_of(batch: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, ...]:
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(0) * UNITS + tl.arange(0, UNITS)[None, :]
    return rows, units, rows < batch, (rows < batch) & (units < WIDTH)


@triton.jit
def is_step(t: tl.tensor, length: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """For each row, whether there is a step t."""
    steps = t + tl.zeros((ROWS, 1), tl.int32)
    return (steps >= 0) & (steps < length)


@triton.jit
def gate_columns(WIDTH: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Where the four gates of this program's units lie among the layer's, and which of them exist."""
    index = tl.arange(0, 4 * UNITS)[None, :]
    units = tl.program_id(0) * UNITS + index % UNITS
    return index // UNITS * WIDTH + units, units < WIDTH


@triton.jit
def advance_cell(sums: tl.tensor, cell: tl.tensor, HARD: tl.constexpr, EXACT: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The new cell and the output, from the gates' sums side by side."""
    admit, keep, candidate, emit = _activate(sums, HARD, EXACT)
    cell = keep * cell + admit * candidate
    return cell, emit * tanh(cell, EXACT)


@triton.jit
def _activate(sums: tl.tensor, HARD: tl.constexpr, EXACT: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The input, forget, cell and output gates."""
    even, odd = tl.split(tl.permute(tl.reshape(sums, (sums.shape[0], 2, 2, sums.shape[1] // 4)), (0, 3, 1, 2)))
    admit, candidate = tl.split(even)
    keep, emit = tl.split(odd)
    candidate = tl.clamp(candidate, -1.0, 1.0) if HARD else tanh(candidate, EXACT)
    return _gate(admit, HARD, EXACT), _gate(keep, HARD, EXACT), candidate, _gate(emit, HARD, EXACT)


@triton.jit
def _gate(total: tl.tensor, HARD: tl.constexpr, EXACT: tl.constexpr) -> tl.tensor:
    return tl.clamp(_SLOPE * total + 0.5, 0.0, 1.0) if HARD else sigmoid(total, EXACT)


@triton.jit
def _gate_slope(gate: tl.tensor, HARD: tl.constexpr) -> tl.tensor:
    return tl.where((gate > 0) & (gate < 1), _SLOPE, 0.0) if HARD else gate * (1 - gate)
