"""The keys that a claim file may hold, and their types."""

import datetime
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from claimcube.errors import UsageError, nearest

ClaimKind = Literal["finding", "figure", "audit", "followup", "table"]
Fidelity = Literal["exact", "reconstructed", "miniature"]
CLAIM_KINDS: tuple[ClaimKind, ...] = ("finding", "figure", "audit", "followup", "table")


class FileTable(Struct):
    source: dict[str, Any] = {}
    input: dict[str, Any] = {}
    experiment: dict[str, Any] = {}
    claim: dict[str, Any] = {}
    plot: dict[str, Any] = {}
    table: dict[str, Any] = {}
    preset: dict[str, Any] = {}


class PresetTable(Struct):
    says: str = ""
    input: dict[str, Any] = {}
    experiment: dict[str, Any] = {}
    claim: dict[str, Any] = {}
    plot: dict[str, Any] = {}
    table: dict[str, Any] = {}


class SourceTable(Struct):
    title: str = ""
    date: Any = None
    url: str = ""
    note: str = ""
    reading: str = "default"

    def __post_init__(self) -> None:
        if not isinstance(self.date, datetime.date | str | int | None):
            raise ValueError("date must be a date, a year or text")


class InputTable(Struct):
    path: Path | None = None
    provider: str | None = field(name="from", default=None)
    stand_in: str | None = None
    prepare: str | None = None


class ExperimentTable(Struct):
    """The keys that every kind of experiment has. Each kind adds its own."""

    says: str = ""
    extends: str | None = None
    dims: list[str] | None = None
    inputs: list[str] | None = None
    fidelity: Fidelity | None = None
    replicate: str | list[str] | bool | None = None
    folds: str | dict[str, int] | bool | None = None
    grid: dict[str, Any] = {}
    params: dict[str, Any] = {}
    alternatives: dict[str, Any] = {}
    needs: dict[str, str] = {}
    only: dict[str, Any] = {}
    published: Any = None


class ClaimTable(Struct):
    says: str = ""
    kind: ClaimKind = "finding"
    experiment: str | None = None
    value: str | None = None
    unit: str = ""
    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    about: float | Literal["published"] | None = None
    within: float | str | None = None
    published: float | None = None
    replicate: str | list[str] | bool | None = None
    folds: str | dict[str, int] | bool | None = None
    every: bool = False
    interval: Literal["t", "log-t", "fieller", "bootstrap", "wilcoxon"] | None = None
    strata: str | None = None
    paired: bool = True
    cluster: str | None = None
    confidence: float = 0.95
    correct: Literal["holm"] | None = None
    max_replicates: int | bool = False  # false lets a preset turn it off
    fitted: bool = False
    headline: bool = False
    retests: str | None = None
    distance_omits: dict[str, bool | int | float | str] = {}
    skip: str | None = None


class PlotTable(Struct):
    value: str
    x: str
    title: str = ""
    experiment: str | None = None
    by: str | None = None
    panels: str | None = None
    label: str = ""


Table = TypeVar("Table", bound=Struct)
_TOML_WORDS = {"object": "a table", "array": "a list", "str": "text", "float": "a number"}
_TOML_WORDS |= {"int": "a whole number", "bool": "true or false"}


def keys_of(table: type[Struct]) -> tuple[str, ...]:
    return table.__struct_encode_fields__


def refuse_unknown(raw: Any, keys: Collection[str]) -> None:
    for key in raw if isinstance(raw, dict) else ():
        if key not in keys:
            raise UsageError(f"unknown key {key!r}; {nearest(key, keys)}")


def beside(claim_file: Path, path: str | Path) -> Path:
    if not isinstance(path, str | Path) or "\0" in str(path):
        raise UsageError(f"{path!r} is not a path")
    return claim_file.parent / path


def convert(raw: Any, table: type[Table], claim_file: Path = Path()) -> Table:
    """A field of type Path is taken from the folder of `claim_file`."""
    refuse_unknown(raw, keys_of(table))
    try:
        return msgspec.convert(raw, table, dec_hook=lambda _, path: beside(claim_file, path))
    except msgspec.ValidationError as problem:
        raise UsageError(_in_toml_words(str(problem), table)) from None


def _in_toml_words(message: str, table: type[Struct]) -> str:
    what, _, where = message.partition(" - at `$.")
    key = where.rstrip("`")
    if choice := re.fullmatch(r"Invalid enum value '(.*)'", what, re.DOTALL):
        allowed = re.findall(r"'(\w+)'", str(table.__annotations__[key]))
        what = f"cannot be {choice[1]!r}; {nearest(choice[1], allowed)}"
    elif what.startswith("Expected"):
        what = what.replace(" | null", "").replace(" | ", " or ").replace("`", "").lower()
        what = re.sub(r"\w+", lambda word: _TOML_WORDS.get(word[0], word[0]), what)
    else:
        what = what.replace("Object missing required field", "needs")
    return f"{key}: {what}" if key else what
