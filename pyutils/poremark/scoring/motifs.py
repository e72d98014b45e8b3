"""Finding the sequence motifs at which reads go wrong, without being told any.

A site is hot if the error rate around it, on one strand, is among the highest. A pattern allows a set of bases at each
offset from a site. The best contiguous or split seed is refined one offset at a time to be as surprisingly hot as it
can; its sites are then set aside, and the search repeats. The search only proposes: a pattern is a motif if
`basecaller_errors` finds that its excess of errors is the basecaller's and not the sample's.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.basecaller_errors import MotifErrors, background_rates, errors_at
from poremark.scoring.pileup import Positions, Sites, evenly_spaced
from poremark.scoring.strain_differences import FIXED_SHARE, MIXED_SHARE, unshared_errors
from poremark.support import dna
from poremark.support.dna import UNKNOWN, Codes
from poremark.support.kernels import kernel

_REACH = 16
_WIDTH = 2 * _REACH + 1
_ANY = 0b1111
_NEAR, _SPILL = 2, 6
_WINDOW = np.arange(-_NEAR, _NEAR + 1)
_HOT_SHARE = 0.05
_LONG_RUN = 4
_MAX_ROUNDS = 8
_MIN_ENRICHMENT = 3.0
# In natural log units: the cost of each set of bases at an offset, and the evidence that a motif needs beyond that.
_COSTS = np.array([{1: 3.5, 4: 0.0}.get(allowed.bit_count(), 5.0) for allowed in range(16)])
_MIN_EVIDENCE = 14.0
_SEEDS_TRIED, _MIN_SEED_EVIDENCE, _MIN_SEED_HEAT = 3, 4.0, 2.5
# A pattern that fits more of the genome than CpG does is no motif, and is slow to refine.
_MAX_SHARE_OF_SITES = 0.15
_SITES_FOR_THRESHOLD, _SITES_FOR_SEEDS = 200_000, 1_000_000
_LETTERS = {allowed: letter for letter, allowed in dna.BASE_SETS.items()}
_MEMBERS = np.array([[allowed >> base & 1 for base in range(4)] for allowed in range(16)])

Pattern = NDArray[np.uint8]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Motif:
    """`motif` is in the direction of sequencing. Rates are within two bases of letter `focus`, counted from 1."""

    motif: str
    focus: int
    sites: int
    error_rate: float
    opposite_strand_error_rate: float
    background_error_rate: float
    enrichment: float
    log10_p: float


@dataclass(frozen=True)
class _Candidate:
    """A pattern, the evidence that its sites are hot, and the basecaller's errors at those of them that are usable."""

    pattern: Pattern
    evidence: float
    everywhere: Positions
    positions: Positions
    errors: MotifErrors


def discover_motifs(sites: Sites) -> list[Motif]:
    """The motifs at which the basecaller errs at least three times as often as elsewhere."""
    usable = _usable(sites.codes, sites.depth)
    background = background_rates(sites, usable)
    return _Search(sites, usable, background).run() if background.any() else []


class _Search:
    """Takes the best pattern, judges it, sets its sites aside, and repeats."""

    def __init__(self, sites: Sites, usable: Mask, background: NDArray[np.float64]) -> None:
        self._sites, self._usable, self._background = sites, usable, background
        self._background_rate = float(background.sum())

    def run(self) -> list[Motif]:
        # Variants would crowd out weak motifs, so the first search is among the errors that the opposite strand shows
        # to be errors. The second is for motifs in thin data, and palindromes where both strands make the same error.
        certain, possible = self._hot_sites()
        return [motif for hot in (certain, possible) for motif in self._motifs(hot, (possible, certain))]

    def _hot_sites(self) -> tuple[Mask, Mask]:
        """The sites that are hot without any shared allele, and those that are as hot without the fixed ones."""
        sites, sample = self._sites, evenly_spaced(self._usable, _SITES_FOR_THRESHOLD)

        def excess(min_share: float) -> NDArray[np.float32]:
            errors = unshared_errors(sites, self._background, min_share)
            return _excess(errors, sites.depth, len(_WINDOW) * self._background_rate)

        heat = excess(MIXED_SHARE)
        threshold = np.quantile(heat[sample], 1 - _HOT_SHARE, method="lower")
        return (heat > threshold) & (sites.depth > 0)[::-1], excess(FIXED_SHARE) > threshold

    def _motifs(self, hot: Mask, hot_for_spelling: Sequence[Mask]) -> Iterator[Motif]:
        codes, unsearched = self._sites.codes, self._usable.copy()
        for _ in range(_MAX_ROUNDS):
            pattern, evidence = _best_pattern(codes, unsearched, hot)
            if evidence < _MIN_EVIDENCE:
                return
            found = self._candidate(pattern, evidence, unsearched)
            if not self._is_motif(found):
                # Such a pattern may be common, and setting much aside round it would hide real motifs.
                _set_aside(unsearched, found.everywhere, range(-1, 2))
                continue
            # The sites that went with rejected patterns have a say in the motif's letters too.
            spellings = [_refine(pattern, codes, self._usable, heat) for heat in hot_for_spelling]
            candidates = [self._candidate(*spelling, self._usable) for spelling in spellings]
            found = max(filter(self._is_motif, candidates), key=self._fit, default=found)
            yield self._described(found)
            # The pore holds several bases at once, so a motif's errors spill over its ends.
            offsets = np.flatnonzero(found.pattern != _ANY) - _REACH
            spill = range(min(offsets[0], 0) - _SPILL, max(offsets[-1], 0) + _SPILL + 1)
            _set_aside(self._usable, found.everywhere, spill)
            unsearched &= self._usable

    def _candidate(self, pattern: Pattern, evidence: float, among: Mask) -> _Candidate:
        everywhere = np.flatnonzero(_mismatches(self._sites.codes, pattern) == 0)
        positions = everywhere[among[everywhere]]
        errors = errors_at(self._sites, positions, _WINDOW, self._background)
        return _Candidate(pattern, evidence, everywhere, positions, errors)

    def _is_motif(self, found: _Candidate) -> bool:
        is_strong = found.errors.is_raised and found.errors.rate >= _MIN_ENRICHMENT * self._background_rate
        return is_strong and found.evidence >= _MIN_EVIDENCE

    def _fit(self, found: _Candidate) -> float:
        """In proportion to the log likelihood that a motif's own error rate gains over the background."""
        ratio = found.errors.rate / self._background_rate
        return len(found.positions) * (ratio * math.log(ratio) - ratio + 1)

    def _described(self, found: _Candidate) -> Motif:
        offsets = np.flatnonzero(found.pattern != _ANY)
        opposite = errors_at(self._sites, self._sites.opposite(found.positions), _WINDOW, self._background)
        return Motif(
            motif="".join(_LETTERS[allowed] for allowed in found.pattern[offsets[0] : offsets[-1] + 1]),
            focus=int(_REACH - offsets[0] + 1),
            sites=len(found.positions),
            error_rate=found.errors.rate,
            opposite_strand_error_rate=opposite.rate,
            background_error_rate=self._background_rate,
            enrichment=found.errors.rate / self._background_rate,
            log10_p=-found.evidence / math.log(10),
        )


def _set_aside(usable: Mask, positions: Positions, offsets: range) -> None:
    for offset in offsets:
        usable[np.clip(positions + offset, 0, len(usable) - 1)] = False


def _best_pattern(codes: Codes, usable: Mask, hot: Mask) -> tuple[Pattern, float]:
    refined = [_refine(seed, codes, usable, hot) for seed in _seeds(codes, usable, hot)]
    return max(refined, key=lambda found: found[1], default=(np.empty(0, np.uint8), 0.0))


def _hot_share(usable: Mask, hot: Mask) -> float:
    """Never quite 0 or 1, at which nothing could be surprising."""
    return (np.count_nonzero(hot & usable) + 0.5) / (np.count_nonzero(usable) + 1)


def _surprise(hot: NDArray, total: NDArray, share: float) -> NDArray[np.float64]:
    """Minus the log of Chernoff's bound on the chance of so many hot sites."""
    with np.errstate(divide="ignore", invalid="ignore"):
        cold = total - hot
        nats = hot * np.log(hot / (total * share)) + np.where(cold > 0, cold * np.log(cold / (total * (1 - share))), 0)
    return np.where(hot > total * share, nats, 0.0)


def _seeds(codes: Codes, usable: Mask, hot: Mask) -> list[Pattern]:
    """The hottest words of several shapes: contiguous, or two triplets with a gap, one of them on the site."""
    shapes = np.array([(-1, second) for gap in range(10) for second in (2 + gap, -4 - gap)])
    # A sample of the cold sites is enough to choose seeds by, and they are most of the work.
    cold, seconds = evenly_spaced(usable & ~hot, _SITES_FOR_SEEDS), shapes[:, 1].copy()
    cold_counts = _count_triplet_pairs(codes, cold, seconds) * (np.count_nonzero(usable & ~hot) / max(1, len(cold)))
    counts = np.stack([cold_counts, _count_triplet_pairs(codes, np.flatnonzero(usable & hot), seconds)], axis=-1)
    candidates, share = [], _hot_share(usable, hot)
    for (first, second), table in zip(shapes, counts, strict=True):
        offsets = [first, first + 1, first + 2, second, second + 1, second + 2]
        table = table.reshape((4,) * 6 + (2,))
        # Dropping the far letters of the contiguous shapes gives the words of four and five.
        shorter = {2: [(5,), (4, 5)], -4: [(3,), (3, 4)]}.get(second, [])
        for dropped in [(), *shorter]:
            merged = table.sum(axis=dropped)
            surprise = _surprise(merged[..., 1], merged.sum(axis=-1), share)
            surprise[merged[..., 1] < _MIN_SEED_HEAT * share * merged.sum(axis=-1)] = 0
            pattern = np.full(_WIDTH, _ANY, np.uint8)
            kept = [offset + _REACH for axis, offset in enumerate(offsets) if axis not in dropped]
            pattern[kept] = 1 << np.array(np.unravel_index(surprise.argmax(), surprise.shape))
            candidates.append((surprise.max() - math.log(4) * len(kept), pattern))
    best = sorted(candidates, key=lambda candidate: -candidate[0])[:_SEEDS_TRIED]
    return [pattern for evidence, pattern in best if evidence >= _MIN_SEED_EVIDENCE]


def _refine(pattern: Pattern, codes: Codes, usable: Mask, hot: Mask) -> tuple[Pattern, float]:
    """Climb to the best pattern nearby; also give its evidence, net of the cost of its constraints."""
    evidence, max_sites = -math.inf, _MAX_SHARE_OF_SITES * np.count_nonzero(usable)
    share = _hot_share(usable, hot)
    while True:
        counts = _count_variants(codes, usable, hot, pattern)
        totals = np.einsum("ab,obh->oah", _MEMBERS, counts)
        costs = (_COSTS[pattern].sum() - _COSTS[pattern])[:, None] + _COSTS
        gains = _surprise(totals[..., 1], totals.sum(axis=-1), share) - costs
        gains[totals.sum(axis=-1) > max_sites] = -math.inf
        offset, allowed = np.unravel_index(gains.argmax(), gains.shape)
        if gains.max() <= evidence + 1e-6 or allowed == 0 or costs[offset, allowed] == 0:
            return pattern, evidence
        pattern, evidence = pattern.copy(), float(gains.max())
        pattern[offset] = allowed


@kernel
def _usable(codes: Codes, depth: NDArray[np.int32]) -> Mask:
    """The sites that are covered, known, and clear of long homopolymers."""
    usable = depth > 0
    usable[:_REACH] = usable[-_REACH:] = False
    run = 0
    for i in range(_NEAR, len(codes) - _NEAR):
        run = run + 1 if codes[i] == codes[i - 1] else 1
        if codes[i] == UNKNOWN:
            usable[max(0, i - _REACH) : i + _REACH + 1] = False
        elif run >= _LONG_RUN:
            usable[max(0, i - _LONG_RUN - _NEAR + 1) : i + _NEAR + 1] = False
    return usable


@kernel
def _excess(errors: NDArray[np.int32], depth: NDArray[np.int32], rate: float) -> NDArray[np.float32]:
    """By how many standard deviations the errors near each site exceed `rate`; lowest of all where there are none."""
    excess = np.empty(len(errors), np.float32)
    excess[:_NEAR] = excess[-_NEAR:] = -np.inf
    inner, inner_depth = excess[_NEAR:-_NEAR], depth[_NEAR:-_NEAR]
    for i in range(len(inner)):
        near = 0
        for offset in range(2 * _NEAR + 1):
            near += errors[i + offset]
        expected = rate * inner_depth[i]
        inner[i] = (near - expected) / math.sqrt(expected + 0.25) if near else -np.inf
    return excess


@kernel
def _count_triplet_pairs(codes: Codes, positions: Positions, offsets: Positions) -> NDArray[np.int32]:
    """Sites by the triplet on the site and the triplet at each offset."""
    counts = np.zeros((len(offsets), 64, 64), np.int32)
    for site in positions:
        own = 16 * codes[site - 1] + 4 * codes[site] + codes[site + 1]
        for shape in range(len(offsets)):
            start = site + offsets[shape]
            counts[shape, own, 16 * codes[start] + 4 * codes[start + 1] + codes[start + 2]] += 1
    return counts


@kernel
def _mismatches(codes: Codes, pattern: Pattern) -> NDArray[np.uint8]:
    """At how many offsets each site breaks the pattern."""
    broken = np.zeros(len(codes), np.uint8)
    for offset in np.flatnonzero(pattern != _ANY):
        allowed = pattern[offset]
        a, c, g, t = allowed & 1 > 0, allowed & 2 > 0, allowed & 4 > 0, allowed & 8 > 0
        shifted, out = codes[offset : len(codes) - _WIDTH + 1 + offset], broken[_REACH:]
        for i in range(len(shifted)):
            code = shifted[i]
            out[i] += not ((a & (code == 0)) | (c & (code == 1)) | (g & (code == 2)) | (t & (code == 3)))
    return broken


@kernel
def _count_variants(codes: Codes, usable: Mask, hot: Mask, pattern: Pattern) -> NDArray[np.int64]:
    """Cold and hot sites by the base at each offset, among sites that fit the pattern at every other offset."""
    counts = np.zeros((_WIDTH, 4, 2), np.int64)
    broken, constrained, everywhere = _mismatches(codes, pattern), np.flatnonzero(pattern != _ANY), np.arange(_WIDTH)
    for site in range(len(codes)):
        if (broken[site] <= 1) & usable[site]:
            for offset in constrained if broken[site] else everywhere:
                code = codes[site - _REACH + offset]
                if not (broken[site] and pattern[offset] >> code & 1):
                    counts[offset, code, int(hot[site])] += 1
    return counts
