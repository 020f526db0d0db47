"""What a value must meet."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from claimcube.claimfiles.schema import ClaimTable, convert
from claimcube.claimfiles.spelling import half_a_digit
from claimcube.errors import UsageError


@dataclass(frozen=True)
class Range:
    """The values that meet a bound."""

    lower: float = -math.inf
    upper: float = math.inf
    open_below: bool = False
    open_above: bool = False

    def clears_lower(self, value: float) -> bool:
        return value > self.lower if self.open_below else value >= self.lower

    def clears_upper(self, value: float) -> bool:
        return value < self.upper if self.open_above else value <= self.upper

    def holds(self, low: float, high: float) -> bool:
        return self.clears_lower(low) and self.clears_upper(high)

    def is_empty(self) -> bool:
        return self.lower >= self.upper and not self.holds(self.lower, self.lower)


@dataclass(frozen=True)
class Bound:
    limits: Range
    about: float | None = None
    about_published: bool = False
    within: float | None = None
    relative: bool = False

    @property
    def to_printed_digits(self) -> bool:
        """Then each point has a reach of its own, which the published rows give."""
        return self.about_published and self.within is None

    def range(self, published: float | None = None, printed: float | None = None) -> Range:
        centre = published if self.about_published else self.about
        within = printed if self.to_printed_digits else self.within
        assert centre is None or within is not None
        if centre is None or within is None:
            return self.limits
        # In decimal, so that 0.7 within 0.1 reaches 0.8 as its author meant.
        middle, reach = Decimal(repr(centre)), Decimal(repr(within))
        if self.relative:
            reach *= abs(middle) / 100
        return Range(float(middle - reach), float(middle + reach))

    def __str__(self) -> str:
        if self.to_printed_digits:
            return "pub as printed"
        if self.within is not None:
            centre = "pub" if self.about is None else f"{self.about:.12g}"
            unit = "%" if self.relative else ""
            return f"{centre} ± {self.within:.12g}{unit}"
        limits, parts = self.limits, []
        if limits.lower > -math.inf:
            parts.append(f"{'>' if limits.open_below else '≥'} {limits.lower:.12g}")
        if limits.upper < math.inf:
            parts.append(f"{'<' if limits.open_above else '≤'} {limits.upper:.12g}")
        return ", ".join(parts)


def claim_table(raw: Any) -> ClaimTable:
    """Where a claim gives its own centre, `within = "printed"` becomes a distance here."""
    if isinstance(raw, dict):
        if raw.get("kind") == "table":
            raise UsageError("kind: a table is written as [table.NAME]")
        centre = raw.get("published" if raw.get("about") == "published" else "about")
        if raw.get("within") == "printed" and isinstance(centre, int | float):
            raw = raw | {"within": half_a_digit(centre)}
        raw = {key: float(v) if isinstance(v, float) else v for key, v in raw.items()}
    return convert(raw, ClaimTable)


def bound_of(table: ClaimTable) -> Bound:
    if table.kind == "table":
        return Bound(Range())
    given = {
        key: value
        for key in ("above", "at_least", "below", "at_most", "about", "within", "published")
        if (value := getattr(table, key)) is not None
    }
    for key, value in given.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise UsageError(f"{key} = {value} is not a finite number")
    given.pop("published", None)
    if not given:
        raise UsageError("has no bound: give above, below, at_least, at_most, or about and within")
    if "about" in given or "within" in given:
        return _near(given)
    for strict, loose in (("above", "at_least"), ("below", "at_most")):
        if strict in given and loose in given:
            raise UsageError(f"has both {strict} and {loose}: keep one")
    limits = Range(
        given.get("above", given.get("at_least", -math.inf)),
        given.get("below", given.get("at_most", math.inf)),
        "above" in given,
        "below" in given,
    )
    if limits.is_empty():
        raise UsageError(f"nothing can be {Bound(limits)}")
    return Bound(limits)


def _near(given: dict[str, float | str]) -> Bound:
    if set(given) != {"about", "within"}:
        raise UsageError("`about` and `within` go together, and with no other bound")
    about, within = given["about"], given["within"]
    if (about, within) == ("published", "printed"):
        return Bound(Range(), about_published=True)
    relative = isinstance(within, str)
    try:
        if isinstance(within, str) and not within.strip().endswith("%"):
            raise ValueError
        reach = float(str(within).strip().removesuffix("%"))
        if not 0 <= reach < math.inf:
            raise ValueError
    except ValueError:
        raise UsageError(
            f'within = {within!r}: give a number from 0, a share like "25%", or "printed"'
        ) from None
    centre = None if isinstance(about, str) else about
    return Bound(Range(), centre, centre is None, reach, relative)
