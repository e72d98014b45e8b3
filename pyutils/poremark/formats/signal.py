"""Reading raw signal in any supported format. Each format's library is imported only when it is needed."""

import logging
from collections.abc import Container, Iterable, Iterator
from importlib import import_module
from pathlib import Path

from isal import isal_zlib

from poremark.formats.calibration import sound_scale
from poremark.formats.discovery import find_files
from poremark.formats.signal_read import SignalRead
from poremark.support.disk_store import SeenReads
from poremark.support.errors import InputError, reading

log = logging.getLogger(__name__)

_READERS = {".pod5": "pod5_files", ".fast5": "fast5_files", ".slow5": "slow5_files", ".blow5": "slow5_files"}
_KINDS = "POD5, FAST5, SLOW5 or BLOW5"
MAX_READ_SAMPLES = 500_000_000


def find_signal_files(paths: Iterable[Path]) -> list[Path]:
    return find_files(paths, lambda path: path.suffix.lower() in _READERS, _KINDS)


def read_signal(paths: Iterable[Path], read_ids: Container[str] | None = None) -> Iterator[SignalRead]:
    """Every read in the files and folders, once, with a sound calibration.

    Identical copies of a read are passed over. Different reads with one ID, or no read at all, are an error. Given
    `read_ids`, in POD5's form, only those of them that are there are read.
    """
    files = find_signal_files(paths)
    seen = SeenReads()
    for path in files:
        for read in read_file(path, read_ids):
            if seen.is_new(read.read_id, path, isal_zlib.crc32(read.signal.data)):
                read.set_scale(sound_scale(path, read.scale, read.offset, read.run.digitisation))
                yield read
    if not seen.reads and read_ids is None:
        raise InputError(f"{files[0]}: holds no reads")
    if seen.copies:
        log.warning("Passed over %d identical copies of reads that were given more than once.", seen.copies)


def check_length(path: Path, read_id: str, samples: int) -> None:
    """Refuse a read that is too long to hold. Each reader calls this before it decompresses one."""
    if samples > MAX_READ_SAMPLES:
        raise InputError(f"{path}: read {read_id} has {samples:,} samples; the limit is {MAX_READ_SAMPLES:,}")


def read_file(path: Path, read_ids: Container[str] | None = None) -> Iterator[SignalRead]:
    """One file's reads as they are stored, repeats and all."""
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        raise InputError(f"{path}: the extension is not that of a {_KINDS} file")
    with reading(path, suffix[1:].upper()):
        yield from import_module(f"poremark.formats.{_READERS[suffix]}").read_file(path, read_ids)
