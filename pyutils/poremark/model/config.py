"""A model's `config.toml`: the flat, sublayer and transformer layouts, read into one description."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

from poremark.formats.chemistry import Chemistry, chemistry_in_model_name
from poremark.support.errors import InputError, reading

Table = Mapping[str, Any]
Limits = tuple[float, float]

_LIMITS = {"width": 8192, "layers": 64, "state_len": 6, "winlen": 255, "stride": 64, "chunksize": 200_000}


@dataclass(frozen=True)
class Convolution:
    insize: int
    size: int
    winlen: int
    stride: int
    padding: int
    activation: str
    bias: bool = True
    batchnorm: bool = False
    clamp: Limits | None = None


@dataclass(frozen=True)
class Recurrent:
    insize: int
    size: int
    reverse: bool


@dataclass(frozen=True)
class Linear:
    insize: int
    size: int
    bias: bool


@dataclass(frozen=True)
class Transformer:
    depth: int
    width: int
    heads: int
    feedforward: int
    alpha: float
    window: tuple[int, int]
    rotary_base: float
    upsample: int


@dataclass(frozen=True)
class Head:
    """Scores are `clamp(scale * tanh(Wx + b))`, each part optional. Staying in a state always scores `stay`."""

    insize: int
    state_len: int
    bias: bool
    tanh: bool
    scale: float
    stay: float
    clamp: Limits | None = None


@dataclass(frozen=True)
class Architecture:
    convolutions: tuple[Convolution, ...]
    head: Head
    recurrent: tuple[Recurrent, ...] = ()
    bottleneck: Linear | None = None
    transformer: Transformer | None = None

    @property
    def granule(self) -> int:
        """The convolutions' stride: chunk sizes are multiples of it."""
        return prod(layer.stride for layer in self.convolutions)

    @property
    def stride(self) -> int:
        """Signal samples to one step of the output."""
        return self.granule // (self.transformer.upsample if self.transformer else 1)


@dataclass(frozen=True)
class Scaling:
    strategy: str
    standardise: bool = False
    mean: float = 0.0
    stdev: float = 1.0
    quantile_a: float = 0.2
    quantile_b: float = 0.9
    shift_multiplier: float = 0.51
    scale_multiplier: float = 0.53


@dataclass(frozen=True)
class ModelConfig:
    name: str
    architecture: Architecture
    scaling: Scaling
    chemistry: Chemistry
    quality_scale: float = 1.0
    quality_bias: float = 0.0
    chunk_size: int = 10_000
    overlap: int = 500
    trained: bool = False


def read_config(folder: Path) -> ModelConfig:
    path = folder / "config.toml"
    if not path.is_file():
        raise InputError(f"{folder}: not a model folder; it has no config.toml")
    with reading(path, "a model's config"):
        try:
            return parse_config(tomllib.loads(path.read_text(encoding="utf-8-sig")), folder.resolve().name)
        except KeyError as missing:
            raise InputError(f"{path}: the setting {missing} is missing") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def parse_config(table: Table, folder_name: str) -> ModelConfig:
    notes = table.get("poremark", {})
    name = notes.get("name", folder_name)
    architecture = _architecture(table)
    _check_limits(architecture)
    named = chemistry_in_model_name(name)
    run_info = table.get("run_info", {})
    chemistry = Chemistry(
        pore=notes.get("pore", named.pore),
        sample_rate=run_info.get("sample_rate", named.sample_rate),
        speed=notes.get("speed", named.speed),
        analyte="rna" if "rna" in run_info.get("sample_type", "").lower() else named.analyte,
    )
    if chemistry.analyte == "rna":
        raise InputError("this is an RNA model; poremark calls DNA only")
    quality, chunking = table.get("qscore", {}), table.get("basecaller", {})
    config = ModelConfig(
        name=name,
        architecture=architecture,
        scaling=_scaling(table, chemistry),
        chemistry=chemistry,
        quality_scale=float(quality.get("scale", 1.0)),
        quality_bias=float(quality.get("bias", 0.0)),
        chunk_size=int(chunking.get("chunksize", ModelConfig.chunk_size)),
        overlap=int(chunking.get("overlap", ModelConfig.overlap)),
        trained=is_trained(table),
    )
    _require_within("chunksize", config.chunk_size)
    if _is_flat(table):
        # v3 models drift over long chunks: fast v3.4 reads half a point better at Bonito's size than at its config's.
        config = replace(config, chunk_size=min(config.chunk_size, 4000), overlap=min(config.overlap, 500))
    return config


def is_trained(table: Table) -> bool:
    """Whether poremark trained the model. Any config that it wrote counts, but a stock model's copy and the demo's."""
    notes = table.get("poremark")
    return bool(notes and not notes.get("stock") and (notes.get("name"), notes.get("pore")) != ("starter", "simulated"))


def _is_flat(table: Table) -> bool:
    return "encoder" in table and "type" not in table["encoder"]


def _scaling(table: Table, chemistry: Chemistry) -> Scaling:
    strategy = table.get("scaling", {}).get("strategy")
    if strategy is None:
        if "normalisation" in table or not _is_flat(table) or chemistry.pore not in (None, "r9.4.1"):
            strategy = "quantile"
        elif chemistry.pore == "r9.4.1":
            strategy = "med_mad"
        else:
            # Dorado guesses quantile here, which quietly costs a renamed R9.4.1 model its accuracy.
            raise InputError(
                "neither this file nor the folder's name tells how to scale the signal. Give the folder its official "
                'name, or add a [scaling] section with strategy = "med_mad" (ONT\'s R9.4.1 models) or "quantile"'
            )
    if strategy not in ("pa", "quantile", "med_mad"):
        raise InputError(f"the scaling strategy '{strategy}' is not supported")
    standardisation = table.get("standardisation", {})
    if strategy == "pa" and standardisation.get("standardise"):
        return Scaling("pa", True, float(standardisation["mean"]), float(standardisation["stdev"]))
    keys = ("quantile_a", "quantile_b", "shift_multiplier", "scale_multiplier")
    given = {key: value for key, value in table.get("normalisation", {}).items() if key in keys}
    return Scaling(strategy, **given)


def _architecture(table: Table) -> Architecture:
    model = table.get("model", {})
    alphabet = model.get("seqdist", {}).get("alphabet") or table["labels"]["labels"]
    if list(alphabet) != list("NACGT"):
        raise InputError(f"the alphabet {''.join(alphabet)} is not supported")
    if "encoder" in model:
        return _transformer_architecture(model["encoder"])
    if "block" in table:
        raise InputError("the engine has no QuartzNet 'block' layer (Bonito's v1 and v2 models)")
    if _is_flat(table):
        return _flat_architecture(table["encoder"], table["global_norm"]["state_len"])
    return _sublayer_architecture(table["encoder"]["sublayers"])


def _flat_architecture(encoder: Table, state_len: int) -> Architecture:
    if encoder.get("rnn_type", "lstm") != "lstm":
        raise InputError(f"the engine has no '{encoder['rnn_type']}' layer")
    width, first, depth = encoder["features"], encoder.get("first_conv_size", 4), encoder.get("num_layers", 5)
    _require_within("layers", depth)
    shapes = [(1, first, 5, 1), (first, 16, 5, 1), (16, width, encoder.get("winlen", 19), encoder["stride"])]
    shared = {"activation": encoder.get("activation", "swish"), "norm": encoder.get("norm")}
    head = {"insize": width, "state_len": state_len, "activation": "tanh", "scale": 5.0}
    return Architecture(
        convolutions=tuple(
            _convolution({"insize": insize, "size": size, "winlen": winlen, "stride": stride, **shared})
            for insize, size, winlen, stride in shapes
        ),
        recurrent=tuple(Recurrent(width, width, (depth - index) % 2 == 1) for index in range(depth)),
        head=_head(head | {key: encoder[key] for key in ("scale", "blank_score") if key in encoder}),
    )


def _sublayer_architecture(sublayers: list[Table]) -> Architecture:
    convolutions: list[Convolution] = []
    recurrent: list[Recurrent] = []
    bottleneck = head = None
    for layer in sublayers:
        kind = layer["type"]
        if kind == "convolution" and not recurrent:
            convolutions.append(_convolution(layer))
        elif kind == "clamp" and head:
            head = replace(head, clamp=(layer["min"], layer["max"]))
        elif kind == "clamp" and convolutions and not recurrent:
            convolutions[-1] = replace(convolutions[-1], clamp=(layer["min"], layer["max"]))
        elif kind == "lstm" and not (bottleneck or head):
            recurrent.append(Recurrent(layer["insize"], layer["size"], bool(layer.get("reverse"))))
        elif kind == "linear" and not (bottleneck or head):
            bottleneck = Linear(layer["in_features"], layer["out_features"], layer.get("bias", True))
        elif kind == "linearcrfencoder" and not head:
            head = _head(layer)
        elif kind != "permute":
            raise InputError(f"the engine has no '{kind}' layer in this position")
    if not (convolutions and recurrent and head):
        raise InputError("the encoder needs convolution, lstm and linearcrfencoder layers")
    return Architecture(tuple(convolutions), head, tuple(recurrent), bottleneck)


def _transformer_architecture(encoder: Table) -> Architecture:
    stack, front = encoder["transformer_encoder"], encoder["conv"]["sublayers"]
    layer = stack["layer"]
    found = {part["type"] for part in (*front, layer, *(part for part in encoder.values() if isinstance(part, dict)))}
    known = {
        "serial",
        "convolution",
        "permute",
        "stack",
        "transformerencoderlayer",
        "linearupsample",
        "linearcrfencoder",
    }
    if found - known:
        raise InputError(f"the engine has no '{min(found - known)}' layer")
    return Architecture(
        convolutions=tuple(_convolution(part) for part in front if part["type"] == "convolution"),
        transformer=Transformer(
            depth=stack["depth"],
            width=layer["d_model"],
            heads=layer["nhead"],
            feedforward=layer["dim_feedforward"],
            alpha=layer["deepnorm_alpha"],
            window=(layer["attn_window"][0], layer["attn_window"][1]),
            rotary_base=layer.get("theta", layer.get("rotary_base", 10_000.0)),
            upsample=encoder["upsample"]["scale_factor"],
        ),
        head=_head(encoder["crf"]),
    )


def _convolution(layer: Table) -> Convolution:
    for key, supported in (("activation", ("swish", "tanh")), ("norm", (None, "batchnorm"))):
        if layer.get(key) not in supported:
            raise InputError(f"the engine has no '{layer.get(key)}' {key}")
    winlen = layer["winlen"]
    if winlen % 2 == 0 or layer.get("padding", winlen // 2) != winlen // 2:
        raise InputError("the engine's convolutions have an odd winlen and a padding of half of it")
    return Convolution(
        insize=layer["insize"],
        size=layer["size"],
        winlen=winlen,
        stride=layer.get("stride", 1),
        padding=winlen // 2,
        activation=layer["activation"],
        bias=layer.get("bias", True),
        batchnorm=layer.get("norm") == "batchnorm",
    )


def _head(layer: Table) -> Head:
    if "blank_score" not in layer:
        raise InputError("the engine has no 'linearcrfencoder' layer with learned stay scores (no blank_score)")
    if layer.get("activation") not in (None, "tanh"):
        raise InputError(f"the engine has no '{layer['activation']}' activation")
    return Head(
        insize=layer["insize"],
        state_len=layer["state_len"],
        bias=layer.get("bias", True),
        tanh=layer.get("activation") == "tanh",
        scale=float(layer.get("scale", 1.0)),
        stay=float(layer["blank_score"]),
    )


def _check_limits(architecture: Architecture) -> None:
    """Refuse sizes far past any real model's before memory is allocated for them."""
    transformer = architecture.transformer
    widths = [layer.size for layer in architecture.convolutions] + [layer.size for layer in architecture.recurrent]
    widths += [architecture.head.insize, *((transformer.width, transformer.feedforward) if transformer else ())]
    for width in widths:
        _require_within("width", width)
    _require_within("layers", transformer.depth if transformer else len(architecture.recurrent))
    _require_within("layers", len(architecture.convolutions))
    _require_within("state_len", architecture.head.state_len)
    _require_within("winlen", max(layer.winlen for layer in architecture.convolutions))
    _require_within("stride", architecture.stride)


def _require_within(what: str, value: int) -> None:
    if not 1 <= value <= _LIMITS[what]:
        raise InputError(f"{what} is {value}; it must be from 1 to {_LIMITS[what]:,}")
