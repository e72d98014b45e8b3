"""Running other people's programs, and saying in one line why one failed."""

import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import SEEK_END, environ
from pathlib import Path
from typing import IO

from poremark.support.errors import InputError, KilledError

_TAIL_BYTES = 4096
_TAIL_LINES = 3


def require_program(name: str) -> str:
    """Where the program is. Worth calling before slow preparations."""
    found = shutil.which(name)
    if found is None:
        raise InputError(f"{name}: no such program; install it and put it on PATH")
    return str(Path(found).absolute())


def run_program(
    arguments: Sequence[object],
    *,
    stdout: Path | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a program to its end and return what it printed, or "" if that went to the file `stdout`.

    `env` adds to this process's environment. A missing or failing program raises InputError with its last words.
    """
    name, *rest = map(str, arguments)
    command = [require_program(name), *rest]
    with ExitStack() as files:
        messages = files.enter_context(tempfile.TemporaryFile())
        finished = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=files.enter_context(stdout.open("wb")) if stdout else subprocess.PIPE,
            stderr=messages,
            cwd=cwd,
            env={**environ, **(env or {})},
            check=False,
        )
        printed = (finished.stdout or b"").decode(errors="replace")
        if finished.returncode:
            last_words = _last_lines(_tail(messages)) or _last_lines(printed) or "no message"
            raise _failure(name, finished.returncode, last_words)
    return printed


def program_version(arguments: Sequence[object]) -> str:
    """The first version number that a command such as `racon --version` prints on either stream, or "unknown"."""
    name, *rest = map(str, arguments)
    finished = subprocess.run(
        [require_program(name), *rest], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    printed = (finished.stdout + b"\n" + finished.stderr).decode(errors="replace")
    if finished.returncode:
        raise _failure(name, finished.returncode, _last_lines(printed) or "no message")
    return version_in(printed) or "unknown"


def version_in(text: str) -> str | None:
    number = re.search(r"\d+(\.\d+)+([-+][\w.]+)?", text)
    return number[0] if number else None


def _failure(name: str, code: int, last_words: str) -> InputError:
    if -code == signal.SIGKILL:
        return KilledError(f"{name} was stopped by signal {-code}, perhaps for lack of memory: {last_words}")
    ending = f"failed with exit code {code}" if code > 0 else f"was stopped by signal {-code}"
    return InputError(f"{name} {ending}: {last_words}")


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, SEEK_END) - _TAIL_BYTES))
    return file.read().decode(errors="replace")


def _last_lines(text: str) -> str:
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    is_traceback = any(line.startswith('File "') for line in lines)
    return " | ".join(lines[-1 if is_traceback else -_TAIL_LINES :])[:600]
