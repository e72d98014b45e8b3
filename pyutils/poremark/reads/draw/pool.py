"""The draw itself: every read has a rank, from a hash of its ID, and the lowest ranks are taken.

So the drawn reads do not depend on the order of the files, on threads or on shards, a larger budget draws the same
reads and more, and signal and calls of the same molecules rank alike.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.formats.draw_record import Method
from poremark.formats.read_tables import PackedIds, ReadTable
from poremark.reads.draw.request import LEAST_SHARE_OF_MIN_LENGTH, Quota
from poremark.support.seeding import stable_hash

HIGHEST_RANK = 2**63 - 1
# `number` is the read's place in the input. `forced` reads are wanted whatever their rank.
READ = np.dtype(
    [
        ("rank", np.int64),
        ("id", np.uint8, 16),
        ("bases", np.int64),
        ("samples", np.int64),
        ("number", np.int64),
        ("channel", np.int32),
        ("file", np.int32),
        ("chemistry", np.int32),
        ("forced", np.bool_),
    ]
)
Reads = NDArray[np.void]
_READS_BETWEEN_CUTS = 200_000


def ranks_of(ids: PackedIds, seed: int) -> NDArray[np.int64]:
    first, second = np.ascontiguousarray(ids).view(">u8").astype(np.uint64).T
    return _ranks(first ^ np.uint64(stable_hash("draw", seed)), second)


def channel_ranks(table: ReadTable, seed: int) -> NDArray[np.int64]:
    """One rank for all the reads of a channel in an hour, which parts few duplex pairs.

    Whole channels would part none, but a budget can be spent on a handful of them, and pores differ in accuracy.
    """
    run = np.uint64(stable_hash("draw", seed, table.run_id))
    return _ranks(table.channels.astype(np.uint64) ^ run, table.hours.astype(np.uint64))


def _ranks(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.int64]:
    return (_mixed(_mixed(first) + second) >> np.uint64(1)).astype(np.int64)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The last step of SplitMix64, in which each bit changes about half of the others."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


class Drawn(NamedTuple):
    """`reads` are distinct and in the order of the input, and those still marked `forced` are beyond the quota.

    `copies` are further entries with their IDs. Reads shorter than `min_length` were passed over.
    """

    reads: Reads
    copies: Reads
    method: Method
    reads_available: int
    bases_available: int
    min_length: int

    def figures(self, scale: float = 1.0) -> dict[str, Any]:
        """The fields of a `DrawRecord`, where the run has `scale` times as many reads as were offered."""
        own = self.reads[~self.reads["forced"]]
        return {
            "method": "random" if self.method == "all" and scale > 1 else self.method,
            "reads": len(own),
            "bases": int(own["bases"].sum()),
            "region_reads": len(self.reads) - len(own),
            "reads_available": round(self.reads_available * scale),
            "bases_available": round(self.bases_available * scale),
            "estimated": scale > 1,
            "min_length": self.min_length,
        }


class Pool:
    """Takes any number of reads, and holds little more than its quota of them."""

    def __init__(self, quota: Quota) -> None:
        self._quota = quota
        self._held: list[Reads] = [np.empty(0, READ)]
        self._since_cut = self._reads = self._bases = 0
        self._last_rank = HIGHEST_RANK

    def add(self, reads: Reads) -> None:
        self._reads += len(reads)
        self._bases += int(reads["bases"].sum())
        self._held.append(reads[(reads["rank"] <= self._last_rank) | reads["forced"]])
        self._since_cut += len(self._held[-1])
        if self._since_cut > max(_READS_BETWEEN_CUTS, len(self._held[0])):
            self._cut()

    def drawn(self) -> Drawn:
        held, is_first = self._cut()
        in_quota = held["rank"] <= self._last_rank
        # Copies were counted as they came. They are as common among the lowest ranks as in the whole run.
        distinct = (in_quota & is_first).sum() / max(1, in_quota.sum())
        distinct_bases = held["bases"][in_quota & is_first].sum() / max(1, held["bases"][in_quota].sum())
        # Even if the long reads of a large run do not fill the quota, its short ones are not worth calling.
        is_large = self._quota.bases and self._bases * distinct_bases > self._quota.bases
        min_length = round(LEAST_SHARE_OF_MIN_LENGTH * self._quota.min_length) if is_large else 0
        in_quota &= held["bases"] >= min_length
        method: Method = "all" if in_quota.sum() == self._reads else "random"
        if (limit := self._quota.longest_bases) and held["bases"][in_quota & is_first].sum() > limit:
            lengths = np.sort(held["bases"][in_quota & is_first])[::-1]
            in_quota &= held["bases"] >= lengths[np.searchsorted(np.cumsum(lengths), limit)]
            method = "longest"
        wanted = in_quota | held["forced"]
        held["forced"] &= ~in_quota
        reads = held[wanted & is_first]
        return Drawn(
            reads[np.argsort(reads["number"])],
            held[wanted & ~is_first],
            method,
            round(self._reads * distinct),
            round(self._bases * distinct_bases),
            min_length,
        )

    def _cut(self) -> tuple[Reads, NDArray[np.bool_]]:
        """Let go of the reads beyond the quota. Gives the others by rank, and which are the first with their IDs."""
        held = np.concatenate(self._held)
        halves = np.ascontiguousarray(held["id"]).view(np.uint64).T
        held = held[np.lexsort((held["number"], *halves, held["rank"]))]
        is_first = np.append(True, (held["id"][1:] != held["id"][:-1]).any(axis=1))[: len(held)]
        counted = is_first & (held["bases"] >= self._quota.min_length) & (held["rank"] <= self._last_rank)
        totals = np.cumsum(held["bases"] * counted)
        if self._quota.bases and len(held) and totals[-1] >= self._quota.bases:
            self._last_rank = int(held["rank"][np.searchsorted(totals, self._quota.bases)])
        kept = (held["rank"] <= self._last_rank) | held["forced"]
        self._held, self._since_cut = [held[kept]], 0
        return self._held[0], is_first[kept]
