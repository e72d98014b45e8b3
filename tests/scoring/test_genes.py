"""Changed and broken genes, against translating the assembly's own copy of each gene."""

import gzip
import random
from itertools import product

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import CompoundLocation, SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from helpers import fails, random_dna, revcomp, run, substituted, summary, table, write_fasta
from poremark.formats.annotation import read_annotation
from poremark.formats.reference import Reference
from poremark.scoring.assembly import AssemblyScoring, score_assembly
from poremark.scoring.gene_finding import find_genes
from poremark.support.errors import InputError

STOPS = ("TAA", "TAG", "TGA")
SENSE = [codon for codon in map("".join, product("ACGT", repeat=3)) if codon not in STOPS]
SPACER = 60


def orf(rng):
    return "ATG" + "".join(rng.choices(SENSE, k=rng.randrange(80, 200))) + rng.choice(STOPS)


def mutated(rng, gene):
    """Gaps keep clear of the ends, where they could as well be outside the gene."""
    kind, site = rng.randrange(8), rng.randrange(20, len(gene) - 30)
    codon = site - site % 3
    return [
        gene,
        substituted(gene, [site]),
        gene[:site] + gene[site + rng.choice([1, 2, 3, 4, 24, 25]) :],
        gene[:site] + random_dna(rng, rng.choice([1, 2, 3, 6, 30, 31])) + gene[site:],
        gene[:codon] + "TAG" + gene[codon + 3 :],
        substituted(gene, [len(gene) - 3]),
        gene[:site] + gene[site + 1 : site + 9] + "C" + gene[site + 9 :],
        gene,
    ][kind]


def is_broken(gene):
    return len(gene) % 3 > 0 or str(Seq(gene).translate()).find("*") != len(gene) // 3 - 1


class Genome:
    """A circle of genes on both strands, cut open inside its first gene."""

    def __init__(self, seed, count=40):
        self.rng = random.Random(seed)
        self.genes = [orf(self.rng) for _ in range(count)]
        self.strands = [self.rng.choice([1, -1]) for _ in self.genes]
        self.spacers = [random_dna(self.rng, SPACER) for _ in self.genes]
        self.cut = len(self.genes[0]) // 2
        whole = self.with_genes(self.genes)
        self.sequence = whole[self.cut :] + whole[: self.cut]

    def with_genes(self, genes):
        laid = zip(genes, self.strands, self.spacers, strict=True)
        return "".join((gene if strand > 0 else revcomp(gene)) + spacer for gene, strand, spacer in laid)

    def places(self):
        start = -self.cut
        for number, (gene, strand) in enumerate(zip(self.genes, self.strands, strict=True)):
            first = start % len(self.sequence)
            yield f"g{number}", first, first + len(gene), strand
            start += len(gene) + SPACER

    def genbank(self, path):
        record, length = SeqRecord(Seq(self.sequence), "chr", "chr"), len(self.sequence)
        record.annotations = {"molecule_type": "DNA", "topology": "circular"}
        for name, start, end, strand in self.places():
            spans = [(start, end)] if end <= length else [(start, length), (0, end - length)]
            parts = [SimpleLocation(*span, strand) for span in spans][::strand]
            qualifiers = {"locus_tag": [name], "product": [f"=protein {name}"]}
            location = CompoundLocation(parts) if parts[1:] else parts[0]
            record.features.append(SeqFeature(location, "CDS", qualifiers=qualifiers))
        record.features.append(SeqFeature(SimpleLocation(5, 500, 1), "CDS", qualifiers={"pseudo": [None]}))
        SeqIO.write(record, path, "genbank")
        return path

    def gff(self, path, shift=0):
        rows = ["##gff-version 3"]
        for name, start, end, strand in self.places():
            place = f"{start + 1 + shift}\t{end + shift}\t.\t{'+' if strand > 0 else '-'}"
            rows.append(f"chr\t.\tgene\t{place}\t.\tID=gene-{name};locus_tag={name}")
            rows.append(f"chr\t.\tCDS\t{place}\t0\tID=cds-{name};Parent=gene-{name};product=%3Dprotein {name}")
        with gzip.open(path, "wt", newline="\r\n") as file:
            file.write("\n".join([*rows, "##FASTA", ">chr", self.sequence]))
        return path

    def fasta(self, path):
        return write_fasta(path, {"chr circular=true": self.sequence})


def scored(folder, assembly, reference, **options):
    path = write_fasta(folder / "assembly.fasta", assembly if isinstance(assembly, dict) else {"a": assembly})
    score_assembly(path, reference, folder / "out", AssemblyScoring(**options))
    genes = summary(folder / "out")["genes"]
    return genes, {row["gene"]: row for row in table(folder / "out/genes.tsv")} if genes else None


@pytest.mark.parametrize("seed", range(8))
def test_gene_counts_agree_with_translating_the_assembly(tmp_path, seed):
    genome = Genome(seed)
    genes = [mutated(genome.rng, gene) for gene in genome.genes]
    genes[0] = genome.genes[0][: genome.cut - seed] + genome.genes[0][genome.cut + 2 :]
    whole, turn = genome.with_genes(genes), genome.rng.randrange(len(genome.sequence) - 1000)
    assembly = whole[turn:] + whole[:turn]
    if seed % 2:
        found = scored(tmp_path, revcomp(assembly), genome.genbank(tmp_path / "ref.gbk"))
    else:
        annotation = genome.gff(tmp_path / "genes.gff.gz")
        found = scored(tmp_path, assembly, genome.fasta(tmp_path / "ref.fa"), annotation=annotation)
    counts, rows = found
    changed = {f"g{n}": gene for n, gene in enumerate(genes) if gene != genome.genes[n]}
    broken = {name for name, gene in changed.items() if is_broken(gene)}
    assert rows.keys() == changed.keys()
    assert {name for name, row in rows.items() if row["effect"] not in ("silent", "protein_changed")} == broken
    assert (counts["scored"], counts["changed"], counts["broken"]) == (40, len(changed), len(broken))
    assert rows["g0"]["product"] == "'=protein g0"
    assert {row["gene"] for row in table(tmp_path / "out/errors.tsv")} == changed.keys()


def test_a_gap_in_a_run_that_reaches_out_of_a_gene_leaves_the_gene_whole(tmp_path):
    rng = random.Random(1)
    gene, flanks = orf(rng)[:-3] + "TAA", [random_dna(rng, 2000) for _ in range(2)]
    reference = write_fasta(tmp_path / "ref.fa", {"chr": f"{flanks[0]}{gene}AAAAC{flanks[1]}"})
    (tmp_path / "loci.bed").write_text(f"chr\t2000\t{2000 + len(gene)}\tadk\n")
    for kept, effects in [("AAAAAAA", []), ("AAAAA", []), ("AA", []), ("A", ["frameshift"])]:
        _, rows = scored(
            tmp_path, f"{flanks[0]}{gene[:-2]}{kept}C{flanks[1]}", reference, annotation=tmp_path / "loci.bed"
        )
        assert [row["effect"] for row in rows.values()] == effects


def test_a_schemes_loci_need_no_strand_and_no_whole_gene(tmp_path):
    genome = Genome(3)
    loci = [(name, start + 4 * (n % 2), end - 4 * (n % 2)) for n, (name, start, end, _) in enumerate(genome.places())]
    (tmp_path / "scheme.bed").write_text("".join(f"chr {start} {end} {name}\n" for name, start, end in loci[1:21]))
    genes = [gene[:90] + "TAG" + gene[93:] if n % 3 == 0 else gene for n, gene in enumerate(genome.genes)]
    reference = genome.genbank(tmp_path / "ref.gbk")
    counts, rows = scored(tmp_path, genome.with_genes(genes), reference, annotation=tmp_path / "scheme.bed")
    assert {name: row["effect"] for name, row in rows.items()} == {f"g{n}": "stop_gained" for n in range(3, 21, 3)}
    assert (counts["source"], counts["scored"]) == ("bed", 20)


def test_genes_that_an_assembly_lacks_or_a_mask_hides_are_not_judged(tmp_path):
    genome = Genome(4)
    places = list(genome.places())
    (tmp_path / "mask.bed").write_text(f"chr\t{places[5][1]}\t{places[5][2]}\n")
    part = substituted(genome.sequence, [places[5][1] + 50, places[6][1] + 50])[: places[30][1] + 50]
    counts, rows = scored(tmp_path, part, genome.genbank(tmp_path / "ref.gbk"), masks=[tmp_path / "mask.bed"])
    assert {name for name, row in rows.items() if row["effect"] == "missing"} == {f"g{n}" for n in (0, *range(30, 40))}
    assert (counts["scored"], counts["missing"], counts["changed"]) == (28, 11, 1)


def test_genes_in_an_inversion_are_judged_where_they_lie_and_those_cut_by_a_break_are_missing(tmp_path):
    genome = Genome(6)
    starts = [start for _, start, _, _ in genome.places()]
    reference, left, right = genome.genbank(tmp_path / "ref.gbk"), starts[10] - 30, starts[20] - 30
    wrong = genome.sequence[: starts[15] + 100] + genome.sequence[starts[15] + 101 :]
    inverted = wrong[:left] + revcomp(wrong[left : right - 1]) + wrong[right - 1 :]
    _, rows = scored(tmp_path, {"a": inverted[: starts[30] + 99], "b": inverted[starts[30] + 99 :]}, reference)
    assert {name: row["effect"] for name, row in rows.items()} == {
        "g0": "missing",
        "g15": "frameshift",
        "g30": "missing",
    }


def test_part_of_a_gene_is_read_in_the_frame_of_the_gene(tmp_path):
    genome = Genome(7)
    loci = [f"chr\t{start + 70}\t{start + 130}\t{name}\n" for name, start, _, _ in genome.places()][1:]
    (tmp_path / "scheme.bed").write_text("".join(loci))
    source = genome.genbank(tmp_path / "ref.gbk")
    genes = find_genes(Reference.prepare(source, tmp_path), source, tmp_path / "scheme.bed")
    assert [-1 if gene.reverse else 1 for gene in genes.genes] == genome.strands[1:]


def test_the_annotation_of_another_genome_is_refused(tmp_path):
    genome = Genome(5)
    with pytest.raises(InputError, match="stop codons inside"):
        shifted = genome.gff(tmp_path / "old.gff.gz", shift=1)
        scored(tmp_path, genome.sequence, genome.fasta(tmp_path / "ref.fa"), annotation=shifted)
    renamed, genes = write_fasta(tmp_path / "other.fa", {"c1": genome.sequence}), genome.gff(tmp_path / "new.gff.gz")
    assert "no such contig" in fails("poremark-reference", renamed, "--annotation", genes, "-o", tmp_path / "ref")


def test_genes_are_called_once_for_a_prokaryote_and_never_for_other_sequence(tmp_path, ecoli):
    with gzip.open(ecoli, "rt") as file:
        start = str(next(SeqIO.parse(file, "fasta")).seq[:120_000])
    # thrA is 337 to 2,799 in NC_000913.3, and here runs over the origin.
    reference = write_fasta(tmp_path / "ref.fa", {"chr circular=true": start[1500:] + start[:1500]})
    run("poremark-reference", reference, "-o", tmp_path / "prepared")
    counts, rows = scored(tmp_path, start[:2000] + start[2001:], tmp_path / "prepared")
    assert [(row["start"], row["end"], row["effect"]) for row in rows.values()] == [("118837", "1299", "frameshift")]
    assert counts["source"] == "called" and 95 < counts["scored"] < 115
    noise = random_dna(random.Random(1), 120_000)
    assert scored(tmp_path, noise, write_fasta(tmp_path / "noise.fa", {"chr": noise})) == (None, None)


def test_lost_replicons_fragments_and_extra_sequence_are_told_apart(tmp_path):
    rng = random.Random(2)
    genome = {name: random_dna(rng, length) for name, length in [("chr", 30_000), ("big", 8000), ("small", 3000)]}
    assembly = {"a": genome["chr"][:12_000], "b": revcomp(genome["chr"][12_000:]), "foreign": random_dna(rng, 2500)}
    assembly |= {"copy1": genome["big"], "copy2": genome["big"][500:] + genome["big"][:500]}
    scored(tmp_path, assembly, write_fasta(tmp_path / "ref.fa", genome), given=True)
    assert summary(tmp_path / "out")["completeness"] == {
        "replicons": 3,
        "lost_replicons": 1,
        "fragmented_replicons": 1,
        "pieces": 3,
        "extra_contigs": 1,
        "extra_contig_bases": 2500,
    }


def test_two_unnamed_genes_over_the_origin_are_both_kept(tmp_path):
    record = SeqRecord(Seq("ACGT" * 375), "p", "p", annotations={"molecule_type": "DNA", "topology": "circular"})
    for start, end in ((1050, 450), (1401, 201)):
        location = CompoundLocation([SimpleLocation(start, 1500, 1), SimpleLocation(0, end, 1)])
        record.features.append(SeqFeature(location, "CDS"))
    SeqIO.write(record, tmp_path / "p.gbk", "genbank")
    genes = read_annotation(tmp_path / "p.gbk", {"p": 1500}).genes
    assert [gene.name for gene in genes] == ["p:1051-450", "p:1402-201"]


@pytest.mark.parametrize("is_stated", [False, True])
def test_a_gene_in_two_rows_may_take_up_most_of_its_circle(tmp_path, is_stated):
    rows = [f"p\t.\tCDS\t{span}\t.\t+\t0\tID=rep" for span in ("1051\t1500", "1\t450")]
    rows = ["p\t.\tregion\t1\t1500\t.\t+\t.\tID=p;Is_circular=true", *rows[::-1]] if is_stated else rows
    (tmp_path / "p.gff3").write_text("\n".join(rows))
    (gene,) = read_annotation(tmp_path / "p.gff3", {"p": 1500}).genes
    assert [position % 1500 for position in (gene.parts[0][0], gene.parts[-1][1])] == [1050, 450]
