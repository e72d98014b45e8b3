"""The table of scored reads, with its columns kept on disk."""

from collections import Counter
from operator import attrgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.results import table_writer
from poremark.scoring.identity import ReadTally
from poremark.scoring.statistics import Values
from poremark.support.disk_store import DiskStore
from poremark.support.parallel import batches
from poremark.support.seeding import stable_hash

_MEASURES = (
    *("length", "identity", "acc", "iden", "mean_quality", "relative_length", "aligned_fraction", "records"),
    *("on_target", "delivered_bases"),
)


class ReadTable:
    """Writes a row for each packed tally to `path`, and each column to a file in `scratch`."""

    def __init__(self, tallies: DiskStore[bytes], path: Path, scratch: Path) -> None:
        self._scratch, self.covered_bases = scratch, 0
        self.statuses: Counter[str] = Counter()
        measures_of = attrgetter(*_MEASURES)
        with table_writer(path, ("read_id", "status", *_MEASURES)) as write_row:
            for batch in batches(tallies.items(), 10_000):
                rows = []
                for read_id, packed in batch:
                    tally = ReadTally.unpack(packed)
                    rows.append(measures_of(tally))
                    write_row((read_id, tally.status, *rows[-1]))
                    self.statuses[tally.status] += 1
                    self.covered_bases += tally.covered
                hashes = np.array([stable_hash(read_id) for read_id, _ in batch], np.int64)
                for name, values in [*zip(_MEASURES, np.array(rows, np.float64).T, strict=True), ("hash", hashes)]:
                    with (scratch / name).open("ab") as file:
                        file.write(values.tobytes())

    def column(self, measure: str) -> Values:
        return np.fromfile(self._scratch / measure)

    def hashes(self) -> NDArray[np.int64]:
        """Of the reads' IDs."""
        return np.fromfile(self._scratch / "hash", np.int64)
