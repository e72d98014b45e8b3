"""`poremark-select`: deciding once, for all basecallers, which of a sample's reads are tested and which train."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from poremark.disk_store import DiskStore
from poremark.errors import InputError
from poremark.formats.bed import write_bed
from poremark.formats.reference import open_reference
from poremark.formats.results import table_writer, write_summary
from poremark.intervals import Regions
from poremark.outputs import atomic_folder, scratch_beside
from poremark.reads.holdout import choose_held_out
from poremark.reads.manifest import DROPPED, MANIFEST_COLUMNS, TEST, TRAIN, VALIDATION, is_validation_read
from poremark.reads.placements import Placements, Spans, merged
from poremark.reads.sample_reads import called_reads, signal_reads
from poremark.seeding import stable_hash

log = logging.getLogger(__name__)

# What can become of a read: its fate, and the rule that dropped it.
_OUTCOMES = (
    (DROPPED, "not placed on the genome"),
    (DROPPED, "no alignment"),
    (DROPPED, "alignment too short"),
    (DROPPED, "beyond the target depth"),
    (TEST, ""),
    (TRAIN, ""),
    (VALIDATION, ""),
)
_UNPLACED, _UNALIGNED, _SHORT, _BEYOND_DEPTH, _TESTED, _TRAINED, _VALIDATING = _OUTCOMES


class _Read(NamedTuple):
    read_id: str
    longest_alignment: int
    outcome: tuple[str, str]


@dataclass(frozen=True)
class Selection:
    """The sample's reads are those of its signal's `indexes`, or without signal those in any of its `call_sets`.

    `survey` holds one basecaller's calls, which place the reads on the genome.
    """

    sample: str | None = None
    indexes: Sequence[Path] = ()
    call_sets: Sequence[Path] = ()
    survey: Sequence[Path] = ()
    surveyor: str | None = None
    role: str = TEST
    min_aligned_length: int = 0
    target_depth: float = 0.0
    test_fraction: float = 0.2
    seed: int = 0
    threads: int = 1
    skip_damaged: bool = False

    @property
    def filters(self) -> bool:
        return bool(self.min_aligned_length or self.target_depth) and self.role != TRAIN

    @property
    def places_reads(self) -> bool:
        return self.filters or self.role == "both"


def select_reads(reference_path: Path, output: Path, options: Selection) -> None:
    """Writes `manifest.tsv`, and `tested.bed` with the stretches on which the sample is scored."""
    read_ids, chemistries = (
        signal_reads(options.indexes)
        if options.indexes
        else (called_reads(options.call_sets, options.skip_damaged), set())
    )
    with open_reference(reference_path, output) as reference, atomic_folder(output, "select") as folder:
        sample = options.sample or reference.name
        if not read_ids:
            raise InputError(f"{sample}: the sample has no reads; check its barcode and kit")
        tested = Regions((contig, 0, length) for contig, length in reference.lengths.items() if options.role == TEST)
        threshold = options.min_aligned_length if options.filters else None
        with scratch_beside(folder / "placements") as scratch:
            placements, held_out = Placements(reference, scratch), merged([])
            if options.places_reads:
                if not options.survey:
                    raise InputError(
                        "selecting or splitting reads needs one basecaller's calls; give them with --survey"
                    )
                placements.place(read_ids, options.survey, options.surveyor, options.seed, options.threads)
            if options.role == "both":
                held_out = choose_held_out(placements, options.test_fraction)
                tested = placements.regions(held_out)
            reads = _judged(read_ids, placements, held_out, options)
            if options.filters and options.target_depth:
                last_rank, threshold = _last_kept(reads, options.target_depth * tested.bases, options.seed)
                reads = _down_to(last_rank, _judged(read_ids, placements, held_out, options), options.seed)
            counts = _write_manifest(reads, folder / "manifest.tsv")
        funnel = ", ".join(f"{count:,} {rule or fate}" for (fate, rule), count in counts.items() if count)
        if options.role != TRAIN and not counts[TEST, ""]:
            raise InputError(f"{sample}: no read is left for testing, of {len(read_ids):,}: {funnel}")
        write_bed(tested, folder / "tested.bed")
        summary = {
            "sample": sample,
            "role": options.role,
            "reads": len(read_ids),
            "removed": {rule: count for (_, rule), count in counts.items() if rule and count},
            **{f"{fate}_reads": counts[fate, ""] for fate in (TEST, TRAIN, VALIDATION)},
            "selected_with": options.surveyor if options.places_reads else None,
            "min_aligned_length": threshold,
            "target_depth": options.target_depth or None,
            "tested_bases": tested.bases,
            "chemistry": "; ".join(sorted(chemistries)),
            "reference": reference.statistics(),
            "contig_lengths": reference.lengths,
        }
        write_summary(folder, "selection", summary)
    log.info("%s: of %s reads, %s.", sample, f"{len(read_ids):,}", funnel)


def _judged(read_ids: DiskStore, placements: Placements, held_out: Spans, options: Selection) -> Iterator[_Read]:
    """By every rule but the target depth."""
    places: Iterable[tuple[int, bool]] = (
        place
        for block in placements
        for place in zip(block.longest.tolist(), block.within(held_out).tolist(), strict=True)
    )
    if not options.places_reads:
        places = repeat((0, False), len(read_ids))
    for read_id, (longest, inside) in zip(read_ids, places, strict=True):
        if options.role == "both" and not longest:
            # Such a read could come from a stretch that is trained on, so it cannot be a test read.
            outcome = _UNPLACED
        elif options.role != TEST and not inside:
            outcome = _VALIDATING if is_validation_read(read_id, options.seed) else _TRAINED
        elif options.filters and longest < max(1, options.min_aligned_length):
            outcome = _SHORT if longest else _UNALIGNED
        else:
            outcome = _TESTED
        yield _Read(read_id, longest, outcome)


def _rank(read: _Read, seed: int) -> str:
    """Sorts the longest alignment first, and equal ones at random."""
    return f"{2**32 - read.longest_alignment:010d}{stable_hash(seed, read.read_id):019d}"


def _last_kept(reads: Iterable[_Read], bases: float, seed: int) -> tuple[str, int]:
    """Wick's rule keeps the longest alignments until they add up to enough bases. The last one's rank and length."""
    ranked = DiskStore((_rank(read, seed), read.longest_alignment) for read in reads if read.outcome == _TESTED)
    last = "", 0
    for last in ranked.items():
        bases -= last[1]
        if bases <= 0:
            break
    return last


def _down_to(last_rank: str, reads: Iterable[_Read], seed: int) -> Iterator[_Read]:
    for read in reads:
        beyond = read.outcome == _TESTED and _rank(read, seed) > last_rank
        yield read._replace(outcome=_BEYOND_DEPTH) if beyond else read


def _write_manifest(reads: Iterable[_Read], path: Path) -> dict[tuple[str, str], int]:
    """Gives the number of reads with each outcome."""
    counts = dict.fromkeys(_OUTCOMES, 0)
    with table_writer(path, MANIFEST_COLUMNS) as write_row:
        for read in reads:
            write_row((read.read_id, *read.outcome))
            counts[read.outcome] += 1
    return counts
