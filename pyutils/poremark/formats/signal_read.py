"""One read of raw signal, whatever file it came from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poremark.formats.chemistry import Chemistry, signal_chemistry

_EPOCH = datetime.fromtimestamp(0, UTC)
CONTEXT_TAGS = {"experiment_type", "sample_frequency", "sequencing_kit", "selected_speed_bases_per_second"}
# Those that ONT's schema for FAST5 demands, and those that basecallers copy into their calls.
_TRACKING_TAGS = (
    "asic_id_eeprom", "device_id", "device_type", "exp_script_name", "exp_script_purpose", "flow_cell_id", "hostname",
    "protocol_run_id", "protocols_version", "sample_id", "version",
)  # fmt: skip


@dataclass(frozen=True)
class Run:
    """A sequencing run. `details` has MinKNOW's tracking and context tags, under their FAST5 names."""

    run_id: str
    sample_rate: int
    digitisation: int
    flow_cell: str = ""
    kit: str = ""
    started: datetime = _EPOCH
    details: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def chemistry(self) -> Chemistry:
        return signal_chemistry(self.flow_cell, self.kit, self.sample_rate, self.details)

    @classmethod
    def from_tags(cls, tags: Mapping[str, str], sample_rate: float, digitisation: float) -> "Run":
        """From MinKNOW's tags. Its early versions name the flow cell and kit only in its script's file name."""

        def product(prefix: str, *keys: str) -> str:
            in_script = re.findall(prefix + r"-[A-Z0-9-]+", tags.get("exp_script_name", "").upper())
            return next(filter(None, [*map(tags.get, keys), *in_script]), "").upper()

        start = tags.get("exp_start_time") or "0"
        started = datetime.fromtimestamp(int(start), UTC) if start.isdigit() else datetime.fromisoformat(start)
        return cls(
            run_id=tags.get("run_id") or "unknown",
            sample_rate=round(sample_rate),
            digitisation=round(digitisation),
            flow_cell=product("FLO", "flow_cell_product_code", "flowcell_type"),
            kit=product("SQK", "sequencing_kit"),
            started=started if started.tzinfo else started.replace(tzinfo=UTC),
            details=tags,
        )

    def to_tags(self) -> dict[str, str]:
        """What a FAST5 or SLOW5 file must say of the run."""
        return {
            **{name: self.details.get(name, "") for name in _TRACKING_TAGS},
            **{name: value for name, value in self.details.items() if name in CONTEXT_TAGS},
            "run_id": self.run_id,
            "exp_start_time": self.started.isoformat(),
            "flow_cell_product_code": self.flow_cell,
            "sequencing_kit": self.kit.lower(),
            "sample_frequency": str(self.sample_rate),
        }


@dataclass
class SignalRead:
    """One read's raw signal, with where and when it was measured. Current in pA is `scale * (signal + offset)`."""

    read_id: str
    signal: NDArray[np.int16]
    offset: float
    scale: float
    run: Run
    source: Path
    channel: int = 0
    mux: int = 0
    read_number: int = 0
    start_sample: int = 0
    median_before: float = float("nan")
    end_reason: str = "unknown"
    open_pore_level: float = float("nan")

    def __post_init__(self) -> None:
        # POD5 stores these in single precision. Rounding them always makes every format give the same calls.
        self.offset, self.scale = float(np.float32(self.offset)), float(np.float32(self.scale))

    def set_scale(self, scale: float) -> None:
        self.scale = float(np.float32(scale))

    def picoamperes(self) -> NDArray[np.float32]:
        return (self.signal.astype(np.float32) + np.float32(self.offset)) * np.float32(self.scale)
