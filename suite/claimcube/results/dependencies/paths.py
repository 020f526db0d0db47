"""Which paths count as files of an experiment's, and not the system's, a library's or ours."""

import fnmatch
import functools
import os
import re
import sys
from collections.abc import Container, Iterable, Iterator

from claimcube.results.dependencies.libraries import site_of
from claimcube.results.dependencies.places import Places, is_within
from claimcube.results.tracing import exemptions
from claimcube.results.tracing.origins import ENGINE

_SYSTEM = re.compile(
    r"/(proc|sys|etc|lib\d*|s?bin|System|Library|var/cache)/"
    r"|/usr/(lib\w*|s?bin|share|local/(lib|bin|ssl|etc))/"
    r"|/dev/(?!shm/)|/dev/shm/sem\."
)
_PYTHONS = tuple(
    f"{prefix}/{part}/"
    for prefix in {sys.prefix, sys.base_prefix}
    for part in ("bin", "lib", "lib64")
)
_OF_A_PYTHON = re.compile(r"/lib(64)?/python3[.\d]*t?(/|\.zip$)|/pyvenv\.cfg$|\._pth$")
JOURNALS, DRAFTS, OUTPUTS = "writing", "drafts", "outputs"  # folders in the cache
NEVER_LISTED = frozenset({"__pycache__", ".git"})


@functools.cache
def matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """For any of these shell patterns, in which a star also crosses a slash."""
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


def patterns_of(rows: Iterable[exemptions.Variables | exemptions.Files]) -> tuple[str, ...]:
    return tuple(pattern for row in rows for pattern in row.patterns.split())


_NEVER = matcher(patterns_of(row for row in exemptions.rows(exemptions.Files) if not row.library))
_CACHES = matcher(patterns_of(exemptions.rows(exemptions.Caches)))


def plain(path: str) -> str:
    """With no dots. A link is followed only where a `..` after it makes that necessary."""
    if "/../" in path + "/":
        before, _, after = (path + "/").rpartition("/../")
        path = f"{os.path.realpath(before + '/..')}/{after}"
    return os.path.normpath(path)


def counts(path: str, places: Places, package: str = "") -> bool:
    """`package` is the experiment's own, if it is installed."""
    ours = f"{places.cache}/compiled/", f"{places.cache}/{JOURNALS}/", ENGINE
    if (path + "/").startswith(ours) or "/__pycache__" in path or is_a_cells(path, places):
        return False
    if package and is_within(path, package):
        return True
    if _OF_A_PYTHON.search(path) or _NEVER.match(path) or site_of(path + "/."):
        return False
    if is_within(path, places.root):  # which may hold the virtual environment, or lie in it
        holds_python = sys.prefix != places.root and is_within(sys.prefix, places.root)
        return not (holds_python and (path + "/").startswith(_PYTHONS))
    return not (_SYSTEM.match(path + "/") or (path + "/").startswith(_PYTHONS))


def is_a_cells(path: str, places: Places) -> bool:
    """In a cell's own folder, or a finished one, which counts whole for a cell that needs it."""
    return (path + "/").startswith((f"{places.cache}/{DRAFTS}/", f"{places.cache}/{OUTPUTS}/"))


def is_in_a_cache(path: str, places: Places) -> bool:
    if is_within(path, places.cache):
        return True
    if is_within(path, places.root):
        return False
    shared = os.path.commonpath([path, places.root]).rstrip("/")
    return bool(_CACHES.match(path[len(shared) :]))


@functools.cache
def _ignoring(ignore: tuple[str, ...], root: str) -> re.Pattern[str]:
    patterns = []
    for given in ignore:
        if not given.startswith("$"):
            literal_root = re.sub(r"[*?[]", r"[\g<0>]", root)
            whole = os.path.normpath(os.path.join(literal_root, os.path.expanduser(given)))
            patterns += [whole, f"{whole}/*", whole.replace("/**/", "/")]
            patterns += [f"{whole}-journal", f"{whole}-wal"]  # a SQLite file's other parts
    return matcher(tuple(patterns))


def is_ignored(path: str, ignore: tuple[str, ...], root: str) -> bool:
    """By the `ignore` of a claim file, in which a folder stands for all that is in it."""
    return bool(ignore and _ignoring(ignore, root).match(path))


def ancestors(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def is_under(path: str, paths: Container[str]) -> bool:
    """Whether it, or a folder above it, is one of them."""
    return path in paths or any(folder in paths for folder in ancestors(path))
