"""The plan: what a run will do, as the typed records that Nextflow reads from `plan.json`.

A job holds only what affects its own result, so that a change to one row of a sheet reruns nothing else. An `id` is a
name that is safe for a folder. Paths are addresses, which only Nextflow can open on every kind of storage. Every
`options` is a piece of a command line, already quoted.
"""

from typing import Any, Literal

from pydantic import BaseModel

from poremark.planning.problems import ExpectedPath
from poremark.planning.tools import Tool

Role = Literal["test", "train", "both"]


class Truth(BaseModel):
    """A genome that one or more samples are scored against: a `reference`, or the reads to assemble one from.

    With neither, it is assembled from one sample's own calls.
    """

    id: str
    reference: str | None = None
    annotation: str | None = None
    hifi: str | None = None
    illumina_1: str | None = None
    illumina_2: str | None = None
    nanopore: str | None = None
    samples: list[str] = []


class Source(BaseModel):
    """Signal that is read once for all the samples that share it and a way of telling its barcodes apart.

    With a `kit` the barcodes are found in calls, a `table` states them, and `folder` has the names that one
    barcode's folder may have. `typed_barcodes` are the `barcodes` as the user gave them, which may be aliases.
    `called_first` means that the first basecaller calls it before it is divided among samples and purposes.
    """

    id: str
    signal: str
    kit: str | None = None
    kit_file: str | None = None
    table: str | None = None
    folder: list[str] | None = None
    barcodes: list[str] = []
    typed_barcodes: list[str] = []
    called_first: bool = False


class Selecting(BaseModel):
    """What the choice of one sample's test and training reads is made from.

    The reads are placed on the genome by the first basecaller's calls, by the `placing_calls` made elsewhere, or not
    at all. Without signal, the sample's reads are those in its `call_sets`. Both name sets of calls by their IDs. Test
    reads keep clear of what the models of the `lineages` saw.
    """

    placed_by: Literal["basecaller", "calls"] | None = None
    placing_calls: str | None = None
    call_sets: list[str] = []
    lineages: list[str] = []
    options: str = ""


class Settling(BaseModel):
    """When a sample's truth is built from its calls, or its reference checked against them.

    The `first` time is before its reads are selected, from the first basecaller's calls or from all the calls made
    elsewhere. The `last` is once every basecaller has called its signal.
    """

    first: Literal["basecaller", "calls"] | None = None
    last: bool = False
    options: str = ""


class Sample(BaseModel):
    """Unless it `has_reads`, a sample has only the user's assemblies to score."""

    id: str
    name: str
    role: Role
    group: str | None
    truth: str
    mask: str | None
    source: str | None
    barcode: str | None
    has_reads: bool
    selecting: Selecting = Selecting()
    settling: Settling = Settling()


class Basecaller(BaseModel):
    """A program with a model. Nextflow stages `model_path` if there is such a file, and else `model` is a name.

    `external` says how to run a program other than poremark. A model that poremark trained has a `lineage` folder,
    and among the folders that its training published, the tool reads the one named `export`. The engine's fast paths
    are checked first, with `check_args`, unless those are None.
    """

    id: str
    name: str
    tool: str
    model: str
    model_path: str | None
    export: str
    fetched: bool
    args: list[str]
    backend: str | None
    check_args: list[str] | None
    container: str | None
    external: Tool | None
    lineage: str | None = None


class CallSet(BaseModel):
    """One basecaller's calls of one sample, made elsewhere. With a `barcode`, the `reads` hold other samples' too."""

    sample: str
    id: str
    name: str
    reads: str
    barcode: str | None
    options: str


class Assembly(BaseModel):
    """One of the user's assemblies from a basecaller's calls. It is `tested_only` if a model may have seen the rest."""

    sample: str
    id: str
    name: str
    label: str
    path: str
    options: str
    tested_only: bool = False


class Group(BaseModel):
    """The samples that one model is trained on. The model is compared under this `name`."""

    id: str
    name: str
    samples: list[str]
    options: str


class SampleInTraining(BaseModel):
    """A sample with signal, as far as it bears on whether training is safe."""

    id: str
    name: str
    role: Role
    truth: str


class Training(BaseModel):
    """What `poremark-plan-training` decides from. `parent` is the basecaller to fine-tune, unless training afresh."""

    parent: str | None
    samples: list[SampleInTraining]
    groups: dict[str, list[str]]
    rounds: int = 1


class Lineage(BaseModel):
    """What `poremark-lineage` found out about a model, or about the calls of a `sample`. No `folder` if it failed."""

    sample: str | None = None
    basecaller: str
    folder: str | None = None
    trained: bool = False
    records: int = 0


class Plan(BaseModel):
    """The jobs of a run. They stand only if there are no `problems`, and Nextflow finds the `paths` as expected.

    `options` has each stage's share of the settings. The `first_basecaller` calls the reads that must be demultiplexed,
    selected or split, and is the parent in training.
    """

    problems: list[str]
    notes: list[str]
    paths: list[ExpectedPath]
    settings: dict[str, Any]
    options: dict[str, str]
    versions: dict[str, str]
    truths: list[Truth]
    sources: list[Source]
    samples: list[Sample]
    basecallers: list[Basecaller]
    first_basecaller: str | None
    calls: list[CallSet]
    assemblies: list[Assembly]
    groups: list[Group]
    training: Training | None
    release_dates: dict[str, str]
