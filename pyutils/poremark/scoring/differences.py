"""The differences in one alignment, base by base, each with its class and the motifs that it touches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.chaining import oriented
from poremark.alignment.cigar import DELETION, INSERTION, LARGE_GAP, MATCH, Cigar, Hit
from poremark.formats.reference import Reference
from poremark.support import dna
from poremark.support.dna import UNKNOWN, Codes
from poremark.support.errors import InputError
from poremark.support.intervals import Regions
from poremark.support.kernels import kernel

CLASSES = ("dcm", "homopolymer_deletion", "homopolymer_insertion", "other_deletion", "other_insertion", "substitution")
DCM, HOMOPOLYMER_DELETION, HOMOPOLYMER_INSERTION, OTHER_DELETION, OTHER_INSERTION, SUBSTITUTION = range(6)
# Columns of the table of differences. An insertion's POSITION is that of the reference base after it.
POSITION, QUERY_POSITION, OPERATION, GAP, CLASS, RUN, MOTIFS = range(7)
STANDARD_MOTIFS = {"Dcm": "CCWGG", "Dam": "GATC", "CpG": "CG", "CHG": "CHG", "CHH": "CHH"}
MIN_HOMOPOLYMER = 3
FLANK = 64
_MAX_MOTIFS, _MAX_MOTIF_LENGTH = 31, 40


class MotifSet:
    """The standard methylation motifs and the user's, searched on both strands. Motif i is bit i of a site's marks."""

    def __init__(self, extra: Sequence[str] = ()) -> None:
        self.motifs = STANDARD_MOTIFS | {motif: motif for motif in map(dna.check_motif, extra)}
        if len(self.motifs) > _MAX_MOTIFS or max(map(len, self.motifs.values())) > _MAX_MOTIF_LENGTH:
            raise InputError(
                f"give at most {_MAX_MOTIFS - len(STANDARD_MOTIFS)} motifs of up to {_MAX_MOTIF_LENGTH} letters"
            )
        # A row is the motif's number, its length, and the set of bases that each of its letters allows.
        self.patterns = np.array(
            [
                [number, len(form), *(dna.BASE_SETS[letter] for letter in form.ljust(_MAX_MOTIF_LENGTH, "N"))]
                for number, motif in enumerate(self.motifs.values())
                for form in sorted({motif, dna.reverse_complement(motif)})
            ],
            np.int64,
        )


@dataclass(frozen=True)
class Comparison:
    """Both sequences are on the reference's forward strand, and positions in `table` are relative to them.

    `target` has FLANK bases on either side. `scored` is false there, in the mask and at ambiguous bases.
    """

    hit: Hit
    target: Codes
    query: Codes
    scored: NDArray[np.bool_]
    marks: NDArray[np.int32]
    table: NDArray[np.int32]

    @property
    def origin(self) -> int:
        """The reference position of `target[0]`."""
        return self.hit.start - FLANK


def compare(hit: Hit, sequence: str, reference: Reference, motifs: MotifSet, mask: Regions) -> Comparison:
    origin = hit.start - FLANK
    target = dna.encode(reference.fetch(hit.contig, origin, hit.end + FLANK))
    query = dna.encode(oriented(sequence, hit.query_start, hit.query_end, hit.reverse))
    scored = target != UNKNOWN
    scored[:FLANK] = scored[-FLANK:] = False
    for start, end in mask.within(hit.contig, hit.start, hit.end):
        scored[start - origin : end - origin] = False
    marks, inner_marks = _mark_motifs(target, motifs.patterns)
    return Comparison(
        hit, target, query, scored, marks, _differences(target, query, hit.cigar, scored, marks, inner_marks)
    )


@kernel
def _mark_motifs(target: Codes, patterns: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each base: the motifs that hold it, and those that hold both it and the base before."""
    starts, inner_marks = np.zeros(len(target), np.int32), np.zeros(len(target), np.int32)
    longer_than = np.zeros(_MAX_MOTIF_LENGTH, np.int32)
    one_hot, misfits = np.empty_like(target), np.empty_like(target)
    for i in range(len(target)):
        one_hot[i] = 1 << (target[i] & 7)
    for pattern in patterns:
        bit, length = np.int32(1 << pattern[0]), pattern[1]
        misfits[:] = 0
        for offset in range(length):
            forbidden, bases = np.uint8(~pattern[2 + offset]), one_hot[offset:]
            for i in range(len(target) - length + 1):
                misfits[i] |= bases[i] & forbidden
        for i in range(len(target) - length + 1):
            starts[i] |= bit * np.int32(misfits[i] == 0)
        longer_than[:length] |= bit
    for offset in range(1, np.count_nonzero(longer_than)):
        inside, reaching = inner_marks[offset:], longer_than[offset]
        for i in range(len(inside)):
            inside[i] |= starts[i] & reaching
    return starts | inner_marks, inner_marks


@kernel
def _differences(
    target: Codes,
    query: Codes,
    cigar: Cigar,
    scored: NDArray[np.bool_],
    marks: NDArray[np.int32],
    inner_marks: NDArray[np.int32],
) -> NDArray[np.int32]:
    table = np.empty((cigar[:, 0].sum(), 7), np.int32)
    count, t, q = 0, FLANK, 0
    for row in range(len(cigar)):
        length, operation = cigar[row, 0], cigar[row, 1]
        for i in range(_equal_bases(target, t, query, q, length) if operation == MATCH else 0, length):
            position, query_position = t + i * (operation != INSERTION), q + i * (operation != DELETION)
            if operation == MATCH and target[position] == query[query_position]:
                continue
            if not (scored[position] or (operation == INSERTION and position == len(target) - FLANK and scored[t - 1])):
                continue
            base = query[query_position] if operation == INSERTION else target[position]
            first, last = position, position
            while first > 0 and target[first - 1] == base:
                first -= 1
            while last < len(target) and target[last] == base:
                last += 1
            touched = inner_marks[position] if operation == INSERTION else marks[position]
            if operation != MATCH and length == 1:
                # A lone gap could sit anywhere in its run, and its class must not depend on the strand.
                for other in range(first, min(last + (operation == INSERTION), len(target))):
                    touched |= inner_marks[other] if operation == INSERTION else marks[other]
            gap = 0 if operation == MATCH else length
            run = last - first
            if gap >= LARGE_GAP:
                touched = run = 0
            table[count, POSITION], table[count, QUERY_POSITION] = position, query_position
            table[count, OPERATION], table[count, GAP], table[count, RUN] = operation, gap, run
            table[count, CLASS], table[count, MOTIFS] = _classify(operation, touched, run), touched
            count += 1
        t += length * (operation != INSERTION)
        q += length * (operation != DELETION)
    return table[:count].copy()


@kernel(inline="always")
def _equal_bases(target: Codes, t: int, query: Codes, q: int, limit: int) -> int:
    same = 0
    while same < limit and target[np.uintp(t + same)] == query[np.uintp(q + same)]:
        same += 1
    return same


@kernel(inline="always")
def _classify(operation: int, motifs: int, run: int) -> int:
    if motifs & 1:
        return DCM
    if operation == DELETION:
        return HOMOPOLYMER_DELETION if run >= MIN_HOMOPOLYMER else OTHER_DELETION
    if operation == INSERTION:
        return HOMOPOLYMER_INSERTION if run >= MIN_HOMOPOLYMER else OTHER_INSERTION
    return SUBSTITUTION
