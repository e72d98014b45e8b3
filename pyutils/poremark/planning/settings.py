"""The pipeline's parameters, each with its default, its meaning and the stages that take it.

`make schema` writes conf/parameters.config, nextflow_schema.json and the manual's table from this one list.
"""

import shlex
from collections import defaultdict
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from poremark.reads.budget import parse_bases
from poremark.support.dna import check_motif
from poremark.support.errors import InputError
from poremark.training.names import SIZES

POLISHERS = ("racon", "medaka", "nanopolish")
Text = str | None
# These go into job scripts.
_PLAIN_NAME = r"^[\w.,:/@+-]+$"


def _about(description: str, **limits: Any) -> Any:
    return Field(description=description, **limits)


class Passed:
    """Marks a parameter as an option of these stages' scripts, maybe under another name, or once for `each` item."""

    def __init__(self, *stages: str, as_: str | None = None, each: bool = False) -> None:
        self.stages, self.option, self.each = stages, as_, each


class _Group(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="ignore", allow_inf_nan=False)


class Inputs(_Group):
    """Input and output"""

    input: Annotated[Text, _about("Sheet of samples.")] = None
    basecallers: Annotated[Text, _about("Sheet of basecallers.")] = None
    calls: Annotated[Text, _about("Sheet of calls made elsewhere.")] = None
    outdir: Annotated[str, _about("Folder for the results.")] = "results"
    estimate: Annotated[bool, _about("Print what the run would do and cost, and stop.")] = False
    simulate: Annotated[bool, _about("Run on a small simulated sample; -profile test sets it.")] = False
    help: Annotated[bool, _about("List the parameters and stop.")] = False


class OneSample(_Group):
    """One sample, without sheets"""

    signal: Annotated[Text, _about("POD5, FAST5, SLOW5 or BLOW5 file, or a folder of them.")] = None
    reference: Annotated[Text, _about("A genome, as FASTA or GenBank; without one, the reads are assembled.")] = None
    truth: Annotated[
        Text,
        _about("What the reference is: trusted (the default), relative (another strain) or own (from these reads)."),
    ] = None
    models: Annotated[Text, _about("Model folders or official names, separated by commas.")] = None
    reads: Annotated[
        Text, _about("Calls made elsewhere: a quoted pattern that matches a file or folder for each basecaller.")
    ] = None
    assemblies: Annotated[
        Text, _about("Your own assemblies: a quoted pattern that matches a file for each basecaller.")
    ] = None
    annotation: Annotated[Text, _about("The reference's genes as GFF3, BED or GenBank, if it is not GenBank.")] = None
    mask: Annotated[Text, _about("BED file of reference stretches to leave out.")] = None
    sample: Annotated[Text, _about("The sample's name; by default that of the reference.")] = None


class Reads(_Group):
    """Choosing reads"""

    max_bases: Annotated[str, _about("Bases to test for each sample: a number such as 500M, auto or all.")] = "auto"
    max_training_bases: Annotated[str, _about("Bases to train on for each sample, given the same way.")] = "auto"
    select_with: Annotated[
        Text, _about("Whose calls are used to find barcodes and choose reads; by default the first basecaller's.")
    ] = None
    min_aligned_length: Annotated[
        int, _about("Test only reads with an alignment this long.", ge=0), Passed("select")
    ] = 0
    target_depth: Annotated[
        float, _about("Test only the longest-aligning reads, up to this depth.", ge=0), Passed("select")
    ] = 0
    barcode_both_ends: Annotated[
        bool, _about("Require the same barcode at both ends of a read."), Passed("demux", as_="both_ends")
    ] = False

    @field_validator("max_bases", "max_training_bases")
    @classmethod
    def _a_budget(cls, value: str) -> str:
        try:
            return str(parse_bases(value))
        except InputError:
            raise ValueError("it must be auto, all, or a number of bases such as 500M") from None


class Scoring(_Group):
    """Scoring, consensus and polishing"""

    headline: Annotated[
        Literal["errors", "median", "mean"],
        _about("Rank reads by errors on the same stretches, by Wick's median identity or by Ferguson's mean."),
    ] = "errors"
    pass_quality: Annotated[float, _about("Mean quality from which a read passes.", ge=0), Passed("score_reads")] = 10
    motifs: Annotated[
        Text,
        _about("IUPAC motifs at which to count errors too, separated by commas."),
        Passed("score_reads", "score_assembly", as_="motif", each=True),
    ] = None
    consensus: Annotated[Literal["windows", "wick", "none"], _about("How to build the consensus.")] = "windows"
    consensus_min_depth: Annotated[
        int,
        _about("Leave stretches with fewer reads out of the consensus.", ge=1),
        Passed("cut_reads", "build_windows", "join_windows", as_="min_depth"),
    ] = 5
    consensus_max_depth: Annotated[
        int,
        _about("Use at most this many reads at any place.", ge=1),
        Passed("cut_reads", "build_windows", as_="max_depth"),
    ] = 100
    consensus_part_size: Annotated[
        float, _about("Megabases of genome in each consensus task.", ge=0.001), Passed("cut_reads", as_="part_size")
    ] = 10
    wick_repeats: Annotated[int, _about("Shuffled repeats in Wick's protocol.", ge=1, le=100)] = 10
    depth_replicates: Annotated[
        int,
        _about("Replicates of accuracy against depth; 0 for no curve.", ge=0, le=100),
        Passed("depth_curve", as_="replicates"),
    ] = 3
    polish: Annotated[Text, _about("Any of racon, medaka and nanopolish, separated by commas.")] = None
    polish_rounds: Annotated[int, _about("Rounds of each polisher.", ge=1, le=20), Passed("polish", as_="rounds")] = 1
    medaka_model: Annotated[Text, _about("Medaka's model; by default the one for each basecaller's model.")] = None

    @field_validator("motifs")
    @classmethod
    def _known_letters(cls, value: Text) -> Text:
        try:
            return value and ",".join(map(check_motif, split_list(value)))
        except InputError as error:
            raise ValueError(error) from None

    @field_validator("polish")
    @classmethod
    def _known_polishers(cls, value: Text) -> Text:
        if value and set(split_list(value.lower())) - set(POLISHERS):
            raise ValueError(f"each must be one of {', '.join(POLISHERS)}")
        return value and ",".join(dict.fromkeys(split_list(value.lower())))


class Training(_Group):
    """Training"""

    train: Annotated[bool, _about("Train a model for each group of samples, and compare it too.")] = False
    train_from: Annotated[Text, _about("Basecaller to fine-tune; by default the first whose tool is poremark.")] = None
    train_size: Annotated[
        Text, _about(f"Train from scratch at this size instead: {', '.join(SIZES)}."), Passed("train", as_="size")
    ] = None
    test_fraction: Annotated[
        float, _about("Share to hold out of a sample whose role is both.", gt=0, lt=1), Passed("select")
    ] = 0.2
    train_epochs: Annotated[
        float | None,
        _about("Most passes over the data; by default chosen for its size.", gt=0),
        Passed("train", as_="epochs"),
    ] = None
    train_batch_size: Annotated[
        int | None,
        _about("Chunks in a training step; by default chosen for the size of the data.", ge=1),
        Passed("train", as_="batch_size"),
    ] = None
    train_learning_rate: Annotated[
        float | None,
        _about("Peak learning rate; by default chosen on the validation data.", gt=0),
        Passed("train", as_="learning_rate"),
    ] = None
    train_subsets: Annotated[
        int, _about("Train on this many subsets in turn, as Ferguson did.", ge=1), Passed("train", as_="subsets")
    ] = 1
    train_rounds: Annotated[
        int, _about("With no trusted genome: rebuild the truth and train again, up to this many rounds.", ge=1, le=3)
    ] = 1
    chunk_size: Annotated[int, _about("Signal values in a training chunk.", ge=300, le=100_000), Passed("chunks")] = (
        2400
    )
    chunk_overlap: Annotated[
        float, _about("Share of a chunk that the next one repeats.", ge=0, le=0.9), Passed("chunks", as_="overlap")
    ] = 0.5
    chunk_trim_margin: Annotated[
        int,
        _about("Signal values to drop at each end of a training read, after any open-pore signal.", ge=0),
        Passed("chunks", as_="trim_margin"),
    ] = 100
    chunk_min_signal: Annotated[
        int, _about("Signal values that a trimmed training read needs.", ge=0), Passed("chunks", as_="min_signal")
    ] = 2000
    chunk_min_read_length: Annotated[
        int, _about("Bases that a training read needs.", ge=0), Passed("chunks", as_="min_read_length")
    ] = 200
    chunk_max_unaligned: Annotated[
        float,
        _about("Share of a training read that may be unaligned.", ge=0, le=1),
        Passed("chunks", as_="max_unaligned"),
    ] = 0.5
    checkpoint_dir: Annotated[
        Text,
        _about(
            "Shared folder or object-store address for checkpoints; by default in the work folder.",
            pattern=r"^[^'\n]*$",
        ),
    ] = None

    @field_validator("train_size")
    @classmethod
    def _known_size(cls, value: Text) -> Text:
        if value and value not in SIZES:
            raise ValueError(f"must be one of {', '.join(SIZES)}")
        return value


class Running(_Group):
    """Running"""

    seed: Annotated[
        int, _about("Seed of every random choice.", ge=0), Passed("select", "depth_curve", "wick", "chunks", "train")
    ] = 0
    shard_size: Annotated[
        float | None,
        _about("Millions of signal values in each basecalling task; by default 200, or 4000 on a GPU.", ge=0.001),
    ] = None
    model_cache: Annotated[Text, _about("Folder for downloaded models; by default ~/.cache/poremark/models.")] = None
    model_site: Annotated[Text, _about("Address of a mirror of ONT's download site.")] = None
    tool_table: Annotated[Text, _about("TOML file of more external basecallers.")] = None
    gpu: Annotated[bool, _about("Request a GPU for basecalling and training; -profile gpu sets it.")] = False
    backend: Annotated[
        Literal["auto", "torch", "integer", "triton"],
        _about("What runs the built-in engine; auto takes the fast paths that pass their check on this machine."),
        Passed("train"),
    ] = "auto"
    max_cpus: Annotated[int | None, _about("Most CPUs for one task.", ge=1)] = None
    max_memory: Annotated[
        Text, _about("Most memory for one task, such as 64.GB.", pattern=r"(?i)^\d+(\.\d+)?[. ]?[MGT]B$")
    ] = None
    max_time: Annotated[
        Text, _about("Most time for one task, such as 24.h.", pattern=r"^(\d+(\.\d+)?[. ]?[mhd] ?)+$")
    ] = None
    registry: Annotated[Text, _about("Where your poremark images are: a registry path, or a folder of images.")] = None
    queue: Annotated[Text, _about("Cluster or cloud queue.", pattern=_PLAIN_NAME)] = None
    gpu_queue: Annotated[Text, _about("Queue for GPU tasks.", pattern=_PLAIN_NAME)] = None
    gpu_type: Annotated[
        Text, _about("Accelerator type, which Google Batch and some clusters need.", pattern=_PLAIN_NAME)
    ] = None


GROUPS = (Inputs, OneSample, Reads, Scoring, Training, Running)


class Settings(*reversed(GROUPS)):  # type: ignore[misc]
    """Every parameter, converted from the text in which Nextflow's strict parser passes it."""

    def as_reported(self) -> dict[str, Any]:
        """With lists as lists, and the defaults that depend on other parameters filled in."""
        lists = {"polish": split_list(self.polish), "motifs": split_list(self.motifs)}
        return self.model_dump() | lists | {"shard_size": self.shard_size or (4000 if self.gpu else 200)}

    def options_by_stage(self) -> dict[str, str]:
        """Each stage gets only its own options, so that a changed parameter reruns only the stages that take it."""
        stages: dict[str, dict[str, object]] = defaultdict(dict)
        for name, field in Settings.model_fields.items():
            for passed in (mark for mark in field.metadata if isinstance(mark, Passed)):
                value = getattr(self, name)
                for stage in passed.stages:
                    stages[stage][passed.option or name] = split_list(value) if passed.each else value
        return {stage: command_line(**options) for stage, options in stages.items()}


def command_line(**options: object) -> str:
    """Quoted for Bash. None or False gives nothing, True a bare flag, and a list one option for each item."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        items = value if isinstance(value, list) else [value]
        words += [
            flag if item is True else f"{flag}={item}" for item in items if item is not None and item is not False
        ]
    return shlex.join(words)


def split_list(text: Text) -> list[str]:
    return [item.strip() for item in (text or "").split(",") if item.strip()]
