"""Import the libraries that a module imports as it begins, without running the module.

Its statements are followed in order, into the project's other modules too, for as long as none of
them could alter what a later import does. So each library loads just as in a new process.
A module that turns out to do nothing but import and define is the same in every process, so it too
is imported once.
"""

import ast
import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from claimcube.results.tracing.import_hooks import Sources
from claimcube.results.tracing.reporter import Reporter
from claimcube.results.workers.inert import SETS_UP, is_inert, is_never_true, needs_running

# Imports that a library puts off until its first use, and that would cost each fork a second.
# Each has a word of the project's code that calls for it, and words that may set it up first.
_PUT_OFF = (
    ("xarray", "dask.array", b"xarray", (b"dask", b"DASK")),
    ("torch", "torch._dynamo", b"optim", (b"dynamo", b"inductor", b"TORCH")),
)
_RUNS_AS_A_CLASS_IS_MADE = re.compile(rb"metaclass|__(init_subclass|set_name|class_getitem)__")
_CATCH_A_MISSING_MODULE = "ImportError", "ModuleNotFoundError", "Exception"


class _Stop(Exception):
    """The next statement cannot be passed over."""


class _Missing(_Stop):
    """No module has the name."""


class _Preloader:
    def __init__(self, sources: Sources, reporter: Reporter) -> None:
        self._sources, self._reporter = sources, reporter
        self._specs: dict[str, ModuleSpec] = {}  # of the project's modules that were followed
        self._variables: dict[str, str | None] = {}  # as they were before the project set them
        self._path = sys.path[:]
        self._path_entries: set[str] = set()  # that the project added
        self.is_clean = True  # unless a library was left half loaded

    def follow(self, name: str) -> bool:
        """Says whether the module is the project's own."""
        if name in self._specs:
            return True
        parent = name.rpartition(".")[0]
        if (parent and not self.follow(parent)) or name in sys.modules:
            return False
        if not (spec := self._spec(name)):
            raise _Missing
        if not self._is_the_projects(spec):
            return False
        self._specs[name] = spec
        if spec.origin:
            if not spec.origin.endswith(".py"):
                raise _Stop
            source, _ = self._sources.kept[spec.origin] = self._sources.read(spec.origin)
            scope = {"__name__": name, "__file__": spec.origin, "__package__": spec.parent}
            self._statements(ast.parse(source).body, scope)
        return True

    def follow_code(self, name: str, path: str, code: str) -> None:
        scope = {"__name__": name, "__file__": path, "__package__": ""}
        self._statements(ast.parse(code).body, scope)

    def _spec(self, name: str) -> ModuleSpec | None:
        if parent := name.rpartition(".")[0]:
            folders = self._specs[parent].submodule_search_locations
            return PathFinder.find_spec(name, list(folders)) if folders else None
        return importlib.util.find_spec(name)

    def _is_the_projects(self, spec: ModuleSpec) -> bool:
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        return any(map(self._reporter.is_first_party, places))

    def _statements(self, statements: Iterable[ast.stmt], scope: dict[str, Any]) -> None:
        for statement in statements:
            match statement:
                case ast.Import(names):
                    for alias in names:
                        if not self.follow(alias.name):
                            self._import(ast.copy_location(ast.Import([alias]), statement), scope)
                case ast.ImportFrom():
                    self._import_from(statement, scope)
                case ast.If(test, _, otherwise) if is_never_true(test):
                    self._statements(otherwise, scope)
                case ast.Try():
                    self._try(statement, scope)
                case _ if not is_inert(statement):
                    raise _Stop
                case _ if needs_running(statement):
                    self._set_up(statement, scope)

    def _import_from(self, statement: ast.ImportFrom, scope: dict[str, Any]) -> None:
        name = "." * statement.level + (statement.module or "")
        name = importlib.util.resolve_name(name, scope["__package__"])
        if not self.follow(name):
            self._import(statement, scope)
            return
        spec = self._specs[name]
        own_names = self._sources.kept[spec.origin][1].co_names if spec.origin else ()
        for alias in statement.names if spec.submodule_search_locations else ():
            member = f"{name}.{alias.name}"
            if alias.name == "*" or "__getattr__" in own_names:
                raise _Stop
            if member in self._specs or (alias.name in own_names and name != scope["__name__"]):
                continue
            self.follow(member)

    def _try(self, statement: ast.Try, scope: dict[str, Any]) -> None:
        try:
            self._statements(statement.body, scope)
        except _Missing:
            caught = statement.handlers[0].type if statement.handlers else None
            if not (isinstance(caught, ast.Name) and caught.id in _CATCH_A_MISSING_MODULE):
                raise _Stop from None
            self._statements(statement.handlers[0].body, scope)
        else:
            self._statements(statement.orelse, scope)
        self._statements(statement.finalbody, scope)

    def _run(self, statement: ast.stmt, scope: dict[str, Any]) -> None:
        code = compile(ast.Module([statement], []), scope["__file__"], "exec")
        self._sources.functions.pass_over(code)
        exec(code, scope)

    def _import(self, statement: ast.stmt, scope: dict[str, Any]) -> None:
        try:
            self._run(statement, scope)
        except BaseException:  # the cell will meet the same
            self.is_clean = False
            raise _Stop from None

    def _set_up(self, statement: ast.stmt, scope: dict[str, Any]) -> None:
        variables, path = dict(os.environ._data), sys.path[:]  # type: ignore[attr-defined]
        try:
            self._run(statement, scope)
        except NameError:  # of something that the project defines
            if SETS_UP.search(ast.unparse(statement)):
                raise _Stop from None
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    scope.pop(node.id, None)
        finally:
            for name, _ in os.environ._data.items() ^ variables.items():  # type: ignore[attr-defined]
                before = variables.get(name)
                self._variables.setdefault(os.fsdecode(name), before and os.fsdecode(before))
            self._path_entries.update(entry for entry in sys.path if entry not in path)

    def undo_set_up(self) -> None:
        """The project's own statements will run again, and must find things as they first did."""
        for name, value in self._variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        added = [e for e in sys.path if e not in self._path and e not in self._path_entries]
        if self._path_entries or not added:
            sys.path[:] = self._path + added


def preload(
    module: str, sources: Sources, reporter: Reporter, notebook: tuple[str, str] | None = None
) -> bool:
    """Says whether this process is still fit to fork. A notebook comes as its path and code."""
    preloader, only_defines = _Preloader(sources, reporter), False
    with contextlib.suppress(Exception):  # what is wrong with the project, a cell will say
        if notebook:
            preloader.follow_code(module, *notebook)
        else:
            only_defines = preloader.follow(module)
    code = b"\n".join(source for source, _ in sources.kept.values())
    code += notebook[1].encode() if notebook else b""
    for library, put_off, wanted, unless in _PUT_OFF:
        if library in sys.modules and wanted in code and not any(word in code for word in unless):
            with contextlib.suppress(Exception):
                importlib.import_module(put_off)
    preloader.undo_set_up()
    if sources.have_run or not preloader.is_clean:  # a library imported the project, or failed
        return False
    if only_defines and not _RUNS_AS_A_CLASS_IS_MADE.search(code):
        try:
            importlib.import_module(module)
        except BaseException:  # the cell will meet the same
            return False
    return not sources.functions.were_used()
