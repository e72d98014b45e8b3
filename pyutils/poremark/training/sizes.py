"""The named sizes at which a model can be trained from scratch."""

import torch
from torch import nn

from poremark.formats.chemistry import Chemistry
from poremark.model.config import Architecture, Convolution, Head, ModelConfig, Recurrent, Scaling
from poremark.model.layers import Network
from poremark.model.model import Model
from poremark.training.names import SIZES


def untrained_model(size: str, scaling: Scaling, chemistry: Chemistry, seed: int) -> Model:
    width, state_len, winlen = SIZES[size]
    stride = 6 if (chemistry.sample_rate or 0) >= 5000 else 5
    architecture = Architecture(
        convolutions=(
            Convolution(1, 16, 5, 1, 2, "swish"),
            Convolution(16, 16, 5, 1, 2, "swish"),
            Convolution(16, width, winlen, stride, winlen // 2, "tanh"),
        ),
        recurrent=tuple(Recurrent(width, width, reverse=layer % 2 == 0) for layer in range(5)),
        head=Head(width, state_len, bias=False, tanh=False, scale=1.0, stay=2.0, clamp=(-5.0, 5.0)),
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = Network(architecture)
        for name, values in network.named_parameters():
            _initialise(name, values)
    return Model(ModelConfig(size, architecture, scaling, chemistry), network.weights())


def _initialise(name: str, values: torch.Tensor) -> None:
    """There is no batch norm, so each layer must pass the signal on at about its own size."""
    if name.endswith("conv.weight"):
        nn.init.kaiming_normal_(values)
    elif ".rnn.weight" in name:
        for gate in values.chunk(4):
            nn.init.orthogonal_(gate, gain=2.0 if "_ih_" in name else 1.0)
    elif name.endswith("linear.weight"):
        nn.init.xavier_normal_(values, gain=3.0)
    else:
        values.zero_()
