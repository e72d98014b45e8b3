"""The lineage of a newly trained model: the record of its own chunks, in front of its parent's lineage."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from poremark.model.lineage import Generation, Lineage, lineage_of_model
from poremark.model.model import Model
from poremark.reads.seen import Seen
from poremark.training.chunk_files import ChunkFolder


def ancestors_from(parent: Model, folder: Path) -> tuple[Generation, ...]:
    """The parent, which was loaded from `folder`, and then its own ancestors."""
    lineage = lineage_of_model(folder)
    first, *others = lineage.generations if lineage else [Generation(parent.config.name, None, trained=False)]
    return replace(first, sha256=parent.checksum), *others


def new_lineage(model: Model, ancestors: Sequence[Generation], chunks: Sequence[ChunkFolder], scratch: Path) -> Lineage:
    """`chunks` are all that it trained, validated or was calibrated on. Its record lasts as long as `scratch`."""
    reads = sum(len(folder.read_keys()) for folder in chunks)
    labels = (block for folder in chunks for block in folder.joined_labels())
    Seen.of((folder.read_keys() for folder in chunks), reads, labels).save(scratch / "seen.npz")
    return Lineage((Generation(model.config.name, model.checksum, True, scratch / "seen.npz"), *ancestors))
