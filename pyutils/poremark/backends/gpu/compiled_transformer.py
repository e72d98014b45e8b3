"""The transformer's layers for training, compiled, with attention that skips the blocks outside its window."""

from functools import lru_cache, partial

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

from poremark.backends import torch_layers
from poremark.model import layers


class CompiledTransformer(torch_layers.Transformer):
    def forward(self, x: Tensor, attend: torch_layers.Attend | None = None) -> Tensor:
        return _compiled(self, x.contiguous(), _window(*self.spec.window, x.shape[1], x.device))


MODULES: torch_layers.Modules = {layers.Transformer: CompiledTransformer}


# The layers differ only in their weights, so all share one compilation.
@torch.compile
def _compiled(layer: torch_layers.Transformer, x: Tensor, window: BlockMask) -> Tensor:
    return torch_layers.Transformer.forward(layer, x, partial(flex_attention, block_mask=window))


@lru_cache
def _window(before: int, after: int, steps: int, device: torch.device) -> BlockMask:
    def visible(_chunk: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key >= query - before) & (key <= query + after)

    return create_block_mask(visible, None, None, steps, steps, device)
