import gzip
import random
import re
from itertools import zip_longest

import edlib
import pysam
import pytest

from helpers import fails, random_dna, revcomp, run, table, with_errors, write_fasta
from poremark.formats.barcode_tags import barcode_name
from poremark.reads.demux import Classifier, PairClassifier
from poremark.reads.kits import load_kit


def demux(folder, reads, *options):
    run("poremark-demux", reads, *options, "-o", folder / "barcodes.tsv")
    return {row["read_id"]: row["barcode"] for row in table(folder / "barcodes.tsv")}


@pytest.mark.parametrize(
    ("name", "kit", "at_least"),
    [
        ("barcode_1k", "SQK-RBK001", 743),
        ("nbd103", "EXP-NBD103", 8),
        ("pbk004", "sqk-pbk004", 7),
        ("rab204", "RAB204", 8),
        ("rbk004", "SQK-RBK004", 11),
    ],
)
def test_real_reads_get_their_true_barcode(data, tmp_path, name, kit, at_least):
    path = data / f"barcoded-qcat/{name}.fastq.gz"
    truth = dict(re.findall(r"(?m)^@(\S+).*truebc=(\d+)", gzip.decompress(path.read_bytes()).decode()))
    assigned = {
        read: barcode for read, barcode in demux(tmp_path, path, "--kit", kit).items() if barcode != "unclassified"
    }
    assert len(assigned) >= at_least
    assert sum(int(barcode[-2:]) != int(truth[read]) for read, barcode in assigned.items()) <= 2 * (
        name == "barcode_1k"
    )


def test_agrees_with_dorado(data, tmp_path):
    kits = {"double_end": "SQK-RPB004", "double_end_variant": "EXP-PBC096", "single_end": "SQK-RBK114.96"}
    different = {}
    for folder, kit in kits.items():
        for path in (data / "barcoded-dorado" / folder).glob("*.fastq"):
            if "both_ends" in path.name:
                expected, options = "barcode01" if "pass" in path.name else "unclassified", ["--both-ends"]
            else:
                expected, options = "unclassified" if "unclassified" in path.name else f"barcode{path.stem[-2:]}", []
            different |= {
                read[:8]: found
                for read, found in demux(tmp_path, path, "--kit", kit, *options).items()
                if found != expected
            }
    assert different == {}


def test_real_signal_called_by_a_stock_model(data, fast_model, hac_model, tmp_path):
    run("poremark-basecall", hac_model, data / "r1041-5khz-ecoli-rbk", "-o", tmp_path / "r10.bam")
    found = demux(tmp_path, tmp_path / "r10.bam", "--kit", "SQK-RBK114-96")
    # The file's name does not list it, but this read's call has 20 of the 24 bases of barcode 68 between the flanks.
    assert found.pop("11083c69-b52c-454a-be68-fec2a8575a36") in ("barcode68", "unclassified")
    assert sorted(found.values()) == ["barcode01"] * 4 + ["barcode04"] * 2 + ["unclassified"] * 2


@pytest.mark.parametrize("kit", ["SQK-NBD114-96", "SQK-RBK114-96"])
def test_reads_without_a_barcode_stay_unclassified(data, tmp_path, kit):
    found = demux(tmp_path, data / "reads-ecoli-r94-deep-medaka/test_reads.fasta.gz", "--kit", kit)
    assert sum(barcode != "unclassified" for barcode in found.values()) <= len(found) // 500


def test_distances_equal_edlibs():
    rng, kit = random.Random(0), load_kit("SQK-RBK004")
    front, rear = kit.flanks[0]
    for _ in range(100):
        text = random_dna(rng, 30) + with_errors(rng, front + rng.choice(list(kit.barcodes.values())) + rear, 0.2)
        expected = min(
            edlib.align(front[-10:] + barcode + rear[:14], text, mode="HW")["editDistance"]
            for barcode in kit.barcodes.values()
        )
        assert Classifier(kit).classify([[text]])[0].start_distance == expected


def test_custom_barcodes_both_ends_chimeras_and_split_reads(tmp_path):
    rng = random.Random(1)
    kit = {
        "front_flank": "ACGTTGCATG",
        "rear_flank": "TTGACCGTAGGCAT",
        "left": random_dna(rng, 24),
        "BC2": random_dna(rng, 24),
    }
    left, two = (kit["front_flank"] + kit[name] + kit["rear_flank"] for name in ("left", "BC2"))
    middle = random_dna(rng, 600)
    reads = {
        "both": left + middle + revcomp(left),
        "one": middle + revcomp(two),
        "chimera": left + middle + revcomp(two),
        "a parent_read_id=split": two + middle,
        "b parent_read_id=split": middle,
    }
    files = write_fasta(tmp_path / "reads.fa", reads), "--kit", write_fasta(tmp_path / "kit.fasta", kit)
    assert demux(tmp_path, *files) == {
        "both": "left",
        "one": "barcode02",
        "chimera": "unclassified",
        "split": "barcode02",
    }
    assert [read for read, barcode in demux(tmp_path, *files, "--both-ends").items() if barcode != "unclassified"] == [
        "both"
    ]
    assert "SQK-RBK004" in fails("poremark-demux", files[0], "--kit", "SQK-RBK999", "-o", tmp_path / "x.tsv")


@pytest.mark.parametrize(
    ("front", "rear", "pair"), [("barcode_f0{}", "barcode_r0{}", "barcode0{}"), ("leaf{}_Fwd", "leaf{}_Rev", "leaf{}")]
)
def test_custom_pairs_of_barcodes_which_may_share_one(tmp_path, front, rear, pair):
    rng = random.Random(2)
    a, b, c, d, e = (random_dna(rng, 24) for _ in range(5))
    pairs = {1: (a, b), 2: (a, c), 3: (d, e)}
    kit = {"Front_Flank": "ACGTTGCATG", "rear_flank": "TTGACCGTAGGCAT"}
    kit |= {name.format(n): bases for n, ends in pairs.items() for name, bases in zip((front, rear), ends, strict=True)}

    def read(*barcodes):
        start, end = (f"ACGTTGCATG{bases}TTGACCGTAGGCAT" if bases else "" for bases in barcodes)
        return with_errors(rng, start + random_dna(rng, 500) + revcomp(end), 0.05)

    reads = {f"{n}{copy}": read(*ends[:: (-1) ** copy]) for n, ends in pairs.items() for copy in range(8)}
    reads |= {"3half": read("", e), "shared_half": read(a, ""), "hopped": read(d, b), "none": read("", "")}
    calls = write_fasta(tmp_path / "reads.fa", reads)
    assert demux(tmp_path, calls, "--kit", write_fasta(tmp_path / "kit.fa", kit)) == {
        name: pair.format(name[0]) if name[0].isdigit() else "unclassified" for name in reads
    }
    unpaired = write_fasta(tmp_path / "kit.fa", {f"bc{n}": bases for n, bases in enumerate((a, b, c, d, e))})
    assert "sample1_F" in fails("poremark-demux", calls, "--kit", unpaired, "-o", tmp_path / "x.tsv")


@pytest.mark.parametrize("name", ["TWIST-96A-UDI", "TWIST-16-UDI", "SQK-MAB114-24", "VSK-VMK004"])
def test_noisy_reads_of_other_kits_get_their_own_barcode_or_none(name):
    rng, kit = random.Random(3), load_kit(name)
    truth, reads = rng.choices(list(kit.barcodes), k=300), []
    for barcode in truth:
        end = revcomp(kit.partners[barcode].join(kit.flanks[1])) if kit.partners else ""
        read = random_dna(rng, 40) + kit.barcodes[barcode].join(kit.flanks[0]) + random_dna(rng, 300) + end
        reads.append([with_errors(rng, revcomp(read) if end and rng.random() < 0.5 else read, 0.03)])
    reads += [[random_dna(rng, 400)] for _ in truth]
    found = [assignment.barcode for assignment in (PairClassifier if kit.partners else Classifier)(kit).classify(reads)]
    assert all(got in (true, "unclassified") for got, true in zip_longest(found, truth))
    assert found.count("unclassified") < 300 + 30


def test_dorados_tags_go_by_the_parent_read(data, tmp_path):
    bam = next((data / "bam-dorado-tags").glob("*rbk.bam"))
    tags = {}
    for record in pysam.AlignmentFile(bam, check_sq=False):
        stated = {record.get_tag("BC").split("_")[-1]} if record.has_tag("BC") else set()
        tags.setdefault(record.get_tag("pi") if record.has_tag("pi") else record.query_name, set()).update(stated)
    assert demux(tmp_path, bam) == {
        read: min(found) if len(found) == 1 else "unclassified" for read, found in tags.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        "read_ID\tbarcode_call\na\t1\nb\tnone\n",
        "filename\tparent_read_id\tread_id\tbarcode_arrangement\nf\ta\ta1\tbarcode01\nf\ta\ta2\tunclassified\nf\tb\tb\tunclassified\n",
        "Run 5\r\nRead ID;Barcode\r\na;BC01\r\n\r\nb;\r\n",
    ],
)
def test_tables_that_labs_already_have(tmp_path, text):
    (tmp_path / "table.txt").write_text(text)
    assert demux(tmp_path, tmp_path / "table.txt") == {"a": "barcode01", "b": "unclassified"}


def test_barcodes_in_fastq_comments(tmp_path):
    titles = ["a SM:Z:barcode03", "b barcode=barcode04", "c SM:Z:patient7"]
    found = demux(tmp_path, write_fasta(tmp_path / "calls.fa", dict.fromkeys(titles, "ACGT")))
    assert found == {"a": "barcode03", "b": "barcode04", "c": "unclassified"}


def test_spellings_of_a_barcode():
    assert {
        barcode_name(text) for text in ["1", "01", "1.0", "BC01", "nb1", "Barcode 1", "SQK-NBD114-24_barcode01"]
    } == {"barcode01"}
