"""Finding results, merging runs, and refusing what cannot be paired."""

import statistics

import pytest

from helpers import fails, run, summary, table


def test_runs_merge_in_any_order_and_keep_their_provenance(results, tmp_path):
    may, june = results.sibling("may"), results.sibling("june")
    may.add("poor", "sup")
    may.add("dirty", "sup")
    may.add("twin", "hac", speed=may.speed(1e5))
    failure = {"sample": "bug", "basecaller": "guppy", "stage": "basecalling", "message": "no licence"}
    may.report(plan={"release_dates": {"sup": "2024-05-01"}, "settings": {"seed": 1}}, failures=[failure])
    june.add("good", "sup")
    june.add("twin", "hac", speed=may.speed(2e5))
    june.report(plan={"release_dates": {"sup": "2024-06-01"}, "settings": {"seed": 2}})
    for skipped in ("work", "earlier_runs", ".hidden"):
        june.sibling(f"june/{skipped}").add("good", "stale")
    (june.folder / "loop").symlink_to(june.folder)
    (results.folder / "staged").symlink_to(results.sibling("elsewhere").add("poor", "linked"))

    folders, outputs = [may.folder, june.folder, results.folder], []
    for name, order in {"forward": folders, "backward": folders[::-1]}.items():
        run("poremark-report", *order, "-o", tmp_path / name / "report.html", "--tables", tmp_path / name)
        outputs.append({path.name: path.read_bytes() for path in (tmp_path / name).rglob("*") if path.is_file()})
    assert outputs[0] == outputs[1]
    rows = table(tmp_path / "forward/summary.tsv")
    assert list(rows[0])[:4] == ["sample", "basecaller", "reads", "median_identity"]
    assert [(row["basecaller"], row["release_date"], row["consensus_errors"]) for row in rows] == [
        ("hac", "", ""),
        ("linked", "", ""),
        ("sup (june)", "2024-06-01", ""),
        ("sup (may)", "2024-05-01", "81"),
    ]
    runs = summary(tmp_path / "forward")["runs"]
    assert {record["settings"]["seed"]: record["failures"] for record in runs} == {1: [failure], 2: []}


def test_reads_that_one_basecaller_lacks_count_as_zero(results):
    results.add("good", "whole")
    (results.add("partial", "picky") / "reads.npy").unlink()
    rows = {row["basecaller"]: row for row in table(results.report("--headline", "median") / "summary.tsv")}
    own, other = (
        {r["read_id"]: float(r["identity"]) for r in table(results.scored / name / "reads.tsv")}
        for name in ("partial", "good")
    )
    united = [own.get(read_id, 0) for read_id in other]
    assert (rows["picky"]["reads"], rows["picky"]["missing_reads"]) == ("120", "45")
    assert float(rows["picky"]["median_identity"]) == pytest.approx(statistics.median(united))
    assert float(rows["picky"]["mean_identity"]) == pytest.approx(statistics.mean(united))
    (pair,) = table(results.folder / "tables/paired_reads.tsv")
    gaps = [own.get(read_id, 0) - identity for read_id, identity in other.items()]
    assert float(pair["identity_lead"]) == pytest.approx(statistics.median(gaps), abs=1e-6)
    assert "picky (45)" in str(results.findings()["Reads"]["cautions"])


def test_a_winner_says_nothing_against_a_basecaller_that_it_did_not_meet(results):
    for sample, basecaller, source in [("one", "hac", "good"), ("two", "hac", "poor"), ("two", "sup", "good")]:
        results.add(source, basecaller, sample)
    results.add("poor", "fast", "one")
    assert summary(results.report())["verdict"]["answer"] == "Use sup for reads of two"


def test_two_trained_models_of_one_name_each_get_their_own_command(results, tmp_path):
    for month, checksum in [("may", "a"), ("june runs", "b")]:
        own = results.sibling(f"results/{month}")
        own.add_training(sample=month, model_sha256=checksum * 64)
        own.add("good", "trained", month)
        own.add("poor", "stock", month)
        own.add_selection(month)
        own.report()
    run("poremark-report", *results.folder.iterdir(), "-o", tmp_path / "report.html", "--tables", tmp_path / "out")
    verdicts = summary(tmp_path / "out")["verdict"]["samples"].values()
    assert [finding["command"] for found in verdicts for finding in found if finding["command"]] == [
        "dorado basecaller 'results/june runs/result1/model' pod5/ > calls.bam",
        "dorado basecaller results/may/result1/model pod5/ > calls.bam",
    ]


def test_a_published_run_renders_again_in_its_own_folder_and_keeps_its_models(results):
    results.add("good", "trained")
    results.add_training()
    results.report(plan={"settings": {"seed": 5}})
    # The pipeline publishes the tables without the script's record of them, and the model beside its card.
    (results.folder / ".poremark-report.files").unlink()
    (weights := results.folder / "models/trained/weights").write_text("precious")
    results.add("poor", "stock")
    assert [row["basecaller"] for row in table(results.report() / "summary.tsv")] == ["stock", "trained"]
    assert weights.read_text() == "precious" and summary(results.folder)["runs"][0]["settings"] == {"seed": 5}


def test_masks_and_the_models_of_imported_calls_are_stated(results):
    origin = {"tool": "dorado", "version": "1.1.0", "model": "sup@v5.2.0"}
    results.add("good", "a", masks={"files": ["phage.bed"], "bases": 4000, "checksum": "x"}, origin=origin)
    results.add("poor", "b")
    methods = summary(results.report())["methods"]["text"]
    assert "4,000 reference bases masked by phage.bed" in methods and "a (dorado 1.1.0, model sup@v5.2.0)" in methods
    assert "different masks (4 kb for a and 0 bases for b)" in str(results.findings()["Reads"]["cautions"])
    assert table(results.folder / "summary.tsv")[0].items() >= origin.items()


def refusal(results):
    error = fails("poremark-report", results.folder, "-o", results.folder / "report.html")
    assert not (results.folder / "report.html").exists()
    return error


def test_different_reads_are_refused(results):
    results.add("good", "a")
    reads = results.add("poor", "b", read_set_sha256="other") / "reads.tsv"
    reads.write_text(reads.read_text().replace("read0", "other0"))
    assert "scored different reads (120 and 120, with 20 in common)" in refusal(results)


def test_reads_chosen_by_different_manifests_are_refused(results):
    results.add("good", "a")
    results.add("partial", "b")
    results.add_selection()
    assert "scored different reads (75 and 120, with 75 in common)" in refusal(results)


def test_different_truths_are_refused(results):
    results.add("good", "a")
    results.add("clean", "b", reference={"file": "other.fasta", "sha256": "0" * 64})
    error = refusal(results)
    assert "different truths" in error and "other.fasta" in error and "genome.fasta" in error


def test_absent_and_damaged_results_are_named(results):
    assert "no scored reads or assemblies" in refusal(results)
    results.add("good", "a")
    packed = results.add("poor", "b") / "reads.npy"
    packed.write_bytes(packed.read_bytes()[:200])
    assert f"{packed}: cannot be read" in refusal(results)


def test_results_without_simplex_reads_still_make_a_report(results):
    results.add("partial", "sup", "paired", duplex=True, duplex_rate=0.2)
    results.add("polished", "sup", "polished", stage="medaka")
    rows = table(results.report() / "summary.tsv")
    assert [(row["basecaller"], row["medaka_errors"]) for row in rows] == [("sup (duplex)", ""), ("sup", "14")]
    assert summary(results.folder)["verdict"]["answer"] == "No simplex reads or consensus were scored"


def test_a_run_in_which_all_failed_names_the_failures(results):
    results.report(failures=[{"sample": "bug", "basecaller": "guppy", "stage": "basecalling", "message": "no licence"}])
    assert "<b>guppy</b> on bug, at basecalling: no licence" in (results.folder / "report.html").read_text()


def test_results_of_the_first_release_open_whole_alone_and_beside_new_ones(data, results, tmp_path):
    released = data.parent / "released/c9982fd/demo-results"
    results.add("good", "new")
    for name, folders in {"alone": [released], "merged": [released, results.folder]}.items():
        run("poremark-report", *folders, "-o", tmp_path / f"{name}.html", "--tables", tmp_path / name)
        rows = {(row["sample"], row["basecaller"]): row for row in table(tmp_path / name / "summary.tsv")}
        for stored in table(released / "summary.tsv"):
            assert rows[stored["sample"], stored["basecaller"]].items() >= stored.items()
        assert {path.name for path in (released / "tables").iterdir()} <= {
            path.name for path in (tmp_path / name / "tables").iterdir()
        }
    run(
        "poremark-report",
        released,
        "--headline",
        "errors",
        "-o",
        tmp_path / "errors.html",
        "--tables",
        tmp_path / "errors",
    )
    for name in ("alone", "errors"):
        findings = summary(tmp_path / name)["verdict"]["samples"]["methylated"]
        assert [finding["choice"] for finding in findings[:3]] == ["trained_methylated"] * 3
    pair = table(tmp_path / "errors/tables/paired_reads.tsv")[0]
    new, old = (summary(released / "reads/methylated" / name)["errors"] for name in ("trained_methylated", "starter"))
    assert float(pair["fewer_errors"]) == pytest.approx(1 - new / old, abs=0.02)
