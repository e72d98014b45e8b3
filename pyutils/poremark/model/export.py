"""Writing a model for Dorado, Bonito and Guppy."""

import base64
import hashlib
import json
import math
from pathlib import Path

import numpy as np
import tomli_w
from numpy.typing import NDArray

from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig, config_table
from poremark.model.layers import Convolution, Head, Layer, Linear, Lstm, Table, Transformer, Upsample
from poremark.model.layouts import sublayer_tables
from poremark.model.model import Model, Weights
from poremark.model.tensor_files import write_tensor

_GUPPY_LAYERS = (Convolution, Lstm, Linear, Head)
_BONITO_LAYERS = (*_GUPPY_LAYERS, Transformer, Upsample)


def bonito_can_run(architecture: Architecture) -> bool:
    return all(isinstance(layer, _BONITO_LAYERS) for layer in architecture.layers)


def guppy_can_run(architecture: Architecture) -> bool:
    return all(isinstance(layer, _GUPPY_LAYERS) for layer in architecture.layers)


def write_dorado(model: Model, folder: Path) -> None:
    _write_config(model.config, folder)
    for name, values in model.weights.items():
        write_tensor(folder / f"{name}.tensor", values)


def write_bonito(model: Model, folder: Path) -> None:
    from poremark.model.bonito_files import write_checkpoint

    _write_config(model.config, folder)
    write_checkpoint(model, folder / "weights_1.tar")


def _write_config(config: ModelConfig, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text(tomli_w.dumps(config_table(config)), encoding="utf-8")


def write_guppy(model: Model, folder: Path) -> None:
    """`model.jsn` and `model.cfg`."""
    config, layers = model.config, list[Table]()
    for layer, weights in model.layers():
        _, *clamp = sublayer_tables([layer])
        layers += [_guppy_layer(layer, weights), *clamp]
    folder.mkdir(parents=True)
    checksum = hashlib.md5(model.checksum.encode(), usedforsecurity=False).hexdigest()
    (folder / "model.jsn").write_text(json.dumps({"type": "serial", "sublayers": layers, "md5sum": checksum}))
    settings = {
        "trim_strategy": "dna",
        "trim_threshold": 2.5,
        "trim_min_events": 3,
        "model_file": "model.jsn",
        "chunk_size": config.chunk_size // config.architecture.stride,
        "overlap": config.overlap // config.architecture.stride,
        "qscore_scale": config.quality_scale,
        "qscore_offset": config.quality_bias,
        "builtin_scripts": 1,
    }
    (folder / "model.cfg").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))


def _guppy_layer(layer: Layer, weights: Weights) -> Table:
    if isinstance(layer, Convolution):
        parameters = _binary(W=weights["conv.weight"], b=weights["conv.bias"])
        return layer.table() | {"padding": [layer.padding] * 2, "params": parameters}
    sizes = {"size": layer.size, "insize": layer.insize}
    if isinstance(layer, Lstm):
        parameters = _binary(
            iW=weights["rnn.weight_ih_l0"], sW=weights["rnn.weight_hh_l0"], b=weights["rnn.bias_ih_l0"]
        )
        lstm = {"type": "LSTM", **sizes, "bias": True, "activation": "tanh", "gate": "sigmoid", "params": parameters}
        return {"type": "reverse", "sublayers": lstm} if layer.reverse else lstm
    if isinstance(layer, Linear):
        parameters = _binary(W=weights["linear.weight"], b=weights.get("linear.bias", np.zeros(layer.size, np.float32)))
        return {"type": "feed-forward", **sizes, "bias": layer.bias, "activation": "identity", "params": parameters}
    assert isinstance(layer, Head)
    return _guppy_head(layer, weights)


def _guppy_head(head: Head, weights: Weights) -> Table:
    """Guppy wants a row for each stay too, before each state's four moves."""
    weight, bias = weights["linear.weight"], weights.get("linear.bias", np.zeros(head.size, np.float32))
    # Without a tanh, Guppy takes the stay from `stay_score`; Bonito's exporter still marks a bias-free head's rows.
    stay_bias = 0.0 if head.bias and not head.tanh else math.atanh(head.stay / (head.scale if head.tanh else 5))
    parameters = _binary(
        W=np.pad(weight.reshape(-1, 4, head.insize), ((0, 0), (1, 0), (0, 0))),
        b=np.pad(bias.reshape(-1, 4), ((0, 0), (1, 0)), constant_values=stay_bias),
    )
    sizes = {"insize": head.insize, "size": 5 * len(weight) // 4}
    table = {"type": "GlobalNormTransducer", **sizes, "bias": head.bias, "expand_blanks": True, "params": parameters}
    if head.tanh:
        return table | {"activation": "tanh", "scale": head.scale}
    return table | {"activation": "identity", "scale": 1.0, "stay_score": head.stay}


def _binary(**arrays: NDArray[np.float32]) -> dict[str, str]:
    return {
        f"{name}_binary": base64.b64encode(values.astype("<f4").tobytes()).decode() for name, values in arrays.items()
    }
