"""What a result was computed on, and making good use of it."""

import ctypes
import platform
import re
from pathlib import Path


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1].strip() if model else platform.machine()


def keep_freed_memory(keep: bool) -> None:
    """Stop glibc from returning each large array to the system; taking the pages back costs a third of training.

    Only for work that keeps nothing between steps: small lasting results among the large arrays fragment the heap.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold, arena_max = -1, -2, -3, -8
        largest_kept = 1 << 30 if keep else 1 << 18
        for option, value in (
            (trim_threshold, 1 << 30),
            (top_pad, 1 << 26),
            (mmap_threshold, largest_kept),
            (arena_max, 1),
        ):
            ctypes.CDLL(None).mallopt(option, value)
