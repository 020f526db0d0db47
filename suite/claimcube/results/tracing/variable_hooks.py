"""Report which environment variables any Python code reads."""

from __future__ import annotations

import os

from . import exemptions
from .events import VariableRead
from .reporter import Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def watch_variables(reporter: Reporter) -> None:
    mapping: Any = type(os.environ)
    get, put, iterate = mapping.__getitem__, mapping.__setitem__, mapping.__iter__
    assigned: set[str] = set()  # whose values are no longer the user's
    inherited = dict(os.environ._data)  # type: ignore[attr-defined]
    scanning: list[Any] = []  # the names that a pass over the whole environment has yet to fetch

    def is_the_users(environment: Any, name: str) -> bool:
        return name not in assigned or os.fsencode(name) not in environment._data

    def get_one(self: Any, name: Any) -> Any:
        if scanning and scanning[-1] == name:
            scanning.pop()
        elif isinstance(name, (str, bytes)) and is_the_users(self, text := os.fsdecode(name)):
            reporter.report_once(VariableRead(_literal(text)))
            if reporter.loading:
                reporter.frozen[f"${text}"] = self._data.get(self.encodekey(name), b"\0")
        return get(self, name)

    def get_all(self: Any) -> Any:
        scan = exemptions.for_caller(exemptions.Scan)
        for pattern in scan.patterns.split() if scan else ["*"]:
            reporter.report_once(VariableRead(pattern))
        if reporter.loading and not scan:
            theirs = [item for item in self._data.items() if b"CLAIMCUBE_" not in item[0]]
            reporter.frozen["$*"] = repr(sorted(theirs)).encode()
        scanning[:] = reversed(list(iterate(self)))
        return iterate(self)

    def put_one(self: Any, name: Any, value: Any) -> None:
        put(self, name, value)
        # A library may put back what it had saved, and that is the user's value again.
        if self._data[self.encodekey(name)] == inherited.get(self.encodekey(name)):
            assigned.discard(os.fsdecode(name))
        else:
            assigned.add(os.fsdecode(name))

    mapping.__getitem__, mapping.__setitem__, mapping.__iter__ = get_one, put_one, get_all


def _literal(name: str) -> str:
    """The pattern that matches this name alone."""
    if name.isidentifier():
        return name
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in name)
