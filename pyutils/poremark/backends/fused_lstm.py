"""LSTM modules, plain and factorised, whose passes through time are a backend's own kernels.

Tensors have time first here. A layer's *state* is what it feeds back: its output, or that output's projection.
"""

from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from poremark.backends import torch_layers
from poremark.model import layers


class Recurrence(NamedTuple):
    """The weights through which one step reaches the next. Only a factorised layer has a `projection`."""

    reverse: bool
    state_weights: Tensor
    projection: Tensor | None


class Kernels(Protocol):
    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """What `functional.linear` gives."""

    def outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        """`left.T @ right`, for matrices of many rows."""

    def outputs(self, layer: Recurrence, x: Tensor, input_weights: Tensor, bias: Tensor) -> Tensor:
        """The layer's outputs, where no gradient is wanted."""

    def forward(self, layer: Recurrence, gates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Add the state's part to the input's part of each step's `gates`. Gives the outputs, cells and states."""

    def backward(self, layer: Recurrence, upstream: Tensor, gates: Tensor, cells: Tensor) -> Tensor:
        """Replace `gates` by their gradient. In a factorised layer, give that of the state that each step took in."""


def fused_modules(kernels: Kernels) -> torch_layers.Modules:
    return {layers.Lstm: partial(_Lstm, kernels), layers.FactorisedLstm: partial(_FactorisedLstm, kernels)}


class _Lstm(torch_layers.Lstm):
    def __init__(self, kernels: Kernels, spec: layers.Lstm) -> None:
        super().__init__(spec)
        self._kernels = kernels

    def forward(self, x: Tensor) -> Tensor:
        rnn = dict(self.rnn.named_parameters())
        weights = rnn["weight_ih_l0"], rnn["bias_ih_l0"] + rnn["bias_hh_l0"], rnn["weight_hh_l0"]
        return _recur(self._kernels, self.spec.reverse, x, *weights, None, None)


class _FactorisedLstm(torch_layers.FactorisedLstm):
    def __init__(self, kernels: Kernels, spec: layers.FactorisedLstm) -> None:
        super().__init__(spec)
        self._kernels = kernels

    def forward(self, x: Tensor) -> Tensor:
        rnn = self.rnn
        weights = rnn["up_weight_ih"], rnn["up_bias_ih"] + rnn["up_bias_hh"], rnn["up_weight_hh"]
        return _recur(self._kernels, self.spec.reverse, x, *weights, rnn["dn_weight_ih"], rnn["dn_weight_hh"])


def _recur(kernels: Kernels, reverse: bool, x: Tensor, *weights: Tensor | None) -> Tensor:
    kind = x.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
    tensors = [one if one is None else one.to(dtype).contiguous() for one in (x.transpose(0, 1), *weights)]
    return _ThroughTime.apply(kernels, reverse, torch.is_grad_enabled(), *tensors).transpose(0, 1)


class _ThroughTime(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        kernels, reverse, training, x, input_weights, bias, state_weights, input_projection, projection = arguments
        layer = Recurrence(reverse, state_weights, projection)
        inputs = x if input_projection is None else kernels.linear(x, input_projection)
        if not training:
            return kernels.outputs(layer, inputs, input_weights, bias)
        gates = kernels.linear(inputs, input_weights, bias)
        outputs, cells, states = kernels.forward(layer, gates)
        context.kernels, context.reverse = kernels, reverse
        weights = input_weights, state_weights, input_projection, projection
        context.save_for_backward(x, inputs, gates, outputs, cells, states, *weights)
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        x, inputs, gates, outputs, cells, states, *weights = context.saved_tensors
        kernels, (input_weights, state_weights, input_projection, projection) = context.kernels, weights
        layer = Recurrence(context.reverse, state_weights, projection)
        to_states = kernels.backward(layer, upstream[0].contiguous(), gates, cells)
        # The gates now hold their own gradient, so a second backward pass must be refused.
        torch.autograd.graph.increment_version(gates)
        later, earlier = (slice(-1), slice(1, None)) if layer.reverse else (slice(1, None), slice(-1))

        def summed(left: Tensor, right: Tensor) -> Tensor:
            return kernels.outer_products(left.flatten(0, 1), right.flatten(0, 1))

        to_inputs = kernels.linear(gates, input_weights.T)
        to_weights = summed(gates, inputs), gates.sum((0, 1)), summed(gates[later], states[earlier])
        if projection is None:
            return None, None, None, to_inputs, *to_weights, None, None
        to_projections = summed(to_inputs, x), summed(to_states[later], outputs[earlier])
        return None, None, None, kernels.linear(to_inputs, input_projection.T), *to_weights, *to_projections
