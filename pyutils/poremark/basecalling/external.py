"""What goes before and after an external basecaller: signal in its format, and its calls in poremark's."""

import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pysam
from numpy.typing import NDArray

from poremark.formats.call_files import is_call_file
from poremark.formats.call_writer import ReadGroups, call_writer
from poremark.formats.calls import Call, read_call_file
from poremark.formats.read_names import UUID
from poremark.formats.results import table_rows
from poremark.formats.speed import Speed
from poremark.model.lineage import lineage_of_model
from poremark.reads.noise import NoiseWatch
from poremark.support.errors import InputError, reading
from poremark.support.outputs import atomic_file, atomic_folder
from poremark.support.programs import version_in
from poremark.support.progress import track
from poremark.support.quality import mean_quality


def convert_signal(signal: Sequence[Path], signal_format: str, output: Path, read_lists: Sequence[Path] = ()) -> None:
    from poremark.formats import fast5_files, slow5_files
    from poremark.formats.pod5_copy import copy_listed
    from poremark.formats.read_lists import read_listed_signal

    writers = {
        "fast5": fast5_files.write_multi_read_files,
        "fast5-single": fast5_files.write_single_read_files,
        "blow5": lambda reads, folder: slow5_files.write_file(reads, folder / "reads.blow5"),
        "pod5": lambda _reads, folder: copy_listed(signal, read_lists, folder / "reads.pod5"),
    }
    if signal_format not in writers:
        raise InputError(f"--format {signal_format}: must be one of {', '.join(writers)}")
    with atomic_folder(output, "convert", signal) as folder:
        writers[signal_format](track(read_listed_signal(signal, read_lists), "Converting", "reads"), folder)


def collect_calls(
    folder: Path,
    patterns: Sequence[str],
    indexes: Sequence[Path],
    record: Path,
    output: Path,
    model: Path | None = None,
) -> Speed:
    """Gather every call below `folder`, failed-quality ones too, into one file that names reads by their IDs.

    `record` has the `key=value` lines that the pipeline noted round the command, which give the speed. If poremark
    trained the `model`, the calls state its lineage.
    """
    speed, lineage = _read_record(record), lineage_of_model(model) if model else None
    speed.trained, note = bool(lineage), lineage.statement if lineage else None
    samples = {row["read_id"]: int(row["samples"]) for index in indexes for row in table_rows(index)}
    speed.reads, speed.samples = len(samples), sum(samples.values())
    matches = {path for pattern in patterns for path in folder.glob(pattern)}
    files = sorted(path for path in matches if is_call_file(path) and path.is_file() and path.stat().st_size)
    with atomic_file(output) as partial, call_writer(partial, _read_groups(files), note) as write:
        called, noise = False, NoiseWatch(f"{speed.tool} {speed.model}".strip())
        for call in _with_read_ids(files, samples.keys(), speed.tool):
            called |= bool(call.sequence)
            write(call, [("BC", call.barcode, "Z")] if call.barcode else [])
            speed.bases += 0 if call.is_duplex else len(call.sequence)
            if not call.is_duplex and call.qualities is not None and _are_measured(call.qualities):
                noise.add(samples[call.read_id], len(call.sequence), mean_quality(call.qualities))
        if not called:
            raise InputError(f"{speed.tool} reported success but wrote no reads; check its model and arguments")
        noise.judge_part()
    speed.judged_reads, speed.sound_reads = noise.judged, noise.sound
    speed.startup_seconds = _startup_seconds(folder, speed.seconds)
    return speed


def _are_measured(qualities: NDArray[np.uint8]) -> bool:
    """A basecaller without qualities writes one placeholder for all."""
    return len(qualities) > 0 and qualities.min() < qualities.max()


def _startup_seconds(folder: Path, seconds: float) -> float | None:
    """Known if the command has written how long it spent on calling alone."""
    with suppress(OSError, ValueError):
        calling = float((folder / "calling_milliseconds.txt").read_text()) / 1000
        return seconds - calling if 0 < calling <= seconds else None
    return None


def _read_record(record: Path) -> Speed:
    with reading(record, "a run record"):
        noted = dict(line.split("=", 1) for line in record.read_text().splitlines())
        version = version_in(noted["version"]) or noted["version"].strip() or "unknown"
        seconds = float(noted["ended"]) - float(noted["started"])
        hardware = noted["hardware"].strip()
        return Speed(
            noted["tool"],
            version,
            noted["model"],
            hardware,
            int(noted["threads"]) if noted["threads"] else None,
            seconds=seconds,
        )


def _with_read_ids(files: list[Path], read_ids: Set[str], tool: str) -> Iterator[Call]:
    """Simplex calls, then duplex ones, whose strands may be parts of split reads that come later in the files."""
    parents: dict[str, str] = {}
    duplex_files = []
    for path in files:
        for call in read_call_file(path):
            if not call.is_duplex:
                call = _named_by_read_id(call, read_ids, tool)
                if call.name in parents:
                    raise InputError(f"{tool} wrote read {call.name} twice; narrow `outputs` in its table entry")
                parents[call.name] = call.read_id
                yield call
            elif path not in duplex_files:
                duplex_files.append(path)
    for path in duplex_files:
        for call in read_call_file(path):
            if call.is_duplex:
                yield replace(call, read_id=";".join(parents.get(name, name) for name in call.name.split(";")))


def _named_by_read_id(call: Call, read_ids: Set[str], tool: str) -> Call:
    """Old basecallers name a read after its FAST5 file, which `convert_signal` named after the read."""
    if call.read_id in read_ids:
        return call
    for name in (call.name.rpartition("/")[2].removesuffix(".fast5"), *re.findall(UUID, call.name)):
        if name in read_ids:
            return replace(call, name=name, read_id=name)
    raise InputError(f"{tool} wrote a read named {call.name}, which is not in its input and names no parent that is")


def _read_groups(files: list[Path]) -> ReadGroups:
    """They name the model, by which a polisher chooses its own."""
    groups: ReadGroups = {}
    for path in files:
        if path.suffix == ".bam":
            with reading(path, "BAM"), pysam.AlignmentFile(str(path), check_sq=False) as file:
                groups |= {group.pop("ID"): group for group in file.header.to_dict().get("RG", [])}
    return groups
