"""Integer kernels for CPUs. This module says what they support, and does not itself compile anything."""

from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, Head, Linear, Lstm


def fast_parts(architecture: Architecture, training: bool) -> tuple[str, ...]:
    supported = all(isinstance(layer, Convolution | Lstm | Linear | Head) for layer in architecture.layers)
    return ("int16",) if supported and not training else ()
