"""What an assembly's result says about its completeness: the counts in its summary, and the rows of `replicons.tsv`."""

from typing import NamedTuple

from pydantic import BaseModel

REPLICONS_FILE = "replicons.tsv"


class RepliconRow(NamedTuple):
    """One contig of the reference. It is lost if the assembly covers less than half of it."""

    contig: str
    length: int
    covered: float
    pieces: int
    lost: bool


class Completeness(BaseModel, frozen=True):
    """How much of the reference's replicons an assembly has, and in how many pieces.

    `pieces` is of the replicons that are not lost. An extra contig aligns nowhere in the reference.
    """

    replicons: int
    lost_replicons: int
    fragmented_replicons: int
    pieces: int
    extra_contigs: int
    extra_contig_bases: int
