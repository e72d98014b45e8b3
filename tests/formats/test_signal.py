import random
import uuid
from dataclasses import replace
from itertools import islice

import h5py
import numpy as np
import pod5
import pytest

from helpers import fails, run, table
from poremark.formats import slow5_files
from poremark.formats.chemistry import chemistry_in_model_name, signal_chemistry
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.signal import read_signal
from poremark.support.errors import InputError


def by_id(*paths):
    return {read.read_id: read for read in read_signal(paths)}


def assert_same_reads(found, expected):
    assert found.keys() == expected.keys()
    for read_id, read in expected.items():
        np.testing.assert_array_equal(found[read_id].picoamperes(), read.picoamperes())
        assert found[read_id].channel == read.channel


def test_vbz_fast5_equals_the_pod5_of_the_same_run(data):
    folder = data / "r1041-5khz-barcoded-duplex"
    fast5, pod = by_id(*folder.glob("*.fast5")), by_id(*folder.glob("*.pod5"))
    assert_same_reads(fast5, pod)
    assert {(read.run.chemistry, read.end_reason) for read in fast5.values()} == {
        (read.run.chemistry, read.end_reason.lower()) for read in pod.values()
    }


@pytest.mark.parametrize(
    ("path", "reads", "chemistry"),
    [
        ("r94-ecoli-f5c", 112, "DNA, R9.4.1, 4000 Hz"),
        ("r94-barcoded-deepbinner/multi_read_fast5_files", 30, "DNA, R9.4.1, 4000 Hz"),
        ("r941-sarscov2-blow5", 100, "DNA, R9.4.1, 4000 Hz"),
        ("pod5-odd/old-format", 10, "DNA, R9.4.1, 4000 Hz"),
        ("r1041-5khz-ecoli-rbk", 9, "DNA, R10.4.1, 400 bases/s, 5000 Hz"),
    ],
)
def test_ingest_keeps_every_sample_of_every_format(data, tmp_path, path, reads, chemistry):
    run("poremark-ingest", data / path, "--shard-size", 0.3, "-o", tmp_path)
    index = [row for file in tmp_path.glob("*.tsv") for row in table(file)]
    assert len(index) == reads
    assert {row["chemistry"] for row in index} == {chemistry}
    assert_same_reads(by_id(tmp_path), by_id(data / path))
    shards = [table(file) for file in sorted(tmp_path.glob("*.tsv"))]
    assert all(sum(int(row["samples"]) for row in shard[:-1]) < 300_000 for shard in shards)


def test_shard_holds_the_current_that_the_fast5_formula_gives(data, tmp_path):
    source = next((data / "r94-ecoli-f5c/fast5_files").iterdir())
    run("poremark-ingest", source, "-o", tmp_path)
    with h5py.File(source) as file, pod5.Reader(tmp_path / "shard_0000.pod5") as shard:
        channel, raw = file["UniqueGlobalKey/channel_id"].attrs, next(iter(file["Raw/Reads"].values()))["Signal"][()]
        expected = (raw + channel["offset"]) * channel["range"] / channel["digitisation"]
        np.testing.assert_allclose(next(shard.reads()).signal_pa, expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["fast5", "fast5-single", "blow5"])
def test_conversion_for_other_tools_round_trips(simulated, tmp_path, name):
    run("poremark-external", "convert", simulated / "reads.pod5", "--format", name, "-o", tmp_path)
    assert_same_reads(by_id(tmp_path), by_id(simulated))


@pytest.mark.parametrize(
    "pattern", ["r94-ecoli-f5c/fast5_files/*", "r941-sarscov2-blow5/*.blow5", "r1041-5khz-ecoli-rbk/*"]
)
@pytest.mark.parametrize("kept", [0, 0.6, 0.999])
def test_truncated_signal_is_named_and_leaves_nothing(data, tmp_path, pattern, kept):
    source = min(data.glob(pattern))
    damaged = tmp_path / f"damaged{source.suffix}"
    damaged.write_bytes(source.read_bytes()[: int(kept * source.stat().st_size)])
    assert damaged.name in fails("poremark-ingest", damaged, "-o", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [damaged]


def test_blow5_damaged_in_the_middle_loses_no_reads_unseen(data, tmp_path):
    content = bytearray((data / "r941-sarscov2-blow5/corona_r9.blow5").read_bytes())
    content[200_000:200_400] = random.Random(0).randbytes(400)
    (tmp_path / "holed.blow5").write_bytes(content)
    assert "holed.blow5" in fails("poremark-ingest", tmp_path / "holed.blow5", "-o", tmp_path / "out")


def rewritten(simulated, path, change):
    """The first three simulated reads, after `change` has been applied to each."""
    with pod5.Reader(simulated / "reads.pod5") as reader, pod5.Writer(path) as writer:
        for record in islice(reader.reads(), 3):
            writer.add_read(change(record.to_read()))
    return path


def test_identical_copies_count_once_and_differing_ones_are_refused(simulated, tmp_path, caplog):
    copy = rewritten(simulated, tmp_path / "copy.pod5", lambda read: read)
    assert [read.read_id for read in read_signal([simulated, copy])] == list(by_id(simulated))
    assert "3 identical copies" in caplog.text
    other = rewritten(simulated, tmp_path / "other.pod5", lambda read: replace(read, signal=read.signal[::-1].copy()))
    with pytest.raises(InputError, match=r"also in .*copy\.pod5, and the two differ"):
        by_id(copy, other)


def test_a_recovered_file_gets_the_current_that_was_measured(simulated, tmp_path):
    def recover(read):
        digitisation = read.run_info.adc_max - read.run_info.adc_min + 1
        return replace(
            read, calibration=pod5.Calibration(read.calibration.offset, read.calibration.scale * digitisation)
        )

    recovered = rewritten(simulated, tmp_path / "recovered.pod5", recover)
    assert "corrected the calibration" in run("poremark-ingest", recovered, "-o", tmp_path / "out").stderr
    sound = by_id(simulated)
    with pod5.Reader(tmp_path / "out/shard_0000.pod5") as shard:
        assert shard.num_reads == 3
        for record in shard.reads():
            np.testing.assert_allclose(record.signal_pa, sound[str(record.read_id)].picoamperes(), rtol=1e-6)


@pytest.mark.parametrize("calibration", [(0, 0), (0, -0.2), (0, np.nan), (np.nan, 0.2), (0, 1e7)])
def test_an_impossible_calibration_is_refused(simulated, tmp_path, calibration):
    rewritten(simulated, tmp_path / "a.pod5", lambda read: replace(read, calibration=pod5.Calibration(*calibration)))
    with pytest.raises(InputError, match=r"a\.pod5.*calibration"):
        by_id(tmp_path)


def test_old_pod5_opens_from_a_folder_that_cannot_be_written(data, tmp_path):
    result = run("poremark-ingest", data / "pod5-odd/old-format", "-o", tmp_path, cwd="/proc")
    assert len(by_id(tmp_path)) == 10 and "Warning" not in result.stderr


def test_a_read_name_that_is_no_uuid_gets_one_in_both_shard_and_index(tmp_path):
    (tmp_path / "a.slow5").write_text(slow5_text().replace(str(uuid.UUID(int=1)), "S1_1!chr!0!200!+"))
    run("poremark-ingest", tmp_path / "a.slow5", "-o", tmp_path / "out")
    (row,) = table(tmp_path / "out/shard_0000.tsv")
    assert by_id(tmp_path / "out")[row["read_id"]].signal.tolist() == [400, 500, 600]


def test_rna_and_mixed_chemistry_are_refused(data, tmp_path):
    assert "RNA" in fails("poremark-ingest", data / "pod5-odd/pod5/rna004_130bps", "-o", tmp_path / "out")
    assert "another chemistry" in fails("poremark-ingest", data / "pod5-odd/blue-crab", "-o", tmp_path / "out")
    assert "no such file" in fails("poremark-ingest", tmp_path / "absent", "-o", tmp_path / "out")


def slow5_text(version="0.2.0"):
    """One read, with every auxiliary value and one header value missing."""
    lines = [
        f"#slow5_version {version}",
        "#num_read_groups 1",
        "@run_id run",
        "@sample_id .",
        "#char* uint32_t double double double double uint64_t int16_t* char* double int32_t uint8_t uint64_t",
        "#read_id read_group digitisation offset range sampling_rate len_raw_signal raw_signal "
        "channel_number median_before read_number start_mux start_time",
        f"{uuid.UUID(int=1)} 0 8192 6 1400 4000 3 400,500,600 . . . . .",
    ]
    return "".join(line.replace(" ", "\t") + "\n" for line in lines)


def test_missing_slow5_values_are_not_taken_for_numbers(tmp_path):
    (tmp_path / "a.slow5").write_text(slow5_text())
    (read,) = read_signal([tmp_path])
    assert (read.channel, read.mux, read.read_number, read.start_sample) == (0, 0, 0, 0)
    assert "WARNING" not in run("poremark-ingest", tmp_path / "a.slow5", "-o", tmp_path / "out").stderr


@pytest.mark.parametrize(
    ("name", "version", "cause"), [("a.slow5", "9.0.0", "version"), ("a.SLOW5", "0.2.0", "xtension")]
)
def test_slow5_that_the_library_cannot_open_is_refused_by_name(tmp_path, name, version, cause):
    (tmp_path / name).write_text(slow5_text(version))
    message = fails("poremark-ingest", tmp_path / name, "-o", tmp_path / "out")
    assert name in message and cause in message


def test_chemistries_that_share_a_run_id_do_not_become_one(data, tmp_path):
    assert "another chemistry" in fails("poremark-ingest", data / "pod5-odd/pod5/mixed", "-o", tmp_path / "out")
    with pytest.raises(InputError, match="5000 Hz"), Pod5Writer(tmp_path / "a.pod5") as shard:
        for read in read_signal([data / "pod5-odd/pod5/mixed"]):
            shard.write(read)


def test_pod5_converted_from_an_early_run_keeps_its_flow_cell(simulated, tmp_path):
    with pod5.Reader(simulated / "reads.pod5") as reader:
        read = next(reader.reads()).to_read()
    read.run_info = replace(
        read.run_info,
        flow_cell_product_code="",
        sequencing_kit="sqk-lsk108",
        context_tags={"flowcell_type": "flo-min107"},
    )
    with pod5.Writer(tmp_path / "a.pod5") as writer:
        writer.add_read(read)
    assert next(read_signal([tmp_path])).run.chemistry.pore == "r9.5"


@pytest.mark.parametrize(
    ("flow_cell", "kit", "rate", "model", "suits"),
    [
        ("FLO-PRO114M", "SQK-APK114", 5000, "dna_r10.4.1_e8.2_apk_sup@v5.0.0", True),
        ("FLO-PRO114M", "SQK-APK114", 5000, "dna_r10.4.1_e8.2_400bps_sup@v5.0.0", False),
        ("FLO-PRO114M", "SQK-LSK114", 5000, "dna_r10.4.1_e8.2_apk_sup@v5.0.0", False),
        ("FLO-MIN110", "SQK-LSK109", 4000, "dna_r9.4.1_e8_hac@v3.3", False),
        ("FLO-PRO114M", "SQK-LSK114", 5000, "dna_r10.4.1_e8.2_400bps_hac@v6.1.0", True),
        ("FLO-PRO114M", "SQK-LSK114", 4000, "dna_r10.4.1_e8.2_400bps_hac@v6.1.0", False),
        ("FLO-PRO114P", "SQK-LSK114", 5000, "dna_r10.4.1_e8.2_400bps_prom_plus_hac@v1", True),
        ("FLO-PRO114P", "SQK-LSK114", 5000, "dna_r10.4.1_e8.2_400bps_hac@v5.2.0", False),
        ("FLO-PRO114M", "SQK-LSK114", 5000, "dna_r10.4.1_e8.2_400bps_prom_plus_fast@v1", False),
    ],
)
def test_models_suit_only_their_own_chemistry(flow_cell, kit, rate, model, suits):
    assert chemistry_in_model_name(model).conflicts_with(signal_chemistry(flow_cell, kit, rate, {})) != suits


@pytest.mark.parametrize("name", ["fast5", "fast5-single", "blow5"])
def test_conversion_keeps_what_basecallers_read_beside_the_signal(simulated, tmp_path, name):
    def facts(read):
        run = read.run
        return read.mux, read.read_number, read.start_sample, run.chemistry, run.started, run.details["protocol_run_id"]

    read = next(read_signal([simulated]))
    details = {"selected_speed_bases_per_second": "260", "protocol_run_id": "protocol"}
    read = replace(read, mux=3, read_number=7, run=replace(read.run, flow_cell="FLO-MIN114", details=details))
    with Pod5Writer(tmp_path / "a.pod5") as shard:
        shard.write(read)
    run("poremark-external", "convert", tmp_path / "a.pod5", "--format", name, "-o", tmp_path / "out")
    assert facts(next(read_signal([tmp_path / "out"]))) == facts(read)


def test_multi_read_fast5_without_signal_is_not_called_damaged(tmp_path):
    with h5py.File(tmp_path / "a.fast5", "w") as file:
        file.create_group(f"read_{uuid.UUID(int=1)}/Analyses")
    with pytest.raises(InputError, match="no raw signal"):
        by_id(tmp_path)


def test_a_read_without_samples_does_not_stop_a_blow5(simulated, tmp_path):
    read = next(read_signal([simulated]))
    slow5_files.write_file([replace(read, read_id="empty", signal=read.signal[:0]), read], tmp_path / "a.blow5")
    assert by_id(tmp_path).keys() == {read.read_id}
