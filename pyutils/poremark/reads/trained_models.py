"""The already-trained models that a sample is to be tested with, and what each of them saw of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.discovery import bare_name
from poremark.formats.reference import Reference
from poremark.formats.results import Summary
from poremark.model.download import locate_model
from poremark.model.lineage import Lineage, lineage_of_calls, lineage_of_model
from poremark.reads.seen import Seen
from poremark.support.bloom_filter import BloomFilter, Keys
from poremark.support.errors import InputError
from poremark.support.intervals import Regions


@dataclass(frozen=True)
class TrainedModel:
    basecaller: str
    lineage: Lineage

    def summary(self, kept_clear_of: bool) -> Summary:
        """Holding out counts as checked only if the selection kept clear of a complete record."""
        parent = self.lineage.parent
        return {
            "basecaller": self.basecaller,
            "parent": parent and parent.name,
            "parent_sha256": parent and parent.sha256,
            "has_record": self.lineage.has_record and kept_clear_of,
        }


@dataclass(frozen=True)
class Exposure:
    """The reads, and the stretches of one genome, that any of some models saw. Without arguments, nothing."""

    reads: tuple[BloomFilter, ...] = ()
    regions: Regions = Regions()  # noqa: RUF009

    @classmethod
    def of(cls, model: TrainedModel, reference: Reference, threads: int) -> "Exposure":
        records = [Seen.load(path) for path in model.lineage.records]
        regions = Regions(chain.from_iterable(record.regions_in(reference, threads) for record in records))
        return cls(tuple(record.reads for record in records), regions)

    def __or__(self, other: "Exposure") -> "Exposure":
        return Exposure(self.reads + other.reads, self.regions | other.regions)

    def includes(self, read_keys: Keys) -> NDArray[np.bool_]:
        seen = np.zeros(len(read_keys), np.bool_)
        for reads in self.reads:
            seen |= reads.holds(read_keys)
        return seen


def find_trained_models(
    models: Sequence[str],
    model_names: Sequence[str],
    call_sets: Sequence[Path],
    call_set_names: Sequence[str],
    only_makers: bool = False,
) -> list[TrainedModel]:
    """The trained ones among the models and the makers of the calls. Calls share the record of their given model."""
    for option, given, names in (("model", models, model_names), ("call-set", call_sets, call_set_names)):
        if names and len(names) != len(given):
            raise InputError(f"give one --{option}-name for each --{option}, or none")
    lineages = [lineage_of_model(Path(model) if Path(model).exists() else locate_model(model)) for model in models]
    names = model_names or [lineage.model.name if lineage else "" for lineage in lineages]
    found = [TrainedModel(name, lineage) for name, lineage in zip(names, lineages, strict=True) if lineage]
    recorded = [model.lineage for model in found if model.lineage.records]
    if only_makers:
        found = []
    for name, path in zip(call_set_names or map(bare_name, call_sets), call_sets, strict=True):
        if stated := lineage_of_calls([path]):
            found += [TrainedModel(name, lineage) for lineage in _makers(stated, recorded) or [stated]]
    # Models often share a name, and each one's record must count.
    return list({(model.basecaller, model.lineage): model for model in found}.values())


def _makers(stated: Lineage, recorded: Sequence[Lineage]) -> list[Lineage]:
    """Those that may have made the calls. Converting calls can lose the model's checksum, and leave only its name."""
    if stated.model.sha256:
        return [lineage for lineage in recorded if lineage.model.sha256 == stated.model.sha256]
    return [lineage for lineage in recorded if lineage.model.name == stated.model.name]
