"""The read groups and tags that Dorado would write with the engine's calls."""

from datetime import UTC, timedelta
from functools import lru_cache
from pathlib import Path

from poremark.basecalling.stream import CalledRead
from poremark.formats.call_writer import ReadGroups, move_table_tags
from poremark.formats.signal_read import Run
from poremark.formats.unaligned_bam import Tags
from poremark.model.config import ModelConfig


class Tagger:
    """`read_groups` gains each run as its first read is tagged."""

    def __init__(self, config: ModelConfig, emit_moves: bool) -> None:
        self._config, self._emit_moves = config, emit_moves
        self._run: Run | None = None
        self.read_groups: ReadGroups = {}

    def tags(self, called: CalledRead, mean_quality: float) -> Tags:
        read, scaled = called.read, called.scaled
        if read.run is not self._run:
            self._enter(read.run)
        rate = read.run.sample_rate
        started = self._run_started + timedelta(seconds=read.start_sample / rate)
        tags: Tags = [
            ("qs", round(mean_quality, 4), "f"),
            ("du", len(read.signal) / rate, "f"),
            ("ns", len(read.signal), "i"),
            ("ts", scaled.trim, "i"),
            ("mx", read.mux, "i"),
            ("ch", read.channel, "i"),
            ("st", started.isoformat(timespec="milliseconds"), "Z"),
            ("rn", read.read_number, "i"),
            ("fn", _file_name(read.source), "Z"),
            ("sm", round(scaled.shift, 4), "f"),
            ("sd", round(scaled.scale, 4), "f"),
            ("sv", self._config.scaling.strategy, "Z"),
            ("dx", 0, "i"),
            ("RG", self._group, "Z"),
        ]
        if not (self._emit_moves and called.call.moves):
            return tags
        return [*tags, *move_table_tags(called.call.moves, scaled.trim, self._config.architecture.stride)]

    def _enter(self, run: Run) -> None:
        # ONT's read groups name the protocol, which can span several acquisitions.
        protocol, model = run.details.get("protocol_run_id", "").strip() or run.run_id, self._config.name
        self._run, self._run_started = run, run.started.astimezone(UTC)
        self._group = "_".join(f"{protocol} {model}".split())
        fields = {
            "PL": "ONT",
            "DT": self._run_started.isoformat(),
            "DS": f"runid={protocol} basecall_model={'_'.join(model.split())}",
            "PU": run.details.get("flow_cell_id", ""),
            "LB": run.details.get("sample_id", ""),
        }
        stated = {key: " ".join(value.split()) for key, value in fields.items() if value.strip()}
        self.read_groups.setdefault(self._group, stated)


@lru_cache
def _file_name(path: Path) -> str:
    return ascii(path.name)[1:-1]
