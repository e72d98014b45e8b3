"""POD5, the format of current MinKNOW and of the pipeline's shards."""

import tempfile
import uuid
from collections.abc import Container, Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pod5
from numpy.typing import NDArray
from pod5.signal_tools import vbz_decompress_signal_into

from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import check_length
from poremark.formats.signal_read import CONTEXT_TAGS, Run, SignalRead
from poremark.support.errors import InputError, writing

_COPIED_FIELDS = (
    "read_id", "pore", "calibration", "read_number", "start_sample", "median_before", "end_reason", "run_info",
    "num_minknow_events", "open_pore_level", "expected_open_pore_level", "selected_read_level",
)  # fmt: skip


@contextmanager
def open_pod5(path: Path) -> Iterator[pod5.Reader]:
    """A reader for a file of any POD5 version, even where the current folder is read-only."""
    path = path.absolute()
    with ExitStack() as stack:
        try:
            reader = pod5.Reader(path)
        except RuntimeError as error:
            # The library converts an old file's tables as it opens them, and always in the current folder.
            if ".tmp_pod5" not in str(error):
                raise
            with chdir(stack.enter_context(tempfile.TemporaryDirectory())):
                reader = pod5.Reader(path)
        yield stack.enter_context(reader)


def records_among(path: Path, reader: pod5.Reader, read_ids: Container[str] | None) -> Iterator[pod5.ReadRecord]:
    """The records of these reads, or with None of all the reads, in the order of the file."""
    for batch in reader.read_batches():
        for row, read_id in enumerate(pod5.format_read_ids(batch.read_id_column)):
            if read_ids is None or read_id in read_ids:
                record = batch.get_read(row)
                check_length(path, read_id, record.num_samples)
                yield record


def fields_of(record: pod5.ReadRecord) -> dict[str, Any]:
    """All that a copy of the read keeps, but its signal."""
    return {name: value for name in _COPIED_FIELDS if (value := getattr(record, name, None)) is not None}


def read_file(path: Path, read_ids: Container[str] | None = None) -> Iterator[SignalRead]:
    with open_pod5(path) as reader:
        yield from _reads(path, reader, read_ids)


def _reads(path: Path, reader: pod5.Reader, read_ids: Container[str] | None) -> Iterator[SignalRead]:
    """Whole columns are read at once: asking a record for each field takes longer than decompressing a short read."""
    runs: dict[str, Run] = {}
    signal_table = _SignalTable(reader)
    for batch in reader.read_batches():
        names, table = pod5.format_read_ids(batch.read_id_column), batch.columns
        chosen = np.flatnonzero([read_ids is None or name in read_ids for name in names])
        columns = (
            *(table.num_samples, table.signal, table.run_info, table.end_reason, table.open_pore_level),
            *(table.calibration_offset, table.calibration_scale, getattr(table, "channel_32bit", table.channel)),
            *(table.well, table.read_number, table.start, table.median_before),
        )
        values = zip(chosen.tolist(), *(column.take(chosen).to_pylist() for column in columns), strict=True)
        for row, samples, signal_rows, run_id, end_reason, open_pore, offset, scale, *place in values:
            channel, mux, number, start, median_before = place
            if run_id not in runs:
                runs[run_id] = run_of(batch.get_read(row).run_info)
            check_length(path, names[row], samples)
            signal = (
                signal_table.decompress(signal_rows, samples)
                if reader.is_vbz_compressed
                else batch.get_read(row).signal
            )
            details = channel, mux, number, start, median_before, end_reason.upper(), open_pore
            yield SignalRead(names[row], signal, offset, scale, runs[run_id], path, *details)


class _SignalTable:
    """It is quickest if reads are asked for in the order of the file."""

    def __init__(self, reader: pod5.Reader) -> None:
        self._reader, self._number = reader, -1

    def decompress(self, rows: list[int], samples: int) -> NDArray[np.int16]:
        signal, done = np.empty(samples, np.int16), 0
        for row in rows:
            number, place = divmod(row, self._reader.signal_batch_row_count)
            if number != self._number:
                batch = self._reader.signal_table.get_batch(number)
                self._number, self._cells, self._lengths = number, batch["signal"], batch["samples"].to_pylist()
            piece = signal[done : done + self._lengths[place]]
            vbz_decompress_signal_into(memoryview(self._cells[place].as_buffer()), piece)
            done += self._lengths[place]
        if done != samples:
            raise ValueError(f"a read has {done:,} samples where its record says {samples:,}")
        return signal


def run_of(info: pod5.RunInfo) -> Run:
    """The run that a POD5 file describes.

    POD5's own fields come first, but ONT's converter leaves them empty where early runs had only tags.
    """
    fields = {
        "run_id": info.acquisition_id,
        "exp_start_time": info.acquisition_start_time.isoformat(),
        "exp_script_name": info.protocol_name,
        "flow_cell_id": info.flow_cell_id,
        "flow_cell_product_code": info.flow_cell_product_code,
        "protocol_run_id": info.protocol_run_id,
        "sample_id": info.sample_id,
        "sequencing_kit": info.sequencing_kit,
    }
    tags = {**info.tracking_id, **info.context_tags, **{name: value for name, value in fields.items() if value}}
    return Run.from_tags(tags, info.sample_rate, info.adc_max - info.adc_min + 1)


class Pod5Writer:
    """Writes reads of any origin to one POD5 file. Use as a context manager."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        with writing(self._name, RuntimeError):
            self._writer = pod5.Writer(path, software_name="poremark")
        self._runs: dict[str, Run] = {}
        self._run_infos: dict[str, pod5.RunInfo] = {}

    def __enter__(self) -> "Pod5Writer":
        return self

    def __exit__(self, *_: object) -> None:
        with writing(self._name, RuntimeError):
            self._writer.close()

    def write(self, read: SignalRead) -> None:
        self.write_record(self._convert(read), read.run, read.source)

    def write_record(self, record: pod5.Read | pod5.CompressedRead, run: Run, source: Path) -> None:
        first = self._runs.setdefault(run.run_id, run)
        if run.chemistry.conflicts_with(first.chemistry):
            raise InputError(
                f"{source}: its signal ({run.chemistry}) shares the run ID '{first.run_id}' with another "
                f"chemistry ({first.chemistry}); make each a sample of its own"
            )
        # A POD5 file may describe each run only once, but a run's files can differ in details such as temperature.
        record.run_info = self._run_infos.setdefault(run.run_id, record.run_info)
        with writing(self._name, RuntimeError):
            self._writer.add_read(record)

    def _convert(self, read: SignalRead) -> pod5.Read:
        reason = pod5.EndReasonEnum.__members__.get(read.end_reason.upper(), pod5.EndReasonEnum.UNKNOWN)
        return pod5.Read(
            read_id=uuid.UUID(pod5_read_id(read.read_id)),
            pore=pod5.Pore(read.channel, read.mux, "not_set"),
            calibration=pod5.Calibration(read.offset, read.scale),
            read_number=read.read_number,
            start_sample=read.start_sample,
            median_before=read.median_before,
            end_reason=pod5.EndReason.from_reason_with_default_forced(reason),
            run_info=self._run_infos.get(read.run.run_id) or _run_info(read.run),
            open_pore_level=read.open_pore_level,
            signal=read.signal,
        )


def _run_info(run: Run) -> pod5.RunInfo:
    details = run.details
    # PromethION's converter counts from 0; MinION's is centred on it.
    adc_min = 0 if run.digitisation == 2048 else -(run.digitisation // 2)
    return pod5.RunInfo(
        acquisition_id=run.run_id,
        acquisition_start_time=run.started,
        adc_max=adc_min + run.digitisation - 1,
        adc_min=adc_min,
        context_tags={key: value for key, value in details.items() if key in CONTEXT_TAGS}
        | {"sample_frequency": str(run.sample_rate)},
        experiment_name=details.get("protocol_group_id", ""),
        flow_cell_id=details.get("flow_cell_id", ""),
        flow_cell_product_code=run.flow_cell,
        protocol_name=details.get("exp_script_name", ""),
        protocol_run_id=details.get("protocol_run_id", ""),
        protocol_start_time=run.started,
        sample_id=details.get("sample_id", ""),
        sample_rate=run.sample_rate,
        sequencing_kit=run.kit.lower(),
        sequencer_position=details.get("device_id", ""),
        sequencer_position_type=details.get("device_type", ""),
        software="poremark",
        system_name=details.get("hostname", ""),
        system_type=details.get("host_product_code", ""),
        tracking_id={key: value for key, value in details.items() if key not in CONTEXT_TAGS},
    )
