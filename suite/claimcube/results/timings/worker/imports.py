"""Where a worker finds code."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any


def find_code(root: str, search: list[str], variables: dict[str, str]) -> None:
    """As if this Python had started with them."""
    from asv_runner._aux import update_sys_path

    os.environ.update(variables)
    sys.path[:0] = search
    if search and Path(search[0], "sitecustomize.py").exists():
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
    update_sys_path(root)


def keep_bytecode_in(folder: str) -> list[str]:
    """A .pyc beside the source may be stale by a second, and is a change to the user's tree.

    Gives a list that grows by each source file that is no library's.
    """
    get_code, sources = SourceFileLoader.get_code, list[str]()
    libraries = str(Path(os.__file__).parent), "site-packages", "dist-packages"

    def fresh_code(loader: SourceFileLoader, name: str) -> Any:
        installed = any(place in loader.path for place in libraries)
        sys.pycache_prefix = None if installed else folder
        sources.extend([] if installed else [loader.path])
        return get_code(loader, name)

    SourceFileLoader.get_code = fresh_code  # type: ignore[method-assign, assignment]
    os.environ["PYTHONPYCACHEPREFIX"] = folder  # for the processes that a benchmark starts
    return sources
