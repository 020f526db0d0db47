"""What the page says, read from its markup. test_report_browser.py tries it in a browser."""

import math
import re
import runpy
import shlex
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import CLAIM, EXPERIMENT, LEAD

import claimcube
from claimcube.page import history, scales
from claimcube.page.summary import duration
from claimcube.suite import Suite

ON_DATA = """
from pathlib import Path

def measure(arm, seed, data):
    return {"score": 10.0 * seed + (float(data.read_text()) + 0.01 * seed) * (arm == "new")}

def spare():
    return Path("spare.txt")
"""
INPUT = '[input.data]\npath = "../data.txt"\nstand_in = "trial:spare"'
FIGURE = f'[claim.size]\nkind = "figure"\nvalue = {LEAD}\nabout = 1\nwithin = 0.2'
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
    assert project("replicate", *arguments).code == 0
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
    return [svg.get("x") for svg in picture.findall(".//svg[@overflow]")]


@pytest.fixture
def on_data(project):
    """Recorded on data where the new arm is ahead; on the stand-in it is behind."""
    project.write("trial.py", ON_DATA)
    project.write("data.txt", "1")
    project.write("spare.txt", "-2")
    project.claims(INPUT, EXPERIMENT, 'inputs = ["data"]', CLAIM, FIGURE, PLOT)
    assert project("record").code == 0
    return project


def test_every_mark_of_a_claim_stands_where_the_axis_says(project):
    project.write("trial.py", "def measure(arm, seed): return {'score': seed * (arm == 'new')}")
    project.claims(EXPERIMENT, f"[claim.better]\nvalue = {LEAD}\nabove = 5\npublished = 6.5")
    entry = claim(replicated(project))
    (picture,) = classed(entry, "strip")
    at, near = values_at(picture), {"abs": 0.01}
    (interval,), (allowed,) = classed(picture, "interval"), classed(picture, "allowed")
    reach = 2.776 * math.sqrt(2.5 / 5)
    ends = [at(interval.get(end)) for end in ("x1", "x2")]
    assert ends == pytest.approx([2 - reach, 2 + reach], **near)
    dots = [at(dot.get("cx")) for dot in classed(picture, "replicate")]
    assert dots == pytest.approx([0, 1, 2, 3, 4], **near)
    assert at(classed(picture, "estimate")[0].get("cx")) == pytest.approx(2, **near)
    assert at(allowed.get("x")) == pytest.approx(5, **near)
    assert float(allowed.get("x")[:-1]) + float(allowed.get("width")[:-1]) == pytest.approx(100)
    assert list(map(at, published_at(picture))) == pytest.approx([6.5], **near)
    figures = text(classed(entry, "figures")[0])
    assert figures == "2.000 ± 1.963 needs > 5; published 6.500 misses by 3"
    assert "On them the claim holds" in text(entry)


def test_counts_keep_fitted_claims_apart_and_the_page_gives_its_cautions(project):
    project.claims(
        EXPERIMENT,
        'fidelity = "miniature"',
        CLAIM,
        f"[claim.tuned]\nvalue = {LEAD}\nabove = 0\nfitted = true",
        f'[claim.control]\nkind = "audit"\nvalue = {LEAD}\nbelow = 0\nheadline = true',
        f"[claim.always]\nvalue = {LEAD}\nabove = 1.005\nevery = true",
        '[claim.far]\nskip = "the data are gone"',
    )
    page = replicated(project)
    assert text(page.find(".//h1")) == "1 of 3 claims holds"
    titles, cells = page.findall(".//header//thead//th")[1:], page.findall(".//header//td")
    assert {text(title): text(cell) for title, cell in zip(titles, cells, strict=True)} == {
        "Findings": "1 holds 1 fails 1 skipped",
        "Audits": "1 fails",
        "Fitted": "1 holds",
    }
    assert [a.get("href") for a in page.find(".//*[@id='headlines']").iter("a")] == ["#t/control"]
    assert "met by 3 of 5" in text(claim(page, "always"))
    assert "the data are gone" in text(claim(page, "far"))
    for caution in ("are no evidence", "does not refute its source", "a few will miss"):
        assert caution in text(page.find(".//header"))
    assert "4 claims not chosen" in text(reported(project, "--kind", "audit").find(".//header"))


def test_report_runs_nothing_and_labels_the_record(on_data, tmp_path):
    assert not classed(reported(on_data), "notice")
    page = reported(on_data, "--cache", tmp_path / "empty")
    assert text(page.find(".//h1")) == "2 of 2 claims hold, as recorded"
    assert "These results are the record, on data.txt" in text(classed(page, "notice")[0])
    assert text(claim(page)).startswith("holds the record")
    assert "the cells have not run" in text(classed(page, "undrawn")[0])
    assert "as recorded" in text(classed(page, "costs")[0])
    assert on_data.check("--cache", tmp_path / "empty").cells_run == 10


def test_report_takes_no_stand_in_even_if_its_cells_are_cached(on_data):
    (on_data.root / "data.txt").unlink()
    on_data("replicate")
    page = reported(on_data)
    assert claim(page).get("data-verdict") == "holds"
    assert "spare" not in text(page.find("body"))


@pytest.mark.parametrize("own", [False, True])
def test_other_data_is_named_and_never_counted_with_the_record(on_data, own):
    arguments = ["--input", "data=spare.txt"] * own
    if not own:
        (on_data.root / "data.txt").unlink()
    page, label = replicated(on_data, *arguments), "spare.txt" if own else "spare"
    assert text(page.find(".//h1")) == f"0 of 1 claim holds on {label}"
    assert f"This run used {label}," in text(classed(page, "notice")[0])
    now, record = (text(table.find("tbody")) for table in classed(page, "counts"))
    assert (now, record) == ("t 1 fails", "t 1 holds 1 holds")
    assert "The record, on data.txt: holds 1.020" in text(claim(page))
    assert text(claim(page, "size")).startswith("holds the record")
    assert f"With data = {label}" in text(page.find(".//figure"))
    again = shlex.split(classed(claim(page), "command")[0].text)[1:]
    assert on_data(*again, "--json").claim["estimate"] == pytest.approx(-1.98)


def test_a_setting_is_named_and_its_command_gives_the_same_result(project):
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM)
    page = replicated(project, "--set", "gain=-3.0", "--claims", "claims/t.toml")
    assert "This run set gain = -3.0" in text(classed(page, "notice")[0])
    command = classed(page, "command")[0].text
    assert command == "claimcube check t/better --claims claims/t.toml --set gain=-3.0"


def test_an_old_verdict_is_not_shown_with_a_new_bound(project, tmp_path):
    project("record")
    project.edit("claims/t.toml", "above = 0", "above = 50")
    row = claim(reported(project, "--cache", tmp_path / "empty")).find("summary")
    assert "edited since it was recorded" in text(row)
    assert "needs > 0" in text(row)
    assert "changed from the record" in text(claim(reported(project)))


def test_an_error_is_not_hidden_behind_the_record(project):
    project("record")
    project.write("trial.py", "def measure(arm, seed): raise KeyError('oops')")
    assert project("replicate").code == 2
    entry = claim(read())
    assert entry.get("data-verdict") == "error"
    assert "KeyError: 'oops'" in text(entry)
    assert "The record: holds" in text(entry)


def test_robustness_is_shown_only_with_the_result_that_it_was_for(project):
    project.claims(EXPERIMENT, "params.gain = 1.0\nalternatives.gain = [2.0, -1.0]", CLAIM)
    project("record")
    project("robustness")
    told = text(claim(reported(project)))
    assert "holds in 2 of 3 settings" in told
    assert "gain = -1.0 1 fails" in told
    assert "holds in" not in text(claim(replicated(project, "--set", "gain=5.0")))


def test_history_lists_the_commits_that_moved_a_claim_in_two_calls_of_git(project, monkeypatch):
    def record(gain, message=None):
        project.claims(EXPERIMENT, f"params.gain = {gain}", CLAIM, FIGURE)
        project("record")
        return message and project.commit(message)[:7]

    first = record(1.0, "first")
    project.edit("claims/t.record.json", '"format": 1', '"format": <<<<<<<')
    project.commit("a botched merge")
    project.git("checkout", first, "--", "claims")
    project.commit("mended")
    second = record(1.1, "up <a> bit")
    record(-1.0)
    calls, git = [], history.git
    monkeypatch.setattr(history, "git", lambda *a, **k: calls.append(a) or git(*a, **k))
    steps = classed(claim(reported(project)), "history")[0]
    assert [re.sub(r"\d{4}-\d\d-\d\d ", "", text(step)) for step in steps] == [
        "fails -0.992±0.010, changed: from holds to fails not committed",
        f"holds 1.108±0.010, drifted {second} up <a> bit",
        f"holds 1.008±0.010, recorded {first} first",
    ]
    assert len(calls) == 2
    assert f"{second}" in text(classed(read(), "about")[0])
    assert "with uncommitted changes" in text(classed(read(), "about")[0])


def test_a_plot_draws_means_intervals_and_published_values_in_their_panels(project):
    project.write(
        "trial.py",
        """
        import xarray as xr
        def measure(arm, seed):
            base = seed + 10 * (arm == "new")
            axes = {"level": [1, 2], "label": ["a", "b"]}
            return {"score": xr.DataArray([[base, base + 100], [base + 20, base + 120]], axes)}
        """,
    )
    rows = 'published = [{ arm = "new", level = 2, label = "b", score = 140 }]'
    project.claims(EXPERIMENT, rows, CLAIM, PLOT, 'by = "level"\npanels = "label"')
    panels = classed(replicated(project), "panel")
    assert [panel.find("b").text for panel in panels] == ["label=a", "label=b"]
    at = values_at(panels[1])
    drawn = {
        series.get("data-series"): [
            *(round(at(dot.get("cx"))) for dot in classed(series, "estimate")),
            *(round(at(place)) for place in published_at(series)),
        ]
        for series in classed(panels[1], "series")
    }
    assert drawn == {"1": [102, 112], "2": [122, 132, 140]}
    assert at(classed(panels[1], "bar")[0].get("x2")) == pytest.approx(103.96, abs=0.05)
    assert not published_at(panels[0])


def test_a_long_line_is_thinned_and_keeps_its_spike(project):
    project.write(
        "trial.py",
        """
        import xarray as xr
        def measure():
            return {"loss": xr.DataArray([9.0 * (i == 4321) for i in range(9000)], dims="step")}
        """,
    )
    project.claims(
        '[experiment.e]\nrun = "trial:measure"',
        "[claim.better]\nvalue = 'loss'\nbelow = 1",
        '[plot.loss]\nvalue = "loss"\nx = "step"',
    )
    page = replicated(project)
    (chart,) = classed(page, "chart")
    corners = [c.split(",") for c in classed(chart, "line")[0].get("points").split()]
    highest = min(corners, key=lambda corner: float(corner[1]))
    assert len(corners) < 250
    assert values_at(chart)(f"{float(highest[0]) / 10}%") == pytest.approx(4321, abs=10)
    assert len(classed(page, "point")) == 24
    assert any(text(point).startswith("step=4321 fails") for point in classed(page, "point"))


def test_a_point_with_a_replicate_missing_is_left_out_and_counted(project):
    project.write(
        "trial.py",
        """
        def measure(arm, seed):
            return {"score": float("nan" if (arm, seed) == ("old", 3) else 1)}
        """,
    )
    project.claims(EXPERIMENT, "[claim.better]\nvalue = 'score.max(\"arm\")'\nabove = 0", PLOT)
    project("replicate")
    figure = read().find(".//figure")
    assert [text(dot) for dot in classed(figure, "estimate")] == ["new: 1"]
    assert "1 of 2 points" in text(figure)


def test_a_wrong_plot_says_so_in_place_and_breaks_nothing(project):
    wrong = {
        "value = 'scor'\nx = 'arm'": "did you mean 'score'?",
        "value = 'score.sel(arm=\"nw\")'\nx = 'seed'": "arm has no label 'nw'",
        "value = 'score'\nx = 'arms'": "x: the value has no dimension 'arms'",
        "value = 'score'\nx = 'seed'": "'arm' is left over",
        "value = 'score'\nx = 'arm'\nby = 'arm'": "must name different dimensions",
        "value = 'score / 0'\nx = 'arm'": "give no number",
    }
    project.claims(EXPERIMENT, CLAIM, PLOT, *(f"[plot.p{i}]\n{p}" for i, p in enumerate(wrong)))
    page = replicated(project)
    notes = list(map(text, classed(page, "undrawn")))
    for i, told in enumerate(wrong.values()):
        assert any(f"“p{i}”" in note and told in note for note in notes)
    assert len(page.findall(".//figure")) == 1


def test_results_from_a_file_are_drawn_and_cost_nothing(project):
    project.write("claims/r.csv", "size,score\n10,1\n100,2\n1000,3\n")
    project.claims(
        '[experiment.e]\nfile = "r.csv"\ndims = ["size"]',
        "[claim.better]\nvalue = 'score'\nabove = 0",
        '[plot.p]\nvalue = "score"\nx = "size"',
    )
    page = read(claimcube.report(output=project.root / "elsewhere"))
    places = [float(dot.get("cx")[:-1]) for dot in classed(page.find(".//figure"), "estimate")]
    assert places[1] - places[0] == pytest.approx(places[2] - places[1])
    assert "size (log scale)" in text(page.find(".//figure"))
    assert text(classed(page, "costs")[0].find("tbody")) == "e a file"


def test_the_cost_counts_the_cells_that_claims_read(project, tmp_path):
    project.claims(EXPERIMENT, "[claim.better]\nvalue = 'score.sel(arm=\"new\")'\nabove = -99")
    project("record")
    path = project.root / "claims/t.record.json"
    path.write_text(re.sub(r'"trial": [\d.e-]+', '"trial": 30', path.read_text()))
    page = reported(project, "--cache", tmp_path / "empty")
    assert text(classed(page, "costs")[0].find("tbody")) == "trial 5 2.5 min as recorded"
    assert list(map(duration, (0, 0.25, 42, 7200))) == ["under 1 ms", "250 ms", "42 s", "2.0 h"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_any_numbers_get_an_axis_with_true_and_distinct_labels(values):
    values = sorted(set(values))
    for scale in (scales.linear(values), scales.for_values(values, values)):
        assert len(scale.ticks) >= 2
    for scale in (scales.linear(values), scales.for_values(values, []), scales.for_labels(values)):
        assert [scale(value) for value in values] == sorted(map(scale, values))
        assert len({label for _, label in scale.ticks}) == len(scale.ticks)
        for value, label in scale.ticks:
            number = float(label.replace("k", "e3").replace("M", "e6").replace("G", "e9"))
            assert number == pytest.approx(value, rel=1e-12, abs=0)
            assert 0 <= scale(value) <= 1


@pytest.mark.parametrize(
    ("labels", "log"),
    [([2, 4, 8], True), ([2e5, 1e6, 1e7], True), (range(50, 5001, 50), False), ([0, 1, 99], False)],
)
def test_an_axis_is_logarithmic_where_that_spaces_its_labels_better(labels, log):
    assert scales.for_labels(list(labels)).log == log


def test_the_headline_figure_is_drawn_from_a_current_record(project):
    figure = runpy.run_path(str(Path(__file__).parents[2] / "tools/headline_figure.py"))["figure"]
    project.claims(EXPERIMENT, CLAIM, 'headline = true\nsays = "New & <better>."', FIGURE)
    project("record")
    drawn = ElementTree.fromstring(figure(Suite()))
    assert len(classed(drawn, "strip")) == 1
    assert "New & <better>." in text(drawn)
    assert "holds at 1.008 ± 0.010" in text(drawn)
    project.edit("claims/t.toml", "above = 0", "above = 50")
    with pytest.raises(SystemExit, match="t/better has no current record"):
        figure(Suite())
