"""The draw, through the library's entry points. tests/pipeline/test_large_runs.py goes through Nextflow."""

import hashlib
import json
import random
import uuid
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pod5
import pysam
import pytest

from helpers import random_dna, run, summary, table, write_fasta
from poremark.formats.calls import read_calls
from poremark.formats.draw_record import DrawRecord
from poremark.formats.fast5_files import write_multi_read_files
from poremark.formats.read_lists import read_listed_signal
from poremark.formats.read_tables import pack_ids
from poremark.formats.signal import read_signal
from poremark.formats.slow5_files import write_file as write_blow5
from poremark.reads.batches import write_batches
from poremark.reads.budget import bases_to_test, parse_bases
from poremark.reads.draw import pool
from poremark.reads.draw.calls import draw_calls, follow_signal
from poremark.reads.draw.read_ends import draw_ends
from poremark.reads.draw.regions import draw_regions
from poremark.reads.draw.request import DrawRequest, Quota
from poremark.reads.draw.signal import draw_signal
from poremark.reads.selection import Selection, select_reads
from poremark.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def new_id(rng):
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def dorado_part(read_id, number):
    return str(uuid.UUID(bytes=hashlib.sha256(f"{read_id}{number}".encode()).digest()[:16], version=4))


@pytest.fixture(scope="module")
def sequenced(simulated, tmp_path_factory):
    """Six POD5 files of noise, 600 reads in 30 channels, and each read's signal by its ID. A file is half an hour."""
    folder, rng, noise = tmp_path_factory.mktemp("sequenced"), random.Random(1), np.random.default_rng(1)
    with pod5.Reader(simulated / "reads.pod5") as reader:
        model = next(reader.reads()).to_read()
    signals = {new_id(rng): noise.integers(300, 700, rng.randrange(800, 16_000), np.int16) for _ in range(600)}
    # POD5 stores a long read in several rows.
    signals[next(iter(signals))] = noise.integers(300, 700, 250_000, np.int16)
    items = iter(signals.items())
    for file in range(6):
        with pod5.Writer(folder / f"{file}.pod5") as writer:
            for name, signal in islice(items, 100):
                pore = pod5.Pore(rng.randrange(30), 1, "not_set")
                start = (1800 * file + rng.randrange(1800)) * 4000
                writer.add_read(replace(model, read_id=uuid.UUID(name), signal=signal, pore=pore, start_sample=start))
    return folder, signals


def indexed(folder):
    return {row["read_id"]: row for path in sorted(folder.glob("*.tsv")) for row in table(path)}


def drawn(folder, signal, *quotas, tables=(), threads=1, **request):
    draw_signal(signal, DrawRequest(quotas=quotas, **request), folder, tables, threads=threads)
    return indexed(folder)


def bases(rows):
    return sum(int(row["bases"]) for row in rows)


def record(folder, number=0):
    return json.loads((folder / f"shard_drawn_{number}.json").read_text())


def barcode_table(path, barcodes):
    path.write_text("read_id\tbarcode\n" + "".join(f"{name}\t{barcode}\n" for name, barcode in barcodes.items()))
    return path


def test_budgets_are_read_as_people_write_them():
    assert [parse_bases(text) for text in ("500M", "1.5 Gb", "2e6", "30kbp", " ALL", "1.0E7")] == [
        *(500_000_000, 1_500_000_000, 2_000_000, 30_000, "all", 10_000_000)
    ]
    for text in ("0", "-5", "100x", "1,5G", "nan", "1e99"):
        with pytest.raises(InputError):
            parse_bases(text)
    assert [bases_to_test("auto", size) for size in (5000, 4_600_000, 3e9, None)] == [10e6, 460e6, 500e6, 500e6]


def test_ranks_are_uniform_even_for_ids_that_count_upwards():
    for ids in (range(20_000), (number << 100 for number in range(20_000))):
        packed = pack_ids(str(uuid.UUID(int=number)) for number in ids)
        first, second = (pool.ranks_of(packed, seed) / 2**63 for seed in (0, 1))
        assert np.abs(np.histogram(first, 10, (0, 1))[0] - 2000).max() < 180
        assert max(abs(np.corrcoef(first, other)[0, 1]) for other in (second, np.roll(first, 1))) < 0.03


def test_the_draw_is_the_lowest_ranks_of_the_whole_run_however_it_is_stored(sequenced, tmp_path, monkeypatch):
    folder, signals = sequenced
    everything = drawn(tmp_path / "all", [folder], Quota(bases=10**9))
    assert list(everything) == list(signals) and record(tmp_path / "all")["method"] == "all"
    assert {name: int(row["bases"]) for name, row in everything.items()} == {
        name: len(signal) * 450 // 4000 for name, signal in signals.items()
    }
    expected = {}
    for name in sorted(everything, key=lambda name: int(everything[name]["rank"])):
        if bases(expected.values()) < 60_000:
            expected[name] = everything[name]

    assert drawn(tmp_path / "some", [folder], Quota(bases=60_000)) == expected
    assert len({row["file"] for row in expected.values()}) == 6
    facts = record(tmp_path / "some")
    assert (facts["reads"], facts["reads_available"], facts["bases_available"]) == (
        len(expected),
        600,
        bases(everything.values()),
    )
    monkeypatch.setattr(pool, "_READS_BETWEEN_CUTS", 5)
    backwards = sorted(folder.iterdir(), reverse=True)
    assert drawn(tmp_path / "other", backwards, Quota(bases=60_000), threads=2, shard_samples=20_000) == expected
    assert drawn(tmp_path / "seed", [folder], Quota(bases=60_000), seed=1).keys() != expected.keys()
    for shards in ("all", "other"):
        copied = {read.read_id: read.signal for read in read_signal([tmp_path / shards])}
        assert copied.keys() == indexed(tmp_path / shards).keys()
        assert all(np.array_equal(signal, signals[name]) for name, signal in copied.items())


def test_pod5_signal_is_never_decoded(sequenced, tmp_path, monkeypatch):
    monkeypatch.delattr(pod5.ReadRecord, "signal")
    assert drawn(tmp_path, [sequenced[0]], Quota(bases=20_000))


def test_fast5_and_blow5_and_copies_give_the_same_reads(sequenced, tmp_path):
    source, quota = [sequenced[0] / "3.pod5"], Quota(bases=20_000)
    (tmp_path / "fast5").mkdir()
    write_multi_read_files(read_signal(source), tmp_path / "fast5")
    write_blow5(read_signal(source), tmp_path / "reads.blow5")
    expected = drawn(tmp_path / "pod5", source, quota).keys()
    by_channel = [drawn(tmp_path / f"by{n}", [tmp_path / n], quota, by_channel=True) for n in ("fast5", "reads.blow5")]
    assert by_channel[0].keys() == by_channel[1].keys() == drawn(tmp_path / "by", source, quota, by_channel=True).keys()
    for name, signal in {"a": ["fast5"], "b": ["reads.blow5"], "c": ["fast5", source[0]]}.items():
        assert drawn(tmp_path / name, [tmp_path / path for path in signal], quota).keys() == expected
        assert record(tmp_path / name)["reads_available"] == 100
        copied = list(read_signal([tmp_path / name]))
        assert len(copied) == len(expected)
        assert all(np.array_equal(read.signal, sequenced[1][read.read_id]) for read in copied)


def test_a_target_depth_takes_the_longest_and_a_least_length_spends_the_budget_on_long_reads(sequenced, tmp_path):
    folder, signals = sequenced
    longest = drawn(tmp_path / "longest", [folder], Quota(bases=10**9, longest_bases=50_000))
    assert set(longest) == set(sorted(signals, key=lambda name: -len(signals[name]))[: len(longest)])
    assert 50_000 <= bases(longest.values()) < 54_000
    rows = drawn(tmp_path / "long", [folder], Quota(bases=50_000, min_length=1500)).values()
    assert bases(row for row in rows if int(row["bases"]) >= 1500) >= 50_000
    assert min(int(row["bases"]) for row in rows) >= 900
    # The one read that is long enough falls short of the budget, which is no reason to copy and call all the others.
    assert list(drawn(tmp_path / "rare", [folder], Quota(bases=50_000, min_length=10_000))) == list(signals)[:1]
    assert "among those of 6 kb or more" in DrawRecord(**record(tmp_path / "rare")).sentence()
    assert len(drawn(tmp_path / "small", [folder], Quota(bases=10**9, min_length=10_000))) == 600


def test_duplex_draws_take_hours_of_many_channels_and_batches_keep_channels_whole(sequenced, simulated, tmp_path):
    rows = drawn(tmp_path / "shards", [sequenced[0]], Quota(bases=100_000), by_channel=True, shard_samples=200_000)
    channels = {int(row["channel"]) for row in rows.values()}
    places = {read.read_id: (read.channel, read.start_sample // 14_400_000) for read in read_signal([sequenced[0]])}
    hours = {places[name] for name in rows}
    assert set(rows) == {name for name, place in places.items() if place in hours}
    # Whole channels would have spent the budget on five or six.
    assert len(channels) > 8 and {hour for _, hour in hours} == {0, 1, 2}
    indexes = list((tmp_path / "shards").glob("*.tsv"))
    select_reads(simulated / "genome.fasta", tmp_path / "chosen", Selection(indexes=indexes))
    write_batches(tmp_path / "chosen/manifest.tsv", indexes, [], tmp_path / "lists", 200_000, duplex=True)
    batches = json.loads((tmp_path / "lists/batches.json").read_text())["duplex"]
    held = []
    for batch in batches:
        shards = [tmp_path / f"shards/{name}.pod5" for name in batch["shards"]]
        held.append(Counter(read.channel for read in read_listed_signal(shards, [tmp_path / "lists" / batch["reads"]])))
    assert len(held) > 1 and sum(map(len, held)) == len(channels) and sum(held, Counter()).total() == len(rows)


def test_every_barcode_gets_its_share_in_shards_of_its_own(sequenced, tmp_path):
    folder, signals = sequenced
    barcodes = {
        name: "barcode03" if n % 100 == 1 else "barcode02" if n % 10 == 2 else "barcode01"
        for n, name in enumerate(signals)
    }
    # Dorado's FASTQ lists a split read only by its parts, which may disagree.
    agreeing, disputed = [name for name in signals if barcodes[name] == "barcode03"][:2]
    stated = {name: barcode for name, barcode in barcodes.items() if name not in (agreeing, disputed)}
    for name, parts in {agreeing: ["unclassified", "barcode03"], disputed: ["barcode03", "barcode02"]}.items():
        stated |= {dorado_part(name, number): barcode for number, barcode in enumerate(parts)}
    quotas = [Quota(barcode=f"barcode0{number}", bases=30_000) for number in (1, 2, 3, 4)]
    drawn(tmp_path / "out", [folder], *quotas, tables=[barcode_table(tmp_path / "table", stated)])
    shares = {}
    for entry in json.loads((tmp_path / "out/shards.json").read_text()):
        shares[entry["barcode"]] = [row for name in entry["shards"] for row in table(tmp_path / f"out/{name}.tsv")]
        assert all(barcodes[row["read_id"]] == entry["barcode"] for row in shares[entry["barcode"]])
    assert all(30_000 <= bases(shares[barcode]) < 60_000 for barcode in ("barcode01", "barcode02"))
    assert len(shares["barcode03"]) == 5 and not shares["barcode04"]
    counts = summary(tmp_path / "out/shard")["counts"]
    assert counts == {"barcode01": 534, "barcode02": 60, "barcode03": 5, "unclassified": 1}


def test_the_search_of_read_ends_goes_on_until_a_rare_barcode_has_its_share(sequenced, tmp_path):
    folder, signals = sequenced
    barcodes = {name: "barcode02" if number % 8 == 1 else "barcode01" for number, name in enumerate(signals)}
    quotas = [Quota(barcode=barcode, bases=20_000) for barcode in ("barcode01", "barcode02")]
    tables, searched = [], []
    for name in ("first", "second"):
        draw_ends([folder], DrawRequest(quotas=quotas), tmp_path / name, tables, threads=1)
        ends = {read.read_id: read.signal for read in read_signal([tmp_path / name])}
        for read_id, signal in ends.items():
            whole = signals[read_id]
            assert np.array_equal(signal, whole if len(whole) <= 7000 else np.append(whole[:4500], whole[-2500:]))
        tables.append(barcode_table(tmp_path / f"{name}.txt", {read_id: barcodes[read_id] for read_id in ends}))
        searched += ends
    assert len(set(searched)) == len(searched) < 450
    found = drawn(tmp_path / "found", [folder], *quotas, tables=tables, partial_table=True)
    assert found == drawn(tmp_path / "known", [folder], *quotas, tables=[barcode_table(tmp_path / "all", barcodes)])
    assert record(tmp_path / "found", 1)["estimated"] and 50 < record(tmp_path / "found", 1)["reads_available"] < 110


def test_a_list_of_reads_that_the_signal_lacks_is_refused(sequenced, tmp_path):
    (tmp_path / "ids.txt").write_text("\r\n".join([*list(sequenced[1])[:3], "", str(uuid.UUID(int=1))]))
    with pytest.raises(InputError, match="lacks 1 of its 4 reads"):
        list(read_listed_signal([sequenced[0]], [tmp_path / "ids.txt"]))


def write_bam(path, records):
    header = {"HD": {"VN": "1.6"}, "RG": [{"ID": "a", "DS": "basecall_model=hac@v5"}]}
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for name, parent, sequence in records:
            read = pysam.AlignedSegment()
            read.query_name, read.flag, read.query_sequence = name, 4, sequence
            read.set_tags([("pi", parent)] if parent else [])
            file.write(read)
    return path


def test_every_basecaller_keeps_the_same_molecules_and_its_own_yield(tmp_path):
    rng = random.Random(2)
    reads = {new_id(rng): random_dna(rng, 100) for _ in range(2000)}
    names = list(reads)
    split, pairs = set(names[::5]), list(zip(names[1::10], names[2::10], strict=True))
    pieces = [
        (dorado_part(name, part), name, reads[name][50 * part :][:50]) if name in split else (name, None, reads[name])
        for name in names
        for part in range(1 + (name in split))
    ]
    passed = rng.sample(names, 1400)
    sets = [
        write_fasta(tmp_path / "filtered.fa", {name: reads[name] for name in passed}),
        write_fasta(tmp_path / "whole.fa", reads),
        write_fasta(tmp_path / "unnamed_parts.fa", {name: sequence for name, _, sequence in pieces}),
        write_bam(tmp_path / "duplex.bam", pieces + [(f"{a};{b}", None, reads[a]) for a, b in pairs]),
        tmp_path / "damaged.bam",
    ]
    sets[-1].write_bytes(sets[-2].read_bytes()[:5000])
    draw_calls(sets, Quota(bases=50_000), tmp_path / "out", [], seed=0, threads=1)

    chosen = set(indexed(tmp_path / "out"))
    assert chosen <= set(names) and len(chosen) in (500, 501)
    cut = json.loads((tmp_path / "out/calls.json").read_text())
    assert cut[-1] is None
    filtered, whole, unnamed, duplex = (
        {call.name for call in read_calls([tmp_path / "out" / name])} for name in cut[:4]
    )
    assert whole == chosen and filtered == chosen & set(passed)
    assert abs(len(filtered) / len(chosen) - 0.7) < 0.06
    assert unnamed == {name for name, parent, _ in pieces if (parent or name) in chosen}
    assert duplex - unnamed == {f"{a};{b}" for a, b in pairs if a in chosen or b in chosen} != set()
    with pysam.AlignmentFile(next((tmp_path / "out" / cut[3]).glob("*.bam")), check_sq=False) as file:
        assert file.header["RG"][0]["DS"] == "basecall_model=hac@v5"

    follow_signal(sets[2:3], [tmp_path / "out/drawn.tsv"], tmp_path / "followed", threads=1)
    assert {call.name for call in read_calls([tmp_path / "followed/calls_0"])} == unnamed


def test_deep_regions_serve_the_consensus_and_leave_the_test_reads_a_random_draw(tmp_path):
    rng = random.Random(3)
    genome = random_dna(rng, 60_000)
    starts = {new_id(rng): rng.randrange(59_600) for _ in range(3000)}
    reference = write_fasta(tmp_path / "ref.fa", {"chr": genome})
    calls = write_fasta(tmp_path / "calls.fa", {name: genome[start : start + 400] for name, start in starts.items()})
    draw_regions([calls], reference, tmp_path / "regions", 200_000, seed=0, threads=1)
    draw_calls([calls], Quota(bases=200_000), tmp_path / "plain", [], seed=0, threads=1)
    options = "--budget", 200_000, "--region-reads", tmp_path / "regions/reads.tsv"
    run("poremark-draw", "calls", calls, *options, "-o", tmp_path / "deep")
    options = "--index", tmp_path / "deep/drawn.tsv", "--drawn", tmp_path / "deep/drawn.json", "--test-bases", 200_000
    run(
        "poremark-select", "--reference", reference, *options, "--regions", tmp_path / "regions", "-o", tmp_path / "out"
    )

    tested = {row["read_id"] for row in table(tmp_path / "out/manifest.tsv") if row["fate"] == "test"}
    assert tested == set(indexed(tmp_path / "plain"))
    depth = np.zeros(len(genome))
    for row in table(tmp_path / "out/consensus_manifest.tsv"):
        depth[starts[row["read_id"]] :][:400] += 1
    ((_, start, end),) = map(str.split, (tmp_path / "out/consensus.bed").read_text().splitlines())
    assert int(end) - int(start) == summary(tmp_path / "out")["drawn"]["region_bases"] == 5000
    assert np.median(depth[int(start) : int(end)]) >= 16 and np.count_nonzero(depth) < 6000

    # A truth that was rebuilt from the reference may end before a region does.
    shorter = write_fasta(tmp_path / "rebuilt.fa", {"chr": genome[: int(end) - 3]})
    run("poremark-select", "--reference", shorter, *options, "--regions", tmp_path / "regions", "-o", tmp_path / "less")
    assert summary(tmp_path / "less")["drawn"]["region_bases"] == 4997


def test_an_automatic_budget_follows_the_genome_that_was_assembled(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr("poremark.reads.budget.LEAST_AUTO_BASES", 1)
    monkeypatch.setattr("poremark.reads.budget.AUTO_DEPTH", 3)
    rows = drawn(tmp_path / "shards", [simulated], Quota())
    options = Selection(indexes=sorted((tmp_path / "shards").glob("*.tsv")), test_bases="auto")
    select_reads(simulated / "genome.fasta", tmp_path / "selection", options)
    tested = [rows[row["read_id"]] for row in table(tmp_path / "selection/manifest.tsv") if row["fate"] == "test"]
    assert 0 <= bases(tested) - 3 * summary(tmp_path / "selection")["tested_bases"] < 6000


def test_test_and_training_reads_have_budgets_of_their_own(simulated, tmp_path):
    rows = drawn(tmp_path / "shards", [simulated], Quota(), shard_samples=400_000)
    indexes = sorted((tmp_path / "shards").glob("*.tsv"))
    options = Selection(indexes=indexes, placing_calls=[simulated / "truth.bam"], role="both", test_fraction=0.4)

    def fates(name, options):
        select_reads(simulated / "genome.fasta", tmp_path / name, options)
        return {row["read_id"]: row["fate"] for row in table(tmp_path / name / "manifest.tsv")}

    unlimited, limited = fates("all", options), fates("cut", replace(options, test_bases=20_000, training_bases=50_000))
    assert all(fate in (unlimited[name], "dropped") for name, fate in limited.items())
    assert (tmp_path / "all/tested.bed").read_text() == (tmp_path / "cut/tested.bed").read_text()
    write_batches(tmp_path / "cut/manifest.tsv", indexes, [], tmp_path / "lists", 200_000, duplex=False)
    listing = json.loads((tmp_path / "lists/batches.json").read_text())
    for use, kinds, budget in (("test", ["test"], 20_000), ("train", ["train", "validation"], 50_000)):
        names = [row["read_id"] for batch in listing[use] for row in table(tmp_path / "lists" / batch["reads"])]
        assert sorted(names) == sorted(name for name, fate in limited.items() if fate in kinds)
        assert budget <= bases(rows[name] for name in names) < budget + 6000
