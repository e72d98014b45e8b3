"""What a verdict rests on: the fields of each kind of result's `summary.json`, typed and checked.

Defaults stand for fields that results of earlier releases lack.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from poremark.formats.results import Summary, read_frame
from poremark.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class StoredResult(BaseModel):
    """One result folder."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    folder: Path

    @classmethod
    def of(cls, summary: Summary, folder: Path) -> Self:
        try:
            return cls.model_validate(summary | {"folder": folder})
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            raise InputError(f"{folder / 'summary.json'}: the field {field} is damaged ({problem['msg']})") from error

    def table(self, name: str, *columns: str) -> "pd.DataFrame":
        return read_frame(self.folder / f"{name}.tsv", columns or None)


class CallingRecord(BaseModel):
    """The model that made a set of calls, where poremark ran it."""

    model_sha256: str | None = None
    trained: bool = False


class ReadScores(StoredResult):
    sample: str
    basecaller: str
    reads: int
    missing_reads: int
    empty_reads: int
    ignored_calls: int
    scored_bases: int
    small_errors: int
    read_set_sha256: str
    speed: CallingRecord | None
    # Whether the calls themselves say that a trained model made them.
    trained: bool = False
    # The read error rate at each named motif, over that elsewhere, with strain differences left out.
    motif_enrichment: dict[str, float | None] = {}


class AssemblyScores(StoredResult):
    sample: str
    basecaller: str
    stage: str
    scored_bases: int
    errors: int
    small_errors: int
    small_errors_by_class: dict[str, int]
    small_q_score: float | None
    small_q_score_low: float | None
    small_q_score_high: float | None
    reference_covered: float
    unaligned_bases: int
    window: int
    extra_copy_bases: int = 0
    strand_disagreements: int | None = None

    @property
    def lists_scored_stretches(self) -> bool:
        """Results of earlier releases do not."""
        return (self.folder / "scored.bed").exists()


class GivenModel(BaseModel):
    """A model that was trained before the run. With a record of what it saw, the test reads keep clear of that."""

    basecaller: str
    parent_sha256: str | None = None
    has_record: bool = False


class Selection(StoredResult):
    sample: str
    role: str
    trained_models: list[GivenModel] = []


class Training(StoredResult):
    """`funnels` has an entry for each sample that was trained on."""

    basecaller: str
    model_sha256: str | None
    group: str | None
    parent_basecaller: str | None
    funnels: dict[str, object]
    ancestors: list[str] = []
    stock_model: str | None = None
    exported: bool = True
    advice: str | None = None
    has_record: bool = True

    @property
    def has_trained_parent(self) -> bool:
        return len(self.ancestors) > bool(self.stock_model)

    def is_for(self, sample: str, group: str | None) -> bool:
        """Whether the sample is inside the model's training group."""
        return sample in self.funnels or bool(group and group == self.group)
