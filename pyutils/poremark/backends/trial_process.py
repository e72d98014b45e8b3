"""Running trials in a child process, where a kernel that crashes or hangs can do no harm."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from poremark.backends.trials import Result, Setting, Trial

# Compiling counts too, and takes minutes for the transformer on a card.
SECONDS_ALLOWED = {"cpu": 240, "cuda": 600}
# The waits of many threads can add up to more than all the time that has passed.
_MOST_QUEUED_SHARE = 0.9


class TrialError(Exception):
    """The child crashed or hung. The message says which, and has its last words."""


class TrialProcess:
    """One child serves until it fails, and another then takes its place. Call `close` when done."""

    def __init__(self, setting: Setting, trial: Trial) -> None:
        self._setting, self._trial = setting, trial
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, parts: Sequence[str]) -> tuple[Result, float]:
        """The result with these fast parts, and the samples that they get through in a second."""
        limit = SECONDS_ALLOWED[self._setting.device.partition(":")[0]]
        try:
            if not self._child:
                self._start()
            self._connection.send(parts)
            if self._answers_within(limit):
                return self._connection.recv()
            failure = f"it hung for {limit} seconds"
        except (EOFError, ConnectionError):
            failure = f"it crashed ({self._last_words()})"
        self.close()
        raise TrialError(failure)

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._connection.close()
            self._messages.close()
        self._child = None

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the child)
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._messages,
                stderr=self._messages,
                pass_fds=[theirs.fileno()],
            )
        self._connection.send((self._setting, self._trial))

    def _answers_within(self, limit: float) -> bool:
        """Time that the child spends in the queue for a core does not count, so a busy machine changes no outcome."""
        assert self._child
        started, queued = time.monotonic(), _seconds_queued(self._child.pid)
        before = dict(queued)
        while not self._connection.poll(1):
            queued |= _seconds_queued(self._child.pid)
            waited = sum(seconds - before.get(thread, 0) for thread, seconds in queued.items())
            elapsed = time.monotonic() - started
            if elapsed - min(waited, _MOST_QUEUED_SHARE * elapsed) >= limit:
                return False
        return True

    def _last_words(self) -> str:
        assert self._child
        if (status := self._child.wait()) < 0:
            return signal.strsignal(-status) or f"signal {-status}"
        self._messages.seek(0)
        lines = self._messages.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:300] if lines else f"exit status {status}"


def _seconds_queued(process: int) -> dict[Path, float]:
    """For each thread, where Linux tells."""
    with suppress(OSError):
        return {
            path: int(path.read_text().split()[1]) / 1e9 for path in Path(f"/proc/{process}/task").glob("*/schedstat")
        }
    return {}


def _serve(connection: Connection) -> None:
    setting, trial = connection.recv()
    while True:
        connection.send(trial.timed(setting.open(connection.recv()), setting))
        if setting.device != "cpu":
            # Batches are sized to the card's free memory.
            sys.modules["torch"].cuda.empty_cache()


if __name__ == "__main__":
    import os
    import traceback

    try:
        _serve(Connection(int(sys.argv[1])))
    except Exception as error:
        # An orderly exit would wait for threads, and for a card that may no longer answer.
        print(" ".join("".join(traceback.format_exception_only(error)).split()), flush=True)
        os._exit(1)
