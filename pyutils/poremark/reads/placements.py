"""Where each of a sample's reads aligns. The alignments wait on disk, and are read a block of reads at a time.

Positions count along all contigs end to end, with a gap of one so that no two contigs touch.
"""

import pickle
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.aligner import Aligner, require_some_aligned
from poremark.formats.calls import Call
from poremark.formats.reference import Reference
from poremark.reads.chosen_calls import ChosenCalls
from poremark.reads.seen import read_key
from poremark.reads.trained_models import Exposure
from poremark.support.disk_store import DiskStore
from poremark.support.intervals import Regions
from poremark.support.parallel import batches, map_processes
from poremark.support.progress import track
from poremark.support.seeding import stable_hash
from poremark.support.spans import Spans

_READS_PER_BLOCK = 50_000
_SPAN_BYTES = 16
NO_SPANS = Spans(np.empty(0, np.int64), np.empty(0, np.int64))


def union(parts: Iterable[Spans]) -> Spans:
    """All the positions in any of the parts.

    Merged one part at a time, so that memory does not grow with the number of reads.
    """
    return reduce(Spans.merged, parts, NO_SPANS)


class PlacedBlock:
    """Where some of the reads lie on the genome.

    Arrays with an entry for each read. `ranks` put the reads in a random order. `seen` marks the reads that a trained
    model saw, and `on_seen_sequence` those that touch sequence which one saw.
    """

    def __init__(self, packed_spans: Sequence[bytes], ranks: Iterable[int], keys: Iterable[int]) -> None:
        self.ranks, self.keys = np.fromiter(ranks, np.int64), np.fromiter(keys, np.int64)
        self.seen, self.on_seen_sequence = np.zeros((2, len(self.ranks)), np.bool_)
        self.spans = Spans(*np.frombuffer(b"".join(packed_spans), np.int64).reshape(-1, 2).T)
        self._reads = np.repeat(np.arange(len(self.ranks)), [len(spans) // _SPAN_BYTES for spans in packed_spans])
        lengths = self.spans.lengths
        self.aligned_bases, self.longest, self.longest_start = np.zeros((3, len(self.ranks)), np.int64)
        np.add.at(self.aligned_bases, self._reads, lengths)
        np.maximum.at(self.longest, self._reads, lengths)
        np.maximum.at(self.longest_start, self._reads, self.spans.starts * (lengths == self.longest[self._reads]))

    @property
    def testable(self) -> NDArray[np.bool_]:
        """For each read, whether it aligns and is known to be new to every model."""
        return (self.longest > 0) & ~self.seen & ~self.on_seen_sequence

    def spans_of(self, chosen: NDArray[np.bool_]) -> Spans:
        rows = chosen[self._reads]
        return Spans(self.spans.starts[rows], self.spans.ends[rows])

    def within(self, stretches: Spans) -> NDArray[np.bool_]:
        """For each read, whether it aligns, and only inside these merged stretches."""
        inside = self.aligned_bases > 0
        inside[self._reads[~stretches.hold(*self.spans)]] = False
        return inside


class Placements:
    """Where each of a sample's reads lies on the genome, kept on disk.

    Iterates over blocks, in the order of the reads' IDs.
    """

    def __init__(self, reference: Reference, scratch: Path) -> None:
        self._reference, self._scratch = reference, scratch
        self._contigs = list(reference.lengths)
        self._origins = np.cumsum([0, *(length + 1 for length in reference.lengths.values())])
        self._origin_of_contig = dict(zip(self._contigs, self._origins.tolist(), strict=False))
        self._blocks: list[Path] = []

    def place(
        self, reads: DiskStore, call_files: Sequence[Path], basecaller: str | None, seed: int, threads: int
    ) -> None:
        """Align one basecaller's calls, and record where each read lies.

        Secondary alignments are left out: `poremark-guard` deals with repeats.
        """
        aligner, calls = Aligner(self._reference, threads=threads), ChosenCalls(call_files, reads)
        origins = self._origin_of_contig

        def packed_spans(call: Call) -> bytes:
            hits = (hit for hit in aligner.align(call.sequence) if not hit.secondary)
            return array("q", (origins[hit.contig] + edge for hit in hits for edge in (hit.start, hit.end))).tobytes()

        def align(batch: list[Call]) -> list[tuple[str, bytes]]:
            return [(call.read_id, spans) for call in batch if (spans := packed_spans(call))]

        found: DiskStore[bytes] = DiskStore()
        for aligned in track(map_processes(align, calls.batches(), threads), "Placing reads", "batches"):
            for read_id, spans in aligned:
                found.extend(read_id, spans)
        require_some_aligned(len(found), basecaller or calls.label, self._reference)
        for read_ids in batches(reads, _READS_PER_BLOCK):
            ranks = (stable_hash("held out", seed, read_id) for read_id in read_ids)
            block = PlacedBlock([found.get(read_id) or b"" for read_id in read_ids], ranks, map(read_key, read_ids))
            self._blocks.append(self._scratch / f"block{len(self._blocks)}")
            self._blocks[-1].write_bytes(pickle.dumps(block))

    def __iter__(self) -> Iterator[PlacedBlock]:
        return (pickle.loads(path.read_bytes()) for path in self._blocks)

    def mark(self, exposure: Exposure) -> None:
        """Note in every block what was seen, in place of whatever was noted before."""
        unseen = self._unseen(exposure)
        for path, block in zip(self._blocks, self, strict=True):
            block.seen = exposure.includes(block.keys)
            block.on_seen_sequence = (block.longest > 0) & ~block.within(unseen)
            path.write_bytes(pickle.dumps(block))

    def testable_stretches(self, exposure: Exposure) -> Spans:
        """The unseen stretches that hold a testable read, once that exposure is marked."""
        unseen = self._unseen(exposure)
        used = np.zeros(len(unseen.starts), np.bool_)
        for block in self:
            used[np.searchsorted(unseen.starts, block.spans_of(block.testable).starts, side="right") - 1] = True
        return Spans(unseen.starts[used], unseen.ends[used])

    def _unseen(self, exposure: Exposure) -> Spans:
        origins = self._origin_of_contig
        regions = exposure.regions.complement(self._reference.lengths)
        spans = [(origins[contig] + start, origins[contig] + end) for contig, start, end in regions]
        return Spans(*np.array(spans, np.int64).reshape(-1, 2).T)

    def stretches_around(self, block: PlacedBlock, chosen: NDArray[np.bool_], size: int) -> Spans:
        """Stretches of this size, each centred on a chosen read's longest alignment as far as its contig allows."""
        starts = block.longest_start[chosen]
        contigs = self._contig_at(starts)
        low, high = self._origins[contigs], self._origins[contigs + 1] - 1
        firsts = np.maximum(low, np.minimum(starts + (block.longest[chosen] - size) // 2, high - size))
        return Spans(firsts, np.minimum(firsts + size, high))

    def regions(self, spans: Spans) -> Regions:
        contigs = self._contig_at(spans.starts)
        local = (np.column_stack(spans) - self._origins[contigs, None]).tolist()
        return Regions((self._contigs[contig], start, end) for contig, (start, end) in zip(contigs, local, strict=True))

    def _contig_at(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self._origins, positions, side="right") - 1
