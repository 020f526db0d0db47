"""Whose code a file is: the project's, a library's, or ours."""

from __future__ import annotations

import os

ENGINE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + "/"
STANDARD = os.path.dirname(os.__file__) + "/"


def is_library(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path or path.startswith(STANDARD)


def is_first_party(path: str, own: str) -> bool:
    """`own` is the experiment's package, which counts however it is installed."""
    if own and (path + "/").startswith(own + "/"):
        return True
    return not (is_library(path) or path.startswith((ENGINE, "<")))
