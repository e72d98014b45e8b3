"""A model: its config and its weights, from a Dorado or Bonito folder. Nothing in the folder is ever executed."""

import hashlib
import re
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.model.config import ModelConfig, read_config
from poremark.model.layers import Layer
from poremark.model.tensor_files import read_tensor
from poremark.support.errors import InputError

Weights = dict[str, NDArray[np.float32]]

MAX_PARAMETERS = 1_000_000_000


@dataclass(frozen=True)
class Model:
    """`weights` are named as Dorado's files are, with batch norm folded in and each LSTM's bias in `bias_ih`."""

    config: ModelConfig
    weights: Weights

    def layers(self) -> list[tuple[Layer, Weights]]:
        """Each layer with its own tensors, by their names within it."""
        named = self.config.architecture.named_layers().items()
        return [(layer, {part: self.weights[f"{name}.{part}"] for part in layer.shapes()}) for name, layer in named]

    @property
    def checksum(self) -> str:
        """SHA-256 of the float32 weights, the same in every folder format."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()


def load_model(folder: Path) -> Model:
    config = read_config(folder)
    shapes = config.architecture.shapes()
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
    for name in [name for name in weights if "bias_hh" in name]:
        weights[name.replace("bias_hh", "bias_ih")] += weights[name]
        weights[name] = np.zeros_like(weights[name])
    return Model(config, weights)
