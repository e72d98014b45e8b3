"""`poremark-ingest`: signal of any format into POD5 shards, each with an index of its reads."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from poremark.formats.chemistry import Chemistry
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.read_names import pod5_read_id
from poremark.formats.results import table_writer
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder
from poremark.support.progress import track

log = logging.getLogger(__name__)

INDEX_COLUMNS = ("read_id", "samples", "chemistry", "file")


def ingest(signal: Sequence[Path], output: Path, shard_samples: int, prefix: str = "shard") -> None:
    """Writes `PREFIX_N.pod5` and `PREFIX_N.tsv`, starting a new shard once one holds `shard_samples`."""
    with atomic_folder(output, "ingest", signal) as folder:
        reads = track(_one_chemistry(read_signal(signal)), "Converting", "reads")
        for number, members in groupby(_numbered(reads, shard_samples), key=lambda pair: pair[0]):
            stem = folder / f"{prefix}_{number:04d}"
            with (
                Pod5Writer(stem.with_suffix(".pod5")) as shard,
                table_writer(stem.with_suffix(".tsv"), INDEX_COLUMNS) as index,
            ):
                for _, read in members:
                    shard.write(read)
                    index(index_row(read))
    log.info("Wrote %d shards to %s.", number + 1, output)


def index_row(read: SignalRead) -> tuple[object, ...]:
    return pod5_read_id(read.read_id), len(read.signal), str(read.run.chemistry), read.source.name


def _numbered(reads: Iterable[SignalRead], shard_samples: int) -> Iterator[tuple[int, SignalRead]]:
    number = samples = 0
    for read in reads:
        if samples >= shard_samples:
            number, samples = number + 1, 0
        samples += len(read.signal)
        yield number, read


def _one_chemistry(reads: Iterable[SignalRead]) -> Iterator[SignalRead]:
    firsts: dict[Chemistry, SignalRead] = {}
    for read in reads:
        chemistry = read.run.chemistry
        if chemistry not in firsts:
            if chemistry.analyte != "dna":
                raise InputError(f"{read.source}: holds RNA signal; poremark compares DNA basecallers only")
            for other in firsts.values():
                if chemistry.conflicts_with(other.run.chemistry):
                    raise InputError(
                        f"{read.source}: its signal ({chemistry}) is mixed with another chemistry "
                        f"({other.run.chemistry}, in {other.source.name}); make each a sample of its own"
                    )
            firsts[chemistry] = read
        yield read
