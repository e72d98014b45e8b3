"""A draft genome from one basecaller's reads. It only places the reads, so its bases may be as noisy as theirs."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import edlib
import numpy as np
import pandas as pd

from poremark.alignment.aligner import align_pair
from poremark.support.dna import n50
from poremark.support.errors import InputError
from poremark.support.intervals import merge_spans
from poremark.support.programs import run_program
from poremark.truth.limits import GIVE_A_REFERENCE, LARGEST_GENOME
from poremark.truth.overlaps import ENOUGH_DEPTH, DepthSample, Overlapper, sample_depth
from poremark.truth.read_file import Numbers, ReadFile, write_numbered

log = logging.getLogger(__name__)

_LAYOUT_DEPTH = 40
_LEAST_DEEP_SHARE = 1 / 3
_MOST_ROUNDS = 8
_LEAST_OVERLAP, _USUAL_OVERLAP = 300, 2_000
# Overlaps are shortened by this at both ends before they are counted, so that none spans a chimera's junction.
_JUNCTION_MARGIN = 50
_SEED_DEPTH = 5
_REDUNDANT = 0.6
_END_PROBE, _END_SLACK, _SAME_SEQUENCE = 1_000, 100, 0.3


class Layout(NamedTuple):
    """The contigs, longest first, and the reads that they were laid out from."""

    contigs: list[str]
    reads: Numbers


def lay_out(reads: ReadFile, overlapper: Overlapper, label: str) -> Layout:
    """In rounds, each on the reads that no contig holds yet. Small plasmids and thin replicons come later."""
    contigs: list[str] = []
    used: list[Numbers] = []
    left = np.flatnonzero(reads.lengths >= _LEAST_OVERLAP)
    if not len(left):
        raise InputError(f"{label}: no read has the {_LEAST_OVERLAP} bases that assembly needs; {GIVE_A_REFERENCE}")
    for _ in range(_MOST_ROUNDS):
        depth = sample_depth(reads, left, overlapper)
        if not contigs:
            _require_assemblable(depth, label)
        if not depth.deep_share:
            break
        # Reads of other things are as long as the sample's, and would take their place in the subset.
        chosen = _longest(reads, left, round(_LAYOUT_DEPTH * depth.deep_genome_bases / depth.deep_share))
        suited = replace(overlapper, words=depth.words)
        if not (new := _new_contigs(reads, chosen, contigs, suited)):
            break
        contigs, used = contigs + new, [*used, chosen]
        queries = reads.write(left, overlapper.folder / "queries.fasta")
        left = left[2 * _bases_on(new, queries, suited).reindex(left, fill_value=0).to_numpy() < reads.lengths[left]]
        if len(left) < ENOUGH_DEPTH:
            break
    if not contigs:
        raise InputError(f"{label}: its reads are deep enough, but could not be assembled; {GIVE_A_REFERENCE}")
    return Layout(sorted(contigs, key=len, reverse=True), np.unique(np.concatenate(used)))


def _require_assemblable(depth: DepthSample, label: str) -> None:
    if depth.deep_share < _LEAST_DEEP_SHARE:
        raise InputError(
            f"{label}: too little depth to assemble a truth. Its {depth.bases:,} bases overlap at about "
            f"{np.median(depth.depths):.0f}x, and it takes {ENOUGH_DEPTH}x; the genome may be large, or the sample a "
            f"mixture. Give more reads (see --max_bases), or {GIVE_A_REFERENCE}"
        )
    if depth.deep_genome_bases > LARGEST_GENOME:
        raise InputError(
            f"{label}: the reads hold about {depth.deep_genome_bases / 1e6:,.0f} Mb, and poremark assembles "
            f"at most {LARGEST_GENOME / 1e6:.0f} Mb; {GIVE_A_REFERENCE}"
        )
    log.info(f"The reads cover about {depth.deep_genome_bases:,} bases, at {np.median(depth.depths):.0f}x.")


def _longest(reads: ReadFile, numbers: Numbers, bases: int) -> Numbers:
    ordered = numbers[np.argsort(-reads.lengths[numbers], kind="stable")]
    return np.sort(ordered[: np.searchsorted(np.cumsum(reads.lengths[ordered]), bases) + 1])


def _new_contigs(reads: ReadFile, chosen: Numbers, known: list[str], overlapper: Overlapper) -> list[str]:
    """From miniasm, and from single reads too if it finds nothing new that is longer than they are."""
    fasta = reads.write(chosen, overlapper.folder / "layout.fasta")
    overlapper.run(fasta, fasta, "-x", "ava-ont")
    least_overlap = int(np.clip(n50(reads.lengths[chosen]) // 3, _LEAST_OVERLAP, _USUAL_OVERLAP))
    graph = run_program(["miniasm", "-s", least_overlap, "-f", fasta, overlapper.paf])
    unitigs = [line.split("\t")[2] for line in graph.splitlines() if line.startswith("S\t")]
    overlaps = overlapper.table()
    new = _unknown(unitigs, known, overlapper)
    if new and len(new[0]) > reads.lengths[chosen].max():
        return new
    return _unknown([*new, *_seeds(reads, overlaps)], known, overlapper)


def _unknown(contigs: list[str], known: list[str], overlapper: Overlapper) -> list[str]:
    """One lap of each contig, unless known contigs or longer ones already hold most of it."""
    contigs = known + sorted(map(one_lap, contigs), key=len, reverse=True)
    if len(contigs) == len(known):
        return []
    fasta = write_numbered(enumerate(contigs), overlapper.folder / "contigs.fasta")
    overlapper.run(fasta, fasta, "-x", "ava-ont", "-f1000")
    overlaps, kept = _both_ways(overlapper.table()), list(range(len(known)))
    for number in range(len(known), len(contigs)):
        found = overlaps[(overlaps["target"] == number) & overlaps["query"].isin(kept)]
        held = merge_spans(zip(found["target_start"], found["target_end"], strict=True))
        kept += [number] * int(sum(end - start for start, end in held) < _REDUNDANT * len(contigs[number]))
    return [contigs[number] for number in kept[len(known) :]]


def _both_ways(overlaps: pd.DataFrame) -> pd.DataFrame:
    """minimap2 lists each pair once."""
    mirrored = overlaps.set_axis([*overlaps.columns[3:], *overlaps.columns[:3]], axis="columns")
    return pd.concat([overlaps, mirrored]).query("query != target")


def _bases_on(contigs: list[str], queries: Path, overlapper: Overlapper) -> pd.Series:
    """How many bases of each query lie on the contigs."""
    targets = write_numbered(enumerate(contigs), overlapper.folder / "contigs.fasta")
    overlapper.run(targets, queries, "-x", "map-ont", "--secondary=no")
    found = overlapper.table()
    return (found["query_end"] - found["query_start"]).groupby(found["query"]).sum()


def _seeds(reads: ReadFile, overlaps: pd.DataFrame) -> Iterator[str]:
    """One read for each group that overlaps, cut to what the others confirm.

    miniasm discards a read that lies within another, so it loses molecules that reads span whole, such as amplicons and
    small plasmids. The consensus closes such a seed into a circle if reads run from its end on to its start.
    """
    both = _both_ways(overlaps)
    both = both.assign(bases=both["target_end"] - both["target_start"])
    on_read = both.groupby("target")
    taken: set[int] = set()
    # Each other read counts once, or a read that folds back on itself would come first.
    support = both.groupby(["target", "query"])["bases"].max().groupby("target").sum()
    for number in support.sort_values(ascending=False, kind="stable").index:
        if number in taken:
            continue
        found = on_read.get_group(number)
        others = set(found["query"]) - taken
        start, end = _confirmed_stretch(found[found["query"].isin(others)], reads.lengths[number])
        if len(others) + 1 >= ENOUGH_DEPTH and end - start >= _LEAST_OVERLAP:
            taken |= others | {number}
            yield next(reads.sequences([number]))[1][start:end]


def _confirmed_stretch(overlaps: pd.DataFrame, length: int) -> tuple[int, int]:
    depth = np.zeros(length, np.int64)
    for start, end in zip(overlaps["target_start"], overlaps["target_end"], strict=True):
        depth[start + _JUNCTION_MARGIN : max(0, end - _JUNCTION_MARGIN)] += 1
    deep = merge_spans((position, position + 1) for position in np.flatnonzero(depth >= _SEED_DEPTH).tolist())
    start, end = max(deep, key=lambda span: span[1] - span[0], default=(_JUNCTION_MARGIN, 0))
    return start - _JUNCTION_MARGIN, end + _JUNCTION_MARGIN


def one_lap(contig: str) -> str:
    """A contig whose end repeats its start has gone round a circle more than once. This keeps the first lap."""
    size = min(_END_PROBE, len(contig) // 3)
    again = (hit for hit in align_pair(contig[:size], contig[size:]) if not hit.reverse)
    for lap in sorted(size + hit.start - hit.query_start for hit in again):
        repeated = min(size, len(contig) - lap)
        slack = min(_END_SLACK + (len(contig) - lap) // 20, lap // 3)
        earlier = contig[max(0, len(contig) - lap - repeated - slack) : len(contig) - lap + slack]
        if edlib.align(contig[-repeated:], earlier, mode="HW")["editDistance"] < _SAME_SEQUENCE * repeated:
            return contig[:lap]
    return contig
