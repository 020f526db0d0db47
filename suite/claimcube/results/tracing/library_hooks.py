"""Hooks in modules that a program may never import. Each is set once its module has loaded."""

from __future__ import annotations

import os
import sys

from . import exemptions, quiet
from .events import CodeTaken, EntryPointsRead, Opened
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def _parts(pattern: Any) -> tuple[str, ...]:
    """What a name in a folder that a glob lists could match. With none, any name could."""
    text = os.fsdecode(pattern)
    if text.rstrip("/").endswith("**"):
        return ()
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


def _searching(reporter: Reporter, patterns: tuple[str, ...], begin: Any) -> Iterator[Any]:
    """The patterns are set only while the search runs, and not the loop that takes from it."""
    thread = reporter.thread

    def step(function: Any, *arguments: Any) -> Any:
        before, thread.patterns = thread.patterns, thread.patterns or patterns
        try:
            return function(*arguments)
        finally:
            thread.patterns = before

    def steps(found: Iterator[Any]) -> Iterator[Any]:
        while (path := step(next, found, None)) is not None:
            yield path

    return steps(iter(step(begin)))


def _watch_glob(glob: Any, reporter: Reporter) -> None:
    original = glob.iglob

    def iglob(pathname: Any, **keywords: Any) -> Iterator[Any]:
        wild = tuple(part for part in _parts(pathname) if glob.has_magic(part))
        return _searching(reporter, wild, lambda: original(pathname, **keywords))

    glob.iglob = iglob


def _watch_pathlib(pathlib: Any, reporter: Reporter) -> None:
    def watched(original: Any, prefix: str) -> Any:
        def search(self: Any, pattern: Any, **keywords: Any) -> Iterator[Any]:
            ignores_case = keywords.get("case_sensitive") is False
            patterns = () if ignores_case else _parts(prefix + os.fsdecode(pattern))
            return _searching(reporter, patterns, lambda: original(self, pattern, **keywords))

        return search

    pathlib.Path.glob = watched(pathlib.Path.glob, "")
    pathlib.Path.rglob = watched(pathlib.Path.rglob, "**/")


def _watch_entry_points(metadata: Any, reporter: Reporter) -> None:
    if not hasattr(metadata, "EntryPoints"):
        return
    original = metadata.EntryPoints.select

    def select(self: Any, **wanted: Any) -> Any:
        if isinstance(group := wanted.get("group"), str):
            reporter.report_once(EntryPointsRead(group))
        return original(self, **wanted)

    metadata.EntryPoints.select = select


def _watch_lines(linecache: Any, reporter: Reporter) -> None:
    """It keeps what it has read, so an open does not show who gets a file's lines."""
    original = linecache.getlines

    def getlines(filename: Any, *arguments: Any, **keywords: Any) -> Any:
        if reporter.is_first_party(filename) and not exemptions.for_caller(exemptions.Messages):
            path = os.path.normpath(quiet.absolute(filename))
            if path in reporter.sources and exemptions.is_for_a_library():
                reporter.report_once(CodeTaken(path))
            elif (status := quiet.status_of(path)) and reporter.is_new(Opened, path):
                reporter.report(Opened(path, os.O_RDONLY, status))
        return original(filename, *arguments, **keywords)

    linecache.getlines = getlines


def _key_machine_code(caching: Any, reporter: Reporter) -> None:
    """numba's cache looks at a kernel's own file alone, not at what it calls or the globals in it.

    So each state of the first-party code gets its own files.
    """
    load = caching.Cache.load_overload

    def load_overload(self: Any, *arguments: Any) -> Any:  # what is saved was first looked for
        import hashlib

        if reporter.is_first_party(self._py_func.__code__.co_filename):
            # And each signature: two that are saved at once would be given one file.
            key = sorted(reporter.frozen.items()), str(arguments[0])
            state = hashlib.sha256(repr(key).encode()).hexdigest()
            self._cache_file = caching.IndexDataCacheFile(
                cache_path=self._cache_path,
                filename_base=f"{self._impl.filename_base}-{state[:16]}",
                source_stamp=self._impl.locator.get_source_stamp(),
            )
        compiled = load(self, *arguments)
        if compiled is not None and reporter.is_first_party(self._py_func.__code__.co_filename):
            reporter.report_once(CodeTaken())  # which functions went into it is not known
        return compiled

    caching.Cache.load_overload = load_overload


HOOKS = {
    "glob": _watch_glob,
    "linecache": _watch_lines,
    "pathlib": _watch_pathlib,
    "importlib.metadata": _watch_entry_points,
    "importlib_metadata": _watch_entry_points,
    "numba.core.caching": _key_machine_code,
}


def watch_loaded(reporter: Reporter) -> None:
    for name, hook in HOOKS.items():
        if name in sys.modules:
            hook(sys.modules[name], reporter)
