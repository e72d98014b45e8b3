"""Keeping the outcome of a self-check, and the kernels that it compiled, for later commands and other tasks."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from poremark.backends.device import describe, driver_cuda_version
from poremark.backends.self_check import Check, PartCheck
from poremark.backends.trials import Setting
from poremark.support.outputs import atomic_file

_LIBRARIES = ("torch", "triton", "numba")
_COMPILERS = {"triton": "TRITON_CACHE_DIR", "inductor": "TORCHINDUCTOR_CACHE_DIR"}


def check_name(setting: Setting, candidates: Sequence[str]) -> str:
    """A file name that changes with the model, the work, the kind of device, and the code that runs on it."""
    from importlib.metadata import distributions

    device, model = setting.device, setting.model
    hardware = describe(device), device != "cpu" and driver_cuda_version()
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    work = model.checksum, model.config.architecture, setting.training, setting.float32, tuple(candidates)
    digest = hashlib.sha256(repr((hardware, versions, work)).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return f"{digest.hexdigest()[:32]}.json"


def check_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "poremark/checks"


def read_check(path: Path) -> Check | None:
    """A missing or damaged file only means that the check is made again."""
    try:
        stored = json.loads(path.read_text())
        return Check(stored["plain_rate"], tuple(PartCheck(**part) for part in stored["parts"]))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_check(check: Check, path: Path) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(asdict(check), indent=1) + "\n")


def cache_check(check: Check, name: str) -> None:
    """Where the home folder cannot be written, nothing is kept."""
    with suppress(OSError):
        write_check(check, check_cache() / name)


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    """Of commands that start together, one makes the check and the others wait for its outcome."""
    with ExitStack() as held:
        with suppress(OSError):
            check_cache().mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context((check_cache() / name).with_suffix(".lock").open("w")), fcntl.LOCK_EX)
        yield


def compile_into(folder: Path) -> None:
    """From now on, this process and its children keep the kernels for a card in the folder."""
    os.environ.update({variable: str(folder.absolute() / name) for name, variable in _COMPILERS.items()})


def pack_cpu_kernels(folder: Path) -> None:
    """Add the kernels that this task had to compile, because its processor is not the one that built its image."""
    if own := _own_numba_cache():
        for path in own.rglob("*.nb[ic]"):
            if not path.is_symlink():
                _replace(path, folder / "numba" / path.relative_to(own))


def unpack_kernels(folder: Path, name: str) -> None:
    """Use the kernels that came with a check. Compilers write beside what they read, so they get copies."""
    if own := _own_numba_cache():
        for path in (folder / "numba").rglob("*.nb[ic]"):
            _replace(path, own / path.relative_to(folder / "numba"))
    if not any((folder / compiler).is_dir() for compiler in _COMPILERS):
        return
    copy = check_cache() / Path(name).stem
    with suppress(OSError), one_at_a_time(name):
        for compiler in _COMPILERS:
            if (folder / compiler).is_dir() and not (copy / compiler).exists():
                shutil.copytree(folder / compiler, copy / compiler)
                _mend_triton_lists(copy / compiler)
        compile_into(copy)


def _own_numba_cache() -> Path | None:
    """In poremark's images each task has its own. Elsewhere numba's cache is shared, and needs no carrying."""
    home, cache = os.environ.get("POREMARK_TASK_HOME"), os.environ.get("NUMBA_CACHE_DIR")
    return Path(cache) if home and cache and Path(cache).is_relative_to(home) else None


def _replace(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)


def _mend_triton_lists(folder: Path) -> None:
    """Triton lists each kernel's files by their absolute paths."""
    for path in folder.rglob("__grp__*"):
        files = json.loads(path.read_text())["child_paths"]
        path.write_text(json.dumps({"child_paths": {name: str(path.parent / name) for name in files}}))
