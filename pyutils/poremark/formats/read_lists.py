"""Lists of read IDs, by which a task takes its own reads from signal files that hold others too."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.support.errors import InputError, reading


def listed_reads(lists: Iterable[Path]) -> set[str]:
    """The first word of each line, so that a table whose first column is `read_id` serves as well as bare IDs."""
    read_ids: set[str] = set()
    for path in lists:
        with reading(path, "a list of read IDs"), path.open(encoding="utf-8-sig") as lines:
            names = (words[0] for line in lines if (words := line.split()))
            read_ids.update(pod5_read_id(name) for name in names if name.lower() != "read_id")
    return read_ids


def read_listed_signal(signal: Sequence[Path], lists: Sequence[Path], threads: int = 1) -> Iterator[SignalRead]:
    """The listed reads, every one of which must be in the signal. Without lists, all the reads."""
    if not lists:
        yield from read_signal(signal, threads=threads)
        return
    read_ids = listed_reads(lists)
    missing = set(read_ids)
    for read in read_signal(signal, read_ids, threads):
        missing.discard(read.read_id if read.read_id in read_ids else pod5_read_id(read.read_id))
        yield read
    require_found(missing, read_ids, lists[0])


def require_found(missing: set[str], read_ids: set[str], path: Path) -> None:
    if not read_ids:
        raise InputError(f"{path}: lists no reads")
    if missing:
        raise InputError(
            f"{path}: the signal lacks {len(missing):,} of its {len(read_ids):,} reads, such as {min(missing)}"
        )
