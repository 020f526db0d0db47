"""What the page says of each claim."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from claimcube.claimfiles.model import Claim
from claimcube.html_report.contents import Contents
from claimcube.output import formatting
from claimcube.records.claim_result import ClaimResult
from claimcube.records.history import Step
from claimcube.verdicts.judgement import Judgement, Point

MOST_POINTS = 24


@dataclass(frozen=True)
class Entry:
    claim: Claim
    result: ClaimResult  # the one that is shown
    from_record: bool = False
    why_not_run: str | None = None
    beside: Judgement | None = None  # the record, where this run cannot be compared with it
    history: Sequence[Step] = ()
    command: str = ""

    @property
    def facets(self) -> dict[str, str]:
        """What the filters choose by."""
        return {
            "verdict": self.result.verdict,
            "kind": self.claim.kind,
            "source": self.claim.source,
            "fitted": "yes" if self.result.fitted else "no",
            "origin": "record" if self.from_record else "run",
        }

    @property
    def fidelity(self) -> str | None:
        return self.claim.assertion.experiment.fidelity if self.claim.assertion else None

    @property
    def data(self) -> str:
        """What the record was made on."""
        inputs = self.claim.assertion.experiment.inputs if self.claim.assertion else ()
        return ", ".join(item.label for item in inputs)

    @property
    def figures(self) -> tuple[str, str]:
        """What was measured, and what it is held to."""
        measured, bound, published = formatting.columns(self.result)
        measured = measured.replace("±", " ± ").replace("..", " to ")
        if self.result.outdated and (point := self.result.judgement.point):
            edges = (("from", point.lower), ("up to", point.upper))
            old = (f"{side} {formatting.number(edge)}" for side, edge in edges if edge is not None)
            return measured, f"the bound was {' '.join(old)}"
        bound = bound.replace(" ± ", "\u00a0±\u00a0")
        if bound.startswith("pub"):
            needs = bound.replace("pub", f"the published {published}")
        else:
            needs = bound + f"; published\u00a0{published}" * bool(published)
        return measured, f"needs {needs}"

    @property
    def distance(self) -> str:
        """By how much the deciding point meets or misses the bound."""
        judgement, assertion = self.result.judgement, self.claim.assertion
        if (point := judgement.point) is None:
            return ""
        if point.verdict == "inconclusive":
            return judgement.reason or "straddles the bound"
        if judgement.every and assertion and not self.result.outdated:
            allowed = assertion.bound.range(point.published)
            meeting = sum(allowed.holds(value, value) for value in point.values)
            return f"met by {meeting} of {len(point.values)}"
        if judgement.every:
            return ""
        if point.margin == 0:
            return "on the bound"
        by = formatting.number(abs(point.margin))
        return f"inside by {by}" if point.margin > 0 else f"misses by {by}"

    @property
    def holds_in(self) -> str:
        sweep = self.result.robustness
        return f"holds in {sweep.tally.holds} of {sweep.judged} settings" if sweep else ""

    @property
    def points(self) -> list[Point]:
        """In their order; if there are too many, the deciding one and the least safe."""
        judgement = self.result.judgement
        ranked = sorted(
            enumerate(judgement.points),
            key=lambda p: (p[0] != judgement.worst, p[1].verdict == "holds", p[1].margin),
        )
        return [judgement.points[i] for i in sorted(i for i, _ in ranked[:MOST_POINTS])]


def recorded(result: ClaimResult) -> Entry:
    assert result.claim
    return Entry(result.claim, result, from_record=True)


def entry(contents: Contents, result: ClaimResult) -> Entry:
    assert result.claim
    old, history = contents.recorded[result.id], contents.history.get(result.id, ())
    record = old.judgement if old.judgement.points and not result.declared_skip else None
    if record and result.verdict == "skipped":
        return replace(
            recorded(replace(old, on_published=result.on_published)),
            why_not_run=result.reason,
            history=history,
            command=_command(contents, result.claim, None),
        )
    return Entry(
        result.claim,
        replace(result, presets=old.presets),
        beside=None if result.record and result.judgement.points else record,
        history=history,
        command=_command(contents, result.claim, result),
    )


def _command(contents: Contents, claim: Claim, result: ClaimResult | None) -> str:
    """What gives this result again, or with None the recorded one."""
    inputs, project = result.inputs if result else (), contents.project
    gate = not project.bundled and all(found.origin != "stand-in" for found in inputs)
    parts = ["claimcube", "check" if gate else "replicate", claim.id]
    parts += ["--claims", contents.claims_option] if contents.claims_option else []
    parts += ["--preset", project.preset] if project.preset else []
    for found in inputs:
        parts += ["--input", f"{found.name}={found.label}"] * (found.origin == "own")
    params = claim.assertion.experiment.params if result and claim.assertion else {}
    for name, setting in settings(contents):
        parts += ["--set", f"{name}={setting}"] * (name in params)
    return shlex.join(parts)


def settings(contents: Contents) -> Iterator[tuple[str, str]]:
    return ((name, _as_toml(value)) for name, value in contents.results.settings.items())


def _as_toml(value: object) -> str:
    return json.dumps(value, default=str, separators=(", ", " = "), ensure_ascii=False)
