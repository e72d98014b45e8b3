"""Each script on an input and on ten times as much, and on the extremes that labs bring: `make benchmark-scale`."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from synthetic import write_assembly, write_genome, write_pairs, write_reads
from timing import Cost, Rows, main, timed

from poremark import __version__
from poremark.formats.fast5_files import write_single_read_files
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.results import write_summary, write_table
from poremark.formats.signal import read_signal
from poremark.formats.signal_read import SignalRead
from poremark.planning.request import Request
from poremark.reads.draw.request import DrawRequest, Quota
from poremark.reads.manifest import MANIFEST_COLUMNS

Costs = Iterator[tuple[str, Cost]]
ROOT = Path(__file__).parent.parent


def at_two_sizes(measure: Callable[[int], Costs], size: int, unit: str) -> Rows:
    small, large = dict(measure(size)), dict(measure(10 * size))
    return ((f"{name}: {size:,} and {10 * size:,} {unit}", small[name], large[name]) for name in small)


def each_script(commands: Sequence[tuple[object, ...]]) -> Costs:
    """Each command starts with a script's name, and any subcommand, without `poremark-`."""
    for name, *arguments in commands:
        yield f"`{name}`", timed(*f"poremark-{name}".split(), *arguments)


def simulated_reads(count: int, samples: int) -> Iterator[SignalRead]:
    timed("poremark-simulate", "--genome-length", 5000, "--depth", 5, "-o", "seed")
    for number, read in enumerate(islice(cycle(read_signal([Path("seed")])), count)):
        yield replace(read, read_id=str(uuid.UUID(int=number)), signal=np.resize(read.signal, samples))


def signal_to_report() -> Rows:
    def measure(bases: int) -> Costs:
        reference, shard = ("--reference", "run/genome.fasta"), ("--index", "shards/shard_0000.tsv")
        Path("record.txt").write_text("tool=other\nmodel=m\nversion=1\nhardware=h\nthreads=1\nstarted=0\nended=1\n")
        collected = *shard, "--record", "record.txt", "--speed", "speed.json", "-o", "collected.bam"
        commands = [
            (
                "simulate",
                "--genome-length",
                bases,
                "--depth",
                20,
                "--read-length",
                1000,
                "--modify",
                "dam",
                "--seed",
                20,
                "-o",
                "run",
            ),
            ("ingest", "run", "-o", "shards"),
            ("check-backend", "starter", "shards"),
            ("basecall", "starter", "shards", "--emit-moves", "-o", "called/calls.bam"),
            ("external convert", "shards", "--format", "fast5", "-o", "converted"),
            ("external collect", "called", *collected),
            ("demux", "called", "--kit", "SQK-NBD114-96", "-o", "barcodes.tsv"),
            ("select", *reference, "--call-set", "called", "--role", "both", "-o", "split"),
            ("route batches", "split/manifest.tsv", *shard, "-o", "routed"),
            ("chunks", "starter", "shards", *reference, "--calls", "called", "-o", "chunks"),
            ("train", "chunks", "--from", "starter", "--epochs", 0.25, "--learning-rate", 0.0007, "-o", "trained"),
            ("lineage", "trained/model", "-o", "lineage"),
            ("score-reads", "called", *reference, "-o", "results/reads"),
            ("report", "results", "-o", "report.html"),
        ]
        yield from each_script(commands)

    return at_two_sizes(measure, 2_500, "bases at 20x")


def reads_to_assembly() -> Rows:
    def measure(bases: int) -> Costs:
        write_reads(Path("reads.fq"), write_genome(Path("genome.fa"), bases), bases // 50, 1500)
        reference = ("--reference", "genome.fa")
        commands = [
            ("truth", "reads.fq", "-o", "truth"),
            ("consensus", "reads.fq", *reference, "-o", "consensus.fa"),
            ("consensus-step split", "reads.fq", *reference, "-o", "parts"),
            ("wick-consensus repeat", "reads.fq", *reference, "--number", 0, "-o", "repeat.fa"),
            ("polish", "consensus.fa", "reads.fq", "--polisher", "racon", "-o", "polished"),
            ("score-assembly", "consensus.fa", *reference, "-o", "errors"),
        ]
        yield from each_script(commands)

    return at_two_sizes(measure, 4_000, "bases at 30x")


def truth_from_reads() -> Rows:
    def measure(bases: int) -> Costs:
        write_pairs(Path("1.fq"), Path("2.fq"), write_genome(Path("genome.fa"), bases)[0])
        yield "`assemble`", timed("poremark-assemble", "--illumina-1", "1.fq", "--illumina-2", "2.fq", "-o", "truth")

    return at_two_sizes(measure, 5_000, "bases of Illumina pairs at 30x")


def many_reads() -> Rows:
    def measure(count: int) -> Costs:
        write_reads(Path("reads.fq"), write_genome(Path("genome.fa"), 100_000), count, 200)
        reference, calls = ("--reference", "genome.fa"), ("--call-set", "reads.fq", "--placing-calls", "reads.fq")
        yield "`score-reads`", timed("poremark-score-reads", "reads.fq", *reference, "-o", "scores")
        yield "`select`", timed("poremark-select", *reference, *calls, "--role", "both", "-o", "split")
        yield "`draw calls`", timed("poremark-draw", "calls", "reads.fq", "--budget", 1_000_000, "-o", "drawn")
        yield "`demux`", timed("poremark-demux", "reads.fq", "--kit", "SQK-RBK004", "-o", "barcodes.tsv")
        with Path("reads.fq").open() as lines, Path("tagged.fq").open("w") as tagged:
            for line, barcode in zip(lines, cycle(range(1, 96))):
                tagged.write(f"{line[:-1]} barcode=barcode{barcode:02d}\n" if line.startswith("@") else line)
        yield "`barcode-calls`", timed("poremark-barcode-calls", "tagged.fq", "--barcode", 1, "-o", "one")

    return at_two_sizes(measure, 10_000, "reads")


def long_read() -> Rows:
    def measure(bases: int) -> Costs:
        with Pod5Writer(Path(f"{bases}.pod5")) as file:
            file.write(next(simulated_reads(1, 9 * bases)))
        yield "`basecall`", timed("poremark-basecall", "starter", f"{bases}.pod5", "-o", "calls.bam")
        write_reads(Path("read.fq"), write_genome(Path("genome.fa"), 3_000_000), 1, bases)
        yield "`score-reads`", timed("poremark-score-reads", "read.fq", "--reference", "genome.fa", "-o", "scores")

    return at_two_sizes(measure, 50_000, "bases in one read")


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
        yield "`draw signal` of 96 barcodes", timed("poremark-draw", "signal", "shards", *options)
        yield "`draw ends`", timed("poremark-draw", "ends", "shards", "--request", "request.json", "-o", "ends")

    return at_two_sizes(measure, 300, "FAST5 files")


def large_genome() -> Rows:
    def measure(megabases: int) -> Costs:
        genome = write_genome(Path("genome.fa"), megabases * 10**6, 4 * megabases, diploid=True)
        write_reads(Path("reads.fq"), genome[:: len(genome) // 2], 300, 10_000)
        write_assembly(Path("assembly.fa"), genome[::10])
        reference = ("--reference", "indexed")
        Path("tested.bed").write_text("".join(f"contig{number}\t0\t250000\n" for number in range(0, len(genome), 5)))
        tested = ("--tested-reference", "indexed", "--tested", "tested.bed")
        yield "`reference`", timed("poremark-reference", "genome.fa", "-o", "indexed")
        yield "`guard`, a fifth held out", timed("poremark-guard", *reference, *tested, "-o", "kept.bed")
        yield "`score-reads`, 3 Mb", timed("poremark-score-reads", "reads.fq", *reference, "-o", "scores")
        budget = ("--budget", 1_000_000)
        yield "`draw regions`, 3 Mb", timed("poremark-draw", "regions", "reads.fq", *reference, *budget, "-o", "deep")
        yield "`consensus`, 3 Mb", timed("poremark-consensus", "reads.fq", *reference, "-o", "consensus.fa")
        yield "`score-assembly`, a tenth", timed("poremark-score-assembly", "assembly.fa", *reference, "-o", "errors")

    return at_two_sizes(measure, 3, "Mb of diploid genome")


def many_samples() -> Rows:
    def measure(count: int) -> Costs:
        rows = "".join(f"s{number},g{number}.fa,run{number}\n" for number in range(count))
        Path("samples.csv").write_text(f"sample,reference,signal\n{rows}")
        sheet = "/lab/samples.csv"
        params: dict[str, str | None] = {"input": sheet, "models": "starter", "train": "true"}
        request = Request(version=__version__, params=params, folder="/lab", addresses={"input": sheet})
        Path("request.json").write_text(request.model_dump_json())
        sheets = "--input", "samples.csv", "--tools", ROOT / "conf/basecallers.toml"
        yield "`check`", timed("poremark-check", "request.json", *sheets, "-o", "plan.json")

        plan = json.loads(Path("plan.json").read_text())
        signal = {"names": [f"{number}.pod5" for number in range(72)], "sizes": [10**8] * 72, "remote": False}
        listings = {
            "signal": {source["id"]: signal for source in plan["sources"]},
            "references": {truth["id"]: {"names": ["g.fa"], "sizes": [5_000_000]} for truth in plan["truths"]},
            "models": {},
            "calls": {},
        }
        Path("listings.json").write_text(json.dumps(listings))
        yield "`estimate`", timed("poremark-estimate", "--plan", "plan.json", "--listings", "listings.json", "-o", "e")

        Path("training.json").write_text(json.dumps(plan["training"]))
        for sample in plan["samples"]:
            (folder := Path("selection", sample["id"])).mkdir(parents=True, exist_ok=True)
            counts = {"train_reads": 80, "validation_reads": 0, "untested_models": {}}
            write_summary(folder, "selection", {"sample": sample["name"], **counts})
            reads = ((f"{sample['id']}_{read}", "train" if read % 5 else "test", "") for read in range(100))
            write_table(folder / "manifest.tsv", MANIFEST_COLUMNS, reads)
        selections = [f"--selection={folder}" for folder in Path("selection").iterdir()]
        yield (
            "`plan-training`, 100 reads each",
            timed("poremark-plan-training", "training.json", *selections, "-o", "jobs"),
        )

    return at_two_sizes(measure, 200, "samples")


def model_archive() -> Rows:
    def measure(megabytes: int) -> Costs:
        name = f"dna_benchmark@v{megabytes}"
        Path(name).mkdir()
        Path(name, "config.toml").touch()
        Path(name, "weights.tensor").write_bytes(np.random.default_rng(0).bytes(megabytes * 10**6))
        shutil.make_archive(f"site/dorado/{name}", "zip", base_dir=name)
        site = Path("site").absolute().as_uri()
        yield "`fetch-model`", timed("poremark-fetch-model", name, "--site", site, "--cache", "cache")

    return at_two_sizes(measure, 10, "MB from a local mirror")


if __name__ == "__main__":
    sections = [
        signal_to_report,
        reads_to_assembly,
        truth_from_reads,
        many_reads,
        long_read,
        many_files,
        large_genome,
        many_samples,
        model_archive,
    ]
    main(("Work", "Smaller", "Ten times as much"), sections)
