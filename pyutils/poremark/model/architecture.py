"""A network as a list of layers, and the names under which ONT's files keep them."""

from dataclasses import dataclass
from math import prod
from typing import TypeVar

from poremark.model.layers import Convolution, Head, Layer, Shapes, Transformer, Upsample

Kind = TypeVar("Kind", bound=Layer)


@dataclass(frozen=True)
class Architecture:
    """Convolutions come first, and a `Head` last."""

    layers: tuple[Layer, ...]

    def all_of(self, kind: type[Kind]) -> list[Kind]:
        return [layer for layer in self.layers if isinstance(layer, kind)]

    @property
    def head(self) -> Head:
        return self.all_of(Head)[-1]

    @property
    def width(self) -> int:
        """The size of the widest layer before the head."""
        return max(layer.size for layer in self.layers[:-1])

    @property
    def chunk_multiple(self) -> int:
        """The convolutions' stride, of which a chunk's size must be a multiple."""
        return prod(layer.stride for layer in self.all_of(Convolution))

    @property
    def stride(self) -> int:
        """Signal samples to one step of the output."""
        return self.chunk_multiple // prod(layer.factor for layer in self.all_of(Upsample))

    def named_layers(self, count_clamps: bool = False) -> dict[str, Layer]:
        """Each layer under the name that its tensors start with: Dorado's, or with `count_clamps` Bonito's."""
        convolutions, transformers = self.all_of(Convolution), self.all_of(Transformer)
        if transformers:
            names = [f"conv.{index}" for index in range(len(convolutions))]
            names += [f"transformer_encoder.{index}" for index in range(len(transformers))]
            return dict(zip([*names, "upsample", "crf"], self.layers, strict=True))
        named, number = {}, 0
        for index, layer in enumerate(self.layers):
            # ONT's list has a permutation after the convolutions.
            number += index == len(convolutions)
            named[str(number)] = layer
            number += 2 if count_clamps and isinstance(layer, Convolution) and layer.clamp else 1
        return named

    def shapes(self, count_clamps: bool = False) -> Shapes:
        """Every tensor, in the order in which Dorado opens them."""
        layers = self.named_layers(count_clamps)
        return {f"{name}.{part}": shape for name, layer in layers.items() for part, shape in layer.shapes().items()}
