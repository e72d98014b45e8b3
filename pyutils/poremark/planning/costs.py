"""The tasks, disk space and time that each stage of a run is expected to take.

The rates are for one core of an AMD EPYC (Zen 3), and are scaled to the processor at hand. `benchmarks/large_runs.py`
checks them against whole runs. Those for a GPU, for assembling and for other vendors' programs are assumptions.
"""

import math
import timeit
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from time import thread_time

import numpy as np

from poremark.planning.amounts import Amount
from poremark.planning.draws import Draws
from poremark.planning.input_sizes import InputSizes
from poremark.planning.jobs import Basecaller, Plan, Sample
from poremark.reads.draw.request import END_SAMPLES, SEARCH_MARGIN, START_SAMPLES
from poremark.training.names import SIZES

_SECONDS_PER_TASK, _BYTES_PER_TASK = 0.8, 15_000
# The speed of multiplying matrices at which `slowness` is 1.
_MULTIPLICATIONS_PER_SECOND = 20e9
# CPU seconds for a million signal samples, bases or reads.
_COPYING, _CONVERTING, _LISTING_READS, _READING_CALLS = 0.004, 0.04, 1.0, 0.03
_PLACING, _SCORING, _CHUNKING = 0.4, 0.5, 2.5
_CONSENSUS = {"none": 0.0, "windows": 1.6, "wick": 70.0}
_POLISHING = {"racon": 1.5, "medaka": 2.0, "nanopolish": 100.0}
_INDEXING, _ASSEMBLING, _SETTLING = 0.15, 300.0, 2.0
# CPU seconds for each basecaller, on a piece of the genome and on a few reads.
_DEPTH_CURVE, _SELF_CHECK = 6, 3
# Calling takes so many CPU seconds for a million signal samples, and so many more for each megabyte of the model.
_CALLING, _CALLING_PER_MEGABYTE = 0.7, 0.3
_TRAINING_OVER_CALLING = 6
_GPU_OVER_CORE = 100
_MEGABYTES_BY_NAME = {"starter": 0.85, "fast": 3.0, "sup": 315.0}
_USUAL_MEGABYTES = 26.0
# Bytes for each base.
_CALLS, _CALLS_WITH_MOVES, _CONSENSUS_PARTS, _INDEXES = 0.9, 1.45, 1.6, 11.0
# Bytes for each read in a list, for each scored basecaller, and for the page.
_LISTED_READ, _SCORES, _REPORT = 400, 200_000, 5_000_000


def slowness() -> float:
    """How many times as long this processor takes to run a network as the one that the rates are for."""
    # These are too small to be shared among threads.
    matrices = np.ones((16, 64, 64), np.float32)
    seconds = min(timeit.repeat(lambda: matrices @ matrices, timer=thread_time, number=20, repeat=10))
    return seconds / (20 * 16 * 64**3) * _MULTIPLICATIONS_PER_SECOND


@dataclass(frozen=True)
class Cost:
    """`published` bytes are copied from the work folder to `--outdir`.

    `cpu_seconds` leaves out the tasks' start-up, and the `network_seconds` in which a CPU runs a neural network.
    """

    stage: str
    tasks: int = 0
    cpu_seconds: float = 0.0
    network_seconds: float = 0.0
    gpu_seconds: float = 0.0
    scratch: float = 0.0
    published: float = 0.0

    def all_cpu_seconds(self, slowness: float) -> float:
        """Processors differ far more in running a network than in other work. A card keeps one core busy."""
        other = self.cpu_seconds + _SECONDS_PER_TASK * self.tasks
        return slowness * self.network_seconds + math.sqrt(slowness) * other + self.gpu_seconds

    @property
    def work_bytes(self) -> float:
        return self.scratch + self.published + _BYTES_PER_TASK * self.tasks


@dataclass(frozen=True)
class Costing:
    plan: Plan
    sizes: InputSizes
    draws: Draws
    amounts: Mapping[str, Amount]

    def __iter__(self) -> Iterator[Cost]:
        yield Cost("Checks and report", 4, 2, published=_REPORT)
        yield from self._references()
        yield from self._signal()
        checks = sum(job.check_args is not None for job in self.plan.basecallers) * bool(self.plan.sources)
        yield Cost("Checks and report", checks, network_seconds=checks * _SELF_CHECK)
        for sample in self.plan.samples:
            if sample.has_reads:
                yield from self._choosing(sample)
                yield from self._settling(sample)
            if sample.has_reads and sample.role != "train":
                yield from self._testing(sample)
        yield Cost("Consensus", len(self.plan.assemblies), 5 * len(self.plan.assemblies))
        yield from self._training()

    def _references(self) -> Iterator[Cost]:
        for truth in self.plan.truths:
            if not (truth.reference or truth.hifi or truth.illumina_1):
                continue
            given = self.sizes.genomes.get(truth.id)
            genome = given or 5e6
            seconds = (_INDEXING if given else _ASSEMBLING) * genome / 1e6
            yield Cost("References", 1 if given else 2, seconds, scratch=_INDEXES * genome)

    def _signal(self) -> Iterator[Cost]:
        for source in self.plan.sources:
            size, listing = self.sizes.signal[source.id], self.sizes.listings.signal[source.id]
            tasks = [task for task in self.draws.tasks if task.source == source.id]
            drawn = {one.barcode: self.amounts[one.id].drawn for one in self.plan.samples if one.source == source.id}
            share = min(1.0, sum(drawn.values()) / max(1, size.bases))
            read_bytes = sum(listing.sizes[file] for task in tasks for file in task.files)
            is_pod5 = listing.names[0].lower().endswith(".pod5")
            seconds = (_COPYING if is_pod5 else _CONVERTING) * share * size.samples + _LISTING_READS * size.reads
            copied = share * (size.pod5_bytes + _LISTED_READ * size.reads)
            yield Cost("Drawing", len(tasks), seconds / 1e6, scratch=copied + read_bytes * listing.remote)
            first = next((job for job in self.plan.basecallers if job.id == self.plan.first_basecaller), None)
            if first and tasks[0].by_read_ends:
                searched = min(1.0, SEARCH_MARGIN * share) * min(
                    size.samples, size.reads * (START_SAMPLES + END_SAMPLES)
                )
                yield Cost("Drawing", 3 * len(tasks), scratch=1.1 * searched * size.pod5_bytes / max(1, size.samples))
                yield self._calling(first, searched, 0, "Drawing")
            if first and source.called_first:
                rate = _CALLS_WITH_MOVES if self.plan.training else _CALLS
                calling = self._calling(first, share * size.samples, rate * share * size.bases)
                yield calling
                # The calls are divided by barcode, and again between testing and training.
                divided = bool(source.kit) and not tasks[0].by_read_ends
                copies = divided + bool(self.plan.training)
                yield Cost("Selecting", calling.tasks * divided, scratch=copies * calling.published)

    def _choosing(self, sample: Sample) -> Iterator[Cost]:
        amount, draw = self.amounts[sample.id], self.draws.samples[sample.id]
        sets = self.sizes.calls_of(sample, self.plan)
        if draw.calls:
            cut = sum(_CALLS * amount.drawn for found in sets if found.bases > amount.drawn)
            yield Cost("Drawing", 1, 2 * _READING_CALLS * sum(found.bases for found in sets) / 1e6, scratch=cut)
        if draw.regions:
            yield Cost("Drawing", 1, (2 * _READING_CALLS + _PLACING / 5) * sets[0].bases / 1e6)
        placing = _PLACING * amount.drawn / 1e6 * bool(sample.selecting.placed_by)
        yield Cost("Selecting", 1, placing, published=_LISTED_READ / 4 * amount.drawn_reads)

    def _settling(self, sample: Sample) -> Iterator[Cost]:
        plan, amount, settling = self.plan, self.amounts[sample.id], sample.settling
        given = sum(calls.sample == sample.id for calls in plan.calls)
        if settling.first:
            sets = given if settling.first == "calls" else 1
            yield Cost("References", 1, 1 + _SETTLING * sets * amount.drawn / 1e6)
        if settling.last:
            others = given + len(plan.basecallers) + len(plan.groups) - 1
            yield Cost("References", 1, 1 + _SETTLING * (amount.drawn + others * amount.tested) / 1e6)

    def _testing(self, sample: Sample) -> Iterator[Cost]:
        plan, amount, settings = self.plan, self.amounts[sample.id], self.plan.settings
        called_first = any(source.called_first for source in plan.sources if source.id == sample.source)
        parents = [job for job in plan.basecallers if job.id == plan.first_basecaller]
        callers = [*plan.basecallers, *parents * len(plan.groups)] if sample.source else []
        kept = callers.index(parents[0]) if called_first and parents else None
        for job in (job for number, job in enumerate(callers) if number != kept):
            yield self._calling(job, amount.tested * self._samples_per_base(sample), _CALLS * amount.tested)
        sets = len(callers) + sum(calls.sample == sample.id for calls in plan.calls)
        yield Cost("Scoring reads", sets, sets * (1 + _SCORING * amount.tested / 1e6), published=sets * _SCORES)
        if settings["consensus"] == "none":
            return
        parts = math.ceil(amount.genome / (1e6 * settings["consensus_part_size"]))
        steps = settings["wick_repeats"] + 2 if settings["consensus"] == "wick" else parts + 3
        tasks = steps + bool(settings["depth_replicates"]) + 2 * len(settings["polish"])
        rate = _CONSENSUS[settings["consensus"]] + settings["polish_rounds"] * sum(
            map(_POLISHING.__getitem__, settings["polish"])
        )
        yield Cost(
            "Consensus",
            sets * tasks,
            sets * (1 + _DEPTH_CURVE * bool(settings["depth_replicates"]) + rate * amount.in_consensus / 1e6),
            scratch=sets * _CONSENSUS_PARTS * amount.in_consensus,
            published=sets * (2 + len(settings["polish"])) * amount.genome,
        )

    def _training(self) -> Iterator[Cost]:
        plan, settings = self.plan, self.plan.settings
        parent = next((job for job in plan.basecallers if job.id == plan.first_basecaller), None)
        if not parent or not plan.groups:
            return
        yield Cost("Training", 1 + len({sample.truth for sample in plan.samples if sample.role != "test"}))
        size = settings["train_size"]
        megabytes = 160e-6 * SIZES[size][0] ** 2 if size else self._megabytes(parent)
        for group in plan.groups:
            members = [sample for sample in plan.samples if sample.id in group.samples]
            signal = [self.amounts[sample.id].trained * self._samples_per_base(sample) for sample in members]
            # Some of the signal is trimmed away, or gives no good label.
            in_chunks = 0.8 * sum(signal) / (1 - settings["chunk_overlap"])
            labelling = _CHUNKING * sum(self.amounts[sample.id].trained for sample in members) / 1e6
            wanted, least = (150_000, 5) if size else (30_000, 2)
            epochs = settings["train_epochs"] or min(
                max(wanted * settings["chunk_size"] / max(1, in_chunks), least), 40
            )
            seconds = _TRAINING_OVER_CALLING * _calling_seconds(megabytes, epochs * in_chunks)
            fitting = Cost("Training", 1, 5, seconds, scratch=5e6 * megabytes, published=3e6 * megabytes)
            # Which references the reads will refute, and which round will gain nothing, cannot be known yet.
            for later_round in range(settings["train_rounds"]):
                for sample, samples in zip(members, signal, strict=True) if later_round else ():
                    yield self._calling(parent, samples, _CALLS * self.amounts[sample.id].trained, "Training")
                    yield Cost("Training", 1, 1 + 2 * _SETTLING * self.amounts[sample.id].trained / 1e6)
                yield Cost("Training", sum(map(self._batches, signal)), labelling, scratch=2.3 * in_chunks)
                yield self._on_device(fitting, settings["gpu"])

    def _calling(self, job: Basecaller, samples: float, call_bytes: float, stage: str = "Basecalling") -> Cost:
        batches, tool = self._batches(samples), job.external
        seconds = _calling_seconds(self._megabytes(job), samples)
        cost = Cost(
            stage,
            batches * (1 if not tool else 2 if tool.signal == "pod5" else 3),
            cpu_seconds=batches,
            network_seconds=seconds,
            scratch=call_bytes + samples * (tool.signal != "pod5") if tool else 0,
            published=call_bytes,
        )
        return self._on_device(cost, self.plan.settings["gpu"] and (not tool or tool.gpu))

    def _on_device(self, cost: Cost, on_gpu: bool) -> Cost:
        gpu_seconds = cost.network_seconds / _GPU_OVER_CORE + 20 * cost.tasks
        return replace(cost, network_seconds=0, gpu_seconds=gpu_seconds) if on_gpu else cost

    def _batches(self, samples: float) -> int:
        return math.ceil(samples / (1e6 * self.plan.settings["shard_size"]))

    def _samples_per_base(self, sample: Sample) -> float:
        size = self.sizes.signal[sample.source or ""]
        return size.samples / max(1, size.bases)

    def _megabytes(self, job: Basecaller) -> float:
        """Of the model's weights, or else of the kind of model that it is named after."""
        if (listing := self.sizes.listings.models.get(job.id)) and sum(listing.sizes) > 100_000:
            return sum(listing.sizes) / 1e6
        return next((size for name, size in _MEGABYTES_BY_NAME.items() if name in job.model), _USUAL_MEGABYTES)


def _calling_seconds(megabytes: float, samples: float) -> float:
    return (_CALLING + _CALLING_PER_MEGABYTE * megabytes) * samples / 1e6
