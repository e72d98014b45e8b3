"""A reference's genes, and the file that keeps them in a prepared reference."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from pydantic import TypeAdapter

from poremark.formats.reference import Reference
from poremark.support.dna import reverse_complement
from poremark.support.errors import reading
from poremark.support.intervals import Span

BACTERIAL_CODE: Final = 11
START_CODONS = ("ATG", "GTG", "TTG")
GeneSource = Literal["genbank", "gff3", "bed", "called"]


@dataclass(frozen=True)
class Gene:
    """A coding sequence, or a locus of a typing scheme.

    `parts` are in the order of the forward strand, and one that runs over the origin ends past the contig's length.
    `phase` is the number of bases before the first whole codon, or None for a locus that has no open reading frame.
    """

    name: str
    contig: str
    parts: tuple[Span, ...]
    reverse: bool
    phase: int | None = 0
    symbol: str = ""
    product: str = ""
    genetic_code: int = BACTERIAL_CODE

    def bases(self, circles: Reference) -> str:
        """The gene's sequence in this genome. `circles` must let positions run past the origin."""
        return self.spliced([circles.fetch(self.contig, *part) for part in self.parts])

    def spliced(self, parts: list[str]) -> str:
        return reverse_complement("".join(parts)) if self.reverse else "".join(parts)

    def protein(self, bases: str) -> str:
        """The translation of one version of the gene, with `*` for each stop."""
        from Bio.Seq import translate

        framed = bases[self.phase or 0 :]
        return str(translate(framed[: len(framed) // 3 * 3], self.genetic_code))


@dataclass(frozen=True)
class GeneSet:
    """A reference's genes.

    `origin` is the name of the file that the genes came from, or the program that called them.
    """

    source: GeneSource
    origin: str
    genes: list[Gene]

    def store_in(self, reference: Reference) -> None:
        _path(reference).write_bytes(TypeAdapter(GeneSet).dump_json(self))

    @staticmethod
    def stored_in(reference: Reference) -> "GeneSet | None":
        if not (path := _path(reference)).exists():
            return None
        with reading(path, "a list of genes"):
            return TypeAdapter(GeneSet).validate_json(path.read_bytes())


def _path(reference: Reference) -> Path:
    return reference.folder / "genes.json"
