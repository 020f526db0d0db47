"""Find claim files, read their TOML, and lay a preset over it."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from claimcube.claimfiles.recognising import looks_like_claims
from claimcube.claimfiles.schema import FileTable, PresetTable, convert
from claimcube.claimfiles.spelling import Printed
from claimcube.errors import UsageError, nearest, within
from claimcube.files import read_text

_SECTIONS = "input", "experiment", "claim", "plot", "table"


def files_under(folder: Path, suffix: str) -> Iterator[Path]:
    """At any depth, in any case of letters. Editors' hidden lock files are left out."""
    entered = [folder.resolve()]

    def is_entered(inner: Path) -> bool:
        """A link is followed to new TOML files alone, since it may lead to a great deal of data."""
        if not inner.is_symlink():
            return True
        real = inner.resolve()
        if any(real.is_relative_to(other) or other.is_relative_to(real) for other in entered):
            return False
        entered.append(real)
        return any(real.glob("*.toml"))

    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [n for n in sorted(folders) if n[0] != "." and is_entered(Path(parent, n))]
        wanted = sorted(name for name in names if name.lower().endswith(suffix) and name[0] != ".")
        yield from (Path(parent, name) for name in wanted)


def claim_files(folder: Path) -> dict[str, Path]:
    """By source name. Subfolders hold data too, so there a TOML file must look like claims."""
    found: dict[str, Path] = {}
    for path in files_under(folder, ".toml"):
        is_ours = path.parent == folder or looks_like_claims(path, if_unreadable=True)
        if is_ours and path.name != "pyproject.toml":
            name = path.relative_to(folder).with_suffix("").as_posix()
            if found.setdefault(name, path) != path:
                raise UsageError(f"{found[name]} and {path.name} would share a record: rename one")
    return found


def claim_folders(claim_file: Path) -> list[Path]:
    """Its own, and those above it up to claims/ if it lies in one."""
    above = list(claim_file.parents)
    for depth, folder in enumerate(above):
        if folder.name == "claims":
            return above[: depth + 1]
        if (folder / ".git").exists():
            break
    return above[:1]


def read_document(path: Path) -> FileTable:
    text = read_text(path)
    try:
        document = tomllib.loads(text, parse_float=Printed.of)
    except (ValueError, RecursionError) as problem:
        raise UsageError(f"is not valid TOML: {problem}") from None
    tables = convert(_numbers(document, ()), FileTable)
    tables.preset = {name: _preset(name, raw) for name, raw in tables.preset.items()}
    return tables


def _numbers(value: Any, keys: tuple[str, ...]) -> Any:
    """On a grid, 1e7 is a way to write a count. A published number keeps its digits."""
    if isinstance(value, dict):
        return {key: _numbers(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_numbers(item, keys) for item in value]
    if not isinstance(value, Printed):
        return value
    place = (keys[2:] if keys[0] == "preset" else keys)[:3:2]
    if place in (("experiment", "published"), ("claim", "published"), ("claim", "about")):
        return value
    is_count = value.is_integer() and abs(value) < 2**53 and re.search(r"[eE]\+?\d", value.text)
    return int(value) if is_count and place == ("experiment", "grid") else float(value)


def _preset(name: str, raw: Any) -> PresetTable:
    with within(f"preset.{name}"):
        if not re.fullmatch(r"\w[\w+-]*", name):  # it becomes part of a record's file name
            raise UsageError("a preset's name may hold letters, digits and _ - +")
        return convert(raw, PresetTable)


def with_preset(tables: FileTable, name: str | None) -> FileTable:
    """Tables merge key by key, and other values are replaced. `false` leaves an entry out."""
    if (preset := tables.preset.get(name or "")) is None:
        return tables
    sections = {}
    for section in _SECTIONS:
        entries = sections[section] = dict(getattr(tables, section))
        for key, overlay in getattr(preset, section).items():
            if overlay is not False:
                entries[key] = _merged(_without_rivals(entries.get(key), overlay), overlay)
            elif entries.pop(key, None) is None:
                hint = nearest(key, entries)
                raise UsageError(
                    f"preset.{name}: there is no {section} {key!r} to leave out; {hint}"
                )
    return msgspec.structs.replace(tables, **sections)


def _without_rivals(base: Any, overlay: Any) -> Any:
    """As under `extends`, grid.k replaces params.k with its alternatives, and the reverse."""
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return base
    kept = dict(base)
    for table, rival in (("grid", "params"), ("params", "grid"), ("alternatives", "grid")):
        if isinstance(base.get(table), dict) and isinstance(overlay.get(rival), dict):
            kept[table] = {k: v for k, v in base[table].items() if k not in overlay[rival]}
    return kept


def _merged(base: Any, overlay: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: _merged(base.get(key), value) for key, value in overlay.items()}
