"""Deciding which fast parts run a model. Every command that calls or trains decides here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from poremark.backends.check_files import (
    cache_check,
    check_cache,
    check_name,
    one_at_a_time,
    read_check,
    unpack_kernels,
)
from poremark.backends.device import describe
from poremark.backends.parts import backend_name, fast_parts
from poremark.backends.self_check import Check, check_parts
from poremark.backends.trial_process import TrialError
from poremark.backends.trials import Setting, Trial
from poremark.model.model import Model
from poremark.support.errors import InputError

log = logging.getLogger(__name__)

BACKENDS = ("auto", "torch", "integer", "triton")


@dataclass(frozen=True)
class Choice:
    """The parts to use, the most daring first, and one sentence on why. A `check` is stored as `file_name`."""

    setting: Setting
    parts: tuple[str, ...]
    summary: str
    check: Check | None = None
    file_name: str = ""

    @property
    def device(self) -> str:
        return self.setting.device

    @property
    def backend(self) -> str:
        return backend_name(self.device, self.parts)

    @classmethod
    def of_check(cls, setting: Setting, check: Check, file_name: str) -> "Choice":
        outcomes = (f"{one.part} {'refused, as ' + one.problem if one.problem else 'passed'}" for one in check.parts)
        return cls(setting, check.passed, f"Self-check: {'; '.join(outcomes)}.", check, file_name)


def choose_backend(
    model: Model,
    device: str,
    trial: Callable[[], Trial],
    backend: str = "auto",
    *,
    training: bool = False,
    float32: bool = False,
    threads: int = 1,
    checked: Path | None = None,
    again: bool = False,
) -> Choice:
    """With `auto`, the fast parts that pass their self-check; with a backend's name, all of its parts, unchecked.

    The check is made once for a model and a kind of device, unless `again`; only then is `trial` called.
    `checked` is a folder from `poremark-check-backend`, which may hold the outcome.
    """
    setting = Setting(model, device, training, float32, threads)
    candidates = _candidates(setting, backend)
    if not candidates:
        return Choice(setting, (), "Plain PyTorch needs no self-check.")
    if backend != "auto":
        return Choice(setting, candidates, f"No self-check, because --backend {backend} was given.")
    if not find_spec("torch"):
        return Choice(setting, candidates[-1:], "No self-check, because PyTorch is not installed.")
    name = check_name(setting, candidates)
    try:
        check = (checked and _take(checked, name)) or _check_once(setting, trial, candidates, name, again)
    except TrialError as error:
        log.warning("Going on with plain PyTorch, because the self-check could not be made: %s.", error)
        return Choice(setting, (), f"The self-check could not be made, as {error}.")
    for refused in (one for one in check.parts if one.problem):
        log.warning("Going on without the fast part '%s', because %s.", refused.part, refused.problem)
    return Choice.of_check(setting, check, name)


def _candidates(setting: Setting, backend: str) -> tuple[str, ...]:
    if backend not in BACKENDS:
        raise InputError(f"--backend {backend}: must be one of {', '.join(BACKENDS)}")
    # Only a card's training kernels can work in float32.
    is_plain = backend == "torch" or (setting.float32 and (not setting.training or setting.device == "cpu"))
    parts = () if is_plain else fast_parts(setting.model.config.architecture, setting.device, setting.training)
    # A CPU can call in integers some models that it trains with plain PyTorch.
    if backend in ("auto", backend_name(setting.device, parts)) or (
        backend == "integer" and setting.training and setting.device == "cpu"
    ):
        return parts
    cause = "--float32 runs plain PyTorch" if is_plain else f"it cannot run this model on {describe(setting.device)}"
    raise InputError(f"--backend {backend}: {cause}; use --backend auto")


def _take(folder: Path, name: str) -> Check | None:
    if check := read_check(folder / name):
        unpack_kernels(folder, name)
    else:
        log.info("%s holds no self-check of this model on this kind of device.", folder)
    return check


def _check_once(
    setting: Setting, trial: Callable[[], Trial], candidates: tuple[str, ...], name: str, again: bool
) -> Check:
    with one_at_a_time(name):
        if again or not (check := read_check(check_cache() / name)):
            log.info("Checking the fast paths beside plain PyTorch, once for this model and device.")
            check = check_parts(setting, trial(), candidates)
            cache_check(check, name)
    return check
