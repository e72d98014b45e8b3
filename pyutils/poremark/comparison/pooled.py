"""One answer for a study of several samples, each of which counts as one observation."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from poremark.comparison.assemblies import AssemblyComparison, unless_gaps_disagree
from poremark.comparison.pairs import Outcome, Pair, judge
from poremark.comparison.ranking import order_by_errors, rank
from poremark.comparison.reads import ReadComparison
from poremark.scoring.statistics import TAIL, Estimate, Values, pooled_error_ratio

_LEAST_SAMPLES = 2
# A basecaller that failed on a few samples still takes part. One that was tried on only some is compared on those.
_NEARLY_ALL = 0.8
# Even if most barcodes failed, a sample is not scaled down to fewer read errors than this.
_AMPLE_ERRORS = 1000

Compared = ReadComparison | AssemblyComparison


@dataclass(frozen=True)
class Agreement:
    """In which samples the first of two basecallers makes fewer errors than the second, as many, and more."""

    better: list[str]
    tied: list[str]
    worse: list[str]


class PooledComparison:
    """Of basecallers that share nearly all of these samples. Each pair is compared on the samples that both have.

    In a pooled `Pair`, `units` counts samples and the other counts are totals over them. Assembly errors are added up.
    Read errors are first scaled down to a usual sample's amount of sequence, so that a deep one counts no more.
    """

    def __init__(self, samples: Mapping[str, Compared], basecallers: Sequence[str]) -> None:
        self.samples, self.basecallers = samples, list(basecallers)
        self.by_sample, self.pair = cache(self._by_sample), cache(self._pair)
        orders = [_names(compared) for compared in samples.values()]
        places = {name: np.mean([order.index(name) for order in orders if name in order]) for name in basecallers}
        order = order_by_errors(sorted(basecallers, key=places.__getitem__), self.pair)
        usual_winner = next((name for name in order[1:] if self._majority(order[0], name, TAIL) < 0), order[0])
        self.ranking = rank(sorted(order, key=lambda name: name != usual_winner), self.pair)

    def _by_sample(self, first: str, second: str) -> dict[str, Pair]:
        """The two in each sample that has both."""
        both = {name: compared for name, compared in self.samples.items() if {first, second} <= set(_names(compared))}
        return {name: _by_errors(compared, first, second, TAIL) for name, compared in both.items()}

    def counted(self, first: str, second: str) -> dict[str, Pair]:
        """Leaves out the samples in which the two have too little sequence in common to compare."""
        pairs = self.by_sample(first, second).items()
        return {name: pair for name, pair in pairs if pair.fewer_errors.low is not None and not pair.won_on_yield}

    def agreement(self, first: str, second: str) -> Agreement:
        signs = {name: np.sign(pair.errors[0] - pair.errors[1]) for name, pair in self.counted(first, second).items()}
        return Agreement(*([name for name in signs if signs[name] == sign] for sign in (-1, 0, 1)))

    @cached_property
    def disputed(self) -> Pair | None:
        """A pair of the leader that has no winner because the samples disagree, if there is one."""
        for pair in self.ranking.unbeaten:
            sides = (self._some_show(pair, outcome) for outcome in (Outcome.WORSE, Outcome.BETTER))
            if pair.outcome == Outcome.DEPENDS or all(sides):
                return pair
        return None

    def _some_show(self, pair: Pair, outcome: Outcome) -> bool:
        """Among many samples a few have an outcome by chance, so more of them must, or one must beyond all doubt."""
        own = self.by_sample(pair.first, pair.second)
        showing = [self.samples[name] for name in own if own[name].outcome == outcome]
        strictly = (_by_errors(compared, pair.first, pair.second, TAIL / len(own)) for compared in showing)
        return _chance_of(len(showing), len(own), TAIL) <= TAIL or any(each.outcome == outcome for each in strictly)

    @property
    def telling(self) -> Pair:
        """The pair that the verdict turns on."""
        return self.disputed or self.ranking.closest

    def _majority(self, first: str, second: str, tail: float, whole_gaps: bool = False) -> int:
        """1 if the first is better in more samples than chance would give (the sign test), -1 if worse, else 0.

        A sample whose unsettled sites could reverse its result counts against whichever is ahead, and one in which the
        two are equivalent has no say. With `whole_gaps`, every base of a large gap is an error.
        """
        pairs = [pair for pair in self.counted(first, second).values() if pair.outcome != Outcome.EQUIVALENT]
        counts = [pair.wrong_bases if whole_gaps else pair.errors for pair in pairs]
        leads = [(theirs - own, pair.open_errors) for (own, theirs), pair in zip(counts, pairs, strict=True)]
        untied = sum(1 for lead, doubt in leads if lead or doubt)
        for side in (1, -1):
            wins = sum(side * lead > doubt for lead, doubt in leads)
            if _chance_of(wins, untied, 0.5) <= tail:
                return side
        return 0

    def _pair(self, first: str, second: str, tail: float) -> Pair:
        pairs, shared = list(self.counted(first, second).values()), self.by_sample(first, second).values()
        errors = np.array([pair.errors for pair in pairs], float).reshape(-1, 2)
        bases = np.array([pair.bases for pair in pairs], float)
        of_reads = any(isinstance(compared, ReadComparison) for compared in self.samples.values())
        weights = _read_weights(errors, bases) if of_reads and pairs else np.ones(len(pairs))
        ratio = pooled_error_ratio(errors[:, 0] * weights, errors[:, 1] * weights, tail)
        open_errors = np.array([pair.open_errors for pair in pairs], float)
        for whose in np.eye(2) if open_errors.any() else ():
            charged = errors + np.outer(open_errors, whose)
            ratio = ratio.spanning(pooled_error_ratio(charged[:, 0], charged[:, 1], tail))
        gaps = _totals([pair.large_gap_bases for pair in pairs])
        pooled = Pair(
            first=first,
            second=second,
            outcome=judge(ratio) if len(pairs) >= _LEAST_SAMPLES else Outcome.UNDECIDED,
            fewer_errors=ratio.complement(),
            gain=Estimate(_ratio((errors[:, 1] - errors[:, 0]) @ weights, bases @ weights)),
            tail=tail,
            errors=_totals([pair.errors for pair in pairs]),
            delivered=_totals([pair.delivered for pair in shared]),
            bases=round(bases.sum()),
            units=len(pairs),
            large_gap_bases=gaps,
            open_errors=round(open_errors.sum()),
            wrong_bases=_totals([pair.wrong_bases for pair in pairs]),
            clear_loss=min((pair.clear_loss for pair in shared), default=Pair.clear_loss),
        )
        outcomes = {pair.outcome for pair in shared}
        # Where no sample leaves any doubt, a few of them need not agree on the size of the difference.
        if pooled.outcome == Outcome.UNDECIDED and len(outcomes) == 1:
            pooled = replace(pooled, outcome=outcomes.pop(), won_on_yield=all(pair.won_on_yield for pair in shared))
        if pooled.outcome != Outcome.EQUIVALENT and (side := self._majority(first, second, tail)):
            by_totals = judge(Estimate(ratio.value, ratio.value, ratio.value))
            by_samples = Outcome.BETTER if side > 0 else Outcome.WORSE
            if by_totals != Outcome.EQUIVALENT:
                pooled = replace(pooled, outcome=by_samples if by_samples == by_totals else Outcome.DEPENDS)
        # One sample's long gap does not undo a win that the samples agree on, however gaps are weighed.
        agreed = {1: Outcome.BETTER, -1: Outcome.WORSE}.get(self._majority(first, second, tail, whole_gaps=True))
        return unless_gaps_disagree(pooled) if any(gaps) and pooled.outcome != agreed else pooled


def pool(samples: Mapping[str, Compared]) -> list[PooledComparison]:
    """A comparison for each set of samples that two or more basecallers share, the largest set first."""
    return [PooledComparison({name: samples[name] for name in names}, members) for names, members in _cohorts(samples)]


def upsets(pooled: PooledComparison, samples: Mapping[str, Compared]) -> list[PooledComparison]:
    """Comparisons of two that its leader loses, on all the `samples` that both have. The largest comes first.

    Such a rival was tried on too few samples to take part, or loses only on the few that `pooled` holds.
    """
    leader, shared = pooled.ranking.order[0], defaultdict[str, dict[str, Compared]](dict)
    for sample, compared in samples.items():
        for rival in _names(compared) if leader in _names(compared) else ():
            shared[rival][sample] = compared
    duels = (
        PooledComparison(own, [leader, rival])
        for rival, own in sorted(shared.items())
        if rival != leader and not (rival in pooled.basecallers and own.keys() <= pooled.samples.keys())
    )
    lost = (duel for duel in duels if duel.ranking.winner not in (None, leader))
    return sorted(lost, key=lambda duel: (-len(duel.samples), -duel.ranking.closest.fewer_errors.value))


def _cohorts(samples: Mapping[str, Compared]) -> Iterator[tuple[list[str], list[str]]]:
    having: dict[str, list[str]] = {}
    for sample, compared in samples.items():
        for name in _names(compared):
            having.setdefault(name, []).append(sample)

    def compared_on(name: str) -> list[str]:
        """Its samples, if a rival has nearly all of them. Otherwise the most that it shares with any rival."""
        shared = ([sample for sample in having[name] if sample in having[other]] for other in having.keys() - {name})
        most = max(sorted(shared), key=len, default=[])
        return having[name] if len(most) >= _NEARLY_ALL * len(having[name]) else most

    compared_already: set[str] = set()
    for name, own in sorted(((name, compared_on(name)) for name in having), key=lambda each: (-len(each[1]), each[0])):
        if name not in compared_already and len(own) >= _LEAST_SAMPLES:
            members = sorted(other for other in having if len(set(own) & set(having[other])) >= _NEARLY_ALL * len(own))
            compared_already.update(members)
            yield own, members


def _by_errors(compared: Compared, first: str, second: str, tail: float) -> Pair:
    return (compared.by_errors if isinstance(compared, ReadComparison) else compared.pair)(first, second, tail)


def _read_weights(errors: Values, bases: Values) -> Values:
    """Deep samples are scaled down to the median one. None is scaled up, which would make much of a few reads."""
    ample_bases = _AMPLE_ERRORS * bases.sum() / max(1, errors.sum())
    return np.minimum(1, max(ample_bases, np.quantile(bases, 0.5, method="lower")) / bases)


def _chance_of(least: int, trials: int, share: float) -> float:
    """Of this many successes or more."""
    from scipy.special import bdtrc

    return float(bdtrc(least - 1, trials, share)) if least else 1.0


def _names(compared: Compared) -> list[str]:
    return compared.ranking.order


def _totals(pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(first for first, _ in pairs), sum(second for _, second in pairs)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
