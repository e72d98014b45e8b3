"""A trained model is recognised, and tested only on what it has not seen. What it saw is planted here."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

from helpers import fails, random_dna, revcomp, run, summary, table, with_errors, write_fasta
from poremark.basecalling.external import collect_calls
from poremark.consensus import medaka
from poremark.formats.reference import open_reference
from poremark.model.download import locate_model
from poremark.model.export import write_dorado, write_guppy
from poremark.model.lineage import Generation, Lineage, lineage_of_calls, lineage_of_model, write_lineage
from poremark.model.model import load_model
from poremark.reads import seen
from poremark.reads.seen import Seen, read_key
from poremark.reads.selection import Selection, select_reads
from poremark.support import dna

GENOME = random_dna(random.Random(1), 60_000)
STOCK = Generation("dna_r10.4.1_e8.2_400bps_sup@v5.2.0", "5" * 64, trained=False)


def record(sequences, reads=()):
    return Seen.of([np.array([read_key(name) for name in reads], np.int64)], len(reads), map(dna.encode, sequences))


def model_that_saw(folder, sequences, reads=(), ancestors=(STOCK,)):
    model = load_model(locate_model("starter"))
    write_dorado(replace(model, config=replace(model.config, name=folder.name, trained=True)), folder)
    record(sequences, reads).save(path := folder.with_suffix(".npz"))
    write_lineage(Lineage((Generation(folder.name, folder.name.encode().hex(), True, path), *ancestors)), folder)
    return folder


@pytest.fixture
def sample(tmp_path):
    """Reads of 1,000 bases that start every 250, one that belongs nowhere, and a function that selects among them."""
    reads = {f"r{start}": GENOME[start : start + 1000] for start in range(0, 59_001, 250)}
    calls = write_fasta(tmp_path / "calls.fa", reads | {"junk": random_dna(random.Random(2), 900)})
    reference, output = write_fasta(tmp_path / "ref.fa", {"chr": GENOME}), tmp_path / "selection"

    def select(*models, **options):
        select_reads(reference, output, Selection(call_sets=[calls], models=list(map(str, models)), **options))
        tested = [tuple(map(int, line.split()[1:])) for line in (output / "tested.bed").read_text().splitlines()]
        names = [row["read_id"] for row in table(output / "manifest.tsv") if row["fate"] == "test"]
        return sorted(int(name[1:]) if name != "junk" else -1 for name in names), tested, summary(output)

    return select


def seen_positions(found, genome, tmp_path):
    with open_reference(write_fasta(tmp_path / "other.fa", {"renamed": genome}), tmp_path / "out") as reference:
        return {at for _, start, end in found.regions_in(reference, 1) for at in range(start, end)}


def test_sequence_is_recognised_rotated_reversed_and_in_a_close_strain_but_not_in_a_distant_one(tmp_path):
    rng, found = random.Random(3), record([GENOME[10_000:30_000]])
    rotated = seen_positions(found, revcomp(GENOME[20_000:] + GENOME[:20_000]), tmp_path)
    expected = {*range(10_000), *range(50_000, 60_000)}
    assert expected <= rotated and len(rotated - expected) <= 48
    strain = with_errors(rng, GENOME[10_000:30_000], 0.02)
    assert len(seen_positions(found, strain, tmp_path)) > 0.99 * len(strain)
    assert not seen_positions(found, with_errors(rng, GENOME, 0.2) + random_dna(rng, 500_000), tmp_path)


def test_a_full_record_stays_within_its_limits_and_still_misses_nothing(tmp_path, monkeypatch):
    """The limits are scaled down as far as for 3 Gb of sequence and 8 million reads."""
    for name, limit in {"_MOST_KMERS": 2**13, "_MOST_KMER_BYTES": 2**14, "_MOST_READ_BYTES": 2**14}.items():
        monkeypatch.setattr(seen, name, limit)
    genome, names = random_dna(random.Random(4), 2_000_000), [f"read{number}" for number in range(16_000)]
    blocks = [genome[start : start + 10_023] for start in range(0, 1_500_000, 10_000)]
    found = record(blocks, names[:8000])
    assert found.spacing == 256 and found.kmers.bits.nbytes == found.reads.bits.nbytes == 2**14
    assert np.array_equal(record(blocks[::-1]).kmers.bits, found.kmers.bits)
    held = found.reads.holds(np.array([read_key(name) for name in names]))
    assert held[:8000].all() and held[8000:].mean() < 0.005
    positions = np.array(list(seen_positions(found, genome, tmp_path)))
    assert (positions < 1_500_000).sum() > 1_495_000 and (positions >= 1_500_000).sum() < 5000


def test_only_reads_and_stretches_that_no_model_or_ancestor_saw_are_tested(sample, tmp_path):
    parent = model_that_saw(tmp_path / "parent", [GENOME[:20_100]], ["r40000"])
    child = model_that_saw(
        tmp_path / "child", [revcomp(GENOME[20_500:30_100])], (), lineage_of_model(parent).generations
    )
    shutil.rmtree(parent)
    starts, tested, found = sample("starter", child, model_that_saw(tmp_path / "other", [GENOME[50_100:]]))
    assert starts == [start for start in range(30_250, 49_001, 250) if start != 40_000]
    ((start, end),) = tested
    assert 30_100 <= start <= 30_124 and 50_076 <= end <= 50_100
    assert found["removed"] == {
        "not placed on the genome": 1,
        "seen by a trained model": 1,
        "on sequence that a trained model saw": 237 - 76,
    }
    assert found["trained_models"] == [
        {"basecaller": "child", "parent": "parent", "parent_sha256": b"parent".hex(), "has_record": True},
        {"basecaller": "other", "parent": STOCK.name, "parent_sha256": STOCK.sha256, "has_record": True},
    ]


def test_two_models_of_one_name_are_both_kept_clear_of(sample, tmp_path):
    for home in ("may", "june"):
        (tmp_path / home).mkdir()
    seen_by = {"may": GENOME[:20_100], "june": GENOME[50_100:]}
    starts, _, _ = sample(*(model_that_saw(tmp_path / home / "trained", [part]) for home, part in seen_by.items()))
    assert starts == list(range(20_250, 49_001, 250))


def test_a_new_split_holds_out_only_what_the_ancestors_never_saw(sample, tmp_path):
    starts, tested, found = sample(model_that_saw(tmp_path / "parent", [GENOME[:40_000]]), role="both")
    assert min(starts) >= 40_000 and tested[0][0] >= 40_000 and 0.12 < len(starts) / 237 < 0.3
    assert found["train_reads"] > 140


def test_a_model_of_another_species_takes_nothing_away(sample, tmp_path):
    assert sample(model_that_saw(tmp_path / "model", [random_dna(random.Random(5), 60_000)]))[:2] == sample()[:2]


def test_a_model_that_saw_everything_is_left_out_and_the_rest_are_still_compared(sample, tmp_path):
    whole, half = model_that_saw(tmp_path / "whole", [GENOME]), model_that_saw(tmp_path / "half", [GENOME[:30_100]])
    starts, _, found = sample(whole, half)
    assert starts == list(range(30_250, 59_001, 250)) and list(found["untested_models"]) == ["whole"]
    assert [model["has_record"] for model in found["trained_models"]] == [False, True]


def test_a_lost_record_or_further_training_elsewhere_means_that_holding_out_is_unchecked(tmp_path):
    folder = model_that_saw(tmp_path / "model", [GENOME[:1000]])
    (folder / "weights_2.tar").write_text("from another trainer")
    assert not lineage_of_model(folder).has_record and lineage_of_model(folder).records
    (folder / "weights_2.tar").unlink()
    assert lineage_of_model(folder).has_record
    for name in ("seen_1.npz", "lineage.json"):
        (folder / name).unlink()
        assert not lineage_of_model(folder).has_record
    (folder / "lineage.json").write_text("{")
    assert "lineage.json" in fails("poremark-lineage", folder, "-o", tmp_path / "out")


def test_stock_models_are_not_taken_for_trained_ones(tmp_path):
    model = load_model(locate_model("starter"))
    write_dorado(replace(model, config=replace(model.config, name="copy")), tmp_path / "copy")
    write_guppy(model, tmp_path / "guppy")
    assert not any(map(lineage_of_model, (locate_model("starter"), tmp_path / "copy", tmp_path / "guppy/model.cfg")))


@pytest.mark.parametrize("name", ["calls.bam", "calls.fastq.gz"])
def test_calls_are_known_as_trained_and_checked_once_their_model_is_given(simulated, tmp_path, name):
    model, calls = model_that_saw(tmp_path / "mine", [GENOME[:1000]]), tmp_path / name
    run("poremark-basecall", model, simulated, "-o", calls, "--speed", tmp_path / "summary.json")
    assert summary(tmp_path)["trained"] and lineage_of_calls([calls]).stock_model == STOCK.name
    for models, checked in (([], False), ([str(model)], True)):
        options = Selection(call_sets=[calls], models=models, model_names=["calls"] * len(models))
        select_reads(simulated / "genome.fasta", tmp_path / "out", options)
        assert summary(tmp_path / "out")["trained_models"] == [
            {"basecaller": "calls", "parent": STOCK.name, "parent_sha256": STOCK.sha256, "has_record": checked}
        ]


def test_a_model_that_is_tested_on_other_samples_does_not_limit_calls_that_it_did_not_make(simulated, tmp_path):
    model = model_that_saw(tmp_path / "mine", [GENOME[:1000]])
    options = Selection(call_sets=[simulated / "truth.bam"], models=[str(model)], only_makers=True)
    select_reads(simulated / "genome.fasta", tmp_path / "out", options)
    assert summary(tmp_path / "out")["trained_models"] == []


@pytest.mark.parametrize(("folder", "trained"), [("model", True), (STOCK.name, False), ("modeller", False)])
def test_dorados_calls_by_an_exported_model_do_not_pass_for_a_stock_models(tmp_path, folder, trained):
    header = f"@PG\tID:basecaller\tPN:dorado\n@RG\tID:run_{folder}\tDS:runid=run basecall_model={folder}\n"
    (tmp_path / "calls.sam").write_text(header)
    (tmp_path / "calls.fastq").write_text(f"@read\tqs:f:20\tRG:Z:run_{folder}_barcode01\nA\n+\n5\n")
    lineages = [lineage_of_calls([path]) for path in tmp_path.iterdir()]
    assert [bool(lineage and not lineage.has_record) for lineage in lineages] == [trained] * 2


def test_another_tools_calls_by_a_trained_model_get_its_stock_ancestors_medaka_model(tmp_path):
    parent = lineage_of_model(model_that_saw(tmp_path / "parent", [GENOME[:1000]]))
    model = model_that_saw(tmp_path / "child", [GENOME[:1000]], (), parent.generations)
    (tmp_path / "output").mkdir()
    write_fasta(tmp_path / "output/calls.fa", {"one": GENOME[:500]})
    (tmp_path / "index.tsv").write_text("read_id\tsamples\none\t5000\n")
    noted = {
        "tool": "bonito",
        "model": "child",
        "version": "1.1.0",
        "hardware": "",
        "threads": 1,
        "started": 0,
        "ended": 1,
    }
    (tmp_path / "record.txt").write_text("".join(f"{key}={value}\n" for key, value in noted.items()))
    calls = tmp_path / "calls.bam"
    assert collect_calls(
        tmp_path / "output", ["*"], [tmp_path / "index.tsv"], tmp_path / "record.txt", calls, model
    ).trained
    assert medaka.model_name(medaka.choose_model(None, [calls])) == "r1041_e82_400bps_sup_v5.2.0"


def test_records_keep_their_bits_so_that_stored_models_are_still_recognised():
    found = record([GENOME[:2000]], ["a read"])
    assert [int(np.dot(bits, np.arange(len(bits)))) for bits in (found.reads.bits, found.kmers.bits)] == [
        47708,
        63846162,
    ]
