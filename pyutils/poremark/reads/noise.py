"""Stopping when calls are noise by their own qualities, so that a fault is never ranked as a basecaller's accuracy."""

import logging
from collections.abc import Sequence

from poremark.formats.speed import Speed
from poremark.support.errors import InputError

log = logging.getLogger(__name__)

# Q7 is the lowest mark at which ONT has passed reads. Part of a run can be all failed reads, so a part is held to Q5.
_SOUND_QUALITY, _FAINT_QUALITY = 7, 5
_FEWEST_BASES, _FEWEST_SAMPLES = 30, 2000
_LEAST_SHARE = 0.1
# Fewer reads than the first could all be junk by chance. At the second, long work is first judged.
_FEWEST_JUDGED, _FIRST_JUDGEMENT = 8, 1000
LIKELY_CAUSE = "Most likely its model is for another pore or sample rate than the signal's"


class NoiseWatch:
    """Counts the reads that are long enough to judge, and the sound ones among them. `cause` ends the message."""

    def __init__(self, caller: str, cause: str = LIKELY_CAUSE) -> None:
        self._caller, self._cause = caller, cause
        self.judged = self.sound = self._faint = 0

    def add(self, samples: int, bases: int, mean_quality: float) -> None:
        if samples < _FEWEST_SAMPLES:
            return
        self.judged += 1
        if bases >= _FEWEST_BASES:
            self.sound += mean_quality >= _SOUND_QUALITY
            self._faint += mean_quality >= _FAINT_QUALITY
        if self.judged == _FIRST_JUDGEMENT:
            self.judge_part()

    def merge(self, other: "NoiseWatch") -> None:
        self.judged += other.judged
        self.sound += other.sound
        self._faint += other._faint

    def judge_part(self) -> None:
        _judge(self._caller, self.judged, self._faint, _FAINT_QUALITY, self._cause)

    def judge_whole(self) -> None:
        _judge(self._caller, self.judged, self.sound, _SOUND_QUALITY, self._cause)


def refuse_noise(tasks: Sequence[Speed]) -> None:
    """Judge all the tasks of one basecaller together, so that the verdict does not depend on how they were divided."""
    if tasks:
        judged, sound = sum(task.judged_reads for task in tasks), sum(task.sound_reads for task in tasks)
        _judge(f"{tasks[0].tool} {tasks[0].model}".strip(), judged, sound, _SOUND_QUALITY, LIKELY_CAUSE)


def _judge(caller: str, judged: int, good: int, quality: int, cause: str) -> None:
    if good >= _LEAST_SHARE * judged:
        return
    count = f"{good:,} of {judged:,} reads have {_FEWEST_BASES} bases or more at Q{quality} or better"
    if judged >= _FEWEST_JUDGED:
        raise InputError(f"the calls of {caller} are noise: {count}. {cause}")
    log.warning("The calls of %s may be noise: %s.", caller, count)
