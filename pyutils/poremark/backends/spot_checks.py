"""Comparing a fast path with plain PyTorch now and then, while long work goes on."""

import logging
import threading
import time
from functools import cached_property

from poremark.backends.check_files import cache_check
from poremark.backends.choice import Choice
from poremark.backends.interface import Backend, Decoded, Signal
from poremark.backends.runner import Runner
from poremark.backends.trials import Result, Trial, disagreement
from poremark.support.errors import InputError

log = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKS = 120
_CHUNKS_COMPARED = 4


class SpotCheckError(InputError):
    """What the fast path made cannot be trusted. The work should go on, or start again, with `choice`."""

    def __init__(self, choice: Choice) -> None:
        super().__init__("a fast path failed a spot check; run the command again, and it will do without that part")
        self.choice = choice


class SpotChecks:
    """A check changes no result. One odd batch is forgiven if the next agrees, since noise can be called many ways."""

    def __init__(self, choice: Choice) -> None:
        self._choice, self._last, self._in_doubt = choice, time.monotonic(), False

    def due(self) -> bool:
        is_checked = bool(self._choice.check and self._choice.parts)
        return is_checked and (self._in_doubt or time.monotonic() - self._last > SECONDS_BETWEEN_CHECKS)

    def compare(self, trial: Trial, fast: Backend, plain: Backend) -> None:
        self.judge(trial.run(plain), trial.run(fast))

    def judge(self, plain: Result, fast: Result) -> None:
        problem = disagreement(plain, fast)
        if problem and self._in_doubt:
            raise SpotCheckError(self._without_most_daring_part(f"{problem} in a spot check"))
        self._last, self._in_doubt = time.monotonic(), bool(problem)

    def _without_most_daring_part(self, problem: str) -> Choice:
        choice = self._choice
        assert choice.check
        log.warning("Going on without the fast part '%s', because %s.", choice.parts[0], problem)
        check = choice.check.refusing(choice.parts[0], problem)
        cache_check(check, choice.file_name)
        return Choice.of_check(choice.setting, check, choice.file_name)


class CallingSpotChecks(SpotChecks):
    """Plain PyTorch calls a few chunks of a batch again, and the calls that go into the output are judged by that."""

    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self._turn = threading.Lock()

    def watch(self, signal: Signal, decoded: Decoded) -> None:
        """For a `Runner`. While one thread makes a check, the others go on."""
        if not self.due() or not self._turn.acquire(blocking=False):
            return
        rows = slice(None, None, -(-len(signal) // _CHUNKS_COMPARED))
        plain = Runner(self._plain, self._choice.device, 1, signal.shape[1]).decode(signal[rows].copy())
        self.judge(Result(plain), Result(Decoded(decoded.bases[rows], decoded.confidence[rows])))
        # After a failure the turn is never given up: one is enough.
        self._turn.release()

    @cached_property
    def _plain(self) -> Backend:
        return self._choice.setting.open(())
