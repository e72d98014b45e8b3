"""`poremark-wick-consensus`: the protocol of Wick, Judd and Holt 2019.

Each repeat polishes a draft tiled from the reads. The final step does the same with pieces of the repeats as its reads.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from poremark.consensus.contig_ends import restore_ends, rotate, start_like
from poremark.consensus.drafts import draft_on_disk
from poremark.consensus.racon import find_overlaps, run_racon
from poremark.consensus.read_pool import ReadPool, pool_reads
from poremark.consensus.tiling import tile_draft
from poremark.formats.calls import Call
from poremark.formats.fasta import Contig, read_contigs, write_contigs
from poremark.formats.reference import open_reference
from poremark.reads.chosen_calls import ChosenCalls
from poremark.support.dna import reverse_complement
from poremark.support.outputs import atomic_file, scratch_beside
from poremark.support.programs import require_program
from poremark.support.seeding import stable_fraction, stable_hash

log = logging.getLogger(__name__)

# Rebaler 0.1.2 polishes a fourth time but never looks at the result.
_ROUNDS = 3
_TURN_PER_ROUND = 0.5**0.5
_PIECE_BASES = 50_000
_PIECE_DEPTH = 3
_PIECE_QUALITIES = (32, 42)


def build_repeat(
    reads: Sequence[Path], reference: Path, output: Path, number: int, seed: int, manifest: Path | None, threads: int
) -> None:
    with atomic_file(output, [*reads, reference]) as partial:
        _assemble(ChosenCalls(reads, manifest), reference, partial, stable_hash("repeat", seed, number), threads)


def build_final(repeats: Sequence[Path], reference: Path, output: Path, seed: int, threads: int) -> None:
    with atomic_file(output, [*repeats, reference]) as partial:
        _assemble(_shred_repeats(repeats, seed), reference, partial, stable_hash("final", seed), threads)


def _assemble(calls: Iterable[Call], reference_path: Path, output: Path, seed: int, threads: int) -> None:
    for program in ("minimap2", "racon"):
        require_program(program)
    with open_reference(reference_path, output) as reference, scratch_beside(output) as scratch:
        reads = pool_reads(calls, scratch, seed)
        draft = tile_draft(reads, reference, threads)
        flipped = [stable_fraction("strand", seed, contig.name) < 0.5 for contig in draft]
        turned = [
            _turn(_flip(contig, flip), stable_fraction("start", seed, contig.name))
            for contig, flip in zip(draft, flipped, strict=True)
        ]
        polished = map(_flip, _best_round(turned, reads, scratch, threads), flipped)
        contigs = [
            replace(contig, sequence=start_like(contig.sequence, reference.fetch(contig.name)))
            if contig.circular
            else contig
            for contig in polished
        ]
    write_contigs(contigs, output)
    log.info(f"Built {len(contigs):,} contigs of {sum(len(contig.sequence) for contig in contigs):,} bases.")


def _best_round(contigs: list[Contig], reads: ReadPool, scratch: Path, threads: int) -> list[Contig]:
    """Of the draft and each round of Racon, the one to which the reads align best."""
    best, best_score = contigs, 0
    for number in range(_ROUNDS + 1) if contigs else ():
        with draft_on_disk([contig.sequence for contig in contigs], scratch) as draft:
            overlaps = find_overlaps(draft, reads, threads, secondary=True)
            log.info(f"Alignment score after {number} rounds of Racon: {overlaps.score:,}")
            if overlaps.score > best_score:
                best, best_score = contigs, overlaps.score
            if number < _ROUNDS:
                contigs = [
                    _turn(replace(contig, sequence=restore_ends(contig.sequence, bases)), _TURN_PER_ROUND)
                    for contig, bases in zip(contigs, run_racon(draft, reads, overlaps, threads), strict=True)
                ]
    return best


def _flip(contig: Contig, flip: bool) -> Contig:
    return replace(contig, sequence=reverse_complement(contig.sequence)) if flip else contig


def _turn(contig: Contig, fraction: float) -> Contig:
    start = int(fraction * len(contig.sequence)) if contig.circular else 0
    return replace(contig, sequence=rotate(contig.sequence, start))


def _shred_repeats(repeats: Sequence[Path], seed: int) -> Iterator[Call]:
    """Repeats are numbered by their content, so neither their order nor their file names matter."""
    filled = [path for path in repeats if path.stat().st_size]
    for number, path in enumerate(sorted(filled, key=lambda path: stable_hash(list(read_contigs(path))))):
        for contig in read_contigs(path):
            rng = np.random.default_rng(stable_hash(seed, number, contig.name))
            for index, piece in enumerate(_pieces(contig, rng.random())):
                name = f"{number} {contig.name} {index}"
                qualities = rng.integers(*_PIECE_QUALITIES, len(piece), np.uint8, endpoint=True)
                yield Call(name, name, reverse_complement(piece) if rng.random() < 0.5 else piece, qualities)


def _pieces(contig: Contig, phase: float) -> Iterator[str]:
    """Overlapping pieces that cover every base equally: round a circle, or cut short at a linear contig's ends."""
    bases = contig.sequence
    step = max(1, min(_PIECE_BASES, len(bases) // 2 if contig.circular else len(bases)) // _PIECE_DEPTH)
    size, shift = step * _PIECE_DEPTH, int(phase * step)
    if contig.circular:
        laps = bases + bases[: size + step]
        return (laps[start + shift : start + shift + size] for start in range(0, len(bases), step))
    return (bases[max(0, start) : start + size] for start in range(shift - size, len(bases), step))
