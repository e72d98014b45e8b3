"""Racon: partial-order alignment of the reads in windows of the draft."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import mappy
import numpy as np

from poremark.alignment.aligner import READ_PRESET
from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP
from poremark.consensus.drafts import Draft
from poremark.consensus.read_pool import ReadPool
from poremark.support.intervals import Span
from poremark.support.programs import run_program
from poremark.support.seeding import stable_hash

# Racon's own filter. It stops with an error if that leaves it nothing, so the filter is applied beforehand.
_MAX_SPAN_DIFFERENCE = 0.3
_WINDOW = 500
_COMPARED_AT_ONCE = 200_000
_CONTEXT = 5_000
_ANCHOR = "".join("ACGT"[stable_hash(position) % 4] for position in range(2_000))


@dataclass(frozen=True)
class Overlaps:
    """A PAF file for Racon, its spans on each contig, and the sum of minimap2's alignment scores."""

    path: Path
    spans: dict[str, list[Span]]
    score: int


def find_overlaps(draft: Draft, reads: ReadPool, threads: int, secondary: bool = False) -> Overlaps:
    path, spans, score = draft.folder / "overlaps.paf", defaultdict(list), 0
    with path.open("w") as file:
        for fields in draft.align_as_paf(reads, threads, "-c", f"--secondary={'yes' if secondary else 'no'}"):
            score += sum(int(tag[5:]) for tag in fields[12:] if tag.startswith("AS:i:"))
            shorter, longer = sorted((int(fields[3]) - int(fields[2]), int(fields[8]) - int(fields[7])))
            if 1 - shorter / longer <= _MAX_SPAN_DIFFERENCE:
                print(*fields[:12], sep="\t", file=file)
                spans[fields[5]].append((int(fields[7]), int(fields[8])))
    return Overlaps(path, spans, score)


def run_racon(draft: Draft, reads: ReadPool, overlaps: Overlaps, threads: int) -> list[str]:
    if not overlaps.spans:
        return list(draft.sequences.values())
    output = draft.folder / "racon.fasta"
    # Any quality threshold would punish a basecaller for modest quality scores.
    run_program(["racon", "-t", threads, "-q", "0", "-u", reads.path, overlaps.path, draft.fasta], stdout=output)
    return [
        new if new == old else _restore_thin_stretches(old, new, overlaps.spans[name])
        for (name, old), new in zip(draft.sequences.items(), draft.revised_by(output), strict=True)
    ]


def polish(draft: Draft, reads: ReadPool, threads: int) -> list[str]:
    return run_racon(draft, reads, find_overlaps(draft, reads, threads), threads)


def _restore_thin_stretches(old: str, new: str, spans: list[Span]) -> str:
    """Racon trims every window to where half of its reads reach, which deletes sequence wherever depth drops sharply.

    `--no-trimming` would prevent that, but it adds errors at the joins of all the other windows.
    """
    starts, ends = np.array(spans).T
    # A short last window can outlive a cut before it. Alone it is too weak to hold the alignment across that cut.
    anchor = _ANCHOR if new.endswith(old[-(len(old) % _WINDOW or _WINDOW) :]) else ""
    pieces, copied = [], 0
    for position, start, end in _long_deletions(old + anchor, new + anchor):
        spanning = np.count_nonzero((starts < start) & (ends > end))
        in_windows = [
            np.count_nonzero((starts < edge + _WINDOW) & (ends > edge))
            for edge in range(start - start % _WINDOW, end, _WINDOW)
        ]
        if 2 * spanning <= max(in_windows) and end <= len(old):
            pieces += [new[copied:position], old[start:end]]
            copied = position
    return "".join([*pieces, new[copied:]])


def _long_deletions(old: str, new: str) -> Iterator[tuple[int, int, int]]:
    """In order, each one's position in the new sequence and its span in the old."""
    aligner = mappy.Aligner(seq=old, preset=READ_PRESET)
    for first in range(0, len(new), _COMPARED_AT_ONCE):
        offset, reached = max(0, first - _CONTEXT), first
        hits = aligner.map(new[offset : first + _COMPARED_AT_ONCE + _CONTEXT])
        for hit in sorted((hit for hit in hits if hit.is_primary and hit.strand > 0), key=lambda hit: hit.q_st):
            position, start = offset + hit.q_st, hit.r_st
            for length, operation in hit.cigar:
                if operation == DELETION and length >= LARGE_GAP and reached <= position < first + _COMPARED_AT_ONCE:
                    yield position, start, start + length
                    reached = position + 1
                position += length * (operation != DELETION)
                start += length * (operation != INSERTION)
