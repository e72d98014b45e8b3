"""`poremark-consensus`: a consensus of reads, placed by one alignment to the reference but made of read bases alone.

The three steps can run as separate tasks, with `build_part` once for each part of a large genome.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.aligner import require_some_aligned
from poremark.consensus import error_model, store
from poremark.consensus.joining import write_consensus
from poremark.consensus.placing import store_segments
from poremark.consensus.pools import Pool
from poremark.consensus.window import DraftedPool, Window, build_windows
from poremark.consensus.window_table import read_windows, write_windows
from poremark.formats.companions import Companions, list_path
from poremark.formats.reference import Reference, open_reference
from poremark.reads.chosen_calls import ChosenCalls
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_file, atomic_folder, scratch_beside
from poremark.support.parallel import batches, map_processes
from poremark.support.progress import track
from poremark.support.seeding import stable_hash

_LEARNING_ROUNDS = 2
_LEARNING_BASES = 2_400_000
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
    """Writes the consensus, and its companions beside it."""
    if options.max_depth < options.min_depth:
        raise InputError(f"--max-depth: must be at least --min-depth, {options.min_depth}")
    calls = ChosenCalls(reads, options.manifest)
    with open_reference(reference_path, output) as reference, scratch_beside(output) as scratch:
        parts, aligned = _split(calls, reference, scratch, options)
        require_some_aligned(aligned, calls.label, reference)
        windows = (window for part in parts for window in part_windows(part, options))
        with atomic_file(output, [*reads, reference_path]) as partial:
            companions = Companions.beside(partial)
            if not write_consensus(windows, reference, options.min_depth, partial, companions, scratch / "gaps.tsv"):
                raise InputError(
                    f"{calls.label}: no stretch of the reference has {options.min_depth} reads; see --min-depth"
                )
            for path in (*companions, list_path(partial)):
                path.replace(output.with_name(path.name))


def split_reads(reads: Sequence[Path], reference_path: Path, output: Path, options: ConsensusOptions) -> None:
    with open_reference(reference_path, output) as reference, atomic_folder(output, "split", reads) as folder:
        _split(ChosenCalls(reads, options.manifest), reference, folder, options)


def build_part(part: Path, output: Path, options: ConsensusOptions) -> None:
    with atomic_file(output, [part]) as partial:
        write_windows(partial, part_windows(part, options))


def join_parts(tables: Sequence[Path], reference_path: Path, output: Path, options: ConsensusOptions) -> None:
    """Writes `consensus.fasta`, which is empty if nothing is covered, its companions, and `consensus_gaps.tsv`."""
    windows = heapq.merge(*map(read_windows, tables), key=lambda window: window.anchor)
    with open_reference(reference_path, output) as reference, atomic_folder(output, "join", tables) as folder:
        fasta, gaps = folder / "consensus.fasta", folder / "consensus_gaps.tsv"
        companions = Companions(folder / "plain_consensus.fasta", folder / "plain_strand_sites.tsv")
        write_consensus(windows, reference, options.min_depth, fasta, companions, gaps)


def _split(calls: ChosenCalls, reference: Reference, folder: Path, options: ConsensusOptions) -> tuple[list[Path], int]:
    """The parts, each with the one error model in it, and the number of reads that aligned."""
    parts, total = store_segments(calls.batches(), reference, folder, options.part_bases, options.threads)
    model = _learn_error_model(parts, options)
    for part in parts:
        store.save_error_model(part, model)
    return parts, total


def _learn_error_model(parts: list[Path], options: ConsensusOptions) -> error_model.Probabilities:
    """From a sample of the deeper windows, where the consensus is nearest to right."""
    counts = [
        (min(count, options.max_depth), anchor, part)
        for part in parts
        for anchor, count in store.segment_counts(part).items()
    ]
    enough = max(options.min_depth, int(np.median([count for count, *_ in counts] or [0])))
    deep = sorted((window for window in counts if window[0] >= enough), key=lambda window: stable_hash(window[1]))
    pools = (
        pool.capped(options.max_depth)
        for _, anchor, part in deep
        for pools in store.read_pools(part, [anchor], options.min_depth)
        for pool in pools
        if len(pool.pieces) >= options.min_depth
    )
    sample = next(batches(pools, _LEARNING_BASES, lambda pool: sum(len(piece.bases) for piece in pool.pieces)), [])
    model = error_model.estimate(error_model.empty_counts())

    def draft(job: list[Pool]) -> list[DraftedPool]:
        return list(filter(None, map(DraftedPool.of, job)))

    jobs = list(map_processes(draft, batches(sample, _WINDOWS_PER_JOB), options.threads))

    def count(job: list[DraftedPool]) -> NDArray[np.float64]:
        events = error_model.empty_counts()
        for pool in job:
            pool.count_events(model, events)
        return events

    for _ in range(_LEARNING_ROUNDS):
        events = map_processes(count, jobs, options.threads)
        model = error_model.estimate(sum(events, error_model.empty_counts()))
    return model


def part_windows(part: Path, options: ConsensusOptions) -> Iterator[Window]:
    """Every window that any read spans. Those that are too thin have no bases."""
    model, anchors = store.load_error_model(part), store.segment_counts(part)

    def build(job: list[int]) -> list[list[Window]]:
        return [
            [
                window
                for pool in pools
                for window in build_windows(pool.capped(options.max_depth), model, options.min_depth)
            ]
            for pools in store.read_pools(part, job, options.min_depth)
        ]

    jobs = map_processes(build, batches(anchors, _WINDOWS_PER_JOB), options.threads)
    built = track((windows for job in jobs for windows in job), "Building the consensus", "windows", len(anchors))
    return (window for windows in built for window in windows)
