"""The one way that kernels are compiled."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache misses an edit to a kernel that is called from another file. So it is used only
# in a folder that the caller names. claimcube's workers name one, and key it on all loaded code.
_CACHE = "NUMBA_CACHE_DIR" in os.environ


def kernel(function: Function) -> Function:
    """Compile a loop. Never with fastmath, whose rounding differs between processors."""
    return cast(Function, numba.njit(cache=_CACHE, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Compile a small step into the kernels that call it, so that passing arrays is free."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
