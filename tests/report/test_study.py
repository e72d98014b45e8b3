"""A surveillance study: 24 isolates with GenBank genes, two sets of calls and the lab's own assemblies."""

import random
import re

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from helpers import random_dna, revcomp, run, summary, table, with_errors, write_fasta
from poremark.formats.stated_cost import StatedCost
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.reads import ReadScoring, score_reads
from poremark.scoring.reference import prepare_reference

ISOLATES = [f"iso{number}" for number in range(1, 25)]
GENES, SPACING, CODONS = 20, 600, 150
HOURS = {"sup": 3.0, "hac": 0.5}
# Every gene has these codons at this place, so that planted errors have known effects. GAT CTG holds a Dam site.
TARGET, TARGET_AT = "TACGATCTGGCT", 210
PLANTED = {"stop": "TAAGATCTGGCT", "frameshift": "TACGATCTGCT", "silent": "TACGATCTGGCA", "dam": "TACGTTCTGGCT"}


def write_genome(path, rng):
    """Every other gene is on the reverse strand."""
    codons = ["GCT", "AAA", "CTG", "GAA", "ACC", "GGT", "TTC", "CGT", "AAC", "CAG", "CCG", "AGC"]
    features, parts = [], []
    for number in range(GENES):
        body = "ATG" + "".join(rng.choices(codons, k=CODONS - 2)) + "TAA"
        gene = body[:TARGET_AT] + TARGET + body[TARGET_AT + len(TARGET) :]
        parts.append([random_dna(rng, SPACING - len(gene)), gene])
        place = SimpleLocation((number + 1) * SPACING - len(gene), (number + 1) * SPACING, -1 if number % 2 else 1)
        names = {"locus_tag": [f"G{number:02}"], "product": [f"protein {number}"]}
        features.append(SeqFeature(place, type="CDS", qualifiers=names))
    plasmid, about = random_dna(rng, 3000), {"molecule_type": "DNA", "topology": "circular"}
    records = [
        SeqRecord(Seq(chromosome(parts, {})), "chr", "chr", annotations=about, features=features),
        SeqRecord(Seq(plasmid), "pKPC", "pKPC", annotations=about),
    ]
    SeqIO.write(records, path, "genbank")
    return parts, plasmid


def chromosome(parts, errors):
    """`errors` has the kind of error for some of the genes, by number."""
    pieces = []
    for number, (spacer, gene) in enumerate(parts):
        gene = gene[:TARGET_AT] + PLANTED.get(errors.get(number), TARGET) + gene[TARGET_AT + len(TARGET) :]
        pieces += [spacer, revcomp(gene) if number % 2 else gene]
    return "".join(pieces)


def plan_errors(rng):
    def some(count, kinds):
        return {number: rng.choice(kinds) for number in rng.sample(range(GENES), count)}

    usual = ["stop", "frameshift", "silent"]
    planted = {(name, "sup"): some(rng.randrange(4), usual) for name in ISOLATES}
    planted |= {(name, "hac"): some(rng.randrange(5, 11), usual) for name in ISOLATES}
    return planted | {("iso7", "sup"): some(14, ["dam"]), ("iso7", "hac"): some(2, usual)}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("study"), random.Random(3)
    parts, plasmid = write_genome(folder / "genome.gbk", rng)
    prepare_reference(folder / "genome.gbk", reference := folder / "reference", 1)
    planted, results, true = plan_errors(rng), folder / "results", chromosome(parts, {})
    for (isolate, name), errors in planted.items():
        sequence, turn = chromosome(parts, errors), rng.randrange(10_000)
        contigs = {"1": revcomp(sequence[turn:] + sequence[:turn]), "2": plasmid}
        if (isolate, name) == ("iso3", "hac"):
            contigs = {"1": sequence[:6050], "2": sequence[6050:], "3": random_dna(rng, 2000)}
        cost = StatedCost(hours=HOURS[name], hardware="A100")
        options = AssemblyScoring(isolate, name, "flye", given=True, stated_cost=cost)
        score_assembly(write_fasta(folder / "a.fa", contigs), reference, results / isolate / name, options)
        rate = {"sup": 0.01, "hac": 0.04}[name]
        calls = {f"read{n}": with_errors(rng, true[500 * n :][:600], rate) for n in range(20)}
        output = results / isolate / f"{name}_reads"
        score_reads([write_fasta(folder / "calls.fa", calls)], reference, output, ReadScoring(isolate, name))
    run("poremark-report", results, "-o", folder / "report.html", "--tables", folder / "out")
    return folder / "out", planted


def counts(errors):
    return len(errors), sum(kind in ("stop", "frameshift") for kind in errors.values())


def totals(planted, name):
    return [sum(column) for column in zip(*(counts(planted[isolate, name]) for isolate in ISOLATES), strict=True)]


def findings(out, isolate=None):
    verdict = summary(out)["verdict"]
    return {finding["topic"]: finding for finding in (verdict["samples"][isolate] if isolate else verdict["study"])}


def test_the_summary_has_the_planted_gene_counts(study):
    out, planted = study
    found = {
        (row["sample"], row["basecaller"]): (int(row["changed_genes"]), int(row["broken_genes"]))
        for row in table(out / "summary.tsv")
    }
    assert found == {key: counts(errors) for key, errors in planted.items()}


def test_the_pooled_answer_leads_and_names_the_isolate_against_it(study):
    out, planted = study
    (sup, sup_broken), (hac, hac_broken) = totals(planted, "sup"), totals(planted, "hac")
    pattern = r"sup makes (\d+)% fewer assembly errors \((\d+) to (\d+)\) than hac over 24 samples, and is better in 23"
    fewer, low, high = map(int, re.fullmatch(pattern, summary(out)["verdict"]["answer"]).groups())
    assert low < fewer == round(100 - 100 * sup / hac) < high
    found = findings(out)
    assert [found[topic]["choice"] for topic in ("Assemblies", "Reads", "Genes")] == ["sup", "sup", None]
    assert "In iso7, hac makes fewer errors: 2 against 14; 14 of the errors of sup are at GATC" in str(found)
    assert found["Genes"]["headline"] == f"sup gets {sup} genes wrong, and hac {hac}"
    assert f"sup breaks {sup_broken} " in str(found["Genes"]) and f"hac {hac_broken}." in str(found["Genes"])


def test_cost_is_from_the_stated_hours(study):
    cost = findings(study[0])["Cost"]
    assert cost["headline"] == "sup takes 6.0 times as long as hac"
    assert cost["sentences"][0] == "For 24 samples, sup took 72 hours and hac 12 hours on A100."


def test_a_lost_plasmid_fragments_and_foreign_sequence_are_reported(study):
    out, planted = study
    assert findings(out)["Completeness"]["sentences"] == [
        "hac loses pKPC (3 kb) in iso3.",
        "hac leaves a replicon in pieces in iso3.",
        "hac has extra sequence in iso3.",
    ]
    assert "Large gaps" not in str(findings(out)["Assemblies"])
    (faults,) = findings(out, "iso3")["Completeness"]["sentences"]
    assert all(fault in faults for fault in ("lacks pKPC (3 kb)", "1 replicon in 2 pieces", "adds 2 kb"))
    assert "Completeness" not in findings(out, "iso4")
    # The foreign sequence is no small error, and must not drown those at a motif.
    rows = [
        row for row in table(out / "tables/known_motifs.tsv") if (row["sample"], row["basecaller"]) == ("iso3", "hac")
    ]
    usual_rate = len(planted["iso3", "hac"]) / (GENES * SPACING)
    expected = [int(row["errors"]) / int(row["bases"]) / usual_rate for row in rows]
    assert max(expected) > 1 and [float(row["enrichment"]) for row in rows] == pytest.approx(expected, rel=1e-3)


def test_each_error_is_listed_with_its_gene_and_the_path_to_its_file(study):
    out, planted = study
    listed = {(row["sample"], row["basecaller"], row["gene"]) for row in table(out / "tables/listed_errors.tsv")}
    assert listed == {(*key, f"G{number:02}") for key, errors in planted.items() for number in errors}
    for row in table(out / "tables/error_files.tsv"):
        assert summary((out.parent / row["file"]).parent)["sample"] == row["sample"]
    genes = [row for row in table(out / "tables/listed_genes.tsv") if row["sample"] == "iso7"]
    assert {(row["product"], "Dam" in row["motifs"]) for row in genes if row["basecaller"] == "sup"} == {
        (f"protein {number}", True) for number in planted["iso7", "sup"]
    }


def test_the_page_draws_the_study_and_a_bar_leads_to_its_genes(study, open_report):
    out, planted = study
    page = open_report(out.parent / "report.html")
    assert page.locator("#study-findings h3").first.inner_text() == "Use sup"
    for figure in ("pooled-assemblies", "pooled-reads", "given", "hours", "broken-gene-counts", "repeat-distance"):
        assert page.locator(f"#figure-{figure}").locator(".point, tbody tr").count()
    assert page.locator("#figure-assembly-matrix .heatmap-label").count() == 2 * len(ISOLATES)
    cells = page.locator("#figure-gene-matrix .heatmap-label").all_text_contents()
    assert sorted(map(int, cells)) == sorted(map(len, planted.values()))
    page.locator("#figure-changed-gene-counts .point").first.click(force=True)
    page.wait_for_selector("#figure-changed-genes .chip")
    assert page.locator("#figure-changed-genes tbody tr").count() == len(planted["iso1", "hac"])
