"""The two consensuses of one window. Both start from a partial-order draft: one is refined, and the other voted on."""

from collections import Counter
from functools import cache
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyabpoa
from numpy.typing import NDArray

from poremark.consensus.contig_ends import carry_positions
from poremark.consensus.error_model import EVENTS, Probabilities
from poremark.consensus.pileup import PackedReads, known_bases
from poremark.consensus.plain import plain_consensus
from poremark.consensus.pools import Piece, Pool
from poremark.consensus.refinement import refine
from poremark.consensus.strands import Site, strand_sites
from poremark.support import dna

_DRAFT_READS = 12
_MIN_REFINED, _MAX_REFINED = 10, 10_000
_NO_COUNTS = np.zeros((0, 0, EVENTS))


class Window(NamedTuple):
    """A stretch of the contig that holds `anchor`. `closes_circle` if its reads came to it over the origin."""

    anchor: int
    start: int
    end: int
    depth: int
    closes_circle: bool
    bases: str
    plain: str
    strand_sites: list[Site]


def build_windows(pool: Pool, model: Probabilities, min_depth: int) -> list[Window]:
    """The pool's window, which has no bases if it is too thin. One that runs over the origin comes in two parts."""
    pieces = of_typical_length(pool.pieces)
    bases, plain, sites = _consensuses(pieces, model) if len(pieces) >= min_depth else ("", "", [])
    lap = pool.start - pool.start % pool.contig_length
    start, end, origin = pool.start - lap, pool.end - lap, pool.contig_length
    if end <= origin:
        return [Window(pool.anchor, start, end, len(pieces), False, bases, plain, sites)]
    if end - start > origin:
        # A read that goes round more than once gives no length for one lap.
        return []
    cut, plain_cut = _origin_in(bases, pieces), _origin_in(plain, pieces)
    before = [site for site in sites if site.offset < plain_cut]
    after = [site._replace(offset=site.offset - plain_cut) for site in sites[len(before) :]]
    return [
        Window(pool.anchor, start, origin, len(pieces), False, bases[:cut], plain[:plain_cut], before),
        Window(pool.anchor, 0, end - origin, len(pieces), True, bases[cut:], plain[plain_cut:], after),
    ]


class DraftedPool(NamedTuple):
    """A window's reads and their draft, which every round of learning an error model starts from."""

    draft: dna.Codes
    reads: PackedReads
    strands: dna.Codes

    @classmethod
    def of(cls, pool: Pool) -> "DraftedPool | None":
        pieces = of_typical_length(pool.pieces)
        return cls(poa_draft(pieces), packed(pieces), _strands(pieces)) if can_be_aligned(pieces) else None

    def count_events(self, model: Probabilities, counts: NDArray[np.float64]) -> None:
        """Adds what the reads do, against their own refined consensus, to the counts for the next error model."""
        refine(self.draft, *self.reads, self.strands, model, counts)


def of_typical_length(pieces: list[Piece]) -> list[Piece]:
    """Those that follow the majority in any large insertion or deletion."""
    typical = typical_length(pieces)
    return [piece for piece in pieces if abs(len(piece.bases) - typical) <= 15 + typical // 6]


def typical_length(pieces: list[Piece]) -> int:
    return sorted(len(piece.bases) for piece in pieces)[len(pieces) // 2]


def can_be_aligned(pieces: list[Piece]) -> bool:
    return _MIN_REFINED <= typical_length(pieces) <= _MAX_REFINED


def _consensuses(pieces: list[Piece], model: Probabilities) -> tuple[str, str, list[Site]]:
    if typical_length(pieces) < _MIN_REFINED:
        ((commonest, _),) = Counter(piece.bases for piece in pieces).most_common(1)
        return commonest, commonest, []
    draft, reads, strands = poa_draft(pieces), packed(pieces), _strands(pieces)
    if not can_be_aligned(pieces):
        return dna.decode(draft), dna.decode(draft), []
    plain, calls = plain_consensus(draft, reads)
    refined = refine(draft, *reads, strands, model, _NO_COUNTS)
    return dna.decode(refined), dna.decode(plain), strand_sites(calls, strands)


def packed(pieces: list[Piece]) -> PackedReads:
    return PackedReads.of([piece.bases for piece in pieces])


def _strands(pieces: list[Piece]) -> dna.Codes:
    return np.array([piece.reverse for piece in pieces], np.uint8)


@cache
def _poa() -> pyabpoa.msa_aligner:
    return pyabpoa.msa_aligner(aln_mode="g", match=2, mismatch=4, gap_open1=2, gap_ext1=2, cons_algrm="HB")


def poa_draft(pieces: list[Piece]) -> dna.Codes:
    """Both strands take turns in it, since each has errors of its own."""
    typical = typical_length(pieces)
    ranked = [
        (rank, bases)
        for reverse in (False, True)
        for rank, bases in enumerate(
            sorted((p.bases for p in pieces if p.reverse == reverse and p.bases), key=lambda b: abs(len(b) - typical))
        )
    ]
    chosen = [dna.decode(known_bases(bases)) for _, bases in sorted(ranked, key=lambda pair: pair[0])[:_DRAFT_READS]]
    return dna.encode(_poa().msa(chosen, out_cons=True, out_msa=False).cons_seq[0])


def _origin_in(consensus: str, pieces: list[Piece]) -> int:
    """Where the reads put the origin."""
    cuts = [
        carry_positions(piece.bases, consensus, [piece.to_origin])[0]
        for piece in pieces[:_DRAFT_READS]
        if consensus and piece.bases
    ]
    return median_low(cuts or [0])
