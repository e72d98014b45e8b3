"""Integer kernels for CPUs. This module says what they support, and does not itself compile anything."""

from poremark.backends.cpu.processor import this_processor
from poremark.model.architecture import Architecture
from poremark.model.layers import Convolution, FactorisedLstm, Head, Linear, Lstm, Transformer, Upsample

_SUPPORTED = (Convolution, Lstm, FactorisedLstm, Linear, Transformer, Upsample, Head)
_NARROWEST_TRAINED = 256


def fast_parts(architecture: Architecture, training: bool) -> tuple[str, ...]:
    """`int16` calls in 16 bits throughout, and `int8` takes LSTMs, transformer layers and the head to 8.

    `lstm` trains LSTMs in 16 bits. A part is offered only where it is clearly the faster, so that no timing decides.
    """
    processor = this_processor()
    if training:
        beats_onednn = processor.has_int8 and not processor.bfloat16 and architecture.width >= _NARROWEST_TRAINED
        kinds = {type(layer) for layer in architecture.layers}
        return ("lstm",) if FactorisedLstm in kinds or (Lstm in kinds and beats_onednn) else ()
    if not all(isinstance(layer, _SUPPORTED) for layer in architecture.layers):
        return ()
    return ("int8", "int16") if processor.has_int8 else ("int16",)
