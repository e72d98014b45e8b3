"""The errors that users are meant to see. `poremark.support.cli` turns them into one line and an exit code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


class InputError(Exception):
    """Something that the user can put right. The message names the file or option at fault."""


class KilledError(InputError):
    """Another program was killed, most likely for its memory. The exit code says so, and the pipeline tries again."""


@cache
def warn_once(message: str) -> None:
    """Warn about an input only once, although a command may read it several times."""
    logging.getLogger("poremark").warning("%s", message)


def require_file(path: Path) -> None:
    """Refuse a path that is missing, a folder or empty."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        raise InputError(f"{path}: expected a file, found a folder")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Blame `path` for whatever a parser raises inside the block: each library has its own exception types."""
    require_file(path)
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind}; it may be truncated or damaged ({cause})") from error


@contextmanager
def writing(name: str, failure: type[Exception]) -> Iterator[None]:
    """Turn a library's own exception for a full disk into an OSError that names the file."""
    try:
        yield
    except failure as error:
        raise OSError(f"{name}: could not be written; is the disk full? ({error})") from error
