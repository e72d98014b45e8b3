"""Whether reads go wrong at the motifs that are known by name, with strain differences left out."""

import numpy as np
from numpy.typing import NDArray

from poremark.scoring.basecaller_errors import background_rates, errors_at
from poremark.scoring.differences import MotifSet
from poremark.scoring.pileup import Positions, Sites
from poremark.support import dna
from poremark.support.kernels import kernel


def motif_enrichment(sites: Sites, motifs: MotifSet) -> dict[str, float | None]:
    """By name: the basecaller's error rate within the motif over that everywhere, on the strand where it is higher.

    It is None unless the excess is beyond chance and spread over the motif's sites.
    """
    background = background_rates(sites, (sites.depth > 0) & (sites.codes != dna.UNKNOWN))

    def enrichment(motif: str) -> float | None:
        starts = _covered_starts(sites.codes, sites.depth, np.array([dna.BASE_SETS[letter] for letter in motif]))
        ends = sites.opposite(starts + len(motif) - 1)
        strands = [starts] if motif == dna.reverse_complement(motif) else [starts, ends]
        measured = [errors_at(sites, positions, np.arange(len(motif)), background) for positions in strands]
        return max((errors.rate / float(background.sum()) for errors in measured if errors.is_raised), default=None)

    return {name: enrichment(motif) if background.any() else None for name, motif in motifs.motifs.items()}


@kernel
def _covered_starts(codes: dna.Codes, depth: NDArray[np.int32], allowed: NDArray[np.int64]) -> Positions:
    """Where a motif starts, and either strand has reads. `allowed` has the set of bases for each of its letters."""
    fits = np.zeros(dna.UNKNOWN + 1, np.int64)
    for letter in range(len(allowed)):
        for code in range(4):
            fits[code] |= (allowed[letter] >> code & 1) << letter
    # Bit i of `matched` says that the last i + 1 bases are the start of the motif.
    starts, count, matched = np.empty(len(codes) + 1, np.int64), 0, 0
    for site in range(len(codes)):
        matched = (matched << 1 | 1) & fits[codes[site]]
        starts[count] = site + 1 - len(allowed)
        count += (matched >> (len(allowed) - 1)) & (depth[site] + depth[len(codes) - 1 - site] > 0)
    return starts[:count].copy()
