"""The `summary.json` of the steps that a report describes, and that no verdict rests on."""

from poremark.formats.summaries import ReferenceFacts, StoredResult


class DepthTrials(StoredResult):
    """Consensuses of the same sequence from fewer reads. `depth.tsv` has a row for each depth and replicate."""

    sample: str
    basecaller: str
    depths: list[float]
    reference: ReferenceFacts


class Polishing(StoredResult):
    """What a polisher did to one consensus.

    `version` is None if the draft was empty, so that the polisher never ran.
    """

    sample: str | None
    basecaller: str | None
    polisher: str
    version: str | None
    model: str | None
    rounds: int


class BarcodeCounts(StoredResult):
    """The reads under each barcode, in one shard of one sequencing run."""

    run: str
    shard: str
    counts: dict[str, int]


class AssembledTruth(StoredResult):
    """A reference that poremark assembled for some samples."""

    samples: list[str]
    assembler: str
    version: str | None
    contigs: int
    bases: int
    longest: int | None = None
    n50: int | None = None
    circular_contigs: int | None = None
