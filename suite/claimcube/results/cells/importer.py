"""Import exactly the source that a cell's key was made from.

Python's own import would trust a stale .pyc, and would see an edit made after the key.
"""

import hashlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from claimcube.errors import UsageError, nearest
from claimcube.files import is_installed

ENGINE = f"{Path(__file__).parents[2]}{os.sep}"


@dataclass(frozen=True)
class Module:
    path: str | None  # None for a folder without an __init__.py
    folders: list[str] | None  # where a package keeps its modules
    source: bytes
    digest: str


@dataclass(frozen=True, eq=False)
class Code:
    """The first-party modules that a function can reach, and the libraries that they import."""

    modules: Mapping[str, Module]
    libraries: Mapping[str, str]
    search: list[str]

    def home(self, function: str) -> str | None:
        module = self.modules.get(function.partition(":")[0])
        return module.path if module else None

    @cached_property
    def manifest(self) -> dict[str, str]:
        """It names no path, so a checkout can move."""
        return {f"module {name}": module.digest for name, module in self.modules.items()} | {
            f"library {name}": version for name, version in self.libraries.items()
        }

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.manifest.items())).encode()).hexdigest()


class Importer:
    def __init__(self, code: Code) -> None:
        self.code = code
        self._sources = {module.path: module.source for module in code.modules.values()}

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        """Python's own search comes first. This is ahead only of an editable install's finder."""
        module = self.code.modules.get(name)
        if not (module and module.path) or getattr(
            PathFinder.find_spec(name, path), "origin", None
        ):
            return None
        return spec_from_file_location(name, module.path, submodule_search_locations=module.folders)

    def compiled(self, path: str) -> CodeType | None:
        """A first-party file, as it was keyed if it was; None for a library's."""
        if path not in self._sources and (is_installed(path) or path.startswith(ENGINE)):
            return None
        source = self._sources[path] if path in self._sources else Path(path).read_bytes()
        return compile(source, path, "exec", dont_inherit=True)

    def function(self, reference: str) -> Callable[..., Any]:
        name, _, attribute = reference.partition(":")
        module = importlib.import_module(name)
        if not callable(function := getattr(module, attribute, None)):
            known = [key for key, value in vars(module).items() if callable(value)]
            raise UsageError(f"is not a function in {name}; {nearest(attribute, known)}")
        return function


@contextmanager
def importing(code: Code) -> Iterator[Importer]:
    """Imports see `code`. Afterwards the process has the modules and the path that it had."""
    packages = {name.partition(".")[0] for name in code.modules}

    def evict() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in packages]
        return {name: sys.modules.pop(name) for name in names}

    before, path = evict(), sys.path[:]
    importer = Importer(code)
    sys.path[:] = code.search
    sys.meta_path.insert(0, importer)
    # On the loader itself, so that it covers a module that is loaded by its path too.
    loader: Any = SourceFileLoader
    get_code = loader.get_code
    loader.get_code = lambda self, name: importer.compiled(self.path) or get_code(self, name)
    try:
        yield importer
    finally:
        loader.get_code = get_code
        sys.meta_path.remove(importer)
        sys.path[:] = path
        evict()
        sys.modules.update(before)


def users_traceback(problem: BaseException) -> str:
    """The traceback without our frames and the import machinery's."""
    import traceback

    report = traceback.TracebackException.from_exception(problem)
    ours = ENGINE, "<frozen", str(Path(importlib.__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
