"""Trying each fast part beside plain PyTorch, with the user's model and reads, on the user's machine."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from poremark.backends.trial_process import TrialError, TrialProcess
from poremark.backends.trials import Setting, Trial, disagreement


@dataclass(frozen=True)
class PartCheck:
    """`rate` is in samples a second, with the parts that had passed before. A part with a `problem` is not used."""

    part: str
    rate: float | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Check:
    """The parts in the order of their trials, the most daring last."""

    plain_rate: float
    parts: tuple[PartCheck, ...]

    @property
    def passed(self) -> tuple[str, ...]:
        """The most daring first."""
        return tuple(one.part for one in reversed(self.parts) if not one.problem)

    def refusing(self, part: str, problem: str) -> "Check":
        return replace(
            self, parts=tuple(replace(one, problem=problem) if one.part == part else one for one in self.parts)
        )


def check_parts(setting: Setting, trial: Trial, candidates: Sequence[str]) -> Check:
    """Add the parts one at a time, keeping each that agrees and is faster. Raises TrialError if plain PyTorch fails."""
    with closing(TrialProcess(setting, trial)) as process:
        plain, plain_rate = process.run(())
        check, to_beat = Check(plain_rate, ()), plain_rate
        for part in reversed(candidates):
            try:
                result, rate = process.run((part, *check.passed))
                problem = disagreement(plain, result) or (None if rate > to_beat else "it is no faster")
                tried = PartCheck(part, rate, problem)
            except TrialError as error:
                tried = PartCheck(part, None, str(error))
            check = Check(plain_rate, (*check.parts, tried))
            # A CPU's parts race only plain PyTorch: a close race between two would let chance decide the calls.
            if not tried.problem and setting.device != "cpu":
                to_beat = rate
    return check
