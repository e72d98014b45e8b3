import bz2
import contextlib
import gzip
import random
import textwrap

import pysam
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from helpers import random_dna, write_fasta
from poremark.alignment.aligner import Aligner
from poremark.formats.bed import read_bed
from poremark.formats.calls import read_calls
from poremark.formats.fasta import read_contigs
from poremark.formats.reference import Reference, open_reference
from poremark.scoring.reference import prepare_reference
from poremark.support.errors import InputError

RNG = random.Random(1)
READS = {f"read{number}": random_dna(RNG, 50 + 40 * number) for number in range(4)}
FASTQ = "".join(f"@{name} ch=1\n{bases}\n+\n{'@' * len(bases)}\n" for name, bases in READS.items())
FASTA = "".join(f">{name} note\n{textwrap.fill(bases, 60)}\n" for name, bases in READS.items())
WRAPPED = "".join(f"@{n}\n{textwrap.fill(b, 60)}\n+\n{textwrap.fill('@' * len(b), 60)}\n" for n, b in READS.items())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fastq", FASTQ.encode()),
        ("a.FQ", FASTQ.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.fastq.gz", gzip.compress(FASTQ[:100].encode()) + gzip.compress(FASTQ[100:].encode())),
        ("a.fastq.bz2", bz2.compress(FASTQ.encode())),
        ("wrapped.fastq", WRAPPED.encode()),
        ("blank_lines.fastq", ("\n" + FASTQ.replace("\n@read", "\n\n@read") + "\n").encode()),
        ("a.fasta", FASTA.lower().encode()),
    ],
)
def test_reads_as_people_have_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    calls = list(read_calls([tmp_path]))
    assert {call.name: call.sequence for call in calls} == READS
    assert name == "a.fasta" or all(set(call.qualities) == {31} for call in calls)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FASTQ.encode()[:-30], "truncated"),
        (gzip.compress(FASTQ.encode())[:-10], "truncated"),
        (b"", "empty"),
        (gzip.compress(b""), "no reads"),
        ((FASTQ + FASTQ.replace("A", "C")).encode(), "twice"),
        (FASTQ.replace("T", "U").encode(), "RNA"),
        (b"@r\nACGT\n+\nII\x01I\n", "qualit"),
    ],
)
def test_bad_reads_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.fastq").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.fastq.*{cause}"):
        list(read_calls([tmp_path / "bad.fastq"]))


def test_aligned_bam_gives_each_read_once_as_sequenced(data, tmp_path):
    bam = data / "reads-ecoli-deep-modkit/ecoli_reg.sorted.bam"
    pysam.fastq("-0", str(tmp_path / "samtools.fastq"), str(bam), catch_stdout=False)

    def content(path):
        return {call.name: (call.sequence, bytes(call.qualities)) for call in read_calls([path])}

    assert content(bam) == content(tmp_path / "samtools.fastq")
    (tmp_path / "cut.bam").write_bytes(bam.read_bytes()[:1_000_000])
    with pytest.raises(InputError, match=r"cut\.bam"):
        content(tmp_path / "cut.bam")


def test_references_in_any_form_are_the_same_truth(tmp_path):
    records = [SeqRecord(Seq(bases), name, annotations={"molecule_type": "DNA"}) for name, bases in READS.items()]
    forms = {
        "clean.fasta": FASTA.encode(),
        "windows.fa.gz": gzip.compress(FASTA.lower().replace("\n", "\r\n").encode()),
        "genome.gbk": "".join(record.format("genbank") for record in reversed(records)).encode(),
    }
    checksums = set()
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        with open_reference(tmp_path / name, tmp_path / "out") as reference:
            assert {contig.name: contig.sequence for contig in reference.contigs()} == READS
            assert reference.fetch("read0", -2, 52) == f"NN{READS['read0']}NN"
            checksums.add(reference.checksum)
    with open_reference(write_fasta(tmp_path / "other.fa", READS | {"read0": "ACGT"}), tmp_path / "out") as other:
        assert len(checksums) == 1 and other.checksum not in checksums


@pytest.mark.parametrize(
    ("text", "cause"), [(">a x\nAC\n>a y\nGT\n", "two contigs"), (">p\nMKLE\n", "not a DNA"), ("ACGT\n", "neither")]
)
def test_bad_references(tmp_path, text, cause):
    (tmp_path / "ref.fa").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(read_contigs(tmp_path / "ref.fa"))


def test_bed_must_fit_the_reference(tmp_path):
    bed = tmp_path / "mask.bed"
    bed.write_text("track name=x\r\n#note\r\nchr\t5\t10\tfeature\r\n\r\nchr 8 20\r\n")
    assert list(read_bed([bed], {"chr": 30})) == [("chr", 5, 20)]
    for lengths in ({"other": 30}, {"chr": 9}):
        with pytest.raises(InputError, match="line 3"):
            read_bed([bed], lengths)


@pytest.mark.parametrize(
    "text",
    [
        "Repeats of 2024\n\nchrom\tstart\tend\nchr\t1200\t1500\n",
        "chr\t1 200\t1 500\n",
        "chr 1,200 1,500\n",
        '"chr","1,200","1500.0","IS 5"\n,,,\n',
        "chr;1200;1500\n",
        "chr\t1.2e+03\t1500\n",
    ],
)
def test_bed_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "mask.bed").write_text(text)
    assert list(read_bed([tmp_path / "mask.bed"], {"chr": 2000})) == [("chr", 1200, 1500)]


def test_a_compressed_mask_of_single_sites_hides_them_however_they_are_counted(tmp_path):
    (tmp_path / "mask.bed.gz").write_bytes(gzip.compress(b"chr\t0\t0\nchr\t10\t10\nchr\t30\t30\n"))
    assert list(read_bed([tmp_path / "mask.bed.gz"], {"chr": 30})) == [("chr", 0, 1), ("chr", 9, 11), ("chr", 29, 30)]


@pytest.mark.parametrize("text", ["chr:1200-1500\nchr\t1\t2\n", "chr\t1.200\t1.500\n", "just a title\n"])
def test_a_mistyped_stretch_is_not_taken_for_a_title(tmp_path, text):
    (tmp_path / "mask.bed").write_text(text)
    with pytest.raises(InputError, match="line 1"):
        read_bed([tmp_path / "mask.bed"], {"chr": 2000})


@pytest.mark.parametrize(
    ("text", "parse"),
    [
        (FASTQ, lambda path: list(read_calls([path]))),
        (FASTA, lambda path: list(read_contigs(path))),
        ("c\t1\t5\nc\t7\t9\n", lambda path: read_bed([path], {"c": 10})),
    ],
)
def test_mangled_files_parse_or_are_refused_but_never_crash(tmp_path, text, parse):
    rng, parsed = random.Random(2), 0
    for _ in range(300):
        content = bytearray(text.encode())
        position = rng.randrange(len(content))
        content[position : position + rng.choice([0, 1, 20])] = rng.choice(
            [b"", b"\n", b">", b"@", b"\t", rng.randbytes(2)]
        )
        (tmp_path / "fuzzed").write_bytes(content)
        with contextlib.suppress(InputError):
            parse(tmp_path / "fuzzed")
            parsed += 1
    assert 0 < parsed < 300


@pytest.mark.parametrize("tail", ["A", "NR", "ACGTA", "ACGTACGT" * 9])
def test_a_reference_of_any_length_is_indexed(tmp_path, tail):
    prepare_reference(write_fasta(tmp_path / "ref.fa", READS | {"last": tail}), tmp_path / "out", threads=1)
    assert Aligner(Reference(tmp_path / "out")).align(READS["read3"])[0].contig == "read3"


def test_contig_names_that_an_index_would_cut_short_are_refused(tmp_path):
    prepare_reference(write_fasta(tmp_path / "a.fa", {"n" * 255: READS["read3"]}), tmp_path / "a", threads=1)
    assert Aligner(Reference(tmp_path / "a")).align(READS["read3"])[0].contig == "n" * 255
    with pytest.raises(InputError, match="255 bytes"):
        prepare_reference(write_fasta(tmp_path / "b.fa", {"n" * 256: READS["read3"]}), tmp_path / "b", threads=1)
