"""Lists of read IDs, by which a task takes its own reads from signal files that hold others too."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.support.errors import InputError, reading


def listed_reads(lists: Iterable[Path]) -> set[str]:
    """The read IDs in these lists. Each is first on its line, so a table with `read_id` first serves too."""
    read_ids: set[str] = set()
    for path in lists:
        with reading(path, "a list of read IDs"), path.open(encoding="utf-8-sig") as lines:
            names = (words[0] for line in lines if (words := line.split()))
            read_ids.update(pod5_read_id(name) for name in names if name.lower() != "read_id")
    return read_ids


@dataclass(frozen=True)
class Share:
    """One `of` so many equal shares of all read IDs. Copies of a read fall into the same one."""

    number: int = 0
    of: int = 1

    def __contains__(self, read_id: object) -> bool:
        return zlib.crc32(str(read_id).encode()) % self.of == self.number


def read_listed_signal(
    signal: Sequence[Path], lists: Sequence[Path], share: Share | None = None
) -> Iterator[SignalRead]:
    """The listed reads, every one of which must be in the signal. Without lists, all the reads."""
    if not lists:
        yield from read_signal(signal, share)
        return
    listed = listed_reads(lists)
    read_ids = {read_id for read_id in listed if read_id in share} if share else listed
    missing = set(read_ids)
    for read in read_signal(signal, read_ids):
        missing.discard(read.read_id if read.read_id in read_ids else pod5_read_id(read.read_id))
        yield read
    require_found(missing, listed, lists[0])


def require_found(missing: set[str], read_ids: set[str], path: Path) -> None:
    if not read_ids:
        raise InputError(f"{path}: lists no reads")
    if missing:
        raise InputError(
            f"{path}: the signal lacks {len(missing):,} of its {len(read_ids):,} reads, such as {min(missing)}"
        )
