"""Model sizes by name, apart from the code that builds them so that checking a name needs no PyTorch."""

from typing import NamedTuple


class Size(NamedTuple):
    width: int
    state_len: int
    winlen: int = 19
    """Of the strided convolution."""
    depth: int = 5
    inner: int | None = None
    """Given for the factorised LSTMs of hac v6."""


DEFAULT_SIZE = "fast"
SIZES = {
    "tiny": Size(64, 3),
    "fast": Size(96, 3),
    "hac": Size(384, 4),
    # Wick's "big net": hac with its hidden layers doubled and a wider convolution.
    "big": Size(768, 4, winlen=39),
    "sup": Size(1024, 5),
    "tiny-v6": Size(128, 3, inner=32),
    "hac-v6": Size(1024, 4, depth=7, inner=128),
}
