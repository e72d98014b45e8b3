"""Running the plain PyTorch network, on a CUDA card or on the CPU."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch

from poremark.backends.decoding import decode
from poremark.basecalling.runner import Batch, Decoded
from poremark.model.layers import Network
from poremark.model.model import Model
from poremark.support.parallel import map_threads

log = logging.getLogger(__name__)

Result = TypeVar("Result")
_MAX_GPU_BATCH = 1024
_MAX_SCORE_BYTES = 2 << 30


class TorchRunner:
    def __init__(self, model: Model, device: str, threads: int, chunk_size: int, float32: bool) -> None:
        # Each thread of ours runs a whole batch, which gives the same numbers with any number of threads.
        torch.set_num_threads(1)
        self._device, self._threads = torch.device(device), threads
        self._dtype = torch.float32 if float32 or device == "cpu" else torch.float16
        self._network = Network.of(model).to(self._device, self._dtype).eval()
        self.precision = str(self._dtype).removeprefix("torch.")
        architecture = model.config.architecture
        self._stay = architecture.head.stay
        if device == "cpu":
            self.batch_size = 1 if architecture.transformer else 8
        else:
            steps, scores = chunk_size // architecture.stride, 4 ** (architecture.head.state_len + 1)
            self.batch_size = max(1, self._batch_for_card(steps, scores, architecture.head.insize))

    def _batch_for_card(self, steps: int, scores: int, width: int) -> int:
        by_host = _MAX_SCORE_BYTES // (steps * scores * self._dtype.itemsize)
        return min(self._rows_that_fit(steps * (3 * scores + 16 * width)), by_host, _MAX_GPU_BATCH)

    def _rows_that_fit(self, values_per_row: int) -> int:
        return int(0.8 * torch.cuda.mem_get_info(self._device)[0]) // (values_per_row * self._dtype.itemsize)

    def run(self, batches: Iterable[Batch]) -> Iterator[list[Decoded]]:
        if self._device.type == "cpu":
            return map_threads(self._run_on_cpu, batches, self._threads)
        scores = map_threads(self.scores_within_memory, batches, 1, ahead=2)
        return (list(map_threads(self._decode, batch, self._threads)) for batch in scores)

    def _run_on_cpu(self, batch: Batch) -> list[Decoded]:
        # Rounding depends on a batch's shape, so a fixed shape makes a read's call independent of its neighbours.
        padded = np.resize(batch, (self.batch_size, batch.shape[1]))
        return [self._decode(scores) for scores in self._scores(padded)[: len(batch)]]

    def _scores(self, batch: Batch) -> list[torch.Tensor]:
        with torch.inference_mode():
            return list(self._network(torch.from_numpy(batch).to(self._device, self._dtype)).cpu())

    def scores_within_memory(self, batch: Batch) -> list[torch.Tensor]:
        return [row for piece in self._within_memory(self._scores, batch) for row in piece]

    def _within_memory(self, work: Callable[[Batch], Result], batch: Batch) -> list[Result]:
        """The results for successive pieces of the batch, which halve whenever the card's memory runs out."""
        results, done = [], 0
        while done < len(batch):
            try:
                results.append(work(batch[done : done + self.batch_size]))
                done += self.batch_size
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size //= 2
                log.info("The GPU ran out of memory; going on with batches of %d.", self.batch_size)
        return results

    def _decode(self, scores: torch.Tensor) -> Decoded:
        return decode(scores.float().contiguous().numpy(), self._stay)
