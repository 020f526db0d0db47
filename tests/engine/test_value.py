"""The value language against xarray, of which it is a stricter subset."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import examples
from scipy.stats import rankdata

from claimcube import UsageError
from claimcube.claimfiles.parsing import parse
from claimcube.claimfiles.syntax import spelled
from claimcube.cubes.evaluate import Evaluation
from claimcube.plan.reads import Outline

AXES = {"arm": ("b", "a", "c"), "scale": (1, 10, 100, 1000), "level": (1, 2)}
GRID = {dim: AXES[dim] for dim in ("arm", "scale")}
_rng = np.random.default_rng(0)
CUBE = xr.Dataset(
    {
        "x": (list(AXES), _rng.uniform(1, 2, (3, 4, 2))),
        "y": (["scale", "arm"], _rng.uniform(1, 2, (4, 3))),
    },
    {dim: list(labels) for dim, labels in AXES.items()},
)
STEPS = [
    '.sel(arm="a")', '.sel(arm=["c", "b"])', ".sel(scale=10)", ".sel(scale=slice(5, 100))",
    ".sel(scale=slice(10, None))", ".isel(scale=-1)", ".isel(scale=slice(1, None, 2))",
    ".isel(scale=[0, 2])", ".isel(scale=slice(2))", ".sel(level=2)", '.sel(arm="b", scale=1e2)',
    '.diff("scale")', '.diff(dim="level")', '.mean("arm")', '.median("scale")', '.std("scale")',
    '.min("level")', '.max("arm")', '.sum(dim="scale")', '.std("arm", ddof=1)', ".round(1)",
    '.quantile(0.3, "scale")', '.count("level")', '.drop_sel(arm="b")', '.drop_sel(scale=[1, 100])',
    '.mean(["arm", "scale"])', '.max(["level", "arm"])', '.sel(arm=slice("a", "c"))',
    '.dropna("arm")', '.integrate("scale")', '.mean("arm", skipna=True)', ".fillna(0)",
]  # fmt: skip
values = st.recursive(
    st.sampled_from(["x", "y"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, st.sampled_from(STEPS)),
        st.builds("{}{}".format, inner, st.sampled_from(STEPS)),
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner | st.just("2.5")),
        st.builds("(({} {} 1.5) * 1.0)".format, inner, st.sampled_from(["<", ">=", "!="])),
        st.builds("abs(-{})".format, inner),
        st.builds("{}(abs({}) + 1)".format, st.sampled_from(["log", "sqrt"]), inner),
        st.builds("exp(-({} ** 2))".format, inner),
        st.builds("{}.where({} > 1.5, 0.5)".format, inner, inner),
    ),
    max_leaves=4,
)


def ours(text, cube=CUBE):
    return Evaluation(parse(text), cube).result


def along(*numbers, **coordinates):
    return xr.Dataset({"x": ("i", np.array(numbers, float))}, coordinates)


@settings(max_examples=examples(200))
@given(values)
def test_a_value_is_what_xarray_gives_with_exact_joins(text):
    try:
        result = ours(text).array
    except UsageError:
        result = None
    try:
        with xr.set_options(arithmetic_join="exact"), np.errstate(all="ignore"):
            expected = eval(text, {**CUBE, "log": np.log, "exp": np.exp, "sqrt": np.sqrt})
    except (KeyError, ValueError, IndexError):
        assert result is None or ".where" in text  # xarray finds no scalar label in what it masks
        return
    if result is None:  # only ours refuses an empty step, wherever in the value it is
        with pytest.raises(UsageError, match=r"empty|no dimension|leaves nothing|two or more"):
            ours(text)
        return
    expected = expected.transpose(*result.dims)
    assert all(result[dim].values.tolist() == expected[dim].values.tolist() for dim in result.dims)
    known = np.isfinite(result.values)
    assert known.all() or "/" in text or "ddof" in text
    np.testing.assert_allclose(result.values[known], expected.values[known], atol=1e-12)


@settings(max_examples=examples(100))
@given(values)
def test_the_cells_that_are_planned_are_those_that_the_value_rests_on(text):
    try:
        whole = ours(text).array
    except UsageError:
        return
    if not np.isfinite(whole).all():
        return
    planned = xr.zeros_like(CUBE.y, bool)
    for _, block in Outline(parse(text), GRID).reads({}):
        planned.loc[{dim: list(labels) for dim, labels in block.items()}] = True
    assert ours(text, CUBE.where(planned)).array.equals(whole)
    if not any(asks_what_is_there in text for asks_what_is_there in ("count", "na", "where")):
        for i, j in np.argwhere(planned.values):
            holed = CUBE.copy(deep=True)
            holed.x[j, i] = holed.y[i, j] = np.nan
            assert ours(text, holed).unknown.any()


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8))
def test_ranks_equal_scipys_through_ties(scores):
    assert ours('x.rank("i")', along(*scores)).array.values.tolist() == rankdata(scores).tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "text",
    ['x.min("i")', 'x.max("i")', 'x.median("i")', '(x > 0).sum("i")', '(1 / x).sum("i")',
     'x.rank("i").isel(i=0)', '(x != x).max("i")', '(x ** 0).sum("i")', 'exp(-x).min("i")',
     'x.quantile(0, "i")', 'x.iqm("i")', 'x.idxmin("i")', 'x.sel(i=x.idxmin("i"))',
     'x.integrate("i")', 'corr(x, i, "i")', 'slope(x, i, "i")', 'prob_better(i, x, "i")',
     'x.where(x > 1.5).mean("i")', 'x.where(x < 1.5, 0).sum("i")'],
)  # fmt: skip
def test_nothing_hides_a_number_that_is_not_finite(text, bad):
    assert ours(text, along(1, 2, bad, i=[0, 1, 2])).unknown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x.dropna("i").mean("i")', 3),
        ('x.count("i")', 3),
        ('x.where(i != 2).mean("i")', 3),
        ('x.where(i < 2).sum("i")', 3),
        ('x.where(i < 2).rank("i").max("i")', 2),
        ('x.where(i != 2, 0).mean("i")', 2.25),
    ],
)
def test_a_missing_number_is_skipped_when_that_is_asked_for(text, expected):
    assert ours(text, along(1, 2, np.nan, 6, i=[0, 1, 2, 3])).array == expected


def test_dropping_what_is_missing_does_not_drop_what_diverged():
    assert ours('(x - 1).dropna("i").min("i")', along(1, np.nan, np.inf)).unknown


def test_a_dimension_without_labels_is_selected_by_position():
    assert ours('x.sel(i=slice(0, 2)).min("i")', along(5, 4, 3, 2, 1)).array == 4


@pytest.mark.parametrize(
    "selector", ['"2024-01"', '"2024-02-01"', 'slice("2024-01-31", "2024-02")', '["2024-01-30"]']
)
def test_dates_select_as_in_xarray(selector):
    cube = along(1, 2, 3, 4, i=xr.date_range("2024-01-30", periods=4))
    assert ours(f"x.sel(i={selector})", cube).array.values.tolist() == (
        eval(f"x.sel(i={selector})", dict(cube)).values.tolist()
    )


def test_true_and_false_are_labels_and_no_mask():
    assert ours("x.sel(i=[true, false])", along(1, 2, i=[False, True])).array.values.tolist() == [
        2,
        1,
    ]


def test_numbers_that_differ_only_by_rounding_are_equal():
    cube = xr.Dataset({"x": (("i", "j"), [[0.1, 0.2], [0.3, 0.0]])})
    assert ours('x.mean("j").rank("i")', cube).array.values.tolist() == [1.5, 1.5]
    for operator, truth in ((">", 0), ("<", 0), ("==", 1), ("<=", 1), (">=", 1), ("!=", 0)):
        assert ours(f'x.mean("j").isel(i=0) {operator} x.mean("j").isel(i=1)', cube).array == truth
    assert ours("x.isel(i=0) > x.isel(i=1)", along(1 + 1e-13, 1)).array == 1


def test_rounding_is_measured_on_the_terms_of_a_difference_but_not_of_a_ratio():
    cube = xr.Dataset({"a": 1e9 + 1, "b": 1e9})
    assert ours("a - b", cube).magnitude == pytest.approx(1e9)
    assert ours("a / b", cube).magnitude == pytest.approx(1)


@pytest.mark.parametrize("dims", ['"arm"', '"scale"', '["scale", "level"]'])
@pytest.mark.parametrize("method", ["mean", "max"])
def test_a_reduction_is_the_same_in_slabs(monkeypatch, dims, method):
    cube = CUBE.copy(deep=True) - 1.5
    cube.x[0, 0, 0], cube.x[1, 3, 1] = np.nan, np.inf
    text = f"(x - y).where(y < 0.3).{method}({dims})"
    whole = ours(text, cube)
    monkeypatch.setattr("claimcube.cubes.terms._AT_ONCE", 1)
    slabs = ours(text, cube)
    xr.testing.assert_identical(slabs.array, whole.array)
    np.testing.assert_allclose(slabs.magnitude, whole.magnitude)
    np.testing.assert_equal(slabs.left_out, whole.left_out)


def test_a_mean_makes_no_copy_of_a_large_variable():
    cube = xr.Dataset({"x": ("i", np.full(4_000_000, -1.0))})
    tracemalloc.start()
    mean, peak = ours('x.mean("i")', cube), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (mean.array, mean.magnitude) == (-1, 1) and peak < cube.nbytes / 4


def test_how_a_value_is_typed_does_not_change_it():
    typed = ['x.sel(arm="a", scale=1e3)-1', "x.sel({'scale': 1_000, 'arm': 'a'})\n - 1.0  # note"]
    assert len({spelled(parse(text)) for text in typed}) == 1


def test_a_quoted_name_is_a_variable():
    assert ours('"top-1" * 2', xr.Dataset({"top-1": 3.0})).array == 6


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "x.values", "x.__class__", "9**9**9", "x[0]", "lambda: x", "1 < x < 2",
     "x.where()", "x.round(0.5)", "x.quantile(2, 'i')", "x.diff(['i', 'j'])", "x.std('i', ddof=9)",
     "x.mean('i', skipna=2)", "x.dropna('i', how='some')",
     "x.mean()", "x.sel()", "x.sel(**y)", "x.sel(arm=x.y)", "1 > 0", "", "x +", "x + 1e999",
     "-" * 5000 + "x", "(" * 500 + "x" + ")" * 500, "x" + " + x" * 2000, "x" * 20_000,
     "x + " + "9" * 5000, "x.sel(" + ", ".join(f"a{i}=1" for i in range(1000)) + ")", "x\0"],
    ids=lambda text: text[:20].replace("\0", ""),
)  # fmt: skip
def test_what_is_not_in_the_language_is_refused(text):
    with pytest.raises(UsageError):
        parse(text)


_PIECES = [*STEPS, *'xy()[],.+-*/<>=" \n\\', "abs(", "slice(", ".sel(", ".isel(", "arm=", "scale="]
_PIECES += ["None", "True", "1e308", "0", "-1", "2.5", '"a"', '.rank("arm")', "{", "}", ":"]
_PIECES += ['.idxmax("scale")', '.idxmin(["arm", "level"])', '.last("arm")', '.iqm("scale")']
_PIECES += [
    ".sel(scale=y.idxmax('scale'))",
    ".where(y > 1.5)",
    ".isnull()",
    " - slope(x, y, 'arm')",
]
_PIECES += ["**", ".where(", ".drop_sel(", "level=", "log("]


@settings(max_examples=examples(500))
@given(st.text(max_size=20) | st.lists(st.sampled_from(_PIECES), max_size=10).map("".join))
def test_any_text_gives_a_value_or_a_clear_error(tail):
    try:
        assert ours("x" + tail).array.size > 0
    except UsageError as mistake:
        assert str(mistake)
