"""The kernels of `fused_lstm` for a CPU. Products are in 16-bit integers, which keep more digits than bfloat16."""

import numpy as np
import torch
from torch import Tensor

from poremark.backends.activations import F, sigmoid, tanh
from poremark.backends.cpu.dense import ROWS_AT_ONCE, Dense
from poremark.backends.cpu.matmul import Floats, Matrix, Words, aligned, buffers, multiply, pack, quantise
from poremark.backends.cpu.recurrent import GATE_SLOPE, hard_gates, hard_sigmoid, smooth_gates
from poremark.backends.cpu.tiles import COLUMNS, ROWS
from poremark.backends.fused_lstm import Recurrence, fused_modules
from poremark.backends.torch_backend import TorchBackend
from poremark.model.model import Model
from poremark.support.kernels import kernel

_BITS = 16
# The longer a sum, the more coarsely its terms must be rounded.
_ROWS_SUMMED_AT_ONCE = 256


def integer_training_backend(model: Model) -> TorchBackend:
    backend = TorchBackend(model, "cpu", float32=True, training=True, faster=fused_modules(IntegerKernels()))
    backend.precision = f"int{_BITS}"
    return backend


class IntegerKernels:
    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return torch.from_numpy(_dense(weight, bias).apply(_array(x.flatten(0, 1)))).unflatten(0, x.shape[:2])

    def outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        total = aligned(left.shape[1] + -left.shape[1] % ROWS, right.shape[1] + -right.shape[1] % COLUMNS).view(F)
        for start in range(0, len(left), _ROWS_SUMMED_AT_ONCE):
            rows, columns = (_array(one[start : start + _ROWS_SUMMED_AT_ONCE].T) for one in (left, right))
            _add_product(rows, pack(columns, _BITS), total)
        return torch.from_numpy(total[: left.shape[1], : right.shape[1]])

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
def _add_product(values: Floats, matrix: Matrix, total: Floats) -> None:
    inputs, units, size = aligned(ROWS_AT_ONCE, matrix.words), np.zeros(ROWS_AT_ONCE, F), values.shape[1]
    for start in range(0, len(values), ROWS_AT_ONCE):
        block, rows = total[start : start + ROWS_AT_ONCE], min(ROWS_AT_ONCE, len(values) - start)
        quantise(values.reshape(-1), start * size, size, size, rows, _BITS, inputs, units)
        multiply(inputs[: len(block)], units, matrix, block, block)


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
    values, slopes = np.empty((4, size), F), np.empty((4, size), F)
    for step in range(steps):
        t = step if reverse else steps - 1 - step
        old_cell = no_cell if step == steps - 1 else cells[t + 1 if reverse else t - 1]
        for row in range(batch):
            sums = gates[t, row].reshape(4, size)
            for gate in range(4):
                _values_and_slopes(sums[gate], gate == 2, factorised, values[gate], slopes[gate])
            for i in range(size):
                to_hidden, squashed = upstream[t, row, i] + recurring[row, i], tanh(cells[t, row, i])
                to_cell[row, i] += to_hidden * values[3, i] * (F(1) - squashed * squashed)
                sums[3, i] = to_hidden * squashed * slopes[3, i]
            for gate, partner in enumerate((values[2], old_cell[row], values[0])):
                for i in range(size):
                    sums[gate, i] = to_cell[row, i] * partner[i] * slopes[gate, i]
            for i in range(size):
                # A gradient that dies away would pass through denormal numbers, which are very slow.
                carried = to_cell[row, i] * values[1, i]
                to_cell[row, i] = carried if abs(carried) > F(1e-20) else F(0)
        recurring = _product(gates[t], to_state, state_space)
        if factorised:
            _copy(recurring, to_states[t])
            recurring = _product(to_states[t], to_output, output_space)


@kernel(inline="always")
def _values_and_slopes(sums: Floats, is_candidate: bool, hard: bool, values: Floats, slopes: Floats) -> None:
    if hard and is_candidate:
        for i in range(len(sums)):
            values[i], slopes[i] = min(max(sums[i], F(-1)), F(1)), F(1) if abs(sums[i]) < F(1) else F(0)
    elif hard:
        for i in range(len(sums)):
            values[i], slopes[i] = hard_sigmoid(sums[i]), GATE_SLOPE if abs(sums[i]) * GATE_SLOPE < F(0.5) else F(0)
    elif is_candidate:
        for i in range(len(sums)):
            value = tanh(sums[i])
            values[i], slopes[i] = value, F(1) - value * value
    else:
        for i in range(len(sums)):
            value = sigmoid(sums[i])
            values[i], slopes[i] = value, value * (F(1) - value)
