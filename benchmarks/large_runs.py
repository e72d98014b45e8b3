"""Whole runs beside their estimates, and a large run beside a small one: `python benchmarks/large_runs.py`."""

import csv
import random
import re
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import pod5
from pod5.signal_tools import vbz_compress_signal_chunked
from timing import FAST, Rows, data, main, timed

from poremark.formats.results import read_summary

ROOT = Path(__file__).absolute().parent.parent
_UNITS = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_symlink() and path.is_file())


def measured(name: str, *arguments: object) -> tuple[object, ...]:
    """Runs the pipeline in the current folder. The CPU time is that of its tasks, as in the estimate."""
    for folder in ("work", "results"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("trace.config").write_text("trace.raw = true\ntrace.fields = 'name,realtime,%cpu'\n")
    cost = timed("nextflow", "run", ROOT, "-c", "trace.config", *arguments, stdout=Path("log.txt"))
    with next(Path("results/pipeline_info").glob("execution_trace*")).open() as trace:
        tasks = list(csv.DictReader(trace, delimiter="\t"))
    seconds = sum(float(task["realtime"]) * float(task["%cpu"]) / 1e5 for task in tasks)
    found = re.search(
        r"Estimate: ([\d,]+) tasks, (\S+) CPU hours. Disk space: (\S+) (\w+)", Path("log.txt").read_text()
    )
    assert found
    work, signal = size_of(Path("work")), sum(path.stat().st_size for path in Path("work").glob("*/*/shards/*.pod5"))
    return (
        name,
        f"{cost.seconds:.0f} s",
        f"{found[1]} and {len(tasks)}",
        f"{3600 * float(found[2]):.0f} and {seconds:.0f}",
        f"{float(found[3]) * _UNITS[found[4]] / 1e6:.0f} and {(work + size_of(Path('results'))) / 1e6:.0f}",
        f"{work / 1e6:.0f} and {signal / 1e6:.0f}",
    )


def compressed(signal: Path) -> Iterator[pod5.CompressedRead]:
    with pod5.Reader(signal) as reader:
        for record in reader.reads():
            fields = vars(record.to_read())
            chunks, lengths = vbz_compress_signal_chunked(fields.pop("signal"))
            yield pod5.CompressedRead(**fields, signal_chunks=chunks, signal_chunk_lengths=lengths)


def write_repeats(signal: Path, folder: Path, files: int, megabytes: int) -> None:
    """A large run made cheaply: the same compressed signal again and again, under new IDs."""
    reads, rng = cycle(list(compressed(signal))), random.Random(0)
    folder.mkdir(parents=True)
    for number in range(files):
        batch, size = [], 0
        while size < megabytes * 1e6:
            batch.append(replace(next(reads), read_id=uuid.UUID(int=rng.getrandbits(128), version=4)))
            size += sum(map(len, batch[-1].signal_chunks))
        with pod5.Writer(folder / f"{number}.pod5") as writer:
            writer.add_reads(batch)


def large_run() -> Rows:
    timed("poremark-simulate", "--genome-length", 50_000, "--depth", 60, "--read-length", 6000, "-o", "seed")
    options = "--reference", "seed/genome.fasta", "--models", "starter", "--max_bases", "2M"
    write_repeats(Path("seed/reads.pod5"), Path("run"), 50, 100)
    yield measured("5 GB, testing 2 Mb", "--signal", "run", *options)
    for number in range(5, 50):
        Path(f"run/{number}.pod5").unlink()
    yield measured("0.5 GB, testing 2 Mb", "--signal", "run", *options)


def terabyte() -> Rows:
    """Only the estimate, of 96 barcodes in MinKNOW's folders. Their 10,368 files are links to one of 100 MB."""
    timed("poremark-simulate", "--genome-length", 50_000, "--depth", 10, "--read-length", 6000, "-o", "seed")
    write_repeats(Path("seed/reads.pod5"), Path("one"), 1, 100)
    for barcode, (kind, files) in product(range(1, 97), {"pass": 72, "fail": 36}.items()):
        (folder := Path(f"run/pod5_{kind}/barcode{barcode:02d}")).mkdir(parents=True)
        for number in range(files):
            (folder / f"{number}.pod5").hardlink_to("one/0.pod5")
    rows = (f"s{barcode},seed/genome.fasta,run,{barcode}\n" for barcode in range(1, 97))
    Path("samples.csv").write_text("sample,reference,signal,barcode\n" + "".join(rows))
    cost = timed("nextflow", "run", ROOT, "--input", "samples.csv", "--models", "starter", "--estimate")
    yield "Estimating 1 TB", f"{cost.seconds:.0f} s", "", "", "", ""


def many_barcodes() -> Rows:
    """Every eighth barcode has a fifth of the others' reads."""
    from poremark.simulation.command import Simulation, simulate

    timed("poremark-simulate", "--genome-length", 5000, "--depth", 1, "-o", "seed")
    rows = ["sample,reference,signal,barcode,kit"]
    for number in range(1, 97):
        depth, genome = 15 if number % 8 else 3, Path("seed/genome.fasta")
        simulate(
            Path(f"run/{number}"),
            Simulation(genome, 0, 0.5, depth, 2500, 1.0, (), None, "SQK-NBD114-96", str(number), number),
        )
        rows.append(f"s{number},{genome},run,{number},SQK-NBD114-96")
    Path("samples.csv").write_text("\n".join(rows))
    options = "--input", "samples.csv", "--models", "starter", "--max_bases", "8k", "--consensus", "none"
    row = measured("96 barcodes", *options)
    drawn = [read_summary(folder)["drawn"]["bases"] for folder in Path("results/selection").iterdir()]
    yield (f"{len(drawn)} barcodes, which got {min(drawn):,} to {max(drawn):,} bases of 8,000", *row[1:])


def demo() -> Rows:
    shutil.copytree(ROOT / "demo", "demo", ignore=shutil.ignore_patterns("data"))
    simulate = "poremark-simulate", "--read-length", 2000, "--genome-length"
    timed(*simulate, 80_000, "--modify", "dcm", "--barcode", 1, "--seed", 1, "-o", "demo/data/methylated")
    timed(*simulate, 30_000, "--gc", 0.4, "--barcode", 2, "--seed", 2, "-o", "demo/data/unmethylated")
    sheets = "--input", "demo/samples.csv", "--basecallers", "demo/basecallers.csv"
    yield measured("The demo", *sheets, "--train", "--test_fraction", 0.3)


def worked_example() -> Rows:
    Path("samples.csv").write_text(
        "sample,reference,signal,role,group\n"
        f"klebsiella,{data('references/kpneumoniae_MGH78578.fasta.gz')},{data('r94-klebsiella-wick')},both,klebsiella\n"
        f"ecoli,{data('references/ecoli_K12_MG1655.fasta.gz')},{data('r94-ecoli-f5c/fast5_files')},test,ecoli\n"
    )
    yield measured("The worked example", "--input", "samples.csv", "--models", data(FAST), "--train")


if __name__ == "__main__":
    columns = (
        "Run",
        "Time",
        "Tasks, estimated and real",
        "CPU seconds",
        "MB of disk",
        "MB of work, and of drawn signal",
    )
    main(columns, [large_run, terabyte, many_barcodes, demo, worked_example])
