"""LSTMs that call in 8 bits, which a card multiplies twice as fast as half precision.

Inputs and states lie between -1 and 1, and are kept as multiples of 1/127. The weights have a scale for each gate of
each unit. Sums are exact, and the gates and the cell are float32.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from poremark.backends.gpu.lstm import step_launch
from poremark.backends.gpu.lstm_steps import advance_cell, gate_columns, is_step, tile_of
from poremark.backends.gpu.replay import let_next_step_start, run_steps, tensor_at, wait_for_last_step
from poremark.backends.gpu.tiles import Tile, add_product
from poremark.backends.torch_layers import Network
from poremark.model.architecture import Architecture
from poremark.model.layers import Lstm

TILES = (Tile(128, 32, 64, 8, 3, 128), Tile(64, 32, 64, 4), Tile(64, 16, 64, 4), Tile(16, 16, 64, 4))
_LEVELS = tl.constexpr(127)
# Adding this leaves the nearest whole number in a float's lowest bits, which is faster than converting.
_ROUNDER = tl.constexpr(1.5 * 2**23)
_ROUNDED_TOGETHER = 1024


def use_bytes(network: Network, architecture: Architecture, places: list[int]) -> None:
    """Swap the LSTMs at these places in the list of layers. Bytes pass straight from one of them to the next."""
    names = list(architecture.named_layers())
    for place in places:
        spec, plain = architecture.layers[place], network.get_submodule(f"{names[place]}.rnn")
        assert isinstance(spec, Lstm)
        network.set_submodule(names[place], ByteLstm(spec, plain, gives_bytes=place + 1 in places))


class ByteLstm(nn.Module):
    def __init__(self, spec: Lstm, plain: nn.Module, gives_bytes: bool) -> None:
        super().__init__()
        self._spec, self._gives_bytes = spec, gives_bytes
        rnn = {name: values.detach().float() for name, values in plain.named_parameters()}
        matrices = rnn["weight_ih_l0"], rnn["weight_hh_l0"]
        unit = torch.cat(matrices, 1).abs().amax(1).clamp(min=1e-20) / _LEVELS.value
        rounded = [(matrix / unit[:, None]).round().to(torch.int8) for matrix in matrices]
        self._weights = [*rounded, unit / _LEVELS.value, rnn["bias_ih_l0"] + rnn["bias_hh_l0"]]

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        x = x if x.dtype == torch.int8 else _as_bytes(x)
        (length, batch, inputs), direction = x.shape, -1 if self._spec.reverse else 1
        states = x.new_empty(length, batch, self._spec.size)
        cell = torch.empty_like(states[0], dtype=torch.float32)
        outputs = states if self._gives_bytes else torch.empty_like(states, dtype=torch.float16)
        constants = {"direction": direction, "length": length, "INPUTS": inputs, "GIVES_BYTES": self._gives_bytes}
        launch = step_launch(_byte_step, TILES, states, inputs, **constants)
        run_steps([launch], range(length)[::direction], [x, states, cell, outputs, *self._weights])
        return outputs.transpose(0, 1)


def _as_bytes(x: Tensor) -> Tensor:
    x = x if x.stride(2) == 1 else x.contiguous()
    rounded, (length, batch, width) = x.new_empty(x.shape, dtype=torch.int8), x.shape
    with torch.cuda.device_of(x):
        grid = triton.cdiv(batch * width, _ROUNDED_TOGETHER), length
        _round_inputs[grid](x, *x.stride()[:2], rounded, batch, width, _ROUNDED_TOGETHER)
    return rounded


@triton.jit(do_not_specialize=["batch"])
def _round_inputs(
    x: tl.tensor,
    step_stride: tl.int64,
    chunk_stride: tl.int64,
    rounded: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    TOGETHER: tl.constexpr,
) -> None:
    index, t = tl.program_id(0) * TOGETHER + tl.arange(0, TOGETHER), tl.program_id(1).to(tl.int64)
    inside = index < batch * WIDTH
    values = tl.load(x + t * step_stride + (index // WIDTH).to(tl.int64) * chunk_stride + index % WIDTH, inside)
    tl.store(rounded + t * batch * WIDTH + index, _round(values.to(tl.float32)), inside)


@triton.jit(do_not_specialize=["t", "direction", "length", "batch"])
def _byte_step(
    table: tl.tensor,
    t: tl.tensor,
    direction: tl.tensor,
    length: tl.tensor,
    batch: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
    OVERLAP: tl.constexpr,
    INPUTS: tl.constexpr,
    GIVES_BYTES: tl.constexpr,
) -> None:
    let_next_step_start(OVERLAP)
    x, states = tensor_at(table, 0, tl.int8), tensor_at(table, 1, tl.int8)
    running_cell, outputs = tensor_at(table, 2, tl.float32), tensor_at(table, 3, tl.float16)
    input_weights, state_weights = tensor_at(table, 4, tl.int8), tensor_at(table, 5, tl.int8)
    scales, biases = tensor_at(table, 6, tl.float32), tensor_at(table, 7, tl.float32)
    rows, units, in_batch, inside = tile_of(batch, WIDTH, ROWS, UNITS)
    columns, in_layer = gate_columns(WIDTH, UNITS)
    now, before = t.to(tl.int64) * batch, (t - direction).to(tl.int64) * batch
    has_before = is_step(t - direction, length, ROWS)

    total = tl.zeros((ROWS, 4 * UNITS), tl.int32)
    total = add_product(total, x + now * INPUTS, rows, in_batch, input_weights, columns, in_layer, INPUTS, DEPTH)
    wait_for_last_step(OVERLAP)
    places, old_states = rows * WIDTH + units, states + before * WIDTH
    old_cell = tl.load(running_cell + places, inside & has_before, 0)
    total = add_product(total, old_states, rows, in_batch & has_before, state_weights, columns, in_layer, WIDTH, DEPTH)

    sums = total.to(tl.float32) * tl.load(scales + columns, in_layer, 0) + tl.load(biases + columns, in_layer, 0)
    cell, output = advance_cell(sums, old_cell, HARD=False, EXACT=False)
    tl.debug_barrier()
    tl.store(running_cell + places, cell, inside)
    tl.store(states + now * WIDTH + places, _round(output), inside)
    if not GIVES_BYTES:
        tl.store(outputs + now * WIDTH + places, output.to(tl.float16), inside)


@triton.jit
def _round(values: tl.tensor) -> tl.tensor:
    return (values * _LEVELS + _ROUNDER).to(tl.int32, bitcast=True).to(tl.int8)
