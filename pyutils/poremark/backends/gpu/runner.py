"""Basecalling with the kernels. Scores stay on the card, and only bases and confidences come back."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import torch
from torch import Tensor

from poremark.backends.gpu.cards import card_of
from poremark.backends.gpu.decoding import decode
from poremark.backends.gpu.network import kernel_scores
from poremark.basecalling.runner import Batch, Decoded
from poremark.basecalling.torch_runner import TorchRunner
from poremark.model.model import Model
from poremark.support.parallel import map_threads

_MAX_BATCH = 4096
# One batch is being uploaded, one computed and one stitched.
_BATCHES_IN_FLIGHT = 3


class KernelRunner(TorchRunner):
    def __init__(self, model: Model, device: str, threads: int, chunk_size: int) -> None:
        super().__init__(model, device, threads, chunk_size, float32=False)
        self._backend = torch.get_device_module(self._device)
        self._uploads = self._backend.Stream(self._device)

    def _batch_for_card(self, steps: int, scores: int, width: int) -> int:
        # cuDNN holds a layer's gates for all steps at once, and the kernel for none.
        per_unit = 4 if card_of(self._device).has_fast_products else 16
        return min(self._rows_that_fit(steps * (3 * scores + per_unit * width)), _MAX_BATCH)

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Decoded]]:
        started = map_threads(partial(self._within_memory, self._start), batches, 1, ahead=_BATCHES_IN_FLIGHT)
        return ([row for finish in pieces for row in finish()] for pieces in started)

    def _start(self, batch: Batch) -> Callable[[], list[Decoded]]:
        """Queues the batch's work on the card, and gives a function that waits for the result."""
        with torch.inference_mode():
            scores = kernel_scores(self._network, self._upload(torch.from_numpy(batch)).to(self._dtype))
            bases, confidence = (part.to("cpu", non_blocking=True) for part in decode(scores, self._stay))
        done = self._backend.Event()
        done.record(self._backend.current_stream(self._device))

        def finish() -> list[Decoded]:
            done.synchronize()
            rows = zip(bases.numpy(), confidence.numpy(), strict=True)
            # Copies, so that a read which waits for its other chunks does not hold a batch's page-locked memory.
            return [(called.copy(), sure.copy()) for called, sure in rows]

        return finish

    def _upload(self, values: Tensor) -> Tensor:
        """On a stream of its own, so that it need not wait for the previous batch."""
        with self._backend.stream(self._uploads):
            values = values.to(self._device)
        if values.is_cuda:
            values.record_stream(torch.cuda.current_stream(self._device))
        return values
