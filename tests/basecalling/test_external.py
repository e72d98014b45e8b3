"""Each entry of the table, run as the pipeline runs it. All but Scrappie's run against `tests/stand_ins`."""

import json
import os
import shlex
import shutil
import tomllib
from collections import defaultdict

import pysam
import pytest

from helpers import ROOT, attempt, fails, read_fasta, run, table, write_fasta
from poremark.basecalling.external import collect_calls, convert_signal
from poremark.reads.draw.request import DrawRequest
from poremark.reads.draw.signal import draw_signal
from stand_ins import inputs
from stand_ins.inputs import STOCK

TOOLS = tomllib.loads((ROOT / "conf/basecallers.toml").read_text())


@pytest.fixture(scope="module")
def staged(data, tmp_path_factory):
    """A folder of signal in each format, and models in each tool's."""
    folder = tmp_path_factory.mktemp("staged")
    draw_signal(inputs.signal_files(data), DrawRequest(shard_samples=10**9), folder / "pod5")
    for signal_format in ("fast5", "fast5-single"):
        convert_signal([folder / "pod5"], signal_format, folder / signal_format)
    inputs.write_models(folder / "models")
    return folder


@pytest.fixture
def basecall(staged, data, tmp_path):
    def call(tool, model, args="", version=None, gpu=False):
        entry = TOOLS[tool]
        environment = os.environ | inputs.environment(data) | ({"STAND_IN_VERSION": version} if version else {})
        (tmp_path / "output").mkdir()
        (tmp_path / "signal").symlink_to(staged / entry["signal"])
        (tmp_path / "models").symlink_to(staged / "models")
        variables = f"signal=signal output=output threads=2 gpu={json.dumps(gpu)} model={shlex.quote(model)}"
        shell = {"cwd": tmp_path, "env": environment}
        run("bash", "-euo", "pipefail", "-c", f"{variables} args=({args})\n{entry['command']}", **shell)
        printed = attempt("bash", "-c", f"({entry['version']}) 2>&1 | grep -m 1 '[0-9]'", **shell).stdout.strip()
        record, index = write_record(tmp_path, tool, printed), staged / "pod5/shard_0000.tsv"
        patterns = entry.get("outputs", ["**/*"])
        speed = collect_calls(tmp_path / "output", patterns, [index], record, tmp_path / "calls.bam")
        return records(tmp_path / "calls.bam"), speed

    return call


@pytest.fixture
def known(staged, data):
    calls = read_fasta(data / "r94-ecoli-f5c/reads.fasta")
    return {row["read_id"]: calls[row["read_id"]] for row in table(staged / "pod5/shard_0000.tsv")}


def write_record(folder, tool, version):
    path = folder / "record.txt"
    path.write_text(f"tool={tool}\nmodel=m\nversion={version}\nhardware=CPU\nthreads=2\nstarted=1.5\nended=4\n")
    return path


def records(path):
    """The sequences of each read ID, in the file's order."""
    found = defaultdict(list)
    with pysam.AlignmentFile(path, check_sq=False) as bam:
        for record in bam.fetch(until_eof=True):
            found[record.get_tag("pi") if record.has_tag("pi") else record.query_name].append(record.query_sequence)
    return found


@pytest.mark.parametrize(
    ("tool", "version", "model", "args", "gpu"),
    [
        ("dorado", "0.9.6", f"models/{STOCK}", "", False),
        ("dorado", "1.4.0", "models/model", "--batchsize 64", True),
        ("dorado", "2.1.2", "models/factorised", "", True),
        ("guppy", "2.2.3", "dna_r9.4.1_450bps_flipflop.cfg", "", False),
        ("guppy", "2.2.3", "models/guppy/model.jsn", "--config dna_r9.4.1_450bps.cfg", True),
        ("guppy", "3.4.5", "dna_r9.4.1_450bps_hac", "", True),
        ("guppy", "5.0.7", "models/guppy/model.cfg", "", False),
        ("guppy", "6.5.7", "models/guppy", "--do_read_splitting --compress_fastq", False),
        ("bonito", "1.1.0", "models/bonito", "", True),
        ("albacore", "1.1.2", "r94_450bps_linear.cfg", "", False),
        ("albacore", "2.3.4", "FLO-MIN106 SQK-LSK108", "", False),
        ("flappie", "2.1.3", "r941_5mC", "", False),
        ("flappie", "2.1.3", "r941_native", "--no-uuid", False),
        ("chiron", "0.6.1", "", "", True),
    ],
)
def test_every_read_is_collected_under_its_id(basecall, known, tool, version, model, args, gpu):
    found, speed = basecall(tool, model, args, version, gpu)
    assert {read_id: "".join(parts) for read_id, parts in found.items()} == known
    assert sum(len(parts) > 1 for parts in found.values()) == 2 * (tool == "dorado" or "splitting" in args)
    assert speed.version.startswith(version)
    assert (speed.reads, speed.bases, speed.seconds) == (8, sum(map(len, known.values())), 2.5)
    assert speed.startup_seconds == (0.5 if tool == "dorado" else None)


@pytest.mark.skipif(not shutil.which("scrappie"), reason="needs scrappie")
def test_the_real_scrappie_reads_the_converted_signal(basecall, known):
    found, speed = basecall("scrappie", "raw", "--limit 1")
    ((read_id, (bases,)),) = found.items()
    assert len(bases) == pytest.approx(len(known[read_id]), rel=0.1)
    assert speed.version.startswith("1.4")


def test_a_duplex_call_is_traced_to_the_parents_of_split_strands(basecall, known, tmp_path):
    found, speed = basecall("dorado-duplex", f"models/{STOCK}")
    pairs = [read_id.split(";") for read_id in found if ";" in read_id]
    assert sorted(strand for pair in pairs for strand in pair) == sorted(known)
    assert speed.bases == sum(map(len, known.values()))
    assert f"basecall_model={STOCK}" in str(pysam.AlignmentFile(tmp_path / "calls.bam", check_sq=False).header)


@pytest.mark.parametrize(
    ("tool", "version", "model", "args", "message"),
    [
        ("dorado", "1.4.0", f"models/{STOCK}", "", "removed in 1.0.0"),
        ("dorado", "1.4.0", "models/factorised", "", "flstm_softout"),
        ("dorado-duplex", "0.9.6", "models/model", "", "not a known simplex model"),
        ("guppy", "3.4.5", "dna_r9.4.1_450bps_hac", "--disable_qscore_filtering", "unrecognized arguments"),
        ("flappie", "2.1.3", "r10", "", "invalid choice"),
        ("dorado", "1.4.0", "models/model", "--trim adapters", "excludes --no-trim"),
        ("bonito", "1.1.0", "models/absent", "", "failed to load"),
        ("bonito", "1.1.0", "models/bonito_med_mad", "", "no such scaling strategy"),
        ("bonito", "1.1.0", "dna_r_full_disk", "", "No space left"),
    ],
)
def test_a_refusal_fails_the_command(basecall, tool, version, model, args, message):
    with pytest.raises(AssertionError, match=message):
        basecall(tool, model, args, version)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "mine reported success but wrote no reads"),
        ({"calls.bam": None}, "mine reported success but wrote no reads"),
        ({"calls.fasta": "other"}, "mine wrote a read named other, which is not in its input"),
        ({"a.fasta": "read1", "b.fasta": "signal/read1.fast5"}, "mine wrote read read1 twice"),
    ],
)
def test_unusable_output_is_an_error_that_names_the_tool(tmp_path, files, message):
    (tmp_path / "output").mkdir()
    (tmp_path / "index.tsv").write_text("read_id\tsamples\nread1\t100\n")
    for name, read in files.items():
        if read:
            write_fasta(tmp_path / "output" / name, {read: "ACGT"})
        else:
            pysam.AlignmentFile(tmp_path / "output" / name, "wb", header={"HD": {"VN": "1.6"}}).close()
    options = ["--index", "index.tsv", "--record", write_record(tmp_path, "mine", "1.0"), "--speed", "speed.json"]
    assert message in fails("poremark-external", "collect", "output", *options, "-o", "calls.bam", cwd=tmp_path)
    assert not (tmp_path / "calls.bam").exists()
