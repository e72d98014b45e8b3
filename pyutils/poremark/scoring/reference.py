"""`poremark-reference`: what scoring needs of a reference, made once."""

from pathlib import Path

from poremark.alignment.aligner import index_reference
from poremark.formats.reference import TRUSTED, Reference, TruthKind
from poremark.formats.results import write_summary
from poremark.scoring.gene_finding import find_genes
from poremark.support.outputs import atomic_folder


def prepare_reference(
    source: Path, output: Path, threads: int, annotation: Path | None = None, truth: TruthKind = TRUSTED
) -> None:
    """Writes the checked sequence, its genes and its indexes, into a folder that every `--reference` option accepts."""
    with atomic_folder(output, "reference", [source, *filter(None, [annotation])]) as folder:
        reference = Reference.prepare(source, folder, truth)
        find_genes(reference, source, annotation).store_in(reference)
        index_reference(reference, threads)
        write_summary(folder, "reference", reference.statistics())
