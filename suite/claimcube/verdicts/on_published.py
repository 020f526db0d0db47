"""A claim on the numbers that its source published."""

import math
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.syntax import COMPARISONS, Along, Node, Operation, variables, walk
from claimcube.claimfiles.tables import column_of
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.printed import as_published, printed_reach
from claimcube.cubes.published import labels_rows, published_cube, unmatched_labels
from claimcube.cubes.terms import Floats
from claimcube.errors import UsageError
from claimcube.verdicts.decision import FAILS, INCONCLUSIVE, WORST_FIRST, Decision, Edges, Estimates
from claimcube.verdicts.intervals.contract import Mask, Numbers, mean
from claimcube.verdicts.judgement import Verdict
from claimcube.verdicts.matrix import Matrix
from claimcube.verdicts.replicates import Replicates


@dataclass(frozen=True)
class Published:
    """The source's value at each point, NaN where it has none.

    Rows for each replicate are judged as ours are. Any other number is taken as exact.
    """

    assertion: Assertion
    values: Floats
    rounding: Numbers = 0.0
    estimates: Estimates | None = None  # at the points that have a value
    measured: xr.Dataset | None = None

    @classmethod
    def of(cls, assertion: Assertion, measured: xr.Dataset | None) -> "Published":
        if assertion.published is not None:
            return cls(assertion, np.array([assertion.published]))
        if not assertion.experiment.published:
            return cls(assertion, np.array([math.nan]))
        assertion = _on_rows(assertion)
        if (cube := published_cube(assertion.experiment, assertion.value, measured)) is None:
            return cls(assertion, np.array([math.nan]))
        if _gives_replicates(assertion) and (measured is not None or not assertion.cluster):
            return cls._sampled(assertion, Replicates(assertion, cube))
        dims = assertion.replicate_dims
        matrix = Matrix.of(Evaluation(assertion.joined, cube, dims).result, dims)
        rounding = matrix.term.precision * mean(matrix.magnitudes)
        return cls(assertion, mean(matrix.values), rounding, measured=measured)

    @classmethod
    def _sampled(cls, assertion: Assertion, replicates: Replicates) -> "Published":
        known = [np.isfinite(matrix.values) for matrix in replicates.matrices]
        columns: Mask | slice = slice(None)
        if not assertion.paired:
            rows = np.all([side.any(axis=1) for side in known], axis=0)
        else:
            # The source may have run fewer replicates than we do.
            if not assertion.bound.about_published and np.any(known):
                columns = np.any(known, axis=(0, 1))
            rows = np.all([side[:, columns] for side in known], axis=(0, 2))
        values = np.full(len(rows), math.nan)
        if not rows.any():
            return cls(assertion, values)
        edges = np.zeros((2, rows.sum()))  # where they are its centre, they get no verdict
        if not assertion.bound.about_published:
            edges = Edges.of(assertion.bound, values[rows]).both
        try:
            estimates = replicates.estimates(rows, edges, columns)
        except UsageError:  # such as a zero in a ratio, which must not keep ours from a verdict
            return cls(assertion, values)
        values[rows] = estimates.estimate
        return cls(assertion, values, estimates=estimates)

    def printed(self, measured: xr.Dataset | None) -> Floats:
        """At each point, how far the digits that were printed leave its value open."""
        assertion = self.assertion
        term = printed_reach(assertion.experiment, assertion.joined, measured)
        return mean(Matrix.of(term, assertion.replicate_dims).values)

    def unmatched(self, measured: xr.Dataset) -> str | None:
        """Its labels that are none of ours, where that could be why a point is not judged."""
        assertion, is_whole = self.assertion, np.isfinite(self.values).all()
        if assertion.published is not None or (is_whole and not assertion.bound.about_published):
            return None
        return unmatched_labels(assertion.experiment, assertion.value, measured)

    def verdict(self, asked: Mask) -> tuple[Verdict | None, str]:
        """Or None, and why the numbers do not suffice."""
        assertion, known = self.assertion, np.isfinite(self.values)
        if not known.any():
            return None, "they do not cover its value"
        if assertion.bound.about_published:
            return None, "they are the centre of its bound"
        if assertion.every and self.estimates is None:
            return None, "it holds each replicate to the bound, and they do not give each"
        verdicts = np.zeros(len(known), int)
        values = self.values[known]
        edges = Edges.of(assertion.bound, values)
        if self.estimates is None:
            verdicts[known] = self._as_exact(known, edges)
        else:
            verdicts[known] = Decision(assertion, self.estimates, edges).verdicts
        verdicts, known, asked = np.broadcast_arrays(verdicts, known, asked)
        worst = verdicts[known & asked].min(initial=len(WORST_FIRST) - 1)
        if worst == INCONCLUSIVE and self.estimates is None:
            return None, "they tie at the digits that were printed"
        if worst == FAILS or known[asked].all():
            return WORST_FIRST[worst], ""
        return None, f"they cover {known[asked].sum()} of its {asked.sum()} points"

    def _as_exact(self, known: Mask, edges: Edges) -> np.ndarray:
        """A tie that printing may have made decides nothing, in a rank or with the bound."""
        values, rounding = self.values[known], np.broadcast_to(self.rounding, len(known))[known]
        verdicts = edges.verdicts(values, values, rounding)
        doubtful = (np.abs(values - edges.both) <= rounding).any(axis=0) & (verdicts == FAILS)
        doubtful |= any(map(_orders, walk(self.assertion.value)))
        if self.assertion.published is not None or not doubtful.any():
            return verdicts
        reach = np.where(doubtful, self.printed(self.measured)[known], 0)
        return edges.verdicts(values - reach, values + reach, rounding)


def _orders(node: Node) -> bool:
    if isinstance(node, Operation):
        return node.operator in COMPARISONS
    return isinstance(node, Along) and node.method == "rank"


def _on_rows(assertion: Assertion) -> Assertion:
    return replace(assertion, value=as_published(assertion.value, assertion.experiment.published))


def _gives_replicates(assertion: Assertion) -> bool:
    rows = assertion.experiment.published
    columns = {column_of(rows, name) for name in variables(assertion.value)}
    own = [row for row in rows if columns & row.keys()]
    dims = assertion.sample_dims or assertion.replicate_dims
    return bool(dims and own and all(labels_rows(own, dim) for dim in dims))
