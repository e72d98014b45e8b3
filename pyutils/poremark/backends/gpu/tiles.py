"""What all the kernels that multiply matrices share: a tile of the product, its sum, and functions to apply to it."""

from typing import NamedTuple

import triton
import triton.language as tl

# Triton's interpreter has no instructions of a card's own.
ON_CARD = tl.constexpr(not triton.knobs.runtime.interpret)


class Tile(NamedTuple):
    """One program's share: `rows` by `units` of the result, from `depth` half-precision inputs at a time."""

    rows: int
    units: int
    depth: int
    warps: int
    stages: int = 3
    registers: int | None = None
    """The most for each thread, so that several programs fit on one multiprocessor."""

    def options(self, inputs: int, itemsize: int = 2) -> dict[str, int | None]:
        """The kernel's arguments, for sums over so many inputs of so many bytes."""
        depth = min(2 * self.depth // itemsize, max(triton.next_power_of_2(inputs), 32 // min(itemsize, 2)))
        sizes = {"ROWS": self.rows, "UNITS": self.units, "DEPTH": depth}
        return sizes | {"num_warps": self.warps, "num_stages": self.stages, "maxnreg": self.registers}


@triton.jit
def add_product(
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
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=total.dtype)
    return total


@triton.jit
def tanh(x: tl.tensor, EXACT: tl.constexpr = False) -> tl.tensor:
    """The card's own instruction is as exact as half precision, and several times faster."""
    if ON_CARD and not EXACT:
        return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)
    else:  # noqa: RET505 (Triton compiles only the branch that it takes)
        return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def sigmoid(x: tl.tensor, EXACT: tl.constexpr = False) -> tl.tensor:
    return tl.sigmoid(x) if EXACT else 0.5 * tanh(0.5 * x) + 0.5
