"""The kernels of `fused_lstm` for a card: one launch for each time step, with a tile that suits the batch.

A factorised layer adds a second launch to each step, which projects the state to its inner width.
"""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends.fused_lstm import Recurrence, fused_modules
from poremark.backends.gpu.cards import card_of
from poremark.backends.gpu.lstm_steps import backward_step, forward_step, project_step
from poremark.backends.gpu.replay import Launch, addressable, run_steps
from poremark.backends.gpu.tiles import Tile

_TYPES = {torch.float16: tl.float16, torch.bfloat16: tl.bfloat16, torch.float32: tl.float32}

# Largest first. Each fits the 99 KiB of shared memory of the smallest Ampere card.
FORWARD_TILES = (Tile(128, 32, 64, 8, 3, 128), Tile(64, 32, 64, 4), Tile(64, 16, 64, 4), Tile(16, 16, 128, 4))
# These steps have few results, each of a long sum.
NARROW_TILES = (Tile(64, 64, 128, 4), Tile(64, 32, 128, 4), Tile(32, 16, 128, 4), Tile(16, 16, 256, 4))
_BUSY_SHARE = 0.7


class TritonKernels:
    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return torch.nn.functional.linear(x, weight, bias)

    def outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        return left.T @ right

    def outputs(self, layer: Recurrence, x: Tensor, input_weights: Tensor, bias: Tensor) -> Tensor:
        """The input's product is part of each step, so no step's gates are ever stored."""
        return _forward(layer, [x, input_weights, bias], training=False)[0]

    def forward(self, layer: Recurrence, gates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Training batches are small, so the steps are bound by latency and should do as little as they can."""
        cells = gates.new_empty(*gates.shape[:2], gates.shape[2] // 4)
        hidden, states = _forward(layer, [gates, cells], training=True)
        return hidden, cells, states

    def backward(self, layer: Recurrence, upstream: Tensor, gates: Tensor, cells: Tensor) -> Tensor:
        # The gradient passes to the step before from the gates, or in a factorised layer from their projection.
        passed_back, weights, projected = gates, addressable(layer.state_weights.T), []
        if layer.projection is not None:
            passed_back = gates.new_empty(*gates.shape[:2], len(layer.projection))
            weights, projected = addressable(layer.projection.T), [gates, weights, passed_back]
        carried, passed = torch.empty_like(cells[0], dtype=torch.float32), passed_back.shape[2]
        tensors = [addressable(upstream), cells, gates, weights, carried, passed_back]
        _run(backward_step, NARROW_TILES, tensors, not layer.reverse, projected, passed, PASSED=passed)
        return passed_back


MODULES = fused_modules(TritonKernels())


def step_launch(kernel: Any, tiles: Sequence[Tile], target: Tensor, inputs: int, **arguments: Any) -> Launch:
    """With the largest tile that still gives most multiprocessors a share of one step of `target`."""
    (_, batch, width), card = target.shape, card_of(target.device)
    grids = {tile: (triton.cdiv(width, tile.units), triton.cdiv(batch, tile.rows)) for tile in tiles}
    enough = _BUSY_SHARE * card.multiprocessors
    tile = next((tile for tile, grid in grids.items() if grid[0] * grid[1] >= enough), tiles[-1])
    arguments |= tile.options(inputs, target.dtype.itemsize) | {"batch": batch, "WIDTH": width}
    arguments |= dict.fromkeys(["OVERLAP", "launch_pdl"], card.overlaps_kernels)
    return Launch(kernel, grids[tile], tuple(arguments.items()))


def _forward(layer: Recurrence, sources: list[Tensor], training: bool) -> tuple[Tensor, Tensor]:
    """The outputs and the states. `sources` are the gates and room for the cells, or the input and its weights."""
    (gate_count, state_size), (length, batch, inputs) = layer.state_weights.shape, sources[0].shape
    hidden = states = sources[0].new_empty(length, batch, gate_count // 4)
    cell, projected = torch.empty_like(hidden[0], dtype=torch.float32), []
    if layer.projection is not None:
        states = hidden.new_empty(length, batch, state_size)
        projected = [hidden, addressable(layer.projection), states]
    tensors = [hidden, cell, states, *map(addressable, (layer.state_weights, *sources))]
    constants = {"INPUTS": inputs, "STATE": state_size, "TRAINING": training}
    _run(forward_step, FORWARD_TILES, tensors, layer.reverse, projected, state_size, **constants)
    return hidden, states


def _run(
    kernel: Any,
    tiles: Sequence[Tile],
    tensors: list[Tensor],
    descending: bool,
    projected: list[Tensor],
    inputs: int,
    **constants: Any,
) -> None:
    """`projected` is empty, or for a factorised layer the source, weights and target of each step's projection."""
    length, direction, kind = len(tensors[0]), -1 if descending else 1, _TYPES[tensors[0].dtype]
    constants |= {"direction": direction, "length": length, "TYPE": kind, "HARD": bool(projected)}
    launches = [step_launch(kernel, tiles, tensors[0], inputs, **constants)]
    if projected:
        size, first = projected[0].shape[2], len(tensors)
        launches.append(
            step_launch(project_step, NARROW_TILES, projected[2], size, TYPE=kind, FIRST=first, INPUTS=size)
        )
    run_steps(launches, range(length)[::direction], tensors + projected)
