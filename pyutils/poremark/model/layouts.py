"""The three ways in which a `config.toml` lists layers: flat (v3), as sublayers (v4 on), and as a transformer."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any

from poremark.model.architecture import Architecture
from poremark.model.layers import KINDS, Convolution, Head, Layer, Lstm, Table, Transformer, Upsample, require_within
from poremark.support.errors import InputError

_ALPHABET = list("NACGT")
_MOST_LAYERS, _WIDEST = 64, 8192
_LARGEST_SETTING = {"winlen": 255, "stride": 64, "factor": 64, "inner": _WIDEST, "feedforward": _WIDEST}


def read_architecture(config: Table) -> Architecture:
    model = config.get("model", {})
    alphabet = model.get("seqdist", {}).get("alphabet") or config.get("labels", {}).get("labels", _ALPHABET)
    if list(alphabet) != _ALPHABET:
        raise InputError(f"the alphabet {''.join(alphabet)} is not supported")
    if "block" in config:
        raise InputError("the engine has no QuartzNet 'block' layer (Bonito's v1 and v2 models)")
    if "encoder" in model:
        tables = _transformer_sublayers(model["encoder"])
    elif has_flat_layout(config):
        tables = _flat_sublayers(config["encoder"], config["global_norm"]["state_len"])
    else:
        tables = config["encoder"]["sublayers"]
    architecture = Architecture(_read_layers(tables))
    _check_order(architecture)
    _check_sizes(architecture)
    return architecture


def architecture_tables(architecture: Architecture) -> dict[str, Any]:
    """The sections that `read_architecture` reads back, in the layout that Dorado expects of such a model."""
    head = architecture.head
    if architecture.all_of(Transformer):
        states = {"state_len": head.state_len, "alphabet": _ALPHABET}
        model = {"type": "seqdistmodel", "package": "bonito.transformer", "seqdist": states}
        return {"model": model | {"encoder": _transformer_encoder(architecture)}}
    return {
        "model": {"package": "bonito.crf"},
        "labels": {"labels": _ALPHABET},
        "input": {"features": 1},
        "global_norm": {"state_len": head.state_len},
        "encoder": flat_encoder(architecture) or _serial_encoder(architecture),
    }


def has_flat_layout(config: Table) -> bool:
    return "encoder" in config and "type" not in config["encoder"]


def flat_encoder(architecture: Architecture) -> dict[str, Any] | None:
    """The v3 table if one describes it, which is the only way to ask every Dorado release for a 5 tanh head."""
    last, head = architecture.all_of(Convolution)[-1], architecture.head
    encoder = {"stride": last.stride, "winlen": last.winlen, "scale": 5.0, "features": head.insize}
    table = {**encoder, "rnn_type": "lstm", "activation": "swish", "blank_score": head.stay}
    described = _read_layers(_flat_sublayers(table, head.state_len))
    return table if sublayer_tables(described) == sublayer_tables(architecture.layers) else None


def sublayer_tables(layers: Iterable[Layer]) -> list[dict[str, Any]]:
    """ONT's files list a layer's clamp as a layer of its own."""
    tables = []
    for layer in layers:
        tables.append(layer.table())
        if isinstance(layer, Convolution | Head) and layer.clamp:
            tables.append({"type": "clamp", "min": layer.clamp[0], "max": layer.clamp[1]})
    return tables


def _read_layers(tables: Iterable[Table]) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    for table in tables:
        kind, last = table["type"], layers[-1] if layers else None
        if kind in KINDS:
            layers.append(KINDS[kind].from_table(table))
        elif kind == "clamp" and isinstance(last, Convolution | Head):
            layers[-1] = replace(last, clamp=(table["min"], table["max"]))
        elif kind != "permute":
            raise InputError(f"the engine has no '{kind}' layer{' in this position' if kind == 'clamp' else ''}")
    return tuple(layers)


def _flat_sublayers(encoder: Table, state_len: int) -> list[Table]:
    width, first, depth = encoder["features"], encoder.get("first_conv_size", 4), encoder.get("num_layers", 5)
    require_within("layers", depth, _MOST_LAYERS)
    shapes = [(1, first, 5, 1), (first, 16, 5, 1), (16, width, encoder.get("winlen", 19), encoder["stride"])]
    shared = {"type": Convolution.kind, "activation": encoder.get("activation", "swish"), "norm": encoder.get("norm")}
    recurrent = {"type": encoder.get("rnn_type", Lstm.kind), "insize": width, "size": width}
    head = {"type": Head.kind, "insize": width, "state_len": state_len, "activation": "tanh", "scale": 5.0}
    return [
        *(shared | dict(zip(("insize", "size", "winlen", "stride"), shape, strict=True)) for shape in shapes),
        *(recurrent | {"reverse": (depth - index) % 2} for index in range(depth)),
        head | {key: encoder[key] for key in ("scale", "blank_score") if key in encoder},
    ]


def _serial_encoder(architecture: Architecture) -> dict[str, Any]:
    convolutions = architecture.all_of(Convolution)
    rest = sublayer_tables(architecture.layers[len(convolutions) :])
    permutation = {"type": "permute", "dims": [2, 0, 1]}
    return {"type": "serial", "sublayers": [*sublayer_tables(convolutions), permutation, *rest]}


def _transformer_sublayers(encoder: Table) -> list[Table]:
    tables = []
    for part in (part for part in encoder.values() if isinstance(part, dict)):
        if part["type"] == "stack":
            require_within("layers", part["depth"], _MOST_LAYERS)
            tables += [part["layer"]] * part["depth"]
        else:
            tables += part.get("sublayers", [part])
    # TOML's tables have no order of their own.
    order = [Convolution.kind, "permute", Transformer.kind, Upsample.kind, Head.kind]
    if unknown := {table["type"] for table in tables}.difference(order):
        raise InputError(f"the engine has no '{min(unknown)}' layer in a transformer")
    return sorted(tables, key=lambda table: order.index(table["type"]))


def _transformer_encoder(architecture: Architecture) -> dict[str, Any]:
    front = [*sublayer_tables(architecture.all_of(Convolution)), {"type": "permute", "dims": [0, 2, 1]}]
    stack, head = architecture.all_of(Transformer), architecture.head
    return {
        "type": "namedserial",
        "conv": {"type": "serial", "sublayers": front},
        "transformer_encoder": {"type": "stack", "depth": len(stack), "layer": stack[0].table()},
        "upsample": architecture.all_of(Upsample)[0].table(),
        "crf": head.table() | {"scale": head.scale, "expand_blanks": True, "permute": [1, 0, 2]},
    }


def _check_order(architecture: Architecture) -> None:
    layers, convolutions, heads = architecture.layers, architecture.all_of(Convolution), architecture.all_of(Head)
    middle = layers[len(convolutions) : -1]
    if not convolutions or len(heads) != 1 or layers != (*convolutions, *middle, *heads):
        raise InputError("the encoder must start with its convolutions, and end with one linearcrfencoder layer")
    transformers, upsampling = architecture.all_of(Transformer), architecture.all_of(Upsample)
    is_transformer = len(set(transformers)) == len(upsampling) == 1 and middle == (*transformers, *upsampling)
    if (transformers or upsampling) and not is_transformer:
        raise InputError("a transformer must have a stack of equal layers, and then one linearupsample layer")


def _check_sizes(architecture: Architecture) -> None:
    layers = architecture.layers
    require_within("layers", len(layers), 2 * _MOST_LAYERS)
    for layer in layers:
        require_within("width", layer.insize, _WIDEST)
        for key, value in asdict(layer).items():
            if key in _LARGEST_SETTING:
                require_within(key, value, _LARGEST_SETTING[key])
    require_within("stride", architecture.stride, _LARGEST_SETTING["stride"])
    if layers[0].insize != 1 or any(before.size != after.insize for before, after in pairwise(layers)):
        raise InputError("each layer must take as many values as the one before it gives, and the first layer one")
