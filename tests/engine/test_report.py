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
from claimcube.output.formatting import duration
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
    assert project("record", "--jobs=1").code == 0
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


def test_a_fitted_claim_that_fails_counts_as_a_failure(project):
    project.claims(
        EXPERIMENT,
        f"[claim.tuned]\nvalue = {LEAD}\nabove = 0\nfitted = true",
        f"[claim.missed]\nvalue = {LEAD}\nbelow = 0\nfitted = true",
    )
    told = project("check").text
    assert "1 claim: 1 fails" in told and "so no evidence): 1 holds" in told
    page = replicated(project)
    assert text(classed(page, "total")[0]) == "1 fails 1 fitted"
    missed = claim(page, "missed")
    assert (missed.get("class"), missed.get("data-verdict")) == ("claim", "fails")
    assert "fails, fitted" in text(missed) and "no evidence" not in text(missed)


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
    assert text(page.find(".//h1")) == "5 claims"
    assert text(classed(page, "total")[0]) == "1 holds 2 fail 1 fitted 1 skipped"
    (table,) = classed(page, "counts")
    titles, cells = table.findall("thead//th")[1:], table.findall(".//td")
    assert {text(title): text(cell) for title, cell in zip(titles, cells, strict=True)} == {
        "Findings": "1 holds 1 fails 1 fitted 1 skipped",
        "Audits": "1 fails",
    }
    assert [a.get("href") for a in page.find(".//*[@id='headlines']").iter("a")] == ["#t/control"]
    assert text(classed(page, "standings")[0]).startswith("4 have no record 1 not compared")
    assert "met by 3 of 5" in text(claim(page, "always"))
    assert "the data are gone" in text(claim(page, "far"))
    assert "Of the rest, 1 holds." in text(page.find(".//header"))
    for caution in ("are no evidence", "does not refute its source", "a few will miss"):
        assert caution in text(page)
    header = reported(project, "--kind", "audit").find(".//header")
    assert "4 other claims were not chosen" in text(header)


def test_the_distance_to_a_bound_agrees_with_the_verdict(project):
    project.write("trial.py", "def measure(arm, seed): return {'score': 0.8 - (seed == 4)}")
    new = "value = 'score.sel(arm=\"new\"{}) - 0.7'".format
    project.claims(
        EXPERIMENT,
        f"[claim.rounded]\n{new(', seed=0')}\nreplicate = false\nat_most = 0.1",
        f"[claim.open]\n{new('')}\nevery = true\nabove = 0.1",
        f"[claim.printed]\n{new('')}\nevery = true\nabout = 0.1\nwithin = 'printed'",
    )
    told = [text(span) for span in classed(replicated(project), "toned")]
    assert told == ["on the bound", "met by 0 of 5", "met by 4 of 5"]


def test_each_claim_and_plot_names_the_interval_that_it_has(project):
    project.write(
        "trial.py",
        "def measure(arm, seed): return {'score': 50 + seed * (1 + (arm == 'new')), 'one': 2}",
    )
    project.claims(
        EXPERIMENT,
        f"[claim.strict]\nvalue = {LEAD}\nabove = 0\nconfidence = 0.99",
        f"[claim.apart]\nvalue = {LEAD}\nabove = 0\npaired = false",
        "[claim.rate]\nvalue = 'score.sel(arm=\"new\") > 0'\nabove = 0.9",
        "[claim.same]\nvalue = 'one.sel(arm=\"new\")'\nabove = 0",
        "[plot.rate]\nvalue = 'score > 0'\nx = 'arm'",
    )
    page = replicated(project)
    strict, apart, rate, same = (claim(page, n) for n in ("strict", "apart", "rate", "same"))
    assert "99% t-interval; p = 0.047" in text(strict)
    assert "95%" not in text(strict) + text(page.find(".//footer"))
    assert not classed(apart, "replicate")  # they are near 50, and the difference is 2
    (picture,) = classed(rate, "strip")
    ends = [values_at(picture)(classed(picture, "interval")[0].get(end)) for end in ("x1", "x2")]
    assert ends == pytest.approx([0.478, 1], abs=0.001)
    assert "1 [0.478, 1]" in text(rate)
    assert "binomial" in text(rate)
    assert "binomial" in text(page.find(".//figure"))
    assert "Interval none (5 seeds, all equal)" in text(same)
    assert not classed(same, "interval")


def test_report_runs_nothing_and_labels_the_record(on_data, tmp_path):
    assert not classed(reported(on_data), "notice")
    page = reported(on_data, "--cache", tmp_path / "empty")
    assert text(page.find(".//h1")) == "2 claims, as recorded"
    assert "These results are the record, on data.txt" in text(classed(page, "notice")[0])
    assert "crashed or have not run here" in text(classed(page, "notice")[0])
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
    assert text(page.find(".//h1")) == f"2 claims, tested on {label}"
    assert f"This run used {label}," in text(classed(page, "notice")[0])
    now, record = (text(table.find("tbody")) for table in classed(page, "counts"))
    assert (now, record) == ("t 2 claims 1 fails 1 not run here", "t 2 claims 1 holds 1 holds")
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
    project("record", "--jobs=1")
    project.edit("claims/t.toml", "above = 0", "above = 50")
    page = reported(project, "--cache", tmp_path / "empty")
    assert text(classed(page, "total")[0]) == "1 out of date"
    assert "edited since it was recorded" in text(page.find(".//header"))
    assert "the bound was from 0" in text(claim(page).find("summary"))
    told = text(reported(project).find(".//header"))
    assert "holds → fails" in told
    assert "the bound was from 0, and is from 50" in told


def test_an_error_is_not_hidden_behind_the_record(project):
    project("record", "--jobs=1")
    project.write("trial.py", "def measure(arm, seed): raise KeyError('oops')")
    assert project("replicate", "--jobs=1").code == 2
    entry = claim(read())
    assert entry.get("data-verdict") == "error"
    assert "KeyError: 'oops'" in text(entry)
    assert "holds 1.008 ± 0.010 → error" in text(entry)


def test_drift_is_listed_with_both_numbers_and_is_no_change(project):
    project("record", "--jobs=1")
    project.edit("trial.py", "gain=1.0", "gain=2.0")
    header = replicated(project).find(".//header")
    assert text(header.find(".//h1")) == "1 claim"
    assert "1 drifted" in text(header)
    assert "holds → holds recorded 1.008, now 2.008" in text(header)


def test_a_record_whose_claim_file_is_gone_is_shown_as_changed(project):
    project("record", "--jobs=1")
    (project.root / "claims/t.toml").unlink()
    page = reported(project)
    assert text(page.find(".//h1")) == "Of 1 claim, 1 changed"
    assert claim(page).get("data-verdict") == "removed"


def test_a_junit_failure_has_its_reason_in_the_body(project):
    project("record", "--jobs=1")
    project.edit("trial.py", "gain=1.0", "gain=-1.0")
    project("check", "--jobs=1", "--junit", "out.xml")
    failure = ElementTree.parse("out.xml").find(".//failure")
    assert "from holds to fails" in failure.get("message")
    assert failure.get("message") in failure.text


def test_robustness_is_shown_only_with_the_result_that_it_was_for(project):
    project.claims(EXPERIMENT, "params.gain = 1.0\nalternatives.gain = [2.0, -1.0]", CLAIM)
    project("record", "--jobs=1")
    project("robustness", "--jobs=1")
    told = text(claim(reported(project)))
    assert "another verdict in 1 of 3 variants" in told
    assert "1 fails with gain = -1.0" in told
    assert "variants" not in text(claim(replicated(project, "--set", "gain=5.0")))


def test_history_lists_the_commits_that_moved_a_claim_in_two_calls_of_git(project, monkeypatch):
    def record(gain, message=None):
        project.claims(EXPERIMENT, f"params.gain = {gain}", CLAIM, FIGURE)
        project("record", "--jobs=1")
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
        "fails -0.992 ± 0.010; changed: from holds to fails not committed",
        f"holds 1.108 ± 0.010; drifted {second} up <a> bit",
        f"holds 1.008 ± 0.010; recorded {first} first",
    ]
    assert len(calls) == 2
    assert f"{second}" in text(classed(read(), "about")[0])
    assert "with uncommitted changes" in text(classed(read(), "about")[0])
    monkeypatch.setattr(history, "MOST_COMMITS", 1)
    oldest = text(classed(claim(reported(project)), "history")[0][-1])
    assert "the history is cut here" in oldest and second not in oldest


def test_the_cost_counts_the_cells_that_claims_read(project, tmp_path):
    project.claims(EXPERIMENT, "[claim.better]\nvalue = 'score.sel(arm=\"new\")'\nabove = -99")
    project("record", "--jobs=1")
    path = project.root / "claims/t.record.json"
    path.write_text(re.sub(r'"trial": [\d.e-]+', '"trial": 30', path.read_text()))
    page = reported(project, "--cache", tmp_path / "empty")
    assert text(classed(page, "costs")[0].find("tbody")) == "trial 5 2.5 min as recorded"
    assert list(map(duration, (0, 0.25, 42, 7200))) == ["under 1 ms", "250 ms", "42 s", "2.0 h"]


def test_the_cost_counts_each_added_seed_once(project):
    never_decided = "[claim.open]\nvalue = '(score > 15).sel(arm=\"new\")'\nabove = 0.8"
    project.claims(EXPERIMENT, CLAIM, never_decided, "max_replicates = 10")
    row = classed(replicated(project), "costs")[0].find("tbody")
    assert text(row).split()[:2] == ["trial", "15"]
    assert "as recorded" not in text(row)


def test_the_headline_figure_is_drawn_from_a_current_record(project):
    figure = runpy.run_path(str(Path(__file__).parents[2] / "tools/headline_figure.py"))["figure"]
    marks = 'headline = true\nfitted = true\nsays = "New & <better>."'
    blind = "[preset.blind]\nexperiment.trial.params.gain = -1.0\nclaim.better.fitted = false"
    project.claims(EXPERIMENT, CLAIM, marks, FIGURE, 'retests = "better"', blind)
    project("record", "--jobs=1")
    project("record", "--jobs=1", "--preset", "blind")
    drawn = ElementTree.fromstring(figure(project.root / "claims"))
    assert len(classed(drawn, "strip")) == 3
    assert "New & <better>." in text(drawn)
    cells = "holds † fitted 1.008 ± 0.010", "holds 1.008 ± 0.010 needs 1 ± 0.2", "fails -0.992"
    assert " ".join(cells) in text(drawn)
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
