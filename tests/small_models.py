"""A small model of each shape that ONT has released, with random weights."""

import torch

from poremark.backends.torch_layers import Network
from poremark.formats.chemistry import Chemistry
from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig, Scaling
from poremark.model.layers import Convolution, FactorisedLstm, Head, Linear, Lstm, Transformer, Upsample
from poremark.model.model import Model

CLAMP = (-0.5, 3.5)
LAYERS = {
    "flat": (
        *(Convolution(*shape, "swish") for shape in [(1, 4, 5, 1), (4, 16, 5, 1), (16, 48, 19, 5)]),
        *(Lstm(48, 48, layer % 2 == 0) for layer in range(5)),
        Head(48, 256, True, True, 5.0, 2.0),
    ),
    "bottleneck": (
        *(Convolution(*shape, "swish", clamp=CLAMP) for shape in [(1, 16, 5, 1), (16, 16, 5, 1), (16, 33, 19, 6)]),
        *(Lstm(33, 33, layer % 2 == 0) for layer in range(3)),
        Linear(33, 20, True),
        Head(20, 64, False, False, 1.0, 2.0, (-5.0, 5.0)),
    ),
    "factorised": (
        *(Convolution(*shape) for shape in [(1, 16, 5, 1, "swish"), (16, 16, 5, 1, "swish"), (16, 70, 19, 6, "tanh")]),
        *(FactorisedLstm(70, 70, layer % 2 == 0, 18) for layer in range(3)),
        Linear(70, 18, False),
        Head(18, 64, False, True, 5.0, 2.0),
    ),
    "transformer": (
        Convolution(1, 8, 5, 3, "swish"),
        Convolution(8, 32, 9, 4, "swish"),
        *[Transformer(32, 32, 2, 48, 1.41, (7, 8))] * 2,
        Upsample(32, 32, 2),
        Head(32, 256, False, False, 5.0, 2.0),
    ),
}


def random_model(name, layers=None):
    """PyTorch's initial weights are so small that a network would hardly heed its input, so these are larger."""
    torch.manual_seed(0)
    architecture, chemistry = Architecture(layers or LAYERS[name]), Chemistry("r10.4.1", 5000, 400)
    config = ModelConfig("m", architecture, Scaling("pa", True, 90.0, 20.0), chemistry, 0.9, 0.3, 2400, 240)
    weights = Network(architecture).weights()
    for key, values in weights.items():
        if key.endswith("up_bias_ih"):
            values += torch.randn(len(values)).numpy()
        elif "dn_weight" not in key and "up_weight" not in key:
            values *= 1.5 if name == "transformer" else 2.5
    return Model(config, weights)
