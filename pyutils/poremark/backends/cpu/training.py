"""The kernels of `fused_lstm` for a CPU. Products are in 16-bit integers, which keep more digits than bfloat16."""

import numpy as np
import torch
from torch import Tensor

from poremark.backends.activations import F, sigmoid, tanh
from poremark.backends.cpu.dense import Dense
from poremark.backends.cpu.matmul import Floats, Words, aligned, buffers, multiply, pack_columns, quantise
from poremark.backends.cpu.recurrent import GATE_SLOPE, hard_gates, hard_sigmoid, smooth_gates
from poremark.backends.cpu.tiles import COLUMNS, ROWS
from poremark.backends.fused_lstm import Recurrence, fused_modules
from poremark.backends.torch_backend import TorchBackend
from poremark.model.model import Model
from poremark.support.kernels import kernel

_BITS = 16
# The longer a sum, the more coarsely its terms must be rounded.
_ROWS_SUMMED_AT_ONCE = 256
_ROWS_TRANSPOSED_AT_ONCE = 8


def integer_training_backend(model: Model) -> TorchBackend:
    backend = TorchBackend(model, "cpu", float32=True, training=True, faster=fused_modules(IntegerKernels()))
    backend.precision = f"int{_BITS}"
    return backend


class IntegerKernels:
    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return torch.from_numpy(_dense(weight, bias).apply(_array(x.flatten(0, 1)))).unflatten(0, x.shape[:2])

    def outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        # Only the left matrix has to be transposed, so it should be the narrow one.
        if left.shape[1] > right.shape[1]:
            return self.outer_products(right, left).T
        return torch.from_numpy(_outer_products(_array(left), _array(right))[: left.shape[1], : right.shape[1]])

    def outputs(self, layer: Recurrence, x: Tensor, input_weights: Tensor, bias: Tensor) -> Tensor:
        return self.forward(layer, self.linear(x, input_weights, bias))[0]

    def forward(self, layer: Recurrence, gates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, cells = (gates.new_empty(*gates.shape[:2], gates.shape[2] // 4) for _ in range(2))
        from_state, factorised = _dense(layer.state_weights), layer.projection is not None
        project = from_state if layer.projection is None else _dense(layer.projection)
        states = gates.new_empty(*gates.shape[:2], project.outputs) if factorised else outputs
        arrays = _array(gates), _array(outputs), _array(cells), _array(states)
        _forward(*arrays, from_state, project, factorised, layer.reverse)
        return outputs, cells, states

    def backward(self, layer: Recurrence, upstream: Tensor, gates: Tensor, cells: Tensor) -> Tensor:
        to_state, factorised = _dense(layer.state_weights.T), layer.projection is not None
        to_output = to_state if layer.projection is None else _dense(layer.projection.T)
        to_states = gates.new_empty(*gates.shape[:2], to_state.outputs if factorised else 0)
        arrays = _array(upstream), _array(gates), _array(cells), _array(to_states)
        _backward(*arrays, to_state, to_output, factorised, layer.reverse)
        return to_states


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


def _dense(weight: Tensor, bias: Tensor | None = None) -> Dense:
    return Dense.of(_array(weight), None if bias is None else _array(bias), _BITS)


@kernel
def _outer_products(left: Floats, right: Floats) -> Floats:
    """`left.T @ right`, padded. The spare columns keep rows that are a power of two apart off one set of the cache."""
    rows = left.shape[1]
    total = aligned(rows + -rows % ROWS, right.shape[1] + -right.shape[1] % COLUMNS + COLUMNS).view(F)
    for start in range(0, len(left), _ROWS_SUMMED_AT_ONCE):
        part = slice(start, start + _ROWS_SUMMED_AT_ONCE)
        values, matrix = _transposed(left[part]), pack_columns(right[part])
        inputs, units, size = aligned(len(total), matrix.words), np.zeros(len(total), F), values.shape[1]
        quantise(values.reshape(-1), 0, size, size, rows, _BITS, inputs, units)
        multiply(inputs, units, matrix, total, total)
    return total


@kernel
def _transposed(values: Floats) -> Floats:
    out = np.empty(values.shape[::-1], F)
    for first in range(0, len(values), _ROWS_TRANSPOSED_AT_ONCE):
        block = values[first : first + _ROWS_TRANSPOSED_AT_ONCE]
        for column in range(len(out)):
            for row in range(len(block)):
                out[column, np.uintp(first + row)] = block[row, column]
    return out


@kernel
def _product(values: Floats, dense: Dense, space: tuple[Words, Floats, Floats]) -> Floats:
    """`values @ weights.T`, padded, in the last of the `buffers` given."""
    inputs, units, sums = space
    quantise(values.reshape(-1), 0, values.shape[1], values.shape[1], len(values), _BITS, inputs, units)
    multiply(inputs, units, dense.matrix, dense.bias, sums)
    return sums


@kernel(inline="always")
def _copy(source: Floats, target: Floats) -> None:
    for row in range(len(target)):
        for i in range(target.shape[1]):
            target[row, i] = source[row, i]


@kernel
def _forward(
    gates: Floats,
    outputs: Floats,
    cells: Floats,
    states: Floats,
    from_state: Dense,
    project: Dense,
    factorised: bool,
    reverse: bool,
) -> None:
    steps, batch, size = outputs.shape
    state_space, projection_space = buffers(batch, from_state.matrix), buffers(batch, project.matrix)
    recurring, cell = state_space[2], np.zeros((batch, size), F)
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        for row in range(batch):
            sums = gates[t, row]
            for i in range(len(sums)):
                sums[i] += recurring[row, i]
            if factorised:
                hard_gates(sums, cell[row], outputs[t, row])
            else:
                smooth_gates(sums, cell[row], outputs[t, row])
        _copy(cell, cells[t])
        if factorised:
            _copy(_product(outputs[t], project, projection_space), states[t])
        recurring = _product(states[t], from_state, state_space)


@kernel
def _backward(
    upstream: Floats,
    gates: Floats,
    cells: Floats,
    to_states: Floats,
    to_state: Dense,
    to_output: Dense,
    factorised: bool,
    reverse: bool,
) -> None:
    steps, batch, size = cells.shape
    state_space, output_space = buffers(batch, to_state.matrix), buffers(batch, to_output.matrix)
    recurring, to_cell, no_cell = output_space[2], np.zeros((batch, size), F), np.zeros((batch, size), F)
    for step in range(steps):
        t = step if reverse else steps - 1 - step
        old_cell = no_cell if step == steps - 1 else cells[t + 1 if reverse else t - 1]
        for row in range(batch):
            to_hidden = recurring[row]
            for i in range(size):
                to_hidden[i] += upstream[t, row, i]
            _gate_gradients(gates[t, row], old_cell[row], cells[t, row], to_hidden, to_cell[row], factorised)
        recurring = _product(gates[t], to_state, state_space)
        if factorised:
            _copy(recurring, to_states[t])
            recurring = _product(to_states[t], to_output, output_space)


@kernel
def _gate_gradients(
    sums: Floats, old_cell: Floats, cell: Floats, to_hidden: Floats, to_cell: Floats, hard: bool
) -> None:
    """Replace one row's gate sums by their gradient, and take `to_cell` one step back."""
    size = len(cell)
    keeps, candidates, emits = sums[size:], sums[2 * size :], sums[3 * size :]
    # Each loop touches few arrays, or LLVM would not check them for overlap, nor vectorise it.
    for i in range(size):
        (emit, slope), squashed = _gate(emits[i], hard), tanh(cell[i])
        to_cell[i] += to_hidden[i] * emit * (F(1) - squashed * squashed)
        emits[i] = to_hidden[i] * squashed * slope
    for i in range(size):
        (admit, slope), (candidate, candidate_slope) = _gate(sums[i], hard), _candidate(candidates[i], hard)
        sums[i], candidates[i] = to_cell[i] * candidate * slope, to_cell[i] * admit * candidate_slope
    for i in range(size):
        keep, slope = _gate(keeps[i], hard)
        keeps[i], carried = to_cell[i] * old_cell[i] * slope, to_cell[i] * keep
        # A gradient that dies away would pass through denormal numbers, which are very slow.
        to_cell[i] = carried if abs(carried) > F(1e-20) else F(0)


@kernel
def _gate(total: F, hard: bool) -> tuple[F, F]:
    """Its value and slope."""
    if hard:
        return hard_sigmoid(total), GATE_SLOPE if abs(total) * GATE_SLOPE < F(0.5) else F(0)
    value = sigmoid(total)
    return value, value * (F(1) - value)


@kernel
def _candidate(total: F, hard: bool) -> tuple[F, F]:
    if hard:
        return min(max(total, F(-1)), F(1)), F(1) if abs(total) < F(1) else F(0)
    value = tanh(total)
    return value, F(1) - value * value
