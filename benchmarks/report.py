"""Time, memory, size and speed in Chromium of a report for 10 samples by 20 basecallers of a million reads each.

One small sample is scored by the real scripts. Its results are then copied for every basecaller of two samples, with
per-read values, genome windows, consensus errors and changed genes drawn at full size. The other samples repeat those
two under names of their own. They take 1 GB of disk.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from poremark.formats.gene_changes import BREAKING, Effect, GeneRow
from poremark.formats.replicons import RepliconRow
from poremark.formats.results import Summary, read_summary, write_summary, write_table
from poremark.formats.stretches import ReadStretches
from poremark.scoring import statistics
from poremark.scoring.distributions import write_distributions
from poremark.scoring.stretches import ENOUGH_BASES, ENOUGH_ERRORS, LEAST_READS

SAMPLES, BASECALLERS, GENOME, WINDOW, READ_LENGTH = 10, 20, 5_000_000, 1000, 6800
GENES, DRAWN_SAMPLES = 4500, 2
LIMITS = {"seconds": 30, "peak memory, MB": 2000, "page, MB": 10, "switch, on screen, s": 1}


def score_template(folder: Path) -> None:
    rng = random.Random(0)
    genome = "".join(rng.choices("ACGT", k=30_000))

    def noisy(sequence: str, rate: float) -> str:
        return "".join(base if rng.random() > rate else rng.choice(["", base * 2, *"ACGT"]) for base in sequence)

    reads = [noisy(genome[start : start + 3000], 0.05) for start in range(0, 27_000, 100)]
    qualities = ["".join(chr(33 + rng.randrange(5, 35)) for _ in read) for read in reads]
    records = (f"@{n}\n{read}\n+\n{text}\n" for n, (read, text) in enumerate(zip(reads, qualities, strict=True)))
    (folder / "reads.fastq").write_text("".join(records))
    (folder / "genome.fasta").write_text(f">chromosome\n{genome}\n")
    (folder / "assembly.fasta").write_text(f">contig\n{noisy(genome, 0.01)}\n")
    for kind, source in (("reads", "reads.fastq"), ("assembly", "assembly.fasta")):
        subprocess.run(
            [f"poremark-score-{kind}", source, "--reference=genome.fasta", "-o", kind], cwd=folder, check=True
        )


def copy_result(template: Path, folder: Path, labels: Summary) -> Summary:
    shutil.copytree(template, folder, ignore=shutil.ignore_patterns("reads.tsv"))
    summary = read_summary(folder) | labels
    summary["reference"]["bases"] = GENOME
    return summary


def draw_stretches(folder: Path, error_rates: np.ndarray, rng: np.random.Generator) -> None:
    """Of as many reads as scoring would keep."""
    count = max(LEAST_READS, int(min(ENOUGH_BASES, ENOUGH_ERRORS / error_rates.mean()) / READ_LENGTH))
    reads = np.arange(min(count, len(error_rates)))
    starts = reads * 7919 % (GENOME - READ_LENGTH)
    places = np.repeat(reads * READ_LENGTH, rng.binomial(READ_LENGTH, error_rates[reads]))
    steps = np.diff(np.sort(places + rng.integers(READ_LENGTH, size=len(places))), prepend=0).astype(np.uint16)
    stretches, nothing = np.column_stack([reads, starts, starts + READ_LENGTH]), np.empty((0, 3), np.int64)
    on_target, qualities = np.ones(len(reads), np.bool_), np.full(len(reads), 20, np.float32)
    stored = ReadStretches(GENOME + 1, reads, on_target, qualities, stretches, nothing, nothing[:, :2])
    stored.save(folder, steps)


def draw_reads(folder: Path, summary: Summary, difficulty: np.ndarray, skill: float, rng: np.random.Generator) -> None:
    count = len(difficulty)
    quality = np.maximum(3, 10 + 10 * skill + difficulty + rng.normal(0, 0.7, count))
    identity, reported = 1 - 10 ** (-quality / 10), quality + rng.normal(1, 1, count)
    lengths = rng.lognormal(8.5, 0.8, count)
    columns = {"identity": identity, "acc": identity, "mean_quality": reported, "length": lengths}
    write_distributions(folder, (columns | {"on_target": np.ones(count), "delivered_bases": lengths}).__getitem__)
    draw_stretches(folder, 1 - identity, rng)
    rate = 5e7 * 20**-skill * rng.uniform(0.6, 1.4)
    speed = {"tool": "dorado", "version": "1.0", "model": summary["basecaller"], "hardware": "GPU", "threads": 8}
    summary |= statistics.median(identity).named("median_identity") | statistics.mean(identity).named("mean_acc")
    summary |= {"reads": count, "aligned_reads": count, "n50": 9300, "scored_bases": int(lengths.sum())}
    errors = summary["scored_bases"] * (1 - summary["mean_acc"]) / summary["small_errors"]
    summary["small_errors_by_class"] = {name: round(n * errors) for name, n in summary["small_errors_by_class"].items()}
    summary["small_errors"] = sum(summary["small_errors_by_class"].values())
    summary["speed"] = speed | {
        "seconds": 600,
        "tasks": 1,
        "bases": round(600 * rate),
        "bases_per_second": rate,
        "samples_per_second": 12 * rate,
    }
    write_summary(folder, "reads", summary)


def draw_genes(folder: Path, errors: pd.DataFrame, rng: np.random.Generator) -> Summary:
    """Genes lie end to end, so every error is in one."""
    size, effects = GENOME // GENES + 1, [Effect.FRAMESHIFT, Effect.PROTEIN_CHANGED, Effect.SILENT]
    numbers = errors["position"] // size
    errors["gene"] = "GENE_" + numbers.astype(str)
    rows = [
        GeneRow._make(
            (
                *(error.gene, "", f"protein of family {number * 7919 % 1000}", "chromosome", number * size + 1),
                *((number + 1) * size, "+", effects[rng.integers(3)], 1, f"{error.position}:{error.ref}>{error.alt}"),
                *(error.error_class, error.motifs, f"{rng.integers(1 << 48):012x}"),
            )
        )
        for number, error in zip(numbers.unique(), errors.drop_duplicates("gene").itertuples(), strict=True)
    ]
    write_table(folder / "genes.tsv", GeneRow._fields, rows)
    counts = {"scored": GENES, "missing": 0, "changed": len(rows), "broken": sum(r.effect in BREAKING for r in rows)}
    return {"source": "genbank", "origin": "genome.gbk", "checksum": "", **counts}


def draw_assembly(folder: Path, summary: Summary, skill: float, rng: np.random.Generator) -> None:
    count = int(10_000 * 100**-skill)
    positions = np.sort(rng.choice(GENOME, count, replace=False))
    errors = pd.read_csv(folder / "errors.tsv", sep="\t", keep_default_na=False).sample(
        count, replace=True, random_state=rng
    )
    errors["position"] = positions + 1
    summary["genes"] = draw_genes(folder, errors, rng)
    write_table(folder / "replicons.tsv", RepliconRow._fields, [("chromosome", GENOME, 1, 1, False)])
    errors.to_csv(folder / "errors.tsv", sep="\t", index=False)
    counts = np.bincount(positions // WINDOW, minlength=GENOME // WINDOW).tolist()
    rows = (("chromosome", number * WINDOW, WINDOW, n, n) for number, n in enumerate(counts))
    write_table(folder / "windows.tsv", ("contig", "start", "scored_bases", "errors", "small_errors"), rows)
    (folder / "scored.bed").write_text(f"chromosome\t0\t{GENOME}\n")
    classes = {name: int((errors["error_class"] == name).sum()) for name in summary["small_errors_by_class"]}
    summary |= {"scored_bases": GENOME, "errors": count, "small_errors": count, "small_errors_by_class": classes}
    summary |= statistics.q_score(np.ones(count), GENOME).named("small_q_score")
    write_summary(folder, "assembly", summary | {"substitutions": classes["substitution"]})


def repeat_sample(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder, copy_function=os.link, ignore=shutil.ignore_patterns("summary.json"))
    for result in source.glob("*/*"):
        summary = read_summary(result) | {"sample": folder.name}
        (folder / result.relative_to(source) / "summary.json").write_text(json.dumps(summary))


def make_results(folder: Path, reads: int) -> None:
    (template := folder / "work").mkdir(parents=True)
    score_template(template)
    rng = np.random.default_rng(0)
    names = [
        f"dna_r10.4.1_e8.2_400bps_{size}@v{n}.0.0" for n in range(1, 1 + BASECALLERS // 2) for size in ("hac", "sup")
    ]
    samples = [f"isolate {number}" for number in range(1, 1 + SAMPLES)]
    for sample in samples[:DRAWN_SAMPLES]:
        difficulty = rng.normal(0, 2, reads)
        for number, name in enumerate(names):
            labels, home = {"sample": sample, "basecaller": name}, folder / sample / name
            skill = number / BASECALLERS + rng.normal(0, 0.04)
            draw_reads(home / "reads", copy_result(template / "reads", home / "reads", labels), difficulty, skill, rng)
            for stage, gain in (("plain", -0.05), ("consensus", 0), ("medaka", 0.1)):
                summary = copy_result(template / "assembly", home / stage, labels | {"stage": stage})
                draw_assembly(home / stage, summary, skill + gain, rng)
    for number, sample in enumerate(samples[DRAWN_SAMPLES:]):
        repeat_sample(folder / samples[number % DRAWN_SAMPLES], folder / sample)
    dates = {name: f"{2016 + number // 2}-06-01" for number, name in enumerate(names)}
    (folder / "run.json").write_text(json.dumps({"plan": {"release_dates": dates}}))


def measure(folder: Path) -> dict[str, float]:
    began = time.monotonic()
    command = ["poremark-report", ".", "--run", "run.json", "--tables", "work/tables", "-o", "report.html"]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit("poremark-report failed")
    return {
        "seconds": time.monotonic() - began,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak memory, MB": usage.ru_maxrss * 1024 / 1e6,
        "page, MB": (folder / "report.html").stat().st_size / 1e6,
    }


# Resolves once the figures on the screen, and then all of them, show the other sample.
SWITCH = """async (sample) => {
    const began = performance.now(), chooser = document.getElementById("sample");
    const until = async (done) => {
        do await new Promise(requestAnimationFrame); while (!done());
        return (performance.now() - began) / 1000;
    };
    const barBottom = document.querySelector(".bar").offsetHeight;
    const onScreen = (box, { top, bottom } = box.getBoundingClientRect()) => bottom > barBottom && top < innerHeight;
    chooser.value = sample;
    chooser.dispatchEvent(new Event("change"));
    const shown = await until(() => ![...document.querySelectorAll(".stale")].some((box) => onScreen(box)));
    return [shown, await until(() => document.body.dataset.state === "drawn")];
}"""


def measure_switch(report: Path) -> dict[str, float]:
    """The slowest of several switches, each with another section on the screen."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, times = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.set_default_timeout(120_000)
        page.goto(report.absolute().as_uri())
        page.wait_for_selector("body[data-state=drawn]")
        for sample, section in enumerate(("answer", "reads", "assemblies", "errors", "sites"), 1):
            page.evaluate(f"document.getElementById('{section}').scrollIntoView()")
            times.append(page.evaluate(SWITCH, sample))
    on_screen, whole_page = map(max, zip(*times, strict=True))
    return {"switch, on screen, s": on_screen, "switch, whole page, s": whole_page}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="Keep the results and the page here, and reuse them if they exist.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "run.json").exists():
            make_results(folder, options.reads)
        figures = measure(folder) | measure_switch(folder / "report.html")
    for name, value in figures.items():
        print(f"{name:<24}{value:>8.2f}" + (f"   limit {LIMITS[name]}" if name in LIMITS else ""))
    sys.exit(any(figures[name] > limit for name, limit in LIMITS.items()))


if __name__ == "__main__":
    main()
