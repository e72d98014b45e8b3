"""Outputs that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from poremark.support.errors import InputError


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden temporary folder in `path`, or else next to it: on the same disk, and writable where /tmp is not."""
    parent = path.absolute() if path.is_dir() else path.absolute().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=parent) as folder:
        yield Path(folder)


@contextmanager
def atomic_file(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path of the same name, which replaces `path` if the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path}: the output must be a file, but this is a folder")
    if path.resolve() in {source.resolve() for source in inputs}:
        raise InputError(f"{path}: the output would overwrite an input")
    with scratch_beside(path) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def atomic_folder(path: Path, step: str, inputs: Iterable[Path] = (), published: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose entries move into `path` if the block succeeds.

    They replace all that the same `step` put there before, so results never mix. Any other file is left alone.
    `published` names entries that the pipeline copied there from that step, without its record of them.
    """
    if path.is_file():
        raise InputError(f"{path}: the output must be a folder, but this is a file")
    listing = path / f".poremark-{step}.files"
    if other := next((found for found in path.glob(".poremark-*.files") if found != listing), None):
        raise InputError(
            f"{path}: holds the output of poremark's {other.stem.partition('-')[2]} step; choose another folder"
        )
    earlier = {Path(name).name for name in listing.read_text().splitlines()} - {"", ".."} if listing.exists() else set()
    earlier.update(published)
    for source in inputs:
        if any(source.resolve().is_relative_to(path.resolve() / name) for name in earlier):
            raise InputError(f"{path}: writing here would replace the input {source}; choose another folder")
    with scratch_beside(path) as scratch:
        yield scratch
        # summary.json marks a result as complete, so it is the first to go and the last to arrive.
        names = sorted((entry.name for entry in scratch.iterdir()), key=lambda name: name == "summary.json")
        for name in set(names) - earlier:
            if (path / name).exists():
                raise InputError(
                    f"{path / name}: poremark did not write this and will not replace it; choose another folder"
                )
        path.mkdir(exist_ok=True)
        for name in sorted(earlier, key=lambda name: name != "summary.json"):
            _remove(path / name)
        listing.write_text("".join(f"{name}\n" for name in sorted(names)))
        for name in names:
            (scratch / name).replace(path / name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
