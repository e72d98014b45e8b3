"""Choosing where a network runs."""

import ctypes
import logging
import os
import re
import warnings
from importlib.util import find_spec

from poremark.support.errors import InputError
from poremark.support.hardware import cpu_name

log = logging.getLogger(__name__)

_BUILDS = re.compile(r"(sm|compute)_(\d+)")
_NO_CARD = "no CUDA card is visible"
_OLDER_BUILD = "install PyTorch for CUDA 12.6, or build the CUDA image with TORCH_BACKEND=cu126"


def choose_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a card only if PyTorch can use it; a named card must work."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"--device {name}: must be auto, cpu, cuda or cuda:N")
    # Without a driver there is no need to spend seconds on importing PyTorch.
    if name == "cpu" or (name == "auto" and not (driver_cuda_version() and find_spec("torch"))):
        return "cpu"
    device = "cuda" if name == "auto" else name
    if not (problem := _card_problem(device)):
        return device
    if name != "auto":
        raise InputError(f"--device {name}: {problem}")
    if not problem.startswith(_NO_CARD):
        log.warning("Running on the CPU, because the GPU cannot be used: %s.", problem)
    return "cpu"


def describe(device: str) -> str:
    if device == "cpu":
        return cpu_name()
    import torch

    return torch.cuda.get_device_name(device)


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the NVIDIA driver supports, if there is a driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value // 1000, version.value % 1000 // 10


def _card_problem(device: str) -> str | None:
    """This opens no CUDA context, so a card that admits one process at a time stays free for the self-check."""
    import torch

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return _why_unavailable(torch.version.cuda, [str(complaint.message) for complaint in complaints])
        if (torch.device(device).index or 0) >= torch.cuda.device_count():
            return f"PyTorch sees {torch.cuda.device_count()} CUDA cards, numbered from 0"
        try:
            capability = torch.cuda.get_device_capability(device)
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            return f"CUDA could not start ({_first_line(str(error))})"
    built = [(kind, divmod(int(number), 10)) for kind, number in _BUILDS.findall(" ".join(torch.cuda.get_arch_list()))]
    # Machine code runs on later cards of its generation, and intermediate code on every later card.
    if not built or any(age <= capability and (kind == "compute" or age[0] == capability[0]) for kind, age in built):
        return None
    advice = _OLDER_BUILD if capability < min(age for _, age in built) else "install a newer PyTorch"
    card = f"{describe(device)} (compute capability {capability[0]}.{capability[1]})"
    return f"PyTorch {torch.__version__} has no code for the {card}; {advice}"


def _why_unavailable(built_for: str | None, complaints: list[str]) -> str:
    driver = driver_cuda_version()
    if not built_for:
        return "this PyTorch is built without CUDA; install a CUDA build of it, or use the CUDA image"
    if not driver:
        return "no NVIDIA driver was found; a container must be started with access to the GPU"
    if driver[0] < int(built_for.partition(".")[0]):
        return (
            f"the NVIDIA driver supports CUDA up to {driver[0]}.{driver[1]}, but this PyTorch is built for CUDA "
            f"{built_for}; update the driver, {_OLDER_BUILD}"
        )
    if complaints:
        return f"CUDA could not start ({_first_line(complaints[0])})"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES")
    return _NO_CARD if hidden is None else f"{_NO_CARD} (CUDA_VISIBLE_DEVICES is '{hidden}')"


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]
