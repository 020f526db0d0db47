"""A claim on the numbers that its source published."""

import math
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from claimcube.claimfiles.model import Assertion
from claimcube.claimfiles.syntax import variables
from claimcube.claimfiles.tables import column_of
from claimcube.cubes.evaluate import Evaluation
from claimcube.cubes.printed import printed_reach, with_spreads
from claimcube.cubes.published import labels_rows, published_cube, unmatched_labels
from claimcube.cubes.terms import Floats
from claimcube.verdicts.decision import FAILS, WORST_FIRST, Decision, Edges, Estimates
from claimcube.verdicts.intervals.contract import Mask, Numbers, mean
from claimcube.verdicts.judgement import Verdict
from claimcube.verdicts.replicates import Replicates
from claimcube.verdicts.tables import Table


@dataclass(frozen=True)
class Published:
    """The source's value at each point, NaN where it has none.

    Rows for each replicate are judged as ours are. Any other number is taken as exact.
    """

    assertion: Assertion
    values: Floats
    rounding: Numbers = 0.0
    estimates: Estimates | None = None  # at the points that have a value

    @classmethod
    def of(cls, assertion: Assertion, measured: xr.Dataset | None) -> "Published":
        if assertion.published is not None:
            return cls(assertion, np.array([assertion.published]))
        assertion = _on_rows(assertion)
        if (cube := published_cube(assertion.experiment, assertion.value, measured)) is None:
            return cls(assertion, np.array([math.nan]))
        if _gives_replicates(assertion) and (measured is not None or not assertion.cluster):
            return cls._sampled(assertion, Replicates(assertion, cube))
        table = Table.of(Evaluation(assertion.joined, cube).result, assertion.replicate)
        return cls(assertion, mean(table.values), table.term.precision * mean(table.magnitudes))

    @classmethod
    def _sampled(cls, assertion: Assertion, replicates: Replicates) -> "Published":
        known = [np.isfinite(table.values) for table in replicates.tables]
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
        estimates = Estimates(replicates.sample(rows, edges, columns), replicates.choice)
        values[rows] = estimates.estimate
        return cls(assertion, values, estimates=estimates)

    def printed(self, measured: xr.Dataset) -> Floats:
        """At each point, how far the digits that were printed leave its value open."""
        assertion = self.assertion
        term = printed_reach(assertion.experiment, assertion.joined, measured)
        return mean(Table.of(term, assertion.replicate).values)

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
            rounding = np.broadcast_to(self.rounding, len(known))[known]
            verdicts[known] = edges.verdicts(values, values, rounding)
        else:
            verdicts[known] = Decision(assertion, self.estimates, edges).verdicts
        verdicts, known, asked = np.broadcast_arrays(verdicts, known, asked)
        worst = verdicts[known & asked].min(initial=len(WORST_FIRST) - 1)
        if worst == FAILS or known[asked].all():
            return WORST_FIRST[worst], ""
        return None, f"they cover {known[asked].sum()} of its {asked.sum()} points"


def _on_rows(assertion: Assertion) -> Assertion:
    return replace(assertion, value=with_spreads(assertion.value, assertion.experiment.published))


def _gives_replicates(assertion: Assertion) -> bool:
    rows = assertion.experiment.published
    columns = {column_of(rows, name) for name in variables(assertion.value)}
    own = [row for row in rows if columns & row.keys()]
    return bool(assertion.replicate and own and labels_rows(own, assertion.replicate))
