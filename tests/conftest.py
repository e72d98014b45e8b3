import os
from pathlib import Path

import pytest

from helpers import ROOT, run
from poremark.backends.device import driver_cuda_version

if not driver_cuda_version():
    # Triton reads this as it is first imported, which any test file may cause.
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session", autouse=True)
def scripts_on_path():
    """Tests run the checkout's scripts and the environment's programs, as the pipeline does."""
    os.environ["PATH"] = os.pathsep.join([str(ROOT / "bin"), str(ROOT / ".venv/bin"), os.environ["PATH"]])


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("POREMARK_TEST_DATA"):
        pytest.skip("needs the real test data: set POREMARK_TEST_DATA to its folder")
    return Path(os.environ["POREMARK_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def fast_model(data):
    return data / "model-r941-fast-v3.4/dna_r9.4.1_e8.1_fast@v3.4"


@pytest.fixture(scope="session")
def hac_model(data):
    return data / "model-r1041-hac-v5.0.0/dna_r10.4.1_e8.2_400bps_hac@v5.0.0"


@pytest.fixture(scope="session")
def ecoli(data):
    return data / "references/ecoli_K12_MG1655.fasta.gz"


@pytest.fixture(scope="session")
def simulated(tmp_path_factory, scripts_on_path):
    """A 12 kb circular genome at 15x, which the built-in starter model can call."""
    folder = tmp_path_factory.mktemp("simulated") / "run"
    run("poremark-simulate", "-o", folder, "--genome-length", 12_000, "--depth", 15, "--read-length", 1200, "--seed", 7)
    return folder


@pytest.fixture(scope="session")
def methylated(tmp_path_factory, scripts_on_path):
    """The same with Dam and Dcm methylation, so that training the starter model gains something."""
    folder = tmp_path_factory.mktemp("methylated") / "run"
    options = "--genome-length", 12_000, "--depth", 15, "--read-length", 1200, "--modify", "dam", "--modify", "dcm"
    run("poremark-simulate", "-o", folder, *options, "--seed", 7)
    return folder
