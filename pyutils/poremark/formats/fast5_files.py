"""FAST5, with one read or many to a file, compressed with gzip or VBZ."""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import vbz_h5py_plugin  # noqa: F401 (importing registers the VBZ filter)

from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import check_length
from poremark.formats.signal_read import CONTEXT_TAGS, Run, SignalRead
from poremark.support.errors import InputError
from poremark.support.parallel import batches

_READS_PER_MULTI_FILE = 4000
# Reading a run's forty tags takes longer than reading a read's signal.
_runs: dict[tuple[Path, str, float], Run] = {}


def read_file(path: Path, read_ids: Container[str] | None = None) -> Iterator[SignalRead]:
    for raw, metadata in _groups(path):
        read_id = _text(raw.attrs["read_id"])
        if read_ids is None or pod5_read_id(read_id) in read_ids:
            yield _read(path, read_id, raw, metadata)


def describe_reads(path: Path) -> Iterator[tuple[Run, str, int, int, int]]:
    """Each read's run, ID, number of samples, channel and first sample, without decoding its signal."""
    for raw, metadata in _groups(path):
        attributes, channel = raw.attrs, metadata["channel_id"].attrs
        number, start = int(channel.get("channel_number", 0)), int(attributes.get("start_time", 0))
        yield _run(path, metadata, channel), _text(attributes["read_id"]), len(raw["Signal"]), number, start


def _groups(path: Path) -> Iterator[tuple[h5py.Group, h5py.Group]]:
    """For each read, the group with its signal and the one that describes its channel and run."""
    with h5py.File(path, "r") as file:
        if "UniqueGlobalKey" in file:
            if "Raw" not in file:
                raise InputError(f"{path}: holds no raw signal")
            for raw in file["Raw/Reads"].values():
                yield raw, file["UniqueGlobalKey"]
        else:
            for name in file:
                group = file[name]
                if "Raw" not in group:
                    raise InputError(f"{path}: holds no raw signal for {name}")
                yield group["Raw"], group


def _read(path: Path, read_id: str, raw: h5py.Group, metadata: h5py.Group) -> SignalRead:
    """Each attribute costs as much as thousands of signal values, so only those that are kept are read."""
    attributes, channel, signal = raw.attrs, metadata["channel_id"].attrs, raw["Signal"]
    check_length(path, read_id, len(signal))
    end_reason = "unknown"
    if "end_reason" in attributes:
        names = h5py.check_enum_dtype(raw.attrs.get_id("end_reason").dtype) or {}
        end_reason = {value: name for name, value in names.items()}.get(attributes["end_reason"], "unknown")
    return SignalRead(
        read_id=read_id,
        signal=np.asarray(signal[()], np.int16),
        offset=channel["offset"],
        scale=channel["range"] / channel["digitisation"],
        run=_run(path, metadata, channel),
        source=path,
        channel=int(channel.get("channel_number", 0)),
        mux=int(attributes.get("start_mux", 0)),
        read_number=int(attributes.get("read_number", 0)),
        start_sample=int(attributes.get("start_time", 0)),
        median_before=float(attributes.get("median_before", "nan")),
        end_reason=end_reason,
        open_pore_level=float(attributes.get("open_pore_level", "nan")),
    )


def _run(path: Path, metadata: h5py.Group, channel: Mapping[str, Any]) -> Run:
    def tag_groups() -> Iterator[h5py.AttributeManager]:
        return (metadata[name].attrs for name in ("tracking_id", "context_tags") if name in metadata)

    run_id = next((_text(tags["run_id"]) for tags in tag_groups() if "run_id" in tags), "")
    key = (path.parent, run_id, channel["sampling_rate"])
    if not run_id or key not in _runs:
        tags = {name: _text(value) for group in tag_groups() for name, value in group.items()}
        _runs[key] = Run.from_tags(tags, channel["sampling_rate"], channel["digitisation"])
    return _runs[key]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def write_single_read_files(reads: Iterable[SignalRead], folder: Path) -> None:
    """One gzip-compressed file a read, named by its ID: the only form that the oldest basecallers read."""
    for read in reads:
        with h5py.File(folder / f"{read.read_id}.fast5", "w") as file:
            file.attrs["file_version"] = 1.0
            _write(read, file.create_group(f"Raw/Reads/Read_{read.read_number}"), file.create_group("UniqueGlobalKey"))


def write_multi_read_files(reads: Iterable[SignalRead], folder: Path) -> None:
    for number, batch in enumerate(
        batches(reads, _READS_PER_MULTI_FILE * 25_000, lambda read: len(read.signal) + 25_000)
    ):
        with h5py.File(folder / f"reads_{number}.fast5", "w") as file:
            file.attrs.update(file_version=np.bytes_("2.0"), file_type=np.bytes_("multi-read"))
            for read in batch:
                group = file.create_group(f"read_{read.read_id}")
                group.attrs["run_id"] = np.bytes_(read.run.run_id)
                _write(read, group.create_group("Raw"), group)


def _write(read: SignalRead, raw: h5py.Group, metadata: h5py.Group) -> None:
    run = read.run
    raw.create_dataset("Signal", data=read.signal, compression="gzip", compression_opts=1)
    raw.attrs.update(
        read_id=np.bytes_(read.read_id),
        read_number=np.int32(read.read_number),
        start_mux=np.uint8(read.mux),
        start_time=np.uint64(read.start_sample),
        duration=np.uint32(len(read.signal)),
        median_before=read.median_before,
    )
    metadata.create_group("channel_id").attrs.update(
        channel_number=np.bytes_(str(read.channel)),
        digitisation=float(run.digitisation),
        offset=read.offset,
        range=read.scale * run.digitisation,
        sampling_rate=float(run.sample_rate),
    )
    tracking, context = metadata.create_group("tracking_id").attrs, metadata.create_group("context_tags").attrs
    for name, value in run.to_tags().items():
        (context if name in CONTEXT_TAGS else tracking)[name] = np.bytes_(value.encode())
