"""From the decoded steps of whole reads to their bases and qualities."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from poremark.backends.decoding import NO_BASE
from poremark.backends.interface import Decoded
from poremark.formats.calls import Call, Moves
from poremark.model.config import ModelConfig
from poremark.support import dna
from poremark.support.kernels import kernel
from poremark.support.quality import calibrated

_MIN_ERROR_RATE = 1e-7
# NumPy's natural logarithm is several times as fast as its decimal one.
_PHRED_PER_LOG = np.float32(-10 / np.log(10))
_UNITS = np.float32(2**24)


def bases_and_qualities(
    steps: NDArray[np.uint8], confidence: NDArray[np.float32]
) -> tuple[NDArray[np.int64], str, NDArray[np.float32]]:
    """The step at which each base starts, the sequence, and each base's uncalibrated quality."""
    starts, codes, error_rates = _bases(steps, confidence)
    return starts, dna.decode(codes), np.log(error_rates) * _PHRED_PER_LOG


def stitched_calls(steps: Decoded, reads: Sequence[tuple[str, int, int]], config: ModelConfig) -> Iterator[Call]:
    """The calls of reads whose steps lie end to end. Each has its ID, its first called sample, and how many follow.

    A read's first step always starts a base, so no base spans two reads.
    """
    stride = config.architecture.stride
    starts, sequence, raw_qualities = bases_and_qualities(*steps)
    qualities = calibrated(raw_qualities, config.quality_scale, config.quality_bias)
    offsets = np.cumsum([0, *(samples - samples % stride for _, _, samples in reads)])
    starts *= stride
    bounds = pairwise(np.searchsorted(starts, offsets).tolist())
    for (read_id, trim, samples), offset, (first, end) in zip(reads, offsets.tolist(), bounds, strict=False):
        moves = Moves(starts[first:end] + (trim - offset), trim + samples - samples % stride)
        yield Call(read_id, read_id, sequence[first:end], qualities[first:end], moves)


@kernel
def _bases(
    steps: NDArray[np.uint8], confidence: NDArray[np.float32]
) -> tuple[NDArray[np.int64], NDArray[np.uint8], NDArray[np.float32]]:
    """A base's error rate is the mean over its steps. The running total is a whole number, so it never rounds."""
    count = 0
    for step in range(len(steps)):
        count += steps[step] != NO_BASE
    starts, totals = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    found, total = np.uint64(0), 0
    # Bases start unpredictably, so this writes at every step rather than branch.
    for step in range(len(steps)):
        starts[found], totals[found] = step, total
        found += np.uint64(steps[step] != NO_BASE)
        total += int((np.float32(1) - confidence[step]) * _UNITS)
    starts[count], totals[count] = len(steps), total
    codes, rates = np.empty(count, np.uint8), np.empty(count, np.float32)
    for base in range(count):
        codes[base] = steps[np.uint64(starts[base])]
        rate = np.float32(totals[base + 1] - totals[base]) / np.float32(starts[base + 1] - starts[base])
        rates[base] = max(rate / _UNITS, np.float32(_MIN_ERROR_RATE))
    return starts[:count], codes, rates
