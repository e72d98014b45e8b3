"""Comparing a sample's basecallers by their reads: accuracy on the same stretches, and yield apart from it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from poremark.comparison.pairs import NEGLIGIBLE, Outcome, Pair
from poremark.comparison.ranking import RememberedPairing, order_by_errors, rank
from poremark.comparison.read_set import ReadSet
from poremark.comparison.same_stretches import SameStretches
from poremark.comparison.whole_reads import WholeReads
from poremark.scoring import statistics
from poremark.scoring.statistics import Estimate

BY_ERRORS = "errors"
# The papers' measures: the column of `reads.tsv`, and how it is averaged.
_PAPER_MEASURES = {"median": ("identity", statistics.median), "mean": ("acc", statistics.mean)}
# A basecaller with under this share of the best yield would leave little that all have in common, so it is left out.
_SLIGHT_YIELD = 0.25


@dataclass(frozen=True)
class ReadFigures:
    """One basecaller on the reads that any basecaller places.

    `accuracy` is on the stretches that all of them align, `median` is Wick's measure, and `level` is whichever measure
    ranks them.
    """

    accuracy: Estimate
    median: Estimate
    level: Estimate
    delivered_bases: int
    lost_reads: int


class ReadComparison:
    """`headline` is what ranks the basecallers: "errors", or one of the papers' measures, "median" or "mean"."""

    def __init__(self, reads: ReadSet, headline: str) -> None:
        self.reads, self.headline = reads, headline
        self.placed_reads = int(reads.placed.sum())
        self._counter = SameStretches(reads) if reads.has_stretches else WholeReads(reads)
        self._delivered = {name: round(reads.delivered(name)[reads.placed].sum()) for name in reads.results}
        self.by_errors = RememberedPairing(self._by_errors)
        accuracies = self._shared_accuracies()
        self.figures = {name: self._figures(name, accuracies.get(name, Estimate(math.nan))) for name in reads.results}
        order = sorted(reads.results, key=lambda name: -np.nan_to_num(self.figures[name].level.value))
        self.ranking = rank(order_by_errors(order, self.pair) if headline == BY_ERRORS else order, self.pair)

    def pair(self, first: str, second: str, tail: float) -> Pair:
        """Judged by the headline measure."""
        pair = self.by_errors(first, second, tail)
        if self.headline == BY_ERRORS or pair.won_on_yield:
            return pair
        measure, average = _PAPER_MEASURES[self.headline]
        differences = (self.reads.values(first, measure) - self.reads.values(second, measure))[self.reads.placed]
        gain = average(differences, tail)
        worse_level = min(self.figures[name].level.value for name in (first, second))
        if gain.sign and abs(gain.value) >= NEGLIGIBLE * (1 - worse_level):
            return replace(pair, gain=gain, outcome=Outcome.BETTER if gain.sign > 0 else Outcome.WORSE)
        # Short, accurate reads mostly tie, so a median difference of zero does not show equivalence.
        alike = pair.outcome == Outcome.EQUIVALENT
        return replace(pair, gain=gain, outcome=Outcome.EQUIVALENT if alike else Outcome.UNDECIDED)

    def _by_errors(self, first: str, second: str, tail: float) -> Pair:
        pair = Pair.of(
            first,
            second,
            self._counter.paired_counts(first, second),
            (self._delivered[first], self._delivered[second]),
            tail,
        )
        return pair.unless_one_is_empty() if self.placed_reads >= statistics.MIN_UNITS else pair

    def _shared_accuracies(self) -> dict[str, Estimate]:
        most = max(self._delivered.values(), default=0)
        names = [name for name, bases in self._delivered.items() if bases > _SLIGHT_YIELD * most]
        names = names if len(names) > 1 else [name for name, bases in self._delivered.items() if bases > most / 100]
        if not names:
            return {}
        counts = self._counter.counts(names)
        rates = (statistics.rate_difference(errors, 0 * errors, counts.bases) for errors in counts.errors)
        return {name: rate.complement().clipped(0, 1) for name, rate in zip(names, rates, strict=True)}

    def _figures(self, name: str, accuracy: Estimate) -> ReadFigures:
        levels = {BY_ERRORS: accuracy}
        for headline in {"median", self.headline} - {BY_ERRORS}:
            measure, average = _PAPER_MEASURES[headline]
            levels[headline] = average(self.reads.values(name, measure)[self.reads.placed])
        lost = int((self.reads.placed & (self.reads.delivered(name) == 0)).sum())
        return ReadFigures(accuracy, levels["median"], levels[self.headline], self._delivered[name], lost)
