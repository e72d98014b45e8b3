"""The answer for a study of many isolates, from the user's own assemblies."""

import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import random_dna, substituted, summary, write_fasta
from poremark.comparison.cost import compare_hours, matching_depth
from poremark.comparison.exceptions import motif_behind_assembly_loss
from poremark.comparison.genes import snp_distance, total_genes
from poremark.comparison.pairs import Counts, Outcome, Pair
from poremark.comparison.pooled import PooledComparison
from poremark.comparison.sample import SampleResults, compare_sample
from poremark.comparison.study import compare_study
from poremark.formats.results import write_table
from poremark.formats.stated_cost import StatedCost
from poremark.formats.summaries import GivenAssemblyScores, StoredResult
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.statistics import pooled_error_ratio
from poremark.support.dna import motif_starts
from poremark.support.naming import assembly_labels

GENOME = random_dna(random.Random(1), 12_000)


def sample_of(folder, name, **wrong_sites):
    """Each keyword is a basecaller, or a basecaller and a kind of assembly joined by an underscore."""
    reference, given = write_fasta(folder / "ref.fa", {"chr": GENOME}), []
    (folder / "loci.bed").write_text("".join(f"chr\t{start}\t{start + 900}\n" for start in range(0, 12_000, 1000)))
    for label, sites in wrong_sites.items():
        basecaller, _, stage = label.partition("_")
        options = AssemblyScoring(name, basecaller, stage or "assembly", given=True, annotation=folder / "loci.bed")
        output = folder / name / label
        score_assembly(write_fasta(folder / "a.fa", {"a": substituted(GENOME, sites)}), reference, output, options)
        given.append(GivenAssemblyScores.of(summary(output), output))
    return compare_sample(SampleResults(name, None, [], [], [], [], given), "errors")


def test_isolates_that_are_each_undecided_give_one_answer_and_name_the_exception(tmp_path):
    rng, dam = random.Random(2), [site + 1 for site in motif_starts(GENOME, "GATC")][2:14]
    planted = {
        f"iso{n}": {"sup": rng.sample(range(50, 11_900, 37), 2 + n % 2), "hac": rng.sample(range(70, 11_900, 37), 8)}
        for n in range(15)
    }
    planted["odd"] = {"sup": dam, "hac": [500, 5000]}
    planted["alone"] = {"fast": [100], "sup": [200]}
    samples = {name: sample_of(tmp_path, name, **sites) for name, sites in planted.items()}
    study = compare_study(samples, [])
    (pooled,) = study.assemblies
    pair = pooled.ranking.closest
    assert not samples["iso1"].assemblies.ranking.winner
    assert (pooled.ranking.winner, pooled.basecallers, pair.units, pair.errors) == (
        "sup",
        ["hac", "sup"],
        16,
        (49, 122),
    )
    assert pair.fewer_errors.value == pytest.approx(1 - 49 / 122)
    assert pooled.agreement("sup", "hac").worse == ["odd"]
    assert motif_behind_assembly_loss(samples["odd"], "sup", "hac").motif == "GATC"
    assert motif_behind_assembly_loss(samples["iso1"], "hac", "sup") is None

    def loci(sites):
        return {site // 1000 for site in sites if site % 1000 < 900}

    both = [sites for sites in planted.values() if "hac" in sites]
    genes = total_genes(
        (own.results["sup"], own.results["hac"]) for own in pooled.samples.values() if "hac" in own.results
    )
    assert genes.changed == tuple(sum(len(loci(sites[name])) for sites in both) for name in ("sup", "hac"))
    assert genes.allele_distance == sum(len(loci(set(sites["sup"]) ^ set(sites["hac"]))) for sites in both)
    assert snp_distance(*samples["odd"].assemblies.results.values()) == 14


def test_one_isolate_with_most_of_the_errors_does_not_decide_for_the_rest(tmp_path):
    planted = {f"iso{n}": {"a": range(100, 4000 + 500 * n, 1000), "b": range(300, 3500, 1000)} for n in range(6)}
    planted["modified"] = {"a": [500], "b": range(50, 11_900, 40)}
    study = compare_study({name: sample_of(tmp_path, name, **sites) for name, sites in planted.items()}, [])
    assert study.assemblies[0].ranking.closest.outcome != Outcome.BETTER


def test_like_assemblies_meet_like(tmp_path):
    many = range(100, 11_000, 200)
    sample = sample_of(tmp_path, "iso", hac_flye=many, hac_polished=[], sup_flye=many[:9], sup_raven=many[:20])
    assert {scores.stage for scores in sample.assemblies.results.values()} == {"flye"}
    assert sample.assemblies.ranking.winner == "sup"


def test_assemblies_that_were_made_alike_get_one_label():
    paths = {"hac": ["a/iso1_hac_flye.fasta.gz", "a/iso1_hac_flye_Medaka.fa"], "sup": ["a/iso1_sup_flye_medaka.gfa"]}
    assert assembly_labels("iso1", paths) == {"hac": ["assembly", "medaka"], "sup": ["medaka"]}
    paths = {"hac": ["hac/flye/x.fa", "hac/medaka/x.fa"], "sup": ["sup/flye/x.fa"]}
    assert assembly_labels("iso1", paths) == {"hac": ["flye", "medaka"], "sup": ["flye"]}


@pytest.mark.parametrize(("odd", "outcome"), [((2, 250), Outcome.BETTER), ((250, 2), Outcome.DEPENDS)])
def test_winning_in_nearly_every_isolate_counts_when_one_has_most_of_the_errors(tmp_path, odd, outcome):
    usual = sample_of(tmp_path, "usual", sup=[100, 900], hac=range(300, 6000, 1000))
    sites = {name: range(50, 11_900, 40)[:count] for name, count in zip(("sup", "hac"), odd, strict=True)}
    samples = {f"iso{n}": usual for n in range(9)} | {"odd": sample_of(tmp_path, "odd", **sites)}
    pair = compare_study(samples, []).assemblies[0].ranking.closest
    assert (pair.first, pair.outcome) == ("sup", outcome)


def sample_with_counts(errors):
    """`errors` has a row for the basecallers a and b, and a column for each window."""

    def pair(first, second, tail):
        counts = Counts(errors if first == "a" else errors[::-1], np.full(errors.shape[1], 1000.0))
        return Pair.of(first, second, counts, (1, 1), tail)

    return SimpleNamespace(ranking=SimpleNamespace(order=["a", "b"]), pair=pair)


def test_equal_basecallers_do_not_come_to_depend_on_the_sample_as_samples_are_added():
    rng, told_apart = np.random.default_rng(3), 0
    for _ in range(20):
        samples = {f"iso{n}": sample_with_counts(rng.poisson(5, (2, 100)) * 1.0) for n in range(96)}
        told_apart += bool(PooledComparison(samples, ["a", "b"]).disputed)
    assert told_apart == 0
    for name, rates in (("iso0", (5, 10)), ("iso1", (10, 5))):
        samples[name] = sample_with_counts(rng.poisson(rates, (100, 2)).T * 1.0)
    assert PooledComparison(samples, ["a", "b"]).disputed


@pytest.mark.parametrize("isolates", [3, 8, 24])
@pytest.mark.parametrize(("spread", "disagreement"), [(0.3, 0), (1, 0.3), (1.5, 0.5)])
def test_the_pooled_interval_covers_the_true_ratio(isolates, spread, disagreement):
    rng, covered = np.random.default_rng([isolates, 7]), 0
    for _ in range(400):
        level, tilt = 15 * rng.lognormal(0, spread, isolates), rng.lognormal(0, disagreement / 2, isolates)
        ratio = pooled_error_ratio(rng.poisson(0.4 * level * tilt) * 1.0, rng.poisson(level / tilt) * 1.0)
        covered += ratio.low <= 0.4 <= ratio.high
    assert 0.925 <= covered / 400 <= 0.998


def test_hours_compare_only_on_like_hardware():
    slow, quick = StatedCost(hours=6, hardware="RTX 4090"), StatedCost(hours=1.5, hardware="rtx  4090")
    assert compare_hours([(slow, quick), (slow, None), (slow, quick)]).ratio == 4
    assert compare_hours([(slow, StatedCost(hours=1, hardware="A100"))]).ratio is None


@pytest.mark.parametrize(
    ("rival_errors", "needed"), [(lambda d: 6000 / d, 50), (lambda d: 300 + 3000 / d, None), (lambda d: 3700 / d, "?")]
)
def test_the_depth_that_matches_a_better_basecaller(tmp_path, rival_errors, needed):
    def curve(name, errors):
        (tmp_path / name).mkdir()
        rows = [(depth, n, 60_000, math.floor(errors(depth))) for depth in (5, 10, 20, 30, 50, 100) for n in (1, 2)]
        write_table(tmp_path / name / "depth.tsv", ("depth", "replicate", "scored_bases", "small_errors"), rows)
        return StoredResult(folder=tmp_path / name, poremark_version="0")

    found = matching_depth([(curve("better", lambda depth: 3600 / depth), curve("rival", rival_errors))])
    assert (found.needed if found else "?") == needed
