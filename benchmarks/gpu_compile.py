"""Compile the Triton kernels for several generations of card, without a card, and check what they ask of it.

The kernels are reached through their usual callers, on tensors without memory, so each is compiled with the
arguments and the specialisation that a real run gives it.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from poremark.backends.gpu import lstm
from poremark.backends.gpu.cards import Card
from poremark.backends.gpu.decoding import decode
from poremark.backends.gpu.loss import crf_loss
from poremark.model.layers import FactorisedLstm, Lstm, Recurrent
from poremark.training.names import SIZES

# What one thread block may have: a T4; an A10 or an RTX 30 or 40; an H100.
_SHARED_KIB = {75: 64, 86: 99, 90: 227}
_STEPS = 2
_HAC_V6_LAYER = FactorisedLstm(1024, 1024, False, 128)


class AbsentCard:
    """As much of a driver as Triton needs in order to compile."""

    def __init__(self, capability: int) -> None:
        self._capability = capability

    def get_current_device(self) -> int:
        return self._capability

    def get_current_stream(self, _device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self._capability, 32)


def call_lstm(spec: Recurrent, tile: lstm.Tile, training: bool) -> None:
    dtype = torch.bfloat16 if training else torch.float16
    layer, x = lstm.MODULES[type(spec)](spec).to(dtype), torch.empty(64, _STEPS, spec.insize, dtype=dtype)
    with patch.object(lstm, "TILES", (tile,)), torch.set_grad_enabled(training):
        hidden = layer(x)
    if training:
        with patch.object(lstm, "TILES", (tile,)):
            hidden.sum().backward()


def call_crf(state_len: int, bases: int, training_type: torch.dtype) -> None:
    scores = torch.empty(2, _STEPS, 4 ** (state_len + 1), dtype=training_type, requires_grad=True)
    crf_loss(scores, torch.empty(2, bases), torch.empty(2), 2.0).sum().backward()
    decode(scores.detach().half(), 2.0)


def compile_all(capability: int, sizes: list[str], tiles: tuple[lstm.Tile, ...]) -> Iterator[tuple[str, Any]]:
    compiled: dict[str, Any] = {}
    launch = JITFunction.run

    def only_compile(kernel: JITFunction, *arguments: Any, **options: Any) -> None:
        binary = launch(kernel, *arguments, **options | {"warmup": True})
        rows = f", {options['ROWS']} rows" if "ROWS" in options else ""
        rows += ", factorised" if options.get("HARD") else ""
        rows += f", {options['INPUTS']} inputs" if "FIRST" in options else ""
        compiled[f"{binary.name}{' (training)' if options.get('TRAINING') else ''}{rows}"] = binary

    triton.runtime.driver.set_active(AbsentCard(capability))
    has_lstm = Card(divmod(capability, 10), 1).has_fast_products
    for size in sizes:
        width, state_len = SIZES[size][:2]
        with patch.object(JITFunction, "run", only_compile), torch.device("meta"):
            call_crf(state_len, 8192 if size == "sup" else 1000, torch.bfloat16 if has_lstm else torch.float32)
            for tile in tiles if has_lstm else ():
                for spec in [Lstm(width, width, False), *([_HAC_V6_LAYER] if size == "hac" else [])]:
                    call_lstm(spec, tile, training=False)
                    call_lstm(spec, tile, training=True)
        yield from ((f"{size}: {name}", binary) for name, binary in compiled.items())
        compiled.clear()


def registers_and_spill(binary: Any) -> tuple[int, int]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(binary.asm["cubin"])
        file.flush()
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True)
    registers, stack = re.findall(r"REG:(\d+) STACK:(\d+)", usage)[0]
    return int(registers), int(stack)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["fast", "hac", "sup"])
    parser.add_argument("--quick", action="store_true", help="only hac and the largest tile, for sm_86")
    arguments = parser.parse_args()
    sizes, tiles = (["hac"], lstm.TILES[:1]) if arguments.quick else (arguments.sizes, lstm.TILES)
    failures = 0
    for capability in [86] if arguments.quick else _SHARED_KIB:
        for name, binary in compile_all(capability, sizes, tiles):
            shared, (registers, spilled) = binary.metadata.shared / 1024, registers_and_spill(binary)
            fits = shared <= _SHARED_KIB[capability]
            failures += not fits
            products = re.search(r"wgmma|mma\.sync", binary.asm["ptx"])
            print(
                f"{'ok  ' if fits else 'FAIL'} sm_{capability} {name}: {shared:.1f} KiB shared, {registers} registers, "
                f"{spilled} bytes spilled{f', {products[0]}' if products else ''}",
                flush=True,
            )
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
