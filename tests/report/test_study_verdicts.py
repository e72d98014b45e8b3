"""Studies that have no simple answer: samples that disagree, basecallers on only some, and assemblies that failed."""

import json
import random
import re
import shutil

import pytest

from helpers import random_dna, substituted, summary, table, write_fasta
from poremark.report.command import write_report
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.support.dna import motif_starts
from poremark.support.errors import InputError

START_CODON = 12_001
GENOME = (
    random_dna(random.Random(1), START_CODON) + "ATG" + "GCTAAACTG" * 30 + "TAA" + random_dna(random.Random(2), 300)
)
# Each locus is 900 of every 1,000 bases, and the gene lies beyond them.
SITES = {
    "none": [],
    "few": [100, 1100],
    "some": range(300, 9000, 1000),
    "many": range(50, 11_900, 200),
    "dam": [site + 1 for site in motif_starts(GENOME, "GATC")][2:40],
    "start": [START_CODON + 1],
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """An assembly's result for each of `SITES`, with a scheme's loci or with one annotated gene."""
    folder = tmp_path_factory.mktemp("assemblies")
    reference, loci, gene = write_fasta(folder / "ref.fa", {"chr": GENOME}), folder / "loci.bed", folder / "gene.gff"
    loci.write_text("".join(f"chr\t{start}\t{start + 900}\n" for start in range(0, 12_000, 1000)))
    gene.write_text(f"##gff-version 3\nchr\t.\tCDS\t{START_CODON + 1}\t{START_CODON + 276}\t.\t+\t0\tID=g\n")
    sequences = {name: substituted(GENOME, sites) for name, sites in SITES.items()}
    sequences |= {"foreign": random_dna(random.Random(3), 5000), "unknown": GENOME[:500] + "N" + GENOME[501:]}
    sequences["holed"] = GENOME[:5000] + GENOME[5800:]
    for name, sequence in sequences.items():
        for suffix, annotation in [("", loci), ("_gene", gene)][: 1 + (name in ("none", "start"))]:
            options = AssemblyScoring(stage="flye", given=True, annotation=annotation, allow_empty=True)
            assembly = write_fasta(folder / f"{name}.fa", {"a": sequence})
            score_assembly(assembly, reference, folder / (name + suffix), options)
    return folder


class Lab:
    def __init__(self, scored, folder):
        self.scored, self.folder, self.count = scored, folder, 0

    def add(self, samples, fields=None, **assemblies):
        """Each keyword is a basecaller, and names its assembly in every one of the samples."""
        for sample in samples.split():
            for basecaller, source in assemblies.items():
                self.count += 1
                home = shutil.copytree(self.scored / source, self.folder / "results" / str(self.count))
                labels = {"sample": sample, "basecaller": basecaller} | (fields or {})
                (home / "summary.json").write_text(json.dumps(summary(home) | labels))

    def report(self, failures=(), threads=1):
        (run := self.folder / "run.json").write_text(json.dumps({"plan": {}, "failures": failures}))
        write_report([self.folder / "results"], self.folder / "report.html", self.folder / "out", run, None, threads)
        self.verdict = summary(self.folder / "out")["verdict"]
        return self.verdict["answer"]

    def cards(self, topic):
        return [
            card | {"text": " ".join(card["sentences"])} for card in self.verdict["study"] if card["topic"] == topic
        ]


@pytest.fixture
def lab(scored, tmp_path):
    return Lab(scored, tmp_path)


def isolates(count):
    return " ".join(f"iso{number}" for number in range(count))


def hours(count, hardware=None):
    return {"stated_cost": {"hours": count, "hardware": hardware}}


@pytest.mark.parametrize(("usual", "odd"), [(9, "x y z"), (18, "u v w x y z"), (4, "x y")])
def test_samples_that_disagree_give_the_majority_and_the_motif_of_the_minority(lab, usual, odd):
    lab.add(isolates(usual), hours(6), sup="few")
    lab.add(isolates(usual), hours(1), hac="some", fast="many")
    lab.add(odd, hours(6), sup="dam")
    lab.add(odd, hours(1), hac="none", fast="many")
    against = len(odd.split())
    assert lab.report() == (
        "The best basecaller for assemblies depends on the sample: "
        f"sup makes fewer errors in {usual} of {usual + against} samples, and hac in {against}"
    )
    ((card,), dam) = lab.cards("Assemblies"), len(SITES["dam"])
    assert (card["headline"], card["choice"]) == ("It depends on the sample", None)
    assert f"hac makes fewer errors than sup: 0 against {dam}; {dam} of the errors of sup are at GATC" in card["text"]
    listed = table(lab.folder / "out/tables/against_the_rest.tsv")
    assert [(row["sample"], row["motif"]) for row in listed] == [(name, "GATC") for name in odd.split()]
    assert lab.cards("Cost")[0]["headline"] == "sup takes 6.0 times as long as hac"


def test_winning_nearly_everywhere_with_more_errors_in_all_is_no_win(lab):
    lab.add(isolates(12), sup="none", hac="few", fast="many")
    lab.add("odd", sup="many", hac="few", fast="many")
    assert lab.report().endswith("sup makes fewer errors in 12 of 13 samples, and hac in 1")
    assert table(lab.folder / "out/tables/pooled_assemblies.tsv")[0]["leader_is"] == "depends on the sample"
    assert '"badge">depends on the sample<' in (lab.folder / "report.html").read_text()


def test_a_sample_is_named_whichever_rival_wins_it(lab):
    lab.add(isolates(20), sup="few", hac="some", fast="many")
    lab.add("odd", sup="few", hac="some", fast="none")
    assert lab.report().endswith("than hac over 21 samples, and is better in every one")
    assert "In odd, fast makes fewer errors than sup: 0 against 2, which may be" in lab.cards("Assemblies")[0]["text"]
    # The overall ranking counts every basecaller's loci: "few" changes 2 of the 12, "some" 9 and "many" all.
    totals = re.findall(r"<span>(\d+)</span><small>of 252<", (lab.folder / "report.html").read_text())
    assert totals == ["42", "189", "240"]


@pytest.mark.parametrize(
    ("tried", "answer"),
    [
        ("x y z", "than hac over 3 samples, and is better in every one; it was not tried on 8 other samples"),
        ("x", "than fast over 9 samples, and is better in every one; but sup beats hac in x"),
    ],
)
def test_nothing_is_recommended_that_a_basecaller_on_fewer_samples_beats(lab, tried, answer):
    lab.add(isolates(8), hac="some", fast="many")
    lab.add(tried, sup="none", hac="some", fast="many")
    assert lab.report().endswith(answer)
    main, *later = lab.cards("Assemblies")
    assert (main["headline"], main["choice"]) == ("hac leads here, but loses to sup", None)
    assert [card["choice"] for card in later] == ["sup"] * (tried != "x")


@pytest.mark.parametrize("lacking", ["x", "x y z"])
def test_basecallers_that_lack_different_samples_are_pooled_over_those_that_they_share(lab, lacking):
    lab.add(isolates(3), sup="few", hac="many")
    lab.add(lacking, sup="few")
    lab.add(lacking.upper(), hac="many")
    assert lab.report().endswith("than hac over 3 samples, and is better in every one")
    assert [card["choice"] for card in lab.cards("Assemblies")] == ["sup"]


def test_an_old_basecaller_on_other_samples_does_not_shrink_the_main_answer(lab):
    lab.add("a b c d e f g h iso0 iso1", old="many")
    lab.add(isolates(9), sup="few", hac="some")
    assert lab.report().endswith("than hac over 9 samples, and is better in every one")


def test_a_report_is_the_same_from_any_number_of_processes(lab):
    lab.add(isolates(7), sup="few", hac="some")
    for stage in ("plain", "consensus", "medaka"):
        lab.add(f"{isolates(3)} x y", {"given": False, "stage": stage}, sup="none", hac="dam")
    written = []
    for threads in (1, 2):
        lab.report(threads=threads)
        written.append({path: path.read_text() for path in lab.folder.glob("out/**/*.*")})
    assert lab.count > 40 and len(written[0]) > 10 and written[0] == written[1]


def test_one_isolates_long_gap_does_not_veto_a_study(lab):
    lab.add(isolates(11), sup="few", hac="many")
    lab.add("odd", sup="holed", hac="many")
    lab.report()
    (card,) = lab.cards("Assemblies")
    assert card["choice"] == "sup" and "take up 800 bases with sup" in card["text"]


def test_a_few_samples_do_not_overrule_all_of_them(lab):
    lab.add(isolates(14), hac="few", fast="many")
    lab.add("x y", hac="some", fast="none", old="many")
    assert lab.report().startswith("hac makes")
    assert [card["choice"] for card in lab.cards("Assemblies")] == ["hac", None]


def test_the_study_card_names_both_kinds_of_assembly_and_keeps_the_cautions(lab):
    lab.add(isolates(3), {"stage": "medaka"}, sup="few")
    lab.add(isolates(3), hac="many")
    lab.report()
    (card,) = lab.cards("Assemblies")
    assert "the medaka assembly of sup and the flye assembly of hac" in card["text"]
    assert "Every sample: The assemblies were made in different ways" in str(card["cautions"])


def test_empty_and_failed_assemblies_are_named_on_the_study_card(lab):
    lab.add(isolates(3), sup="few", hac="many")
    lab.add("empty", sup="foreign", hac="few")
    lab.add("damaged", hac="few")
    failures = [{"sample": "damaged", "basecaller": "sup", "stage": "scoring your assembly (flye)"}, {"sample": "gone"}]
    assert "over 3 samples" in lab.report(failures)
    assert lab.cards("Assemblies")[0]["cautions"][:3] == [
        "damaged: An assembly of sup could not be scored.",
        "empty: Nothing aligns to the reference in the flye assembly of sup.",
        "gone: Work failed, so there is no result for hac and sup.",
    ]


def test_two_assemblies_without_labels_are_refused(lab):
    lab.add("iso", {"stage": "assembly"}, sup="few")
    lab.add("iso", {"stage": "assembly", "file": "a_copy.fa"}, sup="few")
    lab.report()
    lab.add("iso", {"stage": "assembly"}, sup="many")
    with pytest.raises(InputError, match="different assemblies of sup; score each with its own --stage"):
        lab.report()


def test_the_summary_counts_genes_in_the_assembly_that_decides(lab):
    lab.add("iso", {"given": False, "stage": "consensus"}, sup="none", hac="none")
    lab.add("iso", {"given": False, "stage": "plain"}, sup="few", hac="some")
    lab.report()
    columns = ("changed_genes", "genes_counted_in", "consensus_changed_genes")
    assert [[row[column] for column in columns] for row in table(lab.folder / "out/summary.tsv")] == [
        ["9", "plain consensus", "0"],
        ["2", "plain consensus", "0"],
    ]
    lines = [line.split("\t") for line in (lab.folder / "out/poremark_mqc.tsv").read_text().splitlines()[-3:]]
    assert [line[lines[0].index("changed_genes")] for line in lines[1:]] == ["9", "2"]


def test_loci_and_genes_are_counted_apart_and_a_lost_start_is_told(lab):
    lab.add("a b", sup="few", hac="some")
    lab.add("c d e", sup="none_gene", hac="start_gene")
    lab.report()
    loci, genes = lab.cards("Genes")
    assert loci["headline"] == "sup gets 4 loci wrong, and hac 18" and "24 loci" in loci["text"]
    assert "up to 4 SNPs and 4 alleles with sup, and by up to 18 SNPs and 12 alleles with hac" in loci["text"]
    assert genes["headline"] == "sup gets no gene wrong, and hac 3"
    assert "Neither breaks any" in genes["text"] and "The start codon is lost in 3 with hac" in genes["text"]


def test_ties_an_n_and_half_stated_hardware_are_worded_as_they_are(lab):
    lab.add("a b", hours(3, "A100"), sup="unknown")
    lab.add("a b", hours(1), hac="unknown")
    lab.report()
    assert "make equally many assembly errors in each of 2 samples" in lab.cards("Assemblies")[0]["text"]
    assert lab.cards("Cost")[0]["cautions"] == ["The hardware is stated only for sup, so their hours may not compare."]
    assert {row["false_snps"] for row in table(lab.folder / "out/tables/false_snps.tsv")} == {"0"}
    assert {row["file"] for row in table(lab.folder / "out/tables/given_assemblies.tsv")} == {"unknown.fa"}
