"""The lineage of a newly trained model: the record of its own chunks, in front of its parent's lineage."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from poremark.formats.results import Summary
from poremark.model.lineage import Generation, Lineage, lineage_of_model
from poremark.model.model import Model
from poremark.reads.seen import Seen
from poremark.training.chunk_files import ChunkFolder


def lineage_of_parent(parent: Model, folder: Path) -> Lineage:
    """Of the model that was loaded from `folder`, whether it is a trained or a stock one."""
    lineage = lineage_of_model(folder)
    first, *others = lineage.generations if lineage else [Generation(parent.config.name, None, trained=False)]
    return Lineage((replace(first, sha256=parent.checksum), *others))


def ancestry_summary(parent: Lineage | None) -> Summary:
    return {
        "parent": parent and parent.model.name,
        "parent_sha256": parent and parent.model.sha256,
        "ancestors": [generation.name for generation in parent.generations] if parent else [],
        "stock_model": parent and parent.stock_model,
        "has_record": not parent or parent.has_record,
    }


def new_lineage(model: Model, parent: Lineage | None, chunks: Sequence[ChunkFolder], scratch: Path) -> Lineage:
    """`chunks` are all that it trained, validated or was calibrated on. Its record lasts as long as `scratch`."""
    reads = sum(len(folder.read_keys()) for folder in chunks)
    labels = (block for folder in chunks for block in folder.joined_labels())
    Seen.of((folder.read_keys() for folder in chunks), reads, labels).save(scratch / "seen.npz")
    ancestors = parent.generations if parent else ()
    return Lineage((Generation(model.config.name, model.checksum, True, scratch / "seen.npz"), *ancestors))
