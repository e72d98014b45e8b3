import logging
import os
import pty
from contextlib import suppress

from helpers import run
from poremark.support import progress


def test_a_terminal_gets_a_live_bar_and_a_log_none(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    command = ["poremark-ingest", str(simulated), "-o", str(tmp_path / "out")]
    pid, terminal = pty.fork()
    if not pid:
        os.execvp(command[0], command)
    shown = b""
    with suppress(OSError):  # A terminal fails to read once its program has ended.
        while block := os.read(terminal, 4096):
            shown += block
    assert os.waitpid(pid, 0)[1] == 0
    assert b"Copying" in shown and b"\x1b[" in shown
    assert "\x1b" not in run(*command).stderr


def test_a_log_gets_a_plain_line_every_half_minute(monkeypatch, caplog):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with caplog.at_level(logging.INFO):
        for _ in progress.track(range(10), "Working", "reads", 10):
            now[0] += 8
    assert caplog.messages == ["Working: 4 of 10 reads", "Working: 8 of 10 reads"]
