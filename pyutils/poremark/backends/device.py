"""Choosing where a network runs."""

import ctypes
import re
from importlib.util import find_spec

from poremark.support.errors import InputError
from poremark.support.hardware import cpu_name


def choose_device(name: str) -> str:
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a CUDA card if PyTorch sees one."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"--device {name}: must be auto, cpu, cuda or cuda:N")
    if name == "cpu" or (name == "auto" and not (_has_cuda_driver() and find_spec("torch"))):
        return "cpu"
    import torch

    cards = torch.cuda.device_count()
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if (torch.device(name).index or 0) >= cards:
        raise InputError(f"--device {name}: PyTorch sees {cards} CUDA cards")
    return name


def _has_cuda_driver() -> bool:
    """Saves the seconds that importing PyTorch takes, on machines where it could find no card."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def describe(device: str) -> str:
    if device == "cpu":
        return cpu_name()
    import torch

    return torch.cuda.get_device_name(device)
