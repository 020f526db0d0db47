"""What the page says of each claim."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from claimcube.commands.listing import as_recorded
from claimcube.files import shown
from claimcube.judging.judge import is_judgement_of
from claimcube.judging.records import Robustness
from claimcube.judging.verdict import Judgement, Point, Verdict
from claimcube.output import words
from claimcube.page.history import Step
from claimcube.session import Session
from claimcube.spec.model import Claim
from claimcube.suite import Suite

MOST_POINTS = 24


@dataclass(frozen=True)
class Entry:
    claim: Claim
    verdict: Verdict  # the one that is shown
    from_record: bool = False
    why_not_run: str | None = None
    beside: Judgement | None = None  # the record, where this run cannot be compared with it
    robustness: Robustness | None = None
    history: Sequence[Step] = ()
    command: str = ""

    @property
    def fitted(self) -> bool:
        return self.claim.fitted and bool(self.verdict.judgement.points)

    @property
    def facets(self) -> dict[str, str]:
        """What the filters choose by."""
        return {
            "verdict": self.verdict.verdict,
            "kind": self.claim.kind,
            "source": self.claim.source,
            "fitted": "yes" if self.fitted else "no",
            "origin": "record" if self.from_record else "run",
        }

    @property
    def fidelity(self) -> str | None:
        return self.claim.test.experiment.fidelity if self.claim.test else None

    @property
    def data(self) -> str:
        """What the record was made on."""
        inputs = self.claim.test.experiment.inputs if self.claim.test else ()
        return ", ".join(item.label for item in inputs)

    @property
    def outdated(self) -> bool:
        """Whether the record that is shown is of an earlier wording of the value or bound."""
        return self.verdict.claim is None

    @property
    def figures(self) -> tuple[str, str]:
        """What was measured, and what it is held to."""
        measured, bound, published = words.columns(self.verdict)
        measured = measured.replace("±", " ± ").replace("..", " to ")
        if self.outdated and (point := self.verdict.judgement.point):
            edges = (("from", point.lower), ("up to", point.upper))
            old = (f"{side} {words.number(edge)}" for side, edge in edges if edge is not None)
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
        judgement, test = self.verdict.judgement, self.claim.test
        if (point := judgement.point) is None:
            return ""
        if point.verdict == "inconclusive":
            return judgement.reason or "straddles the bound"
        if judgement.every and test and not self.outdated:
            allowed = test.bound.range(point.published)
            meeting = sum(allowed.holds(value, value) for value in point.values)
            return f"met by {meeting} of {len(point.values)}"
        if judgement.every:
            return ""
        if point.margin == 0:
            return "on the bound"
        by = words.number(abs(point.margin))
        return f"inside by {by}" if point.margin > 0 else f"misses by {by}"

    @property
    def holds_in(self) -> str:
        sweep = self.robustness
        return f"holds in {sweep.tally.holds} of {sweep.judged} settings" if sweep else ""

    @property
    def points(self) -> list[Point]:
        """In their order; if there are too many, the deciding one and the least safe."""
        judgement = self.verdict.judgement
        ranked = sorted(
            enumerate(judgement.points),
            key=lambda p: (p[0] != judgement.worst, p[1].verdict == "holds", p[1].margin),
        )
        return [judgement.points[i] for i in sorted(i for i, _ in ranked[:MOST_POINTS])]


def recorded(suite: Suite, claim: Claim) -> Entry:
    verdict = as_recorded(suite, claim)
    if claim.test and verdict.record and not is_judgement_of(claim.test, verdict.record):
        verdict = replace(verdict, claim=None)  # today's bound must not stand by that verdict
    robustness = None if verdict.claim is None else _robustness(suite, claim)
    return Entry(claim, verdict, from_record=True, robustness=robustness)


def entry(session: Session, verdict: Verdict, history: Sequence[Step]) -> Entry:
    claim, suite = verdict.claim, session.suite
    assert claim
    record = suite.recorded(claim.id)
    record = record if record and record.points and not claim.skip else None
    if record and verdict.verdict == "skipped":
        made = recorded(suite, claim)
        return replace(
            made,
            verdict=replace(made.verdict, on_published=verdict.on_published),
            why_not_run=verdict.reason,
            history=history,
            command=_command(session, claim, None),
        )
    compared = bool(verdict.record and verdict.judgement.points)
    agrees = compared and not (verdict.changed or verdict.drifted)
    return Entry(
        claim,
        verdict,
        beside=None if compared else record,
        # The record's sweep says nothing of other data, or of a result that has since moved.
        robustness=_robustness(suite, claim) if agrees else None,
        history=history,
        command=_command(session, claim, verdict),
    )


def _robustness(suite: Suite, claim: Claim) -> Robustness | None:
    return suite.record(claim.source).robustness.get(claim.name)


def _command(session: Session, claim: Claim, verdict: Verdict | None) -> str:
    """What gives this verdict again, or with None the recorded one."""
    inputs, options = verdict.inputs if verdict else (), session.options
    gate = not session.suite.bundled and all(found.origin != "stand-in" for found in inputs)
    parts = ["claimcube", "check" if gate else "replicate", claim.id]
    if options.claims is not None:
        parts += ["--claims", shown(Path(options.claims))]
    for found in inputs:
        parts += ["--input", f"{found.name}={found.label}"] * (found.origin == "own")
    params = claim.test.experiment.params if verdict and claim.test else {}
    for name, setting in settings(session):
        parts += ["--set", f"{name}={setting}"] * (name in params)
    return shlex.join(parts)


def settings(session: Session) -> Iterator[tuple[str, str]]:
    return ((name, _as_toml(value)) for name, value in session.options.settings.items())


def _as_toml(value: object) -> str:
    return json.dumps(value, default=str, separators=(", ", " = "), ensure_ascii=False)
