"""From numbers to places along an axis, and the round numbers that label it."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

_MARGIN = 0.07  # of the numbers' range, left free at each end
_CHARACTERS = 38  # that fit along an axis on a phone
_HUGE = 1e300  # beyond this a range with its margins would overflow


@dataclass(frozen=True)
class Scale:
    low: float  # as logarithms, on a log scale
    high: float
    log: bool = False
    ticks: Sequence[tuple[float, str]] = ()

    def __call__(self, value: float) -> float:
        """From 0 to 1. What lies beyond the axis is drawn at its end."""
        if self.log:
            value = math.log10(value) if value > 0 else -math.inf
        return min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))

    def thinned(self, room: int) -> "Scale":
        """With only as many ticks as an axis of `room` characters can label."""
        choices = (self.ticks[::step] for step in range(1, len(self.ticks)))
        ends = self.ticks[:: max(1, len(self.ticks) - 1)]
        return replace(self, ticks=next((own for own in choices if _fit(self, own, room)), ends))


def linear(values: Sequence[float], most_ticks: int = 5) -> Scale:
    low, high = _padded(*(max(-_HUGE, min(_HUGE, end)) for end in (min(values), max(values))))
    power = math.floor(math.log10((high - low) / most_ticks))
    ticks: list[tuple[float, str]] = []
    for exponent, unit in itertools.product(range(power, power + 3), (1, 2, 5)):
        step = float(f"{unit}e{exponent}")
        counts = range(math.ceil(low / step), math.floor(high / step) + 1)
        if len(counts) < 2 and ticks:  # a single tick tells no distances: keep two finer ones
            ticks = [ticks[0], ticks[-1]]
            break
        kept = counts if len(counts) <= most_ticks else (counts[0], counts[-1])
        ticks = _labelled([float(f"{count * unit}e{exponent}") for count in kept])
        if len(counts) <= most_ticks and _fit(Scale(low, high), ticks):
            break
    return Scale(low, high, ticks=ticks)


def logarithmic(values: Sequence[float]) -> Scale:
    low, high = _padded(math.log10(min(values)), math.log10(max(values)))
    powers = range(max(math.ceil(low), -307), min(math.floor(high), 308) + 1)
    if len(powers) < 2:
        return linear(values)
    kept = powers[:: math.ceil(len(powers) / 6)]
    return Scale(low, high, True, _labelled([float(f"1e{power}") for power in kept]))


def for_values(estimates: Sequence[float], ends: Sequence[float]) -> Scale:
    """Logarithmic if the estimates span over three decades. `ends` are those of intervals."""
    if min(estimates) > 0 and max(estimates) > 1000 * min(estimates):
        return logarithmic([*estimates, *(end for end in ends if end >= min(estimates) / 10)])
    return linear([*estimates, *ends], most_ticks=6)


def for_labels(labels: Sequence[float]) -> Scale:
    """Logarithmic if that spaces ascending labels more evenly. A few labels are their own ticks."""
    log = labels[0] > 0 and _widest_gap(list(map(math.log10, labels))) < 0.9 * _widest_gap(labels)
    own = Scale(*_padded(math.log10(labels[0]), math.log10(labels[-1])), True) if log else None
    own = own or linear(labels)
    if len(labels) <= 8 and _fit(own, ticks := _labelled(labels)):
        return replace(own, ticks=ticks)
    return logarithmic(labels) if log else own


def _widest_gap(places: Sequence[float]) -> float:
    whole = places[-1] - places[0]
    return max(b - a for a, b in itertools.pairwise(places)) / whole if whole else 1.0


def _padded(low: float, high: float) -> tuple[float, float]:
    size = max(abs(low), abs(high))
    if high - low <= max(1e-12 * size, 1 / _HUGE):  # one number, give or take rounding
        reach = size / 10 if size > 1 / _HUGE else 1.0
    else:
        reach = _MARGIN * (high - low)
    return low - reach, high + reach


def _fit(scale: Scale, ticks: Sequence[tuple[float, str]], room: int = _CHARACTERS) -> bool:
    return all(
        (scale(right) - scale(left)) * room >= (len(first) + len(second)) / 2 + 1
        for (left, first), (right, second) in itertools.pairwise(ticks)
    )


def _labelled(values: Sequence[float]) -> list[tuple[float, str]]:
    large = max(map(abs, values), default=0) >= 10_000
    return [(value, _label(value, large)) for value in values]


def _label(value: float, large: bool) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if large and size <= abs(value) < 1000 * size:
            return f"{value / size:.14g}{suffix}"
    if abs(value) >= 1e12:
        return re.sub(r"\.?0*e\+", "e", f"{value:.13e}")
    return re.sub(r"e-0", "e-", f"{value:.14g}")
