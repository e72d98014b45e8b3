"""The transformer's layers for calling, in kernels that each pass over the activations once."""

import math
from functools import lru_cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from poremark.backends import torch_layers
from poremark.backends.gpu.tiles import Tile, add_product, sigmoid
from poremark.model import layers

# Here a unit is a pair of columns.
PAIR_TILE = Tile(128, 64, 64, 8, 3, 128)
# So many queries, and so many keys at a time.
ATTENTION_TILE = Tile(64, 64, 0, 4, 2)
_NORMALISED_TOGETHER = 4
_HIDDEN = tl.constexpr(-1e30)


class Transformer(torch_layers.Transformer):
    def forward(self, x: Tensor, attend: torch_layers.Attend | None = None) -> Tensor:
        spec, x = self.spec, x.contiguous()
        half = spec.size // spec.heads // 2
        with torch.cuda.device_of(x):
            turns = _turns(x.shape[1], half, spec.rotary_base, x.device)
            attended = _attend(_paired_product(x, self.self_attn.Wqkv.weight, half, turns), spec)
            x = _add_and_normalise(self.self_attn.out_proj(attended), x, self.norm1.weight, spec)
            gated = _paired_product(x, self.ff.fc1.weight, spec.feedforward, None)
            return _add_and_normalise(self.ff.fc2(gated), x, self.norm2.weight, spec)


MODULES: torch_layers.Modules = {layers.Transformer: Transformer}


@lru_cache
def _turns(steps: int, half: int, base: float, device: torch.device) -> Tensor:
    """[steps, 2, half]: the cosines and sines of the rotary positions."""
    angles = torch_layers.rotary_angles(steps, half, base, device)
    return torch.stack([angles.cos(), angles.sin()], 1).half()


def _paired_product(x: Tensor, weights: Tensor, distance: int, turns: Tensor | None) -> Tensor:
    """`x @ weights.T`, whose columns so far apart are pairs. A pair is turned by `turns`, or else its second gates
    its first. The last third of the turned columns are attention's values, and stay as they are."""
    (batch, steps, inputs), pairs = x.shape, len(weights) // 2
    out = x.new_empty(batch, steps, pairs if turns is None else 2 * pairs)
    programs = triton.cdiv(pairs, PAIR_TILE.units) * triton.cdiv(batch * steps, PAIR_TILE.rows)
    _paired_tile[(programs,)](
        x, weights, turns, out, batch * steps, steps, inputs, pairs, distance, **PAIR_TILE.options(inputs)
    )
    return out


def _attend(queries_keys_values: Tensor, spec: layers.Transformer) -> Tensor:
    (batch, steps, _), tile, size = queries_keys_values.shape, ATTENTION_TILE, spec.size // spec.heads
    out = queries_keys_values.new_empty(batch, steps, spec.size)
    shape = spec.heads, size, math.log2(math.e) / math.sqrt(size), *spec.window, tile.rows, tile.units
    _attention_tile[(triton.cdiv(steps, tile.rows), spec.heads, batch)](
        queries_keys_values, out, steps, *shape, num_warps=tile.warps, num_stages=tile.stages
    )
    return out


def _add_and_normalise(change: Tensor, x: Tensor, weights: Tensor, spec: layers.Transformer) -> Tensor:
    """The result takes the place of `change`."""
    rows, lanes = x.numel() // spec.size, triton.next_power_of_2(spec.size)
    _normalise_rows[(triton.cdiv(rows, _NORMALISED_TOGETHER),)](
        change, x, weights, rows, spec.alpha, spec.norm_epsilon, spec.size, _NORMALISED_TOGETHER, lanes
    )
    return change


@triton.jit(do_not_specialize=["count", "steps"])
def _paired_tile(
    x: tl.tensor,
    weights: tl.tensor,
    turns: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    steps: tl.tensor,
    INPUTS: tl.constexpr,
    PAIRS: tl.constexpr,
    DISTANCE: tl.constexpr,
    ROWS: tl.constexpr,
    UNITS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    across = (PAIRS + UNITS - 1) // UNITS
    first_row, first_pair = tl.program_id(0) // across * ROWS, tl.program_id(0) % across * UNITS
    rows, index = tl.arange(0, ROWS)[:, None], tl.arange(0, 2 * UNITS)[None, :]
    has_row, both = first_row + rows < count, first_pair + index % UNITS
    columns = _first_column(both, DISTANCE) + index // UNITS * DISTANCE
    x, total = x + first_row.to(tl.int64) * INPUTS, tl.zeros((ROWS, 2 * UNITS), tl.float32)
    total = add_product(total, x, rows, has_row, weights, columns, both < PAIRS, INPUTS, DEPTH)

    first, second = tl.split(tl.permute(tl.reshape(total, (ROWS, 2, UNITS)), (0, 2, 1)))
    pairs = first_pair + tl.arange(0, UNITS)[None, :]
    inside = has_row & (pairs < PAIRS)
    if turns is None:
        out += first_row.to(tl.int64) * PAIRS + rows * PAIRS + pairs
        tl.store(out, (first * second * sigmoid(second)).to(tl.float16), inside)
    else:
        turns += (first_row + rows) % steps * (2 * DISTANCE) + pairs % DISTANCE
        is_turned = pairs < PAIRS // 3 * 2
        cos, sin = tl.load(turns, is_turned, 1).to(tl.float32), tl.load(turns + DISTANCE, is_turned, 0).to(tl.float32)
        out += first_row.to(tl.int64) * (2 * PAIRS) + rows * (2 * PAIRS) + _first_column(pairs, DISTANCE)
        tl.store(out, (first * cos - second * sin).to(tl.float16), inside)
        tl.store(out + DISTANCE, (first * sin + second * cos).to(tl.float16), inside)


@triton.jit
def _first_column(pairs: tl.tensor, DISTANCE: tl.constexpr) -> tl.tensor:
    return pairs // DISTANCE * (2 * DISTANCE) + pairs % DISTANCE


@triton.jit(do_not_specialize=["steps"])
def _attention_tile(
    source: tl.tensor,
    out: tl.tensor,
    steps: tl.tensor,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    SCALE: tl.constexpr,
    BEFORE: tl.constexpr,
    AFTER: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """The softmax is built up over blocks of keys, in powers of 2. Only blocks that reach the window are read."""
    width: tl.constexpr = HEADS * SIZE
    first, chunk = tl.program_id(0) * QUERIES, tl.program_id(2).to(tl.int64) * steps
    features, at = tl.program_id(1) * SIZE + tl.arange(0, SIZE)[None, :], first + tl.arange(0, QUERIES)[:, None]
    source += chunk * (3 * width) + features
    queries = tl.load(source + at * (3 * width), at < steps, 0)
    largest, total = tl.full((QUERIES,), _HIDDEN, tl.float32), tl.zeros((QUERIES,), tl.float32)
    mixed = tl.zeros((QUERIES, SIZE), tl.float32)
    for offset in range(-BEFORE, QUERIES + AFTER, KEYS):
        keys = first + offset + tl.arange(0, KEYS)
        rows, exists = source + keys[:, None] * (3 * width), (keys[:, None] >= 0) & (keys[:, None] < steps)
        visible = (keys[None, :] >= tl.maximum(at - BEFORE, 0)) & (keys[None, :] < tl.minimum(at + AFTER + 1, steps))
        scores = tl.where(visible, tl.dot(queries, tl.trans(tl.load(rows + width, exists, 0))) * SCALE, _HIDDEN)
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - new_largest[:, None]), tl.exp2(largest - new_largest)
        mixed = tl.dot(weights.to(tl.float16), tl.load(rows + 2 * width, exists, 0), mixed * fading[:, None])
        largest, total = new_largest, total * fading + tl.sum(weights, 1)
    tl.store(out + (chunk + at) * width + features, (mixed / total[:, None]).to(tl.float16), at < steps)


@triton.jit(do_not_specialize=["count"])
def _normalise_rows(
    change: tl.tensor,
    x: tl.tensor,
    weights: tl.tensor,
    count: tl.tensor,
    ALPHA: tl.constexpr,
    EPSILON: tl.constexpr,
    SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    rows, features = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, LANES)[None, :]
    places, inside = rows * SIZE + features, (rows < count) & (features < SIZE)
    total = tl.load(change + places, inside, 0).to(tl.float32) + ALPHA * tl.load(x + places, inside, 0).to(tl.float32)
    total *= tl.rsqrt(tl.sum(total * total, 1, keep_dims=True) / SIZE + EPSILON)
    tl.store(change + places, (total * tl.load(weights + features, features < SIZE, 0)).to(tl.float16), inside)
