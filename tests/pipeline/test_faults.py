import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import ROOT, attempt, fails, table


@pytest.fixture(scope="module")
def arguments(methylated):
    training = [
        "--train",
        "--chunk_size",
        "600",
        "--chunk_overlap",
        "0",
        "--train_epochs",
        "0.5",
        "--test_fraction",
        "0.5",
    ]
    inputs = ["--signal", methylated, "--reference", methylated / "genome.fasta", "--models", "starter"]
    return [*inputs, *training, "--depth_replicates", "0"]


@pytest.fixture(scope="module")
def clean_tables(arguments, pipeline, tmp_path_factory):
    """From other shards and another number of threads than the interrupted runs have."""
    found = tables(
        pipeline(tmp_path_factory.mktemp("clean"), *arguments, "--shard_size", "0.7", "--max_cpus", "1").results
    )
    assert len(found) > 10
    return found


def tables(results):
    return {path.relative_to(results): path.read_bytes() for path in results.glob("[crs]*/**/*.tsv")}


def resume(arguments, prefix, folder, session="last"):
    command = [*prefix, "nextflow", "run", ROOT, *arguments, "-resume", session]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, start_new_session=True, cwd=folder)


def wait_for(script, folder, process):
    """Until a task is half way through writing the output of `script`."""
    while process.poll() is None:
        begun = [path.parent for path in folder.glob("work/*/*/.command.begin")]
        if any(script in (task / ".command.sh").read_text() and any(task.glob(".partial-*")) for task in begun):
            return
        time.sleep(0.02)
    pytest.fail(f"the run ended before {script} could be interrupted")


@pytest.fixture
def small_disk(tmp_path):
    """A file system of its own: the words that run a command in it, and its path from outside.

    Without user namespaces there are no words, and it is an ordinary folder.
    """
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=60m disk "$0" && echo && exec cat', tmp_path]
    with subprocess.Popen(mount, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        mounted = [*enter, "env", f"--chdir={tmp_path}"], Path(f"/proc/{holder.pid}/root{tmp_path}")
        yield mounted if holder.stdout.readline() else ([], tmp_path)


@pytest.mark.slow
def test_resuming_after_kills_and_a_full_disk_gives_the_tables_of_a_clean_run(
    arguments, clean_tables, small_disk, tmp_path
):
    enter, folder = small_disk
    with resume(arguments, enter, tmp_path) as process:
        wait_for("poremark-basecall", folder, process)
        os.killpg(process.pid, signal.SIGSTOP)
        rival = attempt(*enter, "nextflow", "-log", "rival.log", "run", ROOT, *arguments, cwd=tmp_path)
        os.killpg(process.pid, signal.SIGKILL)
    assert rival.returncode and "--outdir: another run is writing to" in rival.stdout + rival.stderr
    # The rival is now the last run in the history.
    session = (folder / ".nextflow/history").read_text().splitlines()[0].split("\t")[5]

    with resume(arguments, enter, tmp_path, session) as process:
        wait_for("poremark-chunks", folder, process)
        if enter:
            with pytest.raises(OSError, match="No space"):
                (folder / "filler").write_bytes(bytes(60 << 20))
            # Nextflow itself can hang when it cannot write its cache, and the user then stops it.
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() != 0 and not (folder / "results/report.html").exists()
    (folder / "filler").unlink(missing_ok=True)

    with resume(arguments, enter, tmp_path, session) as process:
        wait_for("poremark-train", folder, process)
        os.killpg(process.pid, signal.SIGKILL)
    assert resume(arguments, enter, tmp_path, session).wait() == 0
    assert tables(folder / "results") == clean_tables and not (folder / "results/earlier_runs").exists()
    last_trace = table(max(folder.glob("results/pipeline_info/execution_trace_*")))
    assert {task["status"] for task in last_trace if "FIRST_PASS" in task["name"]} == {"CACHED"}


def test_a_write_that_fails_is_one_error_and_leaves_nothing(simulated, tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    calls, reference = simulated / "truth.bam", ["--reference", simulated / "genome.fasta"]
    for command in (
        ["poremark-reference", reference[1], "-o", tmp_path / "indexed"],
        ["poremark-ingest", simulated, "-o", tmp_path / "shards"],
        ["poremark-basecall", "starter", simulated, "-o", tmp_path / "calls.bam"],
        ["poremark-consensus", calls, *reference, "-o", tmp_path / "consensus.fa"],
        ["poremark-chunks", "starter", simulated, "--calls", calls, *reference, "-o", tmp_path / "chunks"],
    ):
        fails(*command, preexec_fn=small_files)
        assert not list(tmp_path.iterdir())
