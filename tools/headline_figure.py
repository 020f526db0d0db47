"""Draw the recorded headline claims as docs/headlines.svg, with the report's own marks."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

import claimcube
from claimcube.files import read_text, write_text
from claimcube.html_report import svg
from claimcube.html_report.entries import Entry, recorded
from claimcube.html_report.number_line import number_line
from claimcube.html_report.render import TEMPLATES
from claimcube.output import formatting

ROOT = Path(__file__).parents[1]
WIDTH, MARGIN = 860, 20
PICTURE, PICTURE_WIDTH, FIGURES = 400, 220, 642
LINE = 17
SENTENCE = 50  # characters that fit before the picture in a wide font

# The figure has its own background: a README's theme need not be the one that the browser prefers.
STYLE = """
svg { font-family: -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif; }
.card { fill: var(--paper); stroke: var(--rule); }
.says { fill: var(--ink); font-size: 14px; }
.small { fill: var(--soft); font-size: 12px; }
.toned { fill: var(--tone); }
.strong { font-weight: 700; }
.key { --tone: var(--soft); }
"""


def _text(style: str, text: str | Sequence[str], x: int, y: int) -> Markup:
    return svg.tag("text", style, text, x=x, y=y)


def _row(entry: Entry, lines: Sequence[str], top: int) -> Iterator[Markup]:
    judgement = entry.result.judgement
    assert judgement.point
    notes = [entry.claim.id, judgement.basis.partition(",")[0]]
    notes += ["miniature"] * (entry.fidelity == "miniature") + ["fitted"] * entry.result.fitted
    word = svg.tag("tspan", "toned strong", judgement.verdict)
    measured, needs = entry.figures
    yield svg.tag("line", "grid", x1=MARGIN, x2=WIDTH - MARGIN, y1=top, y2=top)
    for count, line in enumerate(lines):
        yield _text("says", line, MARGIN, top + 24 + count * LINE)
    yield _text("small", " · ".join(notes), MARGIN, top + 24 + len(lines) * LINE)
    frame = {"x": PICTURE, "y": top + 13, "width": PICTURE_WIDTH, "overflow": "visible"}
    yield svg.tag("svg", "", number_line(judgement.point), **frame)
    yield _text("says strong", [word, f" at {measured}"], FIGURES, top + 24)
    yield _text("small", needs, FIGURES, top + 24 + LINE)
    yield _text("small toned", entry.distance, FIGURES, top + 24 + 2 * LINE)
    if entry.holds_in:
        yield _text("small", entry.holds_in, FIGURES, top + 24 + 3 * LINE)


def _key() -> Iterator[Markup]:
    def at(x: int) -> float:
        return x / WIDTH

    yield svg.tag("rect", "allowed", x=340, y=16, width=20, height=14)
    yield svg.flat("interval", at(478), at(500), 23)
    yield svg.dot("estimate", at(489), 23, 4.5)
    yield from (svg.dot("replicate", at(x), y, 2) for x, y in ((671, 22), (676, 25), (681, 22)))
    yield svg.diamond(at(773), 23)
    labels = {366: "meets the bound", 508: "measured, 95% interval", 689: "replicates"}
    yield from (_text("small", text, x, 27) for x, text in (labels | {785: "published"}).items())


def figure(claims: Path) -> str:
    headlines = [recorded(r) for r in claimcube.list_claims(claims=claims) if r.claim.headline]
    for entry in headlines:
        if entry.result.outdated or not entry.result.judgement.points:
            sys.exit(f"{entry.claim.id} has no current record: run `claimcube record` first")
    data = ", ".join(dict.fromkeys(entry.data for entry in headlines if entry.data))
    title = f"Headline claims, as recorded{f' on {data}' * bool(data)}"
    marks, top = [_text("says strong", title, MARGIN, 28), svg.tag("g", "key", _key())], 44
    for entry in headlines:
        lines = textwrap.wrap(entry.claim.says or entry.claim.name, SENTENCE)
        marks.append(svg.tag("g", entry.result.verdict, _row(entry, lines, top)))
        top += 38 + LINE * max(2 + bool(entry.holds_in), len(lines))
    height = top + 4
    parts = [
        svg.tag("title", "", title),
        svg.tag("style", "", read_text(TEMPLATES / "marks.css") + STYLE),
        svg.tag("rect", "card", x=0.5, y=0.5, width=WIDTH - 1, height=height - 1, rx=8),
        *marks,
    ]
    size = {"width": WIDTH, "height": height, "viewBox": f"0 0 {WIDTH} {height}"}
    lines = [f"\n{part}" for part in parts]
    whole = svg.tag("svg", "", map(Markup, lines), xmlns="http://www.w3.org/2000/svg", **size)
    return formatting.printable(f"{whole}\n")


if __name__ == "__main__":
    write_text(ROOT / "docs" / "headlines.svg", figure(ROOT / "claims"))
