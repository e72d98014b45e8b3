"""What the kernels need to know of a processor."""

from functools import cache
from typing import NamedTuple

from llvmlite import binding


class Processor(NamedTuple):
    lanes: int
    """32-bit words in a vector."""
    has_int8: bool
    vnni: bool
    bfloat16: bool = False

    @property
    def columns(self) -> int:
        """Outputs in a tile, whose sums then fill half of the vector registers."""
        return 64 if self.lanes == 16 else 16


@cache
def this_processor() -> Processor:
    has = binding.get_host_cpu_features().get
    wide = has("avx512bw")
    return Processor(
        16 if wide else 8, bool(has("avx2")), bool(has("avx512vnni" if wide else "avxvnni")), has("avx512bf16")
    )
