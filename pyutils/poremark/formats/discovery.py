"""Finding input files among the files and folders that a user names."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from poremark.support.errors import InputError

COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
SIDE_FILE_SUFFIXES = (".bai", ".csi", ".crai", ".fai", ".gzi", ".mmi", ".dict", ".md5")


def format_suffix(path: Path) -> str:
    """The extension that tells the format: `.fastq` for `Reads.FASTQ.gz`."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSION_SUFFIXES else path).suffix.lower()


def bare_name(path: Path) -> str:
    """The name of a file without its format and compression extensions."""
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSION_SUFFIXES else path.absolute().stem


def is_side_file(path: Path) -> bool:
    """Whether it is an index or a checksum, which a pattern for the files beside it may also match."""
    return path.suffix.lower() in SIDE_FILE_SUFFIXES


def find_files(paths: Iterable[Path], wanted: Callable[[Path], bool], kind: str) -> list[Path]:
    """The named files and the wanted ones anywhere below the named folders, in a fixed order and each once.

    Hidden entries are passed over: macOS leaves `._x.pod5` beside `x.pod5`, and unfinished outputs are hidden too.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        files = sorted(filter(wanted, _walk(path))) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: the folder holds no {kind} files")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _walk(folder: Path) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in files if not name.startswith("."))
