"""`poremark-select`: deciding once, for all basecallers, which of a sample's reads are tested and which train."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from poremark.formats.bed import write_bed
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import table_writer, write_summary
from poremark.reads.holdout import choose_held_out
from poremark.reads.manifest import DROPPED, MANIFEST_COLUMNS, TEST, TRAIN, VALIDATION, is_validation_read
from poremark.reads.placements import NO_SPANS, Placements
from poremark.reads.sample_reads import called_reads, signal_reads
from poremark.reads.trained_models import Exposure, TrainedModel, find_trained_models
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.seeding import stable_hash
from poremark.support.spans import Spans

log = logging.getLogger(__name__)

# What can become of a read: its fate, and the rule that dropped it.
_OUTCOMES = (
    (DROPPED, "not placed on the genome"),
    (DROPPED, "seen by a trained model"),
    (DROPPED, "on sequence that a trained model saw"),
    (DROPPED, "no alignment"),
    (DROPPED, "alignment too short"),
    (DROPPED, "beyond the target depth"),
    (TEST, ""),
    (TRAIN, ""),
    (VALIDATION, ""),
)
_UNPLACED, _SEEN, _ON_SEEN_SEQUENCE, _UNALIGNED, _SHORT, _BEYOND_DEPTH, _TESTED, _TRAINED, _VALIDATING = _OUTCOMES
_NOTHING_UNSEEN = (
    "{model} cannot be tested on {sample}: every read that could be tested, or its sequence, was seen in training; "
    "test it on another species, or on the stretches that its training held out"
)


class _Read(NamedTuple):
    read_id: str
    longest_alignment: int
    outcome: tuple[str, str]


@dataclass(frozen=True)
class Selection:
    """The sample's reads are those of its signal's `indexes`, or without signal those in any of its `call_sets`.

    `placing_calls` are one basecaller's calls, which place the reads on the genome. No read is tested that a trained
    model among the `models` saw, or that lies on sequence which one saw. The names are those used in reports.
    """

    sample: str | None = None
    indexes: Sequence[Path] = ()
    call_sets: Sequence[Path] = ()
    placing_calls: Sequence[Path] = ()
    placed_by: str | None = None
    role: str = TEST
    min_aligned_length: int = 0
    target_depth: float = 0.0
    test_fraction: float = 0.2
    seed: int = 0
    threads: int = 1
    skip_damaged: bool = False
    models: Sequence[str] = ()
    model_names: Sequence[str] = ()
    call_set_names: Sequence[str] = ()

    @property
    def filters(self) -> bool:
        return bool(self.min_aligned_length or self.target_depth) and self.role != TRAIN


def select_reads(reference_path: Path, output: Path, options: Selection) -> None:
    """Writes `manifest.tsv`, and `tested.bed` with the stretches on which the sample is scored."""
    read_ids, chemistries = (
        signal_reads(options.indexes)
        if options.indexes
        else (called_reads(options.call_sets, options.skip_damaged), set())
    )
    trained = find_trained_models(options.models, options.model_names, options.call_sets, options.call_set_names)
    recorded = [model for model in trained if model.lineage.records and options.role != TRAIN]
    places_reads = options.filters or options.role == "both" or bool(recorded)
    with open_reference(reference_path, output) as reference, atomic_folder(output, "select") as folder:
        sample = options.sample or reference.name
        if not read_ids:
            raise InputError(f"{sample}: the sample has no reads; check its barcode and kit")
        tested = Regions((contig, 0, length) for contig, length in reference.lengths.items() if options.role == TEST)
        threshold = options.min_aligned_length if options.filters else None
        with scratch_beside(folder / "placements") as scratch:
            placements, held_out = Placements(reference, scratch), NO_SPANS
            if places_reads:
                placements.place(read_ids, _placing_calls(options), options.placed_by, options.seed, options.threads)
            exposure, untested = _keep_clear_of(recorded, placements, reference, options)
            if options.role == "both":
                held_out = choose_held_out(placements, options.test_fraction)
                tested = placements.regions(held_out)
            elif exposure.regions.bases:
                tested = placements.regions(placements.testable_stretches(exposure))
            needs_place = options.role == "both" or bool(exposure.regions.bases)
            judged = partial(_judged, read_ids, placements if places_reads else None, held_out, needs_place, options)
            reads = judged()
            if options.filters and options.target_depth:
                last_rank, threshold = _last_kept(reads, options.target_depth * tested.bases, options.seed)
                reads = _down_to(last_rank, judged(), options.seed)
            counts = _write_manifest(reads, folder / "manifest.tsv")
        funnel = ", ".join(f"{count:,} {rule or fate}" for (fate, rule), count in counts.items() if count)
        if options.role != TRAIN and not counts[TEST, ""]:
            raise InputError(f"{sample}: no read is left for testing, of {len(read_ids):,}: {funnel}")
        messages = {name: _NOTHING_UNSEEN.format(model=name, sample=sample) for name in untested}
        write_bed(tested, folder / "tested.bed")
        summary = {
            "sample": sample,
            "role": options.role,
            "reads": len(read_ids),
            "removed": {rule: count for (_, rule), count in counts.items() if rule and count},
            **{f"{fate}_reads": counts[fate, ""] for fate in (TEST, TRAIN, VALIDATION)},
            "selected_with": options.placed_by if places_reads else None,
            "trained_models": [model.summary(model.basecaller not in untested) for model in trained],
            "untested_models": messages,
            "min_aligned_length": threshold,
            "target_depth": options.target_depth or None,
            "tested_bases": tested.bases,
            "chemistry": "; ".join(sorted(chemistries)),
            "reference": reference.statistics(),
            "contig_lengths": reference.lengths,
        }
        write_summary(folder, "selection", summary)
    for message in messages.values():
        log.warning("%s.", message)
    log.info("%s: of %s reads, %s.", sample, f"{len(read_ids):,}", funnel)


def _placing_calls(options: Selection) -> Sequence[Path]:
    if not (options.placing_calls or options.call_sets):
        raise InputError("selecting or splitting reads needs one basecaller's calls; give them with --placing-calls")
    return options.placing_calls or options.call_sets[:1]


def _keep_clear_of(
    models: Sequence[TrainedModel], placements: Placements, reference: Reference, options: Selection
) -> tuple[Exposure, list[str]]:
    """Marks what the models saw, and gives it with the names of those that would leave nothing to test.

    Those are passed over, so that the other basecallers can still be compared. The basecaller that placed the reads,
    which is the parent in training, has the first claim.
    """
    exposure, untested = Exposure(), []
    for model in sorted(models, key=lambda model: model.basecaller != options.placed_by):
        wider = exposure | Exposure.of(model, reference, options.threads)
        placements.mark(wider)
        if any((block.testable & (block.longest >= options.min_aligned_length)).any() for block in placements):
            exposure = wider
        else:
            untested.append(model.basecaller)
            placements.mark(exposure)
    return exposure, untested


def _judged(
    read_ids: DiskStore, placements: Placements | None, held_out: Spans, needs_place: bool, options: Selection
) -> Iterator[_Read]:
    """By every rule but the target depth."""
    places: Iterable[tuple[int, ...]] = repeat((0, False, False, False), len(read_ids))
    if placements:
        columns = ((block.longest, block.within(held_out), block.seen, block.on_seen_sequence) for block in placements)
        places = (place for arrays in columns for place in zip(*(array.tolist() for array in arrays), strict=True))
    for read_id, (longest, inside, seen, on_seen_sequence) in zip(read_ids, places, strict=True):
        if needs_place and not longest:
            # Such a read could come from a stretch that is trained on, so it cannot be a test read.
            outcome = _UNPLACED
        elif options.role != TEST and not inside:
            outcome = _VALIDATING if is_validation_read(read_id, options.seed) else _TRAINED
        elif seen or on_seen_sequence:
            outcome = _SEEN if seen else _ON_SEEN_SEQUENCE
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
