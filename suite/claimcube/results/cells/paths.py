"""Which paths count as files of an experiment's, and not the system's, a library's or ours."""

import os
import re
import sys
from collections.abc import Container

from claimcube.results.cells.hooks.events import ENGINE
from claimcube.results.cells.libraries import site_of
from claimcube.results.cells.places import Places, is_within

_SYSTEM = re.compile(
    r"/(proc|sys|etc|lib\d*|s?bin|System|Library|var/cache)/"
    r"|/usr/(lib\w*|s?bin|share|local/(lib|bin|ssl|etc))/"
    r"|/dev/(?!shm/)|/dev/shm/sem\."
)
_KEYS = re.compile(r"/\.(aws|ssh|gnupg)/|/\.netrc$")  # libraries read them; we must not
_PYTHONS = tuple(
    f"{prefix}/{part}/"
    for prefix in {sys.prefix, sys.base_prefix}
    for part in ("bin", "lib", "lib64")
)
_OF_A_PYTHON = re.compile(r"/lib(64)?/python3[.\d]*t?(/|\.zip$)|/pyvenv\.cfg$|\._pth$")


def plain(path: str) -> str:
    """With no dots. A link is followed only where a `..` after it makes that necessary."""
    if "/../" in path + "/":
        before, _, after = (path + "/").rpartition("/../")
        path = f"{os.path.realpath(before + '/..')}/{after}"
    return os.path.normpath(path)


def counts(path: str, places: Places, package: str, scratch: str) -> bool:
    """`package` is the experiment's own, if it is installed."""
    ours = scratch + "/", f"{places.cache}/compiled/", ENGINE
    if (path + "/").startswith(ours) or "/__pycache__" in path:
        return False
    if package and is_within(path, package):
        return True
    if _OF_A_PYTHON.search(path) or _KEYS.search(path) or site_of(path + "/."):
        return False
    if is_within(path, places.root):  # which may hold the virtual environment, or lie in it
        holds_python = sys.prefix != places.root and is_within(sys.prefix, places.root)
        return not (holds_python and path.startswith(_PYTHONS))
    return not (_SYSTEM.match(path + "/") or path.startswith(_PYTHONS))


def is_under(path: str, paths: Container[str]) -> bool:
    """Whether it, or a folder above it, is one of them."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)
