"""From the decoded steps of whole reads to their bases and qualities."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from poremark.backends.decoding import NO_BASE
from poremark.backends.interface import Decoded
from poremark.support import dna
from poremark.support.kernels import kernel
from poremark.support.quality import calibrated

_MIN_ERROR_RATE = 1e-7


def bases_and_qualities(
    steps: NDArray[np.uint8], confidence: NDArray[np.float32]
) -> tuple[NDArray[np.int64], str, NDArray[np.float32]]:
    """The step at which each base starts, the sequence, and each base's uncalibrated quality."""
    starts, codes, error_rates = _bases(steps, confidence)
    return starts, dna.decode(codes), -10 * np.log10(error_rates)


def split_into_calls(
    reads: Decoded, lengths: Sequence[int], quality_scale: float, quality_bias: float
) -> Iterator[tuple[NDArray[np.int64], str, NDArray[np.uint8]]]:
    """The same, calibrated, for each of many reads that lie end to end. A read's first step always starts a base."""
    starts, sequence, raw_qualities = bases_and_qualities(*reads)
    qualities, first_steps = calibrated(raw_qualities, quality_scale, quality_bias), np.cumsum([0, *lengths])
    first_bases = np.searchsorted(starts, first_steps)
    starts -= np.repeat(first_steps[:-1], np.diff(first_bases))
    for first, end in pairwise(first_bases.tolist()):
        yield starts[first:end], sequence[first:end], qualities[first:end]


@kernel
def _bases(
    steps: NDArray[np.uint8], confidence: NDArray[np.float32]
) -> tuple[NDArray[np.int64], NDArray[np.uint8], NDArray[np.float32]]:
    """A base's error rate is the mean over its steps. Bases start unpredictably, so the loop never branches."""
    count = np.count_nonzero(steps != NO_BASE)
    starts, errors = np.empty(count + 1, np.int64), np.empty(count + 1, np.float32)
    found, total = 0, np.float32(0)
    for step in range(len(steps)):
        is_base = steps[step] != NO_BASE
        starts[found] = step
        found += is_base
        total = total * np.float32(not is_base) + (np.float32(1) - confidence[step])
        errors[found] = total
    starts[count] = len(steps)
    codes, rates = np.empty(count, np.uint8), np.empty(count, np.float32)
    for base in range(count):
        codes[base] = steps[starts[base]]
        rates[base] = max(errors[base + 1] / np.float32(starts[base + 1] - starts[base]), _MIN_ERROR_RATE)
    return starts[:count], codes, rates
