"""Launching kernels once for each time step, as one CUDA graph.

A graph fixes its kernels' arguments. So the kernels find their tensors through a table of addresses, and one graph
serves every layer and batch of a shape without holding any of their memory.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

_ALIGNMENT = tl.constexpr(16)
_MAX_GRAPHS = 64


@triton.jit
def tensor_at(table: tl.tensor, index: tl.constexpr, dtype: tl.constexpr) -> tl.tensor:
    return tl.multiple_of(tl.load(table + index).to(tl.pointer_type(dtype)), _ALIGNMENT)


def addressable(tensor: Tensor) -> Tensor:
    """The tensor, or a copy of it, laid out as `tensor_at` promises the compiler."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % _ALIGNMENT.value else tensor


class Launch(NamedTuple):
    """`kernel[grid](table, t, **dict(arguments))`, in a form that can be a key."""

    kernel: Any
    grid: tuple[int, ...]
    arguments: tuple[tuple[str, Any], ...]


def run_steps(launches: Sequence[Launch], times: range, tensors: Sequence[Tensor]) -> None:
    """Make the launches in turn, for each of `times` in order."""
    with torch.cuda.device_of(tensors[0]):
        _steps(tuple(launches), times, tensors[0].device).run(tensors)


class _Steps:
    def __init__(self, launches: tuple[Launch, ...], times: range, device: torch.device) -> None:
        self._launches, self._times, self._device = launches, times, device
        self._table: Tensor | None = None
        self._graph: torch.cuda.CUDAGraph | None = None

    def run(self, tensors: Sequence[Tensor]) -> None:
        on_card = self._device.type == "cuda"
        addresses = torch.tensor([tensor.data_ptr() for tensor in tensors], pin_memory=on_card)
        if self._table is None:
            with torch.inference_mode(False):
                self._table = torch.empty(len(tensors), dtype=torch.int64, device=self._device)
        self._table.copy_(addresses, non_blocking=True)
        if self._graph:
            self._graph.replay()
            return
        # This run also compiles and loads the kernel, which must not happen during a capture.
        self._launch_all()
        if on_card:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                self._launch_all()
            self._graph = graph

    def _launch_all(self) -> None:
        for t in self._times:
            for kernel, grid, arguments in self._launches:
                kernel[grid](self._table, t, **dict(arguments))


_steps = lru_cache(_MAX_GRAPHS)(_Steps)
