"""The named sizes at which a model can be trained from scratch."""

import torch

from poremark.backends.torch_layers import LayerModule, Network
from poremark.formats.chemistry import Chemistry
from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig, Scaling
from poremark.model.layers import Convolution, FactorisedLstm, Head, Layer, Linear, Lstm
from poremark.model.model import Model
from poremark.training.names import SIZES, Size


def untrained_model(size: str, scaling: Scaling, chemistry: Chemistry, seed: int) -> Model:
    architecture = Architecture(_layers(SIZES[size], stride=6 if (chemistry.sample_rate or 0) >= 5000 else 5))
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = Network(architecture)
        for module in network.modules():
            if isinstance(module, LayerModule):
                module.initialise()
    return Model(ModelConfig(size, architecture, scaling, chemistry), network.weights())


def _layers(size: Size, stride: int) -> tuple[Layer, ...]:
    """Those of hac v5 or, with an inner width, of hac v6."""
    width, inner, scores = size.width, size.inner, 4 ** (size.state_len + 1)
    directions = [layer % 2 == 0 for layer in range(size.depth)]
    convolutions = (
        Convolution(1, 16, 5, 1, "swish"),
        Convolution(16, 16, 5, 1, "swish"),
        Convolution(16, width, size.winlen, stride, "tanh"),
    )
    if inner:
        factorised = (FactorisedLstm(width, width, reverse, inner) for reverse in directions)
        head = Head(inner, scores, bias=False, tanh=True, scale=5.0, stay=2.0)
        return *convolutions, *factorised, Linear(width, inner, bias=False), head
    head = Head(width, scores, bias=False, tanh=False, scale=1.0, stay=2.0, clamp=(-5.0, 5.0))
    return *convolutions, *(Lstm(width, width, reverse) for reverse in directions), head
