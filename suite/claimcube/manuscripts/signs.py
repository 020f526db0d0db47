"""What stands before a printed number and alters its meaning: a sign, or a relation such as <."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal

HOLDS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "below": operator.lt,
    "at_most": operator.le,
    "above": operator.gt,
    "at_least": operator.ge,
}

_DASH = r"(?:--|[-\u2010-\u2013\u2212\ufe63\uff0d])"
_END = r"(?![A-Za-z])"
# A sign takes along the markup that holds nothing else, so that removing it leaves no empty $$.
_TOKEN = re.compile(
    rf"""
      (?P<other> --- | [-=]> )
    | (?P<markup> \\h?phantom\{{[^{{}}]*\}} | <!--.*?--> | --> | </?[A-Za-z][^<>]*> )
    | (?P<minus>
        \$\ ?\{{?-\}}?\ ?\$ | \\\(-\\\) | \\(?:ensuremath|text|mbox)\{{{_DASH}\}} | \{{{_DASH}\}}
      | \\(?:[A-Za-z]*(?<!plus)minus|textendash){_END}(?:\{{\}}|\s*)
      | &(?:minus|ndash|\#8722|\#8211|\#[xX]2212); | \\?{_DASH}
      )
    | (?P<plus> \$\+\$ | \+ )
    | (?P<at_most> <= | &lt;= | [\u2264\u2a7d] | &le; | \\le(?:q|qslant|sssim)?{_END} )
    | (?P<at_least> >= | &gt;= | [\u2265\u2a7e] | &ge; | \\(?:ge|geq|geqslant|gtrsim){_END} )
    | (?P<below> \\?< | \u226a | &lt; | \\(?:lt|ll|textless){_END} )
    | (?P<above> \\?> | \u226b | &gt; | \\(?:gt|gg|textgreater){_END} )
    | (?P<space> [\s~]+ | \\[,;:!\ ] | &(?:nbsp|thinsp); )
    | (?P<more_markup> \\[A-Za-z]+ | \\[()] | [${{}}*_`] )
    | (?P<character> \\?. )
    """,
    re.VERBOSE | re.DOTALL,
)


def tokens(text: str) -> list[re.Match[str]]:
    """Without markup. Each one's `lastgroup` is its kind, such as "minus" or "below"."""
    return [t for t in _TOKEN.finditer(text) if not str(t.lastgroup).endswith("markup")]


def outside(before: str) -> tuple[str | None, str | None]:
    """The sign and the relation that end the text before a mark on its line, if they are its own.

    After a word or a number, a dash makes a range or a compound, as in 3-5 or top-5. After a
    number, < compares the two.
    """
    found = tokens(before.lstrip(" \t>"))  # those of a quotation
    sign = None
    if re.search(r"\$[-+] +$", before):  # mathematics ignores the space
        found.pop()
    if found and found[-1].lastgroup in ("minus", "plus"):
        if len(found) > 1 and re.fullmatch(r"\w|\\?%|[)\]]", found[-2][0]):
            return None, None
        sign = found.pop().lastgroup
    found = [token for token in found if token.lastgroup != "space"]
    if not found or found[-1].lastgroup not in HOLDS:
        return sign, None
    compares = len(found) > 1 and re.fullmatch(r"[0-9]|\\?%", found[-2][0])
    return sign, None if compares else found[-1].lastgroup
