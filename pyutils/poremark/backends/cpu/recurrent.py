"""LSTM layers, plain and factorised. A batch goes through time together; gates and cells stay in float32."""

from collections.abc import Iterable

import numpy as np

from poremark.backends.activations import F, sigmoid, tanh
from poremark.backends.cpu.dense import Dense, Stage
from poremark.backends.cpu.matmul import Floats, Matrix, aligned, buffers, multiply, pack, quantise
from poremark.model.layers import FactorisedLstm, Lstm, Recurrent
from poremark.model.model import Weights
from poremark.support.kernels import kernel

GATE_SLOPE = F(FactorisedLstm.gate_slope)


def lstm(spec: Lstm, weights: Weights, bits: int) -> Stage:
    bias = weights["rnn.bias_ih_l0"] + weights["rnn.bias_hh_l0"]
    from_input, from_state = Dense.of(weights["rnn.weight_ih_l0"], bias, bits), pack(weights["rnn.weight_hh_l0"], bits)
    return lambda chunks: _lstm(*_input_and_output(chunks, spec), from_input, from_state, spec.reverse)


def factorised_lstm(spec: FactorisedLstm, weights: Weights, bits: int) -> Stage:
    (input_down, input_up), (state_down, state_up) = (
        _balanced(weights[f"rnn.dn_weight_{source}"], weights[f"rnn.up_weight_{source}"]) for source in ("ih", "hh")
    )
    up = Dense.of(np.hstack([input_up, state_up]), weights["rnn.up_bias_ih"] + weights["rnn.up_bias_hh"], bits)
    down = Dense.of(input_down, None, bits), Dense.of(state_down, None, bits)
    return lambda chunks: _factorised_lstm(*_input_and_output(chunks, spec), *down, up, spec.reverse)


def _balanced(down: Floats, up: Floats) -> tuple[Floats, Floats]:
    """The same product, with each inner value's size shared evenly between the factors, where rounding costs least."""
    gain = np.sqrt((np.linalg.norm(up, axis=0) + F(1e-12)) / (np.linalg.norm(down, axis=1) + F(1e-12)))
    return down * gain[:, None], up / gain


def _input_and_output(chunks: Iterable[Floats], spec: Recurrent) -> tuple[Floats, Floats]:
    """[batch, time, features]. A layer overwrites its input where it can."""
    x = chunks if isinstance(chunks, np.ndarray) else np.stack([np.ascontiguousarray(one) for one in chunks])
    return x, x if spec.size == spec.insize else np.empty((*x.shape[:2], spec.size), F)


@kernel
def _lstm(x: Floats, out: Floats, from_input: Dense, from_state: Matrix, reverse: bool) -> Floats:
    (batch, steps, size), insize, bits = out.shape, x.shape[2], from_state.bits
    inputs, input_units, gates = buffers(batch, from_input.matrix)
    states, state_units, _ = buffers(batch, from_state)
    cells = aligned(batch, size).view(F)
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        quantise(x.reshape(-1), t * insize, steps * insize, insize, batch, bits, inputs, input_units)
        multiply(inputs, input_units, from_input.matrix, from_input.bias, gates)
        multiply(states, state_units, from_state, gates, gates)
        for row in range(batch):
            smooth_gates(gates[row], cells[row], out[row, t])
        quantise(out.reshape(-1), t * size, steps * size, size, batch, bits, states, state_units)
    return out


@kernel
def _factorised_lstm(x: Floats, out: Floats, input_down: Dense, state_down: Dense, up: Dense, reverse: bool) -> Floats:
    (batch, steps, size), insize, inner, bits = out.shape, x.shape[2], input_down.outputs, up.matrix.bits
    inputs, input_units, from_input = buffers(batch, input_down.matrix)
    states, state_units, from_state = buffers(batch, state_down.matrix)
    joined, joined_units, gates = buffers(batch, up.matrix)
    both, cells = np.empty((batch, 2 * inner), F), aligned(batch, size).view(F)
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        quantise(x.reshape(-1), t * insize, steps * insize, insize, batch, bits, inputs, input_units)
        multiply(inputs, input_units, input_down.matrix, input_down.bias, from_input)
        multiply(states, state_units, state_down.matrix, state_down.bias, from_state)
        for row in range(batch):
            first, second = both[row], both[row, inner:]
            for i in range(inner):
                first[i], second[i] = from_input[row, i], from_state[row, i]
        quantise(both.reshape(-1), 0, 2 * inner, 2 * inner, batch, bits, joined, joined_units)
        multiply(joined, joined_units, up.matrix, up.bias, gates)
        for row in range(batch):
            hard_gates(gates[row], cells[row], out[row, t])
        quantise(out.reshape(-1), t * size, steps * size, size, batch, bits, states, state_units)
    return out


@kernel(inline="always")
def smooth_gates(sums: Floats, cell: Floats, output: Floats) -> None:
    """From one row's gate sums, update its cell and give its output."""
    size = len(cell)
    keep, candidate, emit = sums[size:], sums[2 * size :], sums[3 * size :]
    for i in range(size):
        cell[i] = sigmoid(keep[i]) * cell[i] + sigmoid(sums[i]) * tanh(candidate[i])
    for i in range(size):
        output[i] = sigmoid(emit[i]) * tanh(cell[i])


@kernel(inline="always")
def hard_gates(sums: Floats, cell: Floats, output: Floats) -> None:
    size = len(cell)
    keep, candidate, emit = sums[size:], sums[2 * size :], sums[3 * size :]
    for i in range(size):
        cell[i] = hard_sigmoid(keep[i]) * cell[i] + hard_sigmoid(sums[i]) * min(max(candidate[i], F(-1)), F(1))
    for i in range(size):
        output[i] = hard_sigmoid(emit[i]) * tanh(cell[i])


@kernel(inline="always")
def hard_sigmoid(x: F) -> F:
    return min(max(GATE_SLOPE * x + F(0.5), F(0)), F(1))
