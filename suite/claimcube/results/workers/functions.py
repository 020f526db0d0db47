"""Find a user's function, and show its failure without our own frames."""

import importlib
import inspect
import linecache
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from claimcube.errors import UsageError, nearest
from claimcube.results.tracing.origins import ENGINE
from claimcube.results.workers.messages import Setting


class Killed(UsageError):
    """A cell's program was ended by a signal."""


def module_of(setting: Setting) -> ModuleType:
    if not setting.notebook:
        return sys.modules.get(setting.module) or importlib.import_module(setting.module)
    if setting.module not in sys.modules:
        path, code = setting.notebook
        module = sys.modules[setting.module] = ModuleType(setting.module)
        module.__file__ = path
        # Tracebacks and `inspect` must show the code, and not the file's JSON.
        linecache.cache[path] = len(code), None, code.splitlines(keepends=True), path
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
    return sys.modules[setting.module]


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    if not callable(function := getattr(module, name, None)):
        known = [key for key, value in vars(module).items() if callable(value)]
        raise UsageError(f"is not a function in {module.__name__}; {nearest(name, known)}")
    return function


def taken_by(
    function: Callable[..., Any], keywords: dict[str, Any], optional: tuple[str, ...]
) -> dict[str, Any]:
    """Without those of the `optional` ones that the function has no parameter for."""
    if not optional:
        return keywords
    parameters = inspect.signature(function).parameters
    if any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        return keywords
    return {k: value for k, value in keywords.items() if k in parameters or k not in optional}


def users_traceback(problem: BaseException) -> str:
    import traceback

    report = traceback.TracebackException.from_exception(problem)
    ours = ENGINE, "<frozen", os.path.dirname(importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
