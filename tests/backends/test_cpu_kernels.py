"""The integer kernels against plain PyTorch and exact arithmetic, and their code for processors not at hand."""

import ctypes
import re

import numpy as np
import pytest
import torch
from llvmlite import binding, ir

from poremark.backends.cpu import matmul
from poremark.backends.cpu.processor import Processor, this_processor
from poremark.backends.cpu.tiles import COLUMNS, ROWS, TileWriter
from poremark.backends.parts import open_backend, open_training_backend
from poremark.model.layers import Convolution, FactorisedLstm, Head, Lstm
from small_models import LAYERS, random_model

with_int8 = pytest.mark.skipif(not this_processor().has_int8, reason="needs AVX2")


# No released model has layers like these, but a config may: no stride, and LSTMs that change the width.
UNUSUAL = (
    Convolution(1, 9, 3, 1, "tanh"),
    Lstm(9, 20, False),
    FactorisedLstm(20, 13, True, 5),
    Head(13, 16, True, False, 1.0, 2.0),
)


@pytest.mark.parametrize("name", [*LAYERS, "unusual"])
@pytest.mark.parametrize(("part", "tolerance"), [("int16", 0.005), pytest.param("int8", 0.1, marks=with_int8)])
def test_integer_kernels_equal_plain_pytorch_and_ignore_the_batch(name, part, tolerance):
    model = random_model(name, LAYERS.get(name, UNUSUAL))
    signal = np.random.default_rng(0).normal(size=(7, 1236)).astype(np.float32)
    expected, integers = open_backend(model, "cpu").scores(signal).numpy(), open_backend(model, "cpu", [part])
    found = list(integers.scores(signal))
    assert (found - expected).std() < tolerance * expected.std(axis=1).mean()
    np.testing.assert_array_equal(next(integers.scores(signal[2:3])), found[2])


def worst_cases(size):
    """Rows that reach every limit when multiplied by themselves: flat, spiked, paired, or in half of each word."""
    random, place = np.random.default_rng(size), np.arange(size)
    rows = [np.ones(size), place == 3, place < 2, place % 4 < 2, place % 32 < 5, random.standard_t(2, size)]
    return np.array([*rows, place % 2 - 0.5, place % 64 < 32], np.float32)


def quantised(rows, matrix):
    inputs, units, out = matmul.buffers(len(rows), matrix)
    matmul.quantise(rows.ravel(), 0, rows.shape[1], rows.shape[1], len(rows), matrix.bits, inputs, units)
    return inputs, units, out


@pytest.mark.parametrize("size", [5, 96, 2047])
@pytest.mark.parametrize("bits", [16, pytest.param(8, marks=with_int8)])
def test_no_input_overflows_a_sum(size, bits):
    for rows in (worst_cases(size), -worst_cases(size)):
        weight = np.vstack([rows, -rows])
        matrix = matmul.pack(weight, bits)
        inputs, units, out = quantised(rows, matrix)
        matmul.multiply(inputs, units, matrix, np.zeros_like(out[:1]), out)
        whole = inputs.view(np.uint8) - 128.0 if bits == 8 else inputs.view(np.int16).astype(float)
        np.testing.assert_allclose(whole[:, :size], rows / units[:, None], atol=0.501)
        scale = matrix.scale[: len(weight)]
        exact = whole[:, :size] @ np.rint(weight / scale[:, None]).T
        np.testing.assert_allclose(out[:, : len(weight)] / units[:, None] / scale, exact, rtol=1e-3, atol=200)


def tile_code(writer, processor, kind, cpu):
    module, int64 = ir.Module(), ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [int64] * 10), "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    getattr(writer(builder, processor, function.args), kind)()
    builder.ret_void()
    machine = binding.Target.from_triple("x86_64-unknown-linux-gnu").create_target_machine(cpu, opt=3, jit=True)
    code, passes = binding.parse_assembly(str(module)), binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(code, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return code, machine


@with_int8
@pytest.mark.parametrize(
    ("cpu", "processor", "instruction"),
    [
        ("haswell", Processor(8, True, vnni=False), r"vpmaddubsw.*ymm"),
        ("alderlake", Processor(8, True, vnni=True), r"vpdpbusd.*ymm"),
        ("skylake-avx512", Processor(16, True, vnni=False), r"vpmaddubsw.*zmm"),
        ("cascadelake", Processor(16, True, vnni=True), r"vpdpbusd.*zmm"),
        ("znver4", Processor(16, True, vnni=True), r"vpdpbusd.*zmm"),
    ],
)
def test_the_8_bit_tile_compiles_to_each_processors_own_instruction(cpu, processor, instruction):
    code, machine = tile_code(TileWriter, processor, "int8", cpu)
    assert len(re.findall(instruction, machine.emit_assembly(code))) == ROWS * processor.columns // processor.lanes


class VnniByItsManual(TileWriter):
    def dot_bytes(self, total, left, right):
        """Unsigned bytes of the first operand times signed bytes of the second, added to their word's total."""
        builder = self.builder
        for shift in (self.words([bits] * self.words.count) for bits in (0, 8, 16, 24)):
            top = self.words([24] * self.words.count)
            unsigned, signed = builder.lshr(builder.shl(left, shift), top), builder.ashr(builder.shl(right, shift), top)
            total = builder.add(total, builder.mul(unsigned, signed))
        return total


@with_int8
def test_the_vnni_tile_gives_the_very_numbers_of_this_processor():
    rows, weight = worst_cases(200)[-ROWS:], np.random.default_rng(0).normal(size=(COLUMNS, 200)).astype(np.float32)
    matrix, for_vnni, bias = matmul.pack(weight, 8), matmul._pack_8(weight, True), weight[None, :, 0].copy()
    inputs, units, expected = quantised(rows, matrix)
    matmul.multiply(inputs, units, matrix, bias, expected)

    code = tile_code(VnniByItsManual, this_processor()._replace(vnni=True), "int8", "haswell")
    with binding.create_mcjit_compiler(*code) as engine:
        tile = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 10)(engine.get_function_address("tile"))
        found = np.zeros_like(expected)
        operands = inputs.ctypes.data, inputs.strides[0], for_vnni.panels.ctypes.data, for_vnni.words
        tile(
            *operands,
            units.ctypes.data,
            for_vnni.scale.ctypes.data,
            bias.ctypes.data,
            0,
            found.ctypes.data,
            4 * COLUMNS,
        )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["bottleneck", "factorised"])
def test_integer_lstms_find_the_gradient_of_plain_pytorch(name):
    model = random_model(name)
    batch = torch.randn(5, 360), torch.randint(4, (5, 30), dtype=torch.uint8), torch.tensor([30, 25, 20, 30, 9])
    expected_losses, expected = open_training_backend(model, "cpu", float32=True).gradient(*batch)
    losses, found = open_training_backend(model, "cpu", ["lstm"]).gradient(*batch)
    for one, other in zip([losses, *found], [expected_losses, *expected], strict=True):
        assert (one - other).norm() < (0.03 if name == "factorised" else 0.003) * other.norm()
