"""Tell what is imported, and load first-party code from its source."""

from __future__ import annotations

import builtins
import importlib
import os
import sys
from importlib.machinery import FileFinder, PathFinder, SourceFileLoader

from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any


def watch_loading(events: Events) -> None:
    loader: Any = SourceFileLoader  # on the class, so as to cover a module loaded by its path
    get_code, exec_module = loader.get_code, loader.exec_module

    def from_source(self: Any, name: str) -> Any:
        # A .pyc would hide an edit that keeps the size and falls in the same second.
        if not events.first_party(self.path):
            return get_code(self, name)
        source = events.state[os.path.abspath(self.path)] = self.get_data(self.path)
        return self.source_to_code(source, self.path)

    def execute(self: Any, module: Any) -> None:
        if not events.first_party(self.path):
            exec_module(self, module)
            if module.__name__ == "numba.core.caching":
                _key_machine_code(module, events)
            return
        events.loading.append(os.path.abspath(self.path))
        events.tell("enter", events.loading[-1])
        try:
            exec_module(self, module)
        finally:
            events.tell("leave", events.loading.pop())

    loader.get_code, loader.exec_module = from_source, execute


def watch_searches(events: Events, search: Collection[str]) -> None:
    """A new file counts if an import would find it. `search` is the path that the run gave."""
    finder: Any = FileFinder
    find_spec = finder.find_spec

    def find(self: Any, name: str, target: Any = None) -> Any:
        if self.path in search and "." not in name:
            events.tell_once("import", name)
        # In a Python that a cell started, no folder is known, so each one's answer counts.
        elif events.first_party(self.path + "/") or (
            not search and self.path.endswith("-packages")
        ):
            events.tell_once("module", f"{os.path.abspath(self.path)}/{name.rpartition('.')[2]}")
        return find_spec(self, name, target)

    finder.find_spec = find


def watch_path(events: Events) -> None:
    """With an entry such as "." or "src", what an import finds depends on the working folder."""
    finder: Any = PathFinder
    find_spec = finder.find_spec

    def find(name: str, path: Any = None, target: Any = None) -> Any:
        if path is None and not all(str(entry).startswith("/") for entry in sys.path):
            events.tell_once("relative", "")
        return find_spec(name, path, target)

    finder.find_spec = staticmethod(find)


def watch_imports(events: Events, search: Collection[str]) -> None:
    """Tell of each import by first-party code, even of a module that is already loaded."""
    statement, function = builtins.__import__, importlib.import_module
    asking: dict[Any, bool] = {}
    loaded = set(sys.modules) - {"claimcube", "__main__"}

    def tell(name: str, members: Any = ()) -> None:
        parts = name.split(".")
        if search and parts[0] in loaded:  # so no search for it will be seen
            events.tell_once("import", parts[0])
        names = [".".join(parts[: end + 1]) for end in range(len(parts))]
        for each in (*names, *(f"{name}.{member}" for member in members)):
            path = getattr(sys.modules.get(each), "__dict__", {}).get("__file__")
            if isinstance(path, str):
                events.tell_once("imported", path if path[:1] == "/" else os.path.abspath(path))

    def asked_by_first_party() -> bool:
        caller = sys._getframe(1).f_back
        path = caller and caller.f_code.co_filename
        if path not in asking:
            asking[path] = events.first_party(path)
        return asking[path]

    def by_statement(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = statement(name, globals, locals, fromlist, level)
        if asked_by_first_party():
            tell(getattr(module, "__name__", name) if level else name, fromlist or ())
        return module

    def by_function(name: str, package: str | None = None) -> Any:
        module = function(name, package)
        if asked_by_first_party():
            tell(getattr(module, "__name__", name))
        return module

    builtins.__import__, importlib.import_module = by_statement, by_function


def _key_machine_code(caching: Any, events: Events) -> None:
    """numba's cache looks at a kernel's own file alone, not at what it calls or the globals in it.

    So each state of the first-party code gets its own files.
    """
    load = caching.Cache.load_overload

    def load_overload(self: Any, *arguments: Any) -> Any:  # what is saved was first looked for
        import hashlib

        if events.first_party(self._py_func.__code__.co_filename):
            # And each signature: two that are saved at once would be given one file.
            key = sorted(events.state.items()), str(arguments[0])
            state = hashlib.sha256(repr(key).encode()).hexdigest()
            self._cache_file = caching.IndexDataCacheFile(
                cache_path=self._cache_path,
                filename_base=f"{self._impl.filename_base}-{state[:16]}",
                source_stamp=self._impl.locator.get_source_stamp(),
            )
        return load(self, *arguments)

    caching.Cache.load_overload = load_overload
