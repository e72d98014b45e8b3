"""Which reads a signal file holds and how long they are, found without decoding them where the format allows."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.formats.chemistry import Chemistry
from poremark.formats.pod5_files import open_pod5, run_of
from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import read_file
from poremark.formats.signal_read import Run
from poremark.support.errors import reading

# R9's speed, for the chemistries whose files state none.
_USUAL_BASES_PER_SECOND = 450
# A UUID in each row, as 16 bytes.
PackedIds = NDArray[np.uint8]


@dataclass(frozen=True)
class ReadTable:
    """Some reads of one run, with an entry for each in every array. `starts` count samples from the run's start."""

    run_id: str
    chemistry: Chemistry
    ids: PackedIds
    samples: NDArray[np.int64]
    channels: NDArray[np.int64]
    starts: NDArray[np.int64]

    @property
    def bases(self) -> NDArray[np.int64]:
        """As many as pass through the pore in each read's time, at the chemistry's nominal speed."""
        return self.samples * (self.chemistry.speed or _USUAL_BASES_PER_SECOND) // self._sample_rate

    @property
    def hours(self) -> NDArray[np.int64]:
        """The hour of the run in which each read began."""
        return self.starts // (3600 * self._sample_rate)

    @property
    def _sample_rate(self) -> int:
        return self.chemistry.sample_rate or 4000


def pack_ids(names: Iterable[str]) -> PackedIds:
    packed = b"".join(uuid.UUID(pod5_read_id(name)).bytes for name in names)
    return np.frombuffer(packed, np.uint8).reshape(-1, 16)


def read_tables(path: Path) -> list[ReadTable]:
    """A signal file's reads, without their signal.

    In the order of the file. A SLOW5 file has no table, so all of it is read.
    """
    suffix = path.suffix.lower()
    with reading(path, suffix[1:].upper() or "signal"):
        if suffix == ".pod5":
            return list(_pod5_tables(path))
        rows = _fast5_rows(path) if suffix == ".fast5" else _decoded_rows(path)
        return [_table(run, list(members)) for run, members in groupby(rows, lambda row: row.run)]


class _Row(NamedTuple):
    run: Run
    name: str
    samples: int
    channel: int
    start: int


def _table(run: Run, rows: Sequence[_Row]) -> ReadTable:
    _, names, *figures = zip(*rows, strict=True)
    return ReadTable(run.run_id, run.chemistry, pack_ids(names), *(np.array(own).astype(np.int64) for own in figures))


def _pod5_tables(path: Path) -> Iterator[ReadTable]:
    runs: dict[str, Run] = {}
    with open_pod5(path) as reader:
        for batch in filter(lambda batch: batch.num_reads, reader.read_batches()):
            columns = batch.columns
            ids = np.frombuffer(columns.read_id.buffers()[1], np.uint8)[: 16 * batch.num_reads].reshape(-1, 16)
            channels = getattr(columns, "channel_32bit", columns.channel)
            figures = [np.array(column, np.int64) for column in (columns.num_samples, channels, columns.start)]
            run_numbers = np.array(columns.run_info.indices)
            for rows in np.split(np.arange(batch.num_reads), np.flatnonzero(np.diff(run_numbers)) + 1):
                if (name := columns.run_info[rows[0]].as_py()) not in runs:
                    runs[name] = run_of(batch.get_read(rows[0]).run_info)
                yield ReadTable(runs[name].run_id, runs[name].chemistry, ids[rows], *(own[rows] for own in figures))


def _fast5_rows(path: Path) -> Iterator[_Row]:
    from poremark.formats.fast5_files import describe_reads

    return map(_Row._make, describe_reads(path))


def _decoded_rows(path: Path) -> Iterator[_Row]:
    return (_Row(read.run, read.read_id, len(read.signal), read.channel, read.start_sample) for read in read_file(path))
