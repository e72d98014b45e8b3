"""Finding the best of a sample's basecallers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from poremark.comparison.pairs import Outcome, Pair
from poremark.scoring.statistics import TAIL

# Compares two basecallers, with this much of the probability beyond each end of the interval.
Pairing = Callable[[str, str, float], Pair]


class RememberedPairing:
    """Works out each pair once. Unlike `functools.cache`, it can be sent to another process with what it holds."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._pairs: dict[tuple[str, str, float], Pair] = {}

    def __call__(self, first: str, second: str, tail: float) -> Pair:
        if (key := (first, second, tail)) not in self._pairs:
            self._pairs[key] = self._pairing(*key)
        return self._pairs[key]


@dataclass(frozen=True)
class Ranking:
    """Basecallers from best to worst, and the first against each of the others."""

    order: list[str]
    pairs: list[Pair]

    @property
    def unbeaten(self) -> list[Pair]:
        """The leader's pairs with those that it is not shown to beat."""
        return [pair for pair in self.pairs if pair.outcome != Outcome.BETTER]

    @property
    def winner(self) -> str | None:
        return self.order[0] if self.pairs and not self.unbeaten else None

    @property
    def closest(self) -> Pair:
        return (self.unbeaten or self.pairs)[0]

    @property
    def costliest(self) -> Pair:
        """The leader against the rival that delivers most."""
        return max(self.pairs, key=lambda pair: pair.delivered[1])


def rank(order: Sequence[str], pairing: Pairing) -> Ranking:
    """Keeps the order, and tests whether its first basecaller is the best.

    Beating every rival is one claim, which needs no correction for their number (each test must pass). Without a
    winner, each pair is a claim of its own among all that could have been made, so the intervals are widened.
    """
    ranking = Ranking(list(order), [pairing(order[0], other, TAIL) for other in order[1:]])
    if ranking.winner or len(order) < 3:
        return ranking
    widened = [pairing(order[0], other, TAIL / math.comb(len(order), 2)) for other in order[1:]]
    # Equivalence is no claim to be the best.
    pairs = (old if old.outcome == Outcome.EQUIVALENT else new for old, new in zip(ranking.pairs, widened, strict=True))
    return Ranking(list(order), list(pairs))


def order_by_errors(names: Sequence[str], pairing: Pairing) -> list[str]:
    """By errors on what each shares with the leader. It saves time if `names` starts with the likely leader."""
    if not names:
        return []
    leader = names[0]
    for challenger in names[1:]:
        if _lead(pairing(leader, challenger, TAIL)) < 0:
            leader = challenger
    others = (name for name in names if name != leader)
    return [leader, *sorted(others, key=lambda name: _lead(pairing(leader, name, TAIL)))]


def _lead(pair: Pair) -> float:
    if pair.won_on_yield or pair.fewer_errors.low is None:
        return pair.more_bases
    return 0.0 if math.isnan(pair.fewer_errors.value) else pair.fewer_errors.value
