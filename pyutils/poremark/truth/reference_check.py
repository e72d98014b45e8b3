"""What a sample's reads show about the reference that they were placed on, and about the sample itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.formats.truth import SETTLED
from poremark.support.dna import reverse_complement
from poremark.truth.settling import MIXED, Site
from poremark.truth.stitching import PlacedSite

Flags = NDArray[np.bool_]

_LEAST_STRAIN_SITES = 10
# From this rate on, the strains' gaps matter too, and those are harder to see than substitutions.
_STRAIN_RATE = 2e-4
_MIXTURE_RATE = 5e-4
# Sites this close together may have one cause, such as a collapsed repeat.
_LOCUS = 300
_WORD, _MOTIF_SHARE, _LEAST_MOTIF_SITES = 4, 0.05, 4
_LEAST_INHERITED = 3
_TOSS_UP_ODDS, _LEAST_LOST_TOSSES = 2.0, 8


@dataclass(frozen=True)
class ReferenceCheck:
    """`strain_sites` are substitutions that all the reads have. `source` numbers the basecaller whose errors it has."""

    strain_sites: list[PlacedSite]
    is_distant_strain: bool
    source: int | None


def check_reference(sites: Sequence[PlacedSite], examined_bases: int, suspects: Sequence[int]) -> ReferenceCheck:
    """`suspects` number the basecallers from whose calls the reference could have been made."""
    refuted = [p for p in sites if p.site.in_guide and p.site.refuted and p.site.variant.is_substitution]
    strain = _outside_motifs(refuted)
    if _loci(strain) < _LEAST_STRAIN_SITES:
        strain = []
    weighed = [placed.site for placed in sites if placed.site.own_odds]
    source = next((number for number in suspects if _was_made_from(number, weighed)), None)
    return ReferenceCheck(strain, len(strain) >= max(1, _STRAIN_RATE * examined_bases), source)


def mixed_loci(sites: Sequence[PlacedSite], examined_bases: int) -> int:
    """The places where the reads have two alleles, if there are as many as in two strains or a diploid. Otherwise 0."""
    loci = _loci(_outside_motifs([placed for placed in sites if placed.site.status == MIXED]))
    return loci * (loci >= max(_LEAST_STRAIN_SITES, _MIXTURE_RATE * examined_bases))


def _loci(sites: Sequence[PlacedSite]) -> int:
    return len({(placed.contig, placed.start // _LOCUS) for placed in sites})


def _outside_motifs(sites: list[PlacedSite]) -> list[PlacedSite]:
    """Without those that share a word at one distance. Mutations fall anywhere, and a modified base lies in a motif."""

    def words(placed: PlacedSite) -> set[tuple[int, str]]:
        strands = placed.site.context, reverse_complement(placed.site.context)
        return {(i, strand[i : i + _WORD]) for strand in strands for i in range(len(strand) - _WORD + 1)}

    counts = Counter(word for placed in sites for word in words(placed))
    common = {word for word, count in counts.items() if count >= _LEAST_MOTIF_SITES + _MOTIF_SHARE * len(sites)}
    return [placed for placed in sites if not words(placed) & common]


def _was_made_from(basecaller: int, sites: Sequence[Site]) -> bool:
    """Whether the reference sides with one of this basecaller's consensuses where a true genome would not."""
    if not sites:
        return False
    in_guide = np.array([site.in_guide for site in sites])
    settled = np.array([site.status == SETTLED for site in sites])
    own_odds = np.array([site.own_odds for site in sites]).T
    plains = np.array([[number in site.in_plain for site in sites] for number in range(len(own_odds))])
    return _wins_every_toss(own_odds[basecaller], in_guide) or any(
        _has_errors_of(has_variant, basecaller, in_guide, settled) for has_variant in (plains, own_odds < 0)
    )


def _has_errors_of(has_variant: Flags, basecaller: int, in_guide: Flags, settled: Flags) -> bool:
    """`has_variant` has a row for each basecaller's consensus.

    The reads settle a few sites wrongly, so the errors that the reference shares with the consensus must be a good part
    both of the settled sites where it backs that consensus against a rival, and of all those where the two differ.
    Without a rival, they must far outnumber the latter.
    """
    own = has_variant[basecaller]
    inherited, differing = own & in_guide & settled, (own != in_guide).sum()
    if len(has_variant) == 1:
        return bool(inherited.sum() >= max(_LEAST_INHERITED, 2 * differing))
    for rival in np.delete(has_variant, basecaller, axis=0):
        backed = (own == in_guide) & (own != rival) & settled
        if (inherited & backed).sum() >= max(_LEAST_INHERITED, backed.sum() / 3, differing / 2):
            return True
    return False


def _wins_every_toss(odds: NDArray[np.float64], in_guide: Flags) -> bool:
    """Where a basecaller's reads are evenly divided, its consensus is often wrong, and a true genome shows that."""
    tossed = (odds != 0) & (np.abs(odds) < _TOSS_UP_ODDS)
    expected = (1 / (1 + np.exp(np.abs(odds[tossed])))).sum()
    return expected >= _LEAST_LOST_TOSSES and ((odds < 0) != in_guide)[tossed].sum() < expected / 4
