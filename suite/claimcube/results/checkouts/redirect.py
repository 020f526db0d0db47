"""Make Python take a checkout's code where it would take the working tree's."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

from ..tracing.origins import is_library
from ..tracing.reporter import LOG, WITHOUT_KERNEL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOME, CHECKOUT = "CLAIMCUBE_HOME", "CLAIMCUBE_CHECKOUT"


def moved(path: str, home: str, checkout: str) -> str:
    """Where a path of the project at `home` is in a checkout of another commit."""
    real = os.path.realpath(path) + "/"
    if not os.path.isabs(path) or is_library(real) or not real.startswith(home + "/"):
        return path
    return checkout + real[len(home) : -1]


def editable_spec(name: str) -> Any:
    """An editable install may add a finder, where others add a folder to the path."""
    finders = (finder for finder in sys.meta_path if "editable" in str(finder.__module__))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


class Redirected:
    """Finds in the checkout what such a finder would find in the project."""

    def __init__(self, home: str, checkout: str) -> None:
        self._places = home, checkout

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = editable_spec(name) if path is None else None
        if not (spec and spec.origin) or getattr(PathFinder.find_spec(name), "origin", None):
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved(spec.origin, *self._places))


def in_child() -> None:
    home, checkout = os.environ[HOME], os.environ[CHECKOUT]
    sys.path[:] = [moved(entry, home, checkout) for entry in sys.path]
    sys.meta_path.insert(0, Redirected(home, checkout))
    kernel_guards = LOG in os.environ and WITHOUT_KERNEL not in os.environ
    if not kernel_guards:
        from .write_guard import guard

        guard(home, checkout)
