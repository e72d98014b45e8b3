"""Later rounds of training, whose labels come from a truth that the round before helped to rebuild.

Every round starts from the same parent, so none inherits what an earlier one learned from a wrong label.
"""

import logging
import shutil
from pathlib import Path

import torch

from poremark.formats.results import Summary, read_summary
from poremark.model.model import load_model
from poremark.support.errors import InputError
from poremark.training.blending import Blend
from poremark.training.chunk_runner import ChunkRunner
from poremark.training.job import Job

log = logging.getLogger(__name__)

# A round must lower the validation loss by this share to count as a gain.
_LEAST_GAIN = 0.02


def require_earlier_model(earlier: Path, job: Job) -> None:
    summary = read_summary(earlier)
    if not (earlier / "model").is_dir():
        raise InputError(f"--earlier-round {earlier}: give the output folder of a training run that wrote a model")
    if summary["parent_sha256"] != (job.parent and job.parent.model.sha256):
        raise InputError(f"--earlier-round {earlier}: it was trained from another parent than this round")


def judge_round(earlier: Path, job: Job, blend: Blend, runner: ChunkRunner, exported: bool) -> list[Summary]:
    """A record for each round after the first, up to this one. Both models meet this round's validation chunks."""
    rival = load_model(earlier / "model")
    weights = {name: torch.from_numpy(values) for name, values in rival.weights.items()}
    before = Blend(1.0, rival, runner.validate(weights, job.validation))
    to_beat = {"validation_loss": (1 - _LEAST_GAIN) * before.loss, "validation_identity": before.identity}
    rounds = read_summary(earlier).get("later_rounds", [])
    record = {
        "round": len(rounds) + 2,
        "training_chunks": len(job.training),
        "earlier_loss": before.loss,
        "validation_loss": blend.loss,
        "gained": exported and blend.improves_on(to_beat),
    }
    outcome = "so its model is kept" if record["gained"] else "which is no gain, so the earlier model stays"
    log.info(
        "Round %d has a validation loss of %.4f against %.4f, %s.", record["round"], blend.loss, before.loss, outcome
    )
    return [*rounds, record]


def keep_earlier_round(earlier: Path, folder: Path) -> Summary:
    """Copies its model and curves, and gives its summary."""
    shutil.copytree(earlier, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    return read_summary(earlier)
