import numpy as np
import pytest

from helpers import read_fasta, revcomp, run, table
from poremark.formats.calls import read_calls
from poremark.formats.signal import read_signal
from poremark.simulation.pore import read_pore, synthetic_pore


def test_the_truth_describes_the_reads_and_the_seed_fixes_them(simulated, tmp_path):
    genome = read_fasta(simulated / "genome.fasta")["chromosome"]
    calls, rows = {call.name: call for call in read_calls([simulated / "truth.bam"])}, table(simulated / "truth.tsv")
    for row in rows:
        fragment = (genome + genome)[int(row["start"]) : int(row["end"])]
        assert (fragment if row["strand"] == "+" else revcomp(fragment)) in calls[row["read_id"]].sequence
    assert sum(int(row["end"]) - int(row["start"]) for row in rows) == pytest.approx(15 * len(genome), rel=0.03)
    run(
        "poremark-simulate",
        "-o",
        tmp_path,
        "--genome-length",
        12_000,
        "--depth",
        15,
        "--read-length",
        1200,
        "--seed",
        7,
    )
    for first, second in zip(read_signal([simulated]), read_signal([tmp_path]), strict=True):
        assert first.read_id == second.read_id and np.array_equal(first.signal, second.signal)


def test_a_modification_changes_only_the_current_around_it():
    pore, sequence = synthetic_pore(), "ACGTACGTCCAGGTACGTAC"
    changed = pore.currents(sequence, np.array([9])) != pore.currents(sequence, np.array([], int))
    assert np.flatnonzero(changed).tolist() == [7, 8, 9, 10, 11]


def test_onts_tables_give_their_own_levels(data):
    dcm = read_pore(data / "kmer-models/nanopolish/derived_r9.4_450bps.dcm.6mer.tsv")
    assert dcm.currents("ACCAGGA", np.array([], int))[2:4].tolist() == [100.71, 87.7858]
    assert dcm.currents("ACCAGGA", np.array([2]))[2:4].tolist() == [98.0762, 81.3215]
    assert dcm.currents("ACCAGGA", np.array([2]), 0.5)[2] == pytest.approx((100.71 + 98.0762) / 2)
    r10 = read_pore(data / "kmer-models/uncalled4/dna_r10.4.1_400bps_9mer.npz")
    assert (r10.k, round(r10.levels.mean())) == (9, 90)


def test_a_real_model_reads_signal_simulated_from_onts_table(data, fast_model, tmp_path):
    from dataclasses import replace

    import edlib

    from poremark.basecalling.engine import Engine
    from poremark.formats.chemistry import Chemistry
    from poremark.model.model import Model, load_model

    run(
        "poremark-simulate",
        "-o",
        tmp_path,
        "--genome-length",
        4000,
        "--depth",
        3,
        "--kmer-table",
        data / "kmer-models/ont/template_median68pA.model",
    )
    model = load_model(fast_model)
    engine = Engine(Model(replace(model.config, chemistry=Chemistry()), model.weights), "cpu", 1)
    truth = {call.name: call.sequence for call in read_calls([tmp_path / "truth.bam"])}
    for called in engine.call(read_signal([tmp_path])):
        true = truth[called.call.name]
        assert edlib.align(called.call.sequence, true)["editDistance"] < 0.25 * len(true)
