"""`poremark-consensus`: a consensus of reads, placed by one alignment to the reference but made of read bases alone.

The three steps can run as separate tasks, with `build_part` once for each part of a large genome.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.aligner import Aligner, require_some_aligned
from poremark.consensus import error_model, store
from poremark.consensus.anchors import WINDOW, Anchors
from poremark.consensus.joining import write_consensus
from poremark.consensus.segments import Segment, cut_read
from poremark.consensus.window import Window, window_consensus
from poremark.errors import InputError
from poremark.formats.calls import Call
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import table_rows, write_table
from poremark.outputs import atomic_file, atomic_folder, scratch_beside
from poremark.parallel import batches, map_processes
from poremark.progress import track
from poremark.reads.chosen_calls import ChosenCalls
from poremark.seeding import stable_hash

_LEARNING_ROUNDS = 2
_LEARNING_SEGMENTS = 8_000
_WINDOWS_PER_JOB = 20


@dataclass(frozen=True)
class ConsensusOptions:
    """Windows with fewer than `min_depth` reads are left out, and no window uses more than `max_depth`."""

    min_depth: int = 5
    max_depth: int = 100
    part_bases: int = 10_000_000
    manifest: Path | None = None
    threads: int = 1


def build_consensus(reads: Sequence[Path], reference_path: Path, output: Path, options: ConsensusOptions) -> None:
    if options.max_depth < options.min_depth:
        raise InputError(f"--max-depth: must be at least --min-depth, {options.min_depth}")
    calls = ChosenCalls(reads, options.manifest)
    with open_reference(reference_path, output) as reference, scratch_beside(output) as scratch:
        anchors = Anchors(reference)
        parts, aligned = _split(calls, reference, anchors, scratch, options)
        require_some_aligned(aligned, calls.label, reference)
        windows = (window for part in parts for window in part_windows(part, options))
        with atomic_file(output, [*reads, reference_path]) as partial:
            if not write_consensus(windows, reference, anchors, options.min_depth, partial, scratch / "gaps.tsv"):
                raise InputError(
                    f"{calls.label}: no stretch of the reference has {options.min_depth} reads; see --min-depth"
                )


def split_reads(reads: Sequence[Path], reference_path: Path, output: Path, options: ConsensusOptions) -> None:
    with open_reference(reference_path, output) as reference, atomic_folder(output, "split", reads) as folder:
        _split(ChosenCalls(reads, options.manifest), reference, Anchors(reference), folder, options)


def build_part(part: Path, output: Path, options: ConsensusOptions) -> None:
    with atomic_file(output, [part]) as partial:
        write_table(partial, Window._fields, part_windows(part, options))


def join_parts(tables: Sequence[Path], reference_path: Path, output: Path, options: ConsensusOptions) -> None:
    """Writes `consensus.fasta`, which is empty if nothing is covered, and `consensus_gaps.tsv`."""
    rows = heapq.merge(*map(table_rows, tables), key=lambda row: int(row["anchor"]))
    windows = (Window(int(row["anchor"]), int(row["next_anchor"]), int(row["depth"]), row["bases"]) for row in rows)
    with open_reference(reference_path, output) as reference, atomic_folder(output, "join", tables) as folder:
        fasta, gaps = folder / "consensus.fasta", folder / "consensus_gaps.tsv"
        write_consensus(windows, reference, Anchors(reference), options.min_depth, fasta, gaps)


def _split(
    calls: ChosenCalls, reference: Reference, anchors: Anchors, folder: Path, options: ConsensusOptions
) -> tuple[list[Path], int]:
    """The parts, each with the one error model in it, and the number of reads that aligned."""
    aligner = Aligner(reference, threads=options.threads)

    def cut(batch: list[Call]) -> tuple[int, list[Segment]]:
        aligned = [(call, hits) for call in batch if (hits := aligner.align(call.sequence))]
        return len(aligned), sorted(
            segment for call, hits in aligned for segment in cut_read(call, hits, reference, anchors)
        )

    writer, total = store.SegmentWriter(folder, max(1, options.part_bases // WINDOW)), 0
    for aligned, segments in track(
        map_processes(cut, calls.batches(), options.threads), "Aligning", "reads", weight=lambda result: result[0]
    ):
        writer.add(segments)
        total += aligned
    parts = writer.close()
    model = _learn_error_model(parts, options)
    for part in parts:
        store.save_error_model(part, model)
    return parts, total


def _learn_error_model(parts: list[Path], options: ConsensusOptions) -> error_model.Probabilities:
    """From a sample of the deeper windows, where the consensus is nearest to right."""
    depths = [
        (min(depth, options.max_depth), anchor, part)
        for part in parts
        for anchor, depth in store.window_depths(part).items()
    ]
    enough = max(options.min_depth, int(np.median([depth for depth, *_ in depths] or [0])))
    deep = sorted((window for window in depths if window[0] >= enough), key=lambda window: stable_hash(window[1]))
    sample = next(batches(deep, _LEARNING_SEGMENTS, lambda window: window[0]), [])
    windows = [
        segments for _, anchor, part in sample for segments in store.read_windows(part, [anchor], options.max_depth)
    ]
    model = error_model.estimate(error_model.empty_counts())

    def count_events(job: list[list[Segment]]) -> NDArray[np.float64]:
        counts = error_model.empty_counts()
        for segments in job:
            window_consensus(segments, model, counts)
        return counts

    for _ in range(_LEARNING_ROUNDS):
        counts = map_processes(count_events, batches(windows, _WINDOWS_PER_JOB), options.threads)
        model = error_model.estimate(sum(counts, error_model.empty_counts()))
    return model


def part_windows(part: Path, options: ConsensusOptions) -> Iterator[Window]:
    """Every window that any read spans. Those that are too thin have no bases."""
    model, depths = store.load_error_model(part), store.window_depths(part)

    def build(anchors: list[int]) -> list[Window]:
        return [
            window_consensus(segments, model)
            if len(segments) >= options.min_depth
            else Window(segments[0].anchor, segments[0].anchor + 1, len(segments), "")
            for segments in store.read_windows(part, anchors, options.max_depth)
        ]

    jobs = map_processes(build, batches(depths, _WINDOWS_PER_JOB), options.threads)
    return track((window for job in jobs for window in job), "Building the consensus", "windows", len(depths))
