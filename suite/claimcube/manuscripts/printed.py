"""Numbers as people print them: read one, and print another in its manner."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

from claimcube.errors import UsageError

_MINUS = r"\$-\$|\\\(-\\\)|\\ensuremath\{-\}|\\textminus(?:\{\}|\s*)|&minus;|--|[-\u2212\u2013]"
_SEPARATOR = r",|\{,\}|\\,|[ _'\u00a0\u2009\u202f]"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_NUMBER = re.compile(
    rf"""
    (?: (?P<sign>{_MINUS}|\+) (?P<gap>\$?\ ?) )?
    (?=\.?[0-9])
    (?P<whole> [1-9][0-9]{{0,2}} (?:(?P<separator>{_SEPARATOR})[0-9]{{3}})+ (?![0-9]) | [0-9]* )
    (?: \.(?P<decimals>[0-9]+) )?
    (?:
      (?P<times> [eE] | \s*(?:\\times|\\cdot|[x*\u00d7\u00b7])\s*10(?:\^\{{?|<sup>)? )
      (?P<exponent> [-+\u2212]?[0-9]{{1,3}} | [{_RAISED}]{{1,4}} )
    )?
    """,
    re.VERBOSE,
)
_MARKUP = re.compile(r"\\[A-Za-z]+|</?\w+>|&\w+;|x\b")
_ARITHMETIC = Context(prec=1200, rounding=ROUND_HALF_UP)  # enough digits for any float


@dataclass(frozen=True)
class Printed:
    """The one number in a mark's text. What stands around it, such as ** or %, is kept."""

    found: re.Match[str]

    @classmethod
    def read(cls, text: str) -> "Printed":
        found = _NUMBER.search(text)
        if found is None:
            raise UsageError(f"{text!r} holds no number")
        around = text[: found.start()] + " " + text[found.end() :]
        if re.match(r",[0-9]", text[found.end() :]):
            raise UsageError(f"{text!r} seems to have a decimal comma: write a point")
        if any(character.isalnum() for character in _MARKUP.sub("", around)):
            raise UsageError(f"{text!r} is more than one number: put the rest outside the mark")
        return cls(found)

    @property
    def _places(self) -> int:
        return len(self.found["decimals"] or "")

    @property
    def _exponent(self) -> int:
        plain = str.maketrans(f"{_RAISED}\u2212", "0123456789--")
        try:
            return int((self.found["exponent"] or "0").translate(plain))
        except ValueError:
            raise UsageError(f"{self.found.string!r} has no exponent that can be read") from None

    @property
    def value(self) -> Decimal:
        sign = "" if self.found["sign"] in (None, "+") else "-"
        whole = re.sub(r"\D", "", self.found["whole"])
        return Decimal(f"{sign}0{whole}.{self.found['decimals'] or ''}e{self._exponent}")

    def agrees_with(self, number: Decimal) -> bool:
        """To the digits that are printed. An exact half may have been rounded either way."""
        if self.found["separator"] == "," and not self._places and self.value:
            as_decimal = self.value / 1000
            if abs(as_decimal) < 1000 and abs(number - as_decimal) < abs(as_decimal) / 2:
                raise UsageError(f"{self.found[0]!r} seems to have a decimal comma: write a point")
        half = Decimal(5).scaleb(self._exponent - self._places - 1)
        return abs(_ARITHMETIC.subtract(number, self.value)) <= half

    def replaced(self, number: Decimal, minus: str) -> str:
        """The whole text with another number, to as many decimals. `minus` is for a new sign."""
        found, exponent = self.found, 0
        if found["exponent"] and number:
            exponent = Context(self._places + 1, ROUND_HALF_UP).plus(number).adjusted()
        scaled = number.scaleb(-exponent, _ARITHMETIC)
        rounded = scaled.quantize(Decimal(1).scaleb(-self._places), context=_ARITHMETIC)
        digits = f"{rounded.copy_abs():,f}".replace(",", found["separator"] or "")
        if not found["whole"]:
            digits = digits.removeprefix("0")
        had_minus = found["sign"] not in (None, "+")
        if rounded < 0:
            sign = found["sign"] if had_minus else minus
        else:
            sign = "+" * (found["sign"] == "+")
        gap = (found["gap"] or "").rstrip(" " * (not sign))
        text, power = found.string, self._power(exponent) if found["exponent"] else ""
        return f"{text[: found.start()]}{sign}{gap}{digits}{power}{text[found.end() :]}"

    def _power(self, exponent: int) -> str:
        times, old = self.found["times"], self.found["exponent"]
        if old[0] in _RAISED:
            return times + str(exponent).translate(str.maketrans("0123456789-", _RAISED))
        digits = old.lstrip("-+\u2212")
        sign = ("\u2212" if "\u2212" in old else "-") if exponent < 0 else "+" * ("+" in old)
        new = f"{sign}{abs(exponent):0{len(digits) if digits[0] == '0' else 1}}"
        # TeX raises only the first character of an exponent that has no braces.
        return times + (f"{{{new}}}" if times.endswith("^") and len(new) > 1 else new)
