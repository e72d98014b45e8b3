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

from poremark.backends.gpu import byte_lstm, dense, lstm, transformer
from poremark.backends.gpu.cards import Card
from poremark.backends.gpu.decoding import decode
from poremark.backends.gpu.loss import crf_loss
from poremark.backends.torch_layers import Modules
from poremark.model.layers import Convolution, FactorisedLstm, Head, Layer, Lstm, Recurrent, Transformer
from poremark.training.names import SIZES

# What one thread block may have: a T4; an A10 or an RTX 30 or 40; an H100.
_SHARED_KIB = {75: 64, 86: 99, 90: 227}
_STEPS = 2
_HAC_V6_LAYER = FactorisedLstm(1024, 1024, False, 128)
_SUP_V5_LAYER = Transformer(512, 512, 8, 2048, 2.45, (127, 128))
# Each of these batches takes another tile.
_BATCHES = (4096, 1024, 512, 256, 16)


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


def call_layer(modules: Modules, spec: Layer, batch: int = 64) -> None:
    with torch.no_grad():
        modules[type(spec)](spec).half()(torch.empty(batch, _STEPS, spec.insize, dtype=torch.float16))


def call_lstm(spec: Recurrent, batch: int) -> None:
    call_layer(lstm.MODULES, spec, batch)
    layer = lstm.MODULES[type(spec)](spec).bfloat16()
    layer(torch.empty(batch, _STEPS, spec.insize, dtype=torch.bfloat16)).sum().backward()
    if isinstance(spec, Lstm):
        in_bytes = byte_lstm.ByteLstm(spec, layer.get_submodule("rnn"), gives_bytes=False)
        in_bytes(torch.empty(batch, _STEPS, spec.insize, dtype=torch.float16))


def call_products(size: str, batches: tuple[int, ...]) -> None:
    width, state_len = SIZES[size][:2]
    for spec in [Lstm(width, width, False), *([_HAC_V6_LAYER] if size == "hac" else [])]:
        for batch in batches:
            call_lstm(spec, batch)
    call_layer(dense.MODULES, Convolution(1, 16, 5, 1, "swish"))
    call_layer(dense.MODULES, Convolution(16, width, 19, 6, "tanh"))
    call_layer(dense.MODULES, Head(width, 4 ** (state_len + 1), False, False, 1.0, 2.0, (-5.0, 5.0)))
    call_layer(transformer.MODULES, _SUP_V5_LAYER)


def call_crf(state_len: int, bases: int, training_type: torch.dtype) -> None:
    scores = torch.empty(2, _STEPS, 4 ** (state_len + 1), dtype=training_type, requires_grad=True)
    crf_loss(scores, torch.empty(2, bases), torch.empty(2), 2.0).sum().backward()
    decode(scores.detach().half(), 2.0)


def compile_all(capability: int, sizes: list[str], batches: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    compiled: dict[str, tuple[str, Any]] = {}
    launch, card = JITFunction.run, Card(divmod(capability, 10), 132)

    def only_compile(kernel: JITFunction, *arguments: Any, **options: Any) -> None:
        binary = launch(kernel, *arguments, **options | {"warmup": True})
        tile = [f"{options['ROWS']} by {options['UNITS']}"] if "ROWS" in options else []
        kinds = [name.lower() for name in ("TRAINING", "HARD") if options.get(name)]
        compiled[binary.hash] = ", ".join([binary.name, *kinds, *tile]), binary

    triton.runtime.driver.set_active(AbsentCard(capability))
    for size in sizes:
        with (
            patch.object(JITFunction, "run", only_compile),
            patch.object(lstm, "card_of", lambda _: card),
            patch.object(torch, "is_autocast_enabled", lambda _: False),
            torch.device("meta"),
        ):
            training_type = torch.bfloat16 if card.has_fast_products else torch.float32
            call_crf(SIZES[size].state_len, 8192 if size == "sup" else 1000, training_type)
            if card.has_fast_products:
                call_products(size, batches)
        yield from ((f"{size}: {name}", binary) for name, binary in compiled.values())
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
    parser.add_argument("--quick", action="store_true", help="only hac and the largest tiles, for sm_86")
    arguments = parser.parse_args()
    sizes, batches = (["hac"], _BATCHES[:1]) if arguments.quick else (arguments.sizes, _BATCHES)
    failures = 0
    for capability in [86] if arguments.quick else _SHARED_KIB:
        for name, binary in compile_all(capability, sizes, batches):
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
