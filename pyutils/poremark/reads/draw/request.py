"""What one task of the draw is asked for."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from poremark.support.errors import reading

# The bases drawn for deep regions, as a share of the budget.
REGION_SHARE = 0.5
# The signal samples that show a read's barcodes. It starts with a stall and the adapter, so its start needs more.
START_SAMPLES, END_SAMPLES = 4500, 2500
# Barcodes are looked for in this many times the bare need, for unclassified reads and for chance.
SEARCH_MARGIN = 1.5
# A read can pass through the pore faster than the nominal speed, and so be longer than its duration suggests.
LEAST_SHARE_OF_MIN_LENGTH = 0.6


class Quota(BaseModel):
    """How much to draw of one barcode, or with no barcode of all the reads.

    Reads are taken in a random order until those of `min_length` or more add up to `bases`; None takes them all.
    With `longest_bases`, only the longest of these are kept, until they add up to that.
    """

    model_config = ConfigDict(frozen=True)

    barcode: str | None = None
    bases: int | None = None
    min_length: int = 0
    longest_bases: int | None = None


class DrawRequest(BaseModel):
    """`name` starts the names of the shards, and `run` names the signal in reports.

    The run is drawn in `parts` tasks. The files of this one stand for `files_in_run` files with `scale` times their
    bytes, the others being left unread. Duplex pairs pass through one channel, so `by_channel` keeps them together.
    `partial_table` says that barcodes were looked for in only some of the reads, and that the others cannot be drawn.
    """

    model_config = ConfigDict(frozen=True)

    name: str = "shard"
    run: str = "run"
    quotas: tuple[Quota, ...] = (Quota(),)
    seed: int = 0
    shard_samples: int = 200_000_000
    by_channel: bool = False
    partial_table: bool = False
    parts: int = 1
    files_in_run: int | None = None
    scale: float = 1.0

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path, "a request for a draw"):
            return cls.model_validate_json(path.read_text())
