"""`claimcube.judge`, as it is used in a notebook."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import claimcube
from claimcube import UsageError

SCORES = np.random.default_rng(0).normal([[0], [1.2]], size=(2, 12))
CUBE = xr.Dataset({"score": (("arm", "seed"), SCORES)}, {"arm": ["a", "b"], "seed": range(12)})
FRAME = CUBE.to_dataframe().reset_index().sample(frac=1, random_state=0).assign(note="text")
LEAD = 'score.sel(arm="b") - score.sel(arm="a")'
DIMS = ["arm", "seed"]


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        (CUBE, {}),
        (CUBE.score, {}),
        (CUBE.score.to_series(), {}),
        (FRAME, {"dims": DIMS}),
        (FRAME.convert_dtypes(), {"dims": DIMS}),
        (FRAME.astype({"arm": "category", "seed": float, "score": object}), {"dims": DIMS}),
        (
            pd.concat([FRAME, FRAME.assign(note="x", score=9)]),
            {"dims": DIMS, "where": {"note": "text"}},
        ),
    ],
)
def test_any_form_of_the_data_gives_the_interval_that_scipy_does(data, keys):
    before = data.copy(deep=True)
    result = claimcube.judge(data, LEAD, above=np.float32(0), replicate="seed", **keys)
    expected = stats.ttest_rel(SCORES[1], SCORES[0]).confidence_interval()
    assert (result.low, result.high) == pytest.approx(tuple(expected)) and result.verdict == "holds"
    assert "holds" in repr(result) and getattr(data, "identical", data.equals)(before)


def test_it_takes_the_keys_of_a_claim():
    each = claimcube.judge(CUBE, LEAD, above=0, replicate="seed", every=True, says="B wins.")
    assert (each.verdict, each.claim.says) == ("fails", "B wins.")
    rows = [{"arm": "a", "score": round(SCORES[0].mean(), 2)}]
    keys = {"about": "published", "within": "printed", "published": rows}
    point = claimcube.judge(CUBE, 'score.mean("seed")', **keys).judgement.point
    assert point.verdict == "holds" and point.upper - point.lower == pytest.approx(0.01)
    wide = claimcube.judge(CUBE, LEAD, above=0, replicate="seed", confidence=0.99)
    assert wide.low == pytest.approx(stats.ttest_rel(*SCORES[::-1]).confidence_interval(0.99).low)


def test_a_cluster_may_be_a_column_or_a_variable_of_text():
    topics = ["3.1", "3.10", "x"] * 4
    frame = FRAME.assign(topic=[topics[seed] for seed in FRAME.seed])
    expected = stats.ttest_1samp(np.diff(SCORES, axis=0).reshape(4, 3).mean(0), 0)
    for data, dims in ((frame, DIMS), (CUBE.assign(topic=("seed", topics)), None)):
        result = claimcube.judge(data, LEAD, dims=dims, above=0, replicate="seed", cluster="topic")
        assert (result.low, result.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_dates_select_and_durations_are_seconds():
    days = pd.to_datetime(["2024-02-01", "2024-01-01"])
    frame = pd.DataFrame({"day": days, "took": pd.to_timedelta([2, 1], "min")})
    assert claimcube.judge(frame, 'took.sel(day="2024-02-01")', dims="day", above=0).estimate == 120
    keys = {"published": [{"day": "2024-01-01", "took": 61}], "about": "published", "within": 2}
    assert claimcube.judge(frame, "took", dims="day", **keys).estimate == 60
    cube = frame.set_index("day").to_xarray()
    assert claimcube.judge(cube, 'took.sum("day")', above=0).estimate == 180


@pytest.mark.parametrize(
    ("data", "keys", "told"),
    [
        (FRAME, {}, "a data frame needs dims"),
        (FRAME, {"dims": ["arm"]}, "is `dims` complete"),
        (FRAME, {"dims": ["arm", "sede"]}, "did you mean 'seed'"),
        (FRAME[1:], {"dims": DIMS}, "score is missing or NaN at"),
        (CUBE, {"abvoe": 1}, "did you mean 'above'"),
        (SCORES, {}, "not ndarray"),
    ],
)
def test_a_mistake_is_raised_with_its_cause(data, keys, told):
    with pytest.raises(UsageError, match=told):
        claimcube.judge(data, LEAD, above=0, **keys)
