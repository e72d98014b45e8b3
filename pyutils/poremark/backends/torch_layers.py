"""What each kind of layer computes, in plain PyTorch. Every faster path is checked against these definitions.

All take and give [batch, time, features]. Parameters carry the names of Dorado's tensor files.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from poremark.model import layers
from poremark.model.architecture import Architecture
from poremark.model.model import Model, Weights

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


class LayerModule(nn.Module):
    def initialise(self) -> None:
        """Draw weights to train from. There is no batch norm, so they must pass a signal on at about its own size."""


Modules = Mapping[type[layers.Layer], Callable[[Any], LayerModule]]


class Convolution(LayerModule):
    def __init__(self, spec: layers.Convolution) -> None:
        super().__init__()
        self.spec = spec
        self.conv = nn.Conv1d(spec.insize, spec.size, spec.winlen, spec.stride, spec.padding)

    def initialise(self) -> None:
        nn.init.kaiming_normal_(self.conv.weight)
        nn.init.zeros_(self.conv.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        # As a channels-last image, the signal needs no reordering before or after oneDNN's and cuDNN's kernels.
        image = x.unsqueeze(1).permute(0, 3, 1, 2)
        weight = self.conv.weight.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        x = functional.conv2d(image, weight, self.conv.bias, (1, self.spec.stride), (0, self.spec.padding))
        x = x.squeeze(2).transpose(1, 2)
        x = functional.silu(x) if self.spec.activation == "swish" else torch.tanh(x)
        return x.clamp(*self.spec.clamp) if self.spec.clamp else x


class Lstm(LayerModule):
    def __init__(self, spec: layers.Lstm) -> None:
        super().__init__()
        self.spec = spec
        self.rnn = nn.LSTM(spec.insize, spec.size)
        # One bias is enough, and Dorado's CUDA kernels never read this one.
        self.rnn.get_parameter("bias_hh_l0").requires_grad_(False).zero_()

    def initialise(self) -> None:
        for name, gain in (("weight_ih_l0", 2.0), ("weight_hh_l0", 1.0)):
            for gate in self.rnn.get_parameter(name).chunk(4):
                nn.init.orthogonal_(gate, gain)
        nn.init.zeros_(self.rnn.get_parameter("bias_ih_l0"))

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        return (self.rnn(x.flip(0))[0].flip(0) if self.spec.reverse else self.rnn(x)[0]).transpose(0, 1)


class FactorisedLstm(LayerModule):
    def __init__(self, spec: layers.FactorisedLstm) -> None:
        super().__init__()
        self.spec = spec
        self.rnn = nn.ParameterDict(
            [(name.removeprefix("rnn."), nn.Parameter(torch.zeros(shape))) for name, shape in spec.shapes().items()]
        )
        self.rnn["up_bias_hh"].requires_grad_(False)
        self.initialise()

    def initialise(self) -> None:
        for source, gain in (("ih", 2.0), ("hh", 1.0)):
            nn.init.orthogonal_(self.rnn[f"dn_weight_{source}"])
            for gate in self.rnn[f"up_weight_{source}"].chunk(4):
                nn.init.orthogonal_(gate, gain * (self.spec.size / self.spec.inner) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        rnn, order = self.rnn, slice(None, None, -1 if self.spec.reverse else 1)
        up, bias = torch.cat([rnn["up_weight_ih"], rnn["up_weight_hh"]], 1), rnn["up_bias_ih"] + rnn["up_bias_hh"]
        hidden = x.new_zeros(len(x), self.spec.size)
        # The cell sums over thousands of steps, which half precision cannot do.
        cell, outputs = hidden.to(torch.promote_types(x.dtype, torch.float32)), []
        for from_input in functional.linear(x, rnn["dn_weight_ih"]).unbind(1)[order]:
            inner = torch.cat([from_input, functional.linear(hidden, rnn["dn_weight_hh"])], 1)
            admit, keep, candidate, emit = functional.linear(inner, up, bias).to(cell.dtype).chunk(4, 1)
            cell = self._gate(keep) * cell + self._gate(admit) * functional.hardtanh(candidate)
            hidden = (self._gate(emit) * torch.tanh(cell)).to(inner.dtype)
            outputs.append(hidden)
        return torch.stack(outputs[order], 1)

    def _gate(self, z: Tensor) -> Tensor:
        return functional.hardtanh(self.spec.gate_slope * z + 0.5, 0.0, 1.0)


class Linear(LayerModule):
    def __init__(self, spec: layers.Layer) -> None:
        super().__init__()
        outputs, inputs = spec.shapes()["linear.weight"]
        self.linear = nn.Linear(inputs, outputs, "linear.bias" in spec.shapes())

    def initialise(self) -> None:
        nn.init.orthogonal_(self.linear.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x)


class Upsample(Linear):
    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x).reshape(len(x), -1, x.shape[2])


class Head(Linear):
    def __init__(self, spec: layers.Head) -> None:
        super().__init__(spec)
        self.spec = spec

    def initialise(self) -> None:
        nn.init.xavier_normal_(self.linear.weight, gain=3.0 / self.spec.scale)

    def forward(self, x: Tensor) -> Tensor:
        x = self.linear(x)
        if self.spec.tanh:
            x = torch.tanh(x)
        if self.spec.scale != 1:
            x = x * self.spec.scale
        return x.clamp(*self.spec.clamp) if self.spec.clamp else x


class Attention(nn.Module):
    """Sliding-window self-attention with rotary positions."""

    def __init__(self, spec: layers.Transformer) -> None:
        super().__init__()
        self.spec = spec
        self.Wqkv = nn.Linear(spec.size, 3 * spec.size, bias=False)
        self.out_proj = nn.Linear(spec.size, spec.size)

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
        angles = rotary_angles(x.shape[2], x.shape[-1] // 2, self.spec.rotary_base, x.device)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


def rotary_angles(steps: int, pairs: int, base: float, device: torch.device) -> Tensor:
    """By how much each step turns each pair of a head's features."""
    return torch.arange(steps, device=device)[:, None] * base ** (-torch.arange(pairs, device=device) / pairs)


class GatedFeedForward(nn.Module):
    def __init__(self, spec: layers.Transformer) -> None:
        super().__init__()
        self.fc1 = nn.Linear(spec.size, 2 * spec.feedforward, bias=False)
        self.fc2 = nn.Linear(spec.feedforward, spec.size, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.fc1(x).chunk(2, -1)
        return self.fc2(value * functional.silu(gate))


class Transformer(LayerModule):
    def __init__(self, spec: layers.Transformer) -> None:
        super().__init__()
        self.spec = spec
        self.self_attn = Attention(spec)
        self.ff = GatedFeedForward(spec)
        self.norm1 = nn.RMSNorm(spec.size, spec.norm_epsilon)
        self.norm2 = nn.RMSNorm(spec.size, spec.norm_epsilon)

    def forward(self, x: Tensor, attend: Attend | None = None) -> Tensor:
        x = self.norm1(self.self_attn(x, attend) + self.spec.alpha * x)
        return self.norm2(self.ff(x) + self.spec.alpha * x)


MODULES: Modules = {
    layers.Convolution: Convolution,
    layers.Lstm: Lstm,
    layers.FactorisedLstm: FactorisedLstm,
    layers.Linear: Linear,
    layers.Transformer: Transformer,
    layers.Upsample: Upsample,
    layers.Head: Head,
}


class Network(nn.Sequential):
    """Normalised signal [batch, samples] to move scores [batch, steps, 4 * states].

    Score `4 * s + d` is for entering state `s` while base `d` drops off the old end of the k-mer. `faster` has
    modules to use in place of the plain ones, with the same parameters.
    """

    def __init__(self, architecture: Architecture, faster: Modules | None = None) -> None:
        super().__init__()
        modules = {**MODULES, **(faster or {})}
        for name, layer in architecture.named_layers().items():
            group = name.rpartition(".")[0]
            if group and not hasattr(self, group):
                self.add_module(group, nn.Sequential())
            self.set_submodule(name, modules[type(layer)](layer))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.unsqueeze(2))

    @classmethod
    def of(cls, model: Model, faster: Modules | None = None) -> "Network":
        with torch.device("meta"):
            network = cls(model.config.architecture, faster)
        network.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()}, assign=True)
        return network

    def trained_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def weights(self) -> Weights:
        return {name: values.float().cpu().numpy().copy() for name, values in self.state_dict().items()}
