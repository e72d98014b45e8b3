"""The settings that all numba kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
# Reordering sums lets loops vectorise. Infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(*, inline: str) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, *, inline: str = "never") -> Any:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    # A call between kernels would reach whichever copy was loaded first, and copies can round differently.
    settings = {"fastmath": _FAST_MATH, "error_model": "numpy", "inline": inline, "forceinline": True}
    compile_it = numba.njit(cache=True, nogil=True, **settings)
    return compile_it(function) if function else compile_it
