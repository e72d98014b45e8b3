"""Verdicts on assemblies with planted errors."""

import pytest

from helpers import random_dna, revcomp, substituted


def counts(study):
    return [
        (row["leader"], row["basecaller"], int(row["leader_errors"]), int(row["errors"]))
        for row in study.table("tables/paired_consensus")
    ]


def test_a_dense_mask_hides_only_its_own_bases(study):
    masked, wrong = range(0, 50_000, 60), {"good": range(400, 49_000, 5000), "bad": range(210, 49_000, 500)}
    mask = study.mask("mask.bed", [(site, site + 1) for site in masked])
    study.score_assemblies(mask, **{name: substituted(study.genome, sites) for name, sites in wrong.items()})
    assert study.report()["Assemblies"]["choice"] == "good"
    assert counts(study) == [("good", "bad", *(len(set(sites) - set(masked)) for sites in wrong.values()))]
    assert int(study.table("tables/paired_consensus")[0]["compared_bases"]) == 50_000 - len(masked)


@pytest.mark.parametrize("contigs", [1, 12])
def test_contigs_under_a_kilobase_get_a_verdict(study, contigs):
    amplicons = {f"amplicon{number}": random_dna(study.rng, 700) for number in range(contigs)}
    study.use_reference(amplicons)
    study.score_assemblies(good=amplicons, bad={n: substituted(a, range(50, 650, 50)) for n, a in amplicons.items()})
    assert study.report()["Assemblies"]["choice"] == "good"
    assert counts(study) == [("good", "bad", 0, 12 * contigs)]


def test_a_large_gap_counts_unless_every_basecaller_shares_it(study):
    parts = ["C" + random_dna(study.rng, 1500) + "G" for _ in range(12)]
    tail, island = study.genome[:6000], random_dna(study.rng, 800)
    study.use_reference({"chr": "".join(part + "A" * 60 for part in parts) + tail})
    # The sample really has an insertion and a deletion.
    tail = tail[:2000] + island + tail[2000:4000] + tail[4300:]
    built = {
        name: "".join(part + "A" * run for part in parts) + tail
        for name, run in [("near", 58), ("short", 38), ("shortest", 9)]
    }
    study.score_assemblies(short=built["short"], shortest=built["shortest"])
    assert study.report()["Assemblies"]["choice"] == "short"
    study.score_assemblies(near=built["near"])
    assert study.report()["Assemblies"]["choice"] == "near"
    assert sorted(counts(study)) == [("near", "short", 24, 240), ("near", "shortest", 24, 240)]


def test_fewer_small_errors_do_not_excuse_a_long_deletion(study):
    study.score_assemblies(
        whole=substituted(study.genome, range(300, 49_000, 400)), cut=study.genome[:20_000] + study.genome[23_000:]
    )
    finding = study.report()["Assemblies"]
    assert (finding["headline"], finding["choice"]) == ("No clear winner; cut has 3 kb in large gaps", None)
    assert "take up 3 kb with cut" in str(finding["sentences"])


def test_a_rotated_and_flipped_circle_is_equivalent_to_itself(study):
    study.use_reference({"chr circular=true": study.genome})
    built = substituted(study.genome, range(100, 50_000, 700))
    study.score_assemblies(a=built, b=revcomp(built[31_234:] + built[:31_234]))
    assert study.report()["Assemblies"]["headline"] == "Equivalent accuracy"


def test_q_falls_as_errors_rise_from_none(study):
    study.score_assemblies(
        **{f"errors{n}": substituted(study.genome, range(9000, 9000 * (n + 1), 9000)) for n in (0, 1, 3)}
    )
    finding = study.report()["Assemblies"]
    rows = study.table("summary")
    assert [float(row["consensus_small_q_score"]) for row in rows] == pytest.approx([50, 46.99, 42.22], abs=0.01)
    assert f"(at least Q{float(rows[0]['consensus_small_q_score_low']):.1f})" in str(finding["sentences"])
    assert finding["headline"] == "Too little data to tell"


def test_the_plain_consensus_decides_and_a_different_ranking_is_told(study):
    few, many = (substituted(study.genome, range(300, 49_000, step)) for step in (10_000, 500))
    study.score_assemblies(one_strand=study.genome, both_strands=substituted(study.genome, range(300, 49_000, 2000)))
    assert study.report()["Assemblies"]["choice"] == "one_strand"
    study.score_assemblies(stage="plain", one_strand=many, both_strands=few)
    finding = study.report()["Assemblies"]
    assert finding["choice"] == "both_strands"
    assert "ranks them differently: in it, one_strand has 0 errors and both_strands has 25" in str(finding["sentences"])
    assert "polished" not in str(finding)
    study.score_assemblies(users_own=substituted(study.genome, range(200, 49_000, 300)))
    assert study.report()["Assemblies"]["choice"] == "both_strands"


def test_a_circle_that_skips_much_of_the_genome_does_not_win(study):
    study.use_reference({"chr": random_dna(study.rng, 200_000)})
    holed = {"c circular=true": study.genome[:70_000] + study.genome[130_000:]}
    study.score_assemblies(whole=substituted(study.genome, range(500, 200_000, 1000)), holed=holed)
    assert study.report()["Assemblies"]["headline"] == "No clear winner; holed has 60 kb in large gaps"


def test_a_lost_plasmid_or_junk_is_not_passed_over_as_equivalent(study):
    contigs = {"chr": study.genome, "plasmid": random_dna(study.rng, 1500)}
    study.use_reference(contigs)
    study.score_assemblies(whole=contigs, other=study.genome)
    assert study.report()["Assemblies"]["headline"] == "Equivalent accuracy; other delivers 3% fewer bases"
    study.score_assemblies(other=contigs | {"plasmid": random_dna(study.rng, 1500)})
    assert study.report()["Assemblies"]["headline"] == "No clear winner; other has 1.5 kb in large gaps"


def test_another_strains_differences_do_not_make_assemblies_equivalent(study):
    strain = substituted(study.genome, range(100, 49_900, 40))
    study.score_assemblies(good=strain, bad=substituted(strain, range(120, 49_000, 3000)))
    assert study.report()["Assemblies"]["choice"] == "good"
    assert counts(study) == [("good", "bad", 0, 17)]


def test_a_lost_plasmid_and_a_contig_of_other_dna_are_not_taken_for_a_large_gap(study):
    plasmid, good = random_dna(study.rng, 3000), substituted(study.genome, range(500, 49_000, 15_000))
    study.use_reference({"chr": study.genome, "plasmid": plasmid})
    bad = {"chr": substituted(study.genome, range(300, 49_000, 1000)), "plasmid": plasmid}
    study.score_assemblies(given=True, good={"chr": good, "control": random_dna(study.rng, 3500)}, bad=bad)
    finding = study.report()["Assemblies"]
    assert finding["choice"] == "good" and "6% fewer bases" in finding["headline"]


def test_a_third_basecallers_lost_plasmid_does_not_hide_its_strain_differences(study):
    plasmid = random_dna(study.rng, 10_000)
    study.use_reference({"chr": study.genome, "plasmid": plasmid})
    strain, its_plasmid = (substituted(bases, range(100, len(bases) - 100, 100)) for bases in (study.genome, plasmid))
    study.score_assemblies(
        good={"chr": strain, "plasmid": its_plasmid},
        bad={"chr": substituted(strain, range(150, 49_000, 3000)), "plasmid": its_plasmid},
        worst=substituted(strain, range(130, 49_000, 1000)),
    )
    study.report()
    assert counts(study) == [("good", "bad", 0, 17), ("good", "worst", 0, 49)]


@pytest.mark.parametrize("third", [False, True])
def test_breaking_off_at_the_samples_own_insertions_is_no_advantage(study, third):
    wrong, insertions = substituted(study.genome, range(700, 47_000, 3100)), random_dna(study.rng, 8000)
    parts = {start: slice(start, start + 6250) for start in range(0, 50_000, 6250)}
    study.score_assemblies(
        whole="".join(insertions[: start // 6250 * 800][-800:] + study.genome[part] for start, part in parts.items()),
        broken={str(start): wrong[part] for start, part in parts.items()},
        **({"collapsed": substituted(study.genome, range(100, 49_000, 200))} if third else {}),
    )
    study.report()
    assert ("whole", "broken", 0, 15) in counts(study)


def test_a_rivals_mask_is_no_lead_in_yield_or_loss_in_genes(study):
    built = substituted(study.genome, range(500, 9000, 1000))
    study.score_assemblies(good=built)
    study.score_assemblies(study.mask("mask.bed", [(0, 10_000)]), bad=substituted(built, range(12_000, 49_000, 1000)))
    findings = study.report()
    assert findings["Assemblies"]["headline"] == "Use good" and counts(study) == [("good", "bad", 0, 37)]
    assert "less of the reference" not in str(findings) and "The two differ by" not in str(findings)


def test_an_assembly_of_a_small_part_does_not_make_shared_errors_look_like_another_strain(study):
    shared = substituted(study.genome, range(100, 49_000, 1600))
    study.score_assemblies(
        good=substituted(shared, range(350, 49_000, 1000)),
        bad=substituted(shared, range(720, 49_000, 600)),
        failed=shared[:3000],
    )
    study.report()
    assert ("good", "bad", 31 + 49, 31 + 81) in counts(study)
