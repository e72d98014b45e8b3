"""Preparing a read's signal as a model expects it, the way Dorado does."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.formats.signal_read import SignalRead
from poremark.model.config import ModelConfig, Scaling
from poremark.support.errors import InputError
from poremark.support.kernels import kernel

MIN_TRIM = 10
_TRIM_WINDOW, _TRIM_SEARCH, _PEAK_LEVEL, _PEAK_SAMPLES = 40, 8000, 2.4, 3
_OPEN_PORE_PICOAMPERES = {"FLO-FLG114": 200.0, "FLO-MIN114": 197.61, "FLO-PRO114": 199.21}


class ScaledSignal(NamedTuple):
    """The network sees `(pA - shift) / scale`, from sample `trim` on. `line` is that map, for raw samples."""

    raw: NDArray[np.int16]
    line: tuple[float, float]  # slope and intercept
    shift: float
    scale: float
    trim: int

    @property
    def values(self) -> NDArray[np.float32]:
        """The whole read, scaled."""
        return scale_rows(np.ascontiguousarray(self.raw)[None], np.array([self.line], np.float32))[0]


def require_suitable(read: SignalRead, config: ModelConfig) -> None:
    if config.chemistry.conflicts_with(read.run.chemistry):
        raise InputError(
            f"{read.source}: the signal ({read.run.chemistry}) does not suit the model "
            f"{config.name} ({config.chemistry})"
        )


def scale_signal(read: SignalRead, scaling: Scaling) -> ScaledSignal:
    raw = read.signal
    shift, scale = _shift_and_scale(read, scaling) if len(raw) else (0.0, 1.0)
    line = read.scale / scale, (read.offset * read.scale - shift) / scale
    trim = MIN_TRIM if scaling.standardise else start_trim(raw, (_PEAK_LEVEL - line[1]) / line[0])
    return ScaledSignal(raw, line, shift, scale, min(len(raw), trim))


def scale_rows(raw: NDArray[np.int16], lines: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row by its own slope and intercept."""
    values = np.empty(raw.shape, np.float32)
    _scale_rows(raw, lines, values)
    return values


@kernel
def _scale_rows(raw: NDArray[np.int16], lines: NDArray[np.float32], values: NDArray[np.float32]) -> None:
    for row in range(len(raw)):
        slope, intercept, source, target = lines[row, 0], lines[row, 1], raw[row], values[row]
        for i in range(len(source)):
            target[i] = np.float32(source[i]) * slope + intercept


def _shift_and_scale(read: SignalRead, scaling: Scaling) -> tuple[float, float]:
    if scaling.strategy == "pa":
        drift = read.open_pore_level - _OPEN_PORE_PICOAMPERES.get(read.run.flow_cell[:10], math.nan)
        return scaling.mean + (drift if math.isfinite(drift) else 0.0), scaling.stdev
    if scaling.strategy == "med_mad":
        shift, deviation = _median_and_deviation(read.signal)
        scale = max(1.0, 1.4826 * deviation)
    else:
        low, high = _two_quantiles(read.signal, scaling.quantile_a, scaling.quantile_b)
        shift = max(10.0, scaling.shift_multiplier * (low + high))
        scale = max(1.0, scaling.scale_multiplier * (high - low))
    return (shift + read.offset) * read.scale, scale * read.scale


@kernel
def _median_and_deviation(raw: NDArray[np.int16]) -> tuple[float, float]:
    lowest, counts = _histogram(raw)
    median, deviations = _level_at(counts, 0.5), np.zeros_like(counts)
    for level in range(len(counts)):
        deviations[abs(level - median)] += counts[level]
    return float(lowest + median), float(_level_at(deviations, 0.5))


@kernel
def _two_quantiles(raw: NDArray[np.int16], first: float, second: float) -> tuple[float, float]:
    lowest, counts = _histogram(raw)
    return float(lowest + _level_at(counts, first)), float(lowest + _level_at(counts, second))


@kernel
def _histogram(raw: NDArray[np.int16]) -> tuple[int, NDArray[np.int64]]:
    """The lowest sample, and how often each level from there up occurs."""
    lowest = highest = raw[0]
    for i in range(len(raw)):
        lowest, highest = min(lowest, raw[i]), max(highest, raw[i])
    counts = np.zeros(np.int64(highest) - lowest + 1, np.int64)
    for i in range(len(raw)):
        counts[np.uint16(raw[i] - lowest)] += 1
    return int(lowest), counts


@kernel
def _level_at(counts: NDArray[np.int64], fraction: float) -> int:
    return int(np.searchsorted(np.cumsum(counts), int(fraction * (counts.sum() - 1)), side="right"))


@kernel
def start_trim(signal: NDArray[np.int16], peak_level: float) -> int:
    """The end of the spike of open-pore current with which a read starts, if it has one."""
    # A cut must leave more than MIN_TRIM samples of the searched stretch.
    windows = (min(_TRIM_SEARCH, len(signal) // 2) - 2 * MIN_TRIM - 1) // _TRIM_WINDOW
    peak_seen = False
    for end in range(MIN_TRIM + _TRIM_WINDOW, MIN_TRIM + windows * _TRIM_WINDOW + 1, _TRIM_WINDOW):
        high = 0
        for sample in signal[end - _TRIM_WINDOW : end]:
            high += sample > peak_level
        peak_seen |= high > _PEAK_SAMPLES
        if peak_seen and signal[end - 1] <= peak_level:
            return end
    return MIN_TRIM
