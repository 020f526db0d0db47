"""A plot as an SVG file of its own, with the report's marks."""

import math
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from claimcube.files import read_text
from claimcube.html_report import svg
from claimcube.html_report.charts import Chart, Panel
from claimcube.output.formatting import printable

_WIDTH, _MARGIN, _GAP = 720, 16, 20
_LINE, _CHARACTER = 16, 7  # pixels
_LONGEST_NAME = 44  # characters on a line of a row's name
_STYLE = """
text { font-family: Helvetica, Arial, sans-serif; }
.title { fill: var(--ink); font-size: 14px; font-weight: bold; }
.name { fill: var(--ink); font-size: 12px; }
.label { fill: var(--soft); font-size: 12px; }
"""


def plot_file(chart: Chart) -> str:
    sheet = _Sheet()
    sheet.paragraph("title", chart.plot.title)
    sheet.legend(chart)
    for panel in chart.panels:
        sheet.top += _LINE // 2
        sheet.paragraph("name", panel.title)
        sheet.paragraph("label", chart.above)
        if chart.layout == "rows":
            sheet.rows(chart, panel)
        else:
            sheet.pictures(chart, panel)
    sheet.paragraph("label", chart.note)
    height = sheet.top + _MARGIN
    parts = [
        svg.tag("title", "", chart.plot.title),
        svg.tag("style", "", _plain_style()),
        svg.tag("rect", width=_WIDTH, height=height, fill="white"),
        *sheet.marks,
    ]
    size = {"width": _WIDTH, "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    return printable(svg.tag("svg", "", parts, xmlns="http://www.w3.org/2000/svg", **size)) + "\n"


def _plain_style() -> str:
    """The report's light colours without CSS variables, which drawing programs do not read."""
    css = read_text(Path(__file__).parent / "templates" / "marks.css")
    colours = dict(reversed(re.findall(r"--([\w-]+): (#\w+)", css)))
    series = [f".{name} {{ color: {c}; }}" for name, c in colours.items() if name[1:].isdigit()]
    marks = css[css.index(".strip, .chart") :] + _STYLE
    colours["tone"] = "currentColor"
    return "\n".join([*series, re.sub(r"var\(--([\w-]+)\)", lambda m: colours[m[1]], marks)])


class _Sheet:
    """Sets things one under another."""

    def __init__(self) -> None:
        self.marks: list[Markup] = []
        self.top = _MARGIN // 2

    def _lines(self, style: str, lines: Iterable[str], x: float, top: float, **given: str) -> None:
        for i, line in enumerate(lines, 1):
            self.marks.append(svg.tag("text", style, line, x=x, y=top + i * _LINE - 4, **given))

    def _frame(self, picture: str, x: float, top: float, width: float, height: float) -> None:
        box = {"x": x, "y": top, "width": width, "height": height, "overflow": "visible"}
        self.marks.append(svg.tag("svg", "", picture, **box))

    def paragraph(self, style: str, text: str) -> None:
        character = _CHARACTER + 2 if style == "title" else _CHARACTER
        lines = textwrap.wrap(text, (_WIDTH - 2 * _MARGIN) // character)
        self._lines(style, lines, _MARGIN, self.top)
        self.top += _LINE * len(lines)

    def legend(self, chart: Chart) -> None:
        line, dot = svg.tag("path", "line", d="M0 8h16"), svg.dot("estimate", 0.5, 8, 3.5)
        keys = [(svg.tag("g", style, [line, dot]), label) for style, label in chart.legend]
        if chart.has_published:
            keys.append((svg.diamond(0.5, 8), "published"))
        if not keys:
            return
        left = _MARGIN
        if chart.plot.by and chart.legend:
            self._lines("label", [chart.plot.by], left, self.top)
            left += _CHARACTER * len(chart.plot.by) + _GAP
        for key, label in keys:
            width = 20 + _CHARACTER * len(label)
            if left > _MARGIN and left + width > _WIDTH - _MARGIN:
                left, self.top = _MARGIN, self.top + _LINE
            self._frame(key, left, self.top, 16, _LINE)
            self._lines("name", [label], left + 20, self.top)
            left += width + _GAP
        self.top += _LINE

    def pictures(self, chart: Chart, panel: Panel) -> None:
        across = min(chart.across, 3)
        pitch = (_WIDTH - 2 * _MARGIN + _GAP) / across
        width = pitch - _GAP - chart.room
        for row in range(math.ceil(len(panel.pictures) / across)):
            own = panel.pictures[row * across : (row + 1) * across]
            names = [textwrap.wrap(name, int(width) // _CHARACTER) for name, _ in own]
            top = self.top + _LINE * max(map(len, names)) + 8
            for i, (name, (_, picture)) in enumerate(zip(names, own, strict=True)):
                left = _MARGIN + i * pitch + chart.room
                self._lines("name", name, left, self.top)
                self._frame(picture, left, top, width, chart.height)
                middle, under = left + width / 2, top + chart.height
                self._lines("label", [chart.below], middle, under, text_anchor="middle")
            self.top = top + chart.height + _LINE + 8

    def rows(self, chart: Chart, panel: Panel) -> None:
        names = [textwrap.wrap(name, _LONGEST_NAME) for name, _ in panel.pictures]
        longest = max((len(line) for name in names for line in name), default=0)
        left = _MARGIN + _CHARACTER * longest + 8
        width = _WIDTH - _MARGIN - left
        for name, (_, picture) in zip(names, panel.pictures, strict=True):
            height = max(chart.room, _LINE * len(name))
            rule = {"x1": _MARGIN, "x2": _WIDTH - _MARGIN, "y1": self.top, "y2": self.top}
            self.marks.append(svg.tag("line", "grid", (), **rule))
            self._lines("name", name, _MARGIN, self.top + (height - _LINE * len(name)) / 2)
            self._frame(picture, left, self.top, width, height)
            self.top += height
        self._frame(chart.ruler, left, self.top, width, svg.RULER_HEIGHT)
        self.top += svg.RULER_HEIGHT
        self._lines("label", [chart.below], left + width / 2, self.top, text_anchor="middle")
        self.top += _LINE + 8
