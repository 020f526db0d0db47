"""Keep xarray from importing Dask into the command line's process.

Wherever Dask is installed, xarray up to 2026.9 imports it for its first array, which takes as long
as importing xarray did. None of our arrays is Dask's. Cells run in other processes, and see no
difference.
"""

import contextlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# xarray remembers that it found no Dask, so the user's code gets an xarray of its own.
_PACKAGES = "dask", "xarray"
_set_aside: dict[str, Any] = {}
_hiding = False


class _AllButDask(PathFinder):
    """Dask must seem not to be installed. Some versions take even a None in sys.modules for it."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if name == "dask" else PathFinder.find_spec(name, path, target)


def hide() -> None:
    """For a process that is ours alone."""
    global _hiding
    if not sys.modules.keys() & _PACKAGES:
        _hiding = True
        _swap_finders()


def _swap_finders() -> None:
    other = {id(PathFinder): _AllButDask, id(_AllButDask): PathFinder}
    sys.meta_path[:] = [other.get(id(finder), finder) for finder in sys.meta_path]


@contextlib.contextmanager
def lifted() -> Iterator[None]:
    """For the user's code, such as an input's function."""
    _swap()
    try:
        yield
    finally:
        _swap()


def _swap() -> None:
    global _set_aside
    if _hiding:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in _PACKAGES]
        others, _set_aside = _set_aside, {name: sys.modules.pop(name) for name in names}
        sys.modules.update(others)
        _swap_finders()
