"""Named overlays on a claim file, and the readings that they give side by side."""

import json
import re

import pytest
from projects import CLAIM, EXPERIMENT, LEAD

import claimcube

QUICK = """
[preset.quick]
says = "Fewer seeds, and no gain."
experiment.trial.grid.seed = [0, 1, 2e0]
experiment.trial.params.gain = -1.0
claim.better.fitted = false
claim.extra = false
"""
EXTRA = "[claim.extra]\nvalue = 'score.sel(arm=\"old\")'\nbelow = 99\nretests = 'better'"


@pytest.fixture
def presets(project):
    marks = "fitted = true\nheadline = true"
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM, marks, EXTRA, QUICK)
    project.write("claims/u.toml", EXPERIMENT + CLAIM)
    return project


def test_a_preset_is_laid_over_its_file_and_files_without_it_are_left_out(presets):
    ran = presets.check("--preset", "quick")
    (claim,) = ran.json["claims"]
    assert (claim["id"], claim["verdict"], claim["fitted"]) == ("t/better", "fails", False)
    assert (claim["basis"], ran.json["preset"]) == ("3 seeds", "quick")
    assert "did you mean 'quick'" in presets("check", "--preset", "quik").text
    assert claimcube.run("t/trial", preset="quick").seed.values.tolist() == [0, 1, 2]


def test_a_preset_has_its_own_record_and_shares_the_cache(presets):
    presets.edit("claims/t.toml", "experiment.trial.params.gain = -1.0", "")
    presets("record")
    default = (presets.root / "claims/t.record.json").read_text()
    assert presets("check", "--strict", "--preset", "quick").code == 1
    assert presets("record", "--preset", "quick", "--json").cells_run == 0
    assert (
        json.loads((presets.root / "claims/t.quick.record.json").read_text())["preset"] == "quick"
    )
    assert (presets.root / "claims/t.record.json").read_text() == default
    assert (
        presets("check", "--strict").code
        == presets("check", "--strict", "--preset", "quick").code
        == 0
    )
    presets.claims(EXPERIMENT, "params.gain = 1.0", CLAIM, EXTRA)
    assert presets("check", "--strict").code == 0  # a preset's record is no source's that is gone


def test_each_presets_record_is_shown_beside_the_default(presets):
    presets("record")
    presets("record", "--preset", "quick")
    for command in (["list"], ["explain", "t/better"]):
        assert "quick: fails -0.990±0.025" in presets(*command).text
        assert presets(*command, "--json").claim["presets"]["quick"]["verdict"] == "fails"
    assert "default: holds" in presets("list", "--preset", "quick").text


def test_the_headline_table_says_what_each_column_is_evidence_of(presets):
    more = (f"[claim.c{i}]\nvalue = {LEAD}\nabove = 0" for i in range(10))
    presets.write("claims/u.toml", "\n".join([EXPERIMENT, *more]))
    presets("record", "--preset", "quick")
    told = presets("replicate").text
    assert "claim published default other data quick t/better holds † holds fails" in told
    assert "were fitted to the published" in told and "quick: Fewer seeds, and no gain." in told


def test_the_headline_table_puts_an_intervals_ends_under_its_estimate(project):
    more = (f"[claim.c{i}]\nvalue = {LEAD}\nabove = 0" for i in range(10))
    wins = 'score.sel(arm="new") > score.sel(arm="old")'
    headline = f"[claim.often]\nvalue = '{wins}'\nabove = 0.3\nheadline = true"
    project.claims(EXPERIMENT, headline, *more)
    table = project("replicate").text.partition("Headlines")[2]
    assert re.search(r"> 0.3 1\S* \[0\.\d+,1\S*\]", table)


def test_a_preset_that_takes_the_headline_mark_away_has_no_column(presets):
    more = (f"[claim.c{i}]\nvalue = {LEAD}\nabove = 0" for i in range(10))
    presets.write("claims/u.toml", "\n".join([EXPERIMENT, *more]))
    presets.edit("claims/t.toml", "claim.better.fitted", "claim.better.headline")
    presets("record", "--preset", "quick")
    assert "claim published default other data t/better" in presets("replicate").text


def test_diff_and_bisect_follow_a_presets_record(presets):
    presets("record", "--preset", "quick")
    good = presets.commit()
    presets.edit("claims/t.toml", "gain = -1.0", "gain = 3.0")
    presets("record", "--preset", "quick")
    culprit = presets.commit()
    assert presets("diff", good, "--preset", "quick", "--json").claim["changed"]
    assert presets("bisect", "t/better", "--good", good, "--preset", "quick").out == f"{culprit}\n"


def test_a_presets_grid_replaces_a_param_of_the_same_name(presets):
    presets.edit("claims/t.toml", "params.gain = -1.0", "grid.gain = [1, 2]")
    assert len(claimcube.check(preset="quick")[0].judgement.points) == 2


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("claim.extra =", "claim.extar =", "no claim 'extar' to leave out; did you mean 'extra'"),
        (
            "claim.better.fitted",
            "claim.better.fited",
            "with preset.quick: claim.better: unknown key",
        ),
        ("claim.better.", "claims.better.", "preset.quick: unknown key 'claims'"),
        ("retests = 'better'", "retests = 'beter'", "did you mean 'better'"),
    ],
)
def test_a_mistake_in_a_preset_is_named(presets, old, new, told):
    presets.edit("claims/t.toml", old, new)
    ran = presets("list")
    assert ran.code == 2 and told in ran.text


def test_the_distance_is_the_mean_capped_miss_in_tolerances(project):
    rows = "published = [{arm = 'old', score = 21}, {arm = 'new', score = 0}]\nparams.gain = 1.0"
    figure = "[claim.table]\nkind = 'figure'\nvalue = 'score'\nabout = 'published'\nwithin = 2"
    lead = f"[claim.lead]\nkind = 'figure'\nvalue = {LEAD}\nabove = 0"
    preset = "[preset.old]\nclaim.table.distance_omits = { arm = 'new' }"
    project.claims(EXPERIMENT, rows, figure, lead, preset)
    assert "no current record" in project("distance").text
    project("record")
    project("record", "--preset", "old")
    found = [(d.reading, d.distance, d.within, d.figures) for d in claimcube.distance()]
    assert found == [("default", (0.5 + 3) / 2, 1, 2), ("old", 0.5, 1, 2)]
    assert "t default 1.75 1 of 2 out: table" in project("distance").text
