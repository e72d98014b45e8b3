"""`poremark-chunks`: labelled training data from signal and a trusted genome."""

import logging
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.alignment.aligner import Aligner
from poremark.backends.device import choose_device
from poremark.basecalling.engine import Engine, EngineOptions
from poremark.basecalling.scaling import require_suitable, scale_signal
from poremark.formats.bed import read_bed
from poremark.formats.calls import Call, read_calls
from poremark.formats.chemistry import Chemistry
from poremark.formats.read_lists import read_listed_signal
from poremark.formats.reference import open_reference
from poremark.formats.results import write_summary
from poremark.formats.signal_read import SignalRead
from poremark.model.config import ModelConfig, Scaling
from poremark.model.download import locate_model
from poremark.model.model import Model, load_model
from poremark.reads.manifest import TEST, TRAIN, VALIDATION, is_validation_read, reads_with_fate
from poremark.support.disk_store import DiskStore
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_folder
from poremark.support.parallel import map_threads
from poremark.support.progress import track
from poremark.training.chunk_files import ChunkWriter, LabelledChunk
from poremark.training.funnel import describe_funnel, require_enough_chunks
from poremark.training.labels import CHUNK_RULES, READ_RULES, ChunkRules, Labeller
from poremark.training.names import SIZES

log = logging.getLogger(__name__)

_CalledSignal = tuple[SignalRead, NDArray[np.float32], list[Call]]
_SCRATCH_STRIDE = 6


@dataclass(frozen=True)
class Chunking:
    """Options. `manifests` list this sample's training reads; no test read of `other_manifests` is used either.

    `calls` are calls of this signal with move tables, to use instead of calling it again.
    """

    rules: ChunkRules = field(default_factory=ChunkRules)
    sample: str | None = None
    calls: Sequence[Path] = ()
    manifests: Sequence[Path] = ()
    other_manifests: Sequence[Path] = ()
    masks: Sequence[Path] = ()
    min_chunks: int = 1
    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    threads: int = 1
    read_lists: Sequence[Path] = ()


def make_chunks(model_name: str, signal: Sequence[Path], reference_path: Path, output: Path, options: Chunking) -> None:
    """`model_name` may be a named size if `options.calls` are given, for a first model of a pore that has none."""
    from_scratch = model_name in SIZES and not Path(model_name).is_dir()
    if from_scratch and not options.calls:
        raise InputError(f"{model_name}: an untrained model cannot call the reads; give their calls with --calls")
    model = None if from_scratch else load_model(locate_model(model_name))
    scaling = model.config.scaling if model else Scaling("med_mad")
    architecture = model.config.architecture if model else None
    state_len = architecture.head.state_len if architecture else SIZES[model_name][1]
    if architecture and options.rules.chunk_size % architecture.chunk_multiple:
        raise InputError(
            f"--chunk-size {options.rules.chunk_size}: this model needs a multiple of {architecture.chunk_multiple}"
        )
    removed: Counter[str] = Counter()
    chemistries: set[Chemistry] = set()
    fates = reads_with_fate(options.manifests, TRAIN, VALIDATION) if options.manifests else None
    reads = _training_reads(
        read_listed_signal(signal, options.read_lists), fates, options.other_manifests, removed, chemistries
    )
    with open_reference(reference_path, output) as reference, atomic_folder(output, "chunks", signal) as folder:
        aligner, excluded = Aligner(reference, threads=options.threads), read_bed(options.masks, reference.lengths)
        labeller = Labeller(
            reference, excluded, options.rules, state_len, architecture.stride if architecture else _SCRATCH_STRIDE
        )

        def label(called: _CalledSignal) -> tuple[str, list[tuple[LabelledChunk, float]], Counter[str]]:
            read, values, calls = called
            counts: Counter[str] = Counter()
            return (
                read.read_id,
                labeller.label(values, [(call, aligner.align(call.sequence)) for call in calls], counts),
                counts,
            )

        called = (
            _called_by(model, reads, options)
            if model and not options.calls
            else _paired(reads, options.calls, scaling, model.config if model else None)
        )
        shape = (options.rules.chunk_size, labeller.longest_label)
        error_rates = 0.0
        with (
            closing(ChunkWriter(folder, *shape)) as training,
            closing(ChunkWriter(folder / VALIDATION, *shape)) as validation,
        ):
            for read_id, chunks, counts in track(map_threads(label, called, options.threads), "Labelling", "reads"):
                removed += counts
                validates = (
                    is_validation_read(read_id, options.seed) if fates is None else fates.get(read_id) == VALIDATION
                )
                for chunk, error_rate in chunks:
                    (validation if validates else training).write(chunk)
                    error_rates += error_rate
        kept = training.count + validation.count
        summary = {
            "sample": options.sample or reference.name,
            "reads": removed.pop("reads", 0),
            "removed_reads": {rule: removed[rule] for rule in READ_RULES},
            "removed_chunks": {rule: removed[rule] for rule in CHUNK_RULES},
            "training_chunks": training.count,
            "validation_chunks": validation.count,
            "call_identity": 1 - error_rates / kept if kept else None,
            "state_len": state_len,
            "scaling": asdict(scaling),
            "chemistries": [asdict(chemistry) for chemistry in sorted(chemistries, key=str)],
            "rules": asdict(options.rules),
            "reference": reference.statistics(),
        }
        log.info("%s", describe_funnel([summary]))
        require_enough_chunks([summary], options.min_chunks, signal[0])
        write_summary(folder, "chunks", summary)


def _training_reads(
    reads: Iterable[SignalRead],
    listed: DiskStore[str] | None,
    other_manifests: Sequence[Path],
    removed: Counter[str],
    chemistries: set[Chemistry],
) -> Iterator[SignalRead]:
    held_out = reads_with_fate(other_manifests, TEST)
    for read in reads:
        removed["reads"] += 1
        if read.read_id in held_out or (listed is not None and read.read_id not in listed):
            removed["held out"] += 1
        else:
            chemistries.add(read.run.chemistry)
            yield read


def _called_by(model: Model, reads: Iterable[SignalRead], options: Chunking) -> Iterator[_CalledSignal]:
    engine = Engine(model, choose_device(options.device), options.threads, EngineOptions(options.backend))
    return ((called.read, called.scaled.values, [called.call]) for called in engine.call(reads))


def _paired(
    reads: Iterable[SignalRead], paths: Sequence[Path], scaling: Scaling, config: ModelConfig | None
) -> Iterator[_CalledSignal]:
    """Calls may come in any order, so they wait on disk."""
    calls: DiskStore[bytes] = DiskStore()

    def calls_of(read_id: str) -> list[Call]:
        return pickle.loads(stored) if (stored := calls.get(read_id)) else []

    for call in read_calls(paths, with_moves=True):
        if not call.is_duplex and calls.add(call.read_id, pickle.dumps([call])):
            calls.replace(call.read_id, pickle.dumps([*calls_of(call.read_id), call]))
    for read in reads:
        if config:
            require_suitable(read, config)
        yield read, scale_signal(read, scaling).values, calls_of(read.read_id)
