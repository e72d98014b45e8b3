"""Which reads a sample has, from the indexes of its signal or from calls made elsewhere."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from poremark.formats.calls import read_calls
from poremark.formats.results import table_rows
from poremark.formats.split_reads import parts_among
from poremark.reads.chosen_calls import MIN_SHARED_READS
from poremark.support.disk_store import DiskStore, SeenReads
from poremark.support.errors import InputError
from poremark.support.progress import track

log = logging.getLogger(__name__)


def signal_reads(indexes: Sequence[Path]) -> tuple[DiskStore, set[str]]:
    """The reads and their chemistries. Each shard was checked alone; this checks them against each other."""
    seen = SeenReads()
    chemistries: dict[str, str] = {}
    for row in track((row for index in indexes for row in table_rows(index)), "Listing reads", "reads"):
        seen.add(row["read_id"], row["file"])
        chemistries.setdefault(row["chemistry"], row["file"])
    # A run whose files do not name the pore agrees with one whose files do.
    parts = [set(chemistry.split(", ")) for chemistry in chemistries]
    if any(not (first <= second or second <= first) for first in parts for second in parts):
        found = "; ".join(f"{chemistry} in {file}" for chemistry, file in chemistries.items())
        raise InputError(f"the sample mixes chemistries ({found}); make each a sample of its own")
    return seen.reads, set(chemistries)


def called_reads(call_sets: Sequence[Path], skip_damaged: bool = False) -> DiskStore:
    """The reads in any of the sets. One that one basecaller split and another left whole counts once."""
    # For each read, a character for each of its calls: the number of that call's set.
    reads: DiskStore[str] = DiskStore()
    for number, path in enumerate(call_sets):
        try:
            for call in track(read_calls([path]), "Listing reads", "reads"):
                if not call.is_duplex:
                    reads.extend(call.read_id, chr(number))
        except InputError as error:
            if not skip_damaged or len(call_sets) == 1:
                raise
            log.warning("Going on without a set of calls: %s", error)
            return called_reads([*call_sets[:number], *call_sets[number + 1 :]], skip_damaged)
    _require_same_reads(call_sets, Counter(frozenset(map(ord, sets)) for _, sets in reads.items()))
    parts = DiskStore(
        (part, read_id)
        for read_id, sets in reads.items()
        if len(set(sets)) < len(call_sets)
        for part in parts_among(reads, read_id)
    )
    return DiskStore(read for read in reads.items() if read[0] not in parts) if parts else reads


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
