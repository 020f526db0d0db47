"""The files that a path stands for: `{name}` labels a dimension, and `*` is anything."""

import fnmatch
import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from claimcube.claimfiles.spelling import in_natural_order
from claimcube.errors import UsageError
from claimcube.labels import escaped

_LABEL = re.compile(r"\{[^{}/]+\}")
_WILD = re.compile(rf"({_LABEL.pattern}|\*+)")


class Found(NamedTuple):
    path: Path
    labels: dict[str, str]
    exists: bool = True  # if not, only its folder does: a run that crashed must not go unseen


@dataclass(frozen=True)
class Pattern:
    base: Path
    parts: tuple[str, ...]

    @classmethod
    def of(cls, path: Path) -> Self:
        """A name that exists is taken as it is, whatever it holds."""
        for depth, part in enumerate(path.parts):
            if _WILD.search(part) and not os.path.exists(Path(*path.parts[: depth + 1])):  # noqa: PTH110
                return cls(Path(*path.parts[:depth]), path.parts[depth:])
        return cls(path, ())

    @property
    def dims(self) -> list[str]:
        marks = (mark for part in self.parts for mark in _WILD.findall(part))
        return list(dict.fromkeys(mark[1:-1] for mark in marks if mark[0] == "{"))

    def __str__(self) -> str:
        return "/".join(self.parts) or self.base.name

    def found(self) -> list[Found]:
        """In the order of their names, with numbers counted as numbers."""
        if not self.parts:
            return [Found(self.base, {})]
        level, absent = [Found(self.base, {})], []
        for depth, part in enumerate(self.parts, 1):
            is_last = depth == len(self.parts)
            below = [_within(above, part, is_last) for above in level]
            for above, own in zip(level, below, strict=True):
                if not own and above.labels and len(above.labels) == len(self.dims):
                    absent.append(above._replace(exists=False))
            level = [entry for own in below for entry in own]
        if not level:
            raise UsageError("matches no file")
        return [*level, *absent]


def matching(path: Path) -> list[Path]:
    """The files that a path stands for. One that is no pattern stands for itself."""
    try:
        return [found.path for found in Pattern.of(path).found() if found.exists]
    except (UsageError, OSError):
        return []


def _within(folder: Found, part: str, is_file: bool) -> list[Found]:
    if part == "**" and not is_file:
        inner = _within(folder, "*", False)
        below = (_within(own, part, False) for own in inner if not own.path.is_symlink())
        return [folder, *(entry for own in below for entry in own)]
    if not _WILD.search(part):
        return [Found(folder.path / part, folder.labels)] if (folder.path / part).exists() else []
    expression, dims = _expression(part, folder.labels)
    try:
        with os.scandir(folder.path) as entries:
            names = [entry.name for entry in entries if entry.is_dir() != is_file]
    except (FileNotFoundError, NotADirectoryError):
        return []
    shown = (name for name in names if part[0] == "." or not name.startswith((".", "~$")))
    return [
        Found(folder.path / name, folder.labels | dict(zip(dims, match.groups(), strict=True)))
        for name in in_natural_order(shown)
        if (match := expression.fullmatch(escaped(name)))
    ]


def _expression(part: str, known: dict[str, str]) -> tuple[re.Pattern[str], list[str]]:
    """A placeholder takes as much as it can, so `{arm}_{seed}` splits at the last mark."""
    pieces, dims = [], list[str]()
    for position, piece in enumerate(_WILD.split(part)):
        dim = piece[1:-1]
        if position % 2 == 0:
            pieces.append(re.escape(piece))
        elif piece[0] == "*":
            pieces.append(".*")
        elif dim in known:
            pieces.append(re.escape(known[dim]))
        elif dim in dims:
            pieces.append(f"(?:\\{dims.index(dim) + 1})")
        else:
            pieces.append("(.+)")
            dims.append(dim)
    # Tried first, since a name that does not fit would have every way to split it searched.
    outline = fnmatch.translate("?*".join(map(glob.escape, _LABEL.split(part))).replace("[*]", "*"))
    return re.compile(f"(?={outline}){''.join(pieces)}", re.DOTALL), dims
