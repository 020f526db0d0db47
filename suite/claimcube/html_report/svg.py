"""The marks that all pictures share.

Across, a position is a share of the width; down, it is in pixels. So a picture fills any screen
while its text and dots keep their size. Colours come from marks.css, by class.
"""

from collections.abc import Iterable, Iterator

from markupsafe import Markup, escape

from claimcube.html_report.scales import Scale

RULER_HEIGHT = 18


def tag(name: str, style: str = "", inside: Iterable[str] | str = (), **given: object) -> Markup:
    """Whatever is not Markup already is escaped."""
    attributes = {"class": style, **given} if style else given
    written = "".join(f' {key.replace("_", "-")}="{_text(v)}"' for key, v in attributes.items())
    body = escape(inside) if isinstance(inside, str) else "".join(map(escape, inside))
    return Markup(f"<{name}{written}>{body}</{name}>" if body else f"<{name}{written}/>")


def _text(value: object) -> str:
    return f"{round(value, 1):g}" if isinstance(value, float) else escape(value)


def across(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def picture(style: str, height: float | str, marks: Iterable[Markup], description: str) -> Markup:
    return tag("svg", style, marks, width="100%", height=height, role="img", aria_label=description)


def flat(style: str, left: float, right: float, y: float) -> Markup:
    return tag("line", style, x1=across(left), x2=across(right), y1=y, y2=y)


def upright(style: str, share: float, top: float, bottom: float | str) -> Markup:
    return tag("line", style, x1=across(share), x2=across(share), y1=top, y2=bottom)


def dot(style: str, share: float, y: float, radius: float, tip: str = "") -> Markup:
    return tag("circle", style, _tip(tip), cx=across(share), cy=y, r=radius)


def diamond(share: float, y: float, tip: str = "", radius: float = 5.5) -> Markup:
    """A published value. A path takes no shares, so a frame carries it to its place."""
    outline = tag("path", "published", _tip(tip), d="M0-r r 0 0 r-r 0z".replace("r", f"{radius:g}"))
    return tag("svg", "", outline, x=across(share), y=y, overflow="visible")


def _tip(text: str) -> str:
    return tag("title", "", text) if text else ""


def ruler(scale: Scale, y: float) -> Iterator[Markup]:
    yield flat("axis", 0, 1, y)
    for value, label in scale.ticks:
        share = scale(value)
        anchor = "start" if share < 0.02 else "end" if share > 0.98 else "middle"
        yield upright("axis", share, y, y + 3)
        yield tag("text", "tick", label, x=across(share), y=y + 15, text_anchor=anchor)
