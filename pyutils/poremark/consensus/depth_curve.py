"""Consensus accuracy against depth. Every window gets exactly the stated depth, whatever the basecaller."""

from collections.abc import Sequence
from pathlib import Path

from poremark.alignment.aligner import Aligner
from poremark.consensus import store
from poremark.consensus.anchors import Anchors
from poremark.consensus.joining import join_windows
from poremark.consensus.window import Window, window_consensus
from poremark.formats.bed import read_bed
from poremark.formats.reference import open_reference
from poremark.formats.results import write_summary, write_table
from poremark.outputs import atomic_folder
from poremark.parallel import map_processes
from poremark.scoring.assembly_errors import find_errors
from poremark.scoring.differences import MotifSet
from poremark.seeding import stable_hash

DEPTHS = (5, 10, 20, 30, 50, 100)
_WINDOWS, _MIN_WINDOWS, _RUN = 200, 10, 20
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
    available, model = store.window_depths(part), store.load_error_model(part)
    counts = sorted(count for count in available.values() if count >= DEPTHS[0])
    reached = [depth for depth in DEPTHS if len(counts) >= _MIN_WINDOWS and counts[len(counts) // 2] >= depth]
    deep = [anchor for anchor, count in available.items() if reached and count >= reached[-1]]
    anchors = sorted(deep, key=lambda anchor: (stable_hash(seed, anchor // _RUN), anchor))[:_WINDOWS]
    pools = list(store.read_windows(part, anchors, _POOL))
    with open_reference(reference_path, output) as reference, atomic_folder(output, "depth", [part]) as folder:
        mask, aligner, layout = (
            read_bed(masks, reference.lengths),
            Aligner(reference, threads=threads),
            Anchors(reference),
        )

        def score(trial: tuple[int, int]) -> list[object]:
            depth, replicate = trial
            drawn = (
                sorted(pool, key=lambda segment: stable_hash(seed, replicate, segment.rank))[:depth] for pool in pools
            )
            windows: list[Window] = [window_consensus(segments, model) for segments in drawn]
            contigs = [contig for built, _ in join_windows(sorted(windows), reference, layout, 1) for contig in built]
            found = find_errors(lambda: contigs, reference, aligner, MotifSet(), mask).summary()
            return [depth, replicate, *(found[column] for column in _COLUMNS)]

        trials = [(depth, replicate) for depth in reached for replicate in range(1, replicates + 1)]
        rows = list(map_processes(score, trials, threads))
        write_table(folder / "depth.tsv", ("depth", "replicate", *_COLUMNS), rows)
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
