"""The transformer's layer. Its four weight matrices are in integers, and attention itself is in float32."""

from functools import lru_cache, partial

import numpy as np

from poremark.backends.activations import F, exp, sigmoid
from poremark.backends.cpu.dense import ROWS_AT_ONCE, Dense, Stage
from poremark.backends.cpu.matmul import Floats, address, aligned, buffers, multiply, quantise
from poremark.backends.cpu.tiles import COLUMNS, ROWS, float32_tile
from poremark.model.layers import Transformer
from poremark.model.model import Weights
from poremark.support.kernels import kernel

_EPSILON = F(Transformer.norm_epsilon)
_NEGLIGIBLE = F(-60)


def transformer(spec: Transformer, weights: Weights, bits: int) -> Stage:
    names = "self_attn.Wqkv", "self_attn.out_proj", "ff.fc1", "ff.fc2"
    qkv, project, widen, narrow = (
        Dense.of(weights[f"{name}.weight"], weights.get(f"{name}.bias"), bits) for name in names
    )
    norms = weights["norm1.weight"], weights["norm2.weight"]
    # Tiles take these by address, which would not keep arrays made inside the kernel from being freed.
    constants = np.array([[(spec.size // spec.heads) ** -0.5], [1], [0]], F).repeat(COLUMNS, 1)

    def layer(x: Floats) -> Floats:
        x, turns = np.ascontiguousarray(x), _turns(len(x), spec.size // spec.heads // 2, spec.rotary_base)
        attended = _attend(qkv.apply(x), spec.heads, *spec.window, *turns, constants)
        _after_attention(x, attended, project, widen, narrow, *norms, F(spec.alpha))
        return x

    return partial(map, layer)


@lru_cache
def _turns(steps: int, pairs: int, base: float) -> tuple[Floats, Floats]:
    angles = np.arange(steps)[:, None] * base ** (-np.arange(pairs) / pairs)
    return np.cos(angles).astype(F), np.sin(angles).astype(F)


@kernel
def _attend(qkv: Floats, heads: int, before: int, after: int, cos: Floats, sin: Floats, constants: Floats) -> Floats:
    """Each tile of queries meets only the panels of keys that its window touches."""
    steps, width, size = len(qkv), qkv.shape[1] // 3, qkv.shape[1] // 3 // heads
    key_panels, value_panels = -(-steps // COLUMNS), -(-size // COLUMNS)
    queries, key = aligned(steps + ROWS, size).view(F), np.empty(size, F)
    keys = aligned(key_panels * size, COLUMNS).view(F).reshape(key_panels, size, COLUMNS)
    values = aligned(value_panels * steps, COLUMNS).view(F).reshape(value_panels, steps, COLUMNS)
    weights, mixed = aligned(ROWS, key_panels * COLUMNS).view(F), aligned(ROWS, value_panels * COLUMNS).view(F)
    shares, out = np.zeros(ROWS, F), np.empty((steps, width), F)
    sharpness, ones, zeros = address(constants[0]), address(constants[1]), address(constants[2])
    sharpened, normalised = (sharpness, ones, zeros, 0), (address(shares), ones, zeros, 0)
    for head in range(0, width, size):
        for t in range(steps):
            _rotate(qkv[t, head:], cos[t], sin[t], queries[t])
            _rotate(qkv[t, width + head :], cos[t], sin[t], key)
            value, panel, column = qkv[t, 2 * width + head :], t // COLUMNS, t % COLUMNS
            for i in range(size):
                keys[panel, i, column], values[i // COLUMNS, t, i % COLUMNS] = key[i], value[i]
        for start in range(0, steps, ROWS):
            first, stop, rows = max(0, start - before), min(steps, start + ROWS + after), min(ROWS, steps - start)
            for panel in range(first // COLUMNS, -(-stop // COLUMNS)):
                operands = address(queries) + 4 * size * start, 4 * size, address(keys) + panel * keys.strides[0], size
                target = address(weights) + 4 * COLUMNS * panel, weights.strides[0]
                float32_tile(*(operands + sharpened + target))
            for row in range(rows):
                seen = max(0, start + row - before), min(steps, start + row + after + 1)
                weights[row, first : seen[0]], weights[row, seen[1] : stop] = 0, 0
                shares[row] = F(1) / _exponentiate(weights[row, seen[0] : seen[1]])
            for panel in range(value_panels):
                right = address(values) + panel * values.strides[0] + 4 * COLUMNS * first
                operands = address(weights) + 4 * first, weights.strides[0], right, stop - first
                target = address(mixed) + 4 * COLUMNS * panel, mixed.strides[0]
                float32_tile(*(operands + normalised + target))
            for row in range(rows):
                attended = out[start + row, head:]
                for i in range(size):
                    attended[i] = mixed[row, i]
    return out


@kernel(inline="always")
def _rotate(x: Floats, cos: Floats, sin: Floats, out: Floats) -> None:
    second, second_out = x[len(cos) :], out[len(cos) :]
    for i in range(len(cos)):
        out[i], second_out[i] = x[i] * cos[i] - second[i] * sin[i], x[i] * sin[i] + second[i] * cos[i]


@kernel(inline="always")
def _exponentiate(scores: Floats) -> F:
    """Softmax in place, but for the division by the total, which it gives."""
    # With the other bits of a negative number flipped, floats compare as integers do, and the loop vectorises.
    largest, total = np.int32(-(2**31)), F(0)
    for i in range(len(scores)):
        largest = max(largest, _ordered(F(scores[i]).view(np.int32)))
    top = _ordered(np.int32(largest)).view(F)
    for i in range(len(scores)):
        scores[i] = exp(max(scores[i] - top, _NEGLIGIBLE))
        total += scores[i]
    return total


@kernel(inline="always")
def _ordered(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _after_attention(
    x: Floats, attended: Floats, project: Dense, widen: Dense, narrow: Dense, norm1: Floats, norm2: Floats, alpha: F
) -> None:
    """The rest of the layer, in place in `x`, a few rows at a time so that they stay in the cache."""
    width, inner, bits = x.shape[1], widen.outputs // 2, project.matrix.bits
    inputs, units, change = buffers(ROWS_AT_ONCE, project.matrix)
    wide, wide_inputs = buffers(ROWS_AT_ONCE, widen.matrix)[2], buffers(ROWS_AT_ONCE, narrow.matrix)[0]
    gated = np.empty(inner, F)
    for start in range(0, len(x), ROWS_AT_ONCE):
        block = x[start : start + ROWS_AT_ONCE]
        quantise(attended.reshape(-1), start * width, width, width, len(block), bits, inputs, units)
        multiply(inputs, units, project.matrix, project.bias, change)
        _add_and_normalise(block, change, alpha, norm1)
        quantise(x.reshape(-1), start * width, width, width, len(block), bits, inputs, units)
        multiply(inputs, units, widen.matrix, widen.bias, wide)
        for row in range(len(block)):
            _gate(wide[row], gated)
            quantise(gated, 0, 0, inner, 1, bits, wide_inputs[row:], units[row:])
        multiply(wide_inputs, units, narrow.matrix, narrow.bias, change)
        _add_and_normalise(block, change, alpha, norm2)


@kernel
def _gate(wide: Floats, out: Floats) -> None:
    gate = wide[len(out) :]
    for i in range(len(out)):
        out[i] = wide[i] * gate[i] * sigmoid(gate[i])


@kernel
def _add_and_normalise(x: Floats, change: Floats, alpha: F, gain: Floats) -> None:
    for row in range(len(x)):
        total = F(0)
        for i in range(len(gain)):
            x[row, i] = alpha * x[row, i] + change[row, i]
            total += x[row, i] * x[row, i]
        factor = F(1) / np.sqrt(total / F(len(gain)) + _EPSILON)
        for i in range(len(gain)):
            x[row, i] *= factor * gain[i]
