"""A model: its config and its weights, from a Dorado or Bonito folder. Nothing in the folder is ever executed."""

import hashlib
import re
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.model.config import Architecture, ModelConfig, read_config
from poremark.model.tensor_files import read_tensor
from poremark.support.errors import InputError

Weights = dict[str, NDArray[np.float32]]
Shapes = dict[str, tuple[int, ...]]

MAX_PARAMETERS = 1_000_000_000


@dataclass(frozen=True)
class Model:
    """`weights` are named as Dorado's files are, with batch norm folded in and each LSTM's bias in `bias_ih_l0`."""

    config: ModelConfig
    weights: Weights

    @property
    def checksum(self) -> str:
        """SHA-256 of the float32 weights, the same in every folder format."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()


def load_model(folder: Path) -> Model:
    config = read_config(folder)
    shapes = parameter_shapes(config.architecture)
    if sum(map(prod, shapes.values())) > MAX_PARAMETERS:
        raise InputError(f"{folder}: the model has more than the limit of {MAX_PARAMETERS:,} parameters")
    checkpoints = {
        int(match[1]): path for path in folder.iterdir() if (match := re.fullmatch(r"weights_(\d+)\.tar", path.name))
    }
    if any(folder.glob("*.tensor")):
        # Dorado's folders have batch norm folded in, whatever their config says.
        weights = {name: read_tensor(folder / f"{name}.tensor", shape) for name, shape in shapes.items()}
    elif checkpoints:
        from poremark.model.bonito_files import read_checkpoint

        weights = read_checkpoint(checkpoints[max(checkpoints)], config.architecture)
    else:
        raise InputError(f"{folder}: holds no weights, neither *.tensor (Dorado) nor weights_N.tar (Bonito)")
    if broken := [name for name, values in weights.items() if not np.isfinite(values).all()]:
        raise InputError(f"{folder}: the weights of {broken[0]} are not all finite")
    for name in [name for name in weights if name.endswith("bias_hh_l0")]:
        weights[name.replace("_hh_", "_ih_")] += weights[name]
        weights[name] = np.zeros_like(weights[name])
    return Model(config, weights)


def parameter_shapes(architecture: Architecture) -> Shapes:
    """Every tensor that Dorado opens, in the order of the layers."""
    shapes: Shapes = {}
    transformer, head = architecture.transformer, architecture.head

    def linear(name: str, inputs: int, outputs: int, bias: bool) -> None:
        shapes.update({f"{name}.weight": (outputs, inputs)} | ({f"{name}.bias": (outputs,)} if bias else {}))

    for layer, convolution in enumerate(architecture.convolutions):
        name = f"{'conv.' if transformer else ''}{layer}.conv"
        shapes[f"{name}.weight"] = (convolution.size, convolution.insize, convolution.winlen)
        shapes[f"{name}.bias"] = (convolution.size,)
    if transformer:
        width = transformer.width
        for layer in range(transformer.depth):
            name = f"transformer_encoder.{layer}"
            linear(f"{name}.self_attn.Wqkv", width, 3 * width, False)
            linear(f"{name}.self_attn.out_proj", width, width, True)
            linear(f"{name}.ff.fc1", width, 2 * transformer.feedforward, False)
            linear(f"{name}.ff.fc2", transformer.feedforward, width, False)
            shapes[f"{name}.norm1.weight"] = shapes[f"{name}.norm2.weight"] = (width,)
        linear("upsample.linear", width, transformer.upsample * width, True)
        linear("crf.linear", head.insize, 4 ** (head.state_len + 1), head.bias)
        return shapes
    layer = len(architecture.convolutions) + 1
    for spec in architecture.recurrent:
        shapes[f"{layer}.rnn.weight_ih_l0"] = (4 * spec.size, spec.insize)
        shapes[f"{layer}.rnn.weight_hh_l0"] = (4 * spec.size, spec.size)
        shapes[f"{layer}.rnn.bias_ih_l0"] = shapes[f"{layer}.rnn.bias_hh_l0"] = (4 * spec.size,)
        layer += 1
    if bottleneck := architecture.bottleneck:
        linear(f"{layer}.linear", bottleneck.insize, bottleneck.size, bottleneck.bias)
    linear(f"{layer + bool(bottleneck)}.linear", head.insize, 4 ** (head.state_len + 1), head.bias)
    return shapes
