"""Set the hooks, in the process that loads an experiment or in one that a cell starts."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

from . import asking, code, data, variables
from .events import AUDIT, LOG, OWN, Events, is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

HOME, CHECKOUT = "CLAIMCUBE_HOME", "CLAIMCUBE_CHECKOUT"


def observe(search: Collection[str] = ()) -> Events:
    events = Events(os.environ[LOG], os.environ[OWN])
    every_file = bool(os.environ[AUDIT])
    code.watch_loading(events)
    code.watch_searches(events, search)
    code.watch_path(events)
    code.watch_imports(events, search)
    variables.watch_variables(events)
    asking.watch_presence(events)
    data.watch_audit_events(events, every_file)
    if every_file:
        asking.watch_links(events)
    else:
        asking.retry_interrupted(events, is_child=not search)
    asking.watch_working_folder(events)
    return events


def in_child() -> None:
    if CHECKOUT in os.environ:
        home, checkout = os.environ[HOME], os.environ[CHECKOUT]
        sys.path[:] = [moved(entry, home, checkout) for entry in sys.path]
        sys.meta_path.insert(0, Redirected(home, checkout))
        if os.environ.get(AUDIT, "1"):
            from .lending import guard

            guard(home, checkout)
    if os.path.exists(os.environ.get(LOG, "")):
        events = observe()
        events.tell("variable", "PYTHONPATH")
        events.tell("hooked", str(os.getpid()))
        for entry in sys.path:
            if entry.endswith("-packages"):
                events.tell("site", entry)
        script = getattr(sys, "argv", [""])[0]  # no loader sees it
        if os.path.isfile(script):
            events.tell("script", os.path.abspath(script))
            with open(script, "rb") as file:
                events.state["__main__"] = file.read()


def moved(path: str, home: str, checkout: str) -> str:
    """Where a path of the project at `home` is in a checkout of another commit."""
    real = os.path.realpath(path) + "/"
    if not os.path.isabs(path) or is_library(real) or not real.startswith(home + "/"):
        return path
    return checkout + real[len(home) : -1]


def editable_spec(name: str) -> Any:
    """An editable install may add a finder, where others add a folder to the path."""
    finders = (finder for finder in sys.meta_path if "editable" in str(finder.__module__))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


class Redirected:
    """Finds in the checkout what such a finder would find in the project."""

    def __init__(self, home: str, checkout: str) -> None:
        self._places = home, checkout

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = editable_spec(name) if path is None else None
        if not (spec and spec.origin) or getattr(PathFinder.find_spec(name), "origin", None):
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved(spec.origin, *self._places))
