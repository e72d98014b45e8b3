"""Each script on an input and on ten times as much, and on the extremes that labs bring: `make benchmark-scale`."""

import re
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from synthetic import write_assembly, write_genome, write_pairs, write_reads
from timing import Cost, Rows, main, timed, warm

from poremark.formats.fast5_files import write_single_read_files
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import write_table
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.reads.draw.request import DrawRequest, Quota

Costs = Iterator[tuple[str, Cost]]


def at_two_sizes(measure: Callable[[int], Costs], size: int, unit: str) -> Rows:
    small, large = dict(measure(size)), dict(measure(10 * size))
    return ((f"{name}: {size:,} and {10 * size:,} {unit}", small[name], large[name]) for name in small)


def simulated_reads(count: int, samples: int) -> Iterator[SignalRead]:
    timed("poremark-simulate", "--genome-length", 5000, "--depth", 5, "-o", "seed")
    for number, read in enumerate(islice(cycle(read_signal([Path("seed")])), count)):
        yield replace(read, read_id=str(uuid.UUID(int=number)), signal=np.resize(read.signal, samples))


def start_up() -> Rows:
    """The slowest script to load its command line and all the library that it calls. Training needs PyTorch."""
    costs = {}
    for script in sorted((Path(__file__).parent.parent / "bin").glob("poremark-*")):
        modules = re.findall(r"from (poremark\.\S+) import", script.read_text())
        costs[script.name] = warm(sys.executable, "-c", f"import {', '.join(['poremark.support.cli', *modules])}")
    del costs["poremark-train"]
    slowest = max(costs, key=lambda name: costs[name].seconds)
    yield (
        f"Starting the slowest script but `train`: `{slowest.removeprefix('poremark-')}`",
        f"{costs[slowest].seconds} s",
        "",
    )


def whole_flow() -> Rows:
    def measure(bases: int) -> Costs:
        reference = ("--reference", "run/genome.fasta")
        commands = [
            ("simulate", "--genome-length", bases, "--depth", 20, "-o", "run"),
            ("ingest", "run", "-o", "shards"),
            ("basecall", "starter", "shards", "--emit-moves", "-o", "calls.bam"),
            ("demux", "calls.bam", "--kit", "SQK-NBD114-96", "-o", "barcodes.tsv"),
            ("select", *reference, "--call-set", "calls.bam", "--role", "both", "-o", "split"),
            ("guard", *reference, "--tested-reference", reference[1], "--tested", "split/tested.bed", "-o", "kept.bed"),
            ("route", "batches", "split/manifest.tsv", "--index", "shards/shard_0000.tsv", "-o", "routed"),
            ("chunks", "starter", "shards", *reference, "--calls", "calls.bam", "-o", "chunks"),
            ("train", "chunks", "--from", "starter", "--epochs", 1, "-o", "trained"),
            ("external", "convert", "shards", "--format", "fast5", "-o", "converted"),
            ("score-reads", "calls.bam", *reference, "-o", "results/reads"),
            ("consensus", "calls.bam", *reference, "-o", "consensus.fa"),
            ("wick-consensus", "repeat", "calls.bam", *reference, "--number", 0, "-o", "repeat.fa"),
            ("polish", "consensus.fa", "calls.bam", "--polisher", "racon", "-o", "polished"),
            ("score-assembly", "consensus.fa", *reference, "--basecaller", "calls", "-o", "results/assembly"),
            ("report", "results", "-o", "report.html"),
        ]
        for script, *arguments in commands:
            yield f"`{script}`", (warm if bases < 100_000 else timed)(f"poremark-{script}", *arguments)
        yield (
            "Pipeline",
            timed(
                "nextflow",
                "run",
                Path(__file__).parent.parent,
                "--signal",
                "run",
                *reference,
                "--models",
                "starter",
                "--outdir",
                "flow",
            ),
        )

    return at_two_sizes(measure, 20_000, "bases at 20x")


def truth_from_reads() -> Rows:
    def measure(bases: int) -> Costs:
        write_pairs(Path("1.fq"), Path("2.fq"), write_genome(Path("genome.fa"), bases)[0])
        yield "`assemble`", timed("poremark-assemble", "--illumina-1", "1.fq", "--illumina-2", "2.fq", "-o", "truth")

    return at_two_sizes(measure, 20_000, "bases of Illumina pairs at 30x")


def many_reads() -> Rows:
    def measure(count: int) -> Costs:
        write_reads(Path("reads.fq"), write_genome(Path("genome.fa"), 100_000), count, 200)
        reference, calls = ("--reference", "genome.fa"), ("--call-set", "reads.fq", "--placing-calls", "reads.fq")
        yield "`score-reads`", timed("poremark-score-reads", "reads.fq", *reference, "-o", "scores")
        yield "`select`", timed("poremark-select", *reference, *calls, "--role", "both", "-o", "split")
        yield "`draw`", timed("poremark-draw", "calls", "reads.fq", "--budget", 1_000_000, "-o", "drawn")
        yield "`demux`", timed("poremark-demux", "reads.fq", "--kit", "SQK-RBK004", "-o", "barcodes.tsv")

    return at_two_sizes(measure, 200_000, "reads")


def long_read() -> Rows:
    def measure(bases: int) -> Costs:
        with Pod5Writer(Path(f"{bases}.pod5")) as file:
            file.write(next(simulated_reads(1, 9 * bases)))
        yield "`basecall`", timed("poremark-basecall", "starter", f"{bases}.pod5", "-o", "calls.bam")
        write_reads(Path("read.fq"), write_genome(Path("genome.fa"), 3_000_000), 1, bases)
        yield "`score-reads`", timed("poremark-score-reads", "read.fq", "--reference", "genome.fa", "-o", "scores")

    return at_two_sizes(measure, 200_000, "bases in one read")


def many_files() -> Rows:
    def measure(count: int) -> Costs:
        Path(f"fast5_{count}").mkdir()
        write_single_read_files(simulated_reads(count, 4000), Path(f"fast5_{count}"))
        yield "`ingest`", timed("poremark-ingest", f"fast5_{count}", "-o", "shards")
        barcodes = [f"barcode{number:02d}" for number in range(1, 97)]
        rows = zip((str(uuid.UUID(int=number)) for number in range(count)), cycle(barcodes))
        write_table(Path("barcodes.tsv"), ("read_id", "barcode"), rows)
        request = DrawRequest(quotas=tuple(Quota(barcode=barcode, bases=2000) for barcode in barcodes))
        Path("request.json").write_text(request.model_dump_json())
        options = "--request", "request.json", "--barcodes", "barcodes.tsv", "-o", "drawn"
        yield "`draw` of 96 barcodes", timed("poremark-draw", "signal", "shards", *options)

    return at_two_sizes(measure, 1000, "FAST5 files")


def large_genome() -> Rows:
    def measure(megabases: int) -> Costs:
        genome = write_genome(Path("genome.fa"), megabases * 10**6, 4 * megabases, diploid=True)
        write_reads(Path("reads.fq"), genome[:: len(genome) // 2], 1000, 10_000)
        write_assembly(Path("assembly.fa"), genome[::10])
        reference = ("--reference", "indexed")
        Path("tested.bed").write_text("".join(f"contig{number}\t0\t250000\n" for number in range(0, len(genome), 5)))
        tested = ("--tested-reference", "indexed", "--tested", "tested.bed")
        yield "`reference`", timed("poremark-reference", "genome.fa", "-o", "indexed")
        yield "`guard`, a fifth held out", timed("poremark-guard", *reference, *tested, "-o", "kept.bed")
        yield "`score-reads`, 10 Mb", timed("poremark-score-reads", "reads.fq", *reference, "-o", "scores")
        yield "`consensus`, 10 Mb", timed("poremark-consensus", "reads.fq", *reference, "-o", "consensus.fa")
        yield "`score-assembly`, a tenth", timed("poremark-score-assembly", "assembly.fa", *reference, "-o", "errors")

    return at_two_sizes(measure, 100, "Mb of diploid genome")


if __name__ == "__main__":
    main(
        ("Work", "Smaller", "Ten times as much"),
        [start_up, whole_flow, truth_from_reads, many_reads, long_read, many_files, large_genome],
    )
