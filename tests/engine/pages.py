"""Read the report's markup, and the numbers that its pictures stand for."""

from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

PLOT = '[plot.score]\nvalue = "score"\nx = "arm"'


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = ElementTree.TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in ("meta", "link", "input", "br"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag  # every element is closed, and in order

    def handle_data(self, data):
        self.builder.data(data)


def read(path="results/index.html"):
    reader = Reader()
    reader.feed(Path(path).read_text(encoding="utf-8"))
    return reader.builder.close()


def reported(project, *arguments):
    assert project("report", *arguments).code == 0
    return read()


def replicated(project, *arguments):
    assert project("replicate", "--jobs=1", *arguments).code == 0
    return read()


def classed(element, name):
    return [part for part in element.iter() if name in part.get("class", "").split()]


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def claim(page, name="better"):
    return page.find(f".//details[@id='t/{name}']")


def values_at(picture):
    """What stands at a place across a picture, by its first and last labelled ticks."""
    ticks = [t for t in classed(picture, "tick") if t.get("x").endswith("%")]
    (a, low), (b, high) = ((float(t.get("x")[:-1]), float(t.text)) for t in (ticks[0], ticks[-1]))
    return lambda place: low + (float(place[:-1]) - a) * (high - low) / (b - a)


def published_at(picture):
    return [svg.get("x") for svg in picture.findall(".//svg[@x]")]
