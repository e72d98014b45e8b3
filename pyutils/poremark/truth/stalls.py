"""Telling the reads of a stalled pore, which a basecaller turns into a short repeat, from those of a genome."""

import numpy as np

from poremark.support import dna
from poremark.support.kernels import kernel

_WORD, _NEARBY = 8, 100
_MOST_REPEATED = 1 / 3


def is_stalled(sequence: str) -> bool:
    """Such reads all overlap each other in countless ways, so they would be assembled, and slowly."""
    return _repeated_words(dna.encode(sequence)) > _MOST_REPEATED * len(sequence)


@kernel
def _repeated_words(codes: dna.Codes) -> int:
    """The words that also came shortly before."""
    last_seen = np.zeros(4**_WORD, np.int32)
    word = repeated = 0
    for end in range(1, len(codes) + 1):
        word = (4 * word + (codes[end - 1] & 3)) & (4**_WORD - 1)
        repeated += last_seen[word] > max(0, end - _NEARBY)
        last_seen[word] = end
    return repeated
