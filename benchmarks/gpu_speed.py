"""Timing a model alone, in poremark and in Bonito, on random chunks."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from peer import bonito_module

from poremark.backends.choice import Choice
from poremark.backends.parts import fast_parts
from poremark.backends.runner import Runner
from poremark.backends.trials import Setting
from poremark.model.config import read_config
from poremark.model.layers import Recurrent
from poremark.model.model import load_model
from poremark.training.chunk_files import ChunkWriter, LabelledChunk
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.dataset import open_chunks
from poremark.training.loop import Schedule, Trainer

_SAMPLES_PER_BASE = 12
_BATCHES_PER_TIMING = 4


@dataclass(frozen=True)
class Workload:
    """`model` is a Bonito folder, which both programs load."""

    model: Path
    device: str
    samples: int
    batch: int
    threads: int
    repeats: int

    def signal(self) -> torch.Tensor:
        return torch.randn(self.batch, self.samples)

    def labels(self) -> torch.Tensor:
        return torch.randint(4, (self.batch, self.samples // _SAMPLES_PER_BASE))

    def time(self, work: Callable[[], object], batches: int = 1) -> dict[str, float]:
        """The first two runs compile and capture, and do not count."""
        seconds = []
        for _ in range(2 + self.repeats):
            started = time.perf_counter()
            work()
            torch.get_device_module(self.device).synchronize()
            seconds.append(time.perf_counter() - started)
        peak = torch.cuda.max_memory_allocated() if self.device != "cpu" else np.nan
        samples = self.batch * self.samples
        return {
            "M samples/s": batches * samples / statistics.median(seconds[2:]) / 1e6,
            "batch": self.batch,
            "KiB/sample": peak / samples / 1024,
        }


def poremark_calling(workload: Workload) -> dict[str, float]:
    """From signal on the host to bases and confidences on the host, in batches of the size that poremark chooses."""
    choice = _every_fast_part(workload, training=False)
    runner = Runner(choice.setting.open(choice.parts), workload.device, workload.threads, workload.samples)
    workload = replace(workload, batch=runner.batch_size)
    batch = workload.signal().numpy()
    return workload.time(lambda: list(runner.run(repeat(batch, _BATCHES_PER_TIMING))), _BATCHES_PER_TIMING)


def bonito_calling(workload: Workload) -> dict[str, float]:
    """The faster of half precision and, for LSTMs, 8 bits."""
    is_recurrent = bool(read_config(workload.model).architecture.all_of(Recurrent))
    timings = [_bonito_calling(workload, quantize) for quantize in {False, is_recurrent}]
    return max(timings, key=lambda timing: timing["M samples/s"])


def _bonito_calling(workload: Workload, quantize: bool) -> dict[str, float]:
    options = {"chunksize": workload.samples, "batchsize": workload.batch, "quantize": quantize, "use_koi": True}
    model = bonito_module("util").load_model(str(workload.model), workload.device, **options)
    call, signal = bonito_module("crf.basecall").compute_scores, workload.signal()[:, None]
    return workload.time(lambda: call(model, signal))


def poremark_training(workload: Workload) -> dict[str, float]:
    """Reading and augmenting the chunks are part of the step."""
    choice = _every_fast_part(workload, training=True)
    model = choice.setting.model
    with TemporaryDirectory() as scratch:
        for folder in (Path(scratch), Path(scratch, "validation")):
            writer = ChunkWriter(folder, workload.samples, workload.samples // _SAMPLES_PER_BASE)
            for key, (signal, label) in enumerate(zip(workload.signal(), workload.labels(), strict=True)):
                writer.write(LabelledChunk(signal.numpy(), label.byte().numpy(), key, key))
            writer.close()
        chunks, _ = open_chunks([Path(scratch)], model.config.architecture)
        schedule = Schedule(1, workload.batch, 1e-5, 1, 1, 0)
        trainer = Trainer(model, ChunkRunner(choice, workload.samples), schedule, Path(scratch, "checkpoint.pt"), "")
        return workload.time(lambda: trainer.step(chunks, np.arange(workload.batch), 0, 2))


def _every_fast_part(workload: Workload, training: bool) -> Choice:
    """The self-check would learn nothing from random chunks."""
    setting = Setting(load_model(workload.model), workload.device, training, threads=workload.threads)
    return Choice(setting, fast_parts(setting.model.config.architecture, workload.device, training), "")


def bonito_training(workload: Workload) -> dict[str, float]:
    model = bonito_module("util").load_model(str(workload.model), workload.device, half=False).train()
    sizes = {"chunks_per_epoch": workload.batch, "batch_size": workload.batch}
    trainer = bonito_module("training").Trainer(model, workload.device, None, None, **sizes)
    trainer.init_optimizer(1e-5)
    labels = workload.labels() + 1
    batch = workload.signal()[:, None], labels, torch.full((workload.batch,), labels.shape[1])
    return workload.time(lambda: trainer.train_one_step(batch))
