"""Dorado fills in a fixed template whatever a config says. These rules tell where a model departs from it."""

from poremark.model.architecture import Architecture
from poremark.model.config import ModelConfig
from poremark.model.layers import Convolution, FactorisedLstm, Linear, Lstm, Recurrent, Transformer
from poremark.model.layouts import flat_encoder

_CONVOLUTION_CLAMP, _HEAD_CLAMP = (-0.5, 3.5), (-5.0, 5.0)


def dorado_objections(config: ModelConfig) -> list[str]:
    """The rules that the model breaks, in words. With none, Dorado should run it as poremark does."""
    architecture, head, rate = config.architecture, config.architecture.head, config.chemistry.sample_rate
    rules = {"its stay score must be 2": head.stay == 2, "it must state its sample rate": bool(rate)}
    if architecture.all_of(Transformer):
        rules["its head must be linear, without a bias"] = not (head.bias or head.tanh)
    else:
        own_rules = _factorised_rules if needs_dorado_2(architecture) else _lstm_rules
        rules |= _recurrent_rules(architecture) | own_rules(architecture)
        # Only Dorado 0.9 is meant for 4 kHz signal. It does not count the layers, and has no factorised ones.
        rules["at 4 kHz it must have five LSTMs, not factorised"] = len(architecture.all_of(Lstm)) == 5 or rate != 4000
    return [rule for rule, holds in rules.items() if not holds]


def needs_dorado_2(architecture: Architecture) -> bool:
    return bool(architecture.all_of(FactorisedLstm))


def _recurrent_rules(architecture: Architecture) -> dict[str, bool]:
    convolutions, recurrent, head = architecture.all_of(Convolution), architecture.all_of(Recurrent), architecture.head
    between, clamped = architecture.layers[len(convolutions) : -1], [layer for layer in convolutions if layer.clamp]
    return {
        "it must have three convolutions": len(convolutions) == 3,
        "it must have LSTMs of one kind, and after them one linear layer at most": (
            len({type(layer) for layer in recurrent}) == 1 and recurrent in (list(between), list(between[:-1]))
        ),
        "its LSTMs must alternate, starting in reverse": all(one.reverse != i % 2 for i, one in enumerate(recurrent)),
        "its LSTMs must be equally wide": all(one.size == convolutions[-1].size for one in recurrent),
        "its clamps must have Dorado's limits": head.clamp in (None, _HEAD_CLAMP)
        and all(layer.clamp == _CONVOLUTION_CLAMP for layer in clamped),
        # Dorado takes a clamp anywhere as one on the head too, and ignores one after a tanh.
        "a clamped convolution must use swish and have a clamped head": all(
            layer.activation == "swish" and head.clamp for layer in clamped
        ),
    }


def _lstm_rules(architecture: Architecture) -> dict[str, bool]:
    convolutions, head, flat = architecture.all_of(Convolution), architecture.head, bool(flat_encoder(architecture))
    plain_head = not (head.bias or head.tanh) and head.scale == 1
    return {
        "its head must match its first convolution": flat or (convolutions[0].size == 16 and plain_head),
        "its linear layer must have a bias": all(layer.bias for layer in architecture.all_of(Linear)),
        "its last convolution must span 19 samples": not flat or convolutions[-1].winlen == 19,
    }


def _factorised_rules(architecture: Architecture) -> dict[str, bool]:
    head = architecture.head
    return {
        "its LSTMs must have one inner width": len({one.inner for one in architecture.all_of(FactorisedLstm)}) == 1,
        # A scale of 5 is what switches the tanh on.
        "its head must have no bias, and be linear or 5 tanh": not head.bias and head.scale == (5 if head.tanh else 1),
    }
