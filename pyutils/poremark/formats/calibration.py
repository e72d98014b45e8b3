"""Checking the scale that turns a read's raw samples into picoamperes."""

import math
from pathlib import Path

from poremark.support.errors import InputError, warn_once

# Sequencers write 0.1 to 0.8 pA for a step of the converter, and their whole range is 200 pA or more.
_MAX_SCALE = 10


def sound_scale(source: Path, scale: float, offset: float, digitisation: int) -> float:
    """The scale itself, or the right one where MinKNOW's recovery of a crashed run stored the whole range instead.

    Any other calibration that no sequencer could have is refused, because it would make every call nonsense.
    """
    if math.isfinite(offset):
        if 0 < scale <= _MAX_SCALE:
            return scale
        if digitisation > 0 and 0.01 < scale / digitisation < 1:
            warn_once(f"{source}: corrected the calibration, which MinKNOW wrote wrongly when it recovered this file.")
            return scale / digitisation
    raise InputError(
        f"{source}: a read's calibration (scale {scale:g}, offset {offset:g}) is not one that a sequencer writes, "
        "so its current is unknown; repair the file or leave it out"
    )
