"""Methods that are made of others: on another scale, or each for some of the points."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from claimcube.cubes.terms import Floats
from claimcube.verdicts.intervals.contract import Ends, Mask, Method, Numbers, Sample

Maker = Callable[[Sample], Method]


class Rescaled(Method):
    """For a value that is `scale * x + offset`: a method on x, or on its logarithm.

    Two samples are each rescaled, and x is then their difference, or with `logs` their quotient.
    """

    def __init__(
        self, sample: Sample, make: Maker, scale: float, offset: float, logs: bool = False
    ) -> None:
        super().__init__(sample)
        self._scale, self._offset, self._logs = scale, offset, logs
        values, *others = map(self._inward, sample.sides)
        rounding = sample.rounding / abs(scale)
        if logs:
            rounding = rounding / np.exp(values.max(axis=-1) - sum(x.max(axis=-1) for x in others))
        second = others[0] if others else None
        self._inner = make(replace(sample, values=values, others=second, rounding=rounding))
        self._offset *= not others  # it cancels in a difference
        self.name = "log-" * logs + self._inner.name
        self.estimate = self._outward(self._inner.estimate)

    def _inward(self, value: Floats) -> Floats:
        plain = (value - self._offset) / self._scale
        return np.log(np.maximum(plain, 0)) if self._logs else plain

    def _outward(self, value: Floats) -> Floats:
        return self._scale * (np.exp(value) if self._logs else value) + self._offset

    def _ordered(self, ends: Ends) -> Ends:
        low, high = map(self._outward, ends if self._scale > 0 else ends[::-1])
        return low, high

    def ends(self, tail: Numbers) -> Ends:
        return self._ordered(self._inner.ends(tail))

    def projected(self, tail: Numbers, times: Floats) -> Ends:
        return self._ordered(self._inner.projected(tail, times))

    def p_value(self, edge: Floats) -> Floats:
        return self._inner.p_value(self._inward(edge))


class Pieced(Method):
    """Each piece is some of the points, with its own method. The first gives the name."""

    def __init__(self, pieces: Sequence[tuple[Mask, Method]]) -> None:
        self._pieces, self.name = pieces, pieces[0][1].name
        self.estimate = self._each(lambda method, _: method.estimate, 0)

    def _each(self, ask: Callable[[Method, Floats], Floats | Ends], given: Numbers) -> Floats:
        where = np.concatenate([np.flatnonzero(rows) for rows, _ in self._pieces])
        spread = np.broadcast_to(given, len(where))
        answers = [ask(method, spread[rows]) for rows, method in self._pieces]
        return np.concatenate(answers, axis=-1)[..., where.argsort()]

    def ends(self, tail: Numbers) -> Ends:
        low, high = self._each(lambda method, own: method.ends(own), tail)
        return low, high

    def p_value(self, edge: Floats) -> Floats:
        return self._each(lambda method, own: method.p_value(own), edge)


def pieced(pieces: Sequence[tuple[Mask, Method]]) -> Method:
    return pieces[0][1] if len(pieces) == 1 else Pieced(pieces)
