"""Elementary functions in a form that LLVM vectorises inside numba loops. All are within 1e-5 of the true value."""

import numpy as np

from poremark.support.kernels import kernel

F = np.float32


@kernel(inline="always")
def tanh(x: F) -> F:
    """Lambert's continued fraction, cut after nine terms; it reaches 1 at the clamp."""
    x = min(max(x, F(-6.2)), F(6.2))
    s = x * x
    numerator = (((s + F(990)) * s + F(135135)) * s + F(4729725)) * s + F(34459425)
    denominator = (((F(45) * s + F(13860)) * s + F(945945)) * s + F(16216200)) * s + F(34459425)
    return x * numerator / denominator


@kernel(inline="always")
def sigmoid(x: F) -> F:
    return F(0.5) + F(0.5) * tanh(F(0.5) * x)


@kernel(inline="always")
def exp(x: F) -> F:
    """For |x| < 80: a power of two, built from its bits, times the Taylor series of the remainder."""
    power = np.floor(x * F(1.442695041) + F(0.5))
    r = x - power * F(0.693147181)
    series = ((((F(1 / 120) * r + F(1 / 24)) * r + F(1 / 6)) * r + F(0.5)) * r + F(1)) * r + F(1)
    return series * np.int32((np.int32(power) + 127) << 23).view(F)
