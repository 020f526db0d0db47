"""Where a worker finds code."""

from __future__ import annotations

import _imp
import contextlib
import hashlib
import importlib
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any

_LIBRARIES = str(Path(os.__file__).parent), "site-packages", "dist-packages"


def find_code(search: list[str], variables: dict[str, str]) -> None:
    """As if this Python had started with them."""
    os.environ.update(variables)
    sys.path[:0] = search
    if search and Path(search[0], "sitecustomize.py").exists():
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")


class Bytecode:
    """The project's code, compiled once for all the commits in which it is the same.

    A .pyc beside the source may be stale by a second, and is a change to the user's tree.
    """

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)

    def compiled(self, source: bytes, path: str) -> Any:
        key = hashlib.sha256(MAGIC_NUMBER + bytes([sys.flags.optimize]) + source).hexdigest()
        kept = self._folder / key[:32]
        try:
            code = marshal.loads(kept.read_bytes())
        except (OSError, EOFError, ValueError):
            dumped = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
            with contextlib.suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                draft = kept.with_suffix(f".{os.getpid()}")
                draft.write_bytes(dumped)
                draft.replace(kept)
            code = marshal.loads(dumped)  # so that both sides come by their code alike
        vars(_imp)["_fix_co_filename"](code, path)
        return code

    def use(self) -> None:
        get_code = SourceFileLoader.get_code

        def own_code(loader: SourceFileLoader, name: str) -> Any:
            if any(place in loader.path for place in _LIBRARIES):
                return get_code(loader, name)
            source = loader.get_data(loader.path)
            if type(loader) is SourceFileLoader:
                return self.compiled(source, loader.path)
            return loader.source_to_code(source, loader.path)  # a subclass may rewrite it

        SourceFileLoader.get_code = own_code  # type: ignore[method-assign, assignment]
