"""Fill a table's layout with results. What comes out belongs to no format yet."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from claimcube.claimfiles.layouts import CELL, CLAIM, Field, Layout, Markup, Template, template
from claimcube.claimfiles.references import OF_A_POINT, TEXTS, Reference
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, describe
from claimcube.output import formatting
from claimcube.records.claim_result import ClaimResult
from claimcube.records.quoting import point_of, points_at, quoted_at, spells
from claimcube.verdicts.judgement import Judgement, Point

# From a claim's ID and a preset to its result; None if that preset leaves the claim out.
LookUp = Callable[[str, str | None], ClaimResult | None]
Labels = tuple[Label, ...]
_CENTRES = "estimate", "mean", "median"


@dataclass(frozen=True)
class Piece:
    text: str
    # What the claim file's author wrote may be markup. Labels from the data never are.
    kind: Literal["written", "data", "number"] = "data"


@dataclass(frozen=True)
class Cell:
    pieces: tuple[Piece, ...] = ()
    bold: bool = False
    span: int = 1  # columns
    empty: bool = False  # none of its fields has a value
    score: tuple[float, str] | None = None  # that `best` compares, and how it is printed


@dataclass(frozen=True)
class Grid:
    head: Sequence[Sequence[Cell]]  # a line for each dimension of the columns
    body: Sequence[Sequence[Cell]]
    stubs: int  # the columns on the left that hold the rows' labels
    markup: Markup | None

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether its cells start with numbers, and so are aligned right."""
        return [
            any(cell.pieces and cell.pieces[0].kind == "number" for cell in column)
            for column in zip(*self.body, strict=True)
        ]


def tabulate(layout: Layout, look_up: LookUp) -> Grid:
    """Raises UsageError if the layout asks for something that the results cannot have."""
    filler = _Filler(layout, look_up)
    axes = filler.axes
    _check_labels(layout, axes)
    rows, columns = (
        list(itertools.product(*(axes[dim] for dim in dims)))
        for dims in (layout.rows, layout.columns)
    )
    dims = *layout.rows, *layout.columns
    cells = {
        (row, column): filler.cell(dict(zip(dims, (*row, *column), strict=True)))
        for row in rows
        for column in columns
    }
    filler.refuse_unmatched()
    for place in _best(layout, cells):
        cells[place] = replace(cells[place], bold=True)
    filled = [place for place, cell in cells.items() if not cell.empty]
    rows = _worth_showing(rows, {row for row, _ in filled})
    columns = _worth_showing(columns, {column for _, column in filled})
    # The rows of a table of claims are named by one of their cells.
    stubs = [dim for dim in layout.rows if not (layout.claims and dim == CLAIM)]
    body = [
        [*_stubs(layout, stubs, row, above), *(cells[row, column] for column in columns)]
        for above, row in itertools.pairwise([(), *rows])
    ]
    return Grid(_head(layout, stubs, columns, filler.title), body, len(stubs), layout.markup)


def default_cell(table: Judgement) -> Template:
    if table.resampled:  # which has no number for each replicate
        return template("{estimate} [{low}, {high}]")
    return template("{mean} ± {std}" if table.replicate_count > 1 else "{mean}")


class _Filler:
    """Gives the cell at each combination of labels."""

    def __init__(self, layout: Layout, look_up: LookUp) -> None:
        self._layout, self._look_up = layout, look_up
        self._matched: dict[str, bool] = {}  # whether each field's `at` has found any point
        self._indexes: dict[tuple[str, str | None], dict[object, Point]] = {}
        self.axes: dict[str, Sequence[Label]] = {}
        self.title = ""
        self._default: Template = ()
        if layout.claims:
            self.axes[CLAIM] = list(layout.claims)
            for row in layout.claims.values():
                result = look_up(row.reference.id, row.reference.preset)
                if result and result.judgement.points and row.reference.at:
                    point_of(result, row.reference.at)  # which refuses a mistyped label
        else:
            own = look_up(layout.id, None)
            if own is None or own.claim is None or own.claim.assertion is None:
                raise UsageError(f"there is no table {layout.id!r} under this preset")
            self.axes |= own.judgement.order
            self.title = own.claim.unit or own.claim.assertion.text
            self._default = default_cell(own.judgement)
        if isinstance(layout.cell, Mapping):
            self.axes[CELL] = list(layout.cell)

    def cell(self, at: Mapping[str, Label]) -> Cell:
        layout, pieces, values = self._layout, [], []
        for part in self._template(at):
            if isinstance(part, str):
                pieces.append(Piece(part, "written"))
                continue
            value = self._value(part.reference, at)
            values.append((part, value))
            if value is None:
                pieces.append(Piece(layout.missing, "written"))
            else:
                pieces.append(_printed(part, value))
        if values and all(value is None for _, value in values):
            return Cell((Piece(layout.missing, "written"),), empty=True)
        return Cell(tuple(pieces), score=_score(values))

    def _template(self, at: Mapping[str, Label]) -> Template:
        layout = self._layout
        if not isinstance(layout.cell, Mapping):
            return self._default if layout.cell is None else layout.cell
        name = str(at[CELL])
        if layout.claims:
            return layout.claims[str(at[CLAIM])].cells.get(name, layout.cell[name])
        return layout.cell[name]

    def _value(self, field: Reference, at: Mapping[str, Label]) -> float | str | None:
        layout = self._layout
        row = layout.claims[str(at[CLAIM])].reference if layout.claims else Reference(layout.id)
        claim_id, preset = field.id or row.id, field.preset or row.preset
        if (result := self._look_up(claim_id, preset)) is None:
            return None
        if field.part in TEXTS:
            return str(getattr(result.claim, field.part))
        dims = result.judgement.points[0].at if result.judgement.points else {}
        if layout.claims:
            wanted = {dim: text for dim, text in row.at.items() if dim in dims}
        else:
            wanted = {dim: str(at[dim]) for dim in layout.value_dims if dim in dims}
        wanted |= field.at
        point = None
        if wanted:
            point = self._point(result, preset, wanted, None if field.at or layout.claims else at)
            if field.at:
                asked = f"{field.id or 'the table'} has no point at {describe(field.at)}"
                self._matched[asked] = self._matched.get(asked, False) or point is not None
            if point is None:
                return None
        elif field.part in OF_A_POINT and result.judgement.points:
            point = point_of(result, {})
        value = quoted_at(field.part, result, point)
        if field.percent and isinstance(value, float):
            return 100 * value
        return value

    def _point(
        self,
        result: ClaimResult,
        preset: str | None,
        wanted: Mapping[str, str],
        entry: Mapping[str, Label] | None,
    ) -> Point | None:
        """With an `entry` that names the point in full, an index spares a search for each cell."""
        points = result.judgement.points
        if entry and points and wanted.keys() == points[0].at.keys():
            if (key := (result.id, preset)) not in self._indexes:
                self._indexes[key] = {point.key: point for point in points}
            found = self._indexes[key].get(tuple(sorted((dim, entry[dim]) for dim in wanted)))
        else:
            found = point_of(result, wanted) if points_at(result, wanted) else None
        if found is None and len(points) < result.judgement.point_count:
            raise UsageError(f"the record of {result.id} is abridged, and lacks {describe(wanted)}")
        return found

    def refuse_unmatched(self) -> None:
        """A label that no entry has is a typing mistake, and not a column of gaps."""
        if unmatched := [asked for asked, matched in self._matched.items() if not matched]:
            raise UsageError(f"cell: {unmatched[0]}")


def _printed(field: Field, value: float | str) -> Piece:
    if isinstance(value, str):
        return Piece(format(value, field.format))
    if not field.format:
        return Piece(formatting.number(value), "number")
    text = format(value, field.format)
    if value and not any(digit in text for digit in "123456789"):
        text = format(0.0, field.format)  # without the minus of "-0.0"
        if field.reference.part == "p_value":
            before, _, after = text.rpartition("0")
            text = f"<{before}1{after}"
    return Piece(text, "number")


def _score(values: Sequence[tuple[Field, float | str | None]]) -> tuple[float, str] | None:
    """The cell's first mean, median or estimate; if it has none, its first number."""
    numbers = [pair for pair in values if pair[0].reference.part in OF_A_POINT]
    centres = [pair for pair in numbers if pair[0].reference.part in _CENTRES]
    field, value = next(iter(centres or numbers), (None, None))
    if field is None or value is None:
        return None
    return float(value), _printed(field, value).text


def _best(
    layout: Layout, cells: Mapping[tuple[Labels, Labels], Cell]
) -> list[tuple[Labels, Labels]]:
    """All that print as the best of their group does, since a reader can see no difference."""
    dims = *layout.rows, *layout.columns
    groups: dict[Labels, dict[tuple[Labels, Labels], tuple[float, str]]] = defaultdict(dict)
    for (row, column), cell in cells.items():
        labels = zip(dims, (*row, *column), strict=True)
        group = tuple(label for dim, label in labels if dim not in layout.best_over)
        if cell.score:
            groups[group][row, column] = cell.score
    best = []
    for group, scores in groups.items():
        direction = layout.best
        if isinstance(direction, Mapping):
            named = (d for text, d in direction.items() if any(spells(text, x) for x in group))
            direction = next(named, None)
        if direction is not None:
            _, printed = max(scores.values()) if direction == "max" else min(scores.values())
            best += [place for place, (_, text) in scores.items() if text == printed]
    return best


def _check_labels(layout: Layout, axes: Mapping[str, Sequence[Label]]) -> None:
    if isinstance(layout.best, Mapping):
        known = [x for dim, labels in axes.items() if dim not in layout.best_over for x in labels]
        for text in layout.best:
            if not any(spells(text, label) for label in known):
                raise UsageError(f"best: there is no label {text!r}; {nearest(text, known)}")


def _worth_showing(lines: list[Labels], filled: set[Labels]) -> list[Labels]:
    """An empty row or column is dropped only if each of its labels is in sight elsewhere."""
    seen = {pair for labels in filled for pair in enumerate(labels)}
    return [x for x in lines if x in filled or not filled or not seen.issuperset(enumerate(x))]


def _label(layout: Layout, dim: str, label: Label) -> Piece:
    for text, printed in layout.labels.get(dim, {}).items():
        if spells(text, label):
            return Piece(printed, "written")
    if dim == CELL and isinstance(layout.cell, Mapping):
        return Piece(str(label), "written")
    if isinstance(label, bool):
        return Piece(str(label).lower())
    return Piece(str(label))


def _title(layout: Layout, dim: str) -> Piece:
    if dim in layout.titles:
        return Piece(layout.titles[dim], "written")
    return Piece("" if dim == CELL and isinstance(layout.cell, Mapping) else dim)


def _stubs(layout: Layout, stubs: Sequence[str], row: Labels, above: Labels) -> list[Cell]:
    """A label that only repeats the row above is left blank."""
    return [
        Cell() if row[: i + 1] == above[: i + 1] else Cell((_label(layout, dim, row[i]),))
        for i, dim in enumerate(layout.rows)
        if dim in stubs
    ]


def _head(
    layout: Layout, stubs: Sequence[str], columns: Sequence[Labels], title: str
) -> list[list[Cell]]:
    titles = [Cell((_title(layout, dim),)) for dim in stubs]
    if not layout.columns:
        return [[*titles, Cell((Piece(title),))]]
    lines = []
    for depth, dim in enumerate(layout.columns):
        line = list(titles) if dim == layout.columns[-1] else [Cell() for _ in stubs]
        for labels, run in itertools.groupby(column[: depth + 1] for column in columns):
            label = _label(layout, dim, labels[-1])
            pieces: tuple[Piece, ...] = (label,)
            # A bare number above a column does not say what it is a number of.
            if label.kind == "data" and not isinstance(labels[-1], str):
                pieces = (_title(layout, dim), Piece(" = "), label)
            line.append(Cell(pieces, span=len(list(run))))
        lines.append(line)
    return lines
