"""Gather what a claim is judged on: one sample, or two, and the clusters that they fall in."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.syntax import Node, Operation
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats, Term, operate
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label
from claimcube.plan.reads import different_labels
from claimcube.results.contract import UNREAD
from claimcube.verdicts.choice import Choice
from claimcube.verdicts.forms import outcomes, quotient, readings
from claimcube.verdicts.intervals.contract import Mask, Sample
from claimcube.verdicts.rounding import at_an_edge, typical
from claimcube.verdicts.tables import Table


class Replicates:
    """Raises UsageError where the value cannot be computed."""

    def __init__(self, assertion: Assertion, cube: xr.Dataset) -> None:
        self._assertion, self._cube, replicate = assertion, cube, assertion.replicate
        self._sides = [(side, Evaluation(side, cube)) for side in assertion.sides]
        terms = [evaluation.result for _, evaluation in self._sides]
        for dims in (term.array.dims for term in terms):
            if replicate and replicate not in dims:
                raise UsageError(
                    f"the value has no dimension {replicate!r} of replicates "
                    f"({nearest(replicate, dims)}); `replicate = false` judges it as exact"
                )
        if not assertion.paired and not assertion.experiment.origin.has_cells:
            terms = [_without_absent(*side, str(replicate)) for side in self._sides]
        if len(terms) == 2:
            terms = _on_the_same_points(terms, str(replicate))
        self.tables = [Table.of(term, replicate) for term in terms]
        first, last = self.tables[0].replicates, self.tables[-1].replicates
        if len(terms) == 2 and assertion.paired and first != last:
            raise UsageError(different_labels(str(replicate), first, last))

    @property
    def labels(self) -> list[Label]:
        first, last = self.tables[0].replicates, self.tables[-1].replicates
        return first if self._assertion.paired else sorted({*first, *last})

    @property
    def reduced(self) -> dict[str, tuple[int, str]]:
        return {dim: n for _, evaluation in self._sides for dim, n in evaluation.reduced.items()}

    @property
    def asked(self) -> Mask:
        """The points that `.where` keeps."""
        return np.all([~t.rows(t.term.left_out).all(axis=1) for t in self.tables], axis=0)

    @cached_property
    def magnitudes(self) -> list[Floats]:
        """By side, of the numbers that went into each value; NaN where there is none."""
        return [np.where(np.isfinite(t.values), t.magnitudes, np.nan) for t in self.tables]

    @property
    def _divides(self) -> bool:
        value = self._assertion.value
        return len(self.tables) == 2 and isinstance(value, Operation) and value.operator == "/"

    def refuse_gaps(self, kept: Mask) -> None:
        for table, (_, evaluation) in zip(self.tables, self._sides, strict=True):
            if (unknown := table.rows(table.term.unknown) & kept[:, None]).any():
                at = table.positions(*np.argwhere(unknown)[0])
                own = {dim: at[dim] for dim in map(str, evaluation.result.array.dims)}
                raise UsageError(evaluation.why_not_finite(own))
            if self._assertion.paired and table.rows(table.term.left_out)[kept].any():
                raise UsageError(
                    ".where leaves out some of a point's replicates: drop them with .dropna"
                )

    def sample(self, rows: Mask, edges: Floats, columns: Mask | slice = slice(None)) -> Sample:
        """`edges` holds the lower and the upper edge of the bound at each of the rows."""
        values, *others = (table.values[rows][:, columns] for table in self.tables)
        sizes = [side[rows][:, columns] for side in self.magnitudes]
        precision = max(table.term.precision for table in self.tables)
        ties = typical(sizes, self._divides, precision, edges)
        if not others:
            ties = np.maximum(ties, at_an_edge(values, precision * sizes[0], edges))
        ties = np.nan_to_num(ties)
        groups = self._groups
        if groups is not None and not isinstance(columns, slice):
            groups = np.unique(groups[columns], return_inverse=True)[1]
        second = others[0] if others else None
        return Sample(values, ties.min(axis=0), second, groups, self._divides, ties)

    @property
    def choice(self) -> Choice:
        assertion = self._assertion
        if assertion.replicate is None:
            return Choice(every=True)  # the range of one number is that number
        keys = assertion.interval, assertion.every, assertion.paired, assertion.statistic
        first, *others = (outcomes(side, evaluation) for side, evaluation in self._sides)
        counted = first if all(other == first for other in others) else None
        if assertion.statistic == "median" or (others and assertion.paired):
            counted = None
        if others:
            return Choice(*keys, counted, (1, 0) if self._divides else None)
        return Choice(*keys, counted, quotient(assertion.value))

    @cached_property
    def _groups(self) -> NDArray[np.intp] | None:
        name, replicate = self._assertion.cluster, str(self._assertion.replicate)
        if name is None:
            return None
        table = self.tables[0]
        codes = _cluster_codes(self._cube, name, replicate)
        if replicate in codes.indexes:
            codes = codes.sel({replicate: table.term.array[replicate].values})
        elif codes.size != len(table.replicates):
            raise UsageError(f"cluster: {replicate!r} needs labels, for the value to select on it")
        ordered = codes.values[table.order[replicate]]
        for position in np.flatnonzero(ordered < 0)[:1]:
            raise UsageError(f"cluster: {replicate}={table.replicates[position]} has no {name}")
        # Numbered by their first replicate, so that the order of a file's rows does not matter.
        _, firsts, groups = np.unique(ordered, return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[groups]


def _cluster_codes(cube: xr.Dataset, name: str, replicate: str) -> xr.DataArray:
    """A number for each replicate's group; -1 where it has none."""
    if name not in cube.variables:
        known = sorted({*map(str, cube.variables), *cube.encoding.get(UNREAD, ())} - {*cube.dims})
        raise UsageError(
            f"cluster: there is no column or coordinate {name!r}; {nearest(name, known)}"
        )
    if name in cube.dims or replicate not in cube[name].dims:
        raise UsageError(f"cluster: {name!r} must give each {replicate} one group")
    given = cube[name].transpose(replicate, ...).values
    numbered, names = pd.factorize(given.ravel())
    blank = np.flatnonzero(np.asarray(names, object) == "")
    codes = np.where(np.isin(numbered, blank), -1, numbered).reshape(len(given), -1)
    each = codes.max(axis=1)
    for position in np.flatnonzero(((codes >= 0) & (codes != each[:, None])).any(axis=1))[:1]:
        raise UsageError(
            f"cluster: {replicate}={labels_along(cube, replicate)[position]} is in more than one "
            f"{name}: give each its own label"
        )
    labels = {replicate: cube[replicate].values} if replicate in cube.indexes else {}
    return xr.DataArray(each, labels, [replicate])


def _without_absent(side: Node, evaluation: Evaluation, replicate: str) -> Term:
    """A file's sample has the replicates that have rows. One with only some numbers is a gap."""
    term = evaluation.result
    absent = xr.ones_like(term.array, bool)
    for reading in readings(side):
        empty = evaluation.term_of(reading).array.isnull()
        empty = empty.all([dim for dim in empty.dims if dim not in term.array.dims])
        absent = absent & empty.reindex_like(term.array, fill_value=False)
    # A point with no replicate at all is missing, and not merely small.
    absent = (absent & ~absent.all(replicate)).transpose(*term.array.dims)
    return replace(term, left_out=term.left_out | absent.values)


def _on_the_same_points(terms: list[Term], replicate: str) -> list[Term]:
    points = operate("-", [term.take(replicate, 0) for term in terms]).array
    spread = []
    for term in terms:
        array, _ = xr.broadcast(term.array, points)
        _, magnitude, left_out = term.over(array)
        spread.append(Term(array, magnitude, left_out, term.precision))
    return spread
