import json
import random
import shutil

import pysam
import pytest

from helpers import ROOT, attempt, random_dna, summary, table, write_fasta
from poremark.model.download import locate_model

SAMPLE = "E. coli; $(touch hacked) 'é'"


@pytest.mark.slow
def test_real_signal_to_report_then_resume_with_one_more_basecaller(data, fast_model, ecoli, pipeline, tmp_path):
    signal = tmp_path / "räw data/deep/er"
    signal.mkdir(parents=True)
    for path in sorted((data / "r94-ecoli-f5c/fast5_files").iterdir(), key=lambda path: path.stat().st_size)[30:40]:
        shutil.copy(path, signal)
    (tmp_path / "samples.csv").write_text(f"sample,reference,signal\n{SAMPLE},{ecoli},räw data\n")
    (tmp_path / "basecallers.csv").write_text(f"name,tool,model\nfast,poremark,{fast_model}\nscrappie,scrappie,raw\n")
    (tmp_path / "calls.csv").write_text(f"sample,name,reads\n{SAMPLE},original,{data}/r94-ecoli-f5c/reads.fasta\n")
    arguments = [
        "--input",
        "samples.csv",
        "--basecallers",
        "basecallers.csv",
        "--calls",
        "calls.csv",
        "--shard_size",
        "0.15",
    ]
    arguments += ["--target_depth", "0.005", "--consensus_min_depth", "2", "--depth_replicates", "0"]

    first = pipeline(tmp_path, *arguments)
    rows, (selection,) = first.rows, map(summary, first.results.glob("selection/*"))
    assert set(rows) == {(SAMPLE, name) for name in ("fast", "scrappie", "original")} and not list(
        tmp_path.glob("**/hacked")
    )
    assert 5 <= selection["test_reads"] == 10 - sum(selection["removed"].values()) < 10
    assert all(
        int(row["reads"]) == selection["test_reads"] and 0.83 < float(row["median_identity"]) < 0.95
        for row in rows.values()
    )
    # The selecting basecaller called each read once, and the other only the selected reads.
    speeds = {result["basecaller"]: result["speed"] for result in map(summary, first.results.glob("reads/*/*"))}
    assert (speeds["fast"]["reads"], speeds["scrappie"]["reads"], speeds["original"]) == (
        10,
        selection["test_reads"],
        None,
    )
    assert sum("ENGINE" in name for name in first.executed) == speeds["fast"]["tasks"] > 1
    assemblies = list(map(summary, first.results.glob("consensus/*/*/consensus_errors")))
    assert len(assemblies) == 3 and all(
        found["scored_bases"] > 1000 and found["identity"] > 0.88 for found in assemblies
    )
    assert "scrappie" in (first.results / "report.html").read_text()

    answer = summary(first.results)["verdict"]["answer"]
    assert first.log.splitlines()[-2:] == [f"{answer}.", f"The report is {first.results}/report.html"]
    assert json.loads(first.only("pipeline_info/params_*").read_text())["target_depth"] == 0.005
    assert json.loads(first.only("pipeline_info/software_versions_*").read_text())["pysam"] == pysam.__version__
    assert "ENGINE" in first.only("pipeline_info/execution_timeline_*").read_text()

    with (tmp_path / "basecallers.csv").open("a") as sheet:
        sheet.write("events,Scrappie,Events\n")
    added = pipeline(tmp_path, *arguments, "-resume")
    repeated = {name.split(":")[0] for name in added.executed if "events" not in name}
    assert repeated == {"PLAN", "ESTIMATE", "LAST_TRUTH", "REPORT"}
    assert (
        0.75
        < float(added.rows[SAMPLE, "events"]["median_identity"])
        < float(rows[SAMPLE, "scrappie"]["median_identity"])
    )
    assert len(table(added.results / "earlier_runs/1/summary.tsv")) == 3


def test_calls_and_assemblies_alone_under_the_strict_parser(data, pipeline, tmp_path):
    reads, reference = (
        data / "reads-lambda-dorado-fast-hac-sup/*/out.bam",
        data / "references/lambda_NC_001416.fasta.gz",
    )
    arguments = ["--reads", reads, "--reference", reference, "--consensus", "none", "--train", "false"]
    genome = next(pysam.FastxFile(str(reference))).sequence
    for name, losses in (("Kit14_hac", 3), ("Kit14_sup", 0)):
        write_fasta(
            tmp_path / f"{name}.fa",
            {"contig": "".join(genome[n + (n < 9000 * losses) : n + 9000] for n in range(0, len(genome), 9000))},
        )
    arguments += ["--assemblies", "*.fa"]
    result = pipeline(tmp_path, *arguments, engine="nextflow-strict", env={"NXF_SYNTAX_PARSER": "v2"})
    # The first of the three lost bases is the assembly's start, which is only uncovered.
    scored = [summary(result.only(f"consensus/*/{name}/assemblies/assembly")) for name in ("Kit14_hac", "Kit14_sup")]
    assert [found["errors"] for found in scored] == [2, 0]
    identities = {name: float(row["median_identity"]) for (_, name), row in result.rows.items()}
    assert identities == pytest.approx({"Kit14_fast": 0.94660, "Kit14_hac": 0.98958, "Kit14_sup": 0.99425}, abs=0.00001)


def test_every_problem_is_reported_before_any_work(pipeline, tmp_path):
    (tmp_path / "empty.fa").touch()
    for folder in ("old/fast5/1", "new/pod5_pass/1", "new/pod5_pass/barcode01", "new/pod5_pass/2"):
        (tmp_path / "runs" / folder).mkdir(parents=True)
        (tmp_path / "runs" / folder / "reads.pod5").write_text("signal")
    (tmp_path / "none").mkdir()
    (tmp_path / "samples.csv").write_text(
        "sample,reference,signal,barcode\na,absent.fa,none\nb,empty.fa,nowhere\nc,a[1].fa,none\n"
        "numbered_folder,,runs/old,1\nalias_or_barcode,,runs/new,1\nalias,,runs/new,2\n"
    )
    (tmp_path / "a[1].fa").write_text(">Bash would take this name for a1.fa\nACGT\n")
    wrong = "--min-aligned-lenght", "5", "--max_cpus", "all", "--max_time", "soon", "--consensus_max_depth", "3"
    (tmp_path / "results/calls").mkdir(parents=True)
    (mine := tmp_path / "results/calls/mine.fa").write_text(">read\nACGT\n")
    (tmp_path / "calls.csv").write_text(f"sample,name,reads,assembly,remark\na,mine,{mine},asm/*.fa,\n")
    sheets = "--input", "samples.csv", "--calls", "calls.csv"
    result = pipeline(tmp_path, *sheets, "--models", "starter", "second/of/a/pattern", *wrong, succeeds=False)
    for expected in [
        "did you mean '--min_aligned_length'",
        f"samples.csv, row 2, column 'reference': {tmp_path}/absent.fa does not exist",
        "row 2, column 'signal'",
        "empty.fa is empty",
        "nowhere does not exist",
        "a[1].fa cannot be staged",
        "--max_cpus: 'all' is not valid",
        "--max_time: 'soon' is not valid",
        "must be at least --consensus_min_depth",
        "second/of/a/pattern: belongs to no parameter",
        "asm/*.fa does not exist",
        f"the results would replace the input {mine}",
        "calls.csv: ignored the column 'remark'",
        "old has no signal in a folder named 1 or barcode01",
        "new has folders named both 1 and barcode01",
        "15 problems",
    ]:
        assert expected in result.log
    assert len(result.tasks) == 1 and sorted(path.name for path in result.results.iterdir()) == [
        "calls",
        "pipeline_info",
    ]


def test_help_lists_every_parameter(tmp_path):
    result = attempt("nextflow", "run", ROOT, "--help", cwd=tmp_path)
    groups = json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
    assert result.returncode == 0 and all(
        f"--{name} " in result.stdout for group in groups for name in group["properties"]
    )


def test_failing_basecallers_are_named_and_lose_no_other_results(simulated, pipeline, tmp_path):
    (tmp_path / "cut.fastq").write_text("@r\nACGTACGT\n+\nIII")
    (tmp_path / "samples.csv").write_text(f"sample,reference,signal\ns,{simulated}/genome.fasta,{simulated}\n")
    (tmp_path / "basecallers.csv").write_text(
        "name,tool,model,args\nwork,poremark,dna_r0.1_test@v1.0,\nbad,scrappie,raw,--no-such-option; touch hacked\n"
        "lost,poremark,dna_r0.1_absent@v1.0,\n"
    )
    (tmp_path / "calls.csv").write_text("sample,name,reads\ns,cut,cut.fastq\n")
    arguments = [
        "--input",
        "samples.csv",
        "--basecallers",
        "basecallers.csv",
        "--calls",
        "calls.csv",
        "--consensus",
        "none",
    ]
    shutil.make_archive(tmp_path / "site/dorado/dna_r0.1_test@v1.0", "zip", locate_model("starter"))
    arguments += ["--model_site", (tmp_path / "site").as_uri(), "--model_cache", "cache"]
    result = pipeline(tmp_path, *arguments, succeeds=False)
    assert "could not be downloaded" in result.log and "[lost]" in result.log
    assert result.log.count("cut.fastq: cannot be read") == 1 and "[s, bad]" in result.log
    assert [name for (_, name), row in result.rows.items() if row["median_identity"]] == ["work"]
    assert "cut.fastq" in (result.results / "report.html").read_text() and not list(tmp_path.glob("**/hacked"))


@pytest.mark.slow
def test_a_wrong_reference_or_damaged_signal_is_named_and_gives_no_report(simulated, pipeline, tmp_path):
    write_fasta(tmp_path / "wrong_genome.fa", {"chr": random_dna(random.Random(0), 5000)})
    result = pipeline(
        tmp_path,
        "--reads",
        simulated / "truth.bam",
        "--reference",
        "wrong_genome.fa",
        "--consensus",
        "none",
        succeeds=False,
    )
    assert result.log.count("wrong_genome.fa: nothing in truth.bam maps") == 1
    (tmp_path / "cut.pod5").write_bytes((simulated / "reads.pod5").read_bytes()[:50_000])
    result = pipeline(
        tmp_path,
        "--signal",
        "cut.pod5",
        "--reference",
        simulated / "genome.fasta",
        "--models",
        "starter",
        succeeds=False,
    )
    assert result.log.count("cut.pod5: cannot be read as POD5") == 1 and not (result.results / "report.html").exists()


def test_resuming_sees_changed_calls_and_keeps_no_stale_result(pipeline, tmp_path):
    genome = random_dna(random.Random(0), 2000)
    reference = write_fasta(tmp_path / "ref.fa", {"c": genome})
    (tmp_path / "calls/growing/pass").mkdir(parents=True)
    write_fasta(tmp_path / "calls/growing/pass/1.fa", {"read": genome})
    (tmp_path / "calls/damaged.fq").write_text(f"@read\n{genome}\n+\n{'I' * 2000}\n")
    # Limits above what the machine has must not raise its own.
    limits = "--max_cpus", "999", "--max_memory", "9.TB"
    arguments = ["--reads", "calls/*", "--reference", reference, "--consensus", "none", *limits, "-resume"]
    assert [row["reads"] for row in pipeline(tmp_path, *arguments).rows.values()] == ["1", "1"]

    write_fasta(tmp_path / "calls/growing/pass/2.fa", {"later": genome})
    (tmp_path / "calls/damaged.fq").write_text(f"@other\nACGT\n+\nIIII\n@read\n{genome}\n+\nII")
    result = pipeline(tmp_path, *arguments, succeeds=False)
    assert "damaged.fq: cannot be read" in result.log and result.rows["ref", "growing"]["reads"] == "2"
    assert result.only("reads/ref/*").name == "growing"
    assert (result.results / "earlier_runs/1/reads/ref/damaged").exists()
