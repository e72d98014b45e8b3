"""Preparing a read's signal as a model expects it, the way Dorado does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.formats.signal_read import SignalRead
from poremark.model.config import ModelConfig, Scaling
from poremark.support.errors import InputError

MIN_TRIM = 10
_TRIM_WINDOW, _TRIM_SEARCH, _PEAK_LEVEL, _PEAK_SAMPLES = 40, 8000, 2.4, 3
_OPEN_PORE_PICOAMPERES = {"FLO-FLG114": 200.0, "FLO-MIN114": 197.61, "FLO-PRO114": 199.21}


@dataclass(frozen=True)
class ScaledSignal:
    """`values` is the whole read as `(pA - shift) / scale`. Calling starts at sample `trim`."""

    values: NDArray[np.float32]
    shift: float
    scale: float
    trim: int


def require_suitable(read: SignalRead, config: ModelConfig) -> None:
    if config.chemistry.conflicts_with(read.run.chemistry):
        raise InputError(
            f"{read.source}: the signal ({read.run.chemistry}) does not suit the model "
            f"{config.name} ({config.chemistry})"
        )


def scale_signal(read: SignalRead, scaling: Scaling) -> ScaledSignal:
    shift, scale = _shift_and_scale(read, scaling) if len(read.signal) else (0.0, 1.0)
    values = (read.picoamperes() - np.float32(shift)) / np.float32(scale)
    return ScaledSignal(values, shift, scale, min(len(values), MIN_TRIM if scaling.standardise else start_trim(values)))


def _shift_and_scale(read: SignalRead, scaling: Scaling) -> tuple[float, float]:
    if scaling.strategy == "pa":
        drift = read.open_pore_level - _OPEN_PORE_PICOAMPERES.get(read.run.flow_cell[:10], np.nan)
        return scaling.mean + (drift if np.isfinite(drift) else 0.0), scaling.stdev
    raw = read.signal.astype(np.int32)
    if scaling.strategy == "med_mad":
        shift = _quantile(raw, 0.5)
        scale = max(1.0, 1.4826 * _quantile(np.abs(raw - int(shift)), 0.5))
    else:
        low, high = _quantile(raw, scaling.quantile_a), _quantile(raw, scaling.quantile_b)
        shift = max(10.0, scaling.shift_multiplier * (low + high))
        scale = max(1.0, scaling.scale_multiplier * (high - low))
    return (shift + read.offset) * read.scale, scale * read.scale


def _quantile(values: NDArray[np.int32], fraction: float) -> float:
    rank = int(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def start_trim(values: NDArray[np.float32]) -> int:
    """The end of the spike of open-pore current with which a read starts, if it has one."""
    # A cut must leave more than MIN_TRIM samples of the searched stretch.
    windows = max(0, (min(_TRIM_SEARCH, len(values) // 2) - 2 * MIN_TRIM - 1) // _TRIM_WINDOW)
    high = values[MIN_TRIM : MIN_TRIM + windows * _TRIM_WINDOW].reshape(windows, _TRIM_WINDOW) > _PEAK_LEVEL
    peak_seen = np.logical_or.accumulate(high.sum(axis=1) > _PEAK_SAMPLES)
    settled = np.flatnonzero(peak_seen & ~high[:, -1])
    return MIN_TRIM + (int(settled[0]) + 1) * _TRIM_WINDOW if len(settled) else MIN_TRIM
