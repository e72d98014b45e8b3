"""Comparing a sample's basecallers by their assemblies, on the reference bases that both cover."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.assembly_errors import Line, load_errors
from poremark.comparison.open_sites import OpenSites, allowing_for
from poremark.comparison.pairs import NEGLIGIBLE, Counts, Outcome, Pair
from poremark.comparison.ranking import RememberedPairing, order_by_errors, rank
from poremark.formats.summaries import AssemblyScores
from poremark.scoring.statistics import Estimate
from poremark.support.spans import Integers, Spans

# Errors in one window may have one cause. A short genome gets shorter windows, so that it has enough of them.
_LEAST_WINDOW, _ENOUGH_WINDOWS = 20, 40
_WHOLE_GENOME = 0.9
# An assembly should be whole, so a far smaller loss than of reads belongs in the headline.
_CLEAR_LOSS = 0.005
# An unsettled site is masked, so it belongs to the compared sequence if some of that lies this near.
_BESIDE = 50


class AssemblyComparison:
    """Of assemblies that are not empty. If these are plain, `refined` has the same basecallers' refined ones.

    Against a truth from the sample's own reads, there is no verdict without its `open_sites`.
    """

    def __init__(
        self,
        results: Sequence[AssemblyScores],
        refined: Sequence[AssemblyScores] = (),
        open_sites: OpenSites | None = None,
    ) -> None:
        self.results = {result.basecaller: result for result in results}
        self._line, self._open_sites = Line(), open_sites
        self._errors, self.strain_differences = load_errors(results, refined, self._line)
        self.pair = RememberedPairing(self._pair)
        order = sorted(results, key=lambda result: result.small_errors / result.scored_bases)
        self.ranking = rank(order_by_errors([result.basecaller for result in order], self.pair), self.pair)

    def _pair(self, first: str, second: str, tail: float) -> Pair:
        """A large gap weighs as much as the shortest one, since it is one event however long it is."""
        results, errors = (self.results[first], self.results[second]), (self._errors[first], self._errors[second])
        shared = errors[0].scored.overlap(errors[1].scored)
        windows = _Windows(shared, results[0].window, min(result.scored_bases for result in results))
        small = np.array([windows.count(own.small, 1) for own in errors])
        gaps = errors[0].gaps_against(second), errors[1].gaps_against(first)
        weighed = small + [windows.count(places, lengths.clip(max=LARGE_GAP)) for places, lengths in gaps]
        gap_bases = [int(windows.count(places, lengths).sum()) for places, lengths in gaps]
        delivered = self._delivered(*results), self._delivered(*results[::-1])
        open_errors = self._open_errors(*results, windows)
        pair = Pair.of(first, second, allowing_for(open_errors, Counts(weighed, windows.bases)), delivered, tail)
        pair = replace(pair, open_errors=round(open_errors.sum()))
        if not (results[0].reference.is_trusted or self._open_sites):
            return replace(pair, outcome=Outcome.UNDECIDED, fewer_errors=Estimate(pair.fewer_errors.value))
        if max(result.reference_covered for result in results) >= _WHOLE_GENOME:
            pair = pair.unless_one_is_empty()
        for own, other in ((0, 1), (1, 0)):
            # Sequence that aligns nowhere has no place, but it is wrong as far as it stands in for reference.
            unaligned = results[own].garbled_bases - results[other].garbled_bases
            gap_bases[own] += max(0, min(unaligned, delivered[other] - pair.bases))
        wrong = [round(errors) + bases for errors, bases in zip(small.sum(axis=1), gap_bases, strict=True)]
        pair = replace(
            pair, large_gap_bases=(gap_bases[0], gap_bases[1]), wrong_bases=(wrong[0], wrong[1]), clear_loss=_CLEAR_LOSS
        )
        # Two assemblies of the whole genome that are wrong alike leave nothing for more data to show.
        alike = (weighed[0] == weighed[1]).all() and not pair.open_errors
        if alike and min(r.reference_covered for r in results) >= _WHOLE_GENOME:
            pair = replace(pair, outcome=Outcome.EQUIVALENT)
        return unless_gaps_disagree(pair)

    def _delivered(self, own: AssemblyScores, rival: AssemblyScores) -> int:
        """What the rival's mask hides is no lead over it."""
        if own.has_mask_of(rival):
            return own.scored_bases
        unmasked = Spans.merged(self._errors[rival.basecaller].scored, self._line.bed(rival, "missing_reference"))
        return int(self._errors[own.basecaller].scored.overlap(unmasked).lengths.sum())

    def _open_errors(self, first: AssemblyScores, second: AssemblyScores, windows: "_Windows") -> np.ndarray:
        sites = self._open_sites.between(first, second) if self._open_sites else []
        positions = self._line.positions([site.contig for site in sites], [site.start for site in sites])
        return windows.count_beside(positions, np.array([site.errors for site in sites], np.int64))


def unless_gaps_disagree(pair: Pair) -> Pair:
    """A verdict must also hold when every base of a large gap counts."""
    wrong_in_first, wrong_in_second = pair.wrong_bases
    contradicted = {
        Outcome.BETTER: wrong_in_first > wrong_in_second,
        Outcome.WORSE: wrong_in_first < wrong_in_second,
        Outcome.EQUIVALENT: abs(wrong_in_first - wrong_in_second) > NEGLIGIBLE * max(wrong_in_first, wrong_in_second),
    }
    return replace(pair, outcome=Outcome.MIXED) if contradicted.get(pair.outcome) and not pair.won_on_yield else pair


class _Windows:
    """Equal parts of the shared sequence, laid end to end, so that no mask, short contig or origin wastes any of it."""

    def __init__(self, shared: Spans, longest: int, at_most: int) -> None:
        self._shared, total = shared, int(shared.lengths.sum())
        self._size = min(max(total // _ENOUGH_WINDOWS, _LEAST_WINDOW), longest)
        sizes = np.diff(np.arange(0, total, self._size), append=total)
        self.bases = sizes * min(1.0, at_most / max(1, total))

    def count(self, positions: Integers, weights: Integers | int) -> np.ndarray:
        inside = self._shared.hold(positions, positions + 1)
        return np.bincount(
            self._shared.bases_before(positions[inside]) // self._size, (inside * weights)[inside], len(self.bases)
        )

    def count_beside(self, positions: Integers, weights: Integers) -> np.ndarray:
        """For positions that are masked."""
        before, after = (self._shared.bases_before(positions + step) for step in (-_BESIDE, _BESIDE))
        return np.bincount(before[before < after] // self._size, weights[before < after], len(self.bases))
