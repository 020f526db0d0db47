"""Tell which environment variables first-party code reads."""

from __future__ import annotations

import os
import sys

from .events import Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Modules that read them on their caller's behalf.
_PASSING_ON = {"os", "posixpath", "pathlib", "string", "configparser"}
_PASSING_ON |= {"collections", "_collections_abc"}


def _passes_on(frame: Any) -> bool:
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    return module in _PASSING_ON or frame.f_code.co_filename == "<string>"  # which exec runs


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


def _is_which(frame: Any) -> bool:
    return bool(frame.f_code.co_name == "which" and frame.f_globals.get("__name__") == "shutil")


def _reads_settings(frame: Any) -> bool:
    is_pydantics = str(frame.f_globals.get("__name__")).startswith("pydantic_settings")
    return is_pydantics and hasattr(frame.f_locals.get("self"), "settings_cls")


def _settings_being_read() -> set[str]:
    """pydantic copies the environment, and fills a class's fields from the like-named variables."""
    if "pydantic_settings" not in sys.modules:
        return set()
    frame: Any = sys._getframe()
    while frame and not _reads_settings(frame):
        frame = frame.f_back
    source, names = frame and frame.f_locals["self"], set()
    for name, field in source.settings_cls.model_fields.items() if frame else ():
        alias = getattr(field, "validation_alias", None)
        aliases = [each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)]
        names |= {getattr(source, "env_prefix", "") + name, *aliases}
    return names | {name.upper() for name in names}


def watch_variables(events: Events) -> None:
    mapping: Any = type(os.environ)
    get, put, iterate = mapping.__getitem__, mapping.__setitem__, mapping.__iter__
    assigned: set[str] = set()
    copying: list[Any] = []  # the names that a copy of the whole environment has yet to ask for

    def reader() -> Any:
        frame: Any = sys._getframe(1).f_back
        while frame and _passes_on(frame):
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
        elif name == "PATH" and (caller := sys._getframe(1).f_back) and _is_which(caller):
            events.tell_once("program", os.fsdecode(caller.f_locals["cmd"]))
        elif isinstance(name, str) and name not in assigned:
            events.tell_once("consulted", name)
        return get(self, name)

    def get_all(self: Any) -> Any:
        # To count them all would rerun the cell in every new terminal, so the code's names count.
        if frame := reader():
            copying[:] = reversed(list(iterate(self)))
            events.tell_once("variables", "")
            for name in _names_in(frame.f_code):
                events.tell_once("variable", name + "*")
        for name in _settings_being_read():
            events.tell_once("variable", name + "*")
        return iterate(self)

    def put_one(self: Any, name: Any, value: Any) -> None:
        put(self, name, value)
        assigned.add(name)

    mapping.__getitem__, mapping.__setitem__, mapping.__iter__ = get_one, put_one, get_all
