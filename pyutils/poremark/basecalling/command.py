"""`poremark-basecall`: signal files to a BAM or FASTQ file with Dorado's tags."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from poremark import __version__
from poremark.backends.choice import Choice
from poremark.backends.device import choose_device, describe
from poremark.backends.runner import Runner
from poremark.backends.spot_checks import SpotCheckError
from poremark.basecalling.engine import Engine, EngineOptions, reads_for_trial
from poremark.basecalling.feeders import run_feeders
from poremark.basecalling.stream import LocalNetwork, Network, call_reads
from poremark.basecalling.tags import Tagger
from poremark.formats.call_writer import ReadGroups, check_call_extension, join_records, record_writer
from poremark.formats.read_lists import Share, read_listed_signal
from poremark.formats.signal import find_signal_files
from poremark.formats.speed import Speed
from poremark.model.config import ModelConfig
from poremark.model.download import locate_model
from poremark.model.lineage import lineage_of_model
from poremark.model.model import load_model
from poremark.reads.noise import LIKELY_CAUSE, NoiseWatch
from poremark.support.hardware import keep_freed_memory
from poremark.support.outputs import atomic_file
from poremark.support.progress import track
from poremark.support.quality import mean_quality

log = logging.getLogger(__name__)

# Only a network that takes large batches, as on a card, can outrun one process. Each feeder then needs up to 2 GB.
_SMALLEST_BATCH_TO_FEED, _MOST_FEEDERS, _FEWEST_BATCHES_TO_A_FEEDER = 64, 4, 4


@dataclass(frozen=True)
class Basecalling:
    """With `read_lists`, only the reads that they name are called."""

    device: str = "auto"
    threads: int = 1
    read_lists: Sequence[Path] = ()
    emit_moves: bool = False
    keep_noise: bool = False
    engine: EngineOptions = field(default_factory=EngineOptions)


def basecall(
    model_name: str, signal: Sequence[Path], output: Path, options: Basecalling, started: float | None = None
) -> Speed:
    """Call every read. `started` is the `time.monotonic()` from which to count, so that start-up can be included."""
    started = started or time.monotonic()
    check_call_extension(output)
    files = find_signal_files(signal)
    folder = locate_model(model_name)
    model, lineage = load_model(folder), lineage_of_model(folder)
    device = choose_device(options.device)
    engine = Engine(model, device, options.threads, options.engine)
    speed = Speed("poremark", __version__, model.config.name, describe(device), options.threads, model.checksum)
    with atomic_file(output, files) as partial:
        job = _Job(engine, files, partial, lineage.statement if lineage else None, options)
        choice, parts = job.call_until_trusted()
        noise = _noise_watch(model.config)
        for part in parts:
            speed.count(*part.amounts)
            noise.merge(part.noise)
        (noise.judge_part if options.read_lists else noise.judge_whole)()
        read_groups = {name: group for part in parts for name, group in part.read_groups.items()}
        join_records([part.records for part in parts], partial, read_groups, job.note)
    speed = replace(
        speed,
        precision=engine.precision,
        backend=choice.backend,
        self_check=choice.summary,
        trained=bool(lineage),
        seconds=time.monotonic() - started,
        startup_seconds=engine.ready_at - started,
        judged_reads=noise.judged,
        sound_reads=noise.sound,
    )
    log.info("%s", speed)
    return speed


class _Part(NamedTuple):
    """What one process called. `amounts` are its reads, samples and bases."""

    records: Path
    read_groups: ReadGroups
    amounts: tuple[int, int, int]
    noise: NoiseWatch


@dataclass(frozen=True)
class _Job:
    """The parts are written beside `output`. The `note` goes with every read."""

    engine: Engine
    files: list[Path]
    output: Path
    note: str | None
    options: Basecalling

    def call_until_trusted(self) -> tuple[Choice, list[_Part]]:
        """Each failed spot check costs a fast part, so this ends at the latest with plain PyTorch."""
        first_reads = reads_for_trial(read_listed_signal(self.files, self.options.read_lists))
        choice = self.engine.choose(first_reads)
        while True:
            try:
                return choice, self._call_all(self.engine.start(choice, first_reads))
            except SpotCheckError as error:
                log.warning("Starting again from the first read, since the calls so far cannot be trusted.")
                choice = error.choice

    def _call_all(self, runner: Runner) -> list[_Part]:
        count = self._feeders_for(runner)
        if count <= 1:
            return [self._call(Share(), LocalNetwork(runner))]
        keep_freed_memory(True)
        longest = self.engine.chunker.longest
        return run_feeders(lambda number, network: self._call(Share(number, count), network), count, runner, longest)

    def _feeders_for(self, runner: Runner) -> int:
        """Only POD5 lets a process pass over the others' reads for nothing. It has about a byte to a sample."""
        if runner.batch_size < _SMALLEST_BATCH_TO_FEED or any(path.suffix.lower() != ".pod5" for path in self.files):
            return 1
        batches = sum(path.stat().st_size for path in self.files) // (runner.batch_size * self.engine.chunker.size)
        return min(self.options.threads, _MOST_FEEDERS, batches // _FEWEST_BATCHES_TO_A_FEEDER)

    def _call(self, share: Share, network: Network) -> _Part:
        config, path = self.engine.config, self.output.with_name(f"{share.number}.{self.output.name}")
        tagger, noise = Tagger(config, self.options.emit_moves), _noise_watch(config)
        signal = read_listed_signal(self.files, self.options.read_lists, share if share.of > 1 else None)
        calls = call_reads(signal, network, config, self.engine.chunker)
        reads = samples = bases = 0
        with record_writer(path, self.note) as write:
            for called in calls if share.number else track(calls, "Basecalling", "reads", weight=lambda _: share.of):
                assert called.call.qualities is not None
                length, called_bases = len(called.read.signal), len(called.call.sequence)
                quality = mean_quality(called.call.qualities)
                write(called.call, tagger.tags(called, quality))
                reads, samples, bases = reads + 1, samples + length, bases + called_bases
                if not self.options.keep_noise:
                    # A calibration was fitted to good calls, and can lift noise to Q10.
                    uncalibrated = (quality - config.quality_bias) / (config.quality_scale or 1)
                    noise.add(length, called_bases, min(quality, uncalibrated))
        return _Part(path, tagger.read_groups, (reads, samples, bases), noise)


def _noise_watch(config: ModelConfig) -> NoiseWatch:
    calibration = ", or the files' calibration is wrong" if config.scaling.strategy == "pa" else ""
    cause = (
        f"{LIKELY_CAUSE}. Otherwise it is untrained, or was not trained with {config.scaling.strategy} scaling"
        f"{calibration}. --keep-noise writes the calls anyway"
    )
    return NoiseWatch(config.name, cause)
