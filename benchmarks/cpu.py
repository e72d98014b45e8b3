"""poremark beside its peers on this machine's CPU: `make benchmark`, or name some sections.

Peers must be on PATH: scrappie, minimap2 and racon (`make test-setup` installs them), and optionally qcat (Debian).
"""

import shutil
from pathlib import Path

from synthetic import write_genome, write_reads
from timing import FAST, Cost, Rows, data, main, scored, timed, warm

from poremark.formats.results import read_summary, table_rows
from poremark.support.parallel import available_cores

CORES = available_cores()


def basecalling() -> Rows:
    signal, reference = data("r94-ecoli-f5c/fast5_files"), data("references/ecoli_K12_MG1655.fasta.gz")
    peer = timed(
        "env",
        f"OMP_NUM_THREADS={CORES}",
        "OPENBLAS_NUM_THREADS=1",
        "scrappie",
        "raw",
        "--uuid",
        signal,
        stdout=Path("peer.fa"),
    )
    yield (
        "`scrappie raw`, 5.5 M samples",
        peer,
        f"identity {scored('reads', 'peer.fa', reference)['median_identity']:.5f}",
    )
    ours = warm("poremark-basecall", data(FAST), signal, "-o", "calls.bam")
    identity = scored("reads", "calls.bam", reference)["median_identity"]
    yield "fast v3.4, the same reads", ours, f"identity {identity:.5f}; {peer.seconds / ours.seconds:.1f} times as fast"


def chunks() -> Rows:
    signal, reference = data("r94-klebsiella-wick"), data("references/kpneumoniae_MGH78578.fasta.gz")
    calling = warm("poremark-basecall", data(FAST), signal, "-o", "calls.bam")
    chunking = warm("poremark-chunks", data(FAST), signal, "--reference", reference, "-o", "chunks")
    yield "Chunks from 9.0 M samples", chunking, f"{chunking.seconds / calling.seconds:.2f} times basecalling them"


def consensus() -> Rows:
    reads, reference = (
        data(f"reads-ecoli-r94-deep-medaka/{name}") for name in ("test_reads.fasta.gz", "derived_reference.fasta")
    )

    def errors(assembly: str) -> str:
        found = scored("assembly", assembly, reference)
        return f"{found['small_errors']} small errors; {found['errors'] - found['small_errors']} bases in large gaps"

    ours = warm("poremark-consensus", reads, "--reference", reference, "-o", "ours.fa")
    repeats = [f"repeat{number}.fa" for number in range(10)]
    wick = Cost()
    for number, repeat in enumerate(repeats):
        wick += timed(
            "poremark-wick-consensus", "repeat", reads, "--reference", reference, "--number", number, "-o", repeat
        )
    wick += timed("poremark-wick-consensus", "final", *repeats, "--reference", reference, "-o", "wick.fa")
    yield "Wick's protocol with Racon, 8 Mb of R9.4 reads", wick, errors("wick.fa")
    yield (
        "Both default consensuses, the same reads",
        ours,
        f"{errors('ours.fa')}; {read_summary(Path('scores/plain'))['small_errors']} small errors in the plain one; "
        f"1/{wick.cpu_seconds / ours.cpu_seconds:.0f} of the CPU time",
    )


def scoring() -> Rows:
    write_reads(Path("reads.fq"), write_genome(Path("genome.fa"), 5_000_000), 10_000, 10_000)
    peer, ours = Cost(), Cost()
    for name in ("first", "second"):
        peer += timed("minimap2", "-c", "-x", "map-ont", "-t", CORES, "genome.fa", "reads.fq")
        ours += timed("poremark-score-reads", "reads.fq", "--reference=genome.fa", "--basecaller", name, "-o", name)
    ours += timed("poremark-report", "first", "second", "-o", "report.html")
    yield "`minimap2 -c`, two sets of 100 Mb of simulated reads", peer, ""
    ratio = ours.cpu_seconds / peer.cpu_seconds
    yield "Scoring both, comparing them and writing the report", ours, f"{ratio:.2f} times the CPU time"


def demultiplexing() -> Rows:
    reads = data("barcoded-qcat/barcode_1k.fastq.gz")
    ours = warm("poremark-demux", reads, "--kit", "SQK-RBK001", "-o", "barcodes.tsv")
    note = f"{sum(row['barcode'] != 'unclassified' for row in table_rows(Path('barcodes.tsv')))} assigned"
    if shutil.which("qcat"):
        timed("gzip", "-dc", reads, stdout=Path("reads.fastq"))
        peer = warm("qcat", "-f", "reads.fastq", "-k", "RBK001", "--tsv", stdout=Path("qcat.tsv"))
        yield (
            "qcat, 989 reads",
            peer,
            f"{sum(row['barcode'] != 'none' for row in table_rows(Path('qcat.tsv')))} assigned",
        )
        note += f"; {ours.cpu_seconds / peer.cpu_seconds:.2f} of the CPU time"
    yield "Demultiplexing 989 reads", ours, note


def wick_size() -> Rows:
    write_reads(Path("reads.fq"), write_genome(Path("genome.fa"), 5_000_000), 20_000, 25_000)
    cost = timed("poremark-score-reads", "reads.fq", "--reference", "genome.fa", "-o", "reads")
    cost += timed("poremark-consensus", "reads.fq", "--reference", "genome.fa", "-o", "consensus.fa")
    cost += timed("poremark-score-assembly", "consensus.fa", "--reference", "genome.fa", "-o", "scores")
    yield "5 Mb genome at 100x: score, assemble, score", cost, f"{read_summary(Path('scores'))['errors']} errors"


if __name__ == "__main__":
    main(("Work", "Cost", "Result"), [basecalling, chunks, consensus, scoring, demultiplexing, wick_size])
