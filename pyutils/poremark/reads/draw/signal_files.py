"""The reads of a run's signal files, ranked for the draw."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pod5

from poremark.formats.chemistry import Chemistry
from poremark.formats.read_tables import read_tables
from poremark.formats.signal import find_signal_files
from poremark.reads.draw.pool import READ, Reads, channel_ranks, ranks_of
from poremark.reads.draw.request import DrawRequest
from poremark.support.errors import InputError
from poremark.support.parallel import map_processes
from poremark.support.progress import track


class SignalFiles:
    """Iterates over blocks of reads, whose `file` and `chemistry` count along `paths` and `chemistries`.

    RNA and mixed chemistries are refused.
    """

    def __init__(self, signal: Sequence[Path], request: DrawRequest, threads: int) -> None:
        self.paths = find_signal_files(signal)
        self.chemistries: list[Chemistry] = []
        self._first_files: list[Path] = []
        self._request, self._threads = request, min(threads, len(self.paths))

    def __iter__(self) -> Iterator[Reads]:
        seed, count = self._request.seed, 0
        files = track(map_processes(read_tables, self.paths, self._threads), "Listing reads", "files", len(self.paths))
        for file, tables in enumerate(files):
            for table in tables:
                reads = np.zeros(len(table.ids), READ)
                reads["id"], reads["bases"], reads["samples"] = table.ids, table.bases, table.samples
                reads["file"], reads["chemistry"] = file, self._number_of(table.chemistry, self.paths[file])
                reads["number"], reads["channel"] = count + np.arange(len(reads)), table.channels
                reads["rank"] = channel_ranks(table, seed) if self._request.by_channel else ranks_of(table.ids, seed)
                count += len(reads)
                yield reads

    def _number_of(self, chemistry: Chemistry, path: Path) -> int:
        if chemistry not in self.chemistries:
            if chemistry.analyte != "dna":
                raise InputError(f"{path}: holds RNA signal; poremark compares DNA basecallers only")
            for other, other_path in zip(self.chemistries, self._first_files, strict=True):
                if chemistry.conflicts_with(other):
                    raise InputError(
                        f"{path}: its signal ({chemistry}) is mixed with another chemistry "
                        f"({other}, in {other_path.name}); make each a sample of its own"
                    )
            self.chemistries.append(chemistry)
            self._first_files.append(path)
        return self.chemistries.index(chemistry)


def ids_of(reads: Reads) -> list[str]:
    return list(pod5.format_read_ids(np.ascontiguousarray(reads["id"]))) if len(reads) else []
