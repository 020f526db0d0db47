"""The one way that kernels are compiled."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache misses an edit to a kernel that is called from another file. So it is used only
# in a folder that the caller names. claimcube's workers name one, and key it on all loaded code.
_CACHE = "NUMBA_CACHE_DIR" in os.environ
# Never fastmath, whose rounding differs between processors. Without numba's runtime (`_nrt`) a
# kernel cannot make an array, and in return counts no references, which is slow to compile and run.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. The caller provides every array."""
    return cast(Function, numba.njit(cache=_CACHE, nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a step into the kernels that call it. Python, which cannot, gets it uncompiled."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))
