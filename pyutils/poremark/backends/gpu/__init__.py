"""Triton kernels for CUDA cards. This module says what they support, and does not itself import Triton."""

from importlib.util import find_spec

from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, Layer, Lstm, Recurrent, Transformer

_OLDEST_CARD = (7, 5)
# One thread block holds all of a step's scores in its registers.
_MAX_STATE_LEN = 5
_HEAD_SIZES = (16, 32, 64, 128)


def fast_parts(architecture: Architecture, device: str, training: bool) -> tuple[str, ...]:
    import torch

    from poremark.backends.gpu.cards import card_of

    card = card_of(torch.device(device))
    if not find_spec("triton") or card.capability < _OLDEST_CARD:
        return ()
    head_sizes = {layer.size // layer.heads for layer in architecture.all_of(Transformer)}
    products = {
        "int8": not training and byte_lstms(architecture),
        "dense": not training,
        "attention": head_sizes and head_sizes.issubset(_HEAD_SIZES),
        "lstm": architecture.all_of(Recurrent),
    }
    lattice = ("loss", "decode") if training else ("decode",)
    return (
        *(part for part, suited in products.items() if suited and card.has_fast_products),
        *(lattice if architecture.head.state_len <= _MAX_STATE_LEN else ()),
    )


def byte_lstms(architecture: Architecture) -> list[int]:
    """The places of the LSTMs whose inputs lie between -1 and 1, so that one scale serves for all of them."""
    layers = architecture.layers
    return [place for place, layer in enumerate(layers) if isinstance(layer, Lstm) and _is_bounded(layers[place - 1])]


def _is_bounded(layer: Layer) -> bool:
    return isinstance(layer, Recurrent) or (isinstance(layer, Convolution) and layer.activation == "tanh")
