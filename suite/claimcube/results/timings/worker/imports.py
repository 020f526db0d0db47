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


def of_tracing(module: str) -> Any:
    """By its path, as a cell's children do, since this Python may import another claimcube."""
    if "_claimcube" not in sys.modules:
        sys.modules["_claimcube"] = type(sys)("_claimcube")
        sys.modules["_claimcube"].__path__ = [str(Path(__file__).parents[2])]
    return importlib.import_module(f"_claimcube.tracing.{module}")


def find_code(search: list[str], variables: dict[str, str]) -> None:
    """As if this Python had started with them."""
    os.environ.update(variables)
    sys.path[:0] = search
    if search and Path(search[0], "sitecustomize.py").exists():
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")


class Bytecode:
    """The project's code, compiled once for all the commits in which it is the same."""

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
        def read(loader: SourceFileLoader, _name: str) -> tuple[bytes, Any]:
            source = loader.get_data(loader.path)
            if type(loader) is not SourceFileLoader:  # which compiles it, and it may be no Python
                return source, None
            return source, self.compiled(source, loader.path)

        is_library = of_tracing("origins").is_library
        of_tracing("own_source").load_from_source(lambda path: not is_library(path), read)
