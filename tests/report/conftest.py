"""Real results of the scoring scripts on reads and assemblies with known errors, for tests to label and combine."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import sync_playwright

from helpers import random_dna, run, substituted, summary, with_errors, write_fasta

CONTIG = "=chr<b>1"
READS = 120
# Positions of planted substitutions. Every assembly has the first one.
SHARED = [20_500]
ASSEMBLIES = {
    "clean": [*SHARED, 3_300],
    "dirty": [*SHARED, *range(250, 40_000, 500)],
    "polished": [*SHARED, *range(250, 5_000, 500), 7_777, 8_888, 9_999],
}


def write_calls(path, rng, pieces, rate):
    calls = {name: with_errors(rng, piece, rate) for name, piece in pieces.items()}
    records = (f"@{name}\n{call}\n+\n{chr(rng.randrange(43, 58)) * len(call)}\n" for name, call in calls.items())
    path.write_text("".join(records))


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scored"), random.Random(1)
    genome = random_dna(rng, 40_000)
    write_fasta(folder / "genome.fasta", {CONTIG: genome})
    pieces = {f"read{number:03}": genome[300 * number :][:2500] for number in range(READS)}
    partial = dict(list(pieces.items())[45:])
    jobs = []
    for name, rate in {"good": 0.02, "twin": 0.02, "poor": 0.08, "partial": 0.01}.items():
        write_calls(folder / f"{name}.fastq", rng, partial if name == "partial" else pieces, rate)
        jobs.append(["poremark-score-reads", f"{name}.fastq", "-o", name])
    for name, positions in ASSEMBLIES.items():
        write_fasta(folder / f"{name}.fasta", {"contig": substituted(genome, positions)})
        jobs.append(["poremark-score-assembly", f"{name}.fasta", "-o", name])
    # The first quarter of the dirty assembly.
    write_fasta(folder / "stub.fasta", {"contig": substituted(genome, ASSEMBLIES["dirty"])[:10_000]})
    jobs.append(["poremark-score-assembly", "stub.fasta", "-o", "stub"])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: run(*job, "--reference", "genome.fasta", "--threads", 1, cwd=folder), jobs))
    return folder


class Results:
    """A folder of results, as one run would leave it."""

    def __init__(self, scored, folder):
        self.scored, self.folder, self.count = scored, folder, 0
        folder.mkdir(parents=True)

    def sibling(self, name):
        return Results(self.scored, self.folder.parent / name)

    def _next(self):
        self.count += 1
        return self.folder / f"result{self.count}"

    def add(self, source, basecaller, sample="bug", **fields):
        home = shutil.copytree(self.scored / source, self._next())
        (home / "summary.json").write_text(
            json.dumps(summary(home) | {"sample": sample, "basecaller": basecaller} | fields)
        )
        return home

    def write(self, kind, fields, **tables):
        (home := self._next()).mkdir()
        (home / "summary.json").write_text(
            json.dumps({"kind": kind, "format_version": 1, "poremark_version": "0.1.0"} | fields)
        )
        for name, text in tables.items():
            (home / name.replace("_", ".")).write_text(text)

    def add_selection(self, sample="bug", chemistry="DNA, R9.4.1, 4000 Hz", **changes):
        fields = {
            "sample": sample,
            "role": "both",
            "reads": 300,
            "removed": {"not placed on the genome": 10},
            "test_reads": READS,
            "train_reads": 150,
            "validation_reads": 20,
            "tested_bases": 20_000,
            "selected_with": "stock",
            "min_aligned_length": None,
            "chemistry": chemistry,
            "reference": summary(self.scored / "good")["reference"],
            "contig_lengths": {CONTIG: 40_000},
        }
        self.write("selection", fields | changes, tested_bed=f"{CONTIG}\t10000\t30000\n")

    def add_training(self, name="trained", parent="stock", sample="bug", group=None, **changes):
        check = {"validation_loss": 0.3, "validation_identity": 0.9}
        funnel = {"reads": 170, "training_chunks": 900, "validation_chunks": 100}
        fields = {
            "basecaller": name,
            "group": group,
            "parent": "fast@v3",
            "parent_basecaller": parent,
            "size": None,
            "model_sha256": "a" * 64,
            "parent_sha256": "b" * 64,
            "chunks_sha256": "c" * 64,
            "hardware": "CPU",
            "funnels": {sample: funnel | {"removed_reads": {"unaligned": 5}, "removed_chunks": {"doubtful label": 9}}},
            "settings": {"epochs": 3, "batch_size": 16, "learning_rate": 0.001, "subsets": 2, "seed": 7},
            "training_chunks": 900,
            "validation_chunks": 100,
            "start": check,
            "best": check,
            "chemistry": "DNA",
            "trained_share": 0.75,
            "validation_identity": 0.92,
            "quality_scale": 1,
            "quality_bias": 0,
            "formats": [],
            "dorado_objections": [],
            "needs_dorado_0_9": True,
        }
        self.write(
            "training",
            fields | changes,
            training_tsv="subset\tchunks_seen\ttraining_loss\tvalidation_loss\tvalidation_identity\n"
            "1\t0\t\t0.4\t0.9\n1\t450\t0.3\t0.3\t0.91\n2\t900\t0.2\t0.25\t0.92\n",
            calibration_tsv="stage\treported_quality\tobserved_quality\nbefore\t15\t10\nafter\t10\t10\n",
        )

    def speed(self, rate, seconds=600, hardware="CPU"):
        machine = {"tool": "poremark", "version": "0.1.0", "model": "m", "hardware": hardware, "threads": 2}
        return machine | {"seconds": seconds, "tasks": 1, "bases": rate * seconds, "bases_per_second": rate}

    def report(self, *arguments, plan=None, failures=()):
        """The folder of tables, with `report.html` in it. It lies within the results, as the pipeline's does."""
        if plan or failures:
            (self.folder / "run.json").write_text(json.dumps({"plan": plan or {}, "failures": failures}))
            arguments = (*arguments, "--run", self.folder / "run.json")
        run("poremark-report", self.folder, *arguments, "-o", self.folder / "report.html", "--tables", self.folder)
        return self.folder

    def findings(self, sample="bug"):
        return {finding["topic"]: finding for finding in summary(self.folder)["verdict"]["samples"][sample]}


@pytest.fixture
def results(scored, tmp_path):
    return Results(scored, tmp_path / "results")


@pytest.fixture(scope="module")
def module_results(scored, tmp_path_factory):
    return Results(scored, tmp_path_factory.mktemp("module") / "results")


@pytest.fixture(scope="module")
def open_report():
    """Opens a report in Chromium and waits until it is drawn. No page may log an error or use the network."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    complaints = []

    def open_page(path):
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith(("file:", "blob:", "data:")) or complaints.append(sent.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-state=drawn]")
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield open_page
    assert not complaints
