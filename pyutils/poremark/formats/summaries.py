"""What a verdict rests on: the fields of each kind of result's `summary.json`, typed and checked.

Defaults stand for fields that results of earlier releases lack.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from poremark.formats.bed import StatedMasks
from poremark.formats.call_headers import CallOrigin
from poremark.formats.draw_record import DrawRecord
from poremark.formats.gene_changes import GeneCounts
from poremark.formats.reference import TRUSTED, TruthKind
from poremark.formats.replicons import Completeness
from poremark.formats.results import CONSENSUS, PLAIN, UNLABELLED, Summary, read_frame
from poremark.formats.stated_cost import StatedCost
from poremark.support.errors import InputError
from poremark.support.intervals import Region

if TYPE_CHECKING:
    import pandas as pd


class StoredResult(BaseModel):
    """One result folder.

    A report notes the top folder of its run, and the name that it was `published_as` if another run has a namesake.
    """

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    folder: Path
    poremark_version: str
    run_folder: Path | None = None
    published_as: str | None = None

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


class ReferenceFacts(BaseModel):
    file: str
    sha256: str
    contigs: int
    circular_contigs: int
    bases: int
    longest: int
    n50: int
    truth: TruthKind = TRUSTED

    @property
    def is_trusted(self) -> bool:
        """Whether the truth is independent. If not, it was made from the sample's reads and has their shared errors."""
        return self.truth == TRUSTED


class CallingRecord(BaseModel):
    """What made a set of calls, where poremark ran it. The amounts are totals over its `tasks`."""

    model_config = ConfigDict(protected_namespaces=())

    tool: str
    version: str | None
    model: str | None
    hardware: str
    threads: int | None
    seconds: float
    tasks: int
    bases: int
    bases_per_second: float
    samples_per_second: float | None = None
    startup_seconds: float | None = None
    precision: str | None = None
    backend: str | None = None
    self_check: str | None = None
    model_sha256: str | None = None
    trained: bool = False


class QualityRegression(BaseModel):
    """The line through the reads' reported accuracies, against their observed ones."""

    slope: float | None
    intercept: float | None
    r_squared: float | None


class ReadScores(StoredResult):
    sample: str
    basecaller: str
    reads: int
    missing_reads: int
    empty_reads: int
    ignored_calls: int
    unusable_records: int = 0
    empty_files: int = 0
    scored_bases: int
    small_errors: int
    read_set_sha256: str
    small_errors_by_class: dict[str, int]
    aligned_reads: int
    unaligned_reads: int
    split_reads: int
    median_identity: float | None
    median_identity_low: float | None
    median_identity_high: float | None
    mean_identity: float | None
    mean_identity_low: float | None
    mean_identity_high: float | None
    mean_acc: float | None
    mean_acc_low: float | None
    mean_acc_high: float | None
    mean_iden: float | None
    mean_iden_low: float | None
    mean_iden_high: float | None
    bases: int
    n50: int
    median_length: float | None
    median_relative_length: float | None
    aligned_fraction: float | None
    median_quality: float | None
    mean_quality: float | None
    quality_regression: QualityRegression | None
    pass_quality: float
    pass_reads: int | None
    pass_bases: int | None
    pass_median_identity: float | None
    fail_median_identity: float | None
    duplex: bool
    duplex_rate: float | None
    reference: ReferenceFacts
    minimap2_version: str
    speed: CallingRecord | None
    # What the calls' own headers say made them.
    origin: CallOrigin | None = None
    stated_cost: StatedCost | None = None
    masks: StatedMasks | None = None
    # Reads that only other sets of calls have. A report adds them to a set that was scored alone.
    reads_added_as_missing: int = 0
    # Whether the calls themselves say that a trained model made them.
    trained: bool = False
    # The read error rate at each named motif, over that elsewhere, with strain differences left out.
    motif_enrichment: dict[str, float | None] = {}


class DuplexScores(ReadScores):
    """The scores of a basecaller's duplex calls.

    Duplex calls are other reads than the simplex ones, so they are never ranked with them.
    """


class MotifErrors(BaseModel):
    motif: str
    bases: int
    errors: int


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
    q_score: float | None
    q_score_low: float | None
    q_score_high: float | None
    median_identity: float | None
    median_identity_low: float | None
    median_identity_high: float | None
    identity: float | None
    substitutions: int
    errors_by_motif: dict[str, MotifErrors]
    reference: ReferenceFacts
    reference_covered: float
    missing_reference_bases: int
    masked_bases: int
    unaligned_bases: int
    window: int
    extra_copy_bases: int | None = None
    strand_disagreements: int | None = None
    file: str | None = None
    # The substitutions that are an N or another ambiguous base.
    unknown_bases: int = 0
    genes: GeneCounts | None = None
    completeness: Completeness | None = None
    stated_cost: StatedCost | None = None
    masks: StatedMasks | None = None

    @property
    def kind(self) -> str:
        """What it is, in words."""
        return {CONSENSUS: CONSENSUS, PLAIN: "plain consensus"}.get(self.stage, f"{self.stage} assembly")

    @property
    def small_error_rate(self) -> float:
        return self.small_errors / self.scored_bases

    @property
    def large_gap_bases(self) -> int:
        return self.errors - self.small_errors

    @property
    def garbled_bases(self) -> int:
        """Sequence that aligns nowhere, and may stand in for some of the reference."""
        return self.unaligned_bases

    @property
    def motif_enrichment(self) -> dict[str, float]:
        """The rate of small errors within each named motif that the genome has, over their rate everywhere."""
        motifs = {name: motif for name, motif in self.errors_by_motif.items() if motif.bases and self.small_errors}
        return {name: motif.errors / motif.bases / self.small_error_rate for name, motif in motifs.items()}

    @property
    def lists_scored_stretches(self) -> bool:
        """Whether the result has `scored.bed`, which those of release 0.1 lack."""
        return (self.folder / "scored.bed").exists()

    def has_mask_of(self, other: "AssemblyScores") -> bool:
        checksums = {scores.masks.checksum for scores in (self, other) if scores.masks}
        return len(checksums) < 2 and self.masked_bases == other.masked_bases

    def regions(self, name: str) -> list[Region]:
        """The stretches in one of the result's BED files."""
        rows = (line.split("\t") for line in (self.folder / f"{name}.bed").read_text(encoding="utf-8").splitlines())
        return [(row[0], int(row[1]), int(row[2])) for row in rows]


class GivenAssemblyScores(AssemblyScores):
    """An assembly that the user made. `stage` tells a basecaller's assemblies apart."""

    @property
    def kind(self) -> str:
        return self.stage if self.stage == UNLABELLED else f"{self.stage} assembly"

    @property
    def garbled_bases(self) -> int:
        """An assembler's contig that aligns nowhere at all is other DNA, such as a control or a contaminant."""
        return self.unaligned_bases - (self.completeness.extra_contig_bases if self.completeness else 0)


class GivenModel(BaseModel):
    """A model that was trained before the run. With a record of what it saw, the test reads keep clear of that."""

    basecaller: str
    parent_sha256: str | None = None
    has_record: bool = False


class Selection(StoredResult):
    """Which of a sample's reads were tested, trained on or left out.

    `removed` counts the reads that each rule left out. `untested_models` says why each can have no score.
    """

    sample: str
    role: str
    chemistry: str
    test_reads: int
    train_reads: int
    validation_reads: int
    removed: dict[str, int]
    tested_bases: int
    selected_with: str | None
    min_aligned_length: int | None
    reference: ReferenceFacts
    contig_lengths: dict[str, int]
    drawn: DrawRecord | None = None
    trained_models: list[GivenModel] = []
    untested_models: dict[str, str] = {}


class TrainingFunnel(BaseModel):
    """What became of one sample's reads, and of the chunks cut from them."""

    reads: int
    training_chunks: int
    validation_chunks: int
    removed_reads: dict[str, int]
    removed_chunks: dict[str, int]


class TrainingSettings(BaseModel):
    epochs: float
    batch_size: int
    learning_rate: float
    subsets: int
    seed: int


class TrainingRound(BaseModel):
    """One after the first. Its model replaced the earlier one if it `gained`."""

    round: int
    gained: bool


class Training(StoredResult):
    """The outcome of training one model. `funnels` has an entry for each sample that was trained on."""

    basecaller: str
    model_sha256: str | None
    group: str | None
    parent_basecaller: str | None
    funnels: dict[str, TrainingFunnel]
    parent: str | None
    parent_sha256: str | None
    size: str | None
    settings: TrainingSettings
    training_chunks: int
    validation_chunks: int
    chunks_sha256: str | None
    hardware: str
    trained_share: float = 1
    dorado_objections: list[str] = []
    needs_dorado_0_9: bool = False
    ancestors: list[str] = []
    stock_model: str | None = None
    exported: bool = True
    advice: str | None = None
    has_record: bool = True
    later_rounds: list[TrainingRound] = []

    @property
    def has_trained_parent(self) -> bool:
        return len(self.ancestors) > bool(self.stock_model)

    def is_for(self, sample: str, group: str | None) -> bool:
        """Whether the sample is inside the model's training group."""
        return sample in self.funnels or bool(group and group == self.group)
