"""Numbers as people print them: read one, and print another in its manner."""

import re
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal

from claimcube.errors import UsageError
from claimcube.manuscripts import signs

_SEPARATOR = r",|\{,\}|\\,|[ _'\u00a0\u2009\u202f]"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_NUMBER = re.compile(
    rf"""
    (?<!&\#)(?<!&\#[xX])(?<![0-9]) (?=\.?[0-9])
    (?P<whole> [1-9][0-9]{{0,2}} (?:(?P<separator>{_SEPARATOR})[0-9]{{3}})+ (?![0-9]) | [0-9]* )
    (?: \.(?P<decimals>[0-9]+) )?
    (?:
      (?P<times> [eE] | \s*(?:\\times|\\cdot|[x*\u00d7\u00b7])\s*10(?:\^\{{?|<sup>)? )
      (?P<exponent> [-+\u2212]?[0-9]{{1,3}} | [{_RAISED}]{{1,4}} )
    )?
    """,
    re.VERBOSE,
)
_MARKUP = re.compile(r"\\[A-Za-z]+|</?\w+>|&#?\w+;|x\b")
_ARITHMETIC = Context(prec=1200, rounding=ROUND_HALF_UP)  # enough digits for any float
_NEIGHBOURS = Context(prec=40)  # the next number in it is nearer than any other float
_TINY = Decimal("1e-999")
_OUTWARDS = {
    "below": ROUND_CEILING,
    "at_most": ROUND_CEILING,
    "above": ROUND_FLOOR,
    "at_least": ROUND_FLOOR,
}


@dataclass(frozen=True)
class Printed:
    """The one number in a mark's text. What stands around it, such as ** or %, is kept."""

    found: re.Match[str]  # its digits and exponent
    sign: re.Match[str] | None
    relation: str | None  # as in <0.001, which is then a limit and not a value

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
        before = signs.tokens(text[: found.start()])
        own = [token for token in before if token.lastgroup in ("minus", "plus")]
        relations = [token.lastgroup for token in before if token.lastgroup in signs.HOLDS]
        if len(own) > 1 or len(relations) > 1 or any(t[0] in ("---", "\u2014") for t in before):
            raise UsageError(f"{text!r} has a sign that cannot be read: write one minus, or none")
        return cls(found, next(iter(own), None), next(iter(relations), None))

    @property
    def _negative(self) -> bool:
        return self.sign is not None and self.sign.lastgroup == "minus"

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
        sign = "-" if self._negative else ""
        whole = re.sub(r"\D", "", self.found["whole"])
        return Decimal(f"{sign}0{whole}.{self.found['decimals'] or ''}e{self._exponent}")

    def agrees_with(self, number: Decimal) -> bool:
        """To the digits that are printed. An exact half may have been rounded either way."""
        if self.relation:
            return signs.HOLDS[self.relation](number, self.value)
        if self.found["separator"] == "," and not self._places and self.value:
            as_decimal = self.value / 1000
            if abs(as_decimal) < 1000 and abs(number - as_decimal) < abs(as_decimal) / 2:
                raise UsageError(f"{self.found[0]!r} seems to have a decimal comma: write a point")
        half = Decimal(5).scaleb(self._exponent - self._places - 1)
        return abs(_ARITHMETIC.subtract(number, self.value)) <= half

    def replaced(self, number: Decimal, minus: str) -> str:
        """The whole text with another number, to as many decimals. `minus` is for a new sign."""
        found, text = self.found, self.found.string
        rounded, exponent = self._rounded(number)
        digits = f"{rounded.copy_abs():,f}".replace(",", found["separator"] or "")
        if not found["whole"] and self._places:
            digits = digits.removeprefix("0")
        power = self._power(exponent) if found["exponent"] else ""
        before = self._signed(text[: found.start()], rounded < 0, minus)
        return f"{before}{digits}{power}{text[found.end() :]}"

    def _rounded(self, number: Decimal) -> tuple[Decimal, int]:
        """Its digits and exponent. A limit is rounded outwards, so that the statement is true."""
        rounding = _OUTWARDS.get(self.relation or "", ROUND_HALF_UP)
        if self.relation == "below":
            number = number.next_plus(_NEIGHBOURS) if number else _TINY
        elif self.relation == "above":
            number = number.next_minus(_NEIGHBOURS) if number else -_TINY
        exponent = 0
        if self.found["exponent"] and abs(number) > _TINY:
            exponent = Context(self._places + 1, rounding).plus(number).adjusted()
        scaled = number.scaleb(-exponent, _ARITHMETIC)
        return scaled.quantize(Decimal(1).scaleb(-self._places), rounding, _ARITHMETIC), exponent

    def _signed(self, before: str, negative: bool, minus: str) -> str:
        """The text before the digits, with the sign that they now need."""
        if re.search(r"\\(num|SI|qty)\{", before):  # siunitx sets the sign itself
            minus = "-"
        if negative == self._negative:
            return before
        if self.sign is None:
            return before + minus
        start, rest = before[: self.sign.start()], before[self.sign.end() :]
        if negative:
            return start + minus + rest
        return start + rest.lstrip(" ")

    def _power(self, exponent: int) -> str:
        times, old = self.found["times"], self.found["exponent"]
        if old[0] in _RAISED:
            return times + str(exponent).translate(str.maketrans("0123456789-", _RAISED))
        digits = old.lstrip("-+\u2212")
        sign = "+" if "+" in old else ""
        if exponent < 0:
            sign = "\u2212" if "\u2212" in old else "-"
        new = f"{sign}{abs(exponent):0{len(digits) if digits[0] == '0' else 1}}"
        # TeX raises only the first character of an exponent that has no braces.
        return times + (f"{{{new}}}" if times.endswith("^") and len(new) > 1 else new)
