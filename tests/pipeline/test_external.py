"""One run with every external basecaller that has a stand-in. All replay the same calls, so all must score alike."""

import re
import shutil
import tomllib
from collections import defaultdict

import pysam
import pytest
import tomli_w

from helpers import ROOT, read_fasta, run, summary, table, write_fasta
from stand_ins import inputs
from stand_ins.inputs import STOCK

pytestmark = pytest.mark.slow
# Name: tool, model, arguments, and the version that it must record.
ROWS = {
    "dorado_old": ("dorado", f"models/{STOCK}", "", "0.9.6+0949eb8d"),
    "dorado_new": ("dorado-1.4", "models/model", "--batchsize 64", "1.4.0+0949eb8d"),
    "pairs": ("dorado-duplex", f"models/{STOCK}", "", "0.9.6+0949eb8d"),
    "guppy": ("guppy", "models/guppy", "--do_read_splitting", "6.5.7+ca6d6af"),
    "bonito": ("bonito", "models/bonito", "", "1.1.0"),
    "albacore": ("albacore", "", "", "2.3.4"),
    "flappie": ("flappie", "", "", "2.1.3-4de542f"),
    "chiron": ("chiron", "", "", "0.6.1"),
    "own": ("own", "it's mine", "", "7.1"),
}


def write_tool_table(path):
    built_in = tomllib.loads((ROOT / "conf/basecallers.toml").read_text())
    newer = {key: f"export STAND_IN_VERSION=1.4.0; {built_in['dorado'][key]}" for key in ("command", "version")}
    own = 'own_caller --weights "$model" --signal "$signal/reads.blow5" > "$output/calls.fasta"'
    own = f"if mkdir '{path.parent}/killed_once'; then exit 137; fi; {own}"
    entries = {
        "dorado-1.4": built_in["dorado"] | newer,
        "own": {"signal": "blow5", "command": own, "version": "own_caller --version"},
        "greedy": {"signal": "pod5", "command": "exit 137", "version": "echo 1"},
        "guppy-on-pod5": built_in["guppy"] | {"signal": "pod5"},
    }
    path.write_text(tomli_w.dumps(entries))


@pytest.fixture(scope="module")
def study(pipeline, data, ecoli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("external")
    (folder / "signal").mkdir()
    for path in inputs.signal_files(data):
        shutil.copy(path, folder / "signal")
    locus = next(pysam.FastxFile(str(ecoli))).sequence[700_000:760_000]
    write_fasta(folder / "locus.fasta", {"locus": locus})
    inputs.write_models(folder / "models")
    write_tool_table(folder / "tools.toml")
    rows = [f"{name},{tool},{model},{args}" for name, (tool, model, args, _) in ROWS.items()]
    rows += ["silent,guppy-on-pod5,dna_r9.4.1_450bps_hac,", "always_killed,greedy,any,"]
    (folder / "basecallers.csv").write_text("\n".join(["name,tool,model,args", *rows, ""]))
    (folder / "samples.csv").write_text("sample,reference,signal\necoli,locus.fasta,signal\n")
    options = "--input samples.csv --basecallers basecallers.csv --tool_table tools.toml --consensus none"
    return pipeline(folder, *options.split(), "--shard_size", 0.16, succeeds=None, env=inputs.environment(data))


@pytest.fixture(scope="module")
def known(study, data):
    """The identity of each read's replayed call, scored without the pipeline."""
    calls = read_fasta(data / "r94-ecoli-f5c/reads.fasta")
    read_ids = [row["read_id"] for row in table(study.results / "reads/ecoli/own/reads.tsv")]
    folder = study.results.parent
    replayed = write_fasta(folder / "known.fasta", {read_id: calls[read_id] for read_id in read_ids})
    run("poremark-score-reads", replayed, "--reference", folder / "locus.fasta", "-o", folder / "known")
    return identities(folder / "known")


def identities(folder):
    return {row["read_id"]: float(row["identity"]) for row in table(folder / "reads.tsv")}


def shards(study, name):
    paths = sorted((study.results / "calls/ecoli" / name).glob("*.bam"))
    return [list(pysam.AlignmentFile(path, check_sq=False).fetch(until_eof=True)) for path in paths]


def parent(record):
    return record.get_tag("pi") if record.has_tag("pi") else record.query_name


@pytest.mark.parametrize("name", ROWS)
def test_each_basecaller_gets_the_known_identities_and_records_its_version(study, known, name):
    assert len(known) == 8 and min(known.values()) > 0.75
    folder = study.results / "reads/ecoli" / name
    # Splitting a read changes its alignment a little at the cut.
    is_split = name in ("dorado_old", "dorado_new", "pairs", "guppy")
    assert identities(folder) == pytest.approx(known, abs=0.003 if is_split else 1e-9)
    assert summary(folder)["speed"]["version"] == ROWS[name][3]
    assert summary(folder)["speed"]["tasks"] == 2
    assert (summary(folder)["speed"]["threads"] is None) == (name in ("dorado_old", "dorado_new", "pairs"))


@pytest.mark.parametrize("name", ["guppy", "albacore"])
def test_reads_that_failed_on_quality_are_collected(study, name):
    assert sum(record.query_qualities[0] == 5 for shard in shards(study, name) for record in shard) == 2


@pytest.mark.parametrize("name", ["dorado_old", "guppy"])
def test_split_reads_are_published_in_parts_and_scored_whole(study, known, name):
    records = [record for shard in shards(study, name) for record in shard]
    assert len(records) == 10 and {parent(record) for record in records} == set(known)
    assert summary(study.results / "reads/ecoli" / name)["reads"] == 8


def test_duplex_is_reported_apart_with_its_rate(study):
    records = [record for shard in shards(study, "pairs") for record in shard]
    bases = defaultdict(int)
    for record in records:
        bases[";" in record.query_name] += record.query_length
    duplex = summary(study.results / "reads/ecoli/pairs.duplex")
    assert (duplex["basecaller"], duplex["reads"]) == ("pairs (duplex)", 4)
    assert duplex["duplex_rate"] == pytest.approx(2 * bases[True] / bases[False])
    assert {row["basecaller"] for row in table(study.results / "summary.tsv")} >= {*ROWS, "pairs (duplex)"}


def test_both_strands_of_a_pair_are_called_in_one_task(study):
    pairs = [parent(record).split(";") for shard in shards(study, "pairs") for record in shard if ";" in parent(record)]
    simplex_shard = {parent(record): n for n, shard in enumerate(shards(study, "bonito")) for record in shard}
    assert len(pairs) == 4
    assert any(simplex_shard[first] != simplex_shard[second] for first, second in pairs)


def test_success_with_no_reads_fails_the_run_and_names_the_tool(study):
    assert study.status != 0
    assert "guppy-on-pod5 reported success but wrote no reads" in study.log
    assert not (study.results / "reads/ecoli/silent").exists()


def test_a_task_that_was_killed_is_tried_again(study):
    assert (study.results.parent / "killed_once").exists()
    assert summary(study.results / "reads/ecoli/own")["reads"] == 8


def test_a_task_that_is_always_killed_fails_alone(study):
    assert re.search(r"killed 4 times, probably for memory .* \[ecoli, always_killed]", study.log)
    assert "always_killed" in (study.results / "report.html").read_text()
