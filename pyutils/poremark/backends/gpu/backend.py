"""PyTorch with chosen parts swapped for Triton's kernels. With `decode` and `loss`, scores never leave the card."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor

from poremark.backends.gpu import byte_lstms, dense, lstm, transformer
from poremark.backends.gpu.byte_lstm import use_bytes
from poremark.backends.gpu.decoding import decode
from poremark.backends.gpu.loss import crf_loss
from poremark.backends.interface import Decoded, Signal
from poremark.backends.torch_backend import TorchBackend
from poremark.backends.torch_layers import Modules
from poremark.model.model import Model

_LARGEST_BATCH = 4096
# cuDNN holds a layer's gates for all steps at once, and they must be countable in 32 bits.
_LARGEST_PLAIN_BATCH = 512


class TritonBackend(TorchBackend):
    def __init__(self, model: Model, device: str, parts: Collection[str], float32: bool, training: bool) -> None:
        super().__init__(model, device, float32, training, _faster_modules(parts, training))
        if "int8" in parts:
            use_bytes(self.network, self.architecture, byte_lstms(self.architecture))
            self.precision = "int8"
        self._parts, self._streams = parts, torch.get_device_module(self.device)
        self._uploads = self._streams.Stream(self.device)

    def batch_size(self, samples: int) -> int:
        scores_stay_on_card = "decode" in self._parts and ("loss" in self._parts or not self._training)
        if not scores_stay_on_card or self._on_cpu:
            return super().batch_size(samples)
        # The LSTM kernel holds no step's gates.
        values_per_unit, largest = (4, _LARGEST_BATCH) if "lstm" in self._parts else (16, _LARGEST_PLAIN_BATCH)
        return max(1, min(self._rows_that_fit(samples, values_per_unit), largest))

    def decode(self, scores: Tensor) -> Decoded:
        return self._start_decoding(scores)() if "decode" in self._parts else super().decode(scores)

    def loss(self, scores: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
        if "loss" not in self._parts:
            return super().loss(scores, labels, lengths)
        return crf_loss(scores, self.upload(labels), self.upload(lengths), self._stay)

    def start(self, signal: Signal) -> Callable[[], Decoded]:
        return self._start_decoding(self.scores(signal)) if "decode" in self._parts else super().start(signal)

    def _start_decoding(self, scores: Tensor) -> Callable[[], Decoded]:
        bases, confidence = (part.to("cpu", non_blocking=True) for part in decode(scores, self._stay))
        done = self._streams.Event()
        done.record(self._streams.current_stream(self.device))

        def finish() -> Decoded:
            done.synchronize()
            # Copies, so that a read which waits for its other chunks does not hold page-locked memory.
            return Decoded(bases.numpy().copy(), confidence.numpy().copy())

        return finish

    def upload(self, values: Tensor) -> Tensor:
        """On a stream of its own, so that it need not wait for the previous batch."""
        with self._streams.stream(self._uploads):
            values = values.to(self.device)
        if values.is_cuda:
            values.record_stream(torch.cuda.current_stream(self.device))
        return values


def _faster_modules(parts: Collection[str], training: bool) -> Modules:
    modules = {"lstm": lstm.MODULES, "dense": dense.MODULES, "attention": transformer.MODULES}
    if training and "attention" in parts:
        # Importing PyTorch's compiler takes seconds, which nothing else need wait.
        from poremark.backends.gpu import compiled_transformer

        modules["attention"] = compiled_transformer.MODULES
    return {kind: module for part in parts for kind, module in modules.get(part, {}).items()}
