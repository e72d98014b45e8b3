"""The small differences between two versions of a window, each written in one way only."""

import re
from typing import NamedTuple

import edlib

# Differences with fewer matching bases than this between them are one variant.
_SEPARATION = 3
_LONGEST_WEIGHED, _LARGEST_WEIGHED_GAP = 16, 6
LONGEST_ALTERNATIVE = _LONGEST_WEIGHED


class Variant(NamedTuple):
    """`alternative` in the place of the bases from `start` to `end`. A gap lies as far left as it can."""

    start: int
    end: int
    alternative: str

    @classmethod
    def of(cls, sequence: str, start: int, end: int, alternative: str) -> "Variant":
        old, new = sequence[start:end], alternative
        while old and new and old[-1] == new[-1]:
            old, new = old[:-1], new[:-1]
        while old and new and old[0] == new[0]:
            start, old, new = start + 1, old[1:], new[1:]
        while not (old and new) and start and (old or new)[-1:] == sequence[start - 1]:
            start -= 1
            old, new = (gap and sequence[start] + gap[:-1] for gap in (old, new))
        return cls(start, start + len(old), new)

    @property
    def is_substitution(self) -> bool:
        return self.end - self.start == len(self.alternative)

    @property
    def size(self) -> int:
        return max(self.end - self.start, len(self.alternative))

    @property
    def is_small(self) -> bool:
        """Whether the reads' likelihoods, which are kept only near the diagonal, can weigh it."""
        gap = abs(self.end - self.start - len(self.alternative))
        return self.size <= _LONGEST_WEIGHED and gap <= _LARGEST_WEIGHED_GAP

    def reach(self, sequence: str) -> int:
        """The end of the stretch in which an aligner could put it."""
        old, end = sequence[self.start : self.end], self.end
        gap = "" if old and self.alternative else old or self.alternative
        while gap and sequence[end : end + 1] == gap[0]:
            gap, end = gap[1:] + gap[0], end + 1
        return end


def differences(sequence: str, other: str) -> list[Variant]:
    """What turns the sequence into the other."""
    if sequence == other:
        return []
    if not (sequence and other):
        return [Variant(0, len(sequence), other)]
    spans: list[list[int]] = []
    here = there = 0
    for digits, code in re.findall(r"(\d+)(\D)", edlib.align(other, sequence, task="path")["cigar"]):
        start, other_start = here, there
        here, there = here + int(digits) * (code != "I"), there + int(digits) * (code != "D")
        if code != "=":
            if spans and Variant.of(sequence, start, here, other[other_start:there]).start - spans[-1][1] < _SEPARATION:
                spans[-1][1::2] = here, there
            else:
                spans.append([start, here, other_start, there])
    return [Variant.of(sequence, start, end, other[first:last]) for start, end, first, last in spans]


def apply_variants(sequence: str, variants: list[Variant]) -> str:
    """They must not overlap."""
    for start, end, alternative in sorted(variants, reverse=True):
        sequence = sequence[:start] + alternative + sequence[end:]
    return sequence
