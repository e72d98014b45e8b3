"""A set of 64-bit keys in bounded space. It never misses a member, and rarely takes a stranger for one.

Models' folders store these, so how a key maps to its bits must never change.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]

_BITS_SET, _BYTES_PER_KEY, _FEWEST_BYTES = 8, 3, 1024


@dataclass(frozen=True)
class BloomFilter:
    """A compact set that never misses a key. About 4 other keys in 100,000 pass too, or more once it is full."""

    bits: NDArray[np.uint8]

    @classmethod
    def with_room_for(cls, keys: int, most_bytes: int) -> "BloomFilter":
        return cls(np.zeros(min(max(_FEWEST_BYTES, _BYTES_PER_KEY * keys), most_bytes), np.uint8))

    def add(self, keys: Keys) -> None:
        for byte, bit in self._places(keys):
            np.bitwise_or.at(self.bits, byte, bit)

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        held = np.ones(len(keys), np.bool_)
        for byte, bit in self._places(keys):
            held &= (self.bits[byte] & bit) > 0
        return held

    def _places(self, keys: Keys) -> Iterator[tuple[NDArray[np.uint64], NDArray[np.uint8]]]:
        mixed = keys.view(np.uint64)
        for _ in range(_BITS_SET):
            mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(1)
            byte = (mixed >> np.uint64(32)) % np.uint64(len(self.bits))
            yield byte, np.uint8(1) << (mixed >> np.uint64(29) & np.uint64(7)).astype(np.uint8)
