"""Verdicts on reads with planted errors and habits."""

import random

import pytest

from helpers import random_dna, revcomp, run, substituted, with_errors, write_fasta
from poremark.formats.stretches import ReadStretches
from poremark.scoring import stretches


def only_pair(study):
    (pair,) = study.table("tables/paired_reads")
    return pair


def test_errors_are_counted_exactly_on_what_both_align_outside_either_mask(study):
    """Each caller has its own stretch of each molecule, on either strand, with substitutions at known places."""
    rng, calls, expected = study.rng, {"a": [], "b": []}, {"a": 0, "b": 0, "bases": 0}
    masked = {"a": [(start, start + 3) for start in range(0, 49_000, 170)], "b": [(20_000, 21_000)]}
    hidden = {position for spans in masked.values() for span in spans for position in range(*span)}
    for number in range(60):
        origin = rng.randrange(47_000)
        spans = {name: (origin + rng.randrange(600), origin + 2500 - rng.randrange(600)) for name in calls}
        shared = set(range(max(s for s, _ in spans.values()) + 30, min(e for _, e in spans.values()) - 30)) - hidden
        expected["bases"] += len(shared)
        for name, (start, end) in spans.items():
            wrong = rng.sample(range(start + 20, end - 20, 9), {"a": 10, "b": 25}[name])
            call = substituted(study.genome[start:end], [position - start for position in wrong])
            calls[name].append(revcomp(call) if number % 2 else call)
            expected[name] += len(shared.intersection(wrong))
    study.score_reads({name: study.mask(f"{name}.bed", spans) for name, spans in masked.items()}, **calls)
    finding = study.report()["Reads"]
    pair = only_pair(study)
    assert [int(pair[key]) for key in ("leader_errors", "errors", "compared_bases")] == list(expected.values())
    assert int(pair["delivered_bases"]) == sum(map(len, calls["b"]))
    assert f"a makes {1 - expected['a'] / expected['b']:.0%} fewer errors (" in finding["sentences"][0]
    accuracies = [float(row["accuracy"]) for row in study.table("summary")]
    assert accuracies == pytest.approx([1 - expected[name] / expected["bases"] for name in calls])


@pytest.mark.parametrize("habit", ["drops the end", "garbles the end", "skips the middle"])
def test_losing_the_hard_part_does_not_pass_for_accuracy(study, habit):
    rng, whole, lossy = study.rng, [], []
    for molecule in study.molecules(120, 3000):
        easy, hard, rest = molecule[:1800], molecule[1800:2400], molecule[2400:]
        whole.append(with_errors(rng, easy, 0.01) + with_errors(rng, hard, 0.06) + with_errors(rng, rest, 0.01))
        ends = {"drops the end": "", "garbles the end": random_dna(rng, 1200), "skips the middle": rest}
        lossy.append(with_errors(rng, easy + ends[habit], 0.013))
    study.score_reads(whole=whole, lossy=lossy)
    assert study.report()["Reads"]["choice"] == "whole"
    pair = only_pair(study)
    kept = int(pair["delivered_bases"]) / int(pair["leader_delivered_bases"])
    assert kept == pytest.approx(0.8 if habit == "skips the middle" else 0.6, abs=0.01)


def test_short_accurate_reads_do_not_tie(study):
    molecules = study.molecules(1000, 400)
    rates = {"worse": 0.002, "better": 0.0007}
    study.score_reads(**{name: [with_errors(study.rng, m, rate) for m in molecules] for name, rate in rates.items()})
    assert study.report()["Reads"]["choice"] == "better"
    pair = only_pair(study)
    assert float(pair["fewer_errors_low"]) < 0.65 < float(pair["fewer_errors_high"])
    assert study.report("median")["Reads"]["headline"] == "Too little data to tell"


def test_off_target_reads_are_reported_once_and_enter_no_headline(study):
    rng = study.rng
    # Some of the foreign reads share a short stretch with the genome.
    foreign = [random_dna(rng, 1000) + shared * (n < 20) for n, shared in enumerate(study.molecules(150, 200))]
    molecules = study.molecules(100, 1000) + foreign
    study.score_reads(**{name: [with_errors(rng, m, r) for m in molecules] for name, r in [("a", 0.02), ("b", 0.01)]})
    for headline in ("errors", "median", "mean"):
        found = study.report(headline)
        assert (
            found["Reads"]["choice"] == "b" and "the same" in str(found["Reads"]) and "100 reads" in str(found["Reads"])
        )
        assert found["Sample"]["headline"] == "60% of reads match nothing in the reference"
        levels = [float(row["identity"]) for row in study.table("tables/read_accuracy")]
        assert levels == pytest.approx([0.98, 0.99], abs=0.002)
    assert {row["median_identity"] for row in study.table("summary")} == {"0"}


def test_reads_that_run_off_a_short_reference_are_on_target(study):
    molecules = [study.genome[:9000]] * 30
    study.use_reference({"gene": study.genome[4000:5000]})
    study.score_reads(**{n: [with_errors(study.rng, m, r) for m in molecules] for n, r in [("a", 0.04), ("b", 0.01)]})
    found = study.report()
    assert found["Reads"]["choice"] == "b" and "Sample" not in found


def test_adapters_and_primers_are_neither_errors_nor_another_strain(study):
    rng, adapter = study.rng, random_dna(study.rng, 90)
    inserts = study.molecules(800, 160)
    primed = [substituted(insert, [8, 151]) for insert in inserts]
    raw = [with_errors(rng, adapter + insert + revcomp(adapter), 0.01) for insert in primed]
    study.score_reads(raw=raw, trimmed=[with_errors(rng, insert, 0.015) for insert in inserts])
    found = study.report()
    assert found["Reads"]["choice"] == "raw" and "Sample" not in found
    assert float(study.table("summary")[0]["accuracy"]) == pytest.approx(0.99, abs=0.0015)
    assert "do not align" not in str(found)


def test_inserts_shorter_than_their_adapters_are_scored(study):
    adapter = random_dna(study.rng, 90)
    calls = {f"read{n}": adapter + insert + revcomp(adapter) for n, insert in enumerate(study.molecules(10, 150))}
    run(
        "poremark-score-reads",
        write_fasta(study.folder / "raw.fa", calls),
        "--reference",
        study.reference,
        "--sample=bug",
        "-o",
        study.results,
    )
    assert study.report()["Reads"]["headline"] == "raw has a read accuracy of 100.00%"


def test_the_same_calls_trimmed_or_split_are_equivalent(study):
    calls = [with_errors(study.rng, molecule, 0.03) for molecule in study.molecules(300, 600)]
    halves = {
        f"{n}{side} parent_read_id=read{n}": c[side * 300 :][:300] for n, c in enumerate(calls) for side in (0, 1)
    }
    study.score_reads(whole=calls, trimmed=[call[40:-40] for call in calls], split=halves)
    finding = study.report()["Reads"]
    assert (finding["headline"], finding["choice"]) == ("Equivalent accuracy; trimmed delivers 13% fewer bases", None)


def test_a_sure_but_tiny_difference_is_equivalent_and_few_reads_are_too_little(study):
    molecules = study.molecules(40, 10_000)
    calls = [substituted(molecule, range(50, 9900, 100)) for molecule in molecules]
    study.score_reads(a=calls, b=[substituted(call, [5000]) for call in calls])
    assert study.report()["Reads"]["headline"] == "Equivalent accuracy"
    assert float(only_pair(study)["fewer_errors_low"]) > 0
    study.score_reads(a=calls[:4], b=[with_errors(study.rng, call, 0.01) for call in calls[:4]])
    assert study.report()["Reads"]["headline"] == "Too little data to tell"


def filtered_calls(study, errors):
    """Both callers' luck varies from read to read, and one keeps only the 60% of reads on which it did best."""
    rng, molecules = study.rng, study.molecules(700, 1500)
    hardness = [0.02 * rng.lognormvariate(0, 0.35) for _ in molecules]
    unfiltered = [
        with_errors(rng, m, rate * rng.lognormvariate(0, 0.3)) for m, rate in zip(molecules, hardness, strict=True)
    ]
    rates = [errors * rate * rng.lognormvariate(0, 0.3) for rate in hardness]
    limit = sorted(rates)[420]
    passed = [with_errors(rng, m, rate) if rate < limit else None for m, rate in zip(molecules, rates, strict=True)]
    return {"unfiltered": unfiltered, "passed": passed}


def test_a_quality_filter_does_not_pass_for_accuracy(study):
    study.score_reads(**filtered_calls(study, 1.0))
    finding = study.report()["Reads"]
    assert finding["choice"] is None and "passed delivers 40% fewer bases" in finding["headline"]


def test_a_filter_hides_no_win_and_the_headline_gives_its_cost(study):
    study.score_reads(**filtered_calls(study, 0.7))
    finding, pair = study.report()["Reads"], only_pair(study)
    assert float(pair["fewer_errors_low"]) < 0.3 < float(pair["fewer_errors_high"])
    both = f"{float(pair['fewer_errors']):.0%} fewer errors, from 40% fewer bases"
    assert (finding["headline"], study.verdict["answer"]) == (f"Use passed: {both}", f"Use passed for reads: {both}")


def test_a_large_gap_counts_unless_both_have_it(study):
    left, right = study.genome[:2000] + "C", "G" + study.genome[2001:4000]
    study.use_reference({"chr": left + "A" * 32 + right})
    # The sample really lacks 300 bases of the reference.
    calls = {n: [left[:800] + left[1100:] + "A" * run + right] * 10 for n, run in [("near", 30), ("collapsed", 9)]}
    study.score_reads(**calls)
    assert study.report()["Reads"]["choice"] == "near"
    assert [only_pair(study)[key] for key in ("leader_errors", "errors")] == ["20", "200"]
    in_a_pair = study.table("summary")[0]["accuracy"]
    study.score_reads(**calls, third=calls["near"])
    study.report()
    assert study.table("summary")[0]["accuracy"] == in_a_pair


@pytest.mark.parametrize(
    "kept", [lambda n, call: len(call) > 1200, lambda n, call: n % 5 < 3], ids=["length", "chance"]
)
def test_reads_lost_for_other_reasons_are_not_taken_for_a_quality_filter(study, kept):
    """The new model helps most on hard reads, so it has fewer very bad ones."""
    rng, molecules = study.rng, [m[: study.rng.randrange(500, 2000)] for m in study.molecules(900, 2000)]
    hardness = [rng.lognormvariate(0, 0.6) for _ in molecules]
    old, new = (
        [with_errors(rng, m, 0.02 * h**power) for m, h in zip(molecules, hardness, strict=True)] for power in (1, 0.5)
    )
    study.score_reads(old=old, new=[call if kept(n, call) else None for n, call in enumerate(new)])
    finding = study.report()["Reads"]
    assert finding["choice"] == "new" and int(only_pair(study)["reads"]) == sum(map(kept, range(900), new))


def test_a_read_that_goes_round_a_circle_is_not_scored_on_its_best_lap(study):
    study.use_reference({"plasmid circular=true": study.genome[:2000]})
    laps = [substituted(study.genome, range(100, 1900, step)) for step in (100, 1800, 900)]
    study.score_reads(a=["".join(laps)] * 6)
    assert study.report()["Reads"]["headline"] == f"a has a read accuracy of {1 - 18 / 1940:.2%} (Q20.3)"


def test_a_basecaller_whose_reads_align_nowhere_loses(study):
    molecules = study.molecules(20, 1000)
    study.score_reads(a_noise=[random_dna(study.rng, 1000) for _ in molecules], works=molecules)
    assert [study.report(headline)["Reads"]["choice"] for headline in ("errors", "mean")] == ["works"] * 2


def test_the_order_of_contigs_changes_nothing(study):
    contigs = {"chr": study.genome, "plasmid": random_dna(study.rng, 3000)}
    molecules = study.molecules(30, 1000)
    for name, order, wrong in [("a", contigs, [500]), ("b", dict(reversed(contigs.items())), [300, 600])]:
        calls = write_fasta(
            study.folder / "calls.fa", {f"r{n}": substituted(m, wrong) for n, m in enumerate(molecules)}
        )
        reference = write_fasta(study.folder / "reference.fasta", order)
        run(
            "poremark-score-reads",
            calls,
            "--reference",
            reference,
            "--sample=bug",
            f"--basecaller={name}",
            "-o",
            study.results / name,
        )
    study.report()
    assert [only_pair(study)[key] for key in ("leader_errors", "errors", "compared_bases")] == ["30", "60", "28200"]


def test_a_large_set_keeps_the_same_random_reads_in_any_order(study, monkeypatch):
    monkeypatch.setattr(stretches, "ENOUGH_BASES", 300_000)
    monkeypatch.setattr(stretches, "LEAST_READS", 10)
    molecules = study.molecules(1500, 2000)
    calls = {f"read{n}": substituted(molecule, [700]) for n, molecule in enumerate(molecules)}
    shuffled = dict(random.Random(2).sample(list(calls.items()), len(calls)))
    study.score_reads(a=calls, shuffled=shuffled, half=[substituted(m[:1000], [300, 600]) for m in molecules])
    first, second = (ReadStretches.load(study.results / name) for name in ("a", "shuffled"))
    assert 110 < len(first.called) < 190 and (first.stretches == second.stretches).all()
    study.report()
    pair = next(row for row in study.table("tables/paired_reads") if row["basecaller"] == "half")
    assert [int(pair[key]) for key in ("leader_errors", "errors")] == [len(first.called), 2 * len(first.called)]
    assert (pair["leader_delivered_bases"], pair["delivered_bases"]) == ("3000000", "1500000")


def test_a_nearly_empty_barcode_does_not_take_away_the_studys_answer(study):
    for sample, reads in (("bug", 100), ("second", 100), ("third", 100), ("blank", 8)):
        molecules = study.molecules(reads, 8 * reads + 200)
        rates = {"good": 0.02, "bad": 0.026} if sample != "blank" else {"good": 0.03, "bad": 0.02}
        study.score_reads(
            sample=sample, **{n: [with_errors(study.rng, m, r) for m in molecules] for n, r in rates.items()}
        )
    study.report()
    assert study.verdict["study"][0]["choice"] == "good"


def test_the_studys_headline_tells_a_loss_of_yield_between_equivalent_basecallers(study):
    for sample in ("bug", "other"):
        calls = [with_errors(study.rng, molecule, 0.02) for molecule in study.molecules(200, 1000)]
        study.score_reads(sample=sample, full=calls, cut=[call[:500] for call in calls])
    study.report()
    assert study.verdict["answer"].endswith("equivalent for reads, over 2 samples; cut delivers 50% fewer bases")


def test_one_deep_sample_does_not_decide_the_studys_figure(study):
    for sample, reads, rate in (("bug", 400, 0.02), ("a", 25, 0.01), ("b", 25, 0.01), ("c", 25, 0.01)):
        molecules = study.molecules(reads, 1000)
        calls = {n: [with_errors(study.rng, m, r) for m in molecules] for n, r in (("good", rate), ("bad", 0.02))}
        study.score_reads(sample=sample, **calls)
    study.report()
    # Three samples in four have half the errors.
    assert float(study.table("tables/pooled_reads")[0]["fewer_errors"]) == pytest.approx(0.75 * 0.5, abs=0.06)
