"""`.idxmax` and `.idxmin`: where a value is best, and another value's numbers there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from claimcube.cubes import terms
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.statistics import Flat
from claimcube.cubes.terms import Term
from claimcube.errors import UsageError, nearest
from claimcube.labels import Label

Labels = dict[str, Label]


class Best:
    """The best labels along some dimensions, at each place on the others. The first wins a tie."""

    def __init__(self, criterion: Term, dims: Sequence[str], method: str, skipna: bool) -> None:
        self._labels = {dim: labels_along(criterion.array, dim) for dim in dims}
        self._method = method
        flat = Flat.of(criterion, dims)
        scores = np.where(np.isnan(flat.values), -np.inf, flat.values)
        if method == "idxmin":
            scores = np.where(np.isnan(flat.values), -np.inf, -flat.values)
        rounding = flat.precision * np.nan_to_num(np.abs(flat.signed))
        first = (scores + rounding >= scores.max(axis=-1, keepdims=True)).argmax(axis=-1)
        sizes = [len(labels) for labels in self._labels.values()]
        places = zip(dims, np.unravel_index(first, sizes), strict=True)
        self._positions = {dim: np.asarray(own) for dim, own in places}
        skipped = np.isnan(flat.values) if skipna else flat.left_out
        made = replace(flat, left_out=skipped).result(np.where(skipped.all(axis=-1), np.nan, 1), 0)
        # 1 where a choice was made. Elsewhere it is missing, infinite or left out.
        self._made = replace(made, left_out=np.asarray(flat.left_out.all(axis=-1)))

    def as_term(self) -> Term:
        """The labels themselves, as numbers."""
        (dim, labels), *others = self._labels.items()
        if others or isinstance(labels[0], str):
            raise UsageError(
                f".{self._method} gives a number only along one dimension of numbers; "
                f'otherwise select with it, as in score.sel(other.{self._method}("{dim}"))'
            )
        chosen = np.array(labels, float)[self._positions[dim]] * self._made.array.values
        return replace(Term.of(terms.like(self._made.array, chosen)), left_out=self._made.left_out)

    def positions_in(self, term: Term) -> dict[str, xr.Variable]:
        """By dimension, where the chosen labels are in a term that may have more of them."""
        indexers = {}
        for dim, labels in self._labels.items():
            own = {label: i for i, label in enumerate(labels_along(term.array, dim))}
            if unknown := [label for label in labels if label not in own]:
                raise UsageError(f"{dim} has no label {unknown[0]!r}; {nearest(unknown[0], own)}")
            positions = np.array([own[label] for label in labels])[self._positions[dim]]
            indexers[dim] = xr.Variable(self._made.array.dims, positions)
        return indexers

    def take_from(self, term: Term) -> Term:
        rest = term.array.isel(dict.fromkeys(self._labels, 0), drop=True)
        shape = terms.joined([Term.of(rest), self._made])
        indexers = self.positions_in(term)
        values, signed, left_out = (
            xr.Variable(term.array.dims, data).isel(indexers).set_dims(dict(shape.sizes)).values
            for data in (term.array.values, term.signed, term.left_out)
        )
        taken = Term(terms.like(shape, values), signed, left_out, term.precision)
        return terms.operate("where", [taken, self._made])

    def chosen_at(self, at: Mapping[str, int], term: Term) -> dict[str, int]:
        """The positions in `term` that were chosen for one place. Empty if none could be."""
        index = tuple(at[str(dim)] for dim in self._made.array.dims)
        if self._made.array.values[index] != 1:
            return {}
        return {dim: int(own.values[index]) for dim, own in self.positions_in(term).items()}

    def __iter__(self) -> Iterator[tuple[Labels, Labels]]:
        """Each place where a choice was made, and the labels that were chosen."""
        made = self._made.array
        axes = {str(dim): labels_along(made, str(dim)) for dim in made.dims}
        for index in map(tuple, np.argwhere(made.values == 1)):
            place = {dim: axes[dim][i] for dim, i in zip(axes, index, strict=True)}
            chosen = {dim: own[self._positions[dim][index]] for dim, own in self._labels.items()}
            yield place, chosen
