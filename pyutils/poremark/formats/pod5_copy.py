"""Copying chosen reads into POD5 files. Signal that is already in POD5 is copied as it is, without decoding it."""

from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

import numpy as np
import pod5

from poremark.formats.calibration import sound_scale
from poremark.formats.pod5_files import Pod5Writer, fields_of, open_pod5, records_among, run_of
from poremark.formats.read_lists import listed_reads, require_found
from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import find_signal_files, read_signal
from poremark.formats.signal_read import Run
from poremark.support.errors import InputError, reading


def copy_reads(path: Path, read_ids: Container[str], writer_for: Callable[[str], Pod5Writer]) -> None:
    """Write each of these reads that the file holds, with a sound calibration, to the writer for its ID."""
    if path.suffix.lower() != ".pod5":
        for read in read_signal([path], read_ids):
            writer_for(pod5_read_id(read.read_id)).write(read)
        return
    for record, run in _pod5_records(path, read_ids):
        writer_for(str(record.read_id)).write_record(record, run, path)


def copy_listed(signal: Sequence[Path], lists: Sequence[Path], output: Path) -> None:
    """One POD5 file of the listed reads, every one of which must be in the signal."""
    if not lists:
        raise InputError("copying into POD5 needs a list of reads; give it with --read-ids")
    read_ids = listed_reads(lists)
    missing = set(read_ids)
    with Pod5Writer(output) as writer:

        def take(read_id: str) -> Pod5Writer:
            missing.remove(read_id)
            return writer

        for path in find_signal_files(signal):
            copy_reads(path, missing, take)
    require_found(missing, read_ids, lists[0])


def _pod5_records(path: Path, read_ids: Container[str]) -> Iterator[tuple[pod5.Read | pod5.CompressedRead, Run]]:
    runs: dict[str, Run] = {}
    with reading(path, "POD5"), open_pod5(path) as reader:
        for record in records_among(path, reader, read_ids):
            read = _compressed(reader, record) if reader.is_vbz_compressed else record.to_read()
            run = runs.get(read.run_info.acquisition_id) or run_of(read.run_info)
            runs[read.run_info.acquisition_id] = run
            offset, scale = read.calibration.offset, read.calibration.scale
            read.calibration = pod5.Calibration(offset, sound_scale(path, scale, offset, run.digitisation))
            yield read, run


def _compressed(reader: pod5.Reader, record: pod5.ReadRecord) -> pod5.CompressedRead:
    rows = record.signal_rows
    cells = (reader.signal_table.get_batch(row.batch_index)["signal"][row.batch_row_index] for row in rows)
    return pod5.CompressedRead(
        **fields_of(record),
        signal_chunks=[np.frombuffer(cell.as_py(), np.uint8) for cell in cells],
        signal_chunk_lengths=[row.sample_count for row in rows],
    )
