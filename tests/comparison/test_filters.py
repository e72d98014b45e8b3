"""Filters of several kinds, on drawn counts of errors, against the planted ratio."""

import numpy as np
import pytest

from poremark.comparison.filters import FilterEvidence, fair_counts
from poremark.comparison.pairs import Counts, Outcome, Pair


def compare(rng, shared_spread, own_spread, filtered_by, ratio, rate=0.01):
    """The first caller keeps 70% of 1,500 reads, which have about 1,000 bases each."""
    lengths, hardness = rng.integers(500, 1500, 1500).astype(float), rng.lognormal(0, shared_spread, 1500)
    rates = rate * np.array([[ratio], [1]]) * hardness * rng.lognormal(0, own_spread, (2, 1500))
    errors = rng.poisson(rates * lengths).astype(float)
    key = {"errors": errors[0] / lengths, "quality": rates[0], "signal": hardness, "chance": rng.random(1500)}
    called = key[filtered_by] <= np.quantile(key[filtered_by], 0.7)
    reported = [called & (filtered_by == "quality"), np.full(1500, filtered_by == "quality")]
    qualities = np.where(reported, -10 * np.log10(rates), np.nan)
    evidence = [
        FilterEvidence(called, errors[0] * called, lengths * called, qualities[0]),
        FilterEvidence(lengths > 0, errors[1], lengths, qualities[1]),
    ]
    counts = fair_counts(Counts(errors[:, called], lengths[called]), called, evidence)
    return Pair.of("filtered", "whole", counts, (1, 1), 0.025)


@pytest.mark.parametrize(
    "kind",
    [
        (0, 0, "errors"),
        (0.2, 0.2, "errors"),
        (0.5, 0.2, "errors"),
        (0, 0.2, "quality"),
        (0.2, 0.2, "quality"),
        (0.5, 0.2, "quality"),
        (0.5, 0.2, "signal"),
        (0, 0, "chance"),
        (0.5, 0.2, "chance"),
    ],
)
def test_a_filter_neither_makes_nor_hides_a_difference(kind):
    rng = np.random.default_rng(0)
    equal, better = ([compare(rng, *kind, ratio) for _ in range(100)] for ratio in (1, 0.8))
    assert sum(pair.outcome in (Outcome.BETTER, Outcome.WORSE) for pair in equal) <= 10
    assert sum(pair.outcome == Outcome.BETTER for pair in better) >= 95
    for pairs, fewer in [(equal, 0), (better, 0.2)]:
        assert np.mean([pair.fewer_errors.value for pair in pairs]) == pytest.approx(fewer, abs=0.02)


def test_a_filter_on_reads_with_few_errors_leaves_enough_to_compare():
    pair = compare(np.random.default_rng(1), 0.6, 0, "signal", 0.8, rate=0.0004)
    assert pair.errors[1] > 200
