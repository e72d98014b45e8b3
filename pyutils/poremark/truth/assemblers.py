"""Running hifiasm, SKESA and Unicycler. Each works in a folder that holds its reads under the plain names below."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from poremark.formats.fasta import Contig, read_contigs
from poremark.support.dna import reverse_complement
from poremark.support.errors import InputError
from poremark.support.programs import run_program

HIFI, MATE_1, MATE_2, NANOPORE = "hifi.fasta", "mate_1.fastq", "mate_2.fastq", "nanopore.fastq"
# Below this, counting every k-mer takes less memory than hifiasm's Bloom filter would.
_BLOOM_FILTER_FROM_BASES = 5_000_000_000
_BLOOM_FILTER_BITS = 37
_SKESA_MIN_MEMORY = 3


@dataclass(frozen=True)
class Resources:
    threads: int
    memory_gb: int


def hifiasm(folder: Path, read_bases: int, resources: Resources) -> Iterator[Contig]:
    """Both haplotypes, or the primary contigs if hifiasm separated none. A contig that both have is given once."""
    bits = bloom_filter_bits(read_bases, resources.memory_gb)
    run_program(["hifiasm", "-o", "assembly", "-t", resources.threads, f"-f{bits}", HIFI], cwd=folder)
    haplotypes = {f"{name}_": folder / f"assembly.bp.{name}.p_ctg.gfa" for name in ("hap1", "hap2")}
    graphs = {prefix: path for prefix, path in haplotypes.items() if _has_content(path)}
    given: set[bytes] = set()
    for prefix, path in (graphs or {"": folder / "assembly.bp.p_ctg.gfa"}).items():
        for contig in _segments(path, prefix) if _has_content(path) else ():
            digest = sha256(min(contig.sequence, reverse_complement(contig.sequence)).encode()).digest()
            if digest not in given:
                given.add(digest)
                yield contig


def bloom_filter_bits(read_bases: int, memory_gb: int) -> int:
    """hifiasm's `-f`: no filter for small inputs, and else its default of 16 GB or at most half of the memory."""
    if read_bases < _BLOOM_FILTER_FROM_BASES:
        return 0
    return min(_BLOOM_FILTER_BITS, int(math.log2(memory_gb * 2**33 / 2)))


def skesa(folder: Path, resources: Resources) -> Iterator[Contig]:
    if resources.memory_gb < _SKESA_MIN_MEMORY:
        raise InputError(f"--memory {resources.memory_gb}: SKESA needs at least {_SKESA_MIN_MEMORY} GB")
    limits = ["--cores", resources.threads, "--memory", resources.memory_gb]
    run_program(["skesa", "--reads", f"{MATE_1},{MATE_2}", *limits, "--contigs_out", "contigs.fasta"], cwd=folder)
    yield from _contigs(folder / "contigs.fasta")


def unicycler(folder: Path, resources: Resources) -> Iterator[Contig]:
    reads = ["-1", MATE_1, "-2", MATE_2, "-l", NANOPORE]
    limits = ["-t", resources.threads, f"--spades_options=-m {resources.memory_gb}"]
    run_program(["unicycler", *reads, *limits, "--keep", 0, "-o", "assembly"], cwd=folder)
    yield from _contigs(folder / "assembly/assembly.fasta")


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _contigs(path: Path) -> Iterator[Contig]:
    if _has_content(path):
        for contig in read_contigs(path):
            yield Contig(contig.name, contig.sequence, "circular=true" * contig.circular)


def _segments(graph: Path, prefix: str) -> Iterator[Contig]:
    with graph.open() as lines:
        for line in lines:
            if line.startswith("S\t"):
                name, sequence = line.split()[1:3]
                # hifiasm ends a contig's name in l if it is linear and in c if it is circular.
                yield Contig(prefix + name, sequence, "circular=true" * name.endswith("c"))
