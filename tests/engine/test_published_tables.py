"""Published tables as they were printed, and bounds to their printed digits."""

import pytest

import claimcube
from claimcube import UsageError

OURS = """dataset,method,seed,acc
iris,ours,0,0.67
iris,ours,1,0.6984
iris,k_nn,0,0.5
iris,k_nn,1,0.52
none,ours,0,0.9
none,ours,1,0.9
none,k_nn,0,0.8
none,k_nn,1,0.8
"""
README = """
# A paper

| Dataset | Rows |
|---|---|
| Iris | 150 |

```
| Dataset | Ours |
|---|---|
| Iris | 99 |
```

## Results

Dataset | **Ours**<sup>1</sup> | [K NN](https://example.org)
:--|--:|--:
*Small* |
Iris | {} | 51.0(1.4)
None | 90.0 ± 0.0 | 80.0 ± 0.0
Average | 79.2 | 65.5
"""
WIDE = "dims = ['dataset'], wide = 'method', variable = 'acc', scale = 0.01, records = 'Results'"
MEAN, STD = 'acc.mean("seed")', 'acc.std("seed", ddof=1)'


@pytest.fixture
def against(project):
    def judged(table, value=MEAN, keys=WIDE, name="README.md", within="'printed'"):
        project.write("claims/ours.csv", OURS)
        project.write(name, table)
        project.claims(
            "[experiment.e]\nfile = 'ours.csv'\ndims = ['dataset', 'method', 'seed']",
            f"published = {{ file = '../{name}'{', ' * bool(keys)}{keys} }}",
            f"[claim.c]\nvalue = '{value}'\nabout = 'published'\nwithin = {within}",
        )
        return claimcube.check()[0]

    return judged


def first(result):
    at = {"dataset": "iris", "method": "ours"}
    return next(p for p in result.judgement.points if p.at.items() <= at.items())


@pytest.mark.parametrize(
    "cell",
    [
        "68.4(2.0)",
        "**68.4** ± 2.0",
        "68.4% +/- 2.0%",
        r"$\mathbf{68.4} \pm 2.0$",
        "<b>68.4</b><br>(±2.0)",
        "_68.4_† ±\N{NO-BREAK SPACE}2.0 (1st)",
        "68.4<sub>±2.0</sub>",
    ],
)
def test_a_cell_gives_its_value_and_its_spread(against, cell):
    result = against(README.format(cell))
    assert (result.verdict, result.reason, len(result.judgement.points)) == ("holds", None, 4)
    assert (first(result).lower, first(result).published, first(result).upper) == (
        0.6835,
        0.684,
        0.6845,
    )
    spread = against(README.format(cell), STD)
    assert (spread.verdict, first(spread).published, first(spread).upper) == ("holds", 0.02, 0.0205)


@pytest.mark.parametrize(
    ("cell", "verdict"),
    [("68%", "holds"), ("68.42", "holds"), ("68.40", "fails"), ("68.5", "fails"), ("69", "fails")],
)
def test_each_number_is_held_to_its_own_digits(against, cell, verdict):
    assert against(README.format(cell)).verdict == verdict


def test_more_digits_are_an_edit_that_the_cache_and_the_record_notice(project, against):
    against(README.format("68.4"))
    claimcube.record()
    project.edit("README.md", "68.4", "68.40")
    assert claimcube.list_claims()[0].outdated and claimcube.check()[0].changed


def test_the_rounding_of_each_printed_number_adds_up_in_a_value(against):
    lead = f'{MEAN}.sel(method="ours") - {MEAN}.sel(method="k_nn")'
    point = first(against(README.format("68"), f"100 * ({lead})"))
    assert (point.lower, point.upper) == pytest.approx((17 - 0.55, 17 + 0.55))
    point = first(against(README.format("68"), f'{MEAN}.mean("dataset")'))
    assert (point.lower, point.upper) == pytest.approx((0.79 - 0.00275, 0.79 + 0.00275))


def test_a_spread_that_was_not_printed_is_not_taken_for_zero(against):
    assert "cover 3 of its 4 points" in against(README.format("68.4"), STD).reason
    lead = '(acc.sel(method="ours") - acc.sel(method="k_nn")).std("seed")'
    assert "no published row covers" in against(README.format("68.4(2.0)"), lead).reason


def test_labels_match_in_any_letters_and_one_that_matches_nothing_is_named(against):
    table = "Dataset;Method;Acc\nIRIS;Ours;0,912\nnone;ours;0,9\niris;Nearest;0,51\n"
    result = against(table, keys="", name="p.csv", within=0.01)
    assert (result.verdict, result.published) == ("fails", 0.912)
    assert "cover 2 of its 4" in result.reason and "method 'Nearest'" in result.reason
    result = against(table, keys="rename = { Nearest = 'k_nn' }", name="p.csv")
    assert result.reason == "published rows cover 3 of its 4 points"


def test_a_published_table_meets_a_grid_and_the_labels_inside_a_cell(project):
    cell = "import xarray as xr\ndef measure(arm): return {'x': xr.DataArray([50, 50], %r)}"
    project.write("trial.py", cell % {"drop": ["none", "half"]})
    project.write("claims/p.csv", "Arm,Drop,x\nOurs,None,91.2\nOurs,Half,50\n")
    project.claims(
        "[experiment.e]\nrun = 'trial:measure'\ngrid.arm = ['ours']\npublished = 'p.csv'",
        "[claim.c]\nvalue = 'x'\nabout = 'published'\nwithin = 1",
    )
    points = claimcube.check()[0].judgement.points
    assert [(p.published, p.verdict) for p in points] == [(50, "holds"), (91.2, "fails")]


def test_a_corner_may_be_empty_and_a_heading_renamed(against):
    keys = WIDE.replace(", records = 'Results'", "")
    assert first(against(",ours\niris,68.4\n", keys=keys, name="p.csv")).published == 0.684
    keys += ", rename = { Task = 'dataset' }"
    assert first(against("Table 1\nTask,ours\niris,68\n", keys=keys, name="p.csv")).upper == 0.685


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (", records = 'Results'", "", "several tables that fit, under 'A paper' and 'Results'"),
        ("'Results'", "'Result'", "did you mean 'Results'"),
        ("'dataset'", "'datasets'", "has no column 'datasets'"),
        ("variable = 'acc', ", "", "`wide` goes with `variable`"),
        ("0.01", "0.01, rename.Irsi = 'iris'", "rename: the table has no 'Irsi'"),
        ("scale", "scael", "did you mean 'scale'"),
    ],
)
def test_a_mistake_in_naming_a_table_is_refused(against, old, new, told):
    with pytest.raises(UsageError, match=told):
        against(README.format("68.4"), keys=WIDE.replace(old, new))


@pytest.mark.parametrize("cell", ["~68", "68/70", "<0.1", "68.4k", "68,4"])
def test_a_cell_that_is_unclear_is_refused_where_it_is_read(against, cell):
    assert f"README.md: line 19: acc = '{cell}'" in against(README.format(cell)).reason


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ("[claim.c]\nabout = 0.7", "holds"),
        ("[claim.c]\nabout = 0.70", "fails"),
        ("[claim.c]\nabout = 'published'\npublished = 0.70", "fails"),
        ("published = [{ x = 0.7 }]\n[claim.c]\nabout = 'published'", "holds"),
        ("published = [{ x = 0.70 }]\n[claim.c]\nabout = 'published'", "fails"),
        ("published = [{ x = 7e-1 }]\n[claim.c]\nabout = 'published'", "holds"),
    ],
)
def test_a_number_in_the_claim_file_keeps_its_digits(project, keys, verdict):
    project.write("claims/r.json", '{"x": 0.72}')
    project.claims("[experiment.e]\nfile = 'r.json'", keys, "value = 'x'\nwithin = 'printed'")
    assert project.check().claim["verdict"] == verdict


def test_a_printed_bound_keeps_to_its_column(project, against):
    against(README.format("68.4"))
    lines = project("check").out.splitlines()
    titles, row = (next(line for line in lines if word in line) for word in ("bound", "as printed"))
    assert row.index("as printed") == titles.index("bound")
