"""The keys that a claim file may hold, and their types."""

import datetime
import re
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from claimcube.errors import UsageError, nearest

Kind = Literal["finding", "figure", "audit", "followup"]
Fidelity = Literal["exact", "reconstructed", "miniature"]
KINDS: tuple[Kind, ...] = ("finding", "figure", "audit", "followup")


class FileTable(Struct):
    source: dict[str, Any] = {}
    input: dict[str, Any] = {}
    experiment: dict[str, Any] = {}
    claim: dict[str, Any] = {}
    plot: dict[str, Any] = {}


class SourceTable(Struct):
    title: str = ""
    date: Any = None
    url: str = ""
    note: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.date, datetime.date | str | int | None):
            raise ValueError("date must be a date, a year or text")


class InputTable(Struct):
    path: str | None = None
    provider: str | None = field(name="from", default=None)
    stand_in: str | None = None
    prepare: str | None = None


class ExperimentTable(Struct):
    says: str = ""
    run: str | None = None
    file: str | None = None
    extends: str | None = None
    dims: list[str] | None = None
    inputs: list[str] | None = None
    fidelity: Fidelity | None = None
    replicate: str | bool | None = None
    grid: dict[str, Any] = {}
    params: dict[str, Any] = {}
    alternatives: dict[str, Any] = {}
    published: list[dict[str, bool | int | float | str]] | str | None = None


class ClaimTable(Struct):
    says: str = ""
    kind: Kind = "finding"
    experiment: str | None = None
    value: str | None = None
    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    about: float | Literal["published"] | None = None
    within: float | str | None = None
    published: float | None = None
    replicate: str | bool | None = None
    every: bool = False
    fitted: bool = False
    headline: bool = False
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


def convert(raw: Any, table: type[Table]) -> Table:
    keys = table.__struct_encode_fields__
    for key in raw if isinstance(raw, dict) else ():
        if key not in keys:
            raise UsageError(f"unknown key {key!r}; {nearest(key, keys)}")
    try:
        return msgspec.convert(raw, table)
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
