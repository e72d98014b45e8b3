"""Input past each stated limit is refused by name, under a cap on memory and processor time."""

import gzip
import json
import resource
import shutil
import zipfile

import h5py
import pytest

from helpers import ROOT, fails, run
from poremark import __version__
from poremark.model.download import locate_model

MEGABYTE = 1 << 20
STARTER = locate_model("starter")
LSTM = '[[encoder.sublayers]]\ntype = "lstm"\n'


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1500 * MEGABYTE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refusal(*command):
    return fails(*command, preexec_fn=cap)


def endless(path, start, line):
    """Eight gigabytes of text, in a small file."""
    path.write_bytes(gzip.compress(start) + gzip.compress(line * (MEGABYTE // len(line))) * 8000)
    return path


@pytest.mark.parametrize(("start", "line"), [(b"@read\n", b"ACGT"), (b">read\n", b"A" * 80 + b"\n")], ids=range(2))
def test_read_length(simulated, tmp_path, start, line):
    reads = endless(tmp_path / "reads.fq.gz", start, line)
    message = refusal("poremark-score-reads", reads, "--reference", simulated / "genome.fasta", "-o", tmp_path / "out")
    assert "reads.fq.gz" in message and "50,000,000 bases" in message


def test_contig_length(tmp_path):
    genome = endless(tmp_path / "genome.fa.gz", b">contig\n", b"A" * 4000 + b"\n")
    assert "536,870,911 bases" in refusal("poremark-reference", genome, "-o", tmp_path / "out")


def test_a_barcode_table_without_rows(tmp_path):
    table = endless(tmp_path / "barcodes.txt.gz", b"", b"text")
    assert "no row of reads" in refusal("poremark-demux", table, "-o", tmp_path / "out.tsv")


def test_signal_length(tmp_path):
    with h5py.File(tmp_path / "read.fast5", "w") as file:
        raw = file.create_group("Raw/Reads/Read_1")
        raw.attrs["read_id"] = "endless"
        raw.create_dataset("Signal", (4_000_000_000,), "i2", chunks=True)
        channel = file.create_group("UniqueGlobalKey/channel_id")
        channel.attrs.update(sampling_rate=4000.0, digitisation=8192.0, offset=0.0, range=1400.0)
    assert "limit is 500,000,000" in refusal("poremark-ingest", tmp_path / "read.fast5", "-o", tmp_path / "out")


@pytest.mark.parametrize(("size", "limit"), [(None, "100,000 rows"), (8000 * MEGABYTE, "50,000,000 bytes")])
def test_sheet_size(tmp_path, size, limit):
    sheet = tmp_path / "samples.csv"
    with sheet.open("w") as file:
        file.write("sample,reference\n" + "a,b\n" * 2_000_000)
        file.truncate(size)
    named, request = {"input": str(sheet)}, tmp_path / "request.json"
    request.write_text(json.dumps({"version": __version__, "params": named, "folder": "/", "addresses": named}))
    tools = ROOT / "conf/basecallers.toml"
    run("poremark-check", request, "--input", sheet, "--tools", tools, "-o", tmp_path / "plan", preexec_fn=cap)
    assert any(limit in problem for problem in json.loads((tmp_path / "plan").read_text())["problems"])


@pytest.mark.parametrize(
    ("old", "new", "limit"),
    [
        ("size = 64", "size = 64000000", "8,192"),
        ("size = 64", "size = 8192", "1,000,000,000 parameters"),
        ("state_len = 3", "state_len = 30", "state_len"),
        (LSTM, f"{LSTM}size = 64\ninsize = 64\nbias = true\nreverse = 0\n" * 2000 + LSTM, "layers"),
    ],
    ids=["width", "parameters", "states", "layers"],
)
def test_model_dimensions(simulated, tmp_path, old, new, limit):
    config = shutil.copytree(STARTER, tmp_path / "model") / "config.toml"
    config.write_text(config.read_text().replace(old, new))
    assert limit in refusal("poremark-basecall", config.parent, simulated, "-o", tmp_path / "calls.bam")


@pytest.mark.parametrize("motifs", [["A" * length + "C" for length in range(1, 28)], ["ACGT" * 10_000]], ids=range(2))
def test_motifs(simulated, tmp_path, motifs):
    genome, options = simulated / "genome.fasta", [f"--motif={motif}" for motif in motifs]
    message = refusal("poremark-score-assembly", genome, "--reference", genome, *options, "-o", tmp_path / "out")
    assert "at most 26 motifs of up to 40 letters" in message


def test_archive_size(tmp_path):
    name = "dna_r0.1_huge@v1.0"
    (tmp_path / "dorado").mkdir()
    with zipfile.ZipFile(tmp_path / f"dorado/{name}.zip", "w") as archive:
        for path in STARTER.iterdir():
            archive.write(path, path.name)
            archive.getinfo(path.name).file_size = 1000 * MEGABYTE
    message = refusal("poremark-fetch-model", name, "--site", tmp_path.as_uri(), "--cache", tmp_path / "cache")
    assert "4,294,967,296 bytes" in message and not list((tmp_path / "cache").iterdir())
