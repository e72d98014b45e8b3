"""Running a `Network`'s own weights through the kernels, and through its plain layers where those are as good."""

import torch
from torch import Tensor

from poremark.backends.gpu.cards import card_of
from poremark.backends.gpu.lstm import lstm
from poremark.model.layers import Network, Recurrent


def kernel_scores(network: Network, signal: Tensor) -> Tensor:
    """What `network(signal)` gives."""
    kind = signal.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else signal.dtype
    if dtype == torch.float32 or not card_of(signal.device).has_fast_products:
        return network(signal)
    x = signal.unsqueeze(2)
    for name, layer in network.named_children():
        if isinstance(layer, Recurrent):
            x = lstm(layer, x, dtype)
        elif name == "transformer_encoder":
            # Importing PyTorch's compiler takes seconds, which LSTM models need not wait.
            from poremark.backends.gpu import transformer

            x = transformer.encode(layer, x) if transformer.suits(layer) else layer(x)
        else:
            x = layer(x)
    return x
