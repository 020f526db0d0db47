"""Gather what a claim is judged on: one sample, or two, and the clusters that they fall in."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.replication import Folds
from claimcube.claimfiles.syntax import Node, Operation, readings
from claimcube.cubes import omissions
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats, Term, operate
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, describe
from claimcube.plan.reads import different_labels
from claimcube.results.contract import UNREAD
from claimcube.verdicts import forms
from claimcube.verdicts.answers import Answers, are_successes, counted_once
from claimcube.verdicts.choice import Choice
from claimcube.verdicts.decision import Estimates
from claimcube.verdicts.intervals.contract import Mask, Sample
from claimcube.verdicts.matrix import Matrix
from claimcube.verdicts.resampling import Resampled, Resampler
from claimcube.verdicts.rounding import at_an_edge, typical

MOST_FOLDS = 20  # more labels than this are likely to be several rounds, end to end


class Replicates:
    """Raises UsageError where the value cannot be computed."""

    def __init__(self, assertion: Assertion, cube: xr.Dataset) -> None:
        self._assertion, self._cube, dims = assertion, cube, assertion.sample_dims
        independent = () if assertion.paired else assertion.replicate_dims
        self._sides = [(side, Evaluation(side, cube, independent)) for side in assertion.sides]
        self.evaluations = [evaluation for _, evaluation in self._sides]
        terms = [evaluation.result for evaluation in self.evaluations]
        for term, dim in itertools.product(terms, dims):
            if dim not in term.array.dims:
                raise UsageError(
                    f"the value has no dimension {dim!r} of replicates "
                    f"({nearest(dim, term.array.dims)}); `replicate = false` judges it as exact"
                )
        if len(terms) == 2:
            omissions.compare_samples(terms, [each.omissions for each in self.evaluations])
            if not (assertion.paired or assertion.experiment.origin.has_cells):
                terms = [_without_absent(*side, dims) for side in self._sides]
            terms = _on_the_same_points(terms, dims)
        self.matrices = [Matrix.of(term, dims) for term in terms]
        first, last = self.matrices[0].along, self.matrices[-1].along
        for dim in dims:
            if assertion.paired and first[dim] != last[dim]:
                raise UsageError(different_labels(dim, first[dim], last[dim]))
        self.folds = self._folds()
        self.resampler = None
        if assertion.is_resampled:
            self.resampler = Resampler(assertion, self.evaluations[0], cube)

    def _folds(self) -> int:
        """The k of k-fold cross-validation, or 0 where there is none."""
        folds, known = (
            self._assertion.folds,
            {*self._cube.dims, *self._cube.encoding.get(UNREAD, ())},
        )
        if folds.dim not in (*known, None, Folds.dim):
            hint = nearest(folds.dim, self._cube.dims)
            raise UsageError(f"folds: there is no dimension {folds.dim!r}; {hint}")
        if (dim := self._assertion.fold_dim) is None:
            return 0
        if folds.count is None and self._cube.sizes[dim] > MOST_FOLDS:
            raise UsageError(
                f"{dim!r} has {self._cube.sizes[dim]} labels, which may be several rounds of "
                f"cross-validation: give the folds in one round, as in folds = {{ {dim} = 10 }}"
            )
        return folds.count or max(2, self._cube.sizes[dim])

    @property
    def labels(self) -> list[Label]:
        first, last = self.matrices[0].replicates, self.matrices[-1].replicates
        return first if self._assertion.paired else sorted({*first, *last})

    @property
    def asked(self) -> Mask:
        """The points that `.where` keeps."""
        return np.all([~m.rows(m.term.left_out).all(axis=1) for m in self.matrices], axis=0)

    @cached_property
    def magnitudes(self) -> list[Floats]:
        """By side, of the numbers that went into each value; NaN where there is none."""
        return [np.where(np.isfinite(m.values), m.magnitudes, np.nan) for m in self.matrices]

    @property
    def _divides(self) -> bool:
        value = self._assertion.value
        return len(self.matrices) == 2 and isinstance(value, Operation) and value.operator == "/"

    def refuse_gaps(self, kept: Mask) -> None:
        for matrix, evaluation in zip(self.matrices, self.evaluations, strict=True):
            if (unknown := matrix.rows(matrix.term.unknown) & kept[:, None]).any():
                at = matrix.positions(*np.argwhere(unknown)[0])
                own = {dim: at[dim] for dim in map(str, evaluation.result.array.dims)}
                raise UsageError(evaluation.why_not_finite(own))
            if self._assertion.paired and matrix.rows(matrix.term.left_out)[kept].any():
                raise UsageError(
                    ".where leaves out some of a point's replicates: say what they are worth with "
                    ".fillna, or drop them with .dropna"
                )

    def estimates(
        self, rows: Mask, edges: Floats, columns: Mask | slice = slice(None)
    ) -> Estimates:
        """`edges` holds the lower and the upper edge of the bound at each of the rows."""
        sample = self._sample(rows, edges, columns)
        if self.resampler:
            return Resampled(sample, rows, self.resampler, self._assertion.joined)
        choice = self._choice
        if choice.quotient and choice.takes_logarithms:
            self._refuse_zeros(choice.quotient, rows)
        elif choice.quotient and choice.quotient.denominator:
            weights = Evaluation(choice.quotient.denominator, self._cube).result
            matrix = Matrix.of(weights, self._assertion.sample_dims)
            sample = replace(sample, weights=matrix.values[rows][:, columns])
        if answers := self._answers_that_may_repeat(sample):
            levels = self._shared([each.outcomes for each in answers])
            values = [each.values[rows][:, columns] for each in answers]
            sample = replace(sample, answers=counted_once(values, sample.all_equal, bool(levels)))
            choice = replace(choice, answer_outcomes=levels)
        return Estimates(sample, choice)

    def _sample(self, rows: Mask, edges: Floats, columns: Mask | slice) -> Sample:
        values, *others = (matrix.values[rows][:, columns] for matrix in self.matrices)
        sizes = [side[rows][:, columns] for side in self.magnitudes]
        precision = max(matrix.term.precision for matrix in self.matrices)
        ties = typical(sizes, self._divides, precision, edges)
        if not others:
            ties = np.maximum(ties, at_an_edge(values, precision * sizes[0], edges))
        ties = np.nan_to_num(ties)
        groups = self._groups
        if groups is not None and not isinstance(columns, slice):
            groups = np.unique(groups[columns], return_inverse=True)[1]
        second = others[0] if others else None
        sample = Sample(values, ties.min(axis=0), second, groups, self._divides, ties)
        if not self.folds:
            return sample
        first, labels = next(iter(self.matrices[0].along.items()))
        is_whole = values.shape[-1] == len(self.matrices[0].replicates)
        rounds = len(labels) if is_whole and first != self._assertion.fold_dim else 1
        return replace(sample, overlap=1 / (self.folds - 1), rounds=rounds)

    @cached_property
    def _success(self) -> float:
        """What a success is worth, in a variable of zeros: as much as in the others."""
        each = (forms.success_in(r, own) for side, own in self._sides for r in readings(side))
        return max(filter(None, each), default=1)

    def _shared(self, each: list[forms.Outcomes | None]) -> forms.Outcomes | None:
        """The outcomes of both samples, if an interval of counts applies to them."""
        first, *others = each
        if first is None or self._assertion.interval == "t":
            return None
        if others and (others != [first] or len(first) > 2 or self._divides):
            return None
        return first

    @cached_property
    def _choice(self) -> Choice:
        assertion = self._assertion
        if assertion.replicate is None or assertion.every:
            return Choice(every=True)  # the range of one number is that number
        counted = self._shared([forms.outcomes(*side, self._success) for side in self._sides])
        (value, _), *others = self._sides
        if assertion.statistic == "median" or (others and assertion.paired):
            counted = None
        quotient = None
        if self._divides:
            quotient = forms.Quotient(of_one_variable=forms.is_one_variable(*assertion.sides))
        elif not (others or counted or assertion.statistic or assertion.interval == "t"):
            quotient = forms.quotient(value)
        if assertion.interval in ("log-t", "fieller") and not quotient:
            raise UsageError(f'interval = "{assertion.interval}" needs a value of the form A / B')
        keys = assertion.interval, False, assertion.paired, assertion.statistic
        return Choice(*keys, counted, quotient=quotient, score=forms.score(value))

    def _answers_that_may_repeat(self, sample: Sample) -> list[Answers]:
        assertion, choice = self._assertion, self._choice
        if choice.every or choice.outcomes or choice.quotient or assertion.statistic == "median":
            return []
        if assertion.interval == "t" or self._divides or self.folds:
            return []
        if not (sample.all_equal.any() or all(are_successes(*side) for side in self._sides)):
            return []
        sides = zip(self._sides, self.matrices, strict=True)
        found = [Answers.of(*side, matrix, self._cube, self._success) for side, matrix in sides]
        return [each for each in found if each] if all(found) else []

    def _refuse_zeros(self, quotient: forms.Quotient, rows: Mask) -> None:
        # Below this, taking the offset away leaves only rounding.
        floor = abs(quotient.offset / quotient.scale) * 1e-12
        for matrix in self.matrices:
            if (low := (quotient.inward(matrix.values) <= floor) & rows[:, None]).any():
                at = matrix.positions(*np.argwhere(low)[0])
                place = describe({d: labels_along(matrix.term.array, d)[i] for d, i in at.items()})
                raise UsageError(
                    f"the ratio is 0 or negative at {place}, so it has no geometric mean: "
                    'interval = "fieller" takes the ratio of the means instead'
                )

    @cached_property
    def _groups(self) -> NDArray[np.intp] | None:
        name, matrix = self._assertion.cluster, self.matrices[0]
        if name is None:
            return None
        if name in matrix.along:
            shape = [len(labels) for labels in matrix.along.values()]
            return np.indices(shape)[list(matrix.along).index(name)].ravel()
        (replicate,) = matrix.along
        codes = _cluster_codes(self._cube, name, replicate)
        if replicate in codes.indexes:
            codes = codes.sel({replicate: matrix.term.array[replicate].values})
        elif codes.size != len(matrix.replicates):
            raise UsageError(f"cluster: {replicate!r} needs labels, for the value to select on it")
        ordered = codes.values[matrix.order[replicate]]
        if (ordered < 0).any():
            label = matrix.replicates[ordered.argmin()]
            raise UsageError(f"cluster: {replicate}={label} has no {name}")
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
    if (is_split := ((codes >= 0) & (codes != each[:, None])).any(axis=1)).any():
        position = is_split.argmax()
        raise UsageError(
            f"cluster: {replicate}={labels_along(cube, replicate)[position]} is in more than one "
            f"{name}: give each its own label"
        )
    labels = {replicate: cube[replicate].values} if replicate in cube.indexes else {}
    return xr.DataArray(each, labels, [replicate])


def _without_absent(side: Node, evaluation: Evaluation, dims: Sequence[str]) -> Term:
    """A file's sample has the replicates that have rows. One with only some numbers is a gap."""
    term = evaluation.result
    absent = xr.ones_like(term.array, bool)
    for reading in readings(side):
        empty = evaluation.term_of(reading).array.isnull()
        empty = empty.all([dim for dim in empty.dims if dim not in term.array.dims])
        absent = absent & empty.reindex_like(term.array, fill_value=False)
    # A point with no replicate at all is missing, and not merely small.
    absent = (absent & ~absent.all(dims)).transpose(*term.array.dims)
    return replace(term, left_out=term.left_out | (absent.values & np.isnan(term.array.values)))


def _on_the_same_points(terms: list[Term], dims: Sequence[str]) -> list[Term]:
    firsts = [Term.of(term.array.isel(dict.fromkeys(dims, 0), drop=True)) for term in terms]
    points = operate("-", firsts).array
    spread = []
    for term in terms:
        array, _ = xr.broadcast(term.array, points)
        _, magnitude, left_out = term.over(array)
        spread.append(Term(array, magnitude, left_out, term.precision))
    return spread
