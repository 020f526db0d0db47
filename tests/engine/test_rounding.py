"""Rounding is neither a difference nor a cover for one, however the replicates differ in size."""

import operator

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from judging import judged, judged_on, on_record
from projects import examples

import claimcube
from claimcube.records.abridged import abridge
from claimcube.records.comparison import compare

MEDIAN = {"value": "x.median('seed')", "interval": "bootstrap"}


def with_outlier(typical, outlier, count=20):
    return [outlier if seed == 3 else typical * (1 + seed / count / 100) for seed in range(count)]


@pytest.mark.parametrize(("dtype", "outlier"), [("f8", 1e19), ("f8", 1e100), ("f4", 1e9)])
@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (MEDIAN | {"at_most": 19}, "fails"),
        (MEDIAN | {"below": 21}, "holds"),
        ({"value": "x", "interval": "wilcoxon", "about": 10, "within": 2}, "fails"),
        ({"value": "x", "every": True, "at_least": 20.1}, "fails"),
        ({"value": "x", "every": True, "above": 19.9}, "holds"),
    ],
)
def test_one_diverged_run_blurs_no_bound(project, dtype, outlier, claim, verdict):
    cube = xr.Dataset({"x": ("seed", np.array(with_outlier(20, outlier), dtype))})
    assert claimcube.judge(cube, replicate="seed", **claim).verdict == verdict


def test_nor_do_two_arms_that_diverge_to_the_same_number():
    arms = {"a": (("seed", "set"), [[3, 1e30]] * 5), "b": (("seed", "set"), [[1, 1e30]] * 5)}
    assert judged_on("(a - b).mean('set')", arms, at_most=0.5, every=True).verdict == "fails"


def test_a_tie_with_the_bound_is_still_one_beside_a_tiny_replicate(project):
    cube = xr.Dataset({"x": ("seed", np.array([1e-9, 0.3], "f4"))})
    assert (
        claimcube.judge(cube, value="x", replicate="seed", every=True, at_most=0.3).verdict
        == "holds"
    )


@pytest.mark.parametrize("count", [20, 30_000])
def test_one_diverged_run_hides_no_drift_in_the_others(count):
    before, now, same = (
        judged(with_outlier(typical, 1e9, count), code=str(typical), every=True, above=0)
        for typical in (0.3, 0.31, 0.3 + 1e-9)
    )
    before = abridge(before) if count > 20 else before
    assert compare(before, now).drifted and not compare(before, same).drifted


def cube_of(dtype, dims="seed", **variables):
    return xr.Dataset({name: (dims, np.array(x, dtype)) for name, x in variables.items()})


def verdict_of(cube, value, **claim):
    return claimcube.judge(cube, value=value, **claim).verdict


def test_nor_where_all_the_other_runs_give_zero(project):
    each = {"replicate": "seed", "every": True}
    assert verdict_of(cube_of("f8", x=[0, 0, 0, 0, 1e30]), "x", at_least=5, **each) == "fails"
    assert verdict_of(cube_of("f4", x=[1, 1e9, 1e9, 1e9]), "x", at_least=1.1, **each) == "fails"
    capped = cube_of("f4", x=[0.5, 0.6, 1e8])
    assert verdict_of(capped, "x", at_least=1, at_most=1e8, **each) == "fails"
    before, now = (judged([x, x, x, x, 1e30], code=str(x), every=True, at_least=0) for x in (1, 0))
    assert compare(before, now).drifted


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_median_or_an_extreme_has_the_rounding_of_the_entry_that_it_is(project, dtype):
    wild = cube_of(dtype, "lr", a=[0.5, 0.52, 0.51, 3e20], b=[0.3, 0.31, 0.32, 2e20])
    for method in ("median", "min"):
        assert verdict_of(wild, f"(a - b).{method}('lr')", at_most=0) == "fails"
    for base in range(50, 99):
        tied = cube_of(dtype, "t", a=[base / 100] * 9 + [(base + 1) / 100], b=[base / 100] * 10)
        assert verdict_of(tied, "(a - b).max('t')", at_most=0.01) == "holds"


def test_each_replicate_ties_with_the_bound_by_its_own_rounding(project):
    cube = cube_of("f4", a=[0.8, 5.3, 76.4, 90.3], b=[0.75, 5.25, 76.3, 90.2])
    assert verdict_of(cube, "a - b", replicate="seed", every=True, at_most=0.1) == "holds"


HUNDREDTHS = st.integers(-300, 300) | st.sampled_from([0, 10**11, -(10**11), 10**32])


@settings(max_examples=examples(150))
@given(st.lists(st.tuples(HUNDREDTHS, HUNDREDTHS), min_size=2, max_size=7), st.data())
def test_every_replicate_meets_a_bound_just_as_it_does_in_whole_numbers(pairs, data):
    gaps = [a - b for a, b in pairs]
    edge = data.draw(st.sampled_from([0, 10, *(gap for gap in gaps if abs(gap) < 1000)]))
    arms = {name: [pair[i] / 100 for pair in pairs] for i, name in enumerate("ab")}
    for key, meets in (("at_least", operator.ge), ("below", operator.lt)):
        verdict = judged_on("a - b", arms, every=True, **{key: edge / 100}).verdict
        assert (verdict == "holds") == all(meets(gap, edge) for gap in gaps)


@pytest.mark.parametrize("count", [6, 200, 30_000])
@pytest.mark.parametrize("value", ["a", "a - b"])
def test_float32_noise_on_numbers_of_many_scales_is_no_drift(value, count):
    generator = np.random.default_rng(0)
    a = generator.lognormal(sigma=2, size=count)
    b = np.where(generator.random(count) < 0.3, a, a * 0.999)

    def run(code, factor):
        return on_record(value, code, {"a": a * factor, "b": b}, above=-1e9)

    before, noise = run("old", 1)[0], 1 + generator.uniform(-3e-7, 3e-7, count)
    for now in run("new", noise):
        assert not compare(before, now).drifted
    assert compare(before, run("new", 1.0001)[1]).drifted


def test_an_unpaired_ratio_of_tiny_numbers_drifts():
    b = np.array([1, 1.1, 1.2]) * 1e-8
    before, now = (
        on_record("a / b", str(k), {"a": k * b, "b": b}, paired=False, below=1)[0]
        for k in (0.1, 0.5)
    )
    assert compare(before, now).drifted
