"""Estimates with 95% intervals. Bounds are None where there is too little data for any."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from poremark.support.quality import phred

Values = NDArray[np.float64]
TAIL = 0.025
# With fewer reads or windows than this, even a clean sweep could be chance.
MIN_UNITS = 6
# Errors come in clumps, and a few single errors do not show that the next will be single too.
_UNSEEN_CLUMP = 3.0


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 or -1 if the interval lies wholly on that side of zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)

    def complement(self) -> "Estimate":
        """One minus the estimate, such as an accuracy from an error rate."""
        return Estimate(1 - self.value, *(None if end is None else 1 - end for end in (self.high, self.low)))

    def clipped(self, least: float, most: float) -> "Estimate":
        ends = (None if end is None else min(max(end, least), most) for end in (self.low, self.high))
        return Estimate(self.value, *ends)

    def spanning(self, other: "Estimate") -> "Estimate":
        """With an interval that holds the other's too."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return Estimate(self.value)
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))

    def named(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def median(values: Values, tail: float = TAIL) -> Estimate:
    """With the distribution-free interval between two order statistics."""
    count = len(values)
    if not count:
        return Estimate(math.nan)
    outside = _values_outside(count, tail)
    # Only the values from one end of the interval to the other need to be in order.
    skipped = max(0, outside - 1)
    kept = count - 2 * skipped
    middle = np.sort(np.partition(np.partition(values, skipped)[skipped:], kept - 1)[:kept])
    centre = float(middle[(kept - 1) // 2] + middle[kept // 2]) / 2
    return Estimate(centre, float(middle[0]), float(middle[-1])) if outside else Estimate(centre)


@lru_cache
def _values_outside(count: int, tail: float) -> int:
    ranks = np.arange(1, count // 2 + 1)
    log_binomial = np.concatenate([[0.0], np.cumsum(np.log((count - ranks + 1) / ranks))]) - count * math.log(2)
    return int(np.searchsorted(np.cumsum(np.exp(log_binomial)), tail, side="right"))


def mean(values: Values, tail: float = TAIL) -> Estimate:
    """Of the finite values, with a normal interval; it needs 30 of them."""
    values = values[np.isfinite(values)]
    centre = math.fsum(values) / len(values) if len(values) else math.nan
    if len(values) < 30:
        return Estimate(centre)
    margin = _normal_quantile(tail) * float(values.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(centre, centre - margin, centre + margin)


def q_score(cluster_sizes: Values, bases: int) -> Estimate:
    """Phred score of an error rate, given how many errors each independent cluster has.

    The interval is Fay and Feuer's for a weighted sum of Poisson counts. Without errors it has no upper end.
    """
    from scipy.special import gammaincinv

    def quantile(total: float, variance: float, probability: float) -> float:
        return float(gammaincinv(total**2 / variance, probability)) * variance / total

    if not bases:
        return Estimate(math.nan)
    errors, variance = float(cluster_sizes.sum()), float((cluster_sizes**2).sum())
    largest = float(cluster_sizes.max(initial=_UNSEEN_CLUMP))
    low = phred(min(1.0, quantile(errors + largest, variance + largest**2, 1 - TAIL) / bases))
    return Estimate(q_value(errors, bases), low, phred(quantile(errors, variance, TAIL) / bases) if errors else None)


def q_value(errors: float, bases: float) -> float:
    """No error at all is estimated as half of one, so that the score is finite and still falls as errors rise."""
    return phred(max(errors, 0.5) / bases)


def rate_difference(first: Values, second: Values, bases: Values, tail: float = TAIL) -> Estimate:
    """Errors per base in `first` minus `second`, from their counts in the same reads or windows.

    The interval leaves out zero exactly when that of `error_ratio` leaves out one.
    """
    total, differences = float(bases.sum()), first - second
    if not total:
        return Estimate(math.nan)
    rate, z_squared = float(differences.sum()) / total, _normal_quantile(tail) ** 2
    residuals = differences - rate * bases
    # A rate that lies x errors away leaves these residuals a sum of squares of spread + drift * x + growth * x**2.
    spread, drift = float(residuals @ residuals) + 2, -2 * float(residuals @ bases) / total
    growth = float(bases @ bases) / total**2
    if len(bases) < MIN_UNITS or z_squared * growth >= 1:
        return Estimate(rate)

    def reach(side: int, clump: float) -> float:
        a, b = 1 - z_squared * growth, z_squared * (side * drift + clump)
        return (b + math.sqrt(b * b + 4 * a * z_squared * spread)) / (2 * a) / total

    # Unseen clumps could make a difference larger than it looks, but are as likely on either side if there is none.
    clump = max(_UNSEEN_CLUMP, float((np.abs(residuals) ** 3).sum()) / spread)
    low, high = rate - reach(-1, 0), rate + reach(1, 0)
    return Estimate(rate, low if low > 0 else rate - reach(-1, clump), high if high < 0 else rate + reach(1, clump))


def error_ratio(first: Values, second: Values, tail: float = TAIL) -> Estimate:
    """The errors of `first` over those of `second`, from their counts in the same reads or windows.

    The interval holds each ratio under which the pairs' deviations could have summed as they did by chance, so errors
    that come in clumps widen it, and errors that both make narrow it. Its upper end can be infinite.
    """
    a, b = float(first.sum()), float(second.sum())
    ratio = a / b if b else math.inf if a else math.nan
    if len(first) < MIN_UNITS:
        return Estimate(ratio)
    if not a + b:
        return Estimate(ratio, 0.0, math.inf)
    aa, ab, bb = float(first @ first), float(first @ second), float(second @ second)
    gaps = float(np.abs(first - second).sum())
    clump, z_squared = (aa - 2 * ab + bb) / gaps if gaps else 1.0, _normal_quantile(tail) ** 2

    def plausible(share: float) -> bool:
        """Whether `first` could truly make this share of the errors of both."""
        rest = 1 - share
        excess = a * rest - b * share
        # One imagined error on each side keeps the interval honest when there are very few real ones.
        variance = (aa + 1) * rest**2 - 2 * ab * rest * share + (bb + 1) * share**2
        # If the side with fewer errors was lucky, the errors that it escaped would have varied too.
        return excess**2 <= z_squared * (variance + max(0.0, clump * excess * (share - rest)))

    def limit(outside: float) -> float:
        inside = a / (a + b)
        if plausible(outside):
            return math.inf if outside else 0.0
        # Starting from equality ties the verdict to the test of no difference.
        if min(inside, outside) < 0.5 < max(inside, outside):
            inside, outside = (0.5, outside) if plausible(0.5) else (inside, 0.5)
        for _ in range(50):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
        return inside / (1 - inside)

    return Estimate(ratio, limit(0.0), limit(1.0))


def pooled_error_ratio(first: Values, second: Values, tail: float = TAIL) -> Estimate:
    """The errors of `first` over those of `second`, from their counts in each of several samples.

    The interval is the jackknife's over samples, on the angle of the first's share of the errors. A few samples that
    hold most of the errors leave it few degrees of freedom. It is never narrower than counting alone allows.
    """
    from scipy.special import stdtrit

    both = first + second
    by_counts, total = error_ratio_of_counts(float(first.sum()), float(second.sum()), tail), both.sum()
    if len(first) < 2 or not total:
        return by_counts if len(first) > 1 else Estimate(by_counts.value)
    angles = np.arcsin(np.sqrt((first.sum() - np.append(0, first) + 0.25) / (total - np.append(0, both) + 0.5)))
    freedom = max(1, min(len(first) - 1, total**2 / (both @ both) - 0.5))
    margin = stdtrit(freedom, 1 - tail) * math.sqrt((len(first) - 1) * angles[1:].var())
    ends = (angles[0] - margin, angles[0] + margin)
    low, high = (math.tan(max(0.0, end)) ** 2 if end < math.pi / 2 else math.inf for end in ends)
    return by_counts.spanning(Estimate(by_counts.value, low, high))


def error_ratio_of_counts(first: float, second: float, tail: float = TAIL) -> Estimate:
    """If every error were independent of the others. The interval is Wilson's, for the first's share of them."""
    if not first + second:
        return Estimate(math.nan, 0.0, math.inf)
    z = _normal_quantile(tail)
    margin = z * math.sqrt(first * second / (first + second) + z * z / 4)
    own, other = first + z * z / 2, second + z * z / 2
    high = (own + margin) / (other - margin) if second else math.inf
    return Estimate(first / second if second else math.inf, max(0.0, (own - margin) / (other + margin)), high)


def _normal_quantile(tail: float) -> float:
    return NormalDist().inv_cdf(1 - tail)


def regression(x: Values, y: Values) -> dict[str, float] | None:
    """The least-squares line through the finite pairs, if they determine one."""
    usable = np.isfinite(x) & np.isfinite(y)
    x, y = x[usable], y[usable]
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return None
    x_mean, y_mean = x.mean(), y.mean()
    x -= x_mean
    y -= y_mean
    slope = float(x @ y / (x @ x))
    return {"slope": slope, "intercept": float(y_mean - slope * x_mean), "r_squared": slope * float(x @ y / (y @ y))}
