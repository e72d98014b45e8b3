"""Calls as basecallers, trimmers and archives leave them."""

import random
import uuid

import pysam
import pytest
from xopen import xopen

from helpers import random_dna, run, summary, write_fasta
from poremark.formats.call_headers import CallOrigin, call_origin
from poremark.formats.calls import Tally, read_calls
from poremark.support.errors import InputError

RNG = random.Random(4)
READS = {str(uuid.UUID(int=RNG.getrandbits(128))): random_dna(RNG, 60) for _ in range(30)}
ID, OTHER = list(READS)[:2]
MODEL = "dna_r10.4.1_e8.2_400bps_sup@v5.0.0"


def fastq(reads):
    return "".join(f"@{title}\n{bases}\n+\n{'5' * len(bases)}\n" for title, bases in reads.items())


def sam(reads, tags=""):
    return "".join(f"{name}\t4\t*\t0\t0\t*\t*\t0\t0\t{bases}\t*{tags}\n" for name, bases in reads.items())


def write(path, reads, mode=None):
    if not mode:
        with xopen(path, "wt") as file:
            file.write(fastq(reads))
        return
    with pysam.AlignmentFile(str(path), mode, header={"HD": {"VN": "1.6"}}) as file:
        for line in sam(reads).splitlines():
            file.write(pysam.AlignedSegment.fromstring(line, file.header))


def found(path, **options):
    return {call.name: call.sequence for call in read_calls([path], **options)}


def test_no_file_of_reads_in_a_folder_is_passed_over(tmp_path, caplog):
    files = {"a.cram": "wc", "b.fastq.zst": None, "bam.fastq": "wb", "fastq.bam": None, "e.fq.1": None, "f": "wb"}
    for number, (name, mode) in enumerate(files.items()):
        write(tmp_path / name, dict(list(READS.items())[number::6]), mode)
    for name in ("more.tar.gz", "a_fastqc.zip", "b.fastq.gz.md5", "summary.txt"):
        (tmp_path / name).write_text("read_id\n")
    assert found(tmp_path) == READS
    assert [record.getMessage().split(":")[0] for record in caplog.records] == [str(tmp_path / "more.tar.gz")]


def test_a_genome_among_reads_is_no_read_but_fasta_reads_are(tmp_path, caplog):
    first, second, third = (dict(list(READS.items())[number::3]) for number in range(3))
    write_fasta(tmp_path / "a.fasta", first | second)
    write(tmp_path / "a.fastq", first)
    write_fasta(tmp_path / "more.txt", third)
    (tmp_path / "flye").mkdir()
    genome = write_fasta(tmp_path / "flye/assembly.fasta", {"contig_1": "ACGT" * 100})
    assert found(tmp_path) == READS
    assert f"{genome}: passed over as a genome" in caplog.text
    assert {call.name for call in read_calls([tmp_path]) if call.qualities is not None} == first.keys()
    assert list(found(genome.parent)) == ["contig_1"]
    write_fasta(genome.with_name("reads.fasta"), first)
    assert found(genome.parent) == first


@pytest.mark.parametrize("trimmed", ["a.fastq", "z.fastq"])
def test_reads_beside_their_trimmed_versions_are_refused_but_a_copy_of_split_reads_is_not(tmp_path, trimmed):
    write(tmp_path / "m.fastq", READS)
    write(tmp_path / trimmed, {f"{name}_11-50": bases[10:50] for name, bases in READS.items()})
    with pytest.raises(InputError, match="under another name"):
        found(tmp_path)
    parts = READS | {f"{name}_2": "ACGT" for name in READS}
    for name in ("m.fastq", trimmed):
        write(tmp_path / name, parts)
    assert found(tmp_path) == parts


@pytest.mark.parametrize("lost", [38, 100])
def test_a_cram_that_is_cut_short_is_refused(tmp_path, lost):
    write(tmp_path / "a.cram", READS, "wc")
    (tmp_path / "a.cram").write_bytes((tmp_path / "a.cram").read_bytes()[:-lost])
    with pytest.raises(InputError, match="truncated"):
        found(tmp_path)


@pytest.mark.parametrize(
    "title",
    [
        f"{ID}_2 runid={OTHER}",
        f"{ID}_segment_1",
        f"{ID}_101-2500",
        f"{ID}:0",
        f"split-by-adapter-left-{ID}",
        f"57:901|{ID} strand=+",
        f"{ID}_Basecall_1D_template:1D_000:template file.fast5",
        f"SRR8494940.17 {ID} length=60",
        f"ERR3152364.1 {ID}/1",
        f"SRR8494940.17.1 {ID}_Basecall_1D_template",
        f"{OTHER}_1 parent_read_id={ID}",
        f"CRR302668.4 {ID}",
        f'ch1_read7_strand.fast5  {{ "filename" : "ch1_read7_strand.fast5", "uuid" : "{ID}", "nblock" : 9 }}',
        ID.upper(),
    ],
)
def test_a_read_is_known_under_the_names_that_other_tools_give_it(tmp_path, title):
    write(tmp_path / "a.fastq", {title: "ACGT"})
    assert [call.read_id for call in read_calls([tmp_path])] == [ID]


def test_porechops_parts_of_a_read_with_dorados_title_are_all_kept(tmp_path):
    write(tmp_path / "a.fastq", {f"{ID}\tqs:f:20\tDS:Z:gpu:Tesla_{part} V100": "ACGT" * part for part in (1, 2, 3)})
    assert [(call.read_id, len(call.sequence)) for call in read_calls([tmp_path])] == [(ID, 4), (ID, 8), (ID, 12)]


@pytest.mark.parametrize("odd", ["@x\nAC.T\n+\n5555\n", "@x\nACGT\n+\n55\n", "@\nACGT\n+\n5555\n", fastq({ID: "AAAA"})])
def test_an_odd_record_and_empty_files_are_counted_but_many_odd_records_are_refused(tmp_path, odd):
    (tmp_path / "a.fastq").write_text(fastq({ID: READS[ID]}) + odd + fastq(READS))
    (tmp_path / "b.bam").touch()
    write(tmp_path / "c.fastq.gz", {})
    write(tmp_path / "d.bam", {}, "wb")
    assert found(tmp_path, tally=(tally := Tally())) == READS
    assert (tally.odd_records, tally.copies, tally.empty_files) == (1, 1, 3)
    (tmp_path / "a.fastq").write_text(fastq(READS) + odd * 11)
    with pytest.raises(InputError, match="one of 11"):
        found(tmp_path)


def test_trimmed_parts_score_as_one_read_and_what_was_left_out_is_stated(tmp_path):
    genome = random_dna(RNG, 4000)
    (calls := tmp_path / "calls").mkdir()
    write(calls / "a.fastq", {f"{ID}_1": genome[:900], f"{ID}_2": genome[950:2000], OTHER: genome[2000:], "x": "A?"})
    (calls / "b.fastq").touch()
    reference = write_fasta(tmp_path / "genome.fasta", {"genome": genome})
    run("poremark-score-reads", calls, "--reference", reference, "--threads", 1, "-o", tmp_path / "out")
    scores = summary(tmp_path / "out")
    assert [scores[key] for key in ("reads", "split_reads", "unusable_records", "empty_files")] == [2, 1, 1, 1]


@pytest.mark.parametrize(
    ("tags", "starts"),
    [("ts:A:+\tmv:B:c,5,1,0,1\tts:i:10", [10, 20]), ("mv:B:c,5,1,1,1", None), ("mv:B:c,5", None)],
)
def test_a_move_table_is_used_only_if_it_fits(tmp_path, tags, starts):
    (tmp_path / "a.sam").write_text("@HD\tVN:1.6\n" + sam({ID: "AC"}, f"\t{tags}"))
    (call,) = read_calls([tmp_path], with_moves=True)
    assert (call.moves and call.moves.starts.tolist()) == starts


@pytest.mark.parametrize(
    ("path", "origin"),
    [
        ("bam-dorado-tags/dna_r10.4.1_e8.2_400bps_hac@v4.3.0.bam", ("dorado", "0.7.0+71cc744", "hac@v4.3.0")),
        ("reads-lambda-dorado-fast-hac-sup/Kit14_sup", ("dorado", "0.0.0+770f0d1e", "sup@v5.2.0")),
        ("r1041-4khz-human-remora/vbz_fast5", ("bonito", "0.5.3", "hac@v3.5.1")),
        ("reads-lambda-r1041-amplicon/reads.fq.gz", (None, None, "hac@v4.2.0")),
        ("r1041-5khz-barcoded-duplex", (None, None, "sup@v5.0.0")),
    ],
)
def test_real_calls_say_what_made_them(data, path, origin):
    stated = call_origin([data / path])
    assert (stated.tool, stated.version, stated.model.rpartition("_")[2]) == origin


def test_an_aligner_is_no_basecaller_and_a_stereo_model_no_second_model(tmp_path):
    header = [
        "@PG\tID:duplex.1\tPN:dorado\tVN:1.3.0",
        "@PG\tID:aligner\tPN:dorado\tVN:1.4.0",
        f"@RG\tID:a\tDS:basecall_model={MODEL}",
        f"@RG\tID:b\tDS:basecall_model={MODEL}_dna_r10.4.1_e8.2_5khz_stereo@v1.3 runid=x",
    ]
    (tmp_path / "a.sam").write_text("\n".join(header) + "\n" + sam(READS))
    assert call_origin([tmp_path]) == CallOrigin("dorado", "1.3.0", MODEL)
