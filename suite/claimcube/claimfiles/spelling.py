"""What the text in a table's cell stands for: a name, a label or a number."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import Self

from claimcube.labels import Label, canonical

MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "<na>", "null", "none", "-", "--", "\u2013", "—")
_WORDS = dict.fromkeys(MISSING, "nan") | {"true": "1", "false": "0"}
_WORDS |= {sign + word: f"{sign}inf" for sign in ("", "+", "-") for word in ("inf", "infinity")}
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][+-]?\d{1,4})?", re.ASCII)
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?", re.ASCII)
_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+", re.ASCII)
_MARKUP = re.compile(r"\\(text|math)\w+|\\(bf|bm|underline)\b|\\(?=%)|\[\^\w+\]|[*_`${}†‡]")
_PRINTED = re.compile(
    r"(?P<value>[^%(\[±]+?) *%? *"
    r"(?:(?:±|\+/?-|\\pm) *(?P<after>[^%(]+?) *%?|\(±? *(?P<inside>[\d.,]+) *%?\))? *"
    r"(?:\([^()]*\)|\[[^\[\]]*\])?"  # a rank, a gain or an interval
)
_LONGEST = 200  # characters of a cell that holds a number; a search of more could take long
_VERSION = re.compile(r"\d\.\d+\.\d|(?<![a-zA-Z])v\d+\.\d|(?<![\d.])[1-9]\d*\.[12]0(?!\d)")
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)T00:00:00(\.0+)?$")

_CENTRE = r"((grand|macro|micro|weighted) ?)?(totals?|averages?|avg|(geo)?mean|overall)"
_SPREAD = r"(st(d|andard)? ?(dev(iation)?|err(or)?)|std|s ?d)"
_OTHER = r"median|min(imum)?|max(imum)?|sum|count|sem?|var(iance)?|(\d+ )?ci|\d+%|summary"
_SUMMARY = re.compile(rf"({_CENTRE}|{_SPREAD})( (rank|score|acc(uracy)?|{_SPREAD}))?")
_STATISTIC = re.compile(rf"{_SUMMARY.pattern}|{_OTHER}")


def tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\0")


def _loosely(name: str) -> str:
    plain = unicodedata.normalize("NFKC", tidied(name)).casefold()
    return " ".join(plain.replace("_", " ").split()).removesuffix(".").rstrip("†‡")


def look_alike(label: str, others: Iterable[str]) -> str | None:
    key = _loosely(label)
    return next((other for other in others if other != label and _loosely(other) == key), None)


class Names:
    """Finds the known name that a text is, whatever its capitals and spaces, if there is one."""

    def __init__(self, known: Iterable[str]) -> None:
        self._exact = dict.fromkeys(known)
        self._loose: dict[str, str | None] = {}
        for name in self._exact:
            key = _loosely(name)
            self._loose[key] = None if key in self._loose else name

    def find(self, text: str) -> str | None:
        return text if text in self._exact else self._loose.get(_loosely(text))


class Labels:
    """Finds the known label that a text is."""

    def __init__(self, known: Collection[Label]) -> None:
        self._worded = {str(x): x for x in known if isinstance(x, str | bool)}
        self._worded = {
            _MIDNIGHT.sub("", text): x for text, x in self._worded.items()
        } | self._worded
        self._numbers = {x: x for x in known if not isinstance(x, str | bool)}
        self._names = Names(self._worded)

    def find(self, text: str) -> Label | None:
        if (name := self._names.find(text)) is not None:
            return self._worded[name]
        text = re.sub(r"(?<=\d)_(?=\d{3})", "", text)  # as in a claim file
        if not self._numbers or (plain := plain_numbers([text]).get(text)) is None:
            return None
        return self._numbers.get(int(Decimal(plain)) if plain.isdigit() else float(plain))


def typed_labels(texts: Sequence[str], keep_zeros: bool = True) -> Sequence[Label]:
    """A column's distinct labels: numbers only if all are, and none is the worse for it."""
    if all(text.lower() in ("true", "false") for text in texts):
        return [text.lower() == "true" for text in texts]
    if not all(_NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-")) for text in texts):
        return texts
    numbers = [float(text.replace("\N{MINUS SIGN}", "-")) for text in texts]
    if len(set(numbers)) < len(texts) or max(map(abs, numbers)) >= 2**53:
        return texts
    return texts if keep_zeros and _zeros_matter(texts) else list(map(canonical, numbers))


def _zeros_matter(texts: Sequence[str]) -> bool:
    """They do in 007, and in 3.10 unless the column was padded, as 0.10, 0.25 and 1.00 are."""
    if any(re.match(r"0\d", text) for text in texts):
        return True
    if not any(re.fullmatch(r"\d+\.\d*[1-9]0+", text) for text in texts):
        return False
    widths = {len(text.partition(".")[2]) for text in texts}
    return len(widths) > 1 or not any(re.match(r"-|0\.|\d+\.0", text) for text in texts)


def in_natural_order(names: Iterable[str]) -> list[str]:
    """With the numbers in them counted as numbers: p0.25 before p0.5, and 3.9 before 3.10."""
    names = list(names)
    are_versions = any(map(_VERSION.search, names))
    number = r"(\d+)" if are_versions else r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:e[-+]?\d{1,2}\b)?)"

    def key(name: str) -> tuple[list[str | Decimal], str]:
        pieces = re.split(number, name.replace("_", " "), flags=re.ASCII)
        return [Decimal(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name

    return sorted(names, key=key)


def _words(label: Label) -> str:
    return " ".join(re.findall(r"[^\W_]+%?", str(label).casefold()))


def sums_up(label: Label) -> bool:
    return bool(_SUMMARY.fullmatch(_words(label)))


def summaries(labels: Sequence[Label]) -> list[Label]:
    """The labels, in a table's order, that sum its other rows up: as data they would miscount."""

    def is_data(label: Label) -> bool:
        return not _STATISTIC.fullmatch(_words(label))

    words = (label for label in labels if not _NUMBER.fullmatch(str(label)))
    if any(map(is_data, words)):  # among names, only those at the end are suspect
        last = next(i for i in reversed(range(len(labels))) if is_data(labels[i]))
        suspects, is_sure = list(labels[last + 1 :]), False
    else:
        suspects = [label for label in labels if not is_data(label)]
        is_sure = "summary" in map(_words, suspects)
    return (
        suspects
        if (is_sure or any(map(sums_up, suspects))) and len(labels) - len(suspects) > 1
        else []
    )


def has_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether a comma surely marks the decimals of some number, and a point those of none.

    Beside numbers such as 0.5, a cell such as 64,32 is more likely a list.
    """
    marked = [cell.strip() for cell in cells if "," in cell or "." in cell]
    if any(_NUMBER.fullmatch(x) and not _DOTTED_THOUSANDS.fullmatch(x) for x in marked):
        return False
    return any(_DECIMAL_COMMA.fullmatch(x) and not _THOUSANDS.fullmatch(x) for x in marked)


def maybe_thousands(texts: Iterable[str]) -> set[str]:
    """A column's cells such as 1.200, unless another shows that its points mark decimals."""
    dotted = {text for text in texts if "." in text and "," not in text}
    suspects = {text for text in dotted if _DOTTED_THOUSANDS.fullmatch(text.strip())}
    return set() if any(_NUMBER.fullmatch(x.strip()) for x in dotted - suspects) else suspects


def plain_numbers(texts: Iterable[str], decimal_comma: bool = False) -> dict[str, str]:
    """Those of a column's cells that are surely numbers or missing, as `float` reads them.

    The column as a whole says whether a comma marks decimals or thousands. In a table that has
    a `decimal_comma` anywhere, 1.200 is not surely a number.
    """
    plain, with_comma = {}, {}
    if decimal_comma:
        texts = (texts := set(texts)) - maybe_thousands(texts)
    for text in texts:
        own = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip()
        own = re.sub("[ ']", "", own) if _SPACED.fullmatch(own) else own
        if _NUMBER.fullmatch(own):
            plain[text] = own
        elif own.lower() in _WORDS:
            plain[text] = _WORDS[own.lower()]
        elif "," in own:
            with_comma[text] = own
    thousands = {t: own for t, own in with_comma.items() if _THOUSANDS.fullmatch(own)}
    decimals = {t: own for t, own in with_comma.items() if _DECIMAL_COMMA.fullmatch(own)}
    surely_thousands, surely_decimals = thousands.keys() - decimals, decimals.keys() - thousands
    if surely_thousands:
        sure = surely_thousands if surely_decimals else thousands
        return plain | {text: thousands[text].replace(",", "") for text in sure}
    if surely_decimals and not any("." in own for own in plain.values()):
        return plain | {t: own.replace(".", "").replace(",", ".") for t, own in decimals.items()}
    return plain


def printed_numbers(
    cells: Collection[str], decimal_comma: bool = False
) -> dict[str, tuple[str, str | None]]:
    """The value and the spread in each of a column's cells that is printed as in a paper."""
    parts = {}
    for cell in cells:
        bare = " ".join(_MARKUP.sub("", cell).split())
        if len(bare) <= _LONGEST and (found := _PRINTED.fullmatch(bare)):
            parts[cell] = found["value"], found["after"] or found["inside"]
    plain = plain_numbers((text for pair in parts.values() for text in pair if text), decimal_comma)
    return {cell: (plain[a], plain.get(b)) for cell, (a, b) in parts.items() if a in plain}


def why_no_number(name: str, text: str) -> str:
    if re.search(r"\d\s*(\(|±|\+/?-)", text):
        why = "it holds a value and its spread; give each a column of its own"
    elif _DOTTED_THOUSANDS.fullmatch(text.strip()):
        why = "the table has decimal commas, so its point may mark thousands; write it without"
    elif text.strip().isalpha():
        why = f'say what it is worth, as in numbers."{name}" = {{ {text.strip()[:20]} = 1 }}'
    elif re.fullmatch(r"[+-]?[\d., '\u00a0\u202f]+", text):
        why = "write decimals with a point, and no thousands separator"
    else:
        why = "write a plain number, with no unit or mark, or leave the cell empty"
    return f"{name} = {text[:60]!r} is no number: {why}"


class Printed(float):
    """A number that remembers its digits, since 0.70 says more than 0.7."""

    text: str

    @classmethod
    def of(cls, text: str) -> Self:
        number = cls(text)
        number.text = text
        return number


def half_a_digit(number: float, scale: float = 1) -> float:
    """How far a number can be from this one, and be printed like it."""
    if isinstance(number, bool) or not math.isfinite(number):
        return 0.0
    digits = Decimal(number.text if isinstance(number, Printed) else str(number))
    place = max(-400, min(int(digits.as_tuple().exponent), 300))
    return float(Decimal("0.5").scaleb(place) * abs(Decimal(repr(scale))))
