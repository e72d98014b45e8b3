"""The backend that runs any model on any device: plain PyTorch, with decoding and the loss on the host."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from poremark.backends.decoding import decode_rows
from poremark.backends.interface import Decoded, Signal
from poremark.backends.loss import crf_loss
from poremark.backends.torch_layers import Modules, Network
from poremark.model.layers import Transformer
from poremark.model.model import Model

_LARGEST_BATCH = 1024
_MOST_SCORE_BYTES_ON_HOST = 1 << 30


class TorchBackend:
    """`faster` has modules to use in place of the plain ones."""

    def __init__(self, model: Model, device: str, float32: bool, training: bool, faster: Modules | None = None) -> None:
        # Each thread of ours runs a whole batch, which gives the same numbers with any number of threads.
        torch.set_num_threads(1)
        # Otherwise cuDNN rounds float32 to the 10 bits of half precision.
        torch.backends.cudnn.allow_tf32 = False
        self.device, self.architecture = torch.device(device), model.config.architecture
        self._on_cpu, self._stay = self.device.type == "cpu", self.architecture.head.stay
        self._training, self._calls_in_half = training, not (float32 or self._on_cpu)
        self._dtype = torch.float16 if self._calls_in_half and not training else torch.float32
        self._bfloat16 = training and not float32 and _has_bfloat16(self.device)
        self.precision = "bfloat16" if self._bfloat16 else str(self._dtype).removeprefix("torch.")
        self.network = Network.of(model, faster).to(self.device, self._dtype).train(training)

    def batch_size(self, samples: int) -> int:
        if self._on_cpu:
            return 1 if self.architecture.all_of(Transformer) else 8
        score_bytes = samples // self.architecture.stride * self.architecture.head.size * self._dtype.itemsize
        # cuDNN holds a layer's gates for all steps at once.
        return max(1, min(self._rows_that_fit(samples, 16), _MOST_SCORE_BYTES_ON_HOST // score_bytes, _LARGEST_BATCH))

    def scores(self, signal: Signal) -> Tensor:
        """Without a gradient. A backend for training gives them in the precision of one for calling."""
        with (
            torch.no_grad(),
            torch.autocast(self.device.type, torch.float16, enabled=self._training and self._calls_in_half),
        ):
            return self.network(self.upload(torch.from_numpy(signal)).to(self._dtype))

    def decode(self, scores: Tensor) -> Decoded:
        return decode_rows((row.float().contiguous().numpy() for row in scores.cpu()), self._stay)

    def loss(self, scores: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
        return crf_loss(scores, labels, lengths, self._stay)

    def start(self, signal: Signal) -> Callable[[], Decoded]:
        if not self._on_cpu:
            scores = self.scores(signal).cpu()
            return lambda: self.decode(scores)
        # Rounding depends on a batch's shape, so a fixed shape makes a read's call independent of its neighbours.
        padded = np.resize(signal, (max(len(signal), self.batch_size(signal.shape[1])), signal.shape[1]))
        decoded = self.decode(self.scores(padded)[: len(signal)])
        return lambda: decoded

    def gradient(self, signal: Tensor, labels: Tensor, lengths: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Each chunk's loss, and the gradient of their sum for each of `network.trained_parameters()`."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            scores = self.network(self.upload(signal))
        losses = self.loss(scores, labels, lengths)
        return losses.detach(), torch.autograd.grad(losses.sum(), self.network.trained_parameters())

    def upload(self, values: Tensor) -> Tensor:
        return values.to(self.device)

    def _rows_that_fit(self, samples: int, values_per_unit: int) -> int:
        per_step = 3 * self.architecture.head.size + values_per_unit * self.architecture.width
        row_bytes = samples // self.architecture.stride * per_step * self._dtype.itemsize
        return int(0.8 * torch.cuda.mem_get_info(self.device)[0]) // row_bytes


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported()
    return torch.cuda.get_device_capability(device) >= (8, 0)
