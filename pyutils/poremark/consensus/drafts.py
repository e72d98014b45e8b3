"""A draft on disk under plain contig names, and the alignments to it that polishers need."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pysam

from poremark.consensus.read_pool import ReadPool
from poremark.formats.fasta import Contig, write_contigs
from poremark.support.programs import run_program


@dataclass(frozen=True)
class Draft:
    """`folder` is private to this draft, since programs leave indexes beside their inputs and reuse what they find."""

    folder: Path
    sequences: dict[str, str]

    @property
    def fasta(self) -> Path:
        return self.folder / "draft.fasta"

    def align_as_paf(self, reads: ReadPool, threads: int, *options: str) -> Iterator[list[str]]:
        """The fields of each line that minimap2 reports."""
        with self._minimap2(reads, threads, "alignments.paf", *options).open() as lines:
            yield from (line.split() for line in lines)

    def align_as_bam(self, reads: ReadPool, threads: int) -> Path | None:
        """A sorted and indexed BAM, or None if no read has a place of its own."""
        text, bam = self._minimap2(reads, threads, "alignments.sam", "-a", "--secondary=no"), self.folder / "reads.bam"
        pysam.sort("-l", "1", "-o", str(bam), str(text), catch_stdout=False)
        text.unlink()
        pysam.index(str(bam))
        with pysam.AlignmentFile(str(bam)) as records:
            return bam if any(record.mapping_quality and not record.is_supplementary for record in records) else None

    def revised_by(self, fasta: Path) -> list[str]:
        """The sequences in a polisher's output, in the draft's order. Any that it dropped stay as they were."""
        with pysam.FastxFile(str(fasta)) as records:
            polished = {record.name: record.sequence for record in records}
        return [(polished.get(name) or bases).upper() for name, bases in self.sequences.items()]

    def _minimap2(self, reads: ReadPool, threads: int, name: str, *options: str) -> Path:
        # With an index in several parts, minimap2 would report a primary alignment for each.
        command = ["minimap2", "-x", "map-ont", "-I", "1000G", "-K", "50M", "-t", threads, *options]
        run_program([*command, self.fasta, reads.path], stdout=self.folder / name)
        return self.folder / name


@contextmanager
def draft_on_disk(sequences: Sequence[str], scratch: Path) -> Iterator[Draft]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        draft = Draft(Path(folder).absolute(), {f"contig{number}": bases for number, bases in enumerate(sequences)})
        write_contigs((Contig(name, bases) for name, bases in draft.sequences.items()), draft.fasta)
        yield draft
