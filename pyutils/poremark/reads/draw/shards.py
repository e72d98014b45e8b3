"""Writing drawn reads into POD5 shards, each with its index."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import write_table
from poremark.reads.draw.pool import Reads
from poremark.reads.draw.signal_files import SignalFiles, ids_of
from poremark.reads.index import CONSENSUS_ONLY, EVERYTHING, INDEX_COLUMNS
from poremark.support.parallel import map_processes
from poremark.support.progress import track

# Writes those of the reads that a file holds, each to the writer for its ID.
Copy = Callable[[Path, Container[str], Callable[[str], Pod5Writer]], None]
# Each worker fills about this many shards of every set, so that few are left part full.
_SHARDS_PER_WORKER = 5


def write_shards(
    files: SignalFiles, sets: Sequence[Reads], copy: Copy, folder: Path, prefix: str, shard_samples: int, threads: int
) -> list[list[str]]:
    """Gives the names of each set's shards. No shard mixes sets, and each input file is opened only once."""
    samples = sum(np.bincount(reads["file"], reads["samples"], len(files.paths)) for reads in sets)
    worker_of_file = _numbered(np.asarray(samples), _SHARDS_PER_WORKER * shard_samples * len(sets))
    work: dict[int, dict[str, Reads]] = {}
    names: list[list[str]] = []
    for reads in sets:
        names.append([])
        for share in _runs_of(reads, worker_of_file[reads["file"]]):
            for shard in _runs_of(share, _numbered(share["samples"], shard_samples)):
                name = f"{prefix}_{sum(map(len, names)):04d}"
                names[-1].append(name)
                work.setdefault(worker_of_file[shard["file"][0]], {})[name] = shard

    def write(shards: dict[str, Reads]) -> None:
        _write_signal(files.paths, shards, copy, folder)
        for name, reads in shards.items():
            write_table(folder / f"{name}.tsv", INDEX_COLUMNS, _index_rows(files, reads))

    for _ in track(map_processes(write, work.values(), max(1, min(threads, len(work)))), "Copying", "parts", len(work)):
        pass
    return names


def _numbered(sizes: np.ndarray, limit: int) -> np.ndarray:
    """A group's number for each item. A new group starts once one has reached the limit."""
    numbers, totals = np.zeros(len(sizes), np.int64), np.cumsum(sizes)
    end = np.searchsorted(totals, limit) + 1
    while end < len(sizes):
        numbers[end] = 1
        end = np.searchsorted(totals, totals[end - 1] + limit) + 1
    return np.cumsum(numbers)


def _runs_of(reads: Reads, numbers: np.ndarray) -> list[Reads]:
    return np.split(reads, np.flatnonzero(np.diff(numbers)) + 1) if len(reads) else []


def _write_signal(paths: Sequence[Path], shards: Mapping[str, Reads], copy: Copy, folder: Path) -> None:
    wanted: dict[int, dict[str, str]] = {}
    for name, reads in shards.items():
        for file, read_id in zip(reads["file"].tolist(), ids_of(reads), strict=True):
            wanted.setdefault(file, {})[read_id] = name
    last_files = {name: reads["file"][-1] for name, reads in shards.items()}
    writers: dict[str, Pod5Writer] = {}
    with ExitStack() as stack:
        closers = {name: stack.enter_context(ExitStack()) for name in shards}

        def writer_for(read_id: str) -> Pod5Writer:
            name = shard_of.pop(read_id)
            if name not in writers:
                writers[name] = closers[name].enter_context(Pod5Writer(folder / f"{name}.pod5"))
            return writers[name]

        for file in sorted(wanted):
            shard_of = wanted[file]
            copy(paths[file], shard_of, writer_for)
            for name in [name for name in writers if last_files[name] == file]:
                closers[name].close()


def _index_rows(files: SignalFiles, reads: Reads) -> Iterator[tuple[object, ...]]:
    chemistries = [str(chemistry) for chemistry in files.chemistries]
    columns = reads[["samples", "chemistry", "file", "channel", "bases", "rank", "forced"]].tolist()
    for read_id, (samples, chemistry, file, *figures, forced) in zip(ids_of(reads), columns, strict=True):
        purpose = CONSENSUS_ONLY if forced else EVERYTHING
        yield read_id, samples, chemistries[chemistry], files.paths[file].name, *figures, purpose
