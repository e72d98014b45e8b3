import json
import shutil

import numpy as np
import pytest
from planted import Caller, Habit, any_bases, molecules_of, write_calls, write_fasta
from truth_studies import judge

from helpers import summary, table
from poremark.report.command import write_report
from poremark.truth.command import TruthOptions, build_truth

SITES = range(100, 6_000, 150)


def study(folder, callers, wrong_in_reference):
    """Judges the callers against a reference that has these errors, and is passed off as trusted or as their own."""
    random = np.random.default_rng(3)
    genome = any_bases(random, 6_000)
    calls = write_calls(random, folder, genome, molecules_of(random, len(genome), 30, 2_000), callers)
    genome[list(wrong_in_reference)] ^= 2
    given = write_fasta(folder / "given.fasta", [genome], "circular=true")
    truth = folder / "results/truth"
    build_truth(calls, truth, TruthOptions(given, "trusted" if wrong_in_reference else "own", "sample"))
    return judge(calls, truth / "reference", [truth / "mask.bed"], folder / "results")


@pytest.fixture(scope="module")
def on_hacs_consensus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    hac = Caller("hac", 0.03, [Habit(site, 1, 0.5) for site in SITES[:24]])
    sup = Caller("sup", 0.02, [Habit(site, 1, 0.5) for site in SITES[24:27]])
    return folder, study(folder, [hac, sup], SITES[:24])


def test_the_better_basecaller_wins_although_the_reference_is_the_others_consensus(on_hacs_consensus):
    folder, choices = on_hacs_consensus
    assert choices["Assemblies"] == choices["Reads"] == "sup"
    assert "carries the systematic errors of hac" in (folder / "results.html").read_text()


def test_no_q_is_given_against_a_truth_from_the_reads(on_hacs_consensus):
    folder, _ = on_hacs_consensus
    assert summary(folder / "results/sup.errors")["small_q_score"] is None
    rows = table(folder / "results.tables/summary.tsv")
    assert {value for row in rows for column, value in row.items() if "q_score" in column} == {""}
    assert "at least Q" not in (folder / "results.tables/summary.json").read_text()


def test_there_is_no_assembly_verdict_without_the_truths_record(on_hacs_consensus, tmp_path):
    shutil.copytree(on_hacs_consensus[0] / "results", tmp_path / "results", ignore=shutil.ignore_patterns("truth"))
    write_report([tmp_path / "results"], tmp_path / "report.html", tmp_path / "tables", None, None)
    findings = json.loads((tmp_path / "tables/summary.json").read_text())["verdict"]["samples"]["sample"]
    (assemblies,) = (finding for finding in findings if finding["topic"] == "Assemblies")
    assert assemblies["choice"] is None and "own folder is not among" in " ".join(assemblies["cautions"])


def test_errors_that_the_reads_cannot_settle_do_not_win_the_verdict(tmp_path):
    sure_but_wrong = Caller("worse", 0.02, [Habit(site, 1, 1) for site in SITES[:25]])
    better = Caller("better", 0.02, [Habit(site, 1, 0.5) for site in SITES[25:]])
    assert study(tmp_path, [sure_but_wrong, better], ())["Assemblies"] is None
    assert [summary(tmp_path / f"results/{name}.errors/plain")["errors"] > 8 for name in ("worse", "better")] == [0, 1]
