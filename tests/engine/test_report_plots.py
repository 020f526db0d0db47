"""The plots that a claim file declares, and the axes of all pictures."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import PLOT, classed, published_at, read, replicated, text, values_at
from projects import CLAIM, EXPERIMENT

import claimcube
from claimcube.html_report import scales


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
    drawn = {"1": [], "2": []}
    for series in classed(panels[1], "series"):
        places = [dot.get("cx") for dot in classed(series, "estimate")] + published_at(series)
        drawn[series.get("data-series")] += [round(at(place)) for place in places]
    assert drawn == {"1": [102, 112], "2": [122, 132, 140]}
    assert at(classed(panels[1], "bar")[0].get("x2")) == pytest.approx(103.96, abs=0.05)
    assert not published_at(panels[0])


def test_a_long_line_is_thinned_and_keeps_its_spike(project):
    rows = (f"{i},{9 * (i == 4321)}" for i in range(9000))
    project.write("claims/r.csv", "\n".join(["step,loss", *rows]))
    project.claims(
        '[experiment.e]\nfile = "r.csv"\ndims = ["step"]',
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
    assert any("step=4321 fails" in text(point) for point in classed(page, "point"))


def test_a_label_keeps_its_colour_and_one_published_number_is_drawn_once(project):
    seeds = EXPERIMENT.replace("[0, 1, 2, 3, 4]", str(list(range(20))))
    line = '[plot.{}]\nvalue = {!r}\nx = "seed"\nby = "arm"'.format
    project.edit("trial.py", "gain=1.0", "gain=30.0")
    plots = line("both", "score"), line("one", 'score.sel(arm=["new"])')
    project.claims(seeds, "published = [{ score = 50 }]", CLAIM, *plots)
    both, one = classed(replicated(project), "chart")
    old, new = (series.get("class") for series in classed(both, "series"))
    assert old != new == classed(one, "series")[0].get("class")
    assert len(classed(both, "level")) == 2
    inner, outer = (diamond.get("d") for diamond in classed(both, "published"))
    assert inner != outer


def test_a_point_with_a_replicate_missing_is_left_out_and_counted(project):
    project.write(
        "trial.py",
        """
        def measure(arm, seed):
            return {"score": float("nan" if (arm, seed) == ("old", 3) else 1)}
        """,
    )
    project.claims(EXPERIMENT, "[claim.better]\nvalue = 'score.max(\"arm\")'\nabove = 0", PLOT)
    project("replicate", "--jobs=1")
    figure = read().find(".//figure")
    assert [text(dot) for dot in classed(figure, "estimate")] == ["new: 1"]
    assert "1 of 2 points" in text(figure)


@pytest.mark.parametrize("length", [20, 9000])
def test_a_line_and_its_band_break_at_each_gap_and_a_lone_point_is_a_dot(project, length):
    rows = (f"{i},{'' if i in (5, 7) else i}" for i in range(length))
    project.write("claims/r.csv", "\n".join(["step,loss", *rows]))
    project.claims(
        '[experiment.e]\nfile = "r.csv"\ndims = ["step"]',
        "[claim.better]\nvalue = 'loss.sel(step=0)'\nbelow = 1",
        '[plot.loss]\nvalue = "loss"\nx = "step"',
    )
    (chart,) = classed(replicated(project), "chart")
    dots = [text(dot) for dot in classed(chart, "estimate")]
    pieces = (2, ["6: 6"]) if length == 20 else (1, ["0: 0"])  # the long one is thinned first
    assert (len(classed(chart, "line")), dots) == pieces
    assert len(classed(chart, "band")) == pieces[0]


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
