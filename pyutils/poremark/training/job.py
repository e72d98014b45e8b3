"""What a training run is asked for, and all that is settled before its first step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from poremark.formats.chemistry import Chemistry
from poremark.formats.results import Summary
from poremark.model.download import locate_model
from poremark.model.lineage import Lineage
from poremark.model.model import Model, load_model
from poremark.support.errors import InputError
from poremark.training.ancestry import lineage_of_parent
from poremark.training.chunk_files import find_chunk_folders
from poremark.training.chunk_signal import ChunkSignal, chunk_signals
from poremark.training.dataset import ChunkSet, chunk_summaries, open_chunks
from poremark.training.funnel import describe_funnel, require_enough_chunks, total_funnel
from poremark.training.names import DEFAULT_SIZE, SIZES
from poremark.training.sizes import untrained_model

log = logging.getLogger(__name__)

# With so many, 99 runs in 100 have a read to validate on.
_FEWEST_READS = 45


@dataclass(frozen=True)
class TrainingOptions:
    """What is None is chosen for the model and the data; `size` trains from scratch, not from `parent`."""

    parent: str | None = None
    size: str | None = None
    scaled_for: str | None = None
    name: str = "trained"
    group: str | None = None
    parent_basecaller: str | None = None
    epochs: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    subsets: int = 1
    earlier_round: Path | None = None
    patience: int = 4
    min_chunks: int = 100
    checkpoint_folder: Path | None = None
    float32: bool = False
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    threads: int = 1


@dataclass(frozen=True)
class Job:
    """`parent` is the lineage of the starting model, unless that is a random one."""

    options: TrainingOptions
    start: Model
    parent: Lineage | None
    funnels: dict[str, Summary]
    training: ChunkSet
    validation: ChunkSet


def prepare_job(chunk_paths: Sequence[Path], options: TrainingOptions) -> Job:
    """Open the chunks and the starting model, and refuse them unless they suit each other and are enough."""
    folders, label = find_chunk_folders(chunk_paths), options.group or chunk_paths[0]
    summaries = chunk_summaries(folders)
    if len(summaries) == len(folders):
        log.info("%s", describe_funnel(list(summaries.values())))
        require_enough_chunks(list(summaries.values()), options.min_chunks, label)
    start = _starting_model(options, chunk_signals(folders, summaries, options.scaled_for))
    training, validation = open_chunks(folders, start.config.architecture)
    if not len(validation) or len(training) < options.subsets:
        raise InputError(
            f"{label}: too few reads; {len(training)} chunks to train on and {len(validation)} to validate, which "
            f"about a tenth of the reads are for; give at least {_FEWEST_READS} reads"
        )
    parent = lineage_of_parent(start, locate_model(options.parent)) if options.parent else None
    return Job(options, start, parent, _funnels_by_sample(summaries), training, validation)


def _starting_model(options: TrainingOptions, chunks: dict[Path, ChunkSignal]) -> Model:
    """The parent, or random weights; in either case for the scaling and chemistry that the chunks have."""
    if options.parent and options.size:
        raise InputError("give --from to fine-tune a model or --size to train from scratch, not both")
    signals = [(path, chemistry) for path, signal in chunks.items() for chemistry in signal.chemistries]
    if options.parent:
        model = load_model(locate_model(options.parent))
    elif (options.size or DEFAULT_SIZE) not in SIZES:
        raise InputError(f"--size {options.size}: must be one of {', '.join(SIZES)}")
    else:
        scaling = next(iter(chunks.values())).scaling
        model = untrained_model(
            options.size or DEFAULT_SIZE, scaling, signals[0][1] if signals else Chemistry(), options.seed
        )
    config = model.config
    for path, signal in chunks.items():
        if signal.scaling != config.scaling:
            raise InputError(f"{path}: these chunks were scaled for another model; make them again with {config.name}")
    for path, chemistry in signals:
        if chemistry.conflicts_with(config.chemistry):
            raise InputError(
                f"{path}: these chunks ({chemistry}) do not suit the model {config.name} ({config.chemistry})"
            )
    if signals and not config.chemistry.sample_rate:
        config = replace(config, chemistry=signals[0][1])
    return Model(config, model.weights)


def _funnels_by_sample(summaries: dict[Path, Summary]) -> dict[str, Summary]:
    samples = sorted({summary["sample"] for summary in summaries.values()})
    return {
        sample: total_funnel([summary for summary in summaries.values() if summary["sample"] == sample])
        for sample in samples
    }
