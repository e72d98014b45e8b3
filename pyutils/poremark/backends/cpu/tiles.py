"""The innermost loop of a matrix product, written in LLVM's vector operations for the processor at hand.

Operands are 32-bit words, each of one float32, two 16-bit or four 8-bit values. A *line* of the right operand has
one word for each of `COLUMNS` outputs. A tile multiplies `ROWS` rows by a run of lines, with its sums in registers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from poremark.backends.cpu.processor import Processor, this_processor

ROWS = 4
COLUMNS = this_processor().columns
# Without VNNI, 8-bit products are summed in 16 bits for this many lines at a time.
BLOCK_LINES = 8

_INT8, _INT16, _INT32, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


class _Arguments(NamedTuple):
    """`out[r, c] = base[r, c] + units[r] * scale[c] * sum of left[r] * right[:, c]`, by addresses and row strides."""

    left: Any
    left_stride: Any
    right: Any
    lines: Any
    units: Any
    scale: Any
    base: Any
    base_stride: Any
    out: Any
    out_stride: Any


class TileWriter:
    """Writes the code of one tile. Addresses and strides are in bytes, and vectors are held as words."""

    def __init__(self, builder: ir.IRBuilder, processor: Processor, arguments: list[Any]) -> None:
        self.builder, self._processor, self._given = builder, processor, _Arguments(*arguments)
        self._vectors, self._line_bytes = range(processor.columns // processor.lanes), 4 * processor.columns
        self.words, self._floats = (ir.VectorType(kind, processor.lanes) for kind in (_INT32, _FLOAT))
        self._halves, self._bytes = (
            ir.VectorType(_INT16, 2 * processor.lanes),
            ir.VectorType(_INT8, 4 * processor.lanes),
        )

    def float32(self) -> None:
        def add_products(total: Any, left: Any, right: Any) -> Any:
            total, left, right = (self.builder.bitcast(value, self._floats) for value in (total, left, right))
            return self.builder.bitcast(self._multiply_add(left, right, total), self.words)

        self._finish(self._sum_lines(add_products), lambda total: self.builder.bitcast(total, self._floats))

    def int16(self) -> None:
        totals = self._sum_lines(lambda total, left, right: self.builder.add(total, self._dot_halves(left, right)))
        self._finish(totals, self._to_float)

    def int8(self) -> None:
        """Left values are unsigned, being 128 too high. A line before each run of lines takes that off again."""
        totals = self._sum_lines(self.dot_bytes, has_start=True) if self._processor.vnni else self._sum_blocks()
        self._finish(totals, self._to_float)

    def dot_bytes(self, total: Any, left: Any, right: Any) -> Any:
        """VNNI adds the four products of each word to its total in one instruction."""
        return self._call(f"llvm.x86.avx512.vpdpbusd.{32 * self._processor.lanes}", self.words, total, left, right)

    def _sum_lines(self, add_products: Callable[[Any, Any, Any], Any], has_start: bool = False) -> list[list[Any]]:
        builder, given = self.builder, self._given
        first = self._line(given.right, 0) if has_start else [self.words(None) for _ in self._vectors]
        totals = [[cgutils.alloca_once_value(builder, value) for value in first] for _ in range(ROWS)]
        with cgutils.for_range(builder, given.lines) as loop:
            weights = self._line(self._past(given.right, loop.index, self._line_bytes), has_start)
            for row, row_totals in enumerate(totals):
                left = self._left_word(row, self._past(given.left, loop.index, 4))
                for right, total in zip(weights, row_totals, strict=True):
                    builder.store(add_products(builder.load(total), left, right), total)
        return totals

    def _sum_blocks(self) -> list[list[Any]]:
        """AVX2 gains from 8 bits only while sums stay in 16. They may wrap on the way, but a block's total fits."""
        builder, given, lanes = self.builder, self._given, self._processor.lanes
        pairs = "llvm.x86.avx2.pmadd.ub.sw" if lanes == 8 else "llvm.x86.avx512.pmaddubs.w.512"
        totals = [[cgutils.alloca_once_value(builder, self.words(None)) for _ in self._vectors] for _ in range(ROWS)]
        with cgutils.for_range(builder, builder.udiv(given.lines, given.lines.type(BLOCK_LINES))) as block:
            right = self._past(given.right, block.index, (BLOCK_LINES + 1) * self._line_bytes)
            left = self._past(given.left, block.index, 4 * BLOCK_LINES)
            start = [builder.bitcast(words, self._halves) for words in self._line(right, 0)]
            sums = [[cgutils.alloca_once_value(builder, value) for value in start] for _ in range(ROWS)]
            with cgutils.for_range(builder, given.lines.type(BLOCK_LINES)) as loop:
                line = self._line(self._past(right, loop.index, self._line_bytes), 1)
                for row, row_sums in enumerate(sums):
                    values = builder.bitcast(self._left_word(row, self._past(left, loop.index, 4)), self._bytes)
                    for weights, total in zip(line, row_sums, strict=True):
                        products = self._call(pairs, self._halves, values, builder.bitcast(weights, self._bytes))
                        builder.store(builder.add(builder.load(total), products), total)
                body = builder.block
            self._keep_rolled(body)
            for row_totals, row_sums in zip(totals, sums, strict=True):
                for total, narrow in zip(row_totals, row_sums, strict=True):
                    widened = self._dot_halves(builder.load(narrow), self._halves([1] * 2 * lanes))
                    builder.store(builder.add(builder.load(total), widened), total)
        return totals

    def _keep_rolled(self, loop_body: ir.Block) -> None:
        """Unrolled, the sums would be reordered until they no longer fit the registers."""
        module = self.builder.module
        hint = module.add_metadata(["llvm.loop.unroll.disable"])
        loop = module.add_metadata([str(len(module.metadata)), hint])
        # A loop's first property must be itself.
        loop.operands = loop, hint
        loop_body.terminator.set_metadata("llvm.loop", loop)

    def _finish(self, totals: list[list[Any]], to_float: Callable[[Any], Any]) -> None:
        builder, given = self.builder, self._given
        scales = [builder.bitcast(words, self._floats) for words in self._line(given.scale, 0)]
        for row, row_totals in enumerate(totals):
            unit = builder.bitcast(self._spread(self._past(given.units, row, 4)), self._floats)
            bases, out = self._line(self._past(given.base, given.base_stride, row), 0), given.out
            for vector, total, scale, base in zip(self._vectors, row_totals, scales, bases, strict=True):
                scaled = builder.fmul(to_float(builder.load(total)), scale)
                result = self._multiply_add(scaled, unit, builder.bitcast(base, self._floats))
                place = self._past(self._past(out, given.out_stride, row), vector, 4 * self._processor.lanes)
                builder.store(result, builder.inttoptr(place, self._floats.as_pointer()), align=4)

    def _dot_halves(self, left: Any, right: Any) -> Any:
        """In portable operations, which LLVM turns into `vpmaddwd` or `vpdpwssd` on x86."""
        builder, count = self.builder, self._halves.count
        wide = (builder.sext(builder.bitcast(one, self._halves), ir.VectorType(_INT32, count)) for one in (left, right))
        products = builder.mul(*wide)
        even, odd = (builder.shuffle_vector(products, products, self.words(list(range(i, count, 2)))) for i in (0, 1))
        return builder.add(even, odd)

    def _multiply_add(self, left: Any, right: Any, total: Any) -> Any:
        return self._call(f"llvm.fmuladd.v{self._processor.lanes}f32", self._floats, left, right, total)

    def _to_float(self, total: Any) -> Any:
        return self.builder.sitofp(total, self._floats)

    def _call(self, name: str, result: Any, *operands: Any) -> Any:
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), operands)

    def _past(self, address: Any, count: Any, size: int) -> Any:
        count = address.type(count) if isinstance(count, int) else count
        return self.builder.add(address, self.builder.mul(count, address.type(size)))

    def _line(self, address: Any, skipped: int) -> list[Any]:
        first = self.builder.inttoptr(self._past(address, int(skipped), self._line_bytes), self.words.as_pointer())
        return [self.builder.load(self.builder.gep(first, [_INT32(vector)]), align=4) for vector in self._vectors]

    def _left_word(self, row: int, address: Any) -> Any:
        return self._spread(self._past(address, self._given.left_stride, row))

    def _spread(self, address: Any) -> Any:
        word = self.builder.load(self.builder.inttoptr(address, _INT32.as_pointer()), align=4)
        alone = self.builder.insert_element(self.words(None), word, _INT32(0))
        return self.builder.shuffle_vector(alone, alone, self.words(None))


def _tile(write: Callable[[TileWriter], None]) -> Any:
    """A function for numba kernels that takes the ten `_Arguments` as integers."""

    @intrinsic
    def multiply_tile(_typing: Any, *_arguments: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            write(TileWriter(builder, this_processor(), cgutils.unpack_tuple(builder, arguments[0])))

        return types.void(types.StarArgTuple([types.intp] * len(_Arguments._fields))), generate

    return multiply_tile


@intrinsic
def sum_of_squares(_typing: Any, _address: Any) -> Any:
    """Of the floats at an address that become one block of 8-bit inputs. numba would not vectorise so short a loop."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(_FLOAT, 4 * BLOCK_LINES)
        values = builder.load(builder.inttoptr(arguments[0], block.as_pointer()), align=4)
        name, signature = f"llvm.vector.reduce.fadd.v{block.count}f32", ir.FunctionType(_FLOAT, [_FLOAT, block])
        add_up, squares = cgutils.get_or_insert_function(builder.module, signature, name), builder.fmul(values, values)
        return builder.call(add_up, [_FLOAT(-0.0), squares], fastmath=("reassoc",))

    return types.float32(types.intp), generate


float32_tile, int16_tile = _tile(TileWriter.float32), _tile(TileWriter.int16)
# Other processors are never offered 8 bits, but the kernels that choose between the two must still compile.
int8_tile = _tile(TileWriter.int8) if this_processor().has_int8 else int16_tile
