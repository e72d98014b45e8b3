"""Wick's measure of an assembly: the identities of its 10 kb pieces, each scored like a read."""

from collections.abc import Iterable

from poremark.alignment.aligner import Aligner
from poremark.formats.calls import Call
from poremark.formats.fasta import Contig
from poremark.scoring.identity import ReadTally
from poremark.support.intervals import Regions
from poremark.support.parallel import map_threads
from poremark.support.progress import track

PIECE_BASES = 10_000


def piece_identities(
    contigs: Iterable[Contig], aligner: Aligner, mask: Regions, threads: int
) -> list[tuple[str, int, float]]:
    """The contig, start and identity of each whole piece. Pieces that are mostly masked are left out."""
    starts = (
        (contig, start) for contig in contigs for start in range(0, len(contig.sequence) - PIECE_BASES + 1, PIECE_BASES)
    )

    def score(piece: tuple[Contig, int]) -> tuple[str, int, float] | None:
        contig, start = piece
        sequence = contig.sequence[start : start + PIECE_BASES]
        hits = aligner.align(sequence)
        if hits and 2 * mask.overlap(hits[0].contig, hits[0].start, hits[0].end) > hits[0].end - hits[0].start:
            return None
        return contig.name, start, ReadTally.of(Call(contig.name, contig.name, sequence), hits).identity

    return [piece for piece in track(map_threads(score, starts, threads), "Scoring pieces", "pieces") if piece]
