"""What becomes of each of a sample's reads: its fate in the manifest, and the rule that dropped it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from poremark.formats.results import table_writer
from poremark.reads.manifest import CONSENSUS, DROPPED, MANIFEST_COLUMNS, TEST, TRAIN, VALIDATION
from poremark.reads.sample_reads import IndexedRead
from poremark.support.disk_store import DiskStore
from poremark.support.seeding import stable_hash


class Outcome(NamedTuple):
    fate: str
    rule: str = ""


# In the order in which the rules apply.
OUTCOMES = (
    UNPLACED := Outcome(DROPPED, "not placed on the genome"),
    SEEN := Outcome(DROPPED, "seen by a trained model"),
    ON_SEEN_SEQUENCE := Outcome(DROPPED, "on sequence that a trained model saw"),
    UNALIGNED := Outcome(DROPPED, "no alignment"),
    SHORT := Outcome(DROPPED, "alignment too short"),
    BEYOND_BUDGET := Outcome(DROPPED, "beyond the budget"),
    BEYOND_DEPTH := Outcome(DROPPED, "beyond the target depth"),
    TESTED := Outcome(TEST),
    IN_CONSENSUS_ONLY := Outcome(CONSENSUS),
    TRAINED := Outcome(TRAIN),
    VALIDATING := Outcome(VALIDATION),
)


class JudgedRead(NamedTuple):
    read_id: str
    longest_alignment: int
    drawn: IndexedRead
    outcome: Outcome


# Gives all the reads afresh each time, so that they need not be held in memory.
Judged = Callable[[], Iterator[JudgedRead]]


def within_budget(judged: Judged, outcomes: Collection[Outcome], bases: int) -> Judged:
    """Of the reads with those outcomes, keeps the first in the order of the draw, until they have that many bases."""

    def key(read: JudgedRead) -> str:
        return f"{read.drawn.rank:019d}"

    last_key, _ = _last_kept(judged, outcomes, key, lambda read: read.drawn.bases, bases)
    return _dropped_after(judged, outcomes, key, last_key, BEYOND_BUDGET)


def within_depth(judged: Judged, bases: float, seed: int) -> tuple[Judged, int]:
    """Wick's rule keeps the longest alignments until they add up to enough bases. Also gives the last one's length."""

    def key(read: JudgedRead) -> str:
        return f"{2**32 - read.longest_alignment:010d}{stable_hash(seed, read.read_id):019d}"

    last_key, length = _last_kept(judged, [TESTED], key, lambda read: read.longest_alignment, bases)
    return _dropped_after(judged, [TESTED], key, last_key, BEYOND_DEPTH), length


def _last_kept(
    judged: Judged,
    outcomes: Collection[Outcome],
    key: Callable[[JudgedRead], str],
    size: Callable[[JudgedRead], int],
    total: float,
) -> tuple[str, int]:
    """The key and size at which the reads, in the order of their keys, first add up to the total."""
    sizes: DiskStore[int] = DiskStore()
    for read in judged():
        if read.outcome in outcomes:
            sizes.extend(key(read), size(read))
    last = "", 0
    for last in sizes.items():
        total -= last[1]
        if total <= 0:
            break
    return last


def _dropped_after(
    judged: Judged, outcomes: Collection[Outcome], key: Callable[[JudgedRead], str], last_key: str, rule: Outcome
) -> Judged:
    return lambda: (
        read._replace(outcome=rule) if read.outcome in outcomes and key(read) > last_key else read for read in judged()
    )


def write_manifest(reads: Iterable[JudgedRead], path: Path) -> dict[Outcome, int]:
    """Gives the number of reads with each outcome."""
    counts = dict.fromkeys(OUTCOMES, 0)
    with table_writer(path, MANIFEST_COLUMNS) as write_row:
        for read in reads:
            write_row((read.read_id, *read.outcome))
            counts[read.outcome] += 1
    return counts
