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
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

_ALIGNMENT = tl.constexpr(16)
_MAX_GRAPHS = 256
# PyTorch hands out each priority's few streams in turn, so this keeps a capture off those that other threads use.
_CAPTURE_PRIORITY = -1


@triton.jit
def tensor_at(table: tl.tensor, index: tl.constexpr, dtype: tl.constexpr) -> tl.tensor:
    return tl.multiple_of(tl.load(table + index).to(tl.pointer_type(dtype)), _ALIGNMENT)


@triton.jit
def let_next_step_start(OVERLAP: tl.constexpr) -> None:
    if OVERLAP:
        gdc_launch_dependents()


@triton.jit
def wait_for_last_step(OVERLAP: tl.constexpr) -> None:
    """Until here, a kernel must touch nothing that an earlier step writes, and write nothing."""
    if OVERLAP:
        gdc_wait()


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
            self._table = torch.empty(len(tensors), dtype=torch.int64, device=self._device)
        self._table.copy_(addresses, non_blocking=True)
        # The first step compiles and loads the kernels, which must not happen during a capture.
        self._launch(self._times[:1])
        if on_card and len(self._times) > 1:
            self._graph = self._graph or self._capture(self._times[1:])
            self._graph.replay()
        else:
            self._launch(self._times[1:])

    def _capture(self, times: range) -> torch.cuda.CUDAGraph:
        # `torch.cuda.graph` would also wait for the card and give back all its cached memory.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream(priority=_CAPTURE_PRIORITY)):
            graph.capture_begin(capture_error_mode="thread_local")
            self._launch(times)
            graph.capture_end()
        return graph

    def _launch(self, times: range) -> None:
        launches = [(kernel[grid], dict(arguments)) for kernel, grid, arguments in self._launches]
        for t in times:
            for launch, arguments in launches:
                launch(self._table, t, **arguments)


_steps = lru_cache(_MAX_GRAPHS)(_Steps)
