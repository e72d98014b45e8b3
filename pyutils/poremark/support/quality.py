"""Phred qualities."""

import math

import numpy as np
from numpy.typing import NDArray

ERROR_RATE = 10 ** (-np.arange(256) / 10)
_BASES_SKIPPED_BY_MEAN = 60


def phred(error_rate: float) -> float:
    return -10 * math.log10(error_rate) if error_rate > 0 else math.inf


def bases_in_mean(qualities: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The qualities that count towards a read's mean. As in Dorado, those of the adapter's stretch do not."""
    return qualities[_BASES_SKIPPED_BY_MEAN:] if len(qualities) > _BASES_SKIPPED_BY_MEAN else qualities


def mean_quality(qualities: NDArray[np.uint8]) -> float:
    """Dorado's `qs`: the Phred score of the mean error rate."""
    counted = bases_in_mean(qualities)
    return min(max(phred(float(ERROR_RATE.take(counted).sum()) / len(counted)), 1.0), 50.0) if len(counted) else 0.0


def calibrated(raw_quality: NDArray[np.float32], scale: float, bias: float) -> NDArray[np.uint8]:
    """Whole-number qualities from the decoder's, by a model's `[qscore]` line."""
    return (np.clip(scale * raw_quality + bias, 1, 50) + 0.5).astype(np.uint8)
