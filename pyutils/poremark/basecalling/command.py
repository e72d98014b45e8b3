"""`poremark-basecall`: signal files to a BAM or FASTQ file with Dorado's tags."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from poremark import __version__
from poremark.backends.device import choose_device, describe
from poremark.backends.spot_checks import SpotCheckError
from poremark.basecalling.engine import Engine, EngineOptions
from poremark.basecalling.tags import Tagger
from poremark.formats.call_writer import call_writer, check_call_extension
from poremark.formats.read_lists import read_listed_signal
from poremark.formats.signal import find_signal_files
from poremark.formats.speed import Speed
from poremark.model.config import ModelConfig
from poremark.model.download import locate_model
from poremark.model.lineage import Lineage, lineage_of_model
from poremark.model.model import load_model
from poremark.reads.noise import LIKELY_CAUSE, NoiseWatch
from poremark.support.outputs import atomic_file
from poremark.support.progress import track
from poremark.support.quality import mean_quality

log = logging.getLogger(__name__)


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
    blank = Speed("poremark", __version__, model.config.name, describe(device), options.threads, model.checksum)
    speed = _call_until_trusted(engine, files, output, lineage, options, replace(blank, trained=bool(lineage)))
    assert engine.choice
    speed.precision, speed.backend, speed.self_check = engine.precision, engine.choice.backend, engine.choice.summary
    speed.seconds, speed.startup_seconds = time.monotonic() - started, engine.ready_at - started
    log.info("%s", speed)
    return speed


def _call_until_trusted(
    engine: Engine, files: list[Path], output: Path, lineage: Lineage | None, options: Basecalling, blank: Speed
) -> Speed:
    """Each failed spot check costs the engine a fast part, so this ends at the latest with plain PyTorch."""
    while True:
        with suppress(SpotCheckError), atomic_file(output, files) as partial:
            return _write_calls(engine, files, partial, lineage, options, replace(blank))
        log.warning("Starting again from the first read, since the calls so far cannot be trusted.")


def _write_calls(
    engine: Engine, files: list[Path], path: Path, lineage: Lineage | None, options: Basecalling, speed: Speed
) -> Speed:
    config = engine.config
    tagger, noise = Tagger(config, options.emit_moves), NoiseWatch(config.name, _causes_of_noise(config))
    signal = read_listed_signal(files, options.read_lists, options.threads)
    with call_writer(path, tagger.read_groups, lineage.statement if lineage else None, options.threads) as write:
        for called in track(engine.call(signal), "Basecalling", "reads"):
            assert called.call.qualities is not None
            samples, bases = len(called.read.signal), len(called.call.sequence)
            quality = mean_quality(called.call.qualities)
            write(called.call, tagger.tags(called, quality))
            speed.count(samples, bases)
            if not options.keep_noise:
                # A calibration was fitted to good calls, and can lift noise to Q10.
                noise.add(samples, bases, min(quality, (quality - config.quality_bias) / (config.quality_scale or 1)))
    (noise.judge_part if options.read_lists else noise.judge_whole)()
    speed.judged_reads, speed.sound_reads = noise.judged, noise.sound
    return speed


def _causes_of_noise(config: ModelConfig) -> str:
    calibration = ", or the files' calibration is wrong" if config.scaling.strategy == "pa" else ""
    return (
        f"{LIKELY_CAUSE}. Otherwise it is untrained, or was not trained with {config.scaling.strategy} scaling"
        f"{calibration}. --keep-noise writes the calls anyway"
    )
