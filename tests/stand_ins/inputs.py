"""The real reads and the models that tests give to the stand-ins."""

import os
from dataclasses import replace
from pathlib import Path

from poremark.model.config import Scaling
from poremark.model.download import STARTER, locate_model
from poremark.model.export import write_bonito, write_dorado, write_guppy
from poremark.model.model import load_model
from small_models import random_model

FOLDER = Path(__file__).parent
STOCK = "dna_r9.4.1_e8_hac@v3.3"
# Each channel has two reads. In all, two reads fail on quality and two are split.
CHANNELS = (123, 289, 302, 442)


def signal_files(data):
    files = (data / "r94-ecoli-f5c/fast5_files").iterdir()
    return sorted(path for path in files if any(f"_ch{channel}_" in path.name for channel in CHANNELS))


def write_models(folder):
    """A trained model's three exports, and one under an official name, all for the reads' sample rate."""
    model = load_model(locate_model(STARTER))
    writers = {STOCK: write_dorado, "model": write_dorado, "bonito_med_mad": write_bonito, "guppy": write_guppy}
    for name, write in writers.items():
        write(model, folder / name)
    write_bonito(replace(model, config=replace(model.config, scaling=Scaling("quantile"))), folder / "bonito")
    write_dorado(random_model("factorised"), folder / "factorised")
    for config in folder.glob("*/config.toml"):
        config.write_text(config.read_text().replace("sample_rate = 5000", "sample_rate = 4000"))


def environment(data):
    """The variables that make the stand-ins the installed basecallers."""
    return {
        "PATH": f"{FOLDER}{os.pathsep}{os.environ['PATH']}",
        "STAND_IN_CALLS": str(data / "r94-ecoli-f5c/reads.fasta"),
    }
