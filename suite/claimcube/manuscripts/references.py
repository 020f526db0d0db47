"""What a mark asks for, and the answer that a recorded claim gives."""

import shlex
from dataclasses import dataclass, field
from decimal import Decimal

from claimcube.errors import UsageError, nearest
from claimcube.labels import Label, describe
from claimcube.records.claim_result import ClaimResult
from claimcube.verdicts.judgement import Point

FIELDS = "estimate", "low", "high", "published", "replicates", "verdict", "holds_in", "settings"


@dataclass(frozen=True)
class Reference:
    id: str
    part: str = "estimate"
    percent: bool = False
    preset: str | None = None
    at: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, says: str) -> "Reference":
        lexer = shlex.shlex(says, posix=True)
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r\n,", True, ""
        try:
            claim_id, *words = list(lexer) or [""]
        except ValueError as problem:
            raise UsageError(f"the mark cannot be read: {problem}") from None
        fields = [word for word in words if word in FIELDS]
        preset, at, after_at = None, {}, False
        for word in words:
            name, equals, label = word.partition("=")
            if name == "preset" and equals:
                preset = label
            elif equals and after_at:
                at[name] = label
            elif word == "at":
                after_at = True
            elif word not in (*FIELDS, "percent"):
                hint = "put `at` before it" if equals else nearest(word, [*FIELDS, "percent", "at"])
                raise UsageError(f"a mark cannot hold {word!r}; {hint}")
        if len(fields) > 1:
            raise UsageError(f"a mark has one field, and this has {' and '.join(fields)}")
        if after_at and not at:
            raise UsageError("`at` needs a point, as in: at scale=1000")
        return cls(claim_id, fields[0] if fields else "estimate", "percent" in words, preset, at)

    def answer(self, recorded: ClaimResult) -> Decimal | str:
        """A number, or the word of a verdict."""
        if recorded.record is None or recorded.outdated:
            state = "is out of date with its claim file" if recorded.outdated else "is missing"
            raise UsageError(f"the record of {self.id} {state}: run `claimcube record`")
        if self.part == "verdict":
            return self._point(recorded).verdict if self.at else recorded.verdict
        number = self._number(recorded)
        if number is None:
            raise UsageError(f"{self.id} has no `{self.part}` in its record")
        return Decimal(repr(number)).scaleb(2 * self.percent)

    def _number(self, recorded: ClaimResult) -> float | None:
        sweep = recorded.robustness
        match self.part:
            case "replicates":
                return recorded.judgement.replicate_count or None
            case "holds_in":
                return sweep.tally.holds if sweep else None
            case "settings":
                return sweep.judged if sweep else None
        number: float | None = getattr(self._point(recorded), self.part)
        return number

    def _point(self, recorded: ClaimResult) -> Point:
        points = recorded.judgement.points
        if recorded.judgement.point is None:
            raise UsageError(f"{self.id} was not judged: {recorded.reason}")
        if not self.at:
            return recorded.judgement.point
        wanted = self.at.items()
        chosen = [p for p in points if all(_is(p.at.get(dim), text) for dim, text in wanted)]
        if len(chosen) == 1:
            return chosen[0]
        found = f"{len(chosen)} points" if chosen else "no point"
        hint = nearest(
            describe(self.at), [describe(p.at) or "leave out `at`" for p in chosen or points]
        )
        raise UsageError(f"{self.id} has {found} at {describe(self.at)}; {hint}")


def _is(label: Label | None, text: str) -> bool:
    if label is None or isinstance(label, str):
        return label == text
    if isinstance(label, bool):
        return text.lower() == str(label).lower()
    try:
        return float(text) == label
    except ValueError:
        return False
