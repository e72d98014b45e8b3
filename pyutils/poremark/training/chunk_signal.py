"""What signal each folder of chunks holds. A model calls well only if it scales reads as its chunks were scaled."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from poremark.formats.chemistry import Chemistry
from poremark.formats.results import Summary
from poremark.model.config import Scaling, read_config
from poremark.model.download import locate_model
from poremark.support.errors import InputError


class ChunkSignal(NamedTuple):
    scaling: Scaling
    chemistries: list[Chemistry]


def chunk_signals(
    folders: Sequence[Path], summaries: Mapping[Path, Summary], scaled_for: str | None
) -> dict[Path, ChunkSignal]:
    """poremark's folders say it in their summaries. Bonito's do not, so `scaled_for` names the model that made them."""
    signals = {}
    for folder in folders:
        if summary := summaries.get(folder):
            chemistries = [Chemistry(**found) for found in summary["chemistries"]]
            signals[folder] = ChunkSignal(Scaling(**summary["scaling"]), chemistries)
        elif scaled_for:
            config = read_config(locate_model(scaled_for))
            signals[folder] = ChunkSignal(config.scaling, [config.chemistry])
        else:
            raise InputError(
                f"{folder}: these chunks do not say how their signal was scaled; "
                "give --scaled-for with the model that Bonito's --save-ctc ran, as a folder or an official name"
            )
    return signals
