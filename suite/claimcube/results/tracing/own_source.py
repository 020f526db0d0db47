"""Have Python load the project's own modules from their source, and never from a .pyc.

A .pyc would hide an edit that keeps the size and falls in the same second.
"""

from __future__ import annotations

from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def load_from_source(
    is_own: Callable[[str], bool], read: Callable[[Any, str], tuple[bytes, Any]]
) -> Callable[[], None]:
    """`read` takes a loader and a module's name, and gives source and code. This gives its undo."""
    kind: Any = SourceFileLoader  # on the class, so as to cover a module loaded by its path
    get_code = kind.get_code

    def from_source(loader: Any, name: str) -> Any:
        if not is_own(loader.path):
            return get_code(loader, name)
        source, code = read(loader, name)
        # A subclass may rewrite the code, as type checkers that work at run time do.
        return code if type(loader) is kind else loader.source_to_code(source, loader.path)

    def undo() -> None:
        kind.get_code = get_code

    kind.get_code = from_source
    return undo
