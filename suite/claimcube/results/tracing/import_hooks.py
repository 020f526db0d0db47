"""Report what is imported, and load first-party code from its source.

The import system's own looks at folders are not reported: what an import would find is.
"""

from __future__ import annotations

import builtins
import importlib
import io
import os
import sys
from importlib.machinery import FileFinder, PathFinder, SourceFileLoader

from . import exemptions, library_hooks, quiet
from .events import (
    Asked,
    CodeLoaded,
    Excused,
    Imported,
    ModuleEntered,
    ModuleLeft,
    ModuleSought,
    NameLookedUp,
    Opened,
    WorkingFolderUsed,
)
from .function_hooks import Functions
from .origins import ENGINE, is_library
from .own_source import load_from_source
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any


class _Status:
    """As much of a status as the import system uses."""

    def __init__(self, path: str) -> None:
        found = quiet.stat(path)
        self.st_mode, self.st_size = found.st_mode, found.st_size
        self.st_mtime = quiet.modified(found)


class _QuietSystem:
    """Stands in for `posix` within the import system."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.stat = _Status

    def getcwd(self) -> str:
        """It is asked for in order to make a relative path absolute."""
        self._reporter.report_once(WorkingFolderUsed())
        return quiet.working_folder()

    def listdir(self, path: str) -> list[str]:
        with self._reporter.unreported():
            return quiet.listdir(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules["posix"], name)


class Sources:
    """First-party code, which is compiled once."""

    def __init__(self, reporter: Reporter, functions: Functions) -> None:
        self._reporter, self.functions = reporter, functions
        self.have_run = False
        self.kept: dict[str, tuple[bytes, Any]] = {}  # by path, for all the forks of this process

    def open(self, path: str) -> Any:
        reporter = self._reporter
        whole = quiet.absolute(path)
        if os.path.normpath(whole) == reporter.script:
            pass  # Python is only testing whether it is an archive
        elif reporter.is_first_party(whole):
            reporter.sources.add(os.path.normpath(whole))
            reporter.report(CodeLoaded(whole, quiet.status_of(whole)))
        else:
            reporter.report(Opened(whole, os.O_RDONLY, None))
        with reporter.unreported():
            return open(path, "rb", opener=quiet.opener)

    def read(self, path: str) -> tuple[bytes, Any]:
        """A file's source and its code."""
        if path in self.kept:
            return self.kept[path]
        with self.open(path) as file:
            source = file.read()
        code = self.compiled(source, path)
        self.functions.watch(code, quiet.absolute(path))
        return source, code

    def compiled(self, source: bytes, path: str) -> Any:
        return compile(source, path, "exec", dont_inherit=True)


def watch_loading(reporter: Reporter, functions: Functions) -> Sources:
    sources = Sources(reporter, functions)
    loader: Any = SourceFileLoader
    exec_module, open_code = loader.exec_module, io.open_code

    def read(self: Any, _name: str) -> tuple[bytes, Any]:
        source, code = sources.read(self.path)
        reporter.frozen[quiet.absolute(self.path)] = source
        return source, code

    def execute(self: Any, module: Any) -> None:
        if not reporter.is_first_party(self.path):
            exec_module(self, module)
            if hook := library_hooks.HOOKS.get(module.__name__):
                hook(module, reporter)
            return
        path = os.path.normpath(quiet.absolute(self.path))
        sources.have_run = True
        reporter.loading.append(path)
        if reporter.reports_modules:
            reporter.report(ModuleEntered(path))
        try:
            exec_module(self, module)
        finally:
            reporter.loading.pop()
            if reporter.reports_modules:
                reporter.report(ModuleLeft(path))

    def opened_to_run(path: str) -> Any:
        is_code = path.endswith(".py") or not reporter.is_first_party(path)
        return sources.open(path) if is_code else open_code(path)

    load_from_source(reporter.is_first_party, read)
    loader.exec_module = execute
    io.open_code = sys.modules["_io"].open_code = opened_to_run  # type: ignore[attr-defined]
    sys.modules["_frozen_importlib_external"]._os = _QuietSystem(reporter)  # type: ignore[attr-defined]
    return sources


def watch_script(reporter: Reporter, script: str) -> None:
    """Python itself opens the script that it was started with, so no loader sees that."""
    path = quiet.absolute(script)
    reporter.report(CodeLoaded(path, quiet.status_of(path)))
    reporter.report(Excused(path, only_once=False))
    with reporter.unreported(), open(path, "rb", opener=quiet.opener) as file:
        reporter.frozen["__main__"] = file.read()
    reporter.script = os.path.normpath(path)
    reporter.sources.add(reporter.script)


def watch_searches(reporter: Reporter, search: Collection[str]) -> None:
    """A new file counts if an import would find it. `search` is the path that the run gave."""
    in_folder: Any = FileFinder
    along_path: Any = PathFinder
    find_in_folder, find_along_path = in_folder.find_spec, along_path.find_spec

    def find(self: Any, name: str, target: Any = None) -> Any:
        # In a Python that a cell started, no folder is known, so each one's answer counts.
        is_unknown_site = not search and self.path.endswith("-packages")
        if self.path in search and "." not in name:
            reporter.report_once(ModuleSought(name))
        elif is_unknown_site or reporter.is_first_party(self.path + "/"):
            folder = os.path.normpath(quiet.absolute(self.path))
            reporter.report_once(ModuleSought(name.rpartition(".")[2], folder))
        return find_in_folder(self, name, target)

    def found_no_finder(entry: str) -> Any:
        """The last hook for an entry of a path. It may yet become a folder or an archive."""
        path = quiet.absolute(entry)
        if entry not in search and reporter.is_first_party(path + "/"):
            if path != entry:
                reporter.report_once(WorkingFolderUsed(path))
            reporter.report_once(Asked(path, quiet.status_of(path)))
        raise ImportError(entry)

    sys.path_hooks.append(found_no_finder)

    def find_anywhere(name: str, path: Any = None, target: Any = None) -> Any:
        if path is None and not all(str(entry).startswith("/") for entry in sys.path):
            reporter.report_once(WorkingFolderUsed())
        return find_along_path(name, path, target)

    in_folder.find_spec, along_path.find_spec = find, staticmethod(find_anywhere)


def _file_of(module: Any) -> Any:
    return getattr(module, "__dict__", {}).get("__file__")


def watch_imports(reporter: Reporter, search: Collection[str]) -> None:
    """Report each import by first-party code, even of a module that is already loaded."""
    statement, function = builtins.__import__, importlib.import_module
    loaded = set(sys.modules) - {"claimcube", "__main__"}

    def report(name: str, members: Any = ()) -> None:
        parts = name.split(".")
        if search and parts[0] in loaded:  # so no search for it will be seen
            reporter.report_once(ModuleSought(parts[0]))
        names = [".".join(parts[: end + 1]) for end in range(len(parts))]
        for each in (*names, *(f"{name}.{member}" for member in members)):
            path = _file_of(sys.modules.get(each))
            if isinstance(path, str) and (reporter.reports_modules or is_library(path)):
                reporter.report_once(Imported(quiet.absolute(path)))

    def handed_over(importer: str, module: Any) -> None:
        """A library that has one of the project's modules may look for any name in it."""
        if not importer.startswith(ENGINE) and reporter.is_first_party(_file_of(module)):
            reporter.report_once(NameLookedUp())

    def by_statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = statement(name, globals, locals, fromlist, level)
        if reporter.is_first_party(importer := exemptions.importer()):
            report(getattr(module, "__name__", name) if level else name, fromlist or ())
        elif globals is None and not level:  # it is called, with a name that it was given
            handed_over(importer, sys.modules.get(name))
        return module

    def by_function(name: str, package: str | None = None) -> Any:
        module = function(name, package)
        if reporter.is_first_party(importer := exemptions.importer()):
            report(getattr(module, "__name__", name))
        else:
            handed_over(importer, module)
        return module

    builtins.__import__, importlib.import_module = by_statement, by_function
