"""The integer kernels against plain PyTorch."""

import numpy as np
import pytest

from poremark.backends.parts import open_backend
from small_models import LAYERS, random_model


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(("part", "tolerance"), [("int16", 0.005), ("int8", 0.1)])
def test_integer_kernels_equal_plain_pytorch_and_ignore_the_batch(name, part, tolerance):
    model, signal = random_model(name), np.random.default_rng(0).normal(size=(7, 1236)).astype(np.float32)
    expected, integers = open_backend(model, "cpu").scores(signal).numpy(), open_backend(model, "cpu", [part])
    found = list(integers.scores(signal))
    assert (found - expected).std() < tolerance * expected.std(axis=1).mean()
    np.testing.assert_array_equal(next(integers.scores(signal[2:3])), found[2])
