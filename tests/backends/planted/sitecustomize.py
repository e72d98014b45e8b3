"""On PYTHONPATH, this plants faults in the integer kernels of every Python process.

PLANTED pairs parts with their faults, as in `int8=wrong`. A backend has the faults of all the parts that it is given.
"""

import ctypes
import os
import time

from poremark.backends.cpu.backend import IntegerBackend

_FAULTS = dict(pair.split("=") for pair in os.environ["PLANTED"].split())
_open, _start = IntegerBackend.__init__, IntegerBackend.start


def open_with_faults(backend, model, parts):
    _open(backend, model, parts)
    backend.faults = {_FAULTS.get(part) for part in parts}


def start_with_faults(backend, signal):
    if "crashing" in backend.faults:
        ctypes.string_at(0)
    if "raising" in backend.faults:
        raise RuntimeError("an illegal memory access was encountered")
    if "hanging" in backend.faults:
        time.sleep(3600)
    if "slow" in backend.faults:
        for _ in range(20):
            _start(backend, signal)
    decoded = _start(backend, signal)()
    if "wrong" in backend.faults:
        decoded.bases[-1, decoded.bases[-1] == 0] = 1
    if "overconfident" in backend.faults:
        decoded.confidence[:] = 1
    return lambda: decoded


IntegerBackend.__init__, IntegerBackend.start = open_with_faults, start_with_faults
