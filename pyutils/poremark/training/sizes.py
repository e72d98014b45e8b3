"""The named sizes at which a model can be trained from scratch."""

import torch

from poremark.backends.torch_layers import LayerModule, Network
from poremark.formats.chemistry import Chemistry
from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig, Scaling
from poremark.model.layers import Convolution, Head, Lstm
from poremark.model.model import Model
from poremark.training.names import SIZES


def untrained_model(size: str, scaling: Scaling, chemistry: Chemistry, seed: int) -> Model:
    width, state_len, winlen = SIZES[size]
    stride = 6 if (chemistry.sample_rate or 0) >= 5000 else 5
    architecture = Architecture(
        (
            Convolution(1, 16, 5, 1, "swish"),
            Convolution(16, 16, 5, 1, "swish"),
            Convolution(16, width, winlen, stride, "tanh"),
            *(Lstm(width, width, reverse=layer % 2 == 0) for layer in range(5)),
            Head(width, 4 ** (state_len + 1), bias=False, tanh=False, scale=1.0, stay=2.0, clamp=(-5.0, 5.0)),
        )
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = Network(architecture)
        for module in network.modules():
            if isinstance(module, LayerModule):
                module.initialise()
    return Model(ModelConfig(size, architecture, scaling, chemistry), network.weights())
