"""Two basecallers' errors on the same sequence, and what may be concluded from them."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

from poremark.scoring.statistics import Estimate, Values, error_ratio, rate_difference

# A difference under this share of the errors does not matter.
NEGLIGIBLE = 0.02
_ALMOST_NOTHING = 0.1


class Outcome(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    UNDECIDED = "too little data to tell"
    MIXED = "depends on how large gaps are weighed"
    # Of a study: one basecaller is better in most samples, and the other has fewer errors in all.
    DEPENDS = "depends on the sample"


@dataclass(frozen=True)
class Counts:
    """`errors` has a row for each basecaller. Its columns, like `bases`, are the reads or windows that all share.

    If a filter had to be imitated, the truth lies between these counts and the `uncorrected` ones.
    """

    errors: Values
    bases: Values
    uncorrected: "Counts | None" = None

    def estimates(self, tail: float) -> tuple[Estimate, Estimate]:
        """The first's errors over the second's, and its gain in accuracy."""
        mine, theirs = self.errors
        ratio, gain = error_ratio(mine, theirs, tail), rate_difference(theirs, mine, self.bases, tail)
        if self.uncorrected is None:
            return ratio, gain
        other_ratio, other_gain = self.uncorrected.estimates(tail)
        return ratio.spanning(other_ratio), gain.spanning(other_gain)


@dataclass(frozen=True)
class Pair:
    """`first` against `second`; each tuple holds their figures in that order.

    `fewer_errors` is a share of the errors of `second`, and `gain` is in accuracy. Above zero, both favour `first`.
    `delivered` counts all the reference bases that each gives, and the rest only the `bases` that both give.
    """

    first: str
    second: str
    outcome: Outcome
    fewer_errors: Estimate
    gain: Estimate
    tail: float
    errors: tuple[int, int]
    delivered: tuple[int, int]
    bases: int
    units: int
    large_gap_bases: tuple[int, int] = (0, 0)
    # Of assemblies: the errors, with every base of a large gap counted.
    wrong_bases: tuple[int, int] = (0, 0)
    # Errors that one of the two has, at sites where a truth from the sample's own reads cannot say which.
    open_errors: int = 0
    won_on_yield: bool = False
    # Delivering this share fewer bases than the other is worth a place in the headline.
    clear_loss: float = 0.05

    @classmethod
    def of(cls, first: str, second: str, counts: Counts, delivered: tuple[int, int], tail: float) -> "Pair":
        (mine, theirs), (ratio, gain) = counts.errors, counts.estimates(tail)
        return cls(
            first=first,
            second=second,
            outcome=judge(ratio),
            fewer_errors=ratio.complement(),
            gain=gain,
            tail=tail,
            errors=(round(mine.sum()), round(theirs.sum())),
            delivered=delivered,
            bases=round(counts.bases.sum()),
            units=len(counts.bases),
        )

    @property
    def more_bases(self) -> float:
        """What `first` delivers beyond `second`, as a share of that; negative if it delivers less."""
        mine, theirs = self.delivered
        return mine / theirs - 1 if theirs else math.inf if mine else 0.0

    @property
    def loses_bases(self) -> bool:
        return self.more_bases <= -self.clear_loss

    def unless_one_is_empty(self) -> "Pair":
        """One that delivers next to nothing loses, although that leaves too little on which to compare accuracy."""
        if self.outcome != Outcome.UNDECIDED or min(self.delivered) >= _ALMOST_NOTHING * max(self.delivered):
            return self
        return replace(self, outcome=Outcome.BETTER if self.more_bases > 0 else Outcome.WORSE, won_on_yield=True)


def judge(ratio: Estimate) -> Outcome:
    """A winner's interval leaves out equality, and its estimate is large enough to matter."""
    near = 1 - NEGLIGIBLE
    if ratio.low is None or ratio.high is None:
        return Outcome.UNDECIDED
    if ratio.high < 1 and ratio.value <= near:
        return Outcome.BETTER
    if ratio.low > 1 and ratio.value >= 1 / near:
        return Outcome.WORSE
    return Outcome.EQUIVALENT if near < ratio.low and ratio.high < 1 / near else Outcome.UNDECIDED
