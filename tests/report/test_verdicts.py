"""The verdict, against tables and against arithmetic done here. One report covers a sample for each case."""

import math
import statistics

import pytest

from helpers import run, summary, table


@pytest.fixture(scope="module")
def cases(module_results):
    results = module_results
    for sample, calls, assemblies in [
        ("win", {"stock": "poor", "trained": "good"}, {"stock": "dirty", "trained": "clean"}),
        ("tie", {"stock": "good", "trained": "twin"}, {"stock": "clean", "trained": "clean"}),
        ("unchanged", {"stock": "good", "trained": "good"}, {}),
        (
            "outdone",
            {"stock": "poor", "trained": "good", "sup": "twin"},
            {"stock": "dirty", "trained": "dirty", "sup": "clean"},
        ),
        ("regression", {"stock": "good", "trained": "poor"}, {}),
        ("unbuilt", {"stock": "poor", "trained": "good"}, {"stock": "clean"}),
        ("mixed", {"stock": "poor", "trained": "good"}, {"stock": "clean", "trained": "dirty"}),
        ("coverage", {}, {"whole": "polished", "stub": "stub"}),
        ("suspect", {}, {"a": "clean", "b": "dirty"}),
        ("strain", {}, {"a": "dirty", "b": "dirty"}),
    ]:
        for basecaller, source in [*calls.items(), *assemblies.items()]:
            results.add(source, basecaller, sample)
    results.add("polished", "b", "suspect", stage="racon")
    results.add("good", "slow", "three", speed=results.speed(1e5))
    results.add("good", "quick", "three", speed=results.speed(4e5))
    results.add("poor", "quickest", "three", speed=results.speed(1e6))
    results.add("good", "slow", "unlimited", speed=results.speed(1e5) | {"threads": None})
    results.add("poor", "quick", "unlimited", speed=results.speed(1e7) | {"threads": None})
    for name, source, rate, startup in [("slow", "good", 2e4, 0), ("quick", "poor", 2e4, 15)]:
        results.add(source, name, "started", speed=results.speed(rate, seconds=20) | {"startup_seconds": startup})
    results.add("good", "slow", "machines", speed=results.speed(1e5))
    results.add("poor", "quick", "machines", speed=results.speed(1e7, hardware="GPU"))
    results.add("partial", "slow", "machines", duplex=True, duplex_rate=0.25)
    results.add_training(sample="win", group="g")
    results.add_selection("win")
    failure = {"sample": "unbuilt", "basecaller": "trained", "stage": "consensus", "message": "killed"}
    results.report(plan={"samples": [{"name": name, "group": "g"} for name in ("win", "tie")]}, failures=[failure])
    return results


def rows(cases, name, **wanted):
    return [row for row in table(cases.folder / name) if all(row[key] == value for key, value in wanted.items())]


def differences(cases, first, second, column="identity"):
    pairs = zip(*(table(cases.scored / name / "reads.tsv") for name in (first, second)), strict=True)
    return sorted(float(one[column]) - float(other[column]) for one, other in pairs)


def interval_of_median(values, tail):
    count = len(values)
    outside = max(k for k in range(count) if sum(math.comb(count, i) for i in range(k)) / 2**count <= tail)
    return [statistics.median(values), values[outside - 1], values[count - outside]]


def lead(row):
    return [float(row[f"identity_lead{end}"]) for end in ("", "_low", "_high")]


def errors_of(cases, name):
    return summary(cases.scored / name)["small_errors"]


def test_clear_win(cases):
    (pair,) = rows(cases, "tables/paired_reads.tsv", sample="win")
    assert (pair["leader"], pair["leader_is"]) == ("trained", "better")
    fewer = [100 * float(pair[f"fewer_errors{end}"]) for end in ("", "_low", "_high")]
    assert fewer[0] == pytest.approx(100 - 100 * errors_of(cases, "good") / errors_of(cases, "poor"), abs=0.5)
    found = cases.findings("win")
    assert [found[topic]["headline"] for topic in ("Reads", "Assemblies")] == ["Use trained"] * 2
    assert "{:.0f}% fewer errors ({:.0f} to {:.0f}) than stock, from as many bases".format(*fewer) in str(
        found["Reads"]
    )
    (windows,) = rows(cases, "tables/paired_consensus.tsv", sample="win")
    assert float(windows["fewer_errors_per_mb"]) == pytest.approx((81 - 2) / 0.04)
    assert found["Training"]["headline"] == "Adopt trained"
    assert found["Training"]["command"] == "dorado basecaller models/trained/model pod5/ > calls.bam"
    assert found["Training"]["cautions"] == ["Use Dorado 0.9.6 or earlier: later releases dropped this chemistry."]


def test_adopting_without_the_consensus_that_was_asked_for_is_flagged(cases):
    assert "rests on reads alone" in cases.findings("unbuilt")["Training"]["cautions"][0]


def test_equivalent_too_little_data_and_keeping_the_stock_model_are_three_verdicts(cases):
    (pair,) = rows(cases, "tables/paired_reads.tsv", sample="tie")
    assert lead(pair)[1] < 0 < lead(pair)[2]
    found = cases.findings("tie")
    assert [(found[topic]["headline"], found[topic]["choice"]) for topic in ("Reads", "Assemblies", "Training")] == [
        ("Too little data to tell", None),
        ("Equivalent accuracy", None),
        ("Too little data to tell whether to adopt trained", None),
    ]
    assert cases.findings("unchanged")["Training"]["headline"] == "trained is equivalent to stock"


def test_a_model_is_not_adopted_while_a_stock_model_is_ahead_for_assemblies(cases):
    training = cases.findings("outdone")["Training"]
    assert (training["headline"], training["choice"], training["command"]) == ("Keep the stock model sup", "sup", None)


@pytest.mark.parametrize(("own", "stock", "choice"), [("dirty", "clean", "stock"), ("clean", "dirty", None)])
def test_the_users_own_assemblies_count_against_a_trained_model_but_not_for_it(results, own, stock, choice):
    results.add("good", "trained")
    results.add("poor" if choice else "twin", "stock")
    for name, assembly in (("trained", own), ("stock", stock)):
        results.add(assembly, name, given=True, stage="flye")
    results.add_selection()
    results.add_training()
    results.report()
    training = results.findings()["Training"]
    assert (training["choice"], "flye assembly" in str(training["sentences"])) == (choice, bool(choice))


def test_harmful_training_is_reported_as_worse(cases):
    training = cases.findings("regression")["Training"]
    assert (training["headline"], training["command"]) == ("Keep the stock model: trained is worse", None)
    assert cases.findings("mixed")["Training"]["headline"] == "Keep the stock model: trained is worse for assemblies"
    (trial,) = rows(cases, "tables/trained_models.tsv", sample="regression")
    assert float(trial["identity_change_high"]) < 0
    card = (cases.folder / "models/trained/model_card.md").read_text()
    assert next(line for line in card.splitlines() if line.startswith("| regression")).endswith("| worse |")


def test_mean_change_inside_and_outside_the_group(cases):
    good, twin, poor = (errors_of(cases, name) for name in ("good", "twin", "poor"))
    win, tie, loss = 1 - good / poor, 1 - twin / good, 1 - poor / good
    changes = {
        row["inside_group"]: float(row["mean_fewer_errors"]) for row in rows(cases, "tables/training_groups.tsv")
    }
    assert changes == pytest.approx({"True": (win + tie) / 2, "False": (3 * win + loss) / 5}, abs=0.02)
    assert summary(cases.folder)["verdict"]["answer"] == "The best basecaller for reads depends on the sample"


def test_without_a_winner_intervals_allow_for_every_pair(cases):
    (pair,) = rows(cases, "tables/paired_reads.tsv", sample="three", basecaller="quickest")
    (alone,) = rows(cases, "tables/paired_reads.tsv", sample="win")
    assert float(pair["confidence"]) == pytest.approx(1 - 0.05 / 3)
    assert lead(pair)[0] == lead(alone)[0] and lead(pair)[1] < lead(alone)[1]
    found = cases.findings("three")
    assert found["Reads"]["headline"] == "Equivalent accuracy of quick and slow"
    assert found["Speed"]["headline"] == "quick takes 2.5 times as long as quickest"


def test_the_median_headline_ranks_by_wicks_identity(results):
    results.add("good", "a")
    results.add("poor", "b")
    results.report("--headline", "median")
    (pair,) = rows(results, "tables/paired_reads.tsv")
    expected = interval_of_median(differences(results, "good", "poor"), 0.025)
    assert lead(pair) == pytest.approx(expected, abs=1e-6)
    assert "{:.2f} percentage points higher ({:.2f} to {:.2f})".format(*(100 * x for x in expected)) in str(
        results.findings()["Reads"]
    )


def test_models_trained_earlier_are_judged_as_trained(results):
    for sample, has_record in [("recorded", True), ("unrecorded", False)]:
        results.add("good", "mine", sample)
        results.add("twin", "other", sample)
        results.add("poor", "parent", sample, speed=results.speed(1e5) | {"model_sha256": "abc"})
        given = [{"basecaller": "mine", "parent_sha256": "abc", "has_record": has_record}]
        results.add_selection(sample, role="test", trained_models=given)
    results.report()
    assert [(row["compared_with"], row["held_out"]) for row in rows(results, "tables/trained_models.tsv")] == [
        ("parent", "True"),
        ("parent", "False"),
    ]
    for topic in ("Reads", "Training"):
        assert "cannot be checked" in str(results.findings("unrecorded")[topic]["cautions"])
        assert "cannot be checked" not in str(results.findings("recorded")[topic])


def test_a_child_is_held_out_only_where_its_trained_parent_is(results):
    for sample, given in [("checked", [{"basecaller": "parent", "has_record": True}]), ("unchecked", [])]:
        results.add("good", "child", sample)
        results.add("poor", "parent", sample)
        results.add_selection(sample, trained_models=given)
    results.add_training("child", "parent", "checked", ancestors=["parent", "fast"], stock_model="fast")
    results.report()
    assert [row["held_out"] for row in rows(results, "tables/trained_models.tsv", basecaller="child")] == [
        "True",
        "False",
    ]


def test_calls_that_state_a_trained_model_are_known_as_trained(results, tmp_path):
    calls = tmp_path / "mine.fastq"
    calls.write_text(
        (results.scored / "good.fastq").read_text().replace("\n", " poremark_lineage=mine:ab:trained\n", 1)
    )
    run(
        "poremark-score-reads",
        calls,
        "--reference",
        results.scored / "genome.fasta",
        "--sample=bug",
        "-o",
        results.folder / "mine",
    )
    results.add("poor", "stock")
    results.report()
    assert "cannot be checked" in results.findings()["Reads"]["cautions"][0]


def test_a_new_model_is_not_adopted_over_a_better_earlier_one(results):
    for name, source in {"stock": "poor", "trained": "good"}.items():
        results.add(source, name)
    for name, source in {"stock": "dirty", "trained": "dirty", "earlier": "clean"}.items():
        results.add(source, name)
    results.add("twin", "earlier")
    results.add_training()
    results.add_selection(trained_models=[{"basecaller": "earlier", "has_record": True}])
    results.report()
    assert results.findings()["Training"]["headline"] == "Prefer earlier to trained"


def test_a_training_found_beside_other_scores_does_not_vouch_for_them(results):
    """A second run scored the model's calls of a whole sample under another name, or a namesake's calls."""
    results.add_training(sample="first")
    results.add_selection("whole", role="test", trained_models=[{"basecaller": "trained", "has_record": False}])
    for sample, checksum in [("whole", "a" * 64), ("namesake", "d" * 64)]:
        results.add("good", "trained", sample, speed=results.speed(1e5) | {"model_sha256": checksum})
        results.add("poor", "stock", sample)
    results.report()
    assert [row["held_out"] for row in rows(results, "tables/trained_models.tsv")] == ["False", "False"]


def test_a_model_that_saw_the_whole_sample_gets_no_score(results):
    results.add("good", "mine")
    results.add("poor", "stock")
    results.add_selection(role="test", untested_models={"mine": "every read was seen in training"})
    assert [row["basecaller"] for row in table(results.report() / "summary.tsv")] == ["stock"]
    assert "every read was seen in training" in (results.folder / "report.html").read_text()


def test_a_model_that_did_not_improve_is_reported_and_gets_no_card(results):
    results.add("good", "stock")
    results.add_training(exported=False, advice="Give ten times as many reads.")
    results.report()
    training = results.findings()["Training"]
    assert (training["choice"], training["command"]) == ("stock", None) and "ten times" in training["sentences"][1]
    assert not (results.folder / "models").exists()


def test_speeds_on_different_hardware_are_not_compared(cases):
    speed = cases.findings("machines")["Speed"]
    assert "times" not in speed["headline"] and "different hardware" in speed["cautions"][0]
    speed = cases.findings("unlimited")["Speed"]
    assert "times" not in speed["headline"] and "its own number of threads" in speed["cautions"][0]


def test_start_up_is_left_out_of_speeds_where_all_tell_it(cases):
    speed = cases.findings("started")["Speed"]
    assert (speed["headline"], speed["cautions"]) == ("slow takes 4.0 times as long as quick", [])


def test_duplex_calls_are_listed_but_never_ranked(cases):
    (duplex,) = rows(cases, "summary.tsv", basecaller="slow (duplex)")
    assert (duplex["reads"], duplex["duplex_rate"]) == ("75", "0.25")
    assert [(p["leader"], p["basecaller"]) for p in rows(cases, "tables/paired_reads.tsv", sample="machines")] == [
        ("slow", "quick")
    ]


def test_assemblies_are_paired_only_where_both_cover(cases):
    (pair,) = rows(cases, "tables/paired_consensus.tsv", sample="coverage")
    assert (pair["leader"], pair["compared_bases"]) == ("whole", "10000")
    assert float(pair["fewer_errors_per_mb"]) == pytest.approx((20 - 13) / 0.01)


def test_polishing_and_suspect_truth(cases):
    (changes,) = rows(cases, "tables/polishing_changes.tsv")
    assert [changes[key] for key in ("errors_before", "fixed", "added", "errors_after")] == ["81", "70", "3", "14"]
    (site,) = rows(cases, "tables/suspect_truth.tsv", sample="suspect")
    assert (site["contig"], site["position"], site["evidence"]) == ("'=chr<b>1", "20501", "stronger")
    assert {row["evidence"] for row in rows(cases, "tables/suspect_truth.tsv", sample="win")} == {"weak"}
    assert "the reference may be wrong" in str(cases.findings("suspect")["Assemblies"]["cautions"])
    assert "another strain" in str(cases.findings("strain")["Assemblies"]["cautions"])
    assert "Thin depth: 7.5×" in str(cases.findings("tie")["Assemblies"]["cautions"])


def test_histograms_hold_every_read_in_its_bin(cases):
    identities = [100 * float(row["identity"]) + 1e-6 for row in table(cases.scored / "poor/reads.tsv")]
    bins = rows(cases, "tables/identity_distribution.tsv", sample="win", basecaller="stock", scale="percent")
    counts = [sum(float(row["start"]) <= value < float(row["end"]) for value in identities) for row in bins]
    assert counts == [int(row["reads"]) for row in bins] and sum(counts) == 120


def test_mean_headline_and_a_model_that_may_have_seen_the_reads(results):
    results.add("good", "trained")
    results.add("poor", "stock")
    results.add_training()
    results.report(plan={"settings": {"headline": "mean"}})
    (pair,) = rows(results, "tables/paired_reads.tsv")
    gaps = differences(results, "good", "poor", "acc")
    centre, margin = statistics.mean(gaps), 1.959964 * statistics.stdev(gaps) / math.sqrt(len(gaps))
    assert lead(pair) == pytest.approx([centre, centre - margin, centre + margin], abs=1e-6)
    assert "may have been trained on these reads" in results.findings()["Training"]["cautions"][0]
    assert "| bug |" not in (results.folder / "models/trained/model_card.md").read_text()
    methods = summary(results.folder)["methods"]["text"]
    assert "lie 75% of the way" in methods
    assert "mean of per-read differences" in methods and "onsensus" not in methods and "held out" not in methods


def test_training_is_advised_only_with_a_motif(results):
    motifs = results.add("good", "stock", "methylated") / "motifs.tsv"
    motifs.write_text(motifs.read_text() + "CCWGG\t2\t80\t0.2\t0.02\t0.02\t10\t-50\n")
    results.add("good", "stock", "plain", scored_bases=5_000_000)
    for sample, in_reads in [("variants", 1.0), ("confirmed", 4.0)]:
        results.add("good", "stock", sample, scored_bases=5_000_000, motif_enrichment={"CpG": in_reads})
        results.add("dirty", "stock", sample, errors_by_motif={"CpG": {"motif": "CG", "bases": 2000, "errors": 50}})
    results.add("good", "stock", "shallow")
    results.add("clean", "stock", "shallow", scored_bases=0, small_errors=0, errors=0)
    results.report()
    assert [results.findings(sample)["Training"]["headline"] for sample in ("methylated", "plain", "shallow")] == [
        "Training is likely to help",
        "No particular sign that training would help",
        "Too few reads to judge training",
    ]
    assert [results.findings(sample)["Training"]["tone"] for sample in ("variants", "confirmed")] == ["neutral", "good"]
    assert results.findings("shallow")["Assemblies"]["headline"] == "Too few reads for a consensus"
    assert "another strain" in str(results.findings("shallow")["Reads"]["cautions"])
    assert rows(results, "summary.tsv", sample="shallow")[0]["consensus_errors"] == ""
