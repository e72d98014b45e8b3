"""Bonito's `weights_N.tar` checkpoints, which are PyTorch state dicts."""

import pickle
import re
from pathlib import Path

import numpy as np
import torch

from poremark.model.config import Architecture, Convolution
from poremark.model.model import Model, Shapes, Weights, parameter_shapes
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
    prefix = "conv." if architecture.transformer else ""
    convolutions = {f"{prefix}{layer}": spec for layer, spec in enumerate(architecture.convolutions)}
    shapes = _checkpoint_shapes(architecture, convolutions)
    keys = {name: _key(name, architecture) for name in shapes}
    if not all(keys[name] in stored and stored[keys[name]].shape == shape for name, shape in shapes.items()):
        # Bonito itself ignores names, and pairs parameters by shape and then by position.
        if sorted(shapes.values()) != sorted(values.shape for values in stored.values()):
            raise InputError(f"{path}: the weights do not fit the layers in config.toml")
        by_shape = sorted(stored, key=lambda key: stored[key].shape)
        keys = dict(zip(sorted(shapes, key=shapes.__getitem__), by_shape, strict=True))
    weights = {name: stored[key] for name, key in keys.items()}
    for layer, spec in convolutions.items():
        weights.setdefault(f"{layer}.conv.bias", np.zeros(spec.size, np.float32))
        if spec.batchnorm:
            _fold_batchnorm(weights, layer)
    return weights


def write_checkpoint(model: Model, path: Path) -> None:
    architecture, state = model.config.architecture, {}
    for name in parameter_shapes(architecture):
        key = _key(name, architecture)
        if architecture.transformer and key.endswith("self_attn.Wqkv.weight"):
            state[key.replace("self_attn.Wqkv.weight", "deepnorm_alpha")] = torch.tensor(architecture.transformer.alpha)
        state[key] = torch.from_numpy(model.weights[name])
    torch.save(state, path)


def _key(name: str, architecture: Architecture) -> str:
    """Bonito's layer numbers count clamps too."""
    layer, rest = name.split(".", 1)
    if layer.isdigit():
        layer = str(int(layer) + sum(bool(spec.clamp) for spec in architecture.convolutions[: int(layer)]))
    return f"encoder.{layer}.{rest}"


def _checkpoint_shapes(architecture: Architecture, convolutions: dict[str, Convolution]) -> Shapes:
    shapes: Shapes = {}
    for name, shape in parameter_shapes(architecture).items():
        layer = name.removesuffix(".conv.bias")
        if layer not in convolutions or convolutions[layer].bias:
            shapes[name] = shape
        if layer in convolutions and convolutions[layer].batchnorm:
            shapes |= {f"{layer}.norm.bn.{part}": shape for part in _BATCHNORM_PARTS}
    return shapes


def _fold_batchnorm(weights: Weights, layer: str) -> None:
    gamma, beta, mean, variance = (weights.pop(f"{layer}.norm.bn.{part}") for part in _BATCHNORM_PARTS)
    gain = gamma / np.sqrt(variance + np.float32(_BATCHNORM_EPSILON))
    weights[f"{layer}.conv.weight"] = weights[f"{layer}.conv.weight"] * gain[:, None, None]
    weights[f"{layer}.conv.bias"] = (weights[f"{layer}.conv.bias"] - mean) * gain + beta
