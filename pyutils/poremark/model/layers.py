"""The networks in plain PyTorch. Parameters carry the names of Dorado's tensor files."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from poremark.model import config
from poremark.model.model import Model, Weights

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class Convolution(nn.Module):
    """Batch norm is folded into the weights when a model is loaded."""

    def __init__(self, spec: config.Convolution) -> None:
        super().__init__()
        self.spec = spec
        self.conv = nn.Conv1d(spec.insize, spec.size, spec.winlen, spec.stride, spec.padding)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, time, channels] in and out."""
        # As a channels-last image, the signal needs no reordering before or after oneDNN's and cuDNN's kernels.
        image = x.unsqueeze(1).permute(0, 3, 1, 2)
        weight = self.conv.weight.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        x = functional.conv2d(image, weight, self.conv.bias, (1, self.spec.stride), (0, self.spec.padding))
        x = x.squeeze(2).transpose(1, 2)
        x = functional.silu(x) if self.spec.activation == "swish" else torch.tanh(x)
        return x.clamp(*self.spec.clamp) if self.spec.clamp else x


class Recurrent(nn.Module):
    def __init__(self, spec: config.Recurrent) -> None:
        super().__init__()
        self.reverse = spec.reverse
        self.rnn = nn.LSTM(spec.insize, spec.size)
        # One bias is enough, and Dorado's CUDA kernels never read this one.
        self.rnn.get_parameter("bias_hh_l0").requires_grad_(False).zero_()

    def forward(self, x: Tensor) -> Tensor:
        """[time, batch, features] in and out."""
        return self.rnn(x.flip(0))[0].flip(0) if self.reverse else self.rnn(x)[0]


class SwapBatchAndTime(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(0, 1)


class Linear(nn.Module):
    def __init__(self, spec: config.Linear) -> None:
        super().__init__()
        self.linear = nn.Linear(spec.insize, spec.size, spec.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x)


class Head(nn.Module):
    def __init__(self, spec: config.Head) -> None:
        super().__init__()
        self.spec = spec
        self.linear = nn.Linear(spec.insize, 4 ** (spec.state_len + 1), spec.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = self.linear(x)
        if self.spec.tanh:
            x = torch.tanh(x)
        if self.spec.scale != 1:
            x = x * self.spec.scale
        return x.clamp(*self.spec.clamp) if self.spec.clamp else x


class Attention(nn.Module):
    """Sliding-window self-attention with rotary positions."""

    def __init__(self, spec: config.Transformer) -> None:
        super().__init__()
        self.spec = spec
        self.Wqkv = nn.Linear(spec.width, 3 * spec.width, bias=False)
        self.out_proj = nn.Linear(spec.width, spec.width)

    def forward(self, x: Tensor, attend: Attend | None = None) -> Tensor:
        query, key, value = self.Wqkv(x).unflatten(-1, (3, self.spec.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = (attend or self._attend)(self._rotate(query), self._rotate(key), value)
        return self.out_proj(attended.transpose(1, 2).flatten(2))

    def _attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        steps = query.shape[2]
        before, after = self.spec.window
        positions = torch.arange(steps, device=query.device)
        # Taking queries in blocks skips the keys that none of them can see.
        blocks = []
        for start in range(0, steps, before + after + 1):
            queries = slice(start, start + before + after + 1)
            keys = slice(max(0, start - before), queries.stop + after)
            distance = positions[None, keys] - positions[queries, None]
            visible = (distance >= -before) & (distance <= after)
            blocks.append(
                functional.scaled_dot_product_attention(
                    query[:, :, queries], key[:, :, keys], value[:, :, keys], visible
                )
            )
        return torch.cat(blocks, 2)

    def _rotate(self, x: Tensor) -> Tensor:
        half = x.shape[-1] // 2
        frequencies = self.spec.rotary_base ** (-torch.arange(half, device=x.device) / half)
        angles = torch.arange(x.shape[2], device=x.device)[:, None] * frequencies
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class GatedFeedForward(nn.Module):
    def __init__(self, spec: config.Transformer) -> None:
        super().__init__()
        self.fc1 = nn.Linear(spec.width, 2 * spec.feedforward, bias=False)
        self.fc2 = nn.Linear(spec.feedforward, spec.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.fc1(x).chunk(2, -1)
        return self.fc2(value * functional.silu(gate))


class TransformerLayer(nn.Module):
    def __init__(self, spec: config.Transformer) -> None:
        super().__init__()
        self.alpha = spec.alpha
        self.self_attn = Attention(spec)
        self.ff = GatedFeedForward(spec)
        self.norm1 = nn.RMSNorm(spec.width, eps=1e-5)
        self.norm2 = nn.RMSNorm(spec.width, eps=1e-5)

    def forward(self, x: Tensor, attend: Attend | None = None) -> Tensor:
        x = self.norm1(self.self_attn(x, attend) + self.alpha * x)
        return self.norm2(self.ff(x) + self.alpha * x)


class Upsample(Linear):
    def __init__(self, spec: config.Transformer) -> None:
        super().__init__(config.Linear(spec.width, spec.upsample * spec.width, bias=True))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x).reshape(len(x), -1, x.shape[2])


class Network(nn.Sequential):
    """Normalised signal [batch, samples] to move scores [batch, steps, 4 * states].

    Score `4 * s + d` is for entering state `s` while base `d` drops off the old end of the k-mer.
    """

    def __init__(self, architecture: config.Architecture) -> None:
        convolutions = [Convolution(spec) for spec in architecture.convolutions]
        layers: dict[str, nn.Module]
        if spec := architecture.transformer:
            layers = {
                "conv": nn.Sequential(*convolutions),
                "transformer_encoder": nn.Sequential(*(TransformerLayer(spec) for _ in range(spec.depth))),
                "upsample": Upsample(spec),
                "crf": Head(architecture.head),
            }
        else:
            stack = [*convolutions, SwapBatchAndTime(), *map(Recurrent, architecture.recurrent)]
            stack += [Linear(architecture.bottleneck)] if architecture.bottleneck else []
            stack += [Head(architecture.head), SwapBatchAndTime()]
            layers = {str(index): layer for index, layer in enumerate(stack)}
        super().__init__(OrderedDict(layers))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.unsqueeze(2))

    @classmethod
    def of(cls, model: Model) -> "Network":
        with torch.device("meta"):
            network = cls(model.config.architecture)
        network.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()}, assign=True)
        return network

    def weights(self) -> Weights:
        return {name: values.float().cpu().numpy().copy() for name, values in self.state_dict().items()}
