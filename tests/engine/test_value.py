"""The value language against xarray, of which it is a subset."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata

from claimcube import UsageError
from claimcube.value.evaluate import Evaluation, Outline
from claimcube.value.labelled import Labelled
from claimcube.value.syntax import parse, spelled

AXES = {"arm": ("b", "a", "c"), "scale": (1, 10, 100, 1000), "level": (1, 2)}
GRID = {dim: AXES[dim] for dim in ("arm", "scale")}
_rng = np.random.default_rng(0)
CUBE = {
    "x": Labelled(AXES, _rng.uniform(1, 2, (3, 4, 2))),
    "y": Labelled(dict(reversed(GRID.items())), _rng.uniform(1, 2, (4, 3))),
}
ARRAYS = {
    name: xr.DataArray(array.values, {dim: list(labels) for dim, labels in array.axes.items()})
    for name, array in CUBE.items()
}
STEPS = [
    '.sel(arm="a")', '.sel(arm=["c", "b"])', ".sel(scale=10)", ".sel(scale=slice(5, 100))",
    ".sel(scale=slice(10, None))", ".isel(scale=-1)", ".isel(scale=slice(1, None, 2))",
    ".isel(scale=[0, 2])", ".isel(scale=slice(2))", ".sel(level=2)", '.sel(arm="b", scale=1e2)',
    '.diff("scale")', '.diff(dim="level")', '.mean("arm")', '.median("scale")', '.std("scale")',
    '.min("level")', '.max("arm")', '.sum(dim="scale")',
]  # fmt: skip
values = st.recursive(
    st.sampled_from(["x", "y"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, st.sampled_from(STEPS)),
        st.builds("{}{}".format, inner, st.sampled_from(STEPS)),
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner | st.just("2.5")),
        st.builds("(({} {} 1.5) * 1.0)".format, inner, st.sampled_from(["<", ">=", "!="])),
        st.builds("abs(-{})".format, inner),
    ),
    max_leaves=4,
)


def ours(text, cube=CUBE):
    return Evaluation(parse(text), cube)


@settings(max_examples=200)
@given(values)
def test_a_value_is_what_xarray_gives_with_exact_joins(text):
    try:
        result = ours(text).result
    except UsageError:
        result = None
    try:
        with xr.set_options(arithmetic_join="exact"), np.errstate(all="ignore"):
            expected = eval(text, dict(ARRAYS))
    except (KeyError, ValueError, IndexError):
        assert result is None
        return
    if result is None:  # only ours refuses an empty step, wherever in the value it is
        with pytest.raises(UsageError, match=r"empty|no dimension"):
            ours(text)
        return
    expected = expected.transpose(*result.axes)
    assert {dim: tuple(expected[dim].values.tolist()) for dim in expected.dims} == result.axes
    known = np.isfinite(result.values)
    assert known.all() or "/" in text
    np.testing.assert_allclose(result.values[known], expected.values[known], atol=1e-12)


@settings(max_examples=100)
@given(values)
def test_the_cells_that_are_planned_are_exactly_those_that_the_value_rests_on(text):
    try:
        whole = ours(text).result.values
    except UsageError:
        return
    if not np.isfinite(whole).all():
        return
    planned = {
        (arm, scale)
        for _, block in Outline(parse(text), GRID).reads()
        for arm in block["arm"]
        for scale in block["scale"]
    }
    for i, arm in enumerate(GRID["arm"]):
        for j, scale in enumerate(GRID["scale"]):
            holed = {name: Labelled(a.axes, a.values.copy()) for name, a in CUBE.items()}
            holed["x"].values[i, j] = holed["y"].values[j, i] = np.nan
            noticed = np.isnan(ours(text, holed).result.values).any()
            assert noticed == ((arm, scale) in planned)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8))
def test_ranks_equal_scipys_through_ties(scores):
    cube = {"x": Labelled({"i": tuple(range(len(scores)))}, scores)}
    assert ours('x.rank("i")', cube).result.values.tolist() == rankdata(scores).tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "text",
    ['x.min("i")', 'x.max("i")', 'x.median("i")', '(x > 0).sum("i")', '(1 / x).sum("i")',
     'x.rank("i").sel(i=0)', '(x != x).max("i")'],
)  # fmt: skip
def test_nothing_hides_a_number_that_is_not_finite(text, bad):
    cube = {"x": Labelled({"i": (0, 1, 2)}, [1.0, 2.0, bad])}
    assert np.isnan(ours(text, cube).result.values)


def test_rounding_is_measured_on_the_terms_of_a_difference_but_not_of_a_ratio():
    cube = {"a": Labelled({}, 1e9 + 1), "b": Labelled({}, 1e9)}
    assert ours("a - b", cube).result.magnitude == pytest.approx(1e9)
    assert ours("a / b", cube).result.magnitude == pytest.approx(1)


def test_how_a_value_is_typed_does_not_change_it():
    typed = ['x.sel(arm="a", scale=1e3)-1', "x.sel({'scale': 1_000, 'arm': 'a'})\n - 1.0  # note"]
    assert len({spelled(parse(text)) for text in typed}) == 1


def test_a_quoted_name_is_a_variable():
    assert ours('"top-1" * 2', {"top-1": Labelled({}, 3)}).result.values == 6


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "x.values", "x.__class__", "9**9**9", "x[0]", "lambda: x", "1 < x < 2",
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


@settings(max_examples=500)
@given(st.text(max_size=20) | st.lists(st.sampled_from(_PIECES), max_size=10).map("".join))
def test_any_text_gives_a_value_or_a_clear_error(tail):
    try:
        assert ours("x" + tail).result.values.size > 0
    except UsageError as mistake:
        assert str(mistake)
