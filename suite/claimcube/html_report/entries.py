"""What the page says of each claim."""

import heapq
import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from claimcube.claimfiles.model import Assertion, Claim
from claimcube.claimfiles.patterns import source_and_name
from claimcube.html_report import replicates
from claimcube.html_report.contents import Contents
from claimcube.output import formatting, inference
from claimcube.records.claim_result import ClaimResult
from claimcube.records.history import Step
from claimcube.verdicts.judgement import Judgement, Point

MOST_POINTS = 24
_MISSES_NAMED = 5

# Each claim has exactly one outcome and one standing, so the counts of either add up to the whole.
OUTCOMES = {  # as it is said of one claim, and of several
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "inconclusive": ("inconclusive", "inconclusive"),
    "fitted": ("fitted", "fitted"),
    "table": ("table", "tables"),
    "error": ("in error", "in error"),
    "stale": ("not rechecked", "not rechecked"),
    "outdated": ("out of date", "out of date"),
    "removed": ("removed", "removed"),
    "skipped": ("skipped", "skipped"),
    "elsewhere": ("not run here", "not run here"),
}
STANDINGS = {  # against the record, the most pressing first
    "error": ("in error", "in error"),
    "changed": ("changed", "changed"),
    "stale": ("not rechecked", "not rechecked"),
    "drifted": ("drifted", "drifted"),
    "wavered": ("differs within noise", "differ within noise"),
    "agrees": ("agrees", "agree"),
    "new": ("has no record", "have no record"),
    "uncompared": ("not compared", "not compared"),
}


@dataclass(frozen=True)
class Entry:
    result: ClaimResult  # the one that is shown
    title: str = ""  # of its source
    record: Judgement | None = None
    from_record: bool = False
    apart: bool = False  # the run has other data or settings, so the record is not counted with it
    why_not_run: str | None = None
    stale: bool = False  # from the record, although its cells have run and no longer count
    history: Sequence[Step] = ()
    command: str = ""

    @property
    def claim(self) -> Claim | None:
        return self.result.claim

    @property
    def assertion(self) -> Assertion | None:
        return self.claim.assertion if self.claim else None

    @property
    def source(self) -> str:
        return source_and_name(self.result.id)[0]

    @property
    def says(self) -> str:
        sentence = self.claim and (self.claim.says or (self.assertion and self.assertion.text))
        return sentence or source_and_name(self.result.id)[1]

    @property
    def unit(self) -> str:
        return self.claim.unit if self.claim else ""

    @property
    def outcome(self) -> str:
        result = self.result
        if self.claim is None:
            return "removed"
        if self.from_record and self.apart:
            return "elsewhere"
        if result.outdated:
            return "outdated"
        if self.stale:
            return "stale"
        if formatting.is_table(result):
            return "table"
        return "fitted" if result.counted_apart else result.verdict

    @property
    def standing(self) -> str:
        result = self.result
        if result.verdict == "error":
            return "error"
        if result.changed or result.outdated:
            return "changed"
        if self.stale:
            return "stale"
        if result.drifted or result.wavered:
            return "drifted" if result.drifted else "wavered"
        if self.from_record or not result.judgement.points or result.on_other_data:
            return "uncompared"
        return "agrees" if result.record else "new"

    @property
    def tone(self) -> str:
        """The class that keeps a verdict from looking like today's evidence, if it is none."""
        if self.result.outdated:
            return "outdated"
        if self.why_not_run is not None:
            return "unchecked"
        return "fitted" if self.result.counted_apart else ""

    @property
    def is_one_run(self) -> bool:
        judgement = self.result.judgement
        return bool(judgement.points) and judgement.replicate_count < 2

    @property
    def search_words(self) -> str:
        """What a search finds it by, besides the text of its row."""
        words = [self.title, self.result.kind, self.fidelity]
        if assertion := self.assertion:
            words += [assertion.text, assertion.experiment.id, assertion.experiment.says]
        return " ".join(filter(None, words))

    @property
    def fidelity(self) -> str | None:
        return self.assertion.experiment.fidelity if self.assertion else None

    @property
    def data(self) -> str:
        """What the record was made on."""
        inputs = self.assertion.experiment.inputs if self.assertion else ()
        return ", ".join(item.label for item in inputs)

    @property
    def needs(self) -> str:
        """What the value is held to."""
        _, bound, published = formatting.columns(self.result)
        if self.result.outdated and (point := self.result.judgement.point):
            return f"the bound was {_edges(point)}"
        bound = bound.replace(" ± ", "\u00a0±\u00a0")
        if bound.startswith("pub"):
            return f"needs the published {published or 'value'}{bound.removeprefix('pub')}"
        needs = f"needs {bound}" if bound else ""
        return f"{needs}; published\u00a0{published}" if published else needs

    @property
    def distance(self) -> str:
        """By how much the deciding point meets or misses the bound."""
        judgement = self.result.judgement
        if (point := judgement.point) is None:
            return ""
        if point.verdict == "inconclusive":
            return "the interval straddles the bound" if point.low < point.high else ""
        if judgement.every:
            return self._met_by(point)
        if point.margin == 0 or (point.margin > 0) != (point.verdict == "holds"):  # by rounding
            return "on the bound"
        by = formatting.number(abs(point.margin))
        return f"inside by {by}" if point.margin > 0 else f"misses by {by}"

    def _met_by(self, point: Point) -> str:
        if point.verdict == "holds":
            return "met by each"
        missed = replicates.misses(self.result, point)
        if missed is None or self.result.judgement.abridged:
            return ""
        return f"met by {missed.count(False)} of {len(missed)}"

    @property
    def missed_by(self) -> str:
        """Under `every`, the first replicates that miss the bound at the deciding point."""
        judgement = self.result.judgement
        missed = judgement.point and replicates.misses(self.result, judgement.point)
        if not (missed and any(missed)):
            return ""
        labels = [str(x) for x, misses in zip(judgement.replicates, missed, strict=True) if misses]
        more = ", …" if len(labels) > _MISSES_NAMED or judgement.abridged else ""
        return f"missed by {judgement.replicate} {', '.join(labels[:_MISSES_NAMED])}{more}"

    @property
    def under_alternatives(self) -> str:
        if (sweep := self.result.robustness) is None:
            return ""
        tally = sweep.tally
        judged = tally.holds + tally.fails + tally.inconclusive
        if other := judged - getattr(tally, self.result.verdict):
            return f"sensitive: another verdict in {other} of {judged} variants"
        return f"the same verdict in all {judged} variants" if judged > 1 else ""

    @property
    def change(self) -> str:
        """What differs from the record, beyond the verdict."""
        result, record, now = self.result, self.record, self.result.judgement
        if result.outdated:
            return "edited since it was recorded, and not run"
        if self.stale:
            return str(self.why_not_run)
        if not now.points:
            return str(result.reason).partition("\n")[0]
        if not (record and record.point and now.point):
            return ""
        moves, told = result.difference.moves, []
        if record.digest != now.digest or not moves:
            told.append(result.difference.changed or result.difference.edit)
        bounds = {f"{p.lower or 0:.9g} {p.upper or 0:.9g}" for p in (record.point, now.point)}
        sides = {(p.lower is None, p.upper is None) for p in (record.point, now.point)}
        if record.point.at == now.point.at and (len(bounds) > 1 or len(sides) > 1):
            told.append(f"the bound was {_edges(record.point)}, and is {_edges(now.point)}")
        if moves:
            told.append(formatting.move(moves[0]) + (f", in {self.unit}" if self.unit else ""))
        if len(moves) > 1:
            told.append(f"{formatting.counted(len(moves) - 1, 'more point')} moved")
        return "; ".join(filter(None, told))

    @property
    def interval(self) -> str:
        """What the bar is, or why there is none."""
        judgement = self.result.judgement
        words = inference.interval_words(judgement) or f"none ({judgement.basis})"
        chance = inference.p_value(self.result.p_value)
        if chance:
            chance += " at the bound's nearer edge"
        return "; ".join(filter(None, [words, chance, inference.would_decide(judgement)]))

    @property
    def points(self) -> list[Point]:
        """In their order; if there are too many, the deciding one and the least safe."""
        judgement = self.result.judgement
        ranked = heapq.nsmallest(
            MOST_POINTS,
            enumerate(judgement.points),
            key=lambda p: (p[0] != judgement.worst, p[1].verdict == "holds", p[1].margin),
        )
        return [judgement.points[i] for i in sorted(i for i, _ in ranked)]


def _edges(point: Point) -> str:
    edges = (("from", point.lower), ("up to", point.upper))
    return " ".join(f"{side} {formatting.edge(point, x)}" for side, x in edges if x is not None)


def measured(judgement: Judgement, point: Point | None = None) -> str:
    """At the deciding point, unless another is given."""
    text = formatting.measured(point or judgement.point, judgement.every)
    return text.replace("±", "\u00a0±\u00a0").replace("..", " to ")


def entry(contents: Contents, result: ClaimResult) -> Entry:
    """A skipped claim shows its record, if it has one."""
    name, history = source_and_name(result.id)[0], contents.history.get(result.id, ())
    source = contents.project.sources.get(name)
    title = source.title if source else name
    if result.claim is None:
        return Entry(result, title, result.record, history=history)
    old = contents.recorded[result.id]
    made = Entry(result, title, old.record, apart=contents.is_apart, history=history)
    if old.judgement.points and result.verdict == "skipped" and not result.declared_skip:
        why_stale = None if contents.is_apart else _why_stale(result)
        return replace(
            made,
            result=replace(
                old,
                on_published=result.on_published,
                why_not_on_published=result.why_not_on_published,
            ),
            from_record=True,
            why_not_run=why_stale or _why_not_run(result),
            stale=why_stale is not None,
            command=_command(contents, result.claim, None),
        )
    command = _command(contents, result.claim, result)
    return replace(made, result=replace(result, presets=old.presets), command=command)


def _why_not_run(result: ClaimResult) -> str | None:
    """The cache keeps no failure, so it cannot tell a crash from a cell that never started."""
    reasons = result.receipt.reruns.values() if result.receipt else ()
    if any(rerun.cause == "new" for rerun in reasons):
        return f"{result.reason}, so they crashed or have not run here"
    return result.reason


def _why_stale(result: ClaimResult) -> str | None:
    """None where nothing speaks against the record, since no cell of the claim ever ran here."""
    if (receipt := result.receipt) is None or not receipt.reruns:
        return None
    if changes := [rerun.why for rerun in receipt.reruns.values() if rerun.cause == "changed"]:
        return f"since its cells last ran, {changes[0]}"
    if not receipt.seconds:
        return None
    count = f"{len(receipt.reruns):,} of its {len(receipt.request.cells):,} cells"
    return f"there is no result for {count}, which crashed or did not run"


def _command(contents: Contents, claim: Claim, result: ClaimResult | None) -> str:
    """What gives this result again, or with None the recorded one."""
    inputs, project = result.inputs if result else (), contents.project
    gate = not project.bundled and all(found.origin != "stand-in" for found in inputs)
    parts = ["claimcube", "check" if gate else "replicate", claim.id]
    parts += ["--claims", contents.claims_option] if contents.claims_option else []
    parts += ["--preset", project.preset] if project.preset else []
    for found in inputs:
        if found.origin == "own":
            parts += ["--input", f"{found.name}={found.label}"]
    params = claim.assertion.experiment.params if result and claim.assertion else {}
    for name, setting in settings(contents):
        if name in params:
            parts += ["--set", f"{name}={setting}"]
    return shlex.join(parts)


def settings(contents: Contents) -> Iterator[tuple[str, str]]:
    return ((name, _as_toml(value)) for name, value in contents.results.settings.items())


def _as_toml(value: object) -> str:
    return json.dumps(value, default=str, separators=(", ", " = "), ensure_ascii=False)
