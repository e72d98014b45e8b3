"""Calling on a CPU in integers, without PyTorch."""

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from poremark.backends.cpu import dense, recurrent, transformer
from poremark.backends.cpu.matmul import Floats
from poremark.backends.cpu.processor import this_processor
from poremark.backends.cpu.tiles import ROWS
from poremark.backends.decoding import decode_rows
from poremark.backends.interface import Decoded, Signal
from poremark.model import layers
from poremark.model.model import Model, Weights

if TYPE_CHECKING:
    from torch import Tensor

_STAGES: dict[type[layers.Layer], Callable[[Any, Weights, int], dense.Stage]] = {
    layers.Convolution: dense.convolution,
    layers.Lstm: recurrent.lstm,
    layers.FactorisedLstm: recurrent.factorised_lstm,
    layers.Linear: dense.linear,
    layers.Transformer: transformer.transformer,
    layers.Upsample: dense.linear,
    layers.Head: dense.head,
}


class IntegerBackend:
    def __init__(self, model: Model, parts: Collection[str]) -> None:
        bits = 8 if "int8" in parts else 16
        self.precision, self._architecture = f"int{bits}", model.config.architecture
        self._stages = [_STAGES[type(layer)](layer, weights, bits) for layer, weights in model.layers()]

    def batch_size(self, samples: int) -> int:
        if not self._architecture.all_of(layers.Recurrent):
            return 1
        # Small batches share short inputs evenly among threads, but VNNI would then wait for weights from the cache.
        return 3 * ROWS if this_processor().vnni else 2 * ROWS

    def scores(self, signal: Signal) -> Iterable[Floats]:
        chunks: Iterable[Floats] = signal[:, :, None]
        for stage in self._stages:
            chunks = stage(chunks)
        return chunks

    def decode(self, scores: Iterable[Floats]) -> Decoded:
        return decode_rows(scores, self._architecture.head.stay)

    def loss(self, scores: Iterable[Floats], labels: "Tensor", lengths: "Tensor") -> "Tensor":
        import torch

        from poremark.backends.loss import crf_loss

        return crf_loss(torch.stack(list(map(torch.from_numpy, scores))), labels, lengths, self._architecture.head.stay)

    def start(self, signal: Signal) -> Callable[[], Decoded]:
        decoded = self.decode(self.scores(signal))
        return lambda: decoded
