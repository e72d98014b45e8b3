"""Which reads a sample has, from the indexes of its drawn reads or from calls made elsewhere."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from poremark.formats.calls import read_calls
from poremark.formats.results import table_rows
from poremark.formats.split_reads import parts_among
from poremark.reads.chosen_calls import MIN_SHARED_READS
from poremark.reads.index import CONSENSUS_ONLY
from poremark.support.disk_store import DiskStore, SeenReads
from poremark.support.errors import InputError
from poremark.support.progress import track

log = logging.getLogger(__name__)


class IndexedRead(NamedTuple):
    rank: int = 0
    bases: int = 0
    for_consensus_only: bool = False


class IndexedReads:
    """The reads that were drawn for a sample, from the indexes of its shards.

    Each shard was checked alone. This checks them against each other, and counts a read's copies once.
    """

    def __init__(self, indexes: Sequence[Path]) -> None:
        self.reads: DiskStore[str] = DiskStore()
        self.bases = 0
        seen = SeenReads()
        chemistries: dict[str, str] = {}
        for row in track((row for index in indexes for row in table_rows(index)), "Listing reads", "reads"):
            if seen.is_new(row["read_id"], row["file"], zlib.crc32(f"{row['samples']} {row['channel']}".encode())):
                self.reads.add(row["read_id"], f"{row['rank']} {row['bases']} {row['drawn_for']}")
                self.bases += int(row["bases"])
            chemistries.setdefault(row["chemistry"], row["file"])
        # A run whose files do not name the pore agrees with one whose files do.
        parts = [set(chemistry.split(", ")) for chemistry in chemistries]
        if any(not (first <= second or second <= first) for first in parts for second in parts):
            found = "; ".join(f"{chemistry} in {file}" for chemistry, file in chemistries.items())
            raise InputError(f"the sample mixes chemistries ({found}); make each a sample of its own")
        self.chemistries = set(chemistries)

    def __iter__(self) -> Iterator[IndexedRead]:
        """In the order of `reads`."""
        for _, text in self.reads.items():
            rank, bases, purpose = text.split()
            yield IndexedRead(int(rank), int(bases), purpose == CONSENSUS_ONLY)


@dataclass(frozen=True)
class CalledReads:
    """The reads in any of the readable `call_sets`. One that one basecaller split and another left whole counts once.

    `reads` has `SET:LENGTH ` for each call of a read, `parents` the read of each part of a split read, and `pairs` the
    first strand of each duplex pair by the second.
    """

    call_sets: Sequence[Path]
    reads: DiskStore[str]
    parents: DiskStore[str]
    pairs: DiskStore[str]

    @classmethod
    def of(cls, call_sets: Sequence[Path], skip_damaged: bool = False) -> Self:
        reads, parents, pairs = DiskStore[str](), DiskStore[str](), DiskStore[str]()
        for number, path in enumerate(call_sets):
            try:
                for call in track(read_calls([path]), "Listing reads", "reads"):
                    if call.is_duplex:
                        pairs.add(call.strands[-1], call.strands[0])
                        continue
                    reads.extend(call.read_id, f"{number}:{len(call.sequence)} ")
                    if call.name != call.read_id:
                        parents.add(call.name, call.read_id)
            except InputError as error:
                if not skip_damaged or len(call_sets) == 1:
                    raise
                log.warning("Going on without a set of calls: %s", error)
                return cls.of([*call_sets[:number], *call_sets[number + 1 :]], skip_damaged)
        _require_same_reads(call_sets, Counter(frozenset(_bases_by_set(calls)) for _, calls in reads.items()))
        unnamed = DiskStore(
            (part, read_id)
            for read_id, calls in reads.items()
            if len(_bases_by_set(calls)) < len(call_sets)
            for part in parts_among(reads, read_id)
        )
        for part, read_id in unnamed.items():
            parents.add(part, read_id)
        whole = DiskStore(read for read in reads.items() if read[0] not in unnamed) if unnamed else reads
        pairs = DiskStore(
            (parents.get(second) or second, parents.get(first) or first) for second, first in pairs.items()
        )
        return cls(call_sets, whole, parents, pairs)

    def lengths(self) -> Iterator[tuple[str, int]]:
        """Each read, with the most bases that any basecaller made of it."""
        return ((read_id, max(_bases_by_set(calls).values())) for read_id, calls in self.reads.items())

    def first_strand(self, read_id: str) -> str:
        return self.pairs.get(read_id) or read_id


def _bases_by_set(calls: str) -> dict[int, int]:
    bases: dict[int, int] = {}
    for call in calls.split():
        number, length = map(int, call.split(":"))
        bases[number] = bases.get(number, 0) + length
    return bases


def _require_same_reads(call_sets: Sequence[Path], reads_by_sets: Counter[frozenset[int]]) -> None:
    def reads_in(*numbers: int) -> int:
        return sum(count for sets, count in reads_by_sets.items() if sets.issuperset(numbers))

    largest = max(range(len(call_sets)), key=reads_in, default=0)
    for number, path in enumerate(call_sets):
        if reads_in(number, largest) < MIN_SHARED_READS * reads_in(number):
            raise InputError(
                f"{path}: its reads are not those of {call_sets[largest]}; "
                "calls of different reads belong to different samples"
            )
