"""`poremark-select`: deciding once, for all basecallers, which of a sample's reads are tested and which train."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path

from poremark.formats.bed import read_bed, write_bed
from poremark.formats.draw_record import DrawRecord
from poremark.formats.read_lists import listed_reads
from poremark.formats.read_names import pod5_read_id
from poremark.formats.reference import Reference, open_reference
from poremark.formats.results import write_summary, write_table
from poremark.reads import outcomes
from poremark.reads.budget import ALL, bases_to_test
from poremark.reads.holdout import choose_held_out
from poremark.reads.manifest import MANIFEST_COLUMNS, TEST, TRAIN, VALIDATION, is_validation_read
from poremark.reads.outcomes import Judged, JudgedRead, within_budget, within_depth, write_manifest
from poremark.reads.placements import NO_SPANS, Placements
from poremark.reads.sample_reads import CalledReads, IndexedRead, IndexedReads
from poremark.reads.trained_models import Exposure, TrainedModel, find_trained_models
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.intervals import Regions
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.spans import Spans

log = logging.getLogger(__name__)

_NOTHING_UNSEEN = (
    "{model} cannot be tested on {sample}: every read that could be tested, or its sequence, was seen in training; "
    "test it on another species, or on the stretches that its training held out"
)


@dataclass(frozen=True)
class Selection:
    """The options of `poremark-select`.

    The sample's reads are those of its `indexes`, or without them those in any of its `call_sets`. `placing_calls` are
    one basecaller's calls, which place the reads on the genome. No read is tested that a trained model among the
    `models` saw, or that lies on sequence which one saw. The names are those used in reports. `draws` are the records
    of how the indexed reads were drawn, and `regions` is from `poremark-draw regions`.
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
    test_bases: int | str = ALL
    training_bases: int | None = None
    draws: Sequence[Path] = ()
    regions: Path | None = None
    # The `models` are not tested on this sample, so only those that made the `call_sets` count.
    only_makers: bool = False

    @property
    def filters(self) -> bool:
        return bool(self.min_aligned_length or self.target_depth) and self.role != TRAIN


def select_reads(reference_path: Path, output: Path, options: Selection) -> None:
    """Decide which of a sample's reads are tested, trained on or dropped.

    Writes `manifest.tsv`, and `tested.bed` with the stretches on which the sample is scored. Where only some regions
    were drawn deeply, `consensus_manifest.tsv` and `consensus.bed` stand in for a consensus.
    """
    indexed = IndexedReads(options.indexes) if options.indexes else None
    read_ids = indexed.reads if indexed else CalledReads.of(options.call_sets, options.skip_damaged).reads
    trained = find_trained_models(
        options.models, options.model_names, options.call_sets, options.call_set_names, options.only_makers
    )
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
            placed = placements if places_reads else None
            judged: Judged = partial(_judged, read_ids, indexed, placed, held_out, needs_place, options)
            judged = _within_budgets(judged, indexed, reference.bases, options)
            if options.filters and options.target_depth:
                judged, threshold = within_depth(judged, options.target_depth * tested.bases, options.seed)
            counts = write_manifest(judged(), folder / "manifest.tsv")
            deep = options.regions if counts[outcomes.IN_CONSENSUS_ONLY] else None
            region_bases = _write_consensus_files(judged, deep, tested, reference, folder) if deep else 0
        funnel = ", ".join(f"{count:,} {rule or fate}" for (fate, rule), count in counts.items() if count)
        if options.role != TRAIN and not counts[outcomes.TESTED]:
            raise InputError(f"{sample}: no read is left for testing, of {len(read_ids):,}: {funnel}")
        messages = {name: _NOTHING_UNSEEN.format(model=name, sample=sample) for name in untested}
        write_bed(tested, folder / "tested.bed")
        summary = {
            "sample": sample,
            "role": options.role,
            "reads": len(read_ids) - counts[outcomes.IN_CONSENSUS_ONLY],
            "drawn": _draw_record(indexed, counts[outcomes.IN_CONSENSUS_ONLY], region_bases, options),
            "removed": {rule: count for (_, rule), count in counts.items() if rule and count},
            **{f"{fate}_reads": counts[outcomes.Outcome(fate)] for fate in (TEST, TRAIN, VALIDATION)},
            "selected_with": options.placed_by if places_reads else None,
            "trained_models": [model.summary(model.basecaller not in untested) for model in trained],
            "untested_models": messages,
            "min_aligned_length": threshold,
            "target_depth": options.target_depth or None,
            "tested_bases": tested.bases,
            "chemistry": "; ".join(sorted(indexed.chemistries if indexed else ())),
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
    read_ids: DiskStore,
    indexed: IndexedReads | None,
    placements: Placements | None,
    held_out: Spans,
    needs_place: bool,
    options: Selection,
) -> Iterator[JudgedRead]:
    """By every rule but the budgets and the target depth."""
    places: Iterable[tuple[int, ...]] = repeat((0, False, False, False), len(read_ids))
    if placements:
        columns = ((block.longest, block.within(held_out), block.seen, block.on_seen_sequence) for block in placements)
        places = (place for arrays in columns for place in zip(*(array.tolist() for array in arrays), strict=True))
    draws = indexed or repeat(IndexedRead(), len(read_ids))
    for read_id, drawn, (longest, inside, seen, on_seen_sequence) in zip(read_ids, draws, places, strict=True):
        if drawn.for_consensus_only and not options.regions:
            # It was drawn for another sample of the same signal.
            outcome = outcomes.BEYOND_BUDGET
        elif needs_place and not longest:
            # Such a read could come from a stretch that is trained on, so it cannot be a test read.
            outcome = outcomes.UNPLACED
        elif options.role != TEST and not inside:
            outcome = outcomes.VALIDATING if is_validation_read(read_id, options.seed) else outcomes.TRAINED
        elif seen or on_seen_sequence:
            outcome = outcomes.SEEN if seen else outcomes.ON_SEEN_SEQUENCE
        elif options.filters and longest < max(1, options.min_aligned_length):
            outcome = outcomes.SHORT if longest else outcomes.UNALIGNED
        else:
            outcome = outcomes.IN_CONSENSUS_ONLY if drawn.for_consensus_only else outcomes.TESTED
        yield JudgedRead(read_id, longest, drawn, outcome)


def _within_budgets(judged: Judged, indexed: IndexedReads | None, genome: int, options: Selection) -> Judged:
    """The draw may have taken more, not yet knowing the genome's size, a read's barcode or what would be held out."""
    budgets = {
        (outcomes.TESTED,): bases_to_test(str(options.test_bases), genome),
        (outcomes.TRAINED, outcomes.VALIDATING): options.training_bases,
    }
    for kinds, bases in budgets.items():
        if indexed and bases and indexed.bases > bases:
            judged = within_budget(judged, kinds, int(bases))
    return judged


def _write_consensus_files(judged: Judged, drawn: Path, tested: Regions, reference: Reference, folder: Path) -> int:
    """Gives the bases of the regions that a consensus is scored on."""
    in_regions, usable = listed_reads([drawn / "reads.tsv"]), (outcomes.TESTED, outcomes.IN_CONSENSUS_ONLY)
    rows = (
        (read.read_id, *outcomes.TESTED)
        for read in judged()
        if read.outcome in usable and (read.drawn.for_consensus_only or pod5_read_id(read.read_id) in in_regions)
    )
    write_table(folder / "consensus_manifest.tsv", MANIFEST_COLUMNS, rows)
    # The regions were chosen on the given reference. A truth rebuilt from it can be a little shorter.
    deep = read_bed([drawn / "regions.bed"], dict.fromkeys(reference.lengths, sys.maxsize))
    scored = Regions((contig, *span) for contig, start, end in deep for span in tested.within(contig, start, end))
    write_bed(scored, folder / "consensus.bed")
    return scored.bases


def _draw_record(
    indexed: IndexedReads | None, region_reads: int, region_bases: int, options: Selection
) -> dict[str, object] | None:
    if not indexed or not options.draws:
        return None
    record = DrawRecord.total([DrawRecord.model_validate_json(path.read_text()) for path in options.draws])
    known: dict[str, object] = {"region_reads": region_reads, "region_bases": region_bases}
    if record.method == "all":
        # The draw may have counted other barcodes' reads too.
        known |= dict.fromkeys(("reads", "reads_available"), len(indexed.reads))
        known |= dict.fromkeys(("bases", "bases_available"), indexed.bases)
    return record.model_dump() | known
