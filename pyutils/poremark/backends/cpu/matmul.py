"""Matrix products in 16-bit integers.

Processors multiply these twice as fast as float32, like bfloat16, but they keep about four more bits. The sums are
exact, so a row's result does not depend on the batch around it, the number of threads or the processor.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from poremark.support.kernels import kernel

# A tile of sums fills the vector registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
TILE_ROWS = 6
_PANEL = 64
_LANES, _VECTORS = (16, 4) if binding.get_host_cpu_features().get("avx512bw") else (8, 2)
INPUT_RANGE = 8192


class PackedMatrix(NamedTuple):
    """`panels[p, k, c, j]` is the weight from input `2k + j` to output `64p + c`, in units of that output's `scale`."""

    panels: NDArray[np.int16]
    scale: NDArray[np.float32]


def pack(weight: NDArray[np.float32]) -> PackedMatrix:
    """Quantise [outputs, inputs] as finely as lets no sum overflow 32 bits."""
    outputs, inputs = weight.shape
    weight = np.pad(weight, ((0, -outputs % _PANEL), (0, inputs % 2)))
    magnitude = np.abs(weight)
    scale = np.maximum(magnitude.max(axis=1) / 32767, magnitude.sum(axis=1) / (2**31 // INPUT_RANGE - inputs)) + 1e-30
    panels = np.rint(weight / scale[:, None]).astype(np.int16).reshape(len(weight) // _PANEL, _PANEL, -1, 2)
    return PackedMatrix(np.ascontiguousarray(panels.transpose(0, 2, 1, 3)), scale.astype(np.float32))


@kernel(inline="always")
def buffers(rows: int, matrix: PackedMatrix) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
    """Inputs and sums of the right shapes for `multiply`."""
    rows += -rows % TILE_ROWS
    return np.zeros((rows, 2 * matrix.panels.shape[1]), np.int16), np.empty((rows, len(matrix.scale)), np.int32)


@kernel(inline="always")
def quantise(values: NDArray[np.float32], out: NDArray[np.int16]) -> np.float32:
    """Spread one row over the whole input range, and give the size of a unit."""
    # Compared as integers, magnitudes keep their order and the loop vectorises.
    bits, largest = values.view(np.int32), np.int32(1 << 23)
    for i in range(len(values)):
        largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
    unit = max(np.int32(largest).view(np.float32) / np.float32(INPUT_RANGE), np.float32(1e-12))
    factor = np.float32(1) / unit
    for i in range(len(values)):
        out[i] = np.int32(np.rint(values[i] * factor))
    return unit


@kernel
def multiply(inputs: NDArray[np.int16], matrix: PackedMatrix, sums: NDArray[np.int32]) -> None:
    for panel in range(len(matrix.panels)):
        for row in range(0, len(inputs), TILE_ROWS):
            for column in range(0, _PANEL, _LANES * _VECTORS):
                _multiply_tile(inputs, matrix.panels, sums, row, panel, column)


@intrinsic
def _multiply_tile(_typing: Any, inputs: Any, panels: Any, sums: Any, *_position: Any) -> Any:
    """Written in LLVM's portable vector operations, which it turns into `vpdpwssd` or `vpmaddwd` on x86."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        row, panel, column = cgutils.unpack_tuple(builder, arguments[3])
        pairs, outputs = builder.extract_value(right.shape, 1), builder.extract_value(out.shape, 1)
        int32, index = ir.IntType(32), pairs.type
        lanes, halves, wide = (
            ir.VectorType(int32, _LANES),
            ir.VectorType(ir.IntType(16), 2 * _LANES),
            ir.VectorType(int32, 2 * _LANES),
        )

        def address(array: Any, major: Any, width: Any, minor: Any, kind: Any) -> Any:
            """Counts in 32-bit elements, each of which is a pair of inputs, a pair of weights or one sum."""
            base = builder.bitcast(array.data, int32.as_pointer())
            return builder.bitcast(
                builder.gep(base, [builder.add(builder.mul(major, width), minor)]), kind.as_pointer()
            )

        def pick(vector: Any, places: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.Constant(lanes, list(places)))

        rows = [builder.add(row, index(r)) for r in range(TILE_ROWS)]
        columns = [builder.add(column, index(v * _LANES)) for v in range(_VECTORS)]
        totals = [[cgutils.alloca_once_value(builder, lanes(None)) for _ in columns] for _ in rows]
        with cgutils.for_range(builder, pairs) as loop:
            line = builder.add(builder.mul(panel, pairs), loop.index)
            weights = [builder.load(address(right, line, index(_PANEL), c, halves), align=2) for c in columns]
            for r, row_totals in zip(rows, totals, strict=True):
                pair = builder.load(address(left, r, pairs, loop.index, int32), align=2)
                spread = builder.bitcast(
                    pick(builder.insert_element(lanes(None), pair, int32(0)), [0] * _LANES), halves
                )
                for weight, total in zip(weights, row_totals, strict=True):
                    products = builder.mul(builder.sext(spread, wide), builder.sext(weight, wide))
                    paired = builder.add(
                        pick(products, range(0, 2 * _LANES, 2)), pick(products, range(1, 2 * _LANES, 2))
                    )
                    builder.store(builder.add(builder.load(total), paired), total)
        for r, row_totals in zip(rows, totals, strict=True):
            for c, total in zip(columns, row_totals, strict=True):
                place = builder.add(builder.mul(panel, index(_PANEL)), c)
                builder.store(builder.load(total), address(out, r, outputs, place, lanes), align=4)

    return types.void(inputs, panels, sums, types.StarArgTuple([types.intp] * 3)), generate
