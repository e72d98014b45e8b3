"""Integer kernels for CPUs. This module says what they support, and does not itself compile anything."""

from poremark.backends.cpu.processor import this_processor
from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, FactorisedLstm, Head, Linear, Lstm, Transformer, Upsample

_SUPPORTED = (Convolution, Lstm, FactorisedLstm, Linear, Transformer, Upsample, Head)


def fast_parts(architecture: Architecture, training: bool) -> tuple[str, ...]:
    """`int16` runs the whole network in 16 bits. `int8` takes LSTMs, transformer layers and the head to 8."""
    if training or not all(isinstance(layer, _SUPPORTED) for layer in architecture.layers):
        return ()
    return ("int8", "int16") if this_processor().has_int8 else ("int16",)
