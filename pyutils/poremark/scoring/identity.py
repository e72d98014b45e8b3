"""The identity of a read, as Wick et al. and as pomoxis (Ferguson et al.) define it."""

import marshal
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from operator import add, attrgetter

from poremark.alignment.cigar import Hit
from poremark.formats.calls import Call
from poremark.support.intervals import gaps_between
from poremark.support.quality import ERROR_RATE, bases_in_mean, phred

# Adapters, barcodes and primers, at both ends of a record together.
_ADDED_BASES = 200
_TELLING_ALIGNMENT = 3_000
_NEAR_CONTIG_END = 50


@dataclass(slots=True)
class ReadTally:
    """Sums over a read's records, so that the parts of a split read join by addition. No record at all scores 0."""

    records: int = 0
    length: int = 0
    covered: int = 0
    covered_identity: float = 0.0
    query_span: int = 0
    reference_span: int = 0
    paired_bases: int = 0
    substitutions: int = 0
    gap_bases: int = 0
    rated_bases: int = 0
    expected_errors: float = 0.0
    overhang: int = 0
    delivered_bases: int = 0

    @classmethod
    def of(cls, call: Call, hits: list[Hit]) -> "ReadTally":
        tally = cls(records=1, length=len(call.sequence))
        claimed: list[tuple[int, int]] = []
        # Each base takes the best identity among the alignments that cover it, secondary ones included.
        for hit in sorted(hits, key=lambda hit: -hit.identity):
            claimed.append((hit.query_start, hit.query_end))
            covered = tally.length - sum(end - start for start, end in gaps_between(claimed, tally.length))
            tally.covered_identity += hit.identity * (covered - tally.covered)
            tally.covered = covered
            tally.query_span += hit.query_end - hit.query_start
            tally.reference_span += hit.end - hit.start
        if hits:
            primary = hits[0]
            tally.paired_bases, tally.gap_bases = primary.paired_and_gap_bases()
            tally.substitutions = primary.edits - tally.gap_bases
        if call.qualities is not None:
            rated = bases_in_mean(call.qualities)
            tally.rated_bases, tally.expected_errors = len(rated), float(ERROR_RATE.take(rated).sum())
        return tally

    def pack(self) -> bytes:
        return marshal.dumps(_all_fields(self))

    @classmethod
    def unpack(cls, packed: bytes) -> "ReadTally":
        return cls(*marshal.loads(packed))

    def __add__(self, other: "ReadTally") -> "ReadTally":
        return ReadTally(*map(add, _all_fields(self), _all_fields(other)))

    @property
    def status(self) -> str:
        if not self.length:
            return "empty" if self.records else "missing"
        return "aligned" if 2 * self.covered >= self.length else "unaligned"

    @property
    def on_target(self) -> bool:
        """Whether the read is from the reference, and does not just share a short stretch with it."""
        alignable = self.length - self.overhang - _ADDED_BASES * self.records
        return self.covered >= min(max(1, alignable / 2), _TELLING_ALIGNMENT)

    @property
    def identity(self) -> float:
        """Wick's: the mean over covered bases, or 0 if more than half of the read is uncovered."""
        return self.covered_identity / self.covered if self.status == "aligned" else 0.0

    @property
    def relative_length(self) -> float:
        return self.query_span / self.reference_span if self.status == "aligned" else math.nan

    @property
    def aligned_fraction(self) -> float:
        return self.covered / self.length if self.length else 0.0

    @property
    def acc(self) -> float:
        """pomoxis's `acc`: matches over all columns of the primary alignment."""
        columns = self.paired_bases + self.gap_bases
        return (self.paired_bases - self.substitutions) / columns if columns else math.nan

    @property
    def iden(self) -> float:
        """pomoxis's `iden`, which ignores insertions and deletions."""
        return 1 - self.substitutions / self.paired_bases if self.paired_bases else math.nan

    @property
    def mean_quality(self) -> float:
        return phred(self.expected_errors / self.rated_bases) if self.rated_bases else math.nan


def overhang(length: int, hits: list[Hit], contig_lengths: Mapping[str, int]) -> int:
    """The bases at a read's two ends that run off the end of a contig, and so cannot align."""

    def at_contig_end(hit: Hit, rightwards: bool) -> bool:
        return (contig_lengths[hit.contig] - hit.end if rightwards else hit.start) <= _NEAR_CONTIG_END

    if not hits:
        return 0
    first, last = min(hits, key=attrgetter("query_start")), max(hits, key=attrgetter("query_end"))
    before = first.query_start * at_contig_end(first, first.reverse)
    return before + (length - last.query_end) * at_contig_end(last, not last.reverse)


_all_fields = attrgetter(*(field.name for field in fields(ReadTally)))
