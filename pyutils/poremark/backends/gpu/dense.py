"""Convolutions and the head for calling: one product each, with the bias, activation and clamp in the same pass.

With the features last in memory, a convolution's window is one run of numbers, so it is a row of an ordinary product.
"""

from functools import cached_property

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends import torch_layers
from poremark.backends.gpu.tiles import Tile, sigmoid, tanh
from poremark.model import layers

# The first that is no wider than the layer.
TILES = (Tile(128, 128, 64, 4), Tile(128, 64, 64, 4), Tile(256, 16, 32, 4))


class Convolution(torch_layers.Convolution):
    @cached_property
    def _weights(self) -> Tensor:
        return self.conv.weight.transpose(1, 2).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        spec = self.spec
        return _dense(x.contiguous(), self._weights, self.conv.bias, spec.activation, 1.0, spec.clamp, spec.stride)


class Head(torch_layers.Head):
    def forward(self, x: Tensor) -> Tensor:
        # After LSTMs, time comes first in memory.
        order = (1, 0, 2) if x.stride(1) > x.stride(0) else (0, 1, 2)
        spec, rows = self.spec, x.permute(order).contiguous()
        activation = "tanh" if spec.tanh else ""
        return _dense(rows, self.linear.weight, self.linear.bias, activation, spec.scale, spec.clamp).permute(order)


MODULES: torch_layers.Modules = {layers.Convolution: Convolution, layers.Head: Head}


def _dense(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    activation: str,
    scale: float,
    clamp: layers.Limits | None,
    stride: int = 1,
) -> Tensor:
    """Each row of `weights` covers a window of steps, centred on every `stride`th step of x."""
    (batch, length, features), (size, window) = x.shape, weights.shape
    out = x.new_empty(batch, steps := triton.cdiv(length, stride), size)
    tile = next((tile for tile in TILES if tile.units <= size), TILES[-1])
    programs = triton.cdiv(size, tile.units) * triton.cdiv(batch * steps, tile.rows)
    shape, finish = (features, window, stride, size), (activation, scale, *(clamp or (None, None)))
    with torch.cuda.device_of(x):
        _dense_tile[(programs,)](
            x, weights.contiguous(), bias, out, batch, length, steps, *shape, *finish, **tile.options(window)
        )
    return out


@triton.jit(do_not_specialize=["batch", "length", "steps"])
def _dense_tile(
    x: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    batch: tl.tensor,
    length: tl.tensor,
    steps: tl.tensor,
    FEATURES: tl.constexpr,
    WINDOW: tl.constexpr,
    STRIDE: tl.constexpr,
    SIZE: tl.constexpr,
    ACTIVATION: tl.constexpr,
    SCALE: tl.constexpr,
    LOWEST: tl.constexpr,
    HIGHEST: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    across = (SIZE + UNITS - 1) // UNITS
    rows = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(0) % across * UNITS + tl.arange(0, UNITS)[None, :]
    chunk, first_step = rows // steps, rows % steps * STRIDE - WINDOW // FEATURES // 2
    windows = x + (chunk.to(tl.int64) * length + first_step) * FEATURES
    total = tl.zeros((ROWS, UNITS), tl.float32)
    for start in range(0, WINDOW, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        present = (chunk < batch) & (inner[None, :] < WINDOW)
        if WINDOW > FEATURES:
            place = first_step * FEATURES + inner[None, :]
            present &= (place >= 0) & (place < length * FEATURES)
        right = tl.load(weights + units * WINDOW + inner[:, None], (units < SIZE) & (inner[:, None] < WINDOW), 0)
        total = tl.dot(tl.load(windows + inner[None, :], present, 0), right, total)
    if bias is not None:
        total += tl.load(bias + units, units < SIZE, 0).to(tl.float32)
    if ACTIVATION == "swish":
        total *= sigmoid(total)
    if ACTIVATION == "tanh":
        total = tanh(total)
    total *= SCALE
    if LOWEST is not None:
        total = tl.clamp(total, LOWEST, HIGHEST)
    tl.store(out + rows.to(tl.int64) * SIZE + units, total.to(out.dtype.element_ty), (chunk < batch) & (units < SIZE))
