import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import ROOT, fails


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
    return [*inputs, *training, "--depth_replicates", "0", "--polish", "racon"]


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


def resume(arguments, prefix=(), **options):
    command = [*prefix, "nextflow", "run", ROOT, *arguments, "-resume"]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, start_new_session=True, **options)


def wait_for(script, folder, process):
    """Until a task is half way through writing the output of `script`."""
    while process.poll() is None:
        begun = [path.parent for path in folder.glob("work/*/*/.command.begin")]
        if any(script in (task / ".command.sh").read_text() and any(task.glob(".partial-*")) for task in begun):
            return
        time.sleep(0.02)
    pytest.fail(f"the run ended before {script} could be interrupted")


def test_resuming_after_kills_gives_the_tables_of_a_clean_run(arguments, clean_tables, pipeline, tmp_path):
    for stage in ("ingest", "basecall", "select", "chunks", "train", "score-reads", "consensus-step build", "polish"):
        with resume(arguments, cwd=tmp_path) as process:
            wait_for(f"poremark-{stage}", tmp_path, process)
            os.killpg(process.pid, signal.SIGKILL)
    resumed = pipeline(tmp_path, *arguments, "-resume")
    assert tables(resumed.results) == clean_tables
    assert not any("FIRST_PASS" in name or "FIT" in name for name in resumed.executed)


def test_every_task_outlives_being_killed_once(arguments, pipeline, tmp_path):
    (tmp_path / "kill.config").write_text("process.beforeScript = { task.attempt == 1 ? 'exit 137' : null }")
    tasks = pipeline(tmp_path, *arguments, "-stub-run", "-c", "kill.config").tasks
    killed, done = ({task["name"] for task in tasks if task["exit"] == status} for status in ("137", "0"))
    assert killed == done and any("FIT" in name for name in done)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of its own: the words that run a command in it, and its path from outside."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=40m disk "$0" && echo && exec cat', tmp_path]
    with subprocess.Popen(mount, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces, to mount a small disk")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield [*enter, "env", f"--chdir={tmp_path}"], Path(f"/proc/{holder.pid}/root{tmp_path}")


def test_resuming_after_a_full_disk_gives_the_tables_of_a_clean_run(arguments, clean_tables, small_disk):
    enter, folder = small_disk
    for script in ("poremark-basecall", "poremark-score-reads"):
        with resume(arguments, enter) as process:
            wait_for(script, folder, process)
            with pytest.raises(OSError, match="No space"):
                (folder / "filler").write_bytes(bytes(40 << 20))
            # Nextflow itself can hang when it cannot write its cache, and the user then stops it.
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            assert process.wait() != 0 and not (folder / "results/report.html").exists()
        (folder / "filler").unlink()
    assert resume(arguments, enter).wait() == 0
    assert tables(folder / "results") == clean_tables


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
