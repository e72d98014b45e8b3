import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from helpers import fails, random_dna
from poremark.basecalling.command import Basecalling, basecall
from poremark.basecalling.engine import EngineOptions
from poremark.basecalling.external import collect_calls
from poremark.formats.pod5_files import Pod5Writer
from poremark.formats.signal import read_signal
from poremark.formats.speed import Speed
from poremark.model.download import locate_model
from poremark.model.export import write_dorado
from poremark.model.model import Model, load_model
from poremark.support.errors import InputError

OPTIONS = Basecalling("cpu", engine=EngineOptions("integer"))


def write_reads(path, source, junk=0):
    """Twelve reads, of which the first `junk` have their samples shuffled."""
    with Pod5Writer(path) as file:
        for number, read in enumerate(islice((read for read in read_signal([source]) if len(read.signal) > 5000), 12)):
            signal = read.signal[:5000]
            file.write(replace(read, signal=np.random.default_rng(0).permutation(signal) if number < junk else signal))
    return path


def test_scrambled_weights_stop_the_run_however_flattering_their_calibration(simulated, tmp_path):
    starter, shuffle = load_model(locate_model("starter")), np.random.default_rng(0).permutation
    weights = {name: shuffle(values.ravel()).reshape(values.shape) for name, values in starter.weights.items()}
    write_dorado(Model(starter.config, weights), tmp_path / "model")
    arguments = tmp_path / "model", write_reads(tmp_path / "reads.pod5", simulated), tmp_path / "calls.bam"
    message = fails("poremark-basecall", *arguments[:2], "--backend", "integer", "-o", arguments[2])
    assert "are noise: 0 of 12 reads" in message and "untrained" in message and not arguments[2].exists()
    assert basecall(str(arguments[0]), [arguments[1]], arguments[2], replace(OPTIONS, keep_noise=True)).reads == 12


def test_real_reads_among_junk_pass_and_junk_alone_does_not(data, fast_model, tmp_path):
    def call(junk):
        reads = write_reads(tmp_path / f"{junk}.pod5", data / "r94-klebsiella-wick/fast5", junk)
        return basecall(str(fast_model), [reads], tmp_path / "calls.bam", OPTIONS)

    assert call(8).sound_reads == 4
    with pytest.raises(InputError, match="are noise"):
        call(12)


def collect(folder, letters):
    rng, names = random.Random(0), [f"read{number}" for number in range(20)]
    (folder / "output").mkdir()
    records = (f"@{name}\n{random_dna(rng, 400)}\n+\n{''.join(rng.choices(letters, k=400))}\n" for name in names)
    (folder / "output/calls.fastq").write_text("".join(records))
    (folder / "index.tsv").write_text("read_id\tsamples\n" + "".join(f"{name}\t5000\n" for name in names))
    (folder / "record.txt").write_text("tool=mine\nmodel=m\nversion=1\nhardware=CPU\nthreads=2\nstarted=1\nended=4\n")
    return collect_calls(folder / "output", ["*"], [folder / "index.tsv"], folder / "record.txt", folder / "calls.bam")


def test_an_external_tools_noise_stops_its_task(tmp_path):
    with pytest.raises(InputError, match="the calls of mine m are noise"):
        collect(tmp_path, "#$%")


def test_placeholder_qualities_are_not_judged(tmp_path):
    assert collect(tmp_path, "!").judged_reads == 0


def test_a_task_of_failed_reads_passes_but_a_basecaller_with_nothing_better_is_not_scored(simulated, tmp_path):
    collect(tmp_path, "&'(").save(tmp_path / "speed.json")
    assert Speed.load(tmp_path / "speed.json").judged_reads == 20
    options = "--reference", simulated / "genome.fasta", "--speed", tmp_path / "speed.json", "-o", tmp_path / "scores"
    assert "are noise" in fails("poremark-score-reads", tmp_path / "calls.bam", *options)
