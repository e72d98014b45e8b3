"""Large inputs, made quickly."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from poremark.formats.fasta import Contig, write_contigs
from poremark.support import dna


def write_genome(path: Path, bases: int, contigs: int = 1, diploid: bool = False) -> list[dna.Codes]:
    """A diploid genome's second haplotype differs from the first at 0.5% of its bases."""
    random = np.random.default_rng(0)
    sequences = [random.integers(4, size=bases // contigs, dtype=np.uint8) for _ in range(contigs // (1 + diploid))]
    sequences += [(codes + (random.random(len(codes)) < 0.005)) & np.uint8(3) for codes in sequences if diploid]
    write_contigs((Contig(f"contig{number}", dna.decode(codes)) for number, codes in enumerate(sequences)), path)
    return sequences


def write_assembly(path: Path, genome: list[dna.Codes]) -> None:
    """The contigs with one base in 300 lost."""
    random = np.random.default_rng(2)
    kept = (codes[random.random(len(codes)) > 1 / 300] for codes in genome)
    write_contigs((Contig(f"piece{number}", dna.decode(codes)) for number, codes in enumerate(kept)), path)


def write_pairs(first: Path, second: Path, genome: dna.Codes) -> None:
    """Exact pairs of 150 bases from fragments of 400, at 30x."""
    starts = np.random.default_rng(3).integers(len(genome) - 400, size=len(genome) // 10)
    with first.open("w") as forward, second.open("w") as reverse:
        for number, start in enumerate(starts):
            fragment = genome[start : start + 400]
            for file, codes in ((forward, fragment), (reverse, 3 - fragment[::-1])):
                file.write(f"@pair{number}\n{dna.decode(codes[:150])}\n+\n{'I' * 150}\n")


def write_reads(path: Path, genome: list[dna.Codes], count: int, length: int) -> None:
    """Reads of about 90% identity, with more deletions than insertions, as FASTQ."""
    with path.open("w") as file:
        for number, bases in enumerate(_reads(genome, count, length)):
            file.write(f"@read{number}\n{bases}\n+\n{'+' * len(bases)}\n")


def _reads(genome: list[dna.Codes], count: int, length: int) -> Iterator[str]:
    random = np.random.default_rng(1)
    for _ in range(count):
        contig = genome[random.integers(len(genome))]
        start = int(random.integers(len(contig) - length + 1))
        chance = random.random(length)
        copies = (chance > 0.04).astype(np.int64) + (chance > 0.975)
        codes = np.repeat(contig[start : start + length], copies)
        wrong = random.random(len(codes)) < 0.045
        codes[wrong] = random.integers(4, size=wrong.sum())
        yield dna.decode(3 - codes[::-1] if random.integers(2) else codes)
