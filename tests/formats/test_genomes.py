"""References and assemblies as annotators, plasmid editors and assemblers write them."""

import random

import pytest

from helpers import random_dna
from poremark.formats.fasta import Contig, read_contigs, read_genbank, write_contigs
from poremark.support.errors import InputError

BASES = random_dna(random.Random(3), 200)


def genbank(locus="pA    200 bp    DNA     circular", accession="", note="x"):
    rows = "".join(f"{start + 1:9d} {BASES[start : start + 60].lower()}\n" for start in range(0, 200, 60))
    return (
        f"LOCUS       {locus}\nDEFINITION  .\nACCESSION   {accession}\nVERSION     {accession}\n"
        "FEATURES             Location/Qualifiers\n     CDS             complement(4..33)\n"
        f'                     /note="{note}"\nORIGIN\n{rows}//\n'
    )


def contigs(tmp_path, text):
    (tmp_path / "genome").write_bytes(text.encode("latin-1"))
    return [(contig.name, contig.sequence, contig.circular) for contig in read_contigs(tmp_path / "genome")]


@pytest.mark.parametrize(
    ("text", "name", "circular"),
    [
        (genbank(accession="NC_1.2"), "NC_1.2", True),
        (
            genbank("NODE_7_length_200_cov_3.1200200 bp   DNA linear  15-JUN-2020"),
            "NODE_7_length_200_cov_3.1200",
            False,
        ),
        (genbank(accession="."), "pA", True),
        (genbank(accession="unknown", note="5\xb5l"), "pA", True),
        (genbank("my circular toy   200 bp ds-DNA linear").replace("\n", "\r\n"), "my_circular_toy", False),
        (genbank("pA"), "pA", False),
    ],
)
def test_genbank_from_any_tool_gives_its_sequence_and_features(tmp_path, text, name, circular):
    assert contigs(tmp_path, text) == [(name, BASES, circular)]
    (record,) = read_genbank(tmp_path / "genome")
    assert (record.id, str(record.features[0].extract(record).seq.reverse_complement())) == (name, BASES[3:33])


def test_genbank_cut_anywhere_or_missing_a_line_is_refused(tmp_path):
    first, second = genbank(), genbank(accession="B1")
    for kept in range(1, len(second) - 1, 7):
        with pytest.raises(InputError, match="cut short"):
            contigs(tmp_path, first + second[:kept])
    with pytest.raises(InputError, match="cut short"):
        contigs(tmp_path, first[:-80] + "\n" + second)
    with pytest.raises(InputError, match="has 140 bases"):
        contigs(tmp_path, first.replace(f"       61 {BASES[60:120].lower()}\n", ""))
    with pytest.raises(InputError, match="no sequence"):
        contigs(tmp_path, first.partition("ORIGIN")[0] + "CONTIG      join(A1:1..200)\n//\n")


def test_an_assembly_as_fastq(tmp_path):
    assert contigs(tmp_path, f"@a circular=true\n{BASES}\n+\n{'I' * 200}\n") == [("a", BASES, True)]


def test_a_graph_segment_is_a_circle_if_it_links_only_to_itself(tmp_path):
    segments = {"ring": BASES, "overlapping": BASES + BASES[:21], "repeat": BASES, "hairpin": BASES, "line": BASES}
    links = ["ring + ring + 0M", "overlapping - overlapping - 21M", "repeat + repeat + 0M", "repeat + line + 0M"]
    lines = ["H VN:Z:1.0", *(f"S {name} {bases} dp:i:9" for name, bases in segments.items())]
    lines += [f"L {link}" for link in [*links, "hairpin + hairpin - *"]]
    found = contigs(tmp_path, "\n".join(lines).replace(" ", "\t"))
    assert found == [(name, BASES, name in ("ring", "overlapping")) for name in segments]


@pytest.mark.parametrize(
    ("circle", "line"),
    [
        ("1 length=200 depth=1.00x circular=true", "2 length=200 circular=false"),
        ("contig00001 len=200 circular=Y", "contig00002 circular=N"),
        ("tig01 suggestCircular=yes", "tig02 suggestCircular=no"),
        ("Utg1 LN:i:200 XO:i:1", "Utg2 LN:i:200 XO:i:0"),
        ("ptg000001c", "ptg000002l"),
        ("u1ctg_len-200_circular-yes_depth-9-9-9", "u2ctg_len-200_circular-possibly_depth-9-9-9"),
    ],
)
def test_circles_as_each_assembler_marks_them(tmp_path, circle, line):
    assert [circular for *_, circular in contigs(tmp_path, f">{circle}\nAC\n>{line}\nAC\n")] == [True, False]


def test_a_linear_piece_of_a_circle_stays_linear_under_its_name(tmp_path):
    write_contigs([Contig("ptg000001c", BASES)], tmp_path / "piece.fasta")
    assert not next(read_contigs(tmp_path / "piece.fasta")).circular
