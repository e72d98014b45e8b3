"""Consensus accuracy against depth. Every window gets exactly the stated depth, whatever the basecaller."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from poremark.alignment.aligner import Aligner
from poremark.consensus import store
from poremark.consensus.joining import Run, join_windows
from poremark.consensus.pools import Pool
from poremark.consensus.window import build_windows
from poremark.formats.bed import read_bed
from poremark.formats.reference import open_reference
from poremark.formats.results import write_summary, write_table
from poremark.scoring.assembly_errors import find_errors, without_circular_accuracy
from poremark.scoring.differences import MotifSet
from poremark.support.outputs import atomic_folder
from poremark.support.parallel import batches, map_processes
from poremark.support.seeding import stable_hash

DEPTHS = (5, 10, 20, 30, 50, 100)
_BASES, _MIN_BASES, _RUN = 60_000, 3_000, 6_000
_POOL = 300
_COLUMNS = ("scored_bases", "small_errors", "small_q_score", "small_q_score_low", "small_q_score_high")


def depth_curve(
    part: Path,
    reference_path: Path,
    output: Path,
    labels: dict[str, str | None],
    masks: Sequence[Path],
    replicates: int,
    seed: int,
    threads: int,
) -> None:
    """On about 60 kb of a part, up to its median depth, so that a deep plasmid does not stand in for the genome."""
    model, (reached, pools) = store.load_error_model(part), _sample_pools(part, seed)
    with open_reference(reference_path, output) as reference, atomic_folder(output, "depth", [part]) as folder:
        mask, aligner = read_bed(masks, reference.lengths), Aligner(reference, threads=threads)

        def score(trial: tuple[int, int]) -> list[object]:
            depth, replicate = trial
            windows = []
            for pool in pools:
                drawn = sorted(pool.pieces, key=lambda piece: stable_hash(seed, replicate, piece.rank))[:depth]
                windows += build_windows(pool._replace(pieces=drawn), model, 1)
            runs = [run for runs, _ in join_windows(windows, reference, 1) for run in runs]
            refined, plain = (
                find_errors(partial(map, contig, runs), reference, aligner, MotifSet(), mask).summary()
                for contig in (Run.refined, Run.plain)
            )
            refined = without_circular_accuracy(refined, reference)
            return [depth, replicate, *(refined[column] for column in _COLUMNS), plain["small_errors"]]

        trials = [(depth, replicate) for depth in reached for replicate in range(1, replicates + 1)]
        rows = list(map_processes(score, trials, threads))
        write_table(folder / "depth.tsv", ("depth", "replicate", *_COLUMNS, "plain_small_errors"), rows)
        errors = {depth: [row[3] for row in rows if row[0] == depth] for depth in reached}
        write_summary(
            folder,
            "depth",
            {
                **labels,
                "depths": reached,
                "small_errors": errors,
                "replicates": replicates,
                "reference": reference.statistics(),
            },
        )


def _sample_pools(part: Path, seed: int) -> tuple[list[int], list[Pool]]:
    """The depths that half of the covered genome reaches, and in order some pools that reach them all."""
    counts = store.segment_counts(part)

    def sample(depth: int, key: Callable[[int], int | tuple[int, int]]) -> list[Pool]:
        anchors = sorted((anchor for anchor, count in counts.items() if count >= depth), key=key)
        pools = (pool for own in store.read_pools(part, anchors, depth) for pool in own if len(pool.pieces) >= depth)
        return next(batches((pool.capped(_POOL) for pool in pools), _BASES, lambda pool: pool.end - pool.start), [])

    scattered = sample(DEPTHS[0], lambda anchor: stable_hash(seed, anchor))
    depths = np.repeat([len(pool.pieces) for pool in scattered], [pool.end - pool.start for pool in scattered] or 0)
    reached = [depth for depth in DEPTHS if len(depths) >= _MIN_BASES and np.median(depths) >= depth]
    pools = sample(reached[-1], lambda anchor: (stable_hash(seed, anchor // _RUN), anchor)) if reached else []
    return reached, sorted(pools)
