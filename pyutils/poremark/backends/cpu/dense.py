"""The layers that are one matrix product and an activation: convolutions, linear layers and the head."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from poremark.backends.activations import F, sigmoid, tanh
from poremark.backends.cpu.matmul import Floats, Matrix, buffers, multiply, pack, quantise
from poremark.backends.cpu.tiles import ROWS
from poremark.model.layers import Convolution, Head, Layer, Limits
from poremark.model.model import Weights
from poremark.support.kernels import kernel

# From each chunk's [time, features] to the next layer's. Most are lazy, so few chunks are in memory at once.
Stage = Callable[[Iterable[Floats]], Iterable[Floats]]

_LINEAR, _SWISH, _TANH = range(3)
_NARROW = 32
ROWS_AT_ONCE = 12 * ROWS


class Activation(NamedTuple):
    """`clamp(gain * function(x), low, high)`."""

    function: int = _LINEAR
    gain: F = F(1)
    low: F = F(-np.inf)
    high: F = F(np.inf)

    @classmethod
    def of(cls, function: int, gain: float, clamp: Limits | None) -> "Activation":
        return cls(function, F(gain), *map(F, clamp or ()))


class Dense(NamedTuple):
    matrix: Matrix
    bias: Floats
    """One row, as wide as the matrix's padded outputs."""
    outputs: int

    @classmethod
    def of(cls, weight: Floats, bias: Floats | None, bits: int) -> "Dense":
        matrix = pack(weight, bits)
        padded = np.zeros((1, len(matrix.scale)), F)
        padded[0, : len(weight)] = 0 if bias is None else bias
        return cls(matrix, padded, len(weight))

    def apply(self, x: Floats, activation: Activation | None = None, window: int = 1, stride: int = 1) -> Floats:
        """Output row r is computed from `window` rows of `x`, starting at row `r * stride`."""
        out = np.empty(((len(x) - window) // stride + 1, self.outputs), F)
        _dense(x.ravel(), window * x.shape[1], stride * x.shape[1], self, activation or Activation(), out)
        return out


def convolution(spec: Convolution, weights: Weights, _bits: int) -> Stage:
    weight, bias, edge = weights["conv.weight"], weights["conv.bias"], (spec.padding, spec.padding)
    activation = Activation.of(_SWISH if spec.activation == "swish" else _TANH, 1, spec.clamp)
    if spec.stride == 1 and min(spec.size, spec.insize) < _NARROW:
        return partial(map, lambda x: _narrow(_padded(x.T, (0, 0), edge), weight, bias, activation).T)
    # It is a product with rows of [window, channels], which is how its input lies in memory.
    product = Dense.of(weight.transpose(0, 2, 1).reshape(spec.size, -1), bias, 16)
    return partial(map, lambda x: product.apply(_padded(x, edge, (0, 0)), activation, spec.winlen, spec.stride))


def linear(spec: Layer, weights: Weights, _bits: int) -> Stage:
    """Also upsamples, where the weights have outputs for several steps."""
    product = Dense.of(weights["linear.weight"], weights.get("linear.bias"), 16)
    return partial(map, lambda x: product.apply(x).reshape(-1, spec.size))


def head(spec: Head, weights: Weights, bits: int) -> Stage:
    product = Dense.of(weights["linear.weight"], weights.get("linear.bias"), bits)
    return partial(map, partial(product.apply, activation=Activation.of(_TANH * spec.tanh, spec.scale, spec.clamp)))


def _padded(x: Floats, rows: tuple[int, int], columns: tuple[int, int]) -> Floats:
    padded = np.zeros((len(x) + sum(rows), x.shape[1] + sum(columns)), F)
    padded[rows[0] : rows[0] + len(x), columns[0] : columns[0] + x.shape[1]] = x
    return padded


@kernel(inline="always")
def _activate(values: Floats, activation: Activation, out: Floats) -> None:
    function, gain, low, high = activation
    if function == _SWISH:
        for i in range(len(out)):
            out[i] = min(max(values[i] * sigmoid(values[i]) * gain, low), high)
    elif function == _TANH:
        for i in range(len(out)):
            out[i] = min(max(tanh(values[i]) * gain, low), high)
    else:
        for i in range(len(out)):
            out[i] = min(max(values[i] * gain, low), high)


@kernel
def _narrow(x: Floats, weight: Floats, bias: Floats, activation: Activation) -> Floats:
    """A convolution of [channels, time] in float32: with so few channels the vectors run along time."""
    outputs, inputs, window = weight.shape
    out, total = np.empty((outputs, x.shape[1] - window + 1), F), np.empty(512, F)
    for start in range(0, out.shape[1], len(total)):
        for output in range(outputs):
            target = out[output, start : start + len(total)]
            total[:] = bias[output]
            for channel in range(inputs):
                for offset in range(window):
                    factor, source = weight[output, channel, offset], x[channel, start + offset :]
                    for i in range(len(target)):
                        total[i] += factor * source[i]
            _activate(total, activation, target)
    return out


@kernel
def _dense(x: Floats, size: int, stride: int, dense: Dense, activation: Activation, out: Floats) -> None:
    inputs, units, sums = buffers(ROWS_AT_ONCE, dense.matrix)
    for start in range(0, len(out), ROWS_AT_ONCE):
        rows = min(ROWS_AT_ONCE, len(out) - start)
        quantise(x, start * stride, stride, size, rows, dense.matrix.bits, inputs, units)
        multiply(inputs, units, dense.matrix, dense.bias, sums)
        for row in range(rows):
            _activate(sums[row], activation, out[start + row])
