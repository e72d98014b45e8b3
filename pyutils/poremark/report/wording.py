"""Numbers and lists as the report words them."""

import math
from collections.abc import Iterable, Sequence

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.pairs import Outcome, Pair
from poremark.comparison.pooled import PooledComparison
from poremark.scoring.statistics import Estimate
from poremark.support.quality import phred

CLASS_NAMES = {
    "dcm": "Dcm motif",
    "homopolymer_deletion": "homopolymer deletion",
    "homopolymer_insertion": "homopolymer insertion",
    "other_deletion": "other deletion",
    "other_insertion": "other insertion",
    "substitution": "substitution",
}
HEADLINE_TITLES = {"errors": "Read accuracy", "median": "Median read identity", "mean": "Mean read accuracy"}
ABSENT, AS_MANY = "–", "as many"
_LISTED = 4
_PLURALS = {"locus": "loci"}
# An interval that reaches from fewer errors to this many more tells a reader nothing.
_VAGUE_BELOW = -0.5
_SMALL_CHANGE, _UNNOTICED_CHANGE, _UNNOTICED_YIELD = 0.1, 0.002, 0.005


def percent(fraction: float | None, decimals: int = 2) -> str:
    """With as many more decimals as it takes for only nothing to read 0% and only everything 100%."""
    if fraction is None or math.isnan(fraction):
        return ABSENT
    while 0 < fraction < 1 and round(100 * fraction, decimals) in (0, 100) and decimals < 6:
        decimals += 1
    return f"{100 * fraction:.{decimals}f}%"


def share(fraction: float) -> str:
    return "under 1%" if 0 < fraction < 0.005 else percent(fraction, 0)


def amount(value: float | None) -> str:
    """To three significant digits, in thousands, millions or billions."""
    if value is None:
        return ABSENT
    value = float(f"{value:.3g}")
    size, prefix = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= unit[0]), (1, ""))
    return f"{value / size:.3g} {prefix}"


def bases(count: float) -> str:
    return f"{amount(count)}b" if count >= 1000 else counted(round(count), "base")


def number(count: int) -> str:
    return f"{count:,}" if count else "none"


def plural(noun: str) -> str:
    return _PLURALS.get(noun, noun + "s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def listed(names: Sequence[str], limit: int = _LISTED) -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def every(names: Iterable[object]) -> str:
    """Each distinct name, however many there are."""
    distinct = sorted({str(name) for name in names if name is not None})
    return listed(distinct, len(distinct))


def points(gain: Estimate) -> str:
    """Such as "1.20 percentage points higher (0.90 to 1.50)". Nothing but zero is rounded to zero."""
    numbers, decimals = [100 * value for value in (gain.value, gain.low, gain.high) if value is not None], 2
    while decimals < 5 and any(value and not round(value, decimals) for value in numbers):
        decimals += 1
    sizes = [f"{abs(value):,.{decimals}f}" if value else "0" for value in numbers]
    sides = ["lower" if value < 0 else "higher" for value in numbers]
    if len(numbers) == 3 and not gain.sign:
        return f"between {sizes[1]} percentage points lower and {sizes[2]} higher"
    bounds = f" ({' to '.join(sorted(sizes[1:], key=float))})" if sizes[1:] else ""
    return f"{sizes[0]} percentage points {sides[0]}{bounds}"


def identity(value: float | None) -> str:
    """Such as "98.91% (Q19.6)". The page finds this form, and shows only the Q score if the reader chooses Phred."""
    return percent(value) + (f" (Q{phred(1 - value):.1f})" if value is not None and 0 < value < 1 else "")


def error_change(pair: Pair, errors: str = "errors") -> str:
    """Such as "38% fewer errors (35 to 41)", or "between 3% more and 5% fewer errors" if it may be either."""
    fewer = pair.fewer_errors
    if math.isnan(fewer.value):
        return f"no more {errors}"
    if math.isinf(fewer.value):
        return counted(pair.errors[0], f"more {errors[:-1]}")
    if fewer.low is None or fewer.high is None:
        return f"{_change(fewer.value)} {errors} (too few for an interval)"
    if fewer.low < _VAGUE_BELOW and not fewer.sign:
        return f"{_change(fewer.value)} {errors} (which may be chance)" if fewer.value else f"no more {errors}"
    if math.isinf(fewer.low):
        return f"{_change(fewer.value)} {errors} (by a very uncertain margin)"
    if max(abs(fewer.low), abs(fewer.high)) < _UNNOTICED_CHANGE:
        return f"under {_UNNOTICED_CHANGE:.1%} more or fewer {errors}"
    if not fewer.sign:
        return f"between {_change(fewer.low)} and {_change(fewer.high)} {errors}"
    decimals = int(abs(fewer.value) < _SMALL_CHANGE)
    low, high = (percent(end, decimals)[:-1] for end in sorted(map(abs, (fewer.low, fewer.high))))
    return f"{_change(fewer.value)} {errors} ({low} to {high})"


def pooled_lead(pooled: PooledComparison, errors: str) -> str:
    """Such as "sup makes 62% fewer assembly errors (41 to 75) than hac over 24 samples, and is better in 21"."""
    pair = pooled.telling
    if pair.won_on_yield or not pair.units:
        amounts = listed([bases(count) for count in pair.delivered])
        return f"{pair.first} and {pair.second} deliver {amounts}, with too little in common to compare"
    agreement, samples = pooled.agreement(pair.first, pair.second), counted(pair.units, "sample")
    if pooled.disputed:
        sides = [(len(agreement.better), pair.first), (len(agreement.worse), pair.second)]
        (most, usual), (fewest, other) = sorted(sides, key=lambda side: -side[0])
        return f"{usual} makes fewer {errors} in {most:,} of {samples}, and {other} in {fewest:,}"
    if not any(pair.errors):
        return f"Neither {pair.first} nor {pair.second} makes any {errors} in {samples}"
    # Each of a few samples can leave no doubt, while together they do not fix the size of the gain.
    unsized = pair.outcome == Outcome.BETTER and not pair.fewer_errors.sign
    change = f"{_change(pair.fewer_errors.value)} {errors}" if unsized else error_change(pair, errors)
    lead = f"{pair.first} makes {change} than {pair.second}"
    if pair.units == 1:
        return f"{lead} in {next(iter(pooled.counted(pair.first, pair.second)))}"
    if len(agreement.tied) == pair.units:
        return f"{pair.first} and {pair.second} make equally many {errors} in each of {samples}"
    better = "every one" if len(agreement.better) == pair.units else number(len(agreement.better))
    return f"{lead} over {samples}, and is better in {better}"


def strain_sites(count: int) -> list[str]:
    return [f"That leaves out {count:,} sites where all differ, as another strain would."] * bool(count)


def large_gaps(pair: Pair) -> list[str]:
    """What two assemblies have in large gaps, if anything."""
    sizes = zip((pair.first, pair.second), pair.large_gap_bases, strict=True)
    gaps = listed([f"{bases(count)} with {name}" for name, count in sizes if count])
    return [f"Large gaps and stray sequence take up {gaps}. Each gap counts as {LARGE_GAP} errors."] * bool(gaps)


def yield_change(pair: Pair) -> str:
    """Such as "2% fewer" or "as many"."""
    return AS_MANY if abs(pair.more_bases) < _UNNOTICED_YIELD else _change(-pair.more_bases, 0)


def errors_and_yield(pair: Pair, rival: str = "") -> str:
    """Such as "38% fewer errors (35 to 41) than hac, from 2% fewer bases"."""
    return f"{error_change(pair)}{f' than {rival}' * bool(rival)}, from {yield_change(pair)} bases"


def trade_off(pair: Pair) -> str | None:
    """Both sides in a few words, if the first delivers clearly less."""
    if not pair.loses_bases or not math.isfinite(pair.fewer_errors.value):
        return None
    return f"{_change(pair.fewer_errors.value)} errors, from {yield_change(pair)} bases"


def _change(fewer: float, decimals: int | None = None) -> str:
    decimals = int(abs(fewer) < _SMALL_CHANGE) if decimals is None else decimals
    return f"{percent(abs(fewer), decimals)} {'fewer' if fewer >= 0 else 'more'}"


def q_score(value: float | None, low: float | None, errors: int) -> str:
    """Without errors, the data only show how good it is at least."""
    return ABSENT if value is None else f"Q{value:.1f}" if errors else f"at least Q{low:.1f}"
