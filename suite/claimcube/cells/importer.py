"""Import exactly the source that a cell's key was made from.

Python's own import would trust a stale .pyc, and would see an edit made after the key.
"""

import hashlib
import importlib
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from claimcube.errors import UsageError, nearest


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


@cache
def _library_folders() -> tuple[Path, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return tuple(Path(folder) for folder in folders)


def is_installed(location: str) -> bool:
    path = Path(location)
    packaged = "site-packages" in path.parts or "dist-packages" in path.parts
    return packaged or any(map(path.is_relative_to, _library_folders()))


def file_digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _KeyedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._source, self.path, "exec", dont_inherit=True)


class Importer:
    def __init__(self, code: Code) -> None:
        self.code = code
        self._modules_seen = set(sys.modules)
        self._strays: dict[str, str] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        module = self.code.modules.get(name)
        if module is None:
            return self._stray_spec(name, path)
        if module.path is None:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = module.folders
            return spec
        loader = _KeyedLoader(name, module.path, module.source)
        return spec_from_file_location(
            name,
            module.path,
            loader=loader if module.path.endswith(".py") else None,
            submodule_search_locations=module.folders,
        )

    def _stray_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """A module that is reached by a computed name, or through a changed sys.path."""
        if name in sys.builtin_module_names or (path and all(map(is_installed, path))):
            return None
        spec = PathFinder.find_spec(name, path)
        if not (
            spec and spec.origin and spec.origin.endswith(".py") and _is_own(name, spec.origin)
        ):
            return None
        source = Path(spec.origin).read_bytes()
        self._strays[spec.origin] = hashlib.sha256(source).hexdigest()
        spec.loader = _KeyedLoader(name, spec.origin, source)
        return spec

    def strays(self) -> dict[str, str]:
        """Digests of the first-party files that were loaded although the key does not hold them."""
        if len(sys.modules) != len(self._modules_seen):
            for name in sys.modules.keys() - self._modules_seen - self.code.modules.keys():
                path = getattr(sys.modules[name], "__dict__", {}).get("__file__")
                if isinstance(path, str) and _is_own(name, path) and Path(path).is_file():
                    self._strays.setdefault(path, file_digest(path))
            self._modules_seen = set(sys.modules)
        return dict(self._strays)

    def function(self, reference: str) -> Callable[..., Any]:
        name, _, attribute = reference.partition(":")
        module = importlib.import_module(name)
        if not callable(function := getattr(module, attribute, None)):
            known = [key for key, value in vars(module).items() if callable(value)]
            raise UsageError(f"is not a function in {name}; {nearest(attribute, known)}")
        return function


def _is_own(name: str, path: str) -> bool:
    return name.partition(".")[0] != "claimcube" and not is_installed(path)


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
    try:
        yield importer
    finally:
        sys.meta_path.remove(importer)
        sys.path[:] = path
        evict()
        sys.modules.update(before)


def users_traceback(problem: BaseException) -> str:
    """The traceback without our frames and the import machinery's."""
    import traceback

    report = traceback.TracebackException.from_exception(problem)
    ours = str(Path(__file__).parents[1]), "<frozen", str(Path(importlib.__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
