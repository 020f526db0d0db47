"""Tell which environment variables first-party code reads."""

from __future__ import annotations

import os
import sys

from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Modules that read them on their caller's behalf.
_PASSING_ON = {"os", "posixpath", "string", "configparser"}
_PASSING_ON |= {"collections", "collections.abc", "_collections_abc"}


def _names_in(code: Any) -> set[str]:
    """The texts in a piece of code that could begin a variable's name."""
    found: set[str] = set()
    constants = list(code.co_consts)
    for constant in constants:
        if isinstance(constant, (tuple, frozenset)) or hasattr(constant, "co_consts"):
            constants += getattr(constant, "co_consts", constant)
        elif isinstance(constant, str) and constant.isidentifier() and constant.isupper():
            found.add(constant)
    return {name for name in found if len(name) > 2}


def watch_variables(events: Events) -> None:
    mapping: Any = type(os.environ)
    get, iterate = mapping.__getitem__, mapping.__iter__
    copying: list[Any] = []  # the names that a copy of the whole environment has yet to ask for

    def reader() -> Any:
        frame: Any = sys._getframe(1).f_back
        while frame and frame.f_globals.get("__name__") in _PASSING_ON:
            frame = frame.f_back
        return frame if frame and events.first_party(frame.f_code.co_filename) else None

    def note(name: str) -> None:
        events.tell_once("variable", name)
        if events.loading:
            events.state[name] = os.fsencode(repr(os.getenv(name)))

    def get_one(self: Any, name: Any) -> Any:
        if copying and copying[-1] == name:
            copying.pop()
        elif isinstance(name, (str, bytes)) and reader():
            note(os.fsdecode(name))
        return get(self, name)

    def get_all(self: Any) -> Any:
        # To count them all would rerun the cell in every new terminal, so the code's names count.
        if frame := reader():
            copying[:] = reversed(list(iterate(self)))
            events.tell_once("variables", "")
            for name in _names_in(frame.f_code):
                events.tell_once("variable", name + "*")
        return iterate(self)

    mapping.__getitem__, mapping.__iter__ = get_one, get_all
