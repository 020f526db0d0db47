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
        if others:
            self._offset = 0  # it cancels in a difference
        self.name = f"log-{self._inner.name}" if logs else self._inner.name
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

    def test_of_ties(self, edge: Floats) -> Ends:
        p_value, side = self._inner.test_of_ties(self._inward(edge))
        return p_value, side * np.sign(self._scale)


class Widest(Method):
    """The interval that holds those of two methods. The first gives the name."""

    def __init__(self, first: Method, second: Method) -> None:
        self._both, self.name, self.estimate = (first, second), first.name, second.estimate

    def ends(self, tail: Numbers) -> Ends:
        lows, highs = zip(*(method.ends(tail) for method in self._both), strict=True)
        return np.minimum(*lows), np.maximum(*highs)

    def p_value(self, edge: Floats) -> Floats:
        return np.asarray(np.fmax(*(method.p_value(edge) for method in self._both)))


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

    def test_of_ties(self, edge: Floats) -> Ends:
        p_value, side = self._each(lambda method, own: method.test_of_ties(own), edge)
        return p_value, side

    def name_at(self, row: int) -> str:
        rows, method = next(piece for piece in self._pieces if piece[0][row])
        return method.name_at(int(rows[:row].sum()))


def by_rows(sample: Sample, chosen: Mask, usual: Maker, special: Maker) -> Method:
    """The `special` method at the chosen points, and the `usual` one at the others."""
    if chosen.all():
        return special(sample)
    if not chosen.any():
        return usual(sample)
    return Pieced([(~chosen, usual(sample.at(~chosen))), (chosen, special(sample.at(chosen)))])


def by_size(sample: Sample, make: Maker) -> Method:
    """For a sample whose rows may have gaps, as NaN. Points of like sizes are taken together."""
    if all(np.isfinite(side).all() for side in sample.sides):
        return make(sample)
    sizes = np.transpose([np.isfinite(side).sum(axis=-1) for side in sample.sides])
    pieces: list[tuple[Mask, Method]] = []
    for own in np.unique(sizes, axis=0):
        part = sample.at(rows := (sizes == own).all(axis=-1))
        values, *others = (x[np.isfinite(x)].reshape(len(x), -1) for x in part.sides)
        pieces.append((rows, make(replace(part, values=values, others=next(iter(others), None)))))
    return pieces[0][1] if len(pieces) == 1 else Pieced(pieces)
