"""What the more accurate basecaller costs in hours, and whether more depth lets a cheaper one match it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from poremark.formats.stated_cost import StatedCost
from poremark.formats.summaries import StoredResult
from poremark.scoring.statistics import error_ratio_of_counts

_USUAL_DEPTH = 30


@dataclass(frozen=True)
class Hours:
    """The hours that the user states for two basecallers, over the samples for which both have them."""

    samples: int
    hours: tuple[float, float]
    hardware: tuple[str, str]
    same_hardware: bool

    @property
    def ratio(self) -> float | None:
        """The first's hours over the second's, if they compare."""
        return self.hours[0] / self.hours[1] if self.same_hardware and all(self.hours) else None


def compare_hours(costs: Sequence[tuple[StatedCost | None, StatedCost | None]]) -> Hours | None:
    """From each sample's stated costs of the two basecallers."""
    stated = [(first, second) for first, second in costs if first and second]
    timed = [pair for pair in stated if all(cost.hours is not None for cost in pair)]
    if not timed:
        return None
    hours = [sum(cost.hours or 0.0 for cost in own) for own in zip(*timed, strict=True)]
    hardware = ["; ".join(sorted({cost.hardware for cost in own if cost.hardware})) for own in zip(*timed, strict=True)]
    # A sheet may state the hardware on only some of a basecaller's rows.
    same = all(_words(one.hardware or hardware[0]) == _words(other.hardware or hardware[1]) for one, other in timed)
    return Hours(len(timed), (hours[0], hours[1]), (hardware[0], hardware[1]), same)


def _words(text: str) -> list[str]:
    return text.casefold().split()


@dataclass(frozen=True)
class MatchingDepth:
    """The depth that a rival needs for a consensus as good as the better basecaller's at `depth`.

    `needed` is None if not even `deepest`, the most that was tried, is enough.
    """

    depth: int
    needed: int | None
    deepest: int
    samples: int


def matching_depth(curves: Sequence[tuple[StoredResult, StoredResult]]) -> MatchingDepth | None:
    """From each sample's depth curves of the better basecaller and its rival. None if there are too few errors."""
    tables = [(_curve(better), _curve(rival)) for better, rival in curves]
    reached = [better.index.intersection(rival.index) for better, rival in tables]
    # As deep as half of the samples go, and on those samples alone.
    depths = sorted(reached, key=len)[len(reached) // 2] if reached else []
    tables = [pair for pair, own in zip(tables, reached, strict=True) if len(own) >= len(depths)]
    if len(depths) < 2:
        return None
    better, rival = (pd.concat(own).groupby("depth").sum().loc[depths] for own in zip(*tables, strict=True))
    depth = max((depth for depth in depths[:-1] if depth <= _USUAL_DEPTH), default=depths[0])
    target = better["errors"][depth] / better["bases"][depth]
    rates = (rival["errors"] / rival["bases"]).loc[depth:]

    def clearly_worse(at: int) -> bool:
        ratio = error_ratio_of_counts(rival["errors"][at], target * rival["bases"][at])
        return ratio.low is not None and ratio.low > 1

    if not clearly_worse(depth):
        return None
    enough = rates.index[rates <= target]
    if len(enough):
        above = rates.loc[: enough[0]].iloc[-2:]
        needed = math.exp(np.interp(-target, -above.to_numpy(), np.log(above.index.to_numpy())))
        return MatchingDepth(depth, 5 * math.ceil(needed / 5 - 1e-9), depths[-1], len(tables))
    return MatchingDepth(depth, None, depths[-1], len(tables)) if clearly_worse(depths[-1]) else None


def _curve(result: StoredResult) -> pd.DataFrame:
    """Means by depth, since replicates share reads. The plain consensus is the one that is like an assembler's."""
    table = result.table("depth")
    errors = table.get("plain_small_errors", table["small_errors"])
    return pd.DataFrame({"errors": errors, "bases": table["scored_bases"]}).groupby(table["depth"]).mean()
