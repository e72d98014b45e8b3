"""How well a network calls the validation chunks, and what quality scale and bias would be honest about it."""

import math
import re
from dataclasses import dataclass

import edlib
import numpy as np
from numpy.typing import NDArray

from poremark.basecalling.stitching import bases_and_qualities
from poremark.support import dna
from poremark.support.quality import ERROR_RATE, calibrated, phred

_EDGE_BASES = 5
_FEWEST_ERRORS_FOR_SLOPE = 20
_SLOPES = np.linspace(0.3, 2.0, 171)
_CALIBRATION_GROUPS = 8


@dataclass(frozen=True)
class CalledChunk:
    """For each called base: its uncalibrated quality and its errors, counting bases deleted just before it."""

    loss: float
    raw_qualities: NDArray[np.float32]
    errors: NDArray[np.int64]
    columns: int


def compare_call(
    bases: NDArray[np.uint8], confidence: NDArray[np.float32], label: dna.Codes, loss: float
) -> CalledChunk:
    """Compares the call with the label, leaving out the edges, which a whole read's call takes from other chunks."""
    _, sequence, qualities = bases_and_qualities(bases, confidence)
    inner = slice(_EDGE_BASES, -_EDGE_BASES)
    sequence, qualities, truth = sequence[inner], qualities[inner], dna.decode(label)
    errors, position, deleted = np.zeros(len(sequence), np.int64), 0, 0
    if len(sequence) < len(truth) / 2:
        return CalledChunk(loss, qualities, errors + 1, len(sequence) or 1)
    for count, operation in re.findall(r"(\d+)(\D)", edlib.align(sequence, truth, mode="HW", task="path")["cigar"]):
        if operation == "D":
            errors[min(position, len(errors) - 1)] += int(count)
            deleted += int(count)
        else:
            errors[position : position + int(count)] += operation != "="
            position += int(count)
    return CalledChunk(loss, qualities, errors, len(sequence) + deleted)


def mean_loss(chunks: list[CalledChunk]) -> float:
    return math.fsum(chunk.loss for chunk in chunks) / len(chunks)


def identity(chunks: list[CalledChunk]) -> float:
    return 1 - sum(max(int(chunk.errors.sum()), not len(chunk.errors)) for chunk in chunks) / sum(
        chunk.columns for chunk in chunks
    )


def fit_quality(chunks: list[CalledChunk], usual_scale: float = 1.0) -> tuple[float, float]:
    """The scale and bias of the `[qscore]` line. The scale stays the usual one if there are hardly any errors.

    The scale is the slope of observed on raw quality, base by base. The bias then makes the expected number of errors
    equal the observed one, so that a read's mean quality tells its identity.
    """
    from scipy.optimize import brentq

    raw, errors = (
        np.concatenate([chunk.raw_qualities for chunk in chunks]),
        np.concatenate([chunk.errors for chunk in chunks]),
    )
    scale = _likeliest_slope(raw, errors) if np.count_nonzero(errors) >= _FEWEST_ERRORS_FOR_SLOPE else usual_scale
    # Half an error keeps the fit finite for a model that made none.
    rate = float(np.clip((errors.sum() + 0.5) / sum(chunk.columns for chunk in chunks), 2e-5, 0.75))

    def excess(bias: float) -> float:
        return float((10 ** (-np.clip(scale * raw + bias, 1, 50) / 10)).mean()) - rate

    return round(scale, 4), round(brentq(excess, -200, 60), 4) if len(raw) else 0.0


def _likeliest_slope(raw: NDArray[np.float32], errors: NDArray[np.int64]) -> float:
    """By Poisson regression: the errors that it predicts have the same mean raw quality as those that were made."""
    bins = np.clip(raw, 0, 50).astype(np.int64)
    bases, wrong = np.bincount(bins), np.bincount(bins, errors)
    qualities = np.bincount(bins, raw) / np.maximum(bases, 1)
    predicted = bases * 10 ** (-_SLOPES[:, None] * qualities / 10)
    misfit = predicted @ qualities / predicted.sum(axis=1) - wrong @ qualities / wrong.sum()
    return float(_SLOPES[np.abs(misfit).argmin()])


def calibration_curve(chunks: list[CalledChunk], scale: float, bias: float) -> list[tuple[float, float]]:
    """Reported and observed quality of groups of chunks, from the least confident to the most."""
    chunks = [chunk for chunk in chunks if len(chunk.errors)]
    expected = np.array([ERROR_RATE[calibrated(chunk.raw_qualities, scale, bias)].mean() for chunk in chunks])
    groups = [group for group in np.array_split(np.argsort(-expected), _CALIBRATION_GROUPS) if len(group)]
    return [
        (phred(float(expected[group].mean())), min(50.0, phred(1 - identity([chunks[i] for i in group]))))
        for group in groups
    ]
