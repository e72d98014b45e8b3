"""The truth of one window, and every site in it at which reads, basecallers or the guide suggest something else."""

from collections.abc import Iterator
from typing import NamedTuple

import edlib
import numpy as np

from poremark.alignment.cigar import LARGE_GAP
from poremark.consensus.contig_ends import carry_positions
from poremark.consensus.pileup import NO_BASE, count_calls, pile_up
from poremark.consensus.plain import heaviest_path, plain_consensus
from poremark.consensus.pools import Piece
from poremark.consensus.refinement import MIN_SUPPORT
from poremark.consensus.window import can_be_aligned, packed, poa_draft, typical_length
from poremark.formats.truth import SETTLED
from poremark.support import dna
from poremark.truth.evidence import WindowReads
from poremark.truth.limits import LEAST_DEPTH
from poremark.truth.variants import Variant, apply_variants, differences
from poremark.truth.weighing import ErrorModels, GroupedReads, Values, Weights, weigh

# Why a site or a stretch is not settled.
UNCLEAR, DISPUTED, MIXED, ONE_STRAND, THIN = "unclear", "disputed", "mixed", "one strand", "thin"

# The natural logarithm of the odds that settle a site.
_SETTLING_ODDS = 2.0
_MIXED_SHARE, _MIXED_READS = 0.2, 3
_UNANIMOUS = 0.8
_CLEARLY_FEWER_ERRORS, _TWO_STRANDED, _SURE = 0.95, 0.25, 0.9
_VARIANT_SPACING = 8
_CONTEXT = 5


class Site(NamedTuple):
    """A variant of the window's truth. It could lie anywhere up to `reach`, and `place` is its position on the guide.

    `in_plain` has the numbers of the basecallers whose plain consensus has it. `own_odds` are each one's odds against
    it, by its error model alone. It is `refuted` if hardly any read of any group shows it.
    """

    variant: Variant
    reach: int
    status: str
    odds: float
    errors: int
    in_plain: frozenset[int]
    own_odds: tuple[float, ...]
    in_guide: bool
    refuted: bool
    context: str
    place: int = 0


class WindowTruth(NamedTuple):
    """`doubt` says why none of the window is settled. `half_disagreements` has a count for each basecaller."""

    contig: str
    start: int
    end: int
    depth: int
    bases: str
    doubt: str = ""
    sites: tuple[Site, ...] = ()
    half_disagreements: tuple[int, ...] = ()


def rough_window(window: WindowReads) -> WindowTruth:
    """A quick consensus, good enough to place reads on."""
    pieces = [piece for own in window.pieces for piece in own]
    if not window.is_deep:
        return WindowTruth(*window[:3], window.depth, "", THIN)
    return WindowTruth(*window[:3], window.depth, dna.decode(poa_draft(pieces)) if typical_length(pieces) else "")


def settle_window(window: WindowReads, guide: str, models: ErrorModels) -> WindowTruth:
    """`guide` has the guide's bases in the window. They enter the truth only where the reads have them too."""
    if not window.is_deep:
        return rough_window(window)
    blank = WindowTruth(*window[:3], window.depth, guide, "" if window.has_both_strands else ONE_STRAND)
    if all(_agree_with(guide, own) for own in window.pieces if own):
        return blank
    if not all(can_be_aligned(own) for own in window.pieces if own):
        return rough_window(window)._replace(doubt=UNCLEAR)
    plains, halves = zip(*map(_plain_consensus, window.pieces), strict=True)
    grouped = GroupedReads.of(window)
    truth = grouped.consensus(models.probabilities)
    found = _Variants(truth, guide, plains)
    weights = weigh(truth, grouped, models.probabilities, found.small)
    if better := _clearly_better(weights):
        truth = apply_variants(truth, better)
        found = _Variants(truth, guide, plains)
        weights = weigh(truth, grouped, models.probabilities, found.small)
    sites = sorted(
        [*_weighed_sites(truth, weights, found, window, models.error_rates), *_large_sites(truth, found)],
        key=lambda site: site.variant,
    )
    places = carry_positions(truth, guide, [site.variant.start for site in sites]) if sites else []
    placed = tuple(site._replace(place=window.start + place) for site, place in zip(sites, places, strict=True))
    return blank._replace(bases=truth, sites=placed, half_disagreements=halves)


def _agree_with(guide: str, pieces: list[Piece]) -> bool:
    """Whether no change to the guide has the support that it would take to be weighed. Most windows end here."""
    if not can_be_aligned(pieces) or abs(typical_length(pieces) - len(guide)) > LARGE_GAP:
        return False
    codes = dna.encode(guide)
    if (codes == dna.UNKNOWN).any():
        return False
    others = count_calls(pile_up(codes, *packed(pieces)))
    others[::2, NO_BASE] = others[np.arange(1, len(others), 2), codes] = 0
    return others.max() < MIN_SUPPORT * len(pieces)


def _plain_consensus(pieces: list[Piece]) -> tuple[str | None, int]:
    """One basecaller's, if it has the reads for one, and the number of sites at which two halves of them differ."""
    if len(pieces) < LEAST_DEPTH:
        return None, 0
    plain, calls = plain_consensus(poa_draft(pieces), packed(pieces))
    halves = (dna.decode(heaviest_path(np.ascontiguousarray(calls[first::2]))) for first in (0, 1))
    return dna.decode(plain), len(differences(*halves))


class _Variants:
    """How the guide and each basecaller's plain consensus differ from the truth."""

    def __init__(self, truth: str, guide: str, plains: tuple[str | None, ...]) -> None:
        self.of_guide = {found for found in differences(truth, guide) if not set(found.alternative) - set("ACGT")}
        self.of_plains = [set() if plain is None else set(differences(truth, plain)) for plain in plains]
        self.small = sorted(variant for variant in self.of_guide.union(*self.of_plains) if variant.is_small)

    def carriers(self, variant: Variant) -> frozenset[int]:
        return frozenset(number for number, own in enumerate(self.of_plains) if variant in own)


def _clearly_better(weights: Weights) -> list[Variant]:
    """The variants that win once misled groups are allowed for, and are far enough apart to be applied together."""
    odds = weights.joint_odds
    chosen: list[Variant] = []
    for row in np.argsort(odds, kind="stable")[: (odds < -_SETTLING_ODDS).sum()]:
        new = weights.variants[row]
        if all(max(new.start - old.end, old.start - new.end) > _VARIANT_SPACING for old in chosen):
            chosen.append(new)
    return chosen


def _weighed_sites(
    truth: str, weights: Weights, found: _Variants, window: WindowReads, error_rates: Values
) -> Iterator[Site]:
    odds, called = weights.joint_odds, weights.reads.any(axis=1)
    shares = weights.votes / np.maximum(1, weights.reads)
    # Two sequences in the sample show alike on both strands, and to every basecaller.
    split = (np.minimum(shares, 1 - shares)[:, called] >= _MIXED_SHARE).all(axis=(1, 2))
    split &= weights.votes.max(axis=1).min(axis=1) >= _MIXED_READS
    for row, variant in enumerate(weights.variants):
        carriers, own_odds = found.carriers(variant), weights.naive_odds[row]
        holders = {*carriers, *np.flatnonzero(own_odds < 0).tolist()}
        failed = {
            MIXED: split[row] and variant.is_substitution,
            DISPUTED: _is_disputed(truth, variant, holders, window, error_rates),
            UNCLEAR: odds[row] < _SETTLING_ODDS,
        }
        status = next((name for name, fails in failed.items() if fails), SETTLED)
        if status != SETTLED or holders or variant in found.of_guide:
            refuted = status == SETTLED and not carriers and shares[row].max() <= 1 - _UNANIMOUS
            site = _site(truth, variant, status, found)
            yield site._replace(odds=float(odds[row]), own_odds=tuple(own_odds.tolist()), refuted=bool(refuted))


def _is_disputed(truth: str, variant: Variant, holders: set[int], window: WindowReads, error_rates: Values) -> bool:
    """Whether the other basecallers may not overrule those whose consensus has the variant.

    Related basecallers share habits, so several must not outvote one that is sure on both strands. And a poor one can
    be wrong in every read where a good one is right in most, so it overrules only an error that one strand makes. The
    reads are simply counted here, since the error models have learned to side with the truth.
    """
    others = [n for n, own in enumerate(window.pieces) if n not in holders and len(own) >= LEAST_DEPTH]
    if not (holders and others):
        return False
    varied, fewer_errors = apply_variants(truth, [variant]), _CLEARLY_FEWER_ERRORS * error_rates[others].min()
    return any(
        _share_on_both_strands(varied, truth, window.pieces[n])
        >= (_TWO_STRANDED if error_rates[n] < fewer_errors else _SURE)
        for n in holders
    )


def _share_on_both_strands(sequence: str, rival: str, pieces: list[Piece]) -> float:
    """Of the reads that are nearer to one of the two, the share for `sequence` on the strand that has fewer."""
    votes = np.zeros((2, 2))
    for piece in pieces:
        mine, theirs = (edlib.align(piece.bases, version)["editDistance"] for version in (sequence, rival))
        votes[int(piece.reverse), int(theirs < mine)] += mine != theirs
    return float((votes[:, 0] / np.maximum(1, votes.sum(axis=1))).min())


def _large_sites(truth: str, found: _Variants) -> Iterator[Site]:
    """Where basecallers differ by more than can be weighed."""
    return (_site(truth, variant, DISPUTED, found) for variant in set().union(*found.of_plains) if not variant.is_small)


def _site(truth: str, variant: Variant, status: str, found: _Variants) -> Site:
    old = truth[variant.start : variant.end]
    errors = edlib.align(variant.alternative, old)["editDistance"] if old and variant.alternative else variant.size
    return Site(
        variant=variant,
        reach=variant.reach(truth),
        status=status,
        odds=0.0,
        errors=min(errors, LARGE_GAP),
        in_plain=found.carriers(variant),
        own_odds=(),
        in_guide=variant in found.of_guide,
        refuted=False,
        context=truth[max(0, variant.start - _CONTEXT) : variant.start + _CONTEXT + 1],
    )
