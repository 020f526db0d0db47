"""A claim over its alternatives."""

import json

import pytest
import xarray as xr
from projects import CLAIM, EXPERIMENT

import claimcube

OPEN = """
params = { gain = 1.0, idle = [1, 2], nudge = 0 }
alternatives = { gain = [-1.0, 2.0], idle = [[3]], nudge = [0.1] }
"""


@pytest.fixture
def open_choices(project):
    project.edit("trial.py", "gain=1.0):", "gain, idle, nudge):\n    gain += nudge")
    project.claims(EXPERIMENT, OPEN, CLAIM)
    return project


def stored(project):
    return json.loads((project.root / "claims/t.record.json").read_text())["robustness"]


def test_every_combination_is_judged_saved_and_recorded(open_choices):
    open_choices("record")
    ran = open_choices("robustness")
    assert "of 12 combinations: 8 hold, 4 fail; gain moves it most" in ran.text
    summary = stored(open_choices)["better"]
    assert summary["effects"] == pytest.approx({"gain": 3, "idle": 0, "nudge": 0.1})
    assert summary["by_choice"]["gain"]["-1.0"] == {"fails": 4}
    cube = xr.load_dataset("results/t/better.robustness.nc")
    assert cube.estimate.sel(gain=2, idle="[3]", nudge=0.1) == pytest.approx(2.108)
    assert cube.holds.sum() == 8


def test_a_sample_is_seeded_and_starts_from_the_claim_files_own_setting(open_choices):
    (first,), (again,) = claimcube.robustness(limit=7), claimcube.robustness(limit=7)
    assert (first.summary.judged, first.cube.estimate.count()) == (7, 7)
    assert first.cube.equals(again.cube)
    assert first.results[0].estimate == pytest.approx(1.008)
    assert not (open_choices.root / "claims/t.record.json").exists()


def test_a_summary_does_not_outlive_the_result_that_it_was_for(open_choices):
    for command in ("record", "robustness", "record"):
        open_choices(command)
    assert "better" in stored(open_choices)
    open_choices.edit("trial.py", "gain += nudge", "gain += nudge + 1")
    open_choices("record")
    assert stored(open_choices) == {}


def test_a_sample_does_not_credit_a_choice_that_has_no_effect(project):
    code = "def measure(a, b, c, d, idle): return {'x': 9 * a + (b - 1) * (c - 1) * (d - 1)}"
    project.write("trial.py", code)
    choices = (f"params.{n} = 0\nalternatives.{n} = [1, 2]" for n in ("a", "b", "c", "d", "idle"))
    claim = "[claim.c]\nvalue = 'x'\nabove = 0"
    project.claims("[experiment.e]\nrun = 'trial:measure'", *choices, claim)
    (sweep,) = claimcube.robustness()
    assert sweep.summary.effects == {"a": pytest.approx(18, abs=1)}
