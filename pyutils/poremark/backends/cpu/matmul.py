"""Matrix products in 16-bit or 8-bit integers, with a scale for each row of the inputs and of the weights.

Scales are chosen so that no sum can overflow, whatever the input. The sums are therefore exact: a row's result does
not depend on the batch around it, the number of threads, or whether the processor has VNNI.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.backends.activations import F
from poremark.backends.cpu.processor import this_processor
from poremark.backends.cpu.tiles import BLOCK_LINES, COLUMNS, ROWS, int8_tile, int16_tile, sum_of_squares
from poremark.support.kernels import kernel

Floats = NDArray[np.float32]
Words = NDArray[np.int32]

_RANGE_16 = 8192
_BLOCK = 4 * BLOCK_LINES
# Each half of a word sums half of a block's products, and by Cauchy and Schwarz that sum is at most the norm of those
# weights times the norm of the block's inputs. With what rounding can add to each, these two keep it under 2 ** 15.
_WEIGHT_NORM, _INPUT_NORM = 150, 212
_TINY = F(1e-20)


class Matrix(NamedTuple):
    """Weights as the tiles read them: [outputs / COLUMNS, lines, COLUMNS] words, in units of each output's `scale`."""

    panels: Words
    scale: Floats
    words: int
    """In a row of inputs."""
    bits: int


def pack(weight: Floats, bits: int) -> Matrix:
    """From [outputs, inputs]."""
    weight = np.ascontiguousarray(weight)
    return _pack_8(weight, this_processor().vnni) if bits == 8 else _pack_16(weight)


@kernel(inline="always")
def buffers(rows: int, matrix: Matrix) -> tuple[Words, Floats, Floats]:
    """The inputs, units and outputs of `multiply`, for at least so many rows."""
    rows += -rows % ROWS
    return aligned(rows, matrix.words), np.zeros(rows, F), aligned(rows, len(matrix.scale)).view(F)


@kernel
def aligned(rows: int, columns: int) -> Words:
    """Zeros that start a cache line, since a vector that straddles two takes twice as long to load."""
    space = np.zeros(rows * columns + 16, np.int32)
    first = -np.intp(space.ctypes.data) % 64 // 4
    return space[first : first + rows * columns].reshape(rows, columns)


@kernel
def multiply(inputs: Words, units: Floats, matrix: Matrix, base: Floats, out: Floats) -> None:
    """`out = base + inputs @ weights.T`. `base` is `out` itself, or one row of biases as wide as it."""
    panels, left_stride, out_stride = matrix.panels, inputs.strides[0], out.strides[0]
    base_stride = base.strides[0] if len(base) > 1 else 0
    for panel in range(len(panels)):
        right, column = address(panels) + panel * panels.strides[0], 4 * COLUMNS * panel
        for row in range(0, len(inputs), ROWS):
            operands = address(inputs) + row * left_stride, left_stride, right, matrix.words
            scales = address(units) + 4 * row, address(matrix.scale) + column
            start = address(base) + row * base_stride + column, base_stride
            target = address(out) + row * out_stride + column, out_stride
            if matrix.bits == 8:
                int8_tile(*(operands + scales + start + target))
            else:
                int16_tile(*(operands + scales + start + target))


@kernel(inline="always")
def address(array: NDArray) -> np.intp:
    return np.intp(array.ctypes.data)


@kernel
def quantise(
    values: Floats, first: int, stride: int, size: int, rows: int, bits: int, out: Words, units: Floats
) -> None:
    """Round `rows` runs of `size` values, `stride` apart, each as finely as is safe, and note the size of its unit."""
    as_bytes, as_halves = out.view(np.uint8), out.view(np.int16)
    for row in range(rows):
        run = values[first + row * stride :][:size]
        if bits == 8:
            units[row] = max(_largest(run) / F(127), _largest_block_norm(run) / F(_INPUT_NORM))
        else:
            units[row] = _largest(run) / F(_RANGE_16)
    for row in range(rows):
        run, factor = values[first + row * stride :][:size], F(1) / units[row]
        if bits == 8:
            for i in range(size):
                as_bytes[row, i] = np.int32(run[i] * factor + F(128.5))
        else:
            for i in range(size):
                as_halves[row, i] = np.int32(np.rint(run[i] * factor))


@kernel(inline="always")
def _largest(values: Floats) -> F:
    """Compared as integers, magnitudes keep their order and the loop vectorises."""
    largest = np.int32(0)
    for i in range(len(values)):
        largest = max(largest, np.int32(F(values[i]).view(np.int32) & 0x7FFFFFFF))
    return max(np.int32(largest).view(F), _TINY)


@kernel(inline="always")
def _largest_block_norm(values: Floats) -> F:
    whole, largest = len(values) // _BLOCK, F(0)
    for i in range(whole * _BLOCK, len(values)):
        largest += values[i] * values[i]
    for block in range(whole):
        largest = max(largest, sum_of_squares(address(values) + 4 * _BLOCK * block))
    return np.sqrt(largest)


@kernel
def _pack_16(weight: Floats) -> Matrix:
    outputs, inputs = weight.shape
    words = (inputs + 1) // 2
    panels, scale, rounded = *_empty_panels(outputs, words), np.zeros(2 * words, np.int16)
    for output in range(outputs):
        row, total = weight[output], F(0)
        for i in range(inputs):
            total += abs(row[i])
        scale[output] = _unit_16(_largest(row), total, inputs)
        for i in range(inputs):
            rounded[i] = np.int32(np.rint(row[i] / scale[output]))
        panels[output // COLUMNS, :, output % COLUMNS] = rounded.view(np.int32)
    return Matrix(panels, scale, words, 16)


@kernel
def pack_columns(values: Floats) -> Matrix:
    """What `pack(values.T, 16)` gives, without the transposing, which takes longer than a narrow product."""
    inputs, outputs = values.shape
    words = (inputs + 1) // 2
    panels, scale = _empty_panels(outputs, words)
    largest, total = np.zeros(outputs, F), np.zeros(outputs, F)
    factor, nothing = np.zeros(outputs, F), np.zeros(outputs, F)
    for number in range(inputs):
        row = values[number]
        for i in range(outputs):
            largest[i], total[i] = max(largest[i], abs(row[i])), total[i] + abs(row[i])
    for i in range(outputs):
        scale[i] = _unit_16(max(largest[i], _TINY), total[i], inputs)
        factor[i] = F(1) / scale[i]
    rounded = np.zeros(len(scale), np.int32)
    for line in range(words):
        first, second = values[2 * line], values[2 * line + 1] if 2 * line + 1 < inputs else nothing
        for i in range(outputs):
            low, high = np.int32(np.rint(first[i] * factor[i])), np.int32(np.rint(second[i] * factor[i]))
            rounded[i] = (low & 0xFFFF) | (high << 16)
        for panel in range(len(panels)):
            for column in range(COLUMNS):
                panels[panel, line, column] = rounded[np.uintp(panel * COLUMNS + column)]
    return Matrix(panels, scale, words, 16)


@kernel(inline="always")
def _unit_16(largest: F, total: F, inputs: int) -> F:
    """From the largest and the sum of an output's absolute weights."""
    return max(largest / F(32767), total / F(2**31 // _RANGE_16 - inputs))


@kernel
def _pack_8(weight: Floats, vnni: bool) -> Matrix:
    outputs, inputs = weight.shape
    blocks = -(-inputs // _BLOCK)
    words = blocks * BLOCK_LINES
    panels, scale = _empty_panels(outputs, words + (1 if vnni else blocks))
    row, rounded = np.zeros(4 * words, F), np.zeros(4 * words, np.int8)
    lines = rounded.view(np.int32)
    for output in range(outputs):
        for i in range(inputs):
            row[i] = weight[output, i]
        scale[output] = unit = _weight_unit(row)
        for i in range(inputs):
            rounded[i] = np.int32(np.rint(row[i] / unit))
        column = panels[output // COLUMNS, :, output % COLUMNS]
        if vnni:
            column[0], column[1:] = -128 * rounded.sum(), lines
            continue
        for block in range(blocks):
            low, high = 0, 0
            for line in range(block * BLOCK_LINES, (block + 1) * BLOCK_LINES):
                low += rounded[4 * line] + rounded[4 * line + 1]
                high += rounded[4 * line + 2] + rounded[4 * line + 3]
                column[line + block + 1] = lines[line]
            column[block * (BLOCK_LINES + 1)] = (-128 * low & 0xFFFF) | (-128 * high << 16)
    return Matrix(panels, scale, words, 8)


@kernel(inline="always")
def _weight_unit(row: Floats) -> F:
    """AVX2 also saturates on each two products, so neighbours may add up to 128 at most, rounding included."""
    pair, norm = F(0), F(0)
    for first in range(0, len(row), _BLOCK):
        low, high = F(0), F(0)
        for i in range(first, first + _BLOCK, 4):
            a, b, c, d = row[np.uintp(i)], row[np.uintp(i + 1)], row[np.uintp(i + 2)], row[np.uintp(i + 3)]
            low, high, pair = low + a * a + b * b, high + c * c + d * d, max(pair, max(abs(a + b), abs(c + d)))
        norm = max(norm, max(low, high))
    return max(max(_largest(row), pair) / F(127), np.sqrt(norm) / F(_WEIGHT_NORM))


@kernel(inline="always")
def _empty_panels(outputs: int, lines: int) -> tuple[Words, Floats]:
    count = -(-outputs // COLUMNS)
    return aligned(count * lines, COLUMNS).reshape(count, lines, COLUMNS), np.zeros(count * COLUMNS, F)
