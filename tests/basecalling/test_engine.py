import os
import random
import shutil
from dataclasses import replace
from itertools import islice
from multiprocessing import active_children, parent_process

import numpy as np
import pysam
import pytest

from helpers import fails, run, summary
from poremark.backends.cpu.backend import IntegerBackend
from poremark.basecalling.chunking import Chunker
from poremark.basecalling.command import Basecalling, basecall
from poremark.basecalling.engine import Engine, EngineOptions
from poremark.basecalling.scaling import scale_signal, start_trim
from poremark.basecalling.tags import Tagger
from poremark.formats.calls import read_calls
from poremark.formats.fast5_files import write_multi_read_files
from poremark.formats.signal import read_signal
from poremark.model.config import Scaling
from poremark.model.download import locate_model
from poremark.model.export import write_bonito
from poremark.model.model import load_model
from poremark.support.errors import InputError, KilledError

ECOLI = "references/ecoli_K12_MG1655.fasta.gz"


@pytest.fixture(scope="module")
def starter():
    return load_model(locate_model("starter"))


def scored(folder, model, signal, reference, *options):
    run("poremark-basecall", model, signal, *options, "-o", folder / "calls.bam")
    run("poremark-score-reads", folder / "calls.bam", "--reference", reference, "-o", folder / "scores")
    return summary(folder / "scores")


@pytest.mark.parametrize(
    ("model", "signal", "reference", "plain"),
    [
        pytest.param("fast_model", "r94-ecoli-f5c/fast5_files", ECOLI, 0.8902, marks=pytest.mark.slow),
        ("hac_model", "r1041-5khz-human-chr1", "r1041-5khz-human-chr1/chr1_MAT_iupac.fasta", 0.9951),
        pytest.param("hac_model", "r1041-5khz-ecoli-rbk", ECOLI, 0.9825, marks=pytest.mark.slow),
    ],
)
def test_real_models_reach_the_known_answers_and_match_float32(
    request, data, tmp_path, model, signal, reference, plain
):
    arguments = (tmp_path, request.getfixturevalue(model), data / signal, data / reference)
    fast, exact = scored(*arguments), scored(*arguments, "--float32")
    assert min(fast["median_identity"], exact["median_identity"]) >= plain - 0.001
    # One base moves the median of nine short reads by 0.002, so all errors are counted. Any rounding flips a few.
    expected_errors = exact["errors"] * fast["scored_bases"] / exact["scored_bases"]
    assert fast["errors"] == pytest.approx(expected_errors, rel=0.01, abs=5)


def test_bam_has_dorados_tags_and_moves_that_point_at_the_true_bases(simulated, tmp_path):
    run("poremark-basecall", "starter", simulated, "--emit-moves", "-o", tmp_path / "calls.bam")
    truth = {call.name: call for call in read_calls([simulated / "truth.bam"], with_moves=True)}
    with pysam.AlignmentFile(tmp_path / "calls.bam", check_sq=False) as bam:
        (group,), records = bam.header.to_dict()["RG"], list(bam)
    assert "basecall_model=starter" in group["DS"].split()
    assert {record.query_name for record in records} == truth.keys()
    for record in records:
        stride, *moves = record.get_tag("mv")
        assert (record.is_unmapped, record.get_tag("RG"), sum(moves)) == (True, group["ID"], record.query_length)
        assert record.get_tag("ns") == truth[record.query_name].moves.end
        assert len(moves) == (record.get_tag("ns") - record.get_tag("ts")) // stride
        error_rate = np.mean(10 ** (-np.array(record.query_qualities[60:], float) / 10))
        assert record.get_tag("qs") == pytest.approx(-10 * np.log10(error_rate), abs=0.001)
    lags = []
    for call in read_calls([tmp_path / "calls.bam"], with_moves=True):
        true, middle = truth[call.name], len(call.sequence) // 2
        if (position := true.sequence.find(call.sequence[middle : middle + 15])) >= 0:
            lags.append(call.moves.starts[middle] - true.moves.starts[position])
    assert len(lags) > 30 and np.std(lags) < 10 and abs(np.median(lags)) < 40


def test_calls_do_not_depend_on_threads_shards_or_file_formats(simulated, starter, tmp_path):
    def calls(model, signal, output, *options):
        run("poremark-basecall", model, signal, "-o", tmp_path / output, *options)
        return {call.name: (call.sequence, bytes(call.qualities)) for call in read_calls([tmp_path / output])}

    run("poremark-external", "convert", simulated, "--format", "fast5-single", "-o", tmp_path / "fast5")
    write_bonito(starter, tmp_path / "bonito")
    expected = calls("starter", simulated, "a.bam", "--threads", 1)
    assert calls(tmp_path / "bonito", tmp_path / "fast5", "b.fastq.gz", "--threads", 3) == expected


def test_several_processes_feed_a_network_with_large_batches_and_change_nothing(simulated, tmp_path, monkeypatch):
    def records(name, threads, read_lists=()):
        options = Basecalling("cpu", threads, read_lists, engine=EngineOptions("integer", chunk_size=1000, overlap=100))
        speed = basecall("starter", [simulated, tmp_path / "copy.pod5"], tmp_path / name, options)
        with pysam.AlignmentFile(tmp_path / name, check_sq=False) as bam:
            return [record.to_string() for record in bam], bam.header.to_dict()["RG"], speed.samples

    shutil.copy(simulated / "reads.pod5", tmp_path / "copy.pod5")
    (listed := tmp_path / "ids.txt").write_text(
        "\n".join(read.read_id for read in islice(read_signal([simulated]), 30))
    )
    alone, *rest = records("alone.bam", 1, [listed])
    monkeypatch.setattr(IntegerBackend, "batch_size", lambda *_: 64)
    fed, *fed_rest = records("fed.bam", 3, [listed])
    assert fed != alone and sorted(fed) == sorted(alone) and fed_rest == rest and len(fed) == 30

    listed.write_text(f"{listed.read_text()}\nabsent")
    with pytest.raises(InputError, match="lacks 1 of its 31 reads"):
        records("failed.bam", 3, [listed])
    monkeypatch.setattr(Tagger, "tags", lambda *_: os.kill(os.getpid(), 9) if parent_process() else pytest.fail())
    with pytest.raises(KilledError):
        records("failed.bam", 3)
    assert not active_children() and not (tmp_path / "failed.bam").exists()


def test_signal_that_does_not_suit_the_model_is_refused_by_name(data, fast_model, hac_model, tmp_path):
    for model, signal, named in [
        (hac_model, "r1041-4khz-human-remora/can_reads.pod5", ["can_reads.pod5", "4000 Hz", "5000 Hz"]),
        (fast_model, "r1041-4khz-human-remora/can_reads.pod5", ["R10.4.1", "R9.4.1"]),
        (fast_model, "pod5-odd/pod5/rna004_130bps", ["RNA"]),
    ]:
        message = fails("poremark-basecall", model, data / signal, "-o", tmp_path / "calls.bam")
        assert all(text in message for text in named)
    assert not list(tmp_path.iterdir())


def test_every_read_gets_a_call_however_short(simulated, starter):
    read = next(read_signal([simulated]))
    reads = [replace(read, read_id=str(length), signal=read.signal[:length]) for length in (0, 3, 12, 16, 100)]
    lengths = {called.call.name: len(called.call.sequence) for called in Engine(starter, "cpu", 1).call(reads)}
    assert lengths.keys() == {"0", "3", "12", "16", "100"} and lengths["12"] == 0 < lengths["100"]


def test_reads_stream_through_in_bounded_number(simulated, starter):
    read, taken = next(read_signal([simulated])), []
    endless = (taken.append(number) or replace(read, read_id=str(number)) for number in range(10**9))
    assert len(list(islice(Engine(starter, "cpu", 2).call(endless), 20))) == 20
    assert len(taken) < 200


def test_kept_steps_tile_the_read_and_stay_clear_of_chunk_edges():
    rng = random.Random(0)
    for _ in range(2000):
        stride, upsample = rng.choice([(5, 1), (6, 1), (6, 2)])
        chunker = Chunker(rng.randrange(1200, 3000), rng.randrange(0, 500), stride, stride * upsample)
        length = rng.randrange(12_000)
        chunks = chunker.chunks(length)
        steps = [chunk.start // stride + step for chunk in chunks for step in range(chunk.size // stride)[chunk.keep]]
        assert steps == list(range(length // stride))
        assert all(chunk.start % stride == 0 and chunk.size % (stride * upsample) == 0 for chunk in chunks)
        assert all(chunk.keep.start >= chunker.overlap // stride // 2 for chunk in chunks[1:])


def test_scaling_follows_dorados_formulas(simulated):
    read = next(read_signal([simulated]))
    current, (low, high) = read.picoamperes(), np.quantile(read.signal, [0.2, 0.9])
    drifted = replace(read, run=replace(read.run, flow_cell="FLO-PRO114M"), open_pore_level=204.21)
    for source, scaling, shift, scale in [
        (read, Scaling("med_mad"), np.median(current), 1.4826 * np.median(np.abs(current - np.median(current)))),
        (read, Scaling("quantile"), (0.51 * (low + high) + read.offset) * read.scale, 0.53 * (high - low) * read.scale),
        (drifted, Scaling("pa", True, 90, 20), 95, 20),
    ]:
        np.testing.assert_allclose(
            scale_signal(source, scaling).values, (current - shift) / scale, atol=0.03, rtol=0.01
        )


@pytest.mark.parametrize(
    ("peak", "trim"), [(slice(0, 0), 10), (slice(0, 70), 90), (slice(300, 303), 10), (slice(0, 9000), 10)]
)
def test_start_trim_ends_after_the_open_pore_peak(peak, trim):
    signal = np.zeros(20_000, np.int16)
    signal[peak] = 3
    assert start_trim(signal, 2.4) == trim


@pytest.mark.parametrize(("length", "trim"), [(200, 10), (202, 90)])
def test_start_trim_ignores_a_peak_that_fills_the_searched_half(length, trim):
    assert start_trim(np.where(np.arange(length) < 70, 3, 0).astype(np.int16), 2.4) == trim


def test_read_group_and_start_time_are_as_dorado_writes_them(data, hac_model, tmp_path):
    read = min(read_signal((data / "r1041-5khz-barcoded-duplex").glob("*.fast5")), key=lambda read: len(read.signal))
    write_multi_read_files([replace(read, signal=read.signal[:1000], start_sample=0)], tmp_path)
    run("poremark-basecall", hac_model, tmp_path, "-o", tmp_path / "calls.bam")
    with pysam.AlignmentFile(tmp_path / "calls.bam", check_sq=False) as bam:
        (group,), (record,) = bam.header.to_dict()["RG"], list(bam)
    protocol = read.run.details["protocol_run_id"]
    assert group["ID"] == f"{protocol}_{hac_model.name}" and f"runid={protocol}" in group["DS"].split()
    assert record.get_tag("st") == "2024-03-05T17:15:18.826+00:00"
