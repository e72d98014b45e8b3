"""Installation, profiles, remote inputs and GPU sharing. tests/deployment checks real Apptainer and Slurm."""

import json
import os
import re
import subprocess
import sys
import threading
import zipfile
from collections import Counter, defaultdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from helpers import ROOT, fails, run, table
from poremark import __version__

POREMARK = ROOT / ".venv/bin/poremark"


def stand_in(folder, name, script):
    """Writes a Bash program, and gives an environment in which it comes first."""
    program = folder / "programs" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)
    return os.environ | {"PATH": f"{program.parent}:{os.environ['PATH']}", "POREMARK_LOCK_DIR": str(folder)}


def two_cards(folder):
    env = stand_in(folder, "nvidia-smi", r"printf '0, GPU-aaaa\n1, GPU-bbbb\n'")
    env.pop("CUDA_VISIBLE_DEVICES", None)
    return env


def test_wheel_holds_the_pipeline_the_scripts_and_the_data(tmp_path):
    run(ROOT / ".tools/bin/uv", "build", "--wheel", "--out-dir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())

    def files(*patterns):
        found = [path for pattern in patterns for path in ROOT.glob(pattern) if "__pycache__" not in path.parts]
        return [path.relative_to(ROOT) for path in found if path.is_file()]

    wanted = {f"poremark/pipeline/{path}" for path in files("main.nf", "nextflow*.*", "conf/*", "modules/**/*")}
    wanted |= {str(path.relative_to("pyutils")) for path in files("pyutils/poremark/**/*")}
    wanted |= {f"poremark-{__version__}.data/scripts/{path.name}" for path in files("bin/*")}
    assert not wanted - shipped


def test_launcher_says_when_there_is_no_nextflow(tmp_path):
    start = f"import sys; sys.executable = '{tmp_path}/python'; from poremark.launch import main; main()"
    error = fails(sys.executable, "-c", start, "run", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert "there is no nextflow" in error


@pytest.mark.slow
def test_inputs_over_http_without_an_activated_environment(tmp_path):
    site, launch = tmp_path / "site", tmp_path / "launch"
    launch.mkdir()
    run("poremark-simulate", "-o", site / "data", "--genome-length", 5000, "--depth", 4, "--read-length", 1000)
    (site / "sheets").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        sheets = {
            "input": "sample,reference,signal\none,../data/genome.fasta,../data/reads.pod5\n",
            "basecallers": "name,tool,model\nstarter,poremark,starter\n",
            "calls": f"sample,name,reads\none,perfect,{address}/data/truth.bam\n",
        }
        command = [POREMARK, "run", "-ansi-log", "false", "--consensus", "none"]
        for name, text in sheets.items():
            (site / f"sheets/{name}.csv").write_text(text)
            command += [f"--{name}", f"{address}/sheets/{name}.csv"]
        env = two_cards(tmp_path)
        path = [folder for folder in env["PATH"].split(os.pathsep) if not folder.startswith(str(ROOT))]
        try:
            run(*command, cwd=launch, env=env | {"PATH": os.pathsep.join(path)})
        finally:
            server.shutdown()

    rows = {row["basecaller"]: row for row in table(launch / "results/summary.tsv")}
    assert {int(row["reads"]) for row in rows.values()} == {len(table(site / "data/truth.tsv"))}
    assert 0.9 < float(rows["starter"]["median_identity"]) < float(rows["perfect"]["median_identity"])
    assert (tmp_path / "poremark-GPU-aaaa.lock").exists(), "the engine must claim a card even without -profile gpu"


def test_container_profile_without_images_gives_the_build_step(tmp_path, pipeline):
    result = pipeline(tmp_path, "-profile", "singularity", succeeds=False)
    assert "This profile needs --registry" in result.log and "containers/build.sh" in result.log
    assert not list(tmp_path.glob("work/*/*/.command.begin"))


def test_tasks_without_poremark_say_how_to_get_it(tmp_path, pipeline):
    (tmp_path / "bare.config").write_text("env.PATH = '/usr/bin:/bin'")
    result = pipeline(tmp_path, "-profile", "test", "-c", "bare.config", succeeds=False)
    assert "The tasks cannot find poremark" in result.log and "-profile conda" in result.log
    assert "ModuleNotFoundError" not in result.log


def test_aws_and_conda_profiles_load(tmp_path):
    config = run("nextflow", "config", ROOT, "-flat", "-profile", "awsbatch,gpu,conda", cwd=tmp_path).stdout
    expected = ["process.executor = 'awsbatch'", "aws.batch.maxSpotAttempts = 5", "process.accelerator"]
    expected += ["process.container", "params.gpu = true", f"process.conda = '{ROOT}/conf/environment.yml'"]
    assert [text for text in expected if text not in config] == []


def cloud_requests(folder, profile, *options):
    """What a GPU task would ask of a cloud, as seen by a task on this machine."""
    (folder / "probe.nf").write_text("""
        process PROBE {
            label 'engine'
            exec:
            def seen = [machine: task.machineType, queue: task.queue, azure: workflow.session.config.azure?.batch]
            println(groovy.json.JsonOutput.toJson(seen))
        }
        workflow { PROBE() }
    """)
    command = ["nextflow", "-q", "run", "probe.nf", "-c", ROOT / "nextflow.config", "-profile", f"{profile},gpu"]
    env = os.environ | {"NXF_OFFLINE": "true"}
    return json.loads(run(*command, "-process.executor=local", *options, cwd=folder, env=env).stdout.splitlines()[-1])


def test_google_gets_a_machine_that_takes_the_card(tmp_path):
    assert cloud_requests(tmp_path, "googlebatch", "--gpu_type", "nvidia-l4")["machine"] == "g2-standard-*"


def test_azure_makes_pools_that_fit_the_tasks(tmp_path):
    seen = cloud_requests(tmp_path, "azurebatch")
    assert "T4" in seen["machine"] and seen["azure"]["autoPoolMode"]
    assert "*" in seen["azure"]["pools"]["auto"]["vmType"]


def test_azure_uses_the_pools_that_it_is_given(tmp_path):
    seen = cloud_requests(tmp_path, "azurebatch", "--queue", "plain", "--gpu_queue", "cards")
    # Either setting would also make Nextflow expect azcopy on the pools' nodes.
    assert seen["queue"] == "cards" and not (seen["azure"]["autoPoolMode"] or seen["azure"].get("allowPoolCreation"))


def test_no_process_reads_standard_input():
    """Azure Batch would send it the task's script in place of the input."""
    assert not [path for path in ROOT.glob("modules/**/*.nf") if re.search(r"(?m)^\s*stdin\b", path.read_text())]


class TestSharingCards:
    CLAIM = f"set -e; source '{ROOT}/conf/claim-gpu.sh'; echo ${{CUDA_VISIBLE_DEVICES-unset}}"

    def start(self, env):
        """A task that holds its card until its input is closed."""
        command = ["bash", "-c", f"{self.CLAIM}; read -r"]
        return subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def test_a_third_task_waits_for_the_card_of_a_killed_one(self, tmp_path):
        env = two_cards(tmp_path)
        with self.start(env) as first, self.start(env) as second:
            cards = [task.stdout.readline() for task in (first, second)]
            assert sorted(cards) == ["0\n", "1\n"]
            with subprocess.Popen(["bash", "-c", self.CLAIM], env=env, stdout=subprocess.PIPE, text=True) as third:
                with pytest.raises(subprocess.TimeoutExpired):
                    third.wait(1.5)
                second.kill()
                assert third.stdout.readline() == cards[1]

    @pytest.mark.parametrize(("allowed", "given"), [("1", "1"), ("GPU-bb", "1"), ("", "-1"), ("-1", "-1")])
    def test_cards_that_the_user_hid_stay_hidden(self, tmp_path, allowed, given):
        env = two_cards(tmp_path) | {"CUDA_VISIBLE_DEVICES": allowed}
        assert run("bash", "-c", self.CLAIM, env=env).stdout == f"{given}\n"

    def test_no_driver_means_no_waiting(self, tmp_path):
        env = two_cards(tmp_path)
        stand_in(tmp_path, "nvidia-smi", "echo 'NVIDIA-SMI has failed'; exit 9")
        assert run("bash", "-c", self.CLAIM, env=env).stdout == "unset\n"


class TestStubRun:
    """One stub run of a big study, through a `docker` that notes its options and runs the task on this machine.

    It kills the first task of each process.
    """

    SAMPLES, TESTED = 5, 2
    ON_CARDS = ("CHECK_BACKEND", "ENGINE", "FIT")
    DOCKER = """
        [[ $1 == run ]] || exit 0
        process=$(sed -n "s/^### name: '\\([^ ']*\\).*/\\1/p" .command.run)
        mkdir "$POREMARK_LOCK_DIR/killed_$process" 2> /dev/null && exit 137
        options=()
        while [[ $1 != /bin/bash ]]; do options+=("$1"); shift; done
        echo "card=${CUDA_VISIBLE_DEVICES:-none} ${options[*]}" > docker.txt
        exec "$@"
    """

    @pytest.fixture(scope="class")
    @classmethod
    def launched(cls, tmp_path_factory):
        """Docker's options for each task, by process."""
        folder = tmp_path_factory.mktemp("stub")
        for name in ("genome.fasta", "hifi.fastq", "one.pod5", "two.pod5"):
            (folder / name).write_text("never read")
        roles = {n: "both" if n < cls.TESTED else "train" for n in range(1, cls.SAMPLES)}
        rows = [f"s{n},genome.fasta,,one.pod5,SQK-NBD114-24,{n},g{n % 2},{role}" for n, role in roles.items()]
        header = "sample,reference,hifi,signal,kit,barcode,group,role"
        (folder / "samples.csv").write_text("\n".join([header, *rows, "plant,,hifi.fastq,two.pod5,,,,test\n"]))
        (folder / "basecallers.csv").write_text(
            "name,tool,model,container\nstarter,poremark,starter,\n"
            "pairs,dorado-duplex,dna_r10.4.1_e8.2_400bps_hac@v5.0.0,localhost/dorado:1\nevents,scrappie,events,\n"
        )
        stand_in(folder, "docker", cls.DOCKER)
        earlier = {folder / "results" / name: "of a real run" for name in (".poremark-run", "report.html")}
        (folder / "results").mkdir()
        for path, text in earlier.items():
            path.write_text(text)
        result = run(
            *("nextflow", "run", ROOT, "-stub-run", "-profile", "docker,gpu"),
            *("--input", "samples.csv", "--basecallers", "basecallers.csv", "--train", "--polish", "racon"),
            *("--depth_replicates", 0, "-ansi-log", "false"),
            cwd=folder,
            env=two_cards(folder),
        )
        assert "The stub run reached the report" in result.stdout and (folder / "killed_TRAIN:FIT").exists()
        assert {path: path.read_text() for path in (folder / "results").iterdir()} == earlier
        # An object store would lose them.
        assert not [path for path in folder.glob("work/??/*/**/") if not any(path.iterdir())]
        options = defaultdict(list)
        for noted in folder.glob("work/*/*/docker.txt"):
            process = re.search(r"### name: '(?:\w+:)*(\w+)", noted.with_name(".command.run").read_text())[1]
            options[process].append(noted.read_text().strip())
        return options

    def test_every_sample_meets_every_basecaller(self, launched):
        # Three stock basecallers and two trained ones. Assemblies are scored after each stage.
        sets = self.TESTED * 5
        expected = {"ASSEMBLE": 1, "SPLIT_BARCODES": 1, "FIT": 2, "RUN_POLISHER": sets, "COMPARE": 1}
        expected |= {"SCORE": sets, "FIND_ERRORS": 2 * sets, "CHUNKS": self.SAMPLES - 1}
        assert {process: len(launched[process]) for process in expected} == expected

    def test_each_process_has_its_image(self, launched):
        special = dict.fromkeys(self.ON_CARDS, "cuda") | {"ASSEMBLE": "tools", "RUN_POLISHER": "tools"}
        for process, tasks in launched.items():
            expected = {f"localhost/poremark-{special.get(process, 'cpu')}:{__version__}"}
            expected |= {"localhost/dorado:1"} if process == "EXTERNAL" else set()
            assert {task.split()[-1] for task in tasks} == expected, process

    def test_only_gpu_tasks_get_a_card(self, launched):
        kinds = Counter()
        for process, tasks in launched.items():
            for task in tasks:
                wanted = process in self.ON_CARDS or task.endswith("dorado:1")
                assert ("--gpus all" in task, not task.startswith("card=none")) == (wanted, wanted), task
                kinds[wanted] += 1
        assert kinds[True] and kinds[False]

    def test_training_can_reach_its_checkpoints(self, launched):
        assert [bool(re.search(r"-v (\S+/checkpoints):\1 ", task)) for task in launched["FIT"]] == [True, True]
