"""Runs without a trusted genome, each beside the run with it: `python benchmarks/no_reference.py [SECTION]`."""

import csv
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from planted import Bases, Random, with_errors, write_fasta
from timing import FAST, Rows, data, main, scored, timed

from poremark.formats.fasta import read_contigs
from poremark.formats.results import read_summary, table_rows
from poremark.support import dna

ROOT = Path(__file__).absolute().parent.parent
SEED = int(os.environ.get("POREMARK_BENCHMARK_SEED", 2701))
_MG1655, _KLEBSIELLA = "references/ecoli_K12_MG1655.fasta.gz", "references/kpneumoniae_MGH78578.fasta.gz"
_REAL_READS = {
    "ecoli_r9": ("reads-ecoli-r94-deep-medaka/test_reads.fasta.gz", _MG1655),
    "ecoli_r10": ("reads-ecoli-deep-modkit/ecoli_reg.sorted.bam", "reads-ecoli-deep-modkit/derived_reference.fasta"),
    "lambda_r10": ("reads-lambda-r1041-amplicon/reads.fq.gz", "reads-lambda-r1041-amplicon/reference.fasta"),
}
# Of the chromosome and the five plasmids.
_DEPTHS = 100, 120, 150, 60, 500, 50
_CHUNKS_SEEN = 6000
# A modified base changes the current while it is in the pore, so an error may lie this far from the motif's middle.
_MOTIF_REACH = 5


def run_pipeline(name: str, *arguments: object, **sheets: list[str]) -> Path:
    """Gives the folder of results. Each of the `sheets` is the lines of the parameter that it is named after."""
    for parameter, lines in sheets.items():
        Path(f"{name}.{parameter}.csv").write_text("\n".join(lines))
        arguments += f"--{parameter}", f"{name}.{parameter}.csv"
    Path("trace.config").write_text("trace.raw = true\ntrace.fields = 'name,realtime,%cpu,peak_rss'\n")
    options = "-resume", "-c", "trace.config", "--outdir", name, "--depth_replicates", 0
    timed("nextflow", "run", ROOT, *options, *arguments, stdout=Path(f"{name}.log"))
    return Path(name)


def truth_cost(results: Path, sample: str) -> str:
    with max(results.glob("pipeline_info/execution_trace*")).open() as trace:
        tasks = csv.DictReader(trace, delimiter="\t")
        task = next(task for task in tasks if task["name"].endswith(f"SETTLE_FIRST ({sample})"))
    seconds, gigabytes = float(task["realtime"]) / 1e3, float(task["peak_rss"]) / 1e9
    return f"{seconds:.0f} s, {seconds * float(task['%cpu']) / 100:.0f} CPU s, {gigabytes:.1f} GB"


def median_identities(scores: Path) -> str:
    aligned = [float(row["identity"]) for row in table_rows(scores / "reads.tsv") if row["status"] == "aligned"]
    return f"{read_summary(scores)['median_identity']:.5f}; {np.median(aligned):.5f} of the {len(aligned):,} aligned"


def real_reads() -> Rows:
    samples, calls = ["sample,reference"], ["sample,name,reads"]
    for name, (reads, reference) in _REAL_READS.items():
        samples += f"{name},", f"{name}_true,{data(reference)}"
        calls += (f"{sample},calls,{data(reads)}" for sample in (name, f"{name}_true"))
    results = run_pipeline("real", "--consensus", "none", input=samples, calls=calls)
    for name, (_, reference) in _REAL_READS.items():
        identities = (median_identities(results / "reads" / sample / "calls") for sample in (name, f"{name}_true"))
        yield f"{name}: median identity", *identities
        errors = scored("assembly", results / "truth" / name / "truth.fasta", data(reference))
        yield f"{name}: the truth's small errors", f"{errors['small_errors']} in {errors['scored_bases']:,} bases", ""
        yield f"{name}: building or checking the truth", truth_cost(results, name), truth_cost(results, f"{name}_true")


def bacterium() -> Rows:
    """Reads of 98% identity and 8 kb from a real genome, which has real repeats, also between its plasmids."""
    yield from _assembled(_klebsiella(), _DEPTHS)


def tenth_of_a_bacterium() -> Rows:
    chromosome, *plasmids = _klebsiella()
    yield from _assembled([chromosome[:500_000], *plasmids[2:]], (_DEPTHS[0], *_DEPTHS[3:]))


def _klebsiella() -> list[Bases]:
    return [dna.encode(contig.sequence) & np.uint8(3) for contig in read_contigs(data(_KLEBSIELLA))]


def _assembled(circles: list[Bases], depths: Sequence[int]) -> Rows:
    random = np.random.default_rng(SEED)
    reads = (read for circle, depth in zip(circles, depths, strict=True) for read in _reads_of(random, circle, depth))
    write_fasta(Path("calls.fasta"), reads)
    results = run_pipeline("bacterium", "--reads", "calls.fasta", "--consensus", "none")
    truth, true = results / "truth/sample", write_fasta(Path("true.fasta"), circles, "circular=true")
    contigs = [f"{len(c.sequence):,}{' (circle)' * c.circular}" for c in read_contigs(truth / "truth.fasta")]
    errors = scored("assembly", truth / "truth.fasta", true)
    yield "Building the truth", truth_cost(results, "sample"), ""
    yield "Contigs", "; ".join(contigs), "; ".join(f"{len(circle):,}" for circle in circles)
    yield "Small errors; missing bases", f"{errors['small_errors']}; {errors['missing_reference_bases']:,}", ""
    yield "Median identity", median_identities(results / "reads/sample/calls"), ""


def _reads_of(random: Random, circle: Bases, depth: float) -> Iterator[Bases]:
    left, twice = depth * len(circle), np.tile(circle, 2)
    while left > 0:
        start, length = random.integers(len(circle)), min(len(circle), 200 + round(random.gamma(2, 3900)))
        molecule, left = twice[start : start + length], left - length
        yield with_errors(random, 3 - molecule[::-1] if random.integers(2) else molecule, 0.02)


def relative() -> Rows:
    """Both runs see the same number of chunks, as they do by default, but a fifth of the default number."""
    (genome,) = read_contigs(data(_MG1655))
    changed = with_errors(np.random.default_rng(SEED), dna.encode(genome.sequence), 0.01)
    # With the chunks that each is known to give.
    runs = {"relative": (write_fasta(Path("relative.fasta"), [changed]), 2300), "trusted": (data(_MG1655), 3500)}
    gains, chunks = [], []
    for truth, (reference, expected_chunks) in runs.items():
        samples = [
            "sample,reference,truth,signal,role",
            f"ecoli,{reference},{truth},{data('r94-ecoli-f5c/fast5_files')},train",
            f"klebsiella,{data(_KLEBSIELLA)},trusted,{data('r94-klebsiella-wick')},test",
        ]
        options = "--train", "--train_epochs", round(_CHUNKS_SEEN / expected_chunks, 2), "--consensus", "none"
        results = run_pipeline(truth, "--models", data(FAST), *options, input=samples)
        before, after = (read_summary(path)["median_identity"] for path in sorted(results.glob("reads/klebsiella/*")))
        gains.append(f"{before:.4f} to {after:.4f}")
        chunks.append(read_summary(results / "models/trained")["training_chunks"])
    yield "Median identity of the Klebsiella reads", *gains
    yield "Training chunks", *chunks


def modification() -> Rows:
    """A weak modification of GATC, which makes the stock consensus wrong at about a tenth of the sites."""
    yield from _trained_on_modification(0.27, 80_000, epochs=1, rounds=1, beside_true=True)


def stronger_modifications() -> Rows:
    for strength in (0.4, 0.7):
        yield from _trained_on_modification(strength, 30_000, epochs=2, rounds=2, beside_true=False)


def _trained_on_modification(strength: float, length: int, epochs: int, rounds: int, beside_true: bool) -> Rows:
    signal = Path(f"signal_{strength}")
    simulation = "--genome-length", length, "--modify", "dam", "--modification-strength", strength, "--seed", SEED
    if not signal.exists():
        timed("poremark-simulate", *simulation, "--read-length", 2000, "-o", signal)
    options = "--signal", signal, "--models", "starter", "--sample", "sample", "--test_fraction", 0.4
    training = "--train", "--train_epochs", epochs, "--train_rounds", rounds
    runs = [run_pipeline(f"own_{strength}", *options, *training)]
    if beside_true:
        runs.append(run_pipeline(f"true_{strength}", *options, *training, "--reference", signal / "genome.fasta"))
    for consensus in ("plain_consensus", "consensus"):
        cells = [_errors_at_motif(results, consensus, signal / "genome.fasta") for results in runs]
        yield f"Strength {strength}: {consensus}, held out", *cells, *[""] * (not beside_true)
    verdicts = [read_summary(results)["verdict"]["answer"] for results in runs]
    yield f"Strength {strength}: verdict", *verdicts, *[""] * (not beside_true)


def _errors_at_motif(results: Path, consensus: str, genome: Path) -> str:
    """Against the simulator's genome, whatever truth the run itself had."""
    (true,), cells = read_contigs(genome), []
    for model in ("starter", "trained"):
        scored("assembly", results / "consensus/sample" / model / f"{consensus}.fasta", genome)
        spans = [tuple(map(int, line.split()[1:3])) for line in Path("scores/scored.bed").read_text().splitlines()]
        sites = [site for site in dna.motif_starts(true.sequence, "GATC") if any(a <= site < b for a, b in spans)]
        errors = np.array([int(row["position"]) - 1 for row in table_rows(Path("scores/errors.tsv"))])
        near = np.abs(errors[:, None] - (np.array(sites) + 1.5)) < _MOTIF_REACH
        cells.append(f"{model}: {near.any(axis=1).sum()} errors at {near.any(axis=0).sum()} of {len(sites)} sites")
    return "; ".join(cells)


if __name__ == "__main__":
    main(
        ("", "Without the true genome", "With it"),
        [real_reads, tenth_of_a_bacterium, bacterium, relative, modification, stronger_modifications],
    )
