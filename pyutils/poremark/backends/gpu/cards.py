"""What the kernels need to know of a card."""

from functools import cache
from typing import NamedTuple

import torch


class Card(NamedTuple):
    capability: tuple[int, int]
    multiprocessors: int

    @property
    def has_fast_products(self) -> bool:
        """Triton leaves the tensor cores of cards before Ampere idle, so cuDNN and cuBLAS do better there."""
        return self.capability >= (8, 0)

    @property
    def overlaps_kernels(self) -> bool:
        """From Hopper on, a kernel can start before the one that it depends on has ended."""
        return self.capability >= (9, 0)


# Triton's interpreter runs every kernel, one program at a time.
_INTERPRETER = Card((8, 0), 1)


@cache
def card_of(device: torch.device) -> Card:
    if device.type != "cuda":
        return _INTERPRETER
    properties = torch.cuda.get_device_properties(device)
    return Card((properties.major, properties.minor), properties.multi_processor_count)
