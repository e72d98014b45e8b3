"""Writing a model for Dorado, Bonito and Guppy."""

import base64
import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from numpy.typing import NDArray

from poremark.model.config import Architecture, Convolution, Limits, ModelConfig
from poremark.model.model import Model
from poremark.model.tensor_files import write_tensor

Table = dict[str, Any]
_ALPHABET = list("NACGT")
_DORADO_CLAMPS = {"convolution": (None, (-0.5, 3.5)), "head": (None, (-5.0, 5.0))}


def write_dorado(model: Model, folder: Path) -> None:
    _write_config(model.config, folder)
    for name, values in model.weights.items():
        write_tensor(folder / f"{name}.tensor", values)


def write_bonito(model: Model, folder: Path) -> None:
    from poremark.model.bonito_files import write_checkpoint

    _write_config(model.config, folder)
    write_checkpoint(model, folder / "weights_1.tar")


def dorado_objections(config: ModelConfig) -> list[str]:
    """Dorado fills in a fixed template whatever the config says. This lists where the model departs from it."""
    architecture, head = config.architecture, config.architecture.head
    rules = {
        "its stay score must be 2": head.stay == 2,
        "it must state its sample rate": bool(config.chemistry.sample_rate),
    }
    if architecture.transformer:
        rules["its head must be linear, without a bias"] = not (head.bias or head.tanh)
    else:
        first, recurrent = architecture.convolutions[0].size, architecture.recurrent
        clamped = [spec for spec in architecture.convolutions if spec.clamp]
        plain_head = not (head.bias or head.tanh) and head.scale == 1
        rules |= {
            "it must have three convolutions": len(architecture.convolutions) == 3,
            "its LSTMs must alternate, starting in reverse": all(
                spec.reverse != i % 2 for i, spec in enumerate(recurrent)
            ),
            "its LSTMs must be equally wide": len({spec.size for spec in recurrent} | {recurrent[0].insize}) == 1,
            "its head must match its first convolution": _is_flat(architecture) or (first == 16 and plain_head),
            "its linear layer must have a bias": not architecture.bottleneck or architecture.bottleneck.bias,
            "its clamps must have Dorado's limits": head.clamp in _DORADO_CLAMPS["head"]
            and all(spec.clamp in _DORADO_CLAMPS["convolution"] for spec in architecture.convolutions),
            # Dorado takes a clamp anywhere as one on the head too, and ignores one after a tanh.
            "a clamped convolution must use swish and have a clamped head": all(
                spec.activation == "swish" and head.clamp for spec in clamped
            ),
            "its last convolution must span 19 samples": not _is_flat(architecture)
            or architecture.convolutions[-1].winlen == 19,
            # Only Dorado 0.9 is meant for 4 kHz signal, and it does not count the layers.
            "it must have five LSTMs": len(recurrent) == 5 or config.chemistry.sample_rate != 4000,
        }
    return [rule for rule, holds in rules.items() if not holds]


def _is_flat(architecture: Architecture) -> bool:
    """Whether the v3 layout describes it, which is the only way to ask every Dorado release for a 5 tanh head."""
    convolutions, head, width = architecture.convolutions, architecture.head, architecture.head.insize
    shapes = [(spec.size, spec.activation, spec.clamp) for spec in convolutions]
    return (
        shapes == [(size, "swish", None) for size in (4, 16, width)]
        and [(spec.winlen, spec.stride) for spec in convolutions[:2]] == [(5, 1), (5, 1)]
        and [(spec.size, spec.reverse) for spec in architecture.recurrent] == [(width, i % 2 == 0) for i in range(5)]
        and (head.bias, head.tanh, head.scale, head.clamp, architecture.bottleneck) == (True, True, 5, None, None)
    )


def _write_config(config: ModelConfig, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "config.toml").write_text(tomli_w.dumps(config_table(config)), encoding="utf-8")


def config_table(config: ModelConfig) -> Table:
    """Everything is spelt out, so that nothing depends on the folder's name."""
    architecture, scaling, chemistry = config.architecture, config.scaling, config.chemistry
    table = _transformer_table(architecture) if architecture.transformer else _lstm_table(architecture)
    table["scaling"] = {"strategy": scaling.strategy}
    if scaling.strategy == "pa":
        table["standardisation"] = {
            "standardise": int(scaling.standardise),
            "mean": scaling.mean,
            "stdev": scaling.stdev,
        }
    elif scaling.strategy == "quantile":
        table["normalisation"] = {
            key: value for key, value in asdict(scaling).items() if "quantile" in key or "multiplier" in key
        }
    return table | {
        "qscore": {"scale": config.quality_scale, "bias": config.quality_bias},
        "run_info": _stated(sample_type="dna", sample_rate=chemistry.sample_rate),
        "basecaller": {"chunksize": config.chunk_size, "overlap": config.overlap},
        "poremark": _stated(
            name=config.name, pore=chemistry.pore, speed=chemistry.speed, stock=not config.trained or None
        ),
    }


def _stated(**settings: object) -> Table:
    return {key: value for key, value in settings.items() if value is not None}


def _convolution_table(spec: Convolution) -> Table:
    keys = ("insize", "size", "winlen", "stride", "padding", "activation")
    return {"type": "convolution", "bias": True, **{key: getattr(spec, key) for key in keys}}


def _clamp_tables(limits: Limits | None) -> list[Table]:
    return [{"type": "clamp", "min": limits[0], "max": limits[1]}] if limits else []


def _head_table(architecture: Architecture) -> Table:
    head = architecture.head
    optional = _stated(activation="tanh" if head.tanh else None, scale=head.scale if head.scale != 1 else None)
    sizes = {"insize": head.insize, "n_base": 4, "state_len": head.state_len}
    return {"type": "linearcrfencoder", **sizes, "bias": head.bias, "blank_score": head.stay, **optional}


def _lstm_table(architecture: Architecture) -> Table:
    head, last = architecture.head, architecture.convolutions[-1]
    if _is_flat(architecture):
        encoder = {"stride": last.stride, "winlen": last.winlen, "scale": head.scale, "features": head.insize}
        encoder |= {"rnn_type": "lstm", "activation": "swish", "blank_score": head.stay}  # type: ignore[dict-item]
    else:
        layers = [
            table
            for spec in architecture.convolutions
            for table in (_convolution_table(spec), *_clamp_tables(spec.clamp))
        ]
        layers.append({"type": "permute", "dims": [2, 0, 1]})
        for spec in architecture.recurrent:
            layers.append(
                {"type": "lstm", "size": spec.size, "insize": spec.insize, "bias": True, "reverse": int(spec.reverse)}
            )
        if linear := architecture.bottleneck:
            layers.append(
                {"type": "linear", "in_features": linear.insize, "out_features": linear.size, "bias": linear.bias}
            )
        encoder = {"type": "serial", "sublayers": [*layers, _head_table(architecture), *_clamp_tables(head.clamp)]}  # type: ignore[dict-item]
    return {
        "model": {"package": "bonito.crf"},
        "labels": {"labels": _ALPHABET},
        "input": {"features": 1},
        "global_norm": {"state_len": head.state_len},
        "encoder": encoder,
    }


def _transformer_table(architecture: Architecture) -> Table:
    spec = architecture.transformer
    assert spec
    layer = {
        "type": "transformerencoderlayer",
        "d_model": spec.width,
        "nhead": spec.heads,
        "dim_feedforward": spec.feedforward,
        "deepnorm_alpha": spec.alpha,
        "deepnorm_beta": (8 * spec.depth) ** -0.25,
        "attn_window": list(spec.window),
        **_stated(theta=spec.rotary_base if spec.rotary_base != 10_000 else None),
    }
    front = [*map(_convolution_table, architecture.convolutions), {"type": "permute", "dims": [0, 2, 1]}]
    encoder = {
        "type": "namedserial",
        "conv": {"type": "serial", "sublayers": front},
        "transformer_encoder": {"type": "stack", "depth": spec.depth, "layer": layer},
        "upsample": {"type": "linearupsample", "d_model": spec.width, "scale_factor": spec.upsample},
        "crf": _head_table(architecture)
        | {"scale": architecture.head.scale, "expand_blanks": True, "permute": [1, 0, 2]},
    }
    states = {"state_len": architecture.head.state_len, "alphabet": _ALPHABET}
    return {"model": {"type": "seqdistmodel", "package": "bonito.transformer", "seqdist": states, "encoder": encoder}}


def write_guppy(model: Model, folder: Path) -> None:
    """`model.jsn` and `model.cfg`. Guppy runs LSTM models only."""
    architecture, config = model.config.architecture, model.config
    layers: list[Table] = []
    for index, spec in enumerate(architecture.convolutions):
        parameters = _binary(W=model.weights[f"{index}.conv.weight"], b=model.weights[f"{index}.conv.bias"])
        layers += [
            _convolution_table(spec) | {"padding": [spec.padding] * 2, "params": parameters},
            *_clamp_tables(spec.clamp),
        ]
    index = len(architecture.convolutions) + 1
    for recurrent in architecture.recurrent:
        names = {"iW": "weight_ih_l0", "sW": "weight_hh_l0", "b": "bias_ih_l0"}
        lstm = {
            "type": "LSTM",
            "size": recurrent.size,
            "insize": recurrent.insize,
            "bias": True,
            "activation": "tanh",
            "gate": "sigmoid",
        }
        lstm["params"] = _binary(**{key: model.weights[f"{index}.rnn.{name}"] for key, name in names.items()})
        layers.append({"type": "reverse", "sublayers": lstm} if recurrent.reverse else lstm)
        index += 1
    if linear := architecture.bottleneck:
        bias = model.weights.get(f"{index}.linear.bias", np.zeros(linear.size, np.float32))
        sizes = {"insize": linear.insize, "size": linear.size, "bias": linear.bias, "activation": "identity"}
        layers.append(
            {"type": "feed-forward", **sizes, "params": _binary(W=model.weights[f"{index}.linear.weight"], b=bias)}
        )
        index += 1
    layers += [_guppy_head(model, f"{index}.linear"), *_clamp_tables(architecture.head.clamp)]
    folder.mkdir(parents=True)
    checksum = hashlib.md5(model.checksum.encode(), usedforsecurity=False).hexdigest()
    (folder / "model.jsn").write_text(json.dumps({"type": "serial", "sublayers": layers, "md5sum": checksum}))
    settings = {
        "trim_strategy": "dna",
        "trim_threshold": 2.5,
        "trim_min_events": 3,
        "model_file": "model.jsn",
        "chunk_size": config.chunk_size // architecture.stride,
        "overlap": config.overlap // architecture.stride,
        "qscore_scale": config.quality_scale,
        "qscore_offset": config.quality_bias,
        "builtin_scripts": 1,
    }
    (folder / "model.cfg").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))


def _guppy_head(model: Model, name: str) -> Table:
    """Guppy wants a row for each stay too, before each state's four moves."""
    head, weight = model.config.architecture.head, model.weights[f"{name}.weight"]
    bias = model.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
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
