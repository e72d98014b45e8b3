"""How much to draw of each sample, from which files, and in which tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from pydantic import BaseModel

from poremark.planning.input_sizes import InputSizes, Listing
from poremark.planning.jobs import Plan, Sample, Source
from poremark.planning.settings import command_line
from poremark.reads.budget import ALL, AUTO, bases_to_test, bases_to_train, parse_bases
from poremark.reads.draw.request import DrawRequest, Quota
from poremark.support.parallel import batches
from poremark.support.seeding import stable_fraction

# The longest signals are not all the longest alignments, so this many times a target depth is called.
_TARGET_DEPTH_MARGIN = 2.5
# Below this depth of the random draw, existing calls are used to cover some regions deeply.
_THIN_DEPTH = 20
# Where only some files are read, they hold this many times what is needed, and are at least this many.
_FILE_MARGIN, _LEAST_FILES = 3, 4
# FAST5 and SLOW5 are slow to list, so beyond this size they are treated like files that must be fetched.
_MOST_SLOW_BYTES = 1_000_000_000
_MOST_FETCHED_BYTES, _MOST_STAGED_FILES = 50_000_000_000, 20_000
# A run with up to this many times its barcodes' needs is called whole, and not first by the ends of its reads.
_CALLED_WHOLE = 1.5
_SHARDS_IN_A_PART = 10
_MOST_BASES_PER_BYTE = 4


class DrawTask(BaseModel):
    """`files` count along the source's listing. With `by_read_ends`, barcodes are first found in the ends of reads."""

    source: str
    files: list[int]
    request: DrawRequest
    by_read_ends: bool


class SampleDraw(BaseModel):
    """Options for `poremark-draw regions`, `poremark-draw calls` and `poremark-select`. None means no such task."""

    regions: str | None
    calls: str | None
    select: str


class Draws(BaseModel):
    """What Nextflow reads from `draws.json`. `batches` has the options of `poremark-route batches`."""

    tasks: list[DrawTask]
    samples: dict[str, SampleDraw]
    batches: str


@dataclass(frozen=True)
class Need:
    """One sample's, in bases; infinite for all. `drawn` serves both budgets, and only its `longest` need calling."""

    test: float
    training: float
    drawn: float
    longest: float = math.inf
    min_length: int = 0
    regions: bool = False

    @property
    def called(self) -> float:
        return min(self.drawn, self.longest)


def need_of(sample: Sample, plan: Plan, sizes: InputSizes) -> Need:
    settings, genome = plan.settings, sizes.genomes.get(sample.truth)
    asked = parse_bases(settings["max_bases"])
    test = bases_to_test(settings["max_bases"], genome)
    follows_test = asked == ALL and parse_bases(settings["max_training_bases"]) == AUTO
    training = math.inf if follows_test else bases_to_train(settings["max_training_bases"])
    longest = _TARGET_DEPTH_MARGIN * settings["target_depth"] * (genome or 0)
    if asked == AUTO:
        test = max(test, longest)
    if sample.role == "train":
        return Need(test, training, training)
    if sample.role == "both":
        # The held-out stretches get the depth of the whole draw, so `auto` needs no more for being split.
        held_out = settings["test_fraction"]
        return Need(test, training, max(test if asked == AUTO else test / held_out, training / (1 - held_out)))
    has_calls = any(calls.sample == sample.id for calls in plan.calls)
    is_thin = bool(genome and test < _THIN_DEPTH * genome) and not settings["target_depth"]
    return Need(
        test,
        training,
        test,
        longest if longest and sample.source and asked != ALL else math.inf,
        settings["min_aligned_length"],
        regions=is_thin and has_calls and settings["consensus"] != "none",
    )


def plan_draws(plan: Plan, sizes: InputSizes) -> Draws:
    needs = {sample.id: need_of(sample, plan, sizes) for sample in plan.samples}
    tasks = [task for source in plan.sources for task in _tasks_for(source, plan, needs, sizes)]
    samples = {sample.id: _sample_draw(sample, needs[sample.id], plan, sizes) for sample in plan.samples}
    return Draws(
        tasks=tasks,
        samples=samples,
        batches=command_line(batch_size=plan.settings["shard_size"], duplex=_calls_duplex(plan)),
    )


def _calls_duplex(plan: Plan) -> bool:
    return any(job.external and job.external.duplex for job in plan.basecallers)


def _finite(bases: float, share: float = 1.0) -> int | None:
    return math.ceil(bases * share) if math.isfinite(bases) else None


def _sample_draw(sample: Sample, need: Need, plan: Plan, sizes: InputSizes) -> SampleDraw:
    listings = [sizes.listings.calls[calls.reads] for calls in plan.calls if calls.sample == sample.id]
    most_bytes = max((sum(listing.sizes) for listing in listings), default=0)
    could_exceed = _MOST_BASES_PER_BYTE * most_bytes > need.called
    kit = any(source.kit for source in plan.sources if source.id == sample.source)
    drawing = command_line(budget=_finite(need.drawn), seed=plan.settings["seed"])
    # A genome that has yet to be assembled is drawn for as a large one. Selection knows its size, and tests less.
    size_unknown = not sizes.genomes.get(sample.truth) and not plan.settings["target_depth"]
    test = AUTO if size_unknown and parse_bases(plan.settings["max_bases"]) == AUTO else _finite(need.test)
    return SampleDraw(
        regions=drawing if need.regions and could_exceed and not kit else None,
        calls=f"{drawing} {command_line(min_length=need.min_length)}" if could_exceed else None,
        select=command_line(test_bases=test, training_bases=_finite(need.training)),
    )


def _tasks_for(source: Source, plan: Plan, all_needs: dict[str, Need], sizes: InputSizes) -> list[DrawTask]:
    listing, size = sizes.listings.signal[source.id], sizes.signal[source.id]
    samples = [sample for sample in plan.samples if sample.source == source.id]
    needs = {
        barcode: _serving_all([all_needs[sample.id] for sample in samples if sample.barcode == barcode])
        for barcode in dict.fromkeys(sample.barcode for sample in samples)
    }
    shard_samples = round(1e6 * plan.settings["shard_size"])
    # Shards that mix barcodes would all have to be fetched again for each barcode.
    too_mixed = listing.remote and len(needs) > 1 and size.samples > _SHARDS_IN_A_PART * shard_samples
    too_large = size.bases > _CALLED_WHOLE * sum(need.called for need in needs.values())
    by_read_ends = bool(source.kit) and (too_large or too_mixed)
    if source.kit and not by_read_ends:
        needs = {None: Need(math.inf, math.inf, math.inf)}
    chosen = _files_to_read(listing, needs, size.bases, plan.settings["seed"])
    parts = _parts(chosen, listing, any(math.isinf(need.drawn) for need in needs.values()), shard_samples)
    chosen_bytes = max(1, sum(listing.sizes[file] for file in chosen))
    files_stood_for = [0, *(round(count * len(listing.sizes) / len(chosen)) for count in accumulate(map(len, parts)))]
    has_duplex = any(found.may_have_duplex for sample in samples for found in sizes.calls_of(sample, plan))

    def request(number: int) -> DrawRequest:
        share = sum(listing.sizes[file] for file in parts[number]) / chosen_bytes
        return DrawRequest(
            name=f"shard_{number:04d}",
            run=source.id,
            quotas=tuple(_quota(barcode, need, share) for barcode, need in needs.items()),
            seed=plan.settings["seed"],
            shard_samples=shard_samples,
            by_channel=_calls_duplex(plan) or has_duplex,
            partial_table=by_read_ends,
            parts=len(parts),
            files_in_run=files_stood_for[number + 1] - files_stood_for[number],
            scale=max(1.0, sum(listing.sizes) / chosen_bytes),
        )

    return [
        DrawTask(source=source.id, files=files, request=request(number), by_read_ends=by_read_ends)
        for number, files in enumerate(parts)
    ]


def _serving_all(needs: Sequence[Need]) -> Need:
    """For samples that share their reads. Selection cuts each down to its own budgets."""
    return Need(
        max(need.test for need in needs),
        max(need.training for need in needs),
        max(need.drawn for need in needs),
        max(need.longest for need in needs),
        min(need.min_length for need in needs),
        any(need.regions for need in needs),
    )


def _quota(barcode: str | None, need: Need, share: float) -> Quota:
    bases, longest = _finite(need.drawn, share), _finite(need.longest, share)
    return Quota(barcode=barcode, bases=bases, min_length=need.min_length, longest_bases=longest)


def _files_to_read(listing: Listing, needs: dict[str | None, Need], bases: float, seed: int) -> list[int]:
    """All of them, unless they are costly to open and any few would do. Those are evenly spaced, so that the passed
    and failed folders and the early and late hours of a run keep their shares."""
    count, total = len(listing.sizes), sum(listing.sizes)
    is_slow = total > _MOST_SLOW_BYTES and not all(name.lower().endswith(".pod5") for name in listing.names)
    need = needs.get(None)
    if not (listing.remote or is_slow) or not need or need.regions or need.min_length or not bases:
        return list(range(count))
    share, offset = min(1.0, _FILE_MARGIN * need.drawn / bases), stable_fraction("files", seed)
    wanted = min(count, max(_LEAST_FILES, math.ceil(share * count)))
    while True:
        chosen = [int((number + offset) * count / wanted) for number in range(wanted)]
        if wanted == count or sum(listing.sizes[file] for file in chosen) >= share * total:
            return chosen
        wanted = min(count, math.ceil(1.1 * wanted))


def _parts(files: list[int], listing: Listing, takes_all: bool, shard_samples: int) -> list[list[int]]:
    """Each is one task's files. A draw is one task, unless that would stage too much; then each draws its share."""
    if takes_all:
        # A sample of signal takes about a byte, and a task stages at most a thousand files.
        limit = _SHARDS_IN_A_PART * shard_samples
        return list(batches(files, limit, lambda file: max(listing.sizes[file], limit // 1000)))
    fetched = sum(listing.sizes[file] for file in files) * listing.remote
    count = min(len(files), math.ceil(max(fetched / _MOST_FETCHED_BYTES, len(files) / _MOST_STAGED_FILES)))
    return [files[first::count] for first in range(count)]
