"""The trusted genome: checked and indexed once, then read from disk as needed."""

import hashlib
import json
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final, Literal

import numpy as np

from poremark.formats.discovery import bare_name
from poremark.formats.fasta import Contig, read_contigs
from poremark.support.dna import n50
from poremark.support.outputs import scratch_beside

# Every kind but the first is made from the sample's own nanopore reads.
TruthKind = Literal["trusted", "relative", "own", "assembled"]
TRUSTED: Final = "trusted"
# The word in the titles of a truth that poremark built, which keeps it from passing for a trusted genome later.
OWN_TRUTH_MARK = "poremark_truth=from_reads"


class Reference:
    """A folder written by `Reference.prepare`. Reading from it is safe in any number of threads and processes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.fasta = folder / "reference.fasta"
        layout = json.loads((folder / "reference.json").read_text())
        self.source = Path(layout["source"])
        self.checksum: str = layout["sha256"]
        self.lengths: dict[str, int] = layout["lengths"]
        self.circular: set[str] = set(layout["circular"])
        self.truth: TruthKind = layout.get("truth", TRUSTED)
        self._offsets: dict[str, int] = layout["offsets"]
        self._descriptor = os.open(self.fasta, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    @classmethod
    def prepare(cls, source: Path, folder: Path, truth: TruthKind = TRUSTED) -> "Reference":
        lengths, offsets, circular, digests = {}, {}, [], []
        with (folder / "reference.fasta").open("wb") as file:
            for contig in read_contigs(source):
                sequence = contig.sequence.encode()
                file.write(f">{contig.name}{' circular=true' * contig.circular}\n".encode())
                lengths[contig.name], offsets[contig.name] = len(sequence), file.tell()
                file.write(sequence + b"\n")
                circular += [contig.name] * contig.circular
                if truth == TRUSTED and OWN_TRUTH_MARK in contig.description.split():
                    truth = "assembled"
                digests.append(contig.name.encode() + hashlib.sha256(sequence).digest())
        # Compression, letter case, wrapping and contig order do not make a different truth.
        checksum = hashlib.sha256(b"".join(sorted(digests))).hexdigest()
        layout = {
            "source": source.name,
            "sha256": checksum,
            "lengths": lengths,
            "offsets": offsets,
            "circular": circular,
            "truth": truth,
        }
        (folder / "reference.json").write_text(json.dumps(layout))
        return cls(folder)

    @property
    def name(self) -> str:
        return bare_name(self.source)

    @property
    def bases(self) -> int:
        return sum(self.lengths.values())

    def fetch(self, contig: str, start: int = 0, end: int | None = None) -> str:
        """A stretch of a contig. Positions beyond either end read as N."""
        offset, length = self._offsets[contig], self.lengths[contig]
        end = length if end is None else end
        first, last = min(max(start, 0), length), min(max(end, 0), length)
        inside = os.pread(self._descriptor, max(0, last - first), offset + first).decode()
        return ("N" * (min(first, end) - start) + inside).ljust(end - start, "N")

    def statistics(self) -> dict[str, object]:
        lengths = np.array(list(self.lengths.values()))
        return {
            "file": self.source.name,
            "sha256": self.checksum,
            "truth": self.truth,
            "contigs": len(lengths),
            "circular_contigs": len(self.circular),
            "bases": self.bases,
            "longest": int(lengths.max()),
            "n50": n50(lengths),
        }

    def contigs(self) -> Iterator[Contig]:
        return (Contig(name, self.fetch(name), "circular=true" * (name in self.circular)) for name in self.lengths)


@contextmanager
def open_reference(path: Path, beside: Path) -> Iterator[Reference]:
    """A prepared folder as it is, or a sequence file prepared in a scratch folder next to `beside`."""
    if (path / "reference.json").is_file():
        yield Reference(path)
    else:
        with scratch_beside(beside) as scratch:
            yield Reference.prepare(path, scratch)
