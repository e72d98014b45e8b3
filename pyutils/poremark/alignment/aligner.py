"""Alignment to the reference with minimap2."""

import struct
from functools import reduce
from operator import iconcat
from pathlib import Path

import mappy
import numpy as np

from poremark.alignment.cigar import Cigar, Hit
from poremark.formats.reference import Reference
from poremark.support import dna
from poremark.support.errors import InputError
from poremark.support.progress import track

READ_PRESET, PIECE_PRESET = "map-ont", "asm5"
ALIGNER_VERSION: str = mappy.__version__


class Aligner:
    def __init__(self, reference: Reference, preset: str = READ_PRESET, threads: int = 1) -> None:
        index = _index_path(reference, preset)
        self._aligner = mappy.Aligner(str(index if index.exists() else reference.fasta), preset, n_threads=threads)
        if not self._aligner:
            raise InputError(f"{reference.source}: minimap2 could not index it")

    def align(self, sequence: str) -> list[Hit]:
        """Every alignment that `minimap2 -c` reports, the primary first."""
        return _hits(self._aligner, sequence)


def align_pair(sequence: str, target: str) -> list[Hit]:
    """Like `Aligner.align`, against one short sequence."""
    return _hits(mappy.Aligner(seq=target, preset=READ_PRESET), sequence)


def _hits(index: mappy.Aligner, sequence: str) -> list[Hit]:
    return [
        Hit(
            contig=found.ctg,
            start=found.r_st,
            end=found.r_en,
            reverse=found.strand < 0,
            query_start=found.q_st,
            query_end=found.q_en,
            cigar=_as_array(found.cigar),
            secondary=not found.is_primary,
            matches=found.mlen,
            columns=found.blen,
            edits=found.NM,
        )
        for found in (index.map(sequence) if sequence else ())
    ]


def _as_array(rows: list[list[int]]) -> Cigar:
    """Twice as fast as NumPy's own conversions, which would take a thirtieth of all scoring."""
    packed = bytearray(struct.pack(f"{2 * len(rows)}q", *reduce(iconcat, rows, [])))
    return np.frombuffer(packed, np.int64).reshape(-1, 2)


def _index_path(reference: Reference, preset: str) -> Path:
    return reference.folder / f"{preset}.mmi"


def index_reference(reference: Reference, threads: int) -> None:
    """Keeps minimap2's indexes in the reference's folder, where each `Aligner` finds them."""
    for preset in track((READ_PRESET, PIECE_PRESET), "Indexing", "indexes", 2):
        index = _index_path(reference, preset)
        mappy.Aligner(str(reference.fasta), preset, n_threads=threads, fn_idx_out=str(index))
        if not _is_whole(index, reference):
            raise OSError(f"{reference.source}: its index could not be written; is the disk full?")


def _is_whole(index: Path, reference: Reference) -> bool:
    """minimap2 ignores failed writes. Its file ends with the genome, at eight bases to a 32-bit word."""
    tail = ""
    for contig in reversed(reference.lengths):
        tail = reference.fetch(contig, max(0, reference.lengths[contig] - 64)) + tail
        if len(tail) >= 64:
            break
    padding = -reference.bases % 8
    codes = np.pad(dna.encode(tail[(len(tail) + padding) % 2 :]), (0, padding))
    packed = (codes[0::2] | codes[1::2] << 4).astype(np.uint8).tobytes()
    with index.open("rb") as file:
        file.seek(max(0, index.stat().st_size - len(packed)))
        return file.read() == packed


def require_some_aligned(aligned: int, what: object, reference: Reference) -> None:
    if not aligned:
        raise InputError(f"{reference.source}: nothing in {what} maps to this reference; is it the right genome?")
