"""Find all the code that a function can reach through imports, without importing any of it."""

import ast
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import is_installed
from claimcube.git import Checkout
from claimcube.results.cells.importer import Code, Module

Import = tuple[str, int]  # a dotted name, and the number of dots before it


class CodeFinder:
    """Reads each file once, so that one run sees one state of the code."""

    def __init__(self, roots: Sequence[Path], checkout: Checkout | None = None) -> None:
        importlib.invalidate_caches()
        self._checkout = checkout
        search = [*map(str, roots), *(str(Path(entry).absolute()) for entry in sys.path)]
        self._search = [checkout.moved(entry) for entry in search] if checkout else search
        self._specs: dict[str, ModuleSpec | None] = {}
        self._scans: dict[str, tuple[Module, list[str]]] = {}
        self._codes: dict[str, Code] = {}

    def code(self, function: str) -> Code:
        start = function.partition(":")[0]
        if start not in self._codes:
            if self._spec(start) is None:
                raise UsageError(
                    f"there is no module {start!r} beside the claim file, in the folder above it "
                    "or installed"
                )
            self._codes[start] = self._follow(start)
        return self._codes[start]

    def _follow(self, start: str) -> Code:
        own = start.partition(".")[0]
        modules: dict[str, Module] = {}
        libraries = {"python": ".".join(map(str, sys.version_info[:2]))}
        pending, seen = [start], set()
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            top = name.partition(".")[0]
            if top == "claimcube" or top in libraries:
                continue
            package = self._spec(top)
            if package is None or (_is_library(package) and (top != own or _is_standard(top))):
                if not _is_standard(top):
                    libraries[top] = _version(top) if package else "not installed"
                continue
            pending += filter(None, [name.rpartition(".")[0]])
            if spec := self._spec(name):  # else it is a name inside its module
                modules[name], imported = self._scan(spec)
                pending += imported
        return Code(modules, libraries, self._search)

    def _spec(self, name: str) -> ModuleSpec | None:
        if name not in self._specs:
            parent, _, last = name.rpartition(".")
            if not parent:
                spec = self._top_level(name)
            elif (package := self._spec(parent)) and package.submodule_search_locations:
                spec = _find(name, last, package.submodule_search_locations)
            else:
                spec = None
            self._specs[name] = spec
        return self._specs[name]

    def _top_level(self, name: str) -> ModuleSpec | None:
        if name in sys.builtin_module_names:
            return ModuleSpec(name, None, origin="built-in")
        found = _find(name, name, self._search)
        if found and found.origin:
            return found
        # An editable install may add a finder instead of a folder.
        for finder in sys.meta_path:
            if finder is not PathFinder and (spec := finder.find_spec(name, None)):
                if self._checkout and spec.origin and spec.has_location:
                    moved = Path(self._checkout.moved(spec.origin))
                    folder = moved.parents[1 if spec.submodule_search_locations else 0]
                    return _find(name, name, [str(folder)])
                return spec
        return found

    def _scan(self, spec: ModuleSpec) -> tuple[Module, list[str]]:
        if spec.name not in self._scans:
            folders = spec.submodule_search_locations
            source = Path(spec.origin).read_bytes() if spec.origin else b""
            digest, imports = _digest_and_imports(source, str(spec.origin).endswith(".py"))
            package = spec.name if folders is not None else spec.name.rpartition(".")[0]
            names = [name for item in imports for name in self._absolute(item, package)]
            self._scans[spec.name] = Module(spec.origin, folders, source, digest), names
        return self._scans[spec.name]

    def _absolute(self, item: Import, package: str) -> list[str]:
        try:
            name = importlib.util.resolve_name("." * item[1] + item[0], package)
        except ImportError:
            return []
        return [name.removesuffix(".*")] if name.strip(".*") else []


def _find(name: str, last: str, folders: Sequence[str]) -> ModuleSpec | None:
    # Searched by its last part: for a dotted name, Python would want the parent imported.
    spec = PathFinder.find_spec(last, list(folders))
    if spec is None:
        return None
    found = ModuleSpec(name, None, origin=spec.origin)
    if spec.origin:
        found.submodule_search_locations = spec.submodule_search_locations
    else:
        portions = [Path(folder, last) for folder in folders]
        found.submodule_search_locations = [str(path) for path in portions if path.is_dir()]
    return found


def _is_standard(top: str) -> bool:
    return top in sys.stdlib_module_names or top == "__main__"


def _is_library(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
    return all(place in ("built-in", "frozen") or is_installed(place) for place in places)


def _digest_and_imports(source: bytes, is_python: bool) -> tuple[str, list[Import]]:
    """The digest of what the code does: comments, docstrings and layout are left out."""
    try:
        tree = ast.parse(source) if is_python else None
    except (SyntaxError, ValueError):  # the cell will fail with Python's own message
        tree = None
    if tree is None:
        return hashlib.sha256(source).hexdigest(), []
    imports: list[Import] = []
    statements: list[ast.AST] = [tree]
    for node in statements:  # expressions hold no import, and are most of a tree
        statements += [child for block in _BLOCKS for child in getattr(node, block, ())]
        if isinstance(node, ast.Import):
            imports += [(alias.name, 0) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            imports += [(prefix + alias.name, node.level) for alias in node.names]
        elif isinstance(node, _DOCUMENTED) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), imports


_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"
_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


def _version(top: str) -> str:
    from importlib import metadata

    try:
        return metadata.version(top)
    except metadata.PackageNotFoundError:  # its distribution has another name
        owners = sorted(set(metadata.packages_distributions().get(top, ())))
        return ", ".join(map(metadata.version, owners)) or "unknown"
