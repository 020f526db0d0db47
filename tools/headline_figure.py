"""Draw the recorded headlines side by side as docs/headlines.svg, with the report's own marks."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from claimcube.commands.options import Options
from claimcube.commands.selection import load, recorded_results
from claimcube.files import read_text, write_text
from claimcube.html_report import svg
from claimcube.html_report.entries import Entry, measured
from claimcube.html_report.number_line import number_line
from claimcube.html_report.render import TEMPLATES
from claimcube.html_report.summary import Headline, side_by_side
from claimcube.output import formatting
from claimcube.output.headlines import headline_columns
from claimcube.records.claim_result import ResultSet

ROOT = Path(__file__).parents[1]
WIDTH, MARGIN, GAP = 860, 20, 18
FIRST_COLUMN, KEY_INDENT = 390, 110
LINE, CHARACTER = 17, 6  # pixels
SENTENCE, NOTE, KEY = 46, 55, 112  # characters that fit in a wide font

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


def _about(entry: Entry) -> list[tuple[str, str]]:
    """The lines left of a claim's columns, each with its style."""
    source = f"{entry.title} (in miniature)" if entry.fidelity == "miniature" else entry.title
    needs = f"In {entry.unit}: {entry.needs}" if entry.unit else entry.needs
    parts = ("small", source, NOTE), ("says", entry.says, SENTENCE), ("small", needs, NOTE)
    return [(style, line) for style, text, most in parts for line in textwrap.wrap(text, most)]


def _own_bound(headline: Headline, cell: Entry, width: int) -> list[str]:
    return textwrap.wrap(headline.own_bound(cell), width // CHARACTER)


def _cell(headline: Headline, cell: Entry, x: int, top: int, width: int) -> Markup:
    result, judgement = cell.result, cell.result.judgement
    if result.outdated or not judgement.point:
        sys.exit(f"{result.id} has no current record: run `claimcube record` for each preset")
    picture = number_line(judgement.point, headline.scale(cell.unit), ruled=False)
    verdict = f"{result.verdict} † fitted" if result.fitted else result.verdict
    marks = [
        _text("says strong toned", verdict, x, top + 22),
        _text("small", measured(judgement), x, top + 22 + LINE),
        svg.tag("svg", "", picture, x=x, y=top + 45, width=width, overflow="visible"),
        svg.tag("line", "axis", x1=x, x2=x + width, y1=top + 79, y2=top + 79),
    ]
    for i, line in enumerate(_own_bound(headline, cell, width)):
        marks.append(_text("small", line, x, top + 95 + i * LINE))
    return svg.tag("g", "fitted" if result.counted_apart else result.verdict, marks)


def _key() -> Iterator[Markup]:
    def at(x: int) -> float:
        return x / WIDTH

    yield svg.tag("rect", "allowed", x=FIRST_COLUMN, y=16, width=20, height=14)
    yield svg.flat("interval", at(536), at(556), 23)
    yield svg.dot("estimate", at(546), 23, 4.5)
    yield from (svg.dot("replicate", at(x), y, 2) for x, y in ((671, 22), (676, 25), (681, 22)))
    yield svg.diamond(at(773), 23)
    labels = {416: "meets the bound", 564: "value, interval", 689: "replicates", 785: "published"}
    yield from (_text("small", text, x, 27) for x, text in labels.items())


def figure(claims: Path) -> str:
    project, records = load(Options(claims))
    recorded = ResultSet(recorded_results(project, records, list(project.claims)))
    entries = {r.id: Entry(r, project.sources[r.claim.source].title) for r in recorded if r.claim}
    columns = headline_columns(project, recorded, recorded)
    headlines = side_by_side(columns, entries)
    data = ", ".join(dict.fromkeys(one.entry.data for one in headlines if one.entry.data))
    title = f"Headline claims, as recorded on {data}" if data else "Headline claims, as recorded"
    pitch = (WIDTH - MARGIN + GAP - FIRST_COLUMN) // len(columns)
    places = [FIRST_COLUMN + pitch * i for i in range(len(columns))]
    marks, top = [_text("says strong", title, MARGIN, 28), svg.tag("g", "key", _key())], 68
    marks += [_text("says strong", c.title, x, 58) for c, x in zip(columns, places, strict=True)]
    for headline in headlines:
        lines = _about(headline.entry)
        marks.append(svg.tag("line", "grid", x1=MARGIN, x2=WIDTH - MARGIN, y1=top, y2=top))
        marks += [_text(*line, MARGIN, top + 22 + i * LINE) for i, line in enumerate(lines)]
        cells = zip(headline.cells, places, strict=True)
        marks += [_cell(headline, cell, x, top, pitch - GAP) for cell, x in cells if cell]
        below = max(len(_own_bound(headline, c, pitch - GAP)) for c in headline.cells if c)
        top += max(90 + LINE * below, 18 + LINE * len(lines))
    marks.append(svg.tag("line", "grid", x1=MARGIN, x2=WIDTH - MARGIN, y1=top, y2=top))
    top += 6
    for column in columns:
        marks.append(_text("small strong", column.title, MARGIN, top + LINE))
        for line in textwrap.wrap(column.says, KEY):
            marks.append(_text("small", line, KEY_INDENT, top := top + LINE))
    height = top + 16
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
