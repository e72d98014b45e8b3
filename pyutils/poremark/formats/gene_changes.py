"""What an assembly's result says about genes: the counts in its summary, and the rows of `genes.tsv`."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from poremark.formats.genes import GeneSource

GENES_FILE = "genes.tsv"


class Effect(StrEnum):
    FRAMESHIFT = "frameshift"
    STOP_GAINED = "stop_gained"
    STOP_LOST = "stop_lost"
    DELETED = "deleted"
    START_LOST = "start_lost"
    PROTEIN_CHANGED = "protein_changed"
    SILENT = "silent"
    NONCODING = "noncoding"
    MISSING = "missing"


BREAKING = (Effect.FRAMESHIFT, Effect.STOP_GAINED, Effect.STOP_LOST, Effect.DELETED)


class GeneRow(NamedTuple):
    """A changed or missing gene. Positions start at 1, and two assemblies with one `allele` have the same sequence."""

    gene: str
    symbol: str
    product: str
    contig: str
    start: int
    end: int
    strand: str
    effect: Effect
    errors: int
    changes: str
    error_classes: str
    motifs: str
    allele: str


class GeneCounts(BaseModel, frozen=True):
    """What an assembly's errors do to its genes.

    The `scored` genes are whole in the assembly. `changed` of them have an error, and `broken` of those are broken.
    `origin` is the annotation file or the gene caller, and `checksum` is equal for equal sets of genes.
    """

    source: GeneSource
    origin: str
    checksum: str
    scored: int
    missing: int
    changed: int
    broken: int
