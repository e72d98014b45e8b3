"""The integer kernels against plain PyTorch."""

import numpy as np
import pytest

from poremark.backends.parts import open_backend
from small_models import random_model


@pytest.mark.parametrize("name", ["flat", "bottleneck"])
def test_integer_kernels_equal_plain_pytorch_and_ignore_the_batch(name):
    model, signal = random_model(name), np.random.default_rng(0).normal(size=(7, 600)).astype(np.float32)
    expected, integers = open_backend(model, "cpu").scores(signal).numpy(), open_backend(model, "cpu", ["int16"])
    found = list(integers.scores(signal))
    assert expected.std() > 0.3
    np.testing.assert_allclose(found, expected, atol=0.01)
    np.testing.assert_array_equal(next(integers.scores(signal[2:3])), found[2])
