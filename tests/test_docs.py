"""The manual says what the records and the repository say."""

import re
import runpy
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

from claimcube import list_claims, paper
from claimcube.cli.app import app
from claimcube.commands.options import Options
from claimcube.commands.selection import load
from claimcube.output.console import Console
from claimcube.results.dependencies.links import KINDS
from claimcube.results.tracing.events import Event

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PROJECT, _ = load(Options(claims=ROOT / "claims"))


def test_every_marked_number_is_the_records(capsys):
    found = paper(*PAGES, claims=ROOT / "claims", listener=Console(quiet=True))
    assert not list(map(str, found.differing)), "run make docs"
    assert not capsys.readouterr().err  # such as a mark that breaks its paragraph


def test_the_findings_show_what_their_commands_print():
    (block,) = re.findall(r"```console\n(.*?)```", (ROOT / "docs/findings.md").read_text(), re.S)
    for step in re.split(r"^\$ claimcube ", block, flags=re.M)[1:]:
        command, *shown = step.splitlines()
        arguments = [*command.split(), "--claims", str(ROOT / "claims")]
        assert shown and set(shown) <= set(CliRunner().invoke(app, arguments).stdout.splitlines())


def test_the_readmes_figure_is_of_the_records():
    figure = runpy.run_path(str(ROOT / "tools/headline_figure.py"))["figure"]
    assert figure(ROOT / "claims") == (ROOT / "docs/headlines.svg").read_text(), "run make docs"


def test_the_count_of_findings_is_of_the_records():
    page = runpy.run_path(str(ROOT / "tools/findings_table.py"))["page"]
    assert page(ROOT / "claims") == (ROOT / "docs/findings.md").read_text(), "run make docs"


def test_every_claim_is_recorded_as_it_is_written():
    for result in list_claims(claims=ROOT / "claims"):
        for reading in (result, *result.presets.values()):
            assert reading.claim and reading.record and not reading.outdated, reading.id


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_claim_ids_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, heading in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = (page.parent / target if target else page).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", linked.lower(), re.MULTILINE)
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles
        ]
    experiments = {e.id for source in PROJECT.sources.values() for e in source.experiments.values()}
    named = set(re.findall(rf"`((?:{'|'.join(PROJECT.sources)})/[\w-]+)`", text))
    assert named <= PROJECT.claims.keys() | experiments


@pytest.mark.parametrize(("preset", "column"), [(None, 1), ("blind", 2)])
def test_concepts_distance_follows_from_its_table_and_the_record(preset, column):
    page = (ROOT / "docs/sources/concept.md").read_text()
    stated = re.search(r"distance is (\S+) for the closest reading and (\S+) for the blind", page)
    names = set(re.findall(r"^\| `(concept/[\w-]+)`", page, re.M))
    results = {r.id: r for r in list_claims(claims=ROOT / "claims", preset=preset)}
    misses = []
    for name in names:
        result = results.get(name)
        for point in result.record.points if result else ():
            edges = [edge for edge in (point.lower, point.upper) if edge is not None]
            gap = (edges[1] - edges[0]) / 2 if len(edges) == 2 else edges[0] - point.published
            misses.append(min(3, abs((point.estimate - point.published) / gap)))
    misses += [3] * (11 - len(misses))  # the blind reading lacks one claim, of two points
    assert f"{sum(misses) / 11:.1f}" == stated[column]


def test_the_architecture_names_every_event_and_kind_of_dependency():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/architecture.md").read_text()))
    bases = {"OfPath", "OfVariables", "Declared"}
    assert {kind.__name__ for kind in get_args(Event)} | (KINDS.keys() - bases) <= named
