"""Triton kernels for CUDA cards. They are off unless asked for, and this module itself does not import Triton."""

import logging
import os
from importlib.util import find_spec

from poremark.model.config import Architecture

log = logging.getLogger(__name__)

SWITCH = "POREMARK_GPU_KERNELS"
_OLDEST_CARD = (7, 5)
# One thread block holds all of a step's scores in its registers.
_MAX_STATE_LEN = 5


def use_kernels(architecture: Architecture, device: str) -> bool:
    if os.environ.get(SWITCH) != "1" or device == "cpu":
        return False
    import torch

    needs = {
        "Triton": find_spec("triton") is not None,
        "a card of compute capability 7.5 or more": torch.cuda.get_device_capability(device) >= _OLDEST_CARD,
        f"a state_len of at most {_MAX_STATE_LEN}": architecture.head.state_len <= _MAX_STATE_LEN,
    }
    if missing := [need for need, met in needs.items() if not met]:
        log.warning("%s=1 needs %s; going on with plain PyTorch.", SWITCH, " and ".join(missing))
    return not missing
