"""Find a user's function, and show its failure without our own frames."""

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from claimcube.errors import UsageError, nearest
from claimcube.results.tracing.origins import ENGINE


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    if not callable(function := getattr(module, name, None)):
        known = [key for key, value in vars(module).items() if callable(value)]
        raise UsageError(f"is not a function in {module.__name__}; {nearest(name, known)}")
    return function


def users_traceback(problem: BaseException) -> str:
    import traceback

    report = traceback.TracebackException.from_exception(problem)
    ours = ENGINE, "<frozen", os.path.dirname(importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
