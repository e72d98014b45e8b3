"""Arithmetic on stretches, against sets of positions."""

import numpy as np
import pytest

from poremark.support.spans import Spans


def positions(spans):
    return [position for start, end in zip(*spans, strict=True) for position in range(start, end)]


@pytest.mark.parametrize("seed", range(40))
def test_spans_behave_as_sets_of_positions(seed):
    rng, sets = np.random.default_rng(seed), []
    for _ in range(2):
        starts = np.sort(rng.integers(0, 200, rng.integers(0, 15)))
        ends = starts + rng.integers(1, 30, len(starts))
        spans, rows = Spans.untangled(starts, ends)
        assert positions(spans) == sorted(set(positions((starts, ends))))
        assert (spans.ends == ends[rows]).all()
        sets.append(spans)
    first, second = sets
    assert positions(first.overlap(second)) == sorted(set(positions(first)) & set(positions(second)))
    assert positions(Spans.merged(first, second)) == sorted(set(positions(first)) | set(positions(second)))
    points = np.arange(240)
    assert first.bases_before(points).tolist() == [sum(p < point for p in positions(first)) for point in points]
    inside = [any(start <= point and point + 7 <= end for start, end in zip(*first, strict=True)) for point in points]
    assert first.hold(points, points + 7).tolist() == inside
