"""`[table.NAME]`: how recorded numbers are set out in rows and columns.

A table with a `value` is also a claim without a bound, which records its numbers. A table of
`claims` has no numbers of its own.
"""

import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from claimcube.claimfiles.references import COUNTS, OF_A_POINT, Reference
from claimcube.claimfiles.schema import ClaimTable, convert, keys_of, refuse_unknown
from claimcube.errors import UsageError, nearest, within
from claimcube.files import shown

# Two dimensions that are not the value's: the names of several cells, and a table's claims.
CELL, CLAIM = "cell", "claim"
Markup = Literal["markdown", "latex"]

_OF_A_BOUND = "above", "below", "at_least", "at_most", "about", "within", "every", "correct"
_OF_A_VERDICT = "kind", "headline", "retests", "max_replicates", "distance_omits", "skip"
_OF_ONE_NUMBER = "published", "paired"
_CLAIM_KEYS = [
    key for key in keys_of(ClaimTable) if key not in (*_OF_A_BOUND, *_OF_A_VERDICT, *_OF_ONE_NUMBER)
]


class _Keys(Struct):
    says: str = ""
    claims: list[str] | dict[str, dict[str, str]] | None = None
    rows: str | list[str] = []
    columns: str | list[str] = []
    cell: str | dict[str, str] | None = None
    best: str | dict[str, str] | None = None
    best_over: str | list[str] | None = None
    missing: str = "\N{EN DASH}"
    titles: dict[str, str] = {}
    labels: dict[str, dict[str, str]] = {}
    markup: Literal["markdown", "latex"] | None = None


@dataclass(frozen=True)
class Field:
    reference: Reference
    format: str  # as in Python's format()


Template = tuple[str | Field, ...]


@dataclass(frozen=True)
class ClaimRow:
    reference: Reference
    cells: Mapping[str, Template]  # those in which it differs from the other rows


@dataclass(frozen=True, eq=False)
class Layout:
    source: str
    name: str
    claim_file: Path
    says: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    cell: Template | Mapping[str, Template] | None  # None for the mean, with any spread
    claims: Mapping[str, ClaimRow]  # empty where the table has a value
    best: str | Mapping[str, str] | None  # "max" or "min"; or one for each label
    best_over: tuple[str, ...]
    missing: str
    titles: Mapping[str, str]  # by dimension
    labels: Mapping[str, Mapping[str, str]]  # by dimension, what is printed for each label
    markup: Markup | None  # that the claim file's own texts are written in

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @property
    def place(self) -> str:
        return f"{shown(self.claim_file)}: table.{self.name}"

    @property
    def value_dims(self) -> tuple[str, ...]:
        """Sorted, so that turning the table round leaves its record current."""
        dims = {*self.rows, *self.columns}
        if isinstance(self.cell, Mapping):
            dims.remove(CELL)
        return tuple(sorted(dims))


def split_table(source: str, name: str, path: Path, raw: Any) -> tuple[Layout, ClaimTable | None]:
    """The layout, and the keys of the claim that records the table's numbers, if it has any."""
    if not isinstance(raw, dict):
        raise UsageError("expected a table")
    refuse_unknown(raw, [*keys_of(_Keys), *_CLAIM_KEYS])
    keys = convert({key: raw[key] for key in keys_of(_Keys) if key in raw}, _Keys)
    layout = _layout(source, name, path, keys)
    of_claim = {key: raw[key] for key in _CLAIM_KEYS if key in raw}
    if keys.claims is None:
        return layout, convert(of_claim | {"kind": "table"}, ClaimTable)
    if others := sorted(of_claim.keys() - {"says"}):
        raise UsageError(f"a table of `claims` has no numbers of its own, so no `{others[0]}`")
    return layout, None


def _layout(source: str, name: str, path: Path, keys: _Keys) -> Layout:
    rows, columns = _dims(keys.rows), _dims(keys.columns)
    with within("cell"):
        cell = _cell(keys.cell)
    with within("claims"):
        claims = _claims(source, keys.claims, cell)
    if claims and {*rows, *columns} - {CELL, CLAIM}:
        raise UsageError(f"a table of `claims` has only the dimensions {CLAIM!r} and {CELL!r}")
    if claims and CLAIM not in (*rows, *columns):
        rows = (CLAIM, *rows)
    if isinstance(cell, Mapping) and CELL not in (*rows, *columns):
        columns = (*columns, CELL)
    dims = *rows, *columns
    if not dims:
        raise UsageError("needs `rows` or `columns`: the dimensions of its value")
    if len(set(dims)) < len(dims):
        raise UsageError("rows and columns name a dimension twice")
    best_over = rows or columns
    if keys.best_over is not None:
        best_over = _dims(keys.best_over)
    for key, named in (("best_over", best_over), ("titles", keys.titles), ("labels", keys.labels)):
        if unknown := [dim for dim in named if dim not in dims]:
            hint = nearest(unknown[0], dims)
            raise UsageError(f"{key}: {unknown[0]!r} is in neither rows nor columns; {hint}")
    _check_best(keys)
    return Layout(
        *(source, name, path, keys.says, rows, columns, cell, claims, keys.best, best_over),
        *(keys.missing, keys.titles, keys.labels, keys.markup),
    )


def _dims(given: str | list[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _check_best(keys: _Keys) -> None:
    if keys.best is None:
        if keys.best_over is not None:
            raise UsageError("`best_over` needs `best`")
        return
    directions = [keys.best] if isinstance(keys.best, str) else keys.best.values()
    if not set(directions) <= {"max", "min"}:
        raise UsageError('best is "max" or "min", or one of them for each label')


def _cell(given: str | dict[str, str] | None) -> Template | dict[str, Template] | None:
    if given == {}:
        raise UsageError("is empty")
    if isinstance(given, dict):
        return {name: template(text) for name, text in given.items()}
    return None if given is None else template(given)


def _claims(
    source: str, given: list[str] | dict[str, dict[str, str]] | None, cell: object
) -> dict[str, ClaimRow]:
    if given is None:
        return {}
    if not given:
        raise UsageError("is empty")
    if not isinstance(cell, Mapping):
        raise UsageError('needs a name for each column, as in cell.Measured = "{mean:.2f}"')
    rows = {}
    for says in given:
        with within(repr(says)):
            reference = Reference.parse(says)
            if "/" not in reference.id:
                reference = replace(reference, id=f"{source}/{reference.id}")
            if reference.part != "estimate" or reference.percent:
                raise UsageError("a row names a claim and a point; the fields belong in `cell`")
            own = given[says] if isinstance(given, dict) else {}
            refuse_unknown(own, cell)
            rows[says] = ClaimRow(reference, {name: template(text) for name, text in own.items()})
    return rows


def template(text: str) -> Template:
    """Python's format string, in which each field says what a mark could."""
    parts: list[str | Field] = []
    try:
        for literal, says, spec, conversion in string.Formatter().parse(text):
            parts.append(literal)
            if conversion is not None:
                raise UsageError(f"a field cannot hold !{conversion}")
            if says is not None:
                parts.append(_field(says, spec or ""))
    except (ValueError, UsageError) as problem:
        raise UsageError(f"{text!r}: {problem} (a brace of the text is written twice)") from None
    return tuple(part for part in parts if part != "")


def _field(says: str, spec: str) -> Field:
    if not says.strip():
        raise UsageError("a field needs a name, as in {mean:.1f}")
    reference = Reference.parse_in_cell(says)
    example: str | float = "text"
    if reference.part in OF_A_POINT:
        example = 0.5
    elif reference.part in COUNTS:
        example = 5
    format(example, spec)  # which raises ValueError for a format that does not suit the field
    return Field(reference, spec)
