"""`poremark-basecall`: signal files to a BAM or FASTQ file with Dorado's tags."""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, timedelta
from pathlib import Path

from poremark import __version__
from poremark.backends.device import choose_device, describe
from poremark.basecalling.engine import CalledRead, Engine
from poremark.formats.call_writer import ReadGroups, Tags, call_writer, check_call_extension, move_table_tags
from poremark.formats.read_lists import read_listed_signal
from poremark.formats.signal import find_signal_files
from poremark.formats.signal_read import Run
from poremark.formats.speed import Speed
from poremark.model.download import locate_model
from poremark.model.lineage import lineage_of_model
from poremark.model.model import load_model
from poremark.support.outputs import atomic_file
from poremark.support.progress import track
from poremark.support.quality import mean_quality

log = logging.getLogger(__name__)


def basecall(
    model_name: str,
    signal: Sequence[Path],
    output: Path,
    *,
    device: str = "auto",
    threads: int = 1,
    emit_moves: bool = False,
    chunk_size: int | None = None,
    overlap: int | None = None,
    float32: bool = False,
    read_lists: Sequence[Path] = (),
    started: float | None = None,
) -> Speed:
    """Call every read. `started` is the `time.monotonic()` from which to count, so that start-up can be included."""
    started = started or time.monotonic()
    check_call_extension(output)
    files = find_signal_files(signal)
    folder = locate_model(model_name)
    model, lineage = load_model(folder), lineage_of_model(folder)
    device = choose_device(device)
    engine = Engine(model, device, threads, chunk_size, overlap, float32)
    speed = Speed(
        tool="poremark",
        version=__version__,
        model=model.config.name,
        model_sha256=model.checksum,
        hardware=describe(device),
        threads=threads,
        precision=engine.runner.precision,
        trained=bool(lineage),
    )
    groups: ReadGroups = {}
    with (
        atomic_file(output, files) as partial,
        call_writer(partial, groups, lineage.statement if lineage else None) as write,
    ):
        for called in track(engine.call(read_listed_signal(files, read_lists)), "Basecalling", "reads"):
            run = called.read.run
            group = "_".join(f"{_protocol_id(run)} {model.config.name}".split())
            if group not in groups:
                groups[group] = _read_group(run, model.config.name)
            write(called.call, _tags(called, group, engine, emit_moves))
            speed.count(len(called.read.signal), len(called.call.sequence))
    speed.seconds = time.monotonic() - started
    log.info("%s", speed)
    return speed


def _protocol_id(run: Run) -> str:
    """ONT's read groups name the protocol, which can span several acquisitions."""
    return run.details.get("protocol_run_id", "").strip() or run.run_id


def _read_group(run: Run, model: str) -> dict[str, str]:
    fields = {
        "PL": "ONT",
        "DT": run.started.astimezone(UTC).isoformat(),
        "DS": f"runid={_protocol_id(run)} basecall_model={'_'.join(model.split())}",
        "PU": run.details.get("flow_cell_id", ""),
        "LB": run.details.get("sample_id", ""),
    }
    return {key: " ".join(value.split()) for key, value in fields.items() if value.strip()}


def _tags(called: CalledRead, group: str, engine: Engine, emit_moves: bool) -> Tags:
    read, scaled = called.read, called.scaled
    rate = read.run.sample_rate
    started = read.run.started.astimezone(UTC) + timedelta(seconds=read.start_sample / rate)
    assert called.call.qualities is not None
    tags: Tags = [
        ("qs", round(mean_quality(called.call.qualities), 4), "f"),
        ("du", len(read.signal) / rate, "f"),
        ("ns", len(read.signal), "i"),
        ("ts", scaled.trim, "i"),
        ("mx", read.mux, "i"),
        ("ch", read.channel, "i"),
        ("st", started.isoformat(timespec="milliseconds"), "Z"),
        ("rn", read.read_number, "i"),
        ("fn", ascii(read.source.name)[1:-1], "Z"),
        ("sm", round(scaled.shift, 4), "f"),
        ("sd", round(scaled.scale, 4), "f"),
        ("sv", engine.config.scaling.strategy, "Z"),
        ("dx", 0, "i"),
        ("RG", group, "Z"),
    ]
    return (
        [*tags, *move_table_tags(called.moves, scaled.trim, engine.config.architecture.stride)] if emit_moves else tags
    )
