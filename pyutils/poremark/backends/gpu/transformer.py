"""The transformer's layers, compiled, with attention that skips the blocks outside its window."""

from functools import lru_cache, partial

import torch
from torch import Tensor, nn
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

from poremark.model.layers import TransformerLayer

_HEAD_SIZES = (16, 32, 64, 128)


def suits(layer: nn.Module) -> bool:
    """Whether this is a stack of transformer layers that FlexAttention has kernels for."""
    first = next(layer.children(), None)
    return (
        isinstance(first, TransformerLayer) and first.self_attn.spec.width // first.self_attn.spec.heads in _HEAD_SIZES
    )


def encode(stack: nn.Module, x: Tensor) -> Tensor:
    """What `stack(x)` gives."""
    x = x.contiguous()
    for layer in stack.children():
        assert isinstance(layer, TransformerLayer)
        x = _compiled(layer, x, _window(*layer.self_attn.spec.window, x.shape[1], x.device))
    return x


# The layers differ only in their weights, so all share one compilation.
@torch.compile
def _compiled(layer: TransformerLayer, x: Tensor, window: BlockMask) -> Tensor:
    return layer(x, partial(flex_attention, block_mask=window))


@lru_cache
def _window(before: int, after: int, steps: int, device: torch.device) -> BlockMask:
    def visible(_chunk: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key >= query - before) & (key <= query + after)

    # Training may come to use a mask that basecalling made.
    with torch.inference_mode(False):
        return create_block_mask(visible, None, None, steps, steps, device)
