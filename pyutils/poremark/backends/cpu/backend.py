"""The LSTM networks of `layers.py` for inference on the CPU, in 16-bit integers and without PyTorch."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poremark.backends.activations import F, sigmoid, tanh
from poremark.backends.cpu.matmul import INPUT_RANGE, TILE_ROWS, PackedMatrix, buffers, multiply, pack, quantise
from poremark.backends.decoding import decode_rows
from poremark.backends.interface import Decoded
from poremark.model.layers import Convolution, Head, Linear, Lstm
from poremark.model.model import Model
from poremark.support.kernels import kernel

Floats = NDArray[np.float32]

BATCH_SIZE = 2 * TILE_ROWS
_LINEAR, _SWISH, _TANH = range(3)
_ACTIVATIONS = {"swish": _SWISH, "tanh": _TANH}
_NO_CLAMP = (-np.inf, np.inf)
_NARROW = 32
_BLOCK = 4 * TILE_ROWS


class IntegerBackend:
    precision = "int16"

    def __init__(self, model: Model, parts: Collection[str]) -> None:
        self._architecture, self._weights = model.config.architecture, model.weights
        # A convolution is a product with rows of [window, channels], which is how its input lies in memory.
        self._packed = {
            name: pack(values.transpose(0, 2, 1).reshape(len(values), -1) if values.ndim == 3 else values)
            for name, values in model.weights.items()
            if values.ndim > 1
        }

    def batch_size(self, samples: int) -> int:
        return BATCH_SIZE

    def decode(self, scores: Iterator[Floats]) -> Decoded:
        return decode_rows(scores, self._architecture.head.stay)

    def loss(self, scores: Any, labels: Any, lengths: Any) -> Any:
        import torch

        from poremark.backends.loss import crf_loss

        return crf_loss(torch.from_numpy(np.stack(list(scores))), labels, lengths, self._architecture.head.stay)

    def start(self, signal: Floats) -> Callable[[], Decoded]:
        decoded = self.decode(self.scores(signal))
        return lambda: decoded

    def scores(self, signal: Floats) -> Iterator[Floats]:
        x, named = np.stack([self._convolutions(row) for row in signal], axis=1), self._architecture.named_layers()
        for name, spec in named.items():
            if isinstance(spec, Lstm):
                out = x if spec.size == spec.insize else np.zeros((*x.shape[:2], spec.size), np.float32)
                matrices = self._packed[f"{name}.rnn.weight_ih_l0"], self._packed[f"{name}.rnn.weight_hh_l0"]
                _lstm(x, *matrices, self._weights[f"{name}.rnn.bias_ih_l0"], spec.reverse, out)
                x = out
        for row in range(len(signal)):
            states = np.ascontiguousarray(x[:, row])
            for name, spec in named.items():
                if isinstance(spec, Linear):
                    states = self._dense(f"{name}.linear", states)
                elif isinstance(spec, Head):
                    yield self._dense(f"{name}.linear", states, _TANH if spec.tanh else _LINEAR, spec.scale, spec.clamp)

    def _convolutions(self, signal: Floats) -> Floats:
        x = signal[:, None]
        for layer, spec in enumerate(self._architecture.all_of(Convolution)):
            x = self._convolution(f"{layer}.conv", spec, x)
        return x

    def _convolution(self, name: str, spec: Convolution, x: Floats) -> Floats:
        activation = _ACTIVATIONS[spec.activation]
        if spec.stride == 1 and spec.size <= _NARROW:
            padded = np.zeros((spec.insize, len(x) + 2 * spec.padding), np.float32)
            padded[:, spec.padding : spec.padding + len(x)] = x.T
            weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
            return _narrow_convolution(padded, weight, bias, activation, *map(F, spec.clamp or _NO_CLAMP)).T
        padded = np.zeros((len(x) + 2 * spec.padding, spec.insize), np.float32)
        padded[spec.padding : spec.padding + len(x)] = x
        return self._dense(name, padded, activation, 1.0, spec.clamp, spec.winlen, spec.stride)

    def _dense(
        self,
        name: str,
        x: Floats,
        activation: int = _LINEAR,
        gain: float = 1.0,
        clamp: tuple[float, float] | None = None,
        window: int = 1,
        stride: int = 1,
    ) -> Floats:
        bias = self._weights.get(f"{name}.bias", np.zeros(len(self._weights[f"{name}.weight"]), np.float32))
        limits = map(F, clamp or _NO_CLAMP)
        return _dense(x, window, stride, self._packed[f"{name}.weight"], bias, activation, F(gain), *limits)


@kernel
def _activate(values: Floats, activation: int, gain: F, low: F, high: F) -> None:
    if activation == _SWISH:
        for i in range(len(values)):
            values[i] *= sigmoid(values[i])
    elif activation == _TANH:
        for i in range(len(values)):
            values[i] = tanh(values[i])
    for i in range(len(values)):
        values[i] = min(max(values[i] * gain, low), high)


@kernel
def _narrow_convolution(x: Floats, weight: Floats, bias: Floats, activation: int, low: F, high: F) -> Floats:
    """[channels, time] in and out, in float32: with so few channels the vectors run along time."""
    outputs, inputs, window = weight.shape
    out = np.empty((outputs, x.shape[1] - window + 1), np.float32)
    for start in range(0, out.shape[1], 512):
        for output in range(outputs):
            total = out[output, start : start + 512]
            total[:] = bias[output]
            for channel in range(inputs):
                for offset in range(window):
                    factor, source = weight[output, channel, offset], x[channel, start + offset :]
                    for i in range(len(total)):
                        total[i] += factor * source[i]
            _activate(total, activation, F(1), low, high)
    return out


@kernel
def _dense(
    x: Floats, window: int, stride: int, matrix: PackedMatrix, bias: Floats, activation: int, gain: F, low: F, high: F
) -> Floats:
    """Output row r is computed from `window` rows of `x`, starting at row `r * stride`."""
    flat, width = x.ravel(), x.shape[1]
    out = np.empty(((len(x) - window) // stride + 1, len(bias)), np.float32)
    inputs, sums = buffers(_BLOCK, matrix)
    units, scale = np.empty(_BLOCK, np.float32), matrix.scale
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        for row in range(len(block)):
            first = (start + row) * stride * width
            units[row] = quantise(flat[first : first + window * width], inputs[row])
        multiply(inputs, matrix, sums)
        for row in range(len(block)):
            target, source, unit = block[row], sums[row], units[row]
            for i in range(len(bias)):
                target[i] = F(source[i]) * scale[i] * unit + bias[i]
        _activate(block.ravel(), activation, gain, low, high)
    return out


@kernel
def _lstm(
    x: Floats,
    input_matrix: PackedMatrix,
    hidden_matrix: PackedMatrix,
    bias: Floats,
    reverse: bool,
    out: Floats,
) -> None:
    """[time, batch, features] in and out, which may be the same array. Gates and cell state stay in float32."""
    steps, batch, size = out.shape
    inputs, input_sums = buffers(batch, input_matrix)
    hidden, hidden_sums = buffers(batch, hidden_matrix)
    input_scale, hidden_scale = input_matrix.scale, hidden_matrix.scale / F(INPUT_RANGE)
    units, cells, gates = (
        np.empty(batch, np.float32),
        np.zeros((batch, size), np.float32),
        np.empty(4 * size, np.float32),
    )
    admit, forget, candidate, emit = gates[:size], gates[size : 2 * size], gates[2 * size : 3 * size], gates[3 * size :]
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        for row in range(batch):
            units[row] = quantise(x[t, row], inputs[row])
        multiply(inputs, input_matrix, input_sums)
        multiply(hidden, hidden_matrix, hidden_sums)
        for row in range(batch):
            from_input, from_hidden, unit = input_sums[row], hidden_sums[row], units[row]
            for i in range(4 * size):
                gates[i] = F(from_input[i]) * input_scale[i] * unit + F(from_hidden[i]) * hidden_scale[i] + bias[i]
            cell, output, fed_back = cells[row], out[t, row], hidden[row]
            for i in range(size):
                cell[i] = sigmoid(forget[i]) * cell[i] + sigmoid(admit[i]) * tanh(candidate[i])
            for i in range(size):
                output[i] = sigmoid(emit[i]) * tanh(cell[i])
            for i in range(size):
                fed_back[i] = np.int32(np.rint(output[i] * F(INPUT_RANGE)))
