"""The log in which an observed Python tells its overseer what it used."""

from __future__ import annotations

import os

LOG, OWN, AUDIT = "CLAIMCUBE_EVENTS", "CLAIMCUBE_OWN_PACKAGE", "CLAIMCUBE_AUDIT"
ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(__file__)))) + "/"
_STANDARD = os.path.dirname(os.__file__) + "/"


def is_library(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path or path.startswith(_STANDARD)


def is_first_party(path: str, own: str) -> bool:
    """`own` is the experiment's package, which counts however it is installed."""
    if own and (path + "/").startswith(own + "/"):
        return True
    return not (is_library(path) or path.startswith((ENGINE, "<")))


class Events:
    """Each is three fields. Any number of processes can append to the log."""

    def __init__(self, log: str, own: str) -> None:
        self._log, self._own = log, own
        self._descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        self.loading: list[str] = []  # the first-party modules that are being run, outermost first
        self.state: dict[str, bytes] = {}  # what compiled code may have frozen into itself
        self._told: set[tuple[str, ...]] = set()

    def first_party(self, path: object) -> bool:
        return isinstance(path, str) and is_first_party(path, self._own)

    def tell(self, kind: str, subject: str = "", detail: str = "") -> None:
        fields = (os.fsencode(field).replace(b"\0", b"") for field in (kind, subject, detail))
        event = b"\0".join(fields) + b"\0"
        try:
            os.write(self._descriptor, event)
        except OSError:  # the program closed all its files
            self._descriptor = os.open(self._log, os.O_WRONLY | os.O_APPEND)
            os.write(self._descriptor, event)

    def tell_once(self, kind: str, subject: str) -> None:
        if (event := (kind, subject, *self.loading[-1:])) not in self._told:
            self._told.add(event)
            self.tell(kind, subject)

    def next_cell(self) -> None:
        self._told.clear()
