"""All basecallers' reads of a sample, cut into the same windows of a guide genome."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from poremark.consensus import store
from poremark.consensus.anchors import ANCHOR_SPACING, contig_offsets
from poremark.consensus.placing import store_segments
from poremark.consensus.pools import Piece, pieces_between, pool_segments, with_usable_cuts
from poremark.consensus.segments import Segment
from poremark.consensus.window import of_typical_length
from poremark.formats.calls import Call
from poremark.formats.reference import Reference
from poremark.support.parallel import batches, map_processes
from poremark.support.progress import track
from poremark.support.seeding import stable_hash
from poremark.truth.limits import LEAST_DEPTH, LEAST_STRAND_DEPTH, MOST_DEPTH

Result = TypeVar("Result")
_ANCHORS_PER_JOB = 20


class WindowReads(NamedTuple):
    """The reads that span a window, with a list for each basecaller. `end` may lie beyond a circle's origin."""

    contig: str
    start: int
    end: int
    pieces: list[list[Piece]]

    @property
    def depth(self) -> int:
        """In molecules, since every basecaller calls the same ones."""
        return len({piece.rank for own in self.pieces for piece in own})

    @property
    def is_deep(self) -> bool:
        return self.depth >= LEAST_DEPTH

    @property
    def has_both_strands(self) -> bool:
        molecules = {(piece.reverse, piece.rank) for own in self.pieces for piece in own}
        reverse = sum(is_reverse for is_reverse, _ in molecules)
        return min(reverse, len(molecules) - reverse) >= LEAST_STRAND_DEPTH


class Evidence:
    """The reads wait on disk. `aligned_reads` has a count for each basecaller."""

    def __init__(self, call_sets: Sequence[Iterable[list[Call]]], guide: Reference, folder: Path, threads: int) -> None:
        self.guide, self._threads = guide, threads
        self._stores: list[Path] = []
        self.aligned_reads: list[int] = []
        for number, calls in enumerate(call_sets):
            (own := folder / f"calls{number}").mkdir()
            (part,), aligned = store_segments(calls, guide, own, guide.bases, threads)
            self._stores.append(part)
            self.aligned_reads.append(aligned)
        self._counts: Counter[int] = Counter()
        for part in self._stores:
            self._counts |= Counter(store.segment_counts(part))
        self._anchors = sorted(self._counts)
        self._offsets = list(contig_offsets(guide).items())

    def deep_anchors(self, bases: int) -> list[int]:
        """A random sample of the deeper half, in which a basecaller has about this many bases."""
        enough = max(LEAST_DEPTH, median(self._counts.values() or [0]))
        deep = sorted((anchor for anchor, count in self._counts.items() if count >= enough), key=stable_hash)
        return next(batches(deep, bases, lambda anchor: min(self._counts[anchor], MOST_DEPTH) * ANCHOR_SPACING), [])

    def map_windows(self, work: Callable[[WindowReads], Result]) -> Iterator[Result]:
        """The result for every window that any read spans."""
        jobs = self.map_jobs(lambda windows: list(map(work, windows)), self._anchors)
        return track((result for job in jobs for result in job), "Weighing the reads", "windows")

    def map_jobs(self, work: Callable[[Iterator[WindowReads]], Result], anchors: Sequence[int]) -> Iterator[Result]:
        """Gives the windows of a few anchors at a time to `work`, in parallel, and its results in order."""
        return map_processes(lambda job: work(self._windows(job)), batches(anchors, _ANCHORS_PER_JOB), self._threads)

    def _windows(self, anchors: list[int]) -> Iterator[WindowReads]:
        for anchor, *segments in zip(
            anchors, *(store.read_segments(part, anchors) for part in self._stores), strict=True
        ):
            contig, _ = self._offsets[bisect_right(self._offsets, anchor, key=lambda entry: entry[1]) - 1]
            reads = [with_usable_cuts(own) if own else [] for own in segments]
            for pool in pool_segments(_one_call_each(segments), LEAST_DEPTH):
                spanning = [pieces_between(own, pool.start, pool.end)[:MOST_DEPTH] for own in reads]
                lap = pool.start - pool.start % pool.contig_length
                if pool.end - pool.start <= pool.contig_length:
                    typical = [own and of_typical_length(own) for own in spanning]
                    yield WindowReads(contig, pool.start - lap, pool.end - lap, typical)


def _one_call_each(segments: Sequence[list[Segment]]) -> list[Segment]:
    """Each molecule as one of the basecallers has it, so that it counts once towards the choice of windows."""
    by_molecule: dict[int, dict[int, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for number, own in enumerate(segments):
        for segment in own:
            by_molecule[segment.rank][number].append(segment)
    return [
        segment for rank, calls in sorted(by_molecule.items()) for segment in list(calls.values())[rank % len(calls)]
    ]
