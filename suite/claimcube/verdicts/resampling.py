"""The bootstrap of any statistic: compute the value again on each resample of the replicates.

With `strata`, the replicates are drawn afresh within each stratum, as Agarwal and others propose
in "Deep Reinforcement Learning at the Edge of the Statistical Precipice".
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from claimcube.claimfiles.averages import halves
from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.syntax import Along, Node, Pick, Relation, Select, collapses, operands
from claimcube.cubes import terms
from claimcube.cubes.assemble import labels_along
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.terms import Floats, Term
from claimcube.errors import UsageError, nearest
from claimcube.plan.reads import different_labels
from claimcube.verdicts.decision import Estimates
from claimcube.verdicts.intervals.bootstrap import RESAMPLES, Percentiles, check_size
from claimcube.verdicts.intervals.contract import Ends, Mask, Method, Numbers, Sample
from claimcube.verdicts.matrix import Matrix

_RESAMPLE = " resample"  # a dimension that no value can name by chance
_AT_ONCE = 125_000  # numbers drawn


class Resampler:
    """Raises UsageError where the value has no replicates to draw, or has them left over."""

    def __init__(self, assertion: Assertion, evaluation: Evaluation, cube: xr.Dataset) -> None:
        self._value, self._cube = assertion.joined, cube
        (self._dim,), self._strata = assertion.replicate_dims, assertion.strata
        if self._dim in evaluation.result.array.dims:
            raise UsageError(f"the value reduces over {self._dim!r} in part, and still has it")
        self._fixed: dict[int, Term] = {}
        self._samples: list[dict[int, Term]] = [{}] if assertion.paired else [{}, {}]
        for node, side in self._inputs(self._value, 0, assertion.paired):
            term = evaluation.term_of(node)
            if self._dim in term.array.dims:
                self._samples[side][id(node)] = self._arranged(term)
            else:
                self._fixed[id(node)] = term
        self.counts = [self._count(sample) for sample in self._samples]
        inputs = [term.array for sample in self._samples for term in sample.values()]
        self.strata = inputs[0].sizes[self._strata] if self._strata else 1
        self._size = sum(array.size for array in inputs)
        check_size(evaluation.result.array.size, self._size)

    def _inputs(self, node: Node, side: int, is_split: bool) -> Iterator[tuple[Node, int]]:
        """The largest steps that still have a number for each replicate, with their sample."""
        if not any(collapses(node, dim) for dim in (self._dim, self._strata) if dim):
            yield node, side
            return
        if isinstance(node, Pick):
            raise UsageError("choose a label with .sel before the statistic of the replicates")
        splits = not is_split and (len(halves(node)) == 2 or _is_prob_better(node))
        for i, operand in enumerate(operands(node)):
            yield from self._inputs(operand, i if splits else side, is_split or splits)

    def _arranged(self, term: Term) -> Term:
        """With the replicates last and in order, since the order of a file must not matter."""
        dims = term.array.dims
        if self._strata and self._strata not in dims:
            raise UsageError(
                f"strata: the value has no {self._strata!r}; {nearest(self._strata, dims)}"
            )
        last = [dim for dim in (self._strata, self._dim) if dim]
        term = term.transposed([*(str(dim) for dim in dims if dim not in last), *last])
        labels = labels_along(term.array, self._dim)
        return term.take(self._dim, sorted(range(len(labels)), key=labels.__getitem__))

    def _count(self, sample: dict[int, Term]) -> int:
        if not sample:
            raise UsageError(f"the value has no dimension {self._dim!r} of replicates to resample")
        for dim in filter(None, (self._dim, self._strata)):
            first, *others = (labels_along(term.array, dim) for term in sample.values())
            for labels in others:
                if labels != first:
                    raise UsageError(different_labels(dim, first, labels))
        return next(iter(sample.values())).array.sizes[self._dim]

    def draws(self) -> Floats:
        """The value on each resample, with a row for each point."""
        generator, step = np.random.default_rng(0), max(1, _AT_ONCE // self._size)
        batches = []
        for done in range(0, RESAMPLES, step):
            given = dict(self._fixed)
            for sample in self._samples:
                taken = self._positions(generator, min(step, RESAMPLES - done), sample)
                given |= {key: self._taken(term, taken) for key, term in sample.items()}
            result = Evaluation(self._value, self._cube, [self._dim], given).result
            batches.append(Matrix.of(result, [_RESAMPLE]).values)
        drawn = np.concatenate(batches, axis=1)
        return np.where(np.isfinite(drawn), drawn, np.nan)

    def _positions(
        self, generator: np.random.Generator, resamples: int, sample: dict[int, Term]
    ) -> np.ndarray:
        """Flat, on the strata and the replicates. Each stratum draws by the rank of its label."""
        array = next(iter(sample.values())).array
        count = array.sizes[self._dim]
        if not self._strata:
            return generator.integers(count, size=(resamples, count))
        ranks = np.argsort(labels_along(array, self._strata)).argsort()
        taken = generator.integers(count, size=(resamples, len(ranks), count))
        if (np.diff(ranks) < 0).any():
            taken = taken[:, ranks]
        taken += count * np.arange(len(ranks))[:, None]
        return taken

    def _taken(self, term: Term, positions: np.ndarray) -> Term:
        array, others = term.array, term.array.ndim - (positions.ndim - 1)
        dims = (*array.dims[:others], _RESAMPLE, *array.dims[others:])
        labels = {dim: array[dim].values for dim in array.indexes if dim != self._dim}

        def take(data: np.ndarray) -> np.ndarray:
            return np.take(data.reshape(*array.shape[:others], -1), positions, axis=-1)

        drawn = Term.of(xr.DataArray(take(array.values), labels, dims), terms.UNTRACKED)
        return replace(drawn, left_out=take(term.left_out)) if term.left_out.any() else drawn


def _is_prob_better(node: Node) -> bool:
    return isinstance(node, Relation) and node.method == "prob_better"


class Resampled(Estimates):
    """`sample` holds the statistic itself, at the `rows` of the value's points."""

    def __init__(self, sample: Sample, rows: Mask, resampler: Resampler, value: Node) -> None:
        drawn, count = resampler.draws()[rows], min(resampler.counts)
        self.sample, self.estimate = sample, sample.values[:, 0]
        self.method = Percentiles(sample, self.estimate, drawn, count, resampler.strata)
        self.counts = np.full(len(drawn), count)
        self.alone = self.counts < 2
        self.constant = (np.ptp(drawn, axis=1) <= sample.rounding) & ~self.alone
        while isinstance(value, Select) or (isinstance(value, Along) and value.method == "mean"):
            value = value.operand
        if _is_prob_better(value):
            # Winning every pair is no certainty. It is as likely as so many successes in a row.
            always = self.constant & np.isin(self.estimate, (0, 1))
            self.method = _OrAllWon(self.method, always, count * resampler.strata)
            self.constant &= ~always
        self._drawn = drawn

    def span(self) -> Ends:
        numbers = np.column_stack([self._drawn, self.estimate])
        return np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)

    def projected(self, row: int, tail: float, times: Floats) -> Ends:
        estimate = self.estimate[row]
        low, high = (
            estimate + (end[row] - estimate) / times**0.5 for end in self.method.ends(tail)
        )
        return low, high


class _OrAllWon(Method):
    def __init__(self, inner: Method, rows: Mask, pairs: int) -> None:
        super().__init__(inner.sample)
        self.name, self.estimate = inner.name, inner.estimate
        self._inner, self._rows, self._pairs = inner, rows, pairs

    def ends(self, tail: Numbers) -> Ends:
        low, high = self._inner.ends(tail)
        least = np.power(tail, 1 / self._pairs)
        low = np.where(self._rows, self.estimate * least, low)
        return low, np.where(self._rows, 1 - (1 - self.estimate) * least, high)
