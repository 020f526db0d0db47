"""What the page says, read from its markup. test_report_browser.py tries it in a browser."""

import math
import re
import runpy
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pages import PLOT, claim, classed, published_at, read, replicated, reported, text, values_at
from projects import CLAIM, EXPERIMENT, LEAD

import claimcube
from claimcube.html_report.summary import duration
from claimcube.records import history

ON_DATA = """
from pathlib import Path

def measure(arm, seed, data):
    return {"score": 10.0 * seed + (float(data.read_text()) + 0.01 * seed) * (arm == "new")}

def spare():
    return Path("spare.txt")
"""
INPUT = '[input.data]\npath = "../data.txt"\nstand_in = "trial:spare"'
FIGURE = f'[claim.size]\nkind = "figure"\nvalue = {LEAD}\nabout = 1\nwithin = 0.2'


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
    assert "the bound was from 0" in text(row)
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
    assert "1 fails with gain = -1.0" in told
    assert "holds in" not in text(claim(replicated(project, "--set", "gain=5.0")))


def test_history_lists_the_commits_that_moved_a_claim_in_two_calls_of_git(project, monkeypatch):
    def record(gain, message=None):
        project.claims(EXPERIMENT, f"params.gain = {gain}", CLAIM, FIGURE)
        project("record")
        return message and project.commit(message)[:7]

    first = record(1.0, "first")
    project.edit("claims/t.record.json", '"format": 2', '"format": <<<<<<<')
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


def test_the_cost_counts_the_cells_that_claims_read(project, tmp_path):
    project.claims(EXPERIMENT, "[claim.better]\nvalue = 'score.sel(arm=\"new\")'\nabove = -99")
    project("record")
    path = project.root / "claims/t.record.json"
    path.write_text(re.sub(r'"trial": [\d.e-]+', '"trial": 30', path.read_text()))
    page = reported(project, "--cache", tmp_path / "empty")
    assert text(classed(page, "costs")[0].find("tbody")) == "trial 5 2.5 min as recorded"
    assert list(map(duration, (0, 0.25, 42, 7200))) == ["under 1 ms", "250 ms", "42 s", "2.0 h"]


def test_the_headline_figure_is_drawn_from_a_current_record(project):
    figure = runpy.run_path(str(Path(__file__).parents[2] / "tools/headline_figure.py"))["figure"]
    project.claims(EXPERIMENT, CLAIM, 'headline = true\nsays = "New & <better>."', FIGURE)
    project("record")
    drawn = ElementTree.fromstring(figure(project.root / "claims"))
    assert len(classed(drawn, "strip")) == 1
    assert "New & <better>." in text(drawn)
    assert "holds at 1.008 ± 0.010" in text(drawn)
    project.edit("claims/t.toml", "above = 0", "above = 50")
    with pytest.raises(SystemExit, match="t/better has no current record"):
        figure(project.root / "claims")


def test_a_notebook_shows_each_verdict_with_its_sentence(project):
    choices = "params.gain = 1.0\nalternatives.gain = [-1.0]"
    project.claims(EXPERIMENT, choices, CLAIM, 'says = "New <b>wins</b>."')
    results = claimcube.check()
    table = ElementTree.fromstring(results._repr_html_().replace("<br>", "<br/>"))
    assert text(table.find("thead")).startswith("Claim Verdict Measured Bound")
    assert text(table.find("tr")) == "t/better New <b>wins</b>. holds 1.008±0.010 > 0 5 seeds"
    assert repr(results["t/better"]) == "<t/better holds: 1.008 (0.9976 to 1.018), 5 seeds>"
    (sweep,) = claimcube.robustness()
    assert repr(sweep).splitlines()[1].strip().startswith("of 2 combinations: 1 holds, 1 fails")
