"""What a mark should say. A correction is a true statement; where none is sure, it is refused."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from claimcube.claimfiles.references import COUNTS, Reference
from claimcube.errors import UsageError
from claimcube.manuscripts import signs
from claimcube.manuscripts.printed import Printed

_FACTORS = {"minus": -1, "plus": 1, None: 1}
_VERDICT = re.compile(r"\b(holds?|fails?|inconclusive|skipped)\b", re.IGNORECASE)
_PERCENT_SIGN = re.compile(
    r"(?:[\s$}{*_~]|\\[,;! )]|\\(?:text|mathrm)\b|</\w+>|&nbsp;)*(?:\\?%|\\percent|per ?cent\b)"
)


@dataclass(frozen=True)
class InLine:
    """A mark's text, and what stands before and after the mark on its line."""

    before: str
    shown: str
    after: str
    minus: str  # for a number that had no sign


def corrected_verdict(shown: str, verdict: str) -> str | None:
    """None if it agrees."""
    if len(words := _VERDICT.findall(shown)) != 1:
        raise UsageError(f"{shown!r} must be one verdict: holds, fails, inconclusive or skipped")
    if verdict.startswith(words[0].lower()):
        return None
    return _VERDICT.sub(verdict.capitalize() if words[0].istitle() else verdict, shown)


def corrected_number(mark: InLine, number: Decimal, reference: Reference, unit: str) -> str | None:
    """None if it agrees. `unit` is the claim's."""
    printed = Printed.read(mark.shown)
    sign, relation = signs.outside(mark.before)
    if reference.part == "p_value" and relation and not printed.relation:
        printed, relation = replace(printed, relation=relation), None
    if sign and (printed.sign or printed.relation or number * _FACTORS[sign] < 0):
        raise UsageError(
            f"a {sign} stands before the mark, and the record has {number:.4g}: "
            "put the sign inside the mark, or a space after it if it is no sign"
        )
    own = abs(number) if sign else number
    corrected = None
    if not printed.agrees_with(own):
        _refuse_unsure_percent(mark, printed, own, reference, unit)
        corrected = printed.replaced(own, mark.minus)
    value = Printed.read(corrected or mark.shown).value * _FACTORS[sign]
    if reference.part == "p_value" and corrected and number and not value and not printed.relation:
        raise UsageError(f"the p-value {number:.2g} would read {corrected}: write it as <0.001")
    if relation and number != value and not signs.HOLDS[relation](number, value):
        raise UsageError(
            f"the record has {number:.6g}, which is not {relation.replace('_', ' ')} {value}: "
            "print more digits, or put the < or > inside the mark to state a limit"
        )
    return corrected


def _refuse_unsure_percent(
    mark: InLine, printed: Printed, number: Decimal, reference: Reference, unit: str
) -> None:
    """Before a percent sign, a share of 0.142 must not be written as 0.1."""
    if reference.percent or reference.part in COUNTS or re.search(r"%|per ?cent", unit, re.I):
        return
    if not _PERCENT_SIGN.match(mark.shown[printed.found.end() :] + mark.after):
        return
    if 0 < abs(number) <= 1 or 10 * abs(number) < abs(printed.value) < 1000 * abs(number):
        raise UsageError(
            f"it is printed as a percentage, and the record has {number:.4g}: add `percent` to "
            'the mark, or if that is in percent already give the claim unit = "%"'
        )
