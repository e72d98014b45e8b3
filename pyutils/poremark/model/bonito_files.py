"""Bonito's `weights_N.tar` checkpoints, which are PyTorch state dicts."""

import pickle
import re
from pathlib import Path

import numpy as np
import torch

from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, Layer, Shapes, Transformer
from poremark.model.model import Model, Weights
from poremark.support.errors import InputError, reading

_BATCHNORM_PARTS = ("weight", "bias", "running_mean", "running_var")
_BATCHNORM_EPSILON = 1e-5


def read_checkpoint(path: Path, architecture: Architecture) -> Weights:
    with reading(path, "a Bonito checkpoint"):
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(f"{path}: is damaged, or holds more than weights and so could run code") from None
        stored = {
            re.sub(r"\b(module|_orig_mod|base_model|base_encoder)\.", "", key): np.array(
                values.detach().float().numpy()
            )
            for key, values in checkpoint.items()
            if values.ndim > 0
        }
    convolutions = {name: one for name, one in architecture.named_layers().items() if isinstance(one, Convolution)}
    shapes, keys = {}, {}
    for name, prefix, layer in _layers_with_keys(architecture):
        for part, shape in _checkpoint_shapes(layer).items():
            shapes[f"{name}.{part}"], keys[f"{name}.{part}"] = shape, f"{prefix}.{part}"
    if not all(keys[name] in stored and stored[keys[name]].shape == shape for name, shape in shapes.items()):
        # Bonito itself ignores names, and pairs parameters by shape and then by position.
        if sorted(shapes.values()) != sorted(values.shape for values in stored.values()):
            raise InputError(f"{path}: the weights do not fit the layers in config.toml")
        by_shape = sorted(stored, key=lambda key: stored[key].shape)
        keys = dict(zip(sorted(shapes, key=shapes.__getitem__), by_shape, strict=True))
    weights = {name: stored[key] for name, key in keys.items()}
    for name, convolution in convolutions.items():
        weights.setdefault(f"{name}.conv.bias", np.zeros(convolution.size, np.float32))
        if convolution.batchnorm:
            _fold_batchnorm(weights, name)
    return weights


def write_checkpoint(model: Model, path: Path) -> None:
    state = {}
    for name, prefix, layer in _layers_with_keys(model.config.architecture):
        if isinstance(layer, Transformer):
            state[f"{prefix}.deepnorm_alpha"] = torch.tensor(layer.alpha)
        state |= {f"{prefix}.{part}": torch.from_numpy(model.weights[f"{name}.{part}"]) for part in layer.shapes()}
    torch.save(state, path)


def _layers_with_keys(architecture: Architecture) -> list[tuple[str, str, Layer]]:
    """Each layer after its name in Dorado's files and its key in Bonito's."""
    pairs = zip(architecture.named_layers().items(), architecture.named_layers(count_clamps=True), strict=True)
    return [(name, f"encoder.{key}", layer) for (name, layer), key in pairs]


def _checkpoint_shapes(layer: Layer) -> Shapes:
    shapes = layer.shapes()
    if isinstance(layer, Convolution):
        if not layer.bias:
            del shapes["conv.bias"]
        if layer.batchnorm:
            shapes |= {f"norm.bn.{part}": (layer.size,) for part in _BATCHNORM_PARTS}
    return shapes


def _fold_batchnorm(weights: Weights, layer: str) -> None:
    gamma, beta, mean, variance = (weights.pop(f"{layer}.norm.bn.{part}") for part in _BATCHNORM_PARTS)
    gain = gamma / np.sqrt(variance + np.float32(_BATCHNORM_EPSILON))
    weights[f"{layer}.conv.weight"] = weights[f"{layer}.conv.weight"] * gain[:, None, None]
    weights[f"{layer}.conv.bias"] = (weights[f"{layer}.conv.bias"] - mean) * gain + beta
