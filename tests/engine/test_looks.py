"""`max_replicates`, and the error rates that the manual gives."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from judging import judged
from projects import CLAIM, EXPERIMENT

from claimcube.records.comparison import compare

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "tools/error_rates.py"))
# The lead swings about 1, so that ten seeds are too few and twenty enough.
NOISY = """
def measure(arm, seed):
    return {"score": (1 + 1.2 * (-1) ** seed) * (arm == "new")}
"""


def test_seeds_are_added_until_it_is_decided_whatever_the_workers_and_the_cache(project, tmp_path):
    project.write("trial.py", NOISY)
    never = CLAIM.replace("better", "tie").replace("above = 0", "above = 1")
    project.claims(
        EXPERIMENT, "isolate = false", CLAIM, "max_replicates = 30", never, "max_replicates = 30"
    )
    first = project("record", "t/better", "--json", "--jobs", 1, "--cache", tmp_path / "one")
    assert (first.claim["verdict"], first.claim["basis"]) == ("holds", "20 seeds")
    assert first.json["cells"] == {"run": 40, "cached": 0}
    both = project("replicate", "--json", "--jobs", 3, "--cache", tmp_path / "two")
    tie = both.json["claims"][1]
    assert (tie["verdict"], tie["basis"], both.cells_run) == ("inconclusive", "30 seeds", 60)
    assert xr.load_dataset("results/t/trial.nc").sizes["seed"] == 30
    # All thirty seeds are in this cache, and it still stops at twenty.
    again = project.check("t/better", "--strict", "--cache", tmp_path / "two")
    assert (again.code, again.cells_run) == (0, 0)
    assert again.claim == both.claim
    assert again.claim["low"] == first.claim["low"]
    assert not project("list", "t/better", "--json").claim["outdated"]
    told = project("explain", "t/better", "--cache", tmp_path / "two").text
    assert "widened for 4 looks from 5 to 30 seeds" in told


def test_a_record_and_a_run_that_stop_at_different_looks_are_compared_on_what_they_share():
    numbers = np.random.default_rng(0).normal(5, 1, 20)
    claim = {"above": 0, "max_replicates": 40, "grid": {"seed": (0, 1, 2, 3, 4)}}
    recorded = judged(numbers, **claim)
    same = compare(recorded, judged(numbers[:10], code="edited", **claim))
    assert (same.changed, same.drifted) == (None, False)
    assert compare(recorded, judged(numbers[:10] + 1, code="edited", **claim)).drifted
    assert compare(recorded, judged(numbers[:10] + 1, **claim)).drifted
    assert compare(recorded, judged(-numbers[:10], **claim)).changed == "from holds to fails"


def test_the_error_rate_holds_over_all_the_looks():
    over_looks = SIMULATION["over_looks"]
    assert over_looks(0, 10_000)[0] <= 0.025 < 0.05 < over_looks(0, 2_000, by_hand=True)[0]
    held, seeds = over_looks(2, 1_000)
    assert held == 1
    assert seeds < 10


@pytest.mark.parametrize(
    "case", [case for case in SIMULATION["CASES"] if case.has_target], ids=lambda case: case.data
)
def test_a_default_rarely_decides_with_the_truth_on_the_bound(case):
    assert max(SIMULATION["rates"](case, 5, case.trials // 10)) <= 0.035
