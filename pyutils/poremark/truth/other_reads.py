"""`poremark-assemble`: from reads to `truth.fasta` and its statistics."""

import logging
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from poremark.formats.fasta import Contig, read_contigs, write_contigs
from poremark.formats.results import Summary, write_summary
from poremark.support.dna import n50
from poremark.support.errors import InputError, require_file
from poremark.support.outputs import atomic_folder, scratch_beside
from poremark.support.programs import program_version
from poremark.truth import assemblers
from poremark.truth.assemblers import Resources
from poremark.truth.read_sets import ReadCounts, copy_all, copy_hifi, copy_pairs

log = logging.getLogger(__name__)

_ASSEMBLERS = {
    ("hifi",): "hifiasm",
    ("illumina_1", "illumina_2"): "skesa",
    ("illumina_1", "illumina_2", "nanopore"): "unicycler",
}


@dataclass(frozen=True)
class TruthReads:
    hifi: Path | None = None
    illumina_1: Path | None = None
    illumina_2: Path | None = None
    nanopore: Path | None = None

    @property
    def files(self) -> dict[str, Path]:
        return {kind: path for kind, path in asdict(self).items() if path}


def assemble_truth(reads: TruthReads, output: Path, samples: Sequence[str], resources: Resources) -> None:
    files = reads.files
    if not (assembler := _ASSEMBLERS.get(tuple(files))):
        raise InputError("give either --hifi, or --illumina-1 and --illumina-2, maybe with --nanopore")
    for path in files.values():
        require_file(path)
    version = program_version([assembler, "--version"])
    with atomic_folder(output, "assemble", files.values()) as folder, _workspace(folder) as workspace:
        counts = _stage(files, workspace)
        read_bases = sum(count.kept_bases for count in counts.values())
        log.info("Assembling %s bases of reads with %s %s.", f"{read_bases:,}", assembler, version)
        truth = folder / "truth.fasta"
        write_contigs(_assemble(assembler, workspace, read_bases, resources), truth)
        if not truth.stat().st_size:
            names = " and ".join(map(str, files.values()))
            raise InputError(f"{names}: {assembler} assembled no contigs from these reads; are there enough of them?")
        statistics = _statistics(truth)
        read_sets = {kind: {"file": files[kind].name, **asdict(count)} for kind, count in counts.items()}
        about = {"samples": list(samples), "assembler": assembler, "version": version}
        write_summary(folder, "truth", {**about, **statistics, "read_sets": read_sets})
    log.info("Wrote %(contigs)d contigs of %(bases)d bases, with an N50 of %(n50)d.", statistics)


@contextmanager
def _workspace(folder: Path) -> Iterator[Path]:
    """On the output's disk, unless that path has characters that Unicycler's helpers cannot take."""
    is_plain = re.fullmatch(r"[\w./-]+", str(folder.resolve()), re.ASCII)
    with scratch_beside(folder / "work") if is_plain else tempfile.TemporaryDirectory(prefix="poremark-") as path:
        yield Path(path)


def _stage(files: dict[str, Path], workspace: Path) -> dict[str, ReadCounts]:
    if "hifi" in files:
        return {"hifi": copy_hifi(files["hifi"], workspace / assemblers.HIFI)}
    mates = workspace / assemblers.MATE_1, workspace / assemblers.MATE_2
    first, second = copy_pairs((files["illumina_1"], files["illumina_2"]), mates)
    counts = {"illumina_1": first, "illumina_2": second}
    if "nanopore" in files:
        counts["nanopore"] = copy_all(files["nanopore"], workspace / assemblers.NANOPORE)
    return counts


def _assemble(assembler: str, workspace: Path, read_bases: int, resources: Resources) -> Iterator[Contig]:
    if assembler == "hifiasm":
        return assemblers.hifiasm(workspace, read_bases, resources)
    return (assemblers.skesa if assembler == "skesa" else assemblers.unicycler)(workspace, resources)


def _statistics(truth: Path) -> Summary:
    shapes = [(len(contig.sequence), contig.circular) for contig in read_contigs(truth)]
    lengths = np.array([length for length, _ in shapes])
    return {
        "contigs": len(lengths),
        "bases": int(lengths.sum()),
        "n50": n50(lengths),
        "longest": int(lengths.max()),
        "circular_contigs": sum(circular for _, circular in shapes),
    }
