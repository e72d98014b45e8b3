"""The kinds of layer. Each knows its table in `config.toml`, and the names and shapes of its tensors.

A layer maps [batch, time, insize] to [batch, time, size]. `backends/torch_layers.py` defines what each computes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from poremark.support.errors import InputError

Table = Mapping[str, Any]
Limits = tuple[float, float]
Shapes = dict[str, tuple[int, ...]]

_ROTARY_BASE = 10_000.0


@dataclass(frozen=True)
class Layer:
    kind: ClassVar[str]
    """Its `type` in a config."""

    insize: int
    size: int

    @classmethod
    def from_table(cls, table: Table) -> Self:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """What `from_table` reads back."""
        raise NotImplementedError

    def shapes(self) -> Shapes:
        """Its tensors, in Dorado's order, by their names within the layer."""
        raise NotImplementedError

    def table(self) -> dict[str, Any]:
        return {"type": self.kind, **self.settings()}


@dataclass(frozen=True)
class Convolution(Layer):
    """`bias` and `batchnorm` describe a Bonito checkpoint. Once loaded, there is always a bias and never a norm."""

    kind = "convolution"

    winlen: int
    stride: int
    activation: str
    bias: bool = True
    batchnorm: bool = False
    clamp: Limits | None = None

    @property
    def padding(self) -> int:
        return self.winlen // 2

    @classmethod
    def from_table(cls, table: Table) -> Self:
        for key, supported in (("activation", ("swish", "tanh")), ("norm", (None, "batchnorm"))):
            if table.get(key) not in supported:
                raise InputError(f"the engine has no '{table.get(key)}' {key}")
        winlen = table["winlen"]
        if winlen % 2 == 0 or table.get("padding", winlen // 2) != winlen // 2:
            raise InputError("the engine's convolutions have an odd winlen and a padding of half of it")
        sizes = table["insize"], table["size"], winlen, table.get("stride", 1)
        return cls(*sizes, table["activation"], table.get("bias", True), table.get("norm") == "batchnorm")

    def settings(self) -> dict[str, Any]:
        keys = ("insize", "size", "winlen", "stride", "padding", "activation")
        return {"bias": True, **{key: getattr(self, key) for key in keys}}

    def shapes(self) -> Shapes:
        return {"conv.weight": (self.size, self.insize, self.winlen), "conv.bias": (self.size,)}


@dataclass(frozen=True)
class Recurrent(Layer):
    """A layer that carries a state through time, from the chunk's end if `reverse`."""

    reverse: bool

    def settings(self) -> dict[str, Any]:
        return {"size": self.size, "insize": self.insize, "bias": True, "reverse": int(self.reverse)}


@dataclass(frozen=True)
class Lstm(Recurrent):
    kind = "lstm"

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(table["insize"], table["size"], bool(table.get("reverse")))

    def shapes(self) -> Shapes:
        gates = 4 * self.size
        weights = {"rnn.weight_ih_l0": (gates, self.insize), "rnn.weight_hh_l0": (gates, self.size)}
        return {**weights, "rnn.bias_ih_l0": (gates,), "rnn.bias_hh_l0": (gates,)}


@dataclass(frozen=True)
class FactorisedLstm(Recurrent):
    """The layer of hac v6: input and state each reach the gates through `inner` values, and the gates are hard."""

    kind = "flstm_softout"
    gate_slope: ClassVar[float] = 0.2

    inner: int

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(table["insize"], table["size"], bool(table.get("reverse")), table["inner_dim"])

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"inner_dim": self.inner}

    def shapes(self) -> Shapes:
        gates = 4 * self.size
        return {
            "rnn.dn_weight_ih": (self.inner, self.insize),
            "rnn.dn_weight_hh": (self.inner, self.size),
            "rnn.up_weight_ih": (gates, self.inner),
            "rnn.up_weight_hh": (gates, self.inner),
            "rnn.up_bias_ih": (gates,),
            "rnn.up_bias_hh": (gates,),
        }


@dataclass(frozen=True)
class Linear(Layer):
    kind = "linear"

    bias: bool

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(table["in_features"], table["out_features"], table.get("bias", True))

    def settings(self) -> dict[str, Any]:
        return {"in_features": self.insize, "out_features": self.size, "bias": self.bias}

    def shapes(self) -> Shapes:
        return _linear_shapes("linear", self.insize, self.size, self.bias)


@dataclass(frozen=True)
class Transformer(Layer):
    """One post-norm layer. A step attends to `window[0]` steps before it and `window[1]` after."""

    kind = "transformerencoderlayer"
    norm_epsilon: ClassVar[float] = 1e-5

    heads: int
    feedforward: int
    alpha: float
    window: tuple[int, int]
    rotary_base: float = _ROTARY_BASE

    @classmethod
    def from_table(cls, table: Table) -> Self:
        width, heads, (before, after) = table["d_model"], table["nhead"], table["attn_window"]
        if heads < 1 or width % (2 * heads) or min(before, after) < 0:
            raise InputError("attention needs heads of an even size, and a window that is not negative")
        base = table.get("theta", table.get("rotary_base", _ROTARY_BASE))
        return cls(width, width, heads, table["dim_feedforward"], table["deepnorm_alpha"], (before, after), base)

    def settings(self) -> dict[str, Any]:
        return {
            "d_model": self.size,
            "nhead": self.heads,
            "dim_feedforward": self.feedforward,
            "deepnorm_alpha": self.alpha,
            # Bonito asks for this gain, which only sets initial weights. DeepNorm derives both from the depth.
            "deepnorm_beta": 0.5**0.5 / self.alpha,
            "attn_window": list(self.window),
            **({"theta": self.rotary_base} if self.rotary_base != _ROTARY_BASE else {}),
        }

    def shapes(self) -> Shapes:
        return {
            **_linear_shapes("self_attn.Wqkv", self.size, 3 * self.size, bias=False),
            **_linear_shapes("self_attn.out_proj", self.size, self.size, bias=True),
            **_linear_shapes("ff.fc1", self.size, 2 * self.feedforward, bias=False),
            **_linear_shapes("ff.fc2", self.feedforward, self.size, bias=False),
            "norm1.weight": (self.size,),
            "norm2.weight": (self.size,),
        }


@dataclass(frozen=True)
class Upsample(Layer):
    """Turns each step into `factor` steps."""

    kind = "linearupsample"

    factor: int

    @classmethod
    def from_table(cls, table: Table) -> Self:
        return cls(table["d_model"], table["d_model"], table["scale_factor"])

    def settings(self) -> dict[str, Any]:
        return {"d_model": self.size, "scale_factor": self.factor}

    def shapes(self) -> Shapes:
        return _linear_shapes("linear", self.insize, self.factor * self.size, bias=True)


@dataclass(frozen=True)
class Head(Layer):
    """Scores the four moves into each k-mer state as `clamp(scale * tanh(Wx + b))`, each part optional.

    Staying in a state always scores `stay`.
    """

    kind = "linearcrfencoder"
    longest_state: ClassVar[int] = 6

    bias: bool
    tanh: bool
    scale: float
    stay: float
    clamp: Limits | None = None

    @property
    def state_len(self) -> int:
        return self.size.bit_length() // 2 - 1

    @classmethod
    def from_table(cls, table: Table) -> Self:
        if "blank_score" not in table:
            raise InputError("the engine has no 'linearcrfencoder' layer with learned stay scores (no blank_score)")
        if table.get("activation") not in (None, "tanh"):
            raise InputError(f"the engine has no '{table['activation']}' activation")
        require_within("state_len", table["state_len"], cls.longest_state)
        shape = table["insize"], 4 ** (table["state_len"] + 1), table.get("bias", True)
        return cls(*shape, "activation" in table, float(table.get("scale", 1.0)), float(table["blank_score"]))

    def settings(self) -> dict[str, Any]:
        sizes = {"insize": self.insize, "n_base": 4, "state_len": self.state_len}
        squashing = {"activation": "tanh", "expand_blanks": True} if self.tanh else {}
        scaling = {"scale": self.scale} if self.scale != 1 else {}
        return {**sizes, "bias": self.bias, "blank_score": self.stay, **squashing, **scaling}

    def shapes(self) -> Shapes:
        return _linear_shapes("linear", self.insize, self.size, self.bias)


KINDS: dict[str, type[Layer]] = {
    layer.kind: layer for layer in (Convolution, Lstm, FactorisedLstm, Linear, Transformer, Upsample, Head)
}


def require_within(what: str, value: int, most: int) -> None:
    """Refuse a size far past any real model's, before memory is allocated for it."""
    if not 1 <= value <= most:
        raise InputError(f"{what} is {value}; it must be from 1 to {most:,}")


def _linear_shapes(name: str, inputs: int, outputs: int, bias: bool) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), **({f"{name}.bias": (outputs,)} if bias else {})}
