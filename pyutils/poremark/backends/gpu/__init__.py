"""Triton kernels for CUDA cards. This module says what they support, and does not itself import Triton."""

from importlib.util import find_spec

from poremark.model.architecture import Architecture
from poremark.model.layers import FactorisedLstm, Lstm, Transformer

_OLDEST_CARD = (7, 5)
# One thread block holds all of a step's scores in its registers.
_MAX_STATE_LEN = 5
_FLEX_ATTENTION_HEAD_SIZES = (16, 32, 64, 128)


def fast_parts(architecture: Architecture, device: str, training: bool) -> tuple[str, ...]:
    import torch

    from poremark.backends.gpu.cards import card_of

    card = card_of(torch.device(device))
    if not find_spec("triton") or card.capability < _OLDEST_CARD:
        return ()
    head_sizes = [layer.size // layer.heads for layer in architecture.all_of(Transformer)]
    lattice_fits = architecture.head.state_len <= _MAX_STATE_LEN
    suits = {
        "attention": card.has_fast_products and any(size in _FLEX_ATTENTION_HEAD_SIZES for size in head_sizes),
        "lstm": card.has_fast_products and any(isinstance(one, Lstm | FactorisedLstm) for one in architecture.layers),
        "loss": lattice_fits and training,
        "decode": lattice_fits,
    }
    return tuple(part for part, suited in suits.items() if suited)
