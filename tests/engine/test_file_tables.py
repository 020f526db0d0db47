"""Tables as people have them: their rows, labels and numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import claimcube
from claimcube.claimfiles.spelling import plain_numbers, summaries, typed_labels
from claimcube.results.files.read import read_results


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ('b,0.8,"rerun\nc,-1,\nd,-1,\n', "line 3 opens a quote"),
        ('b,0.8,"rerun\nc,-1,\nd,-1,"again\n', "line 3 opens a quote"),
        ('b,0.8,"rerun\nc,-1,\nd,-1,a 5"\n', "line 3 opens a quote"),
        ('b,0.8,"rerun', "line 3 opens a quote"),
        ('\nb,1,"two\nlines"\nc,0,8,late\n', "line 6 has more cells than the header"),
        ('\nb,1,"two\nlines"\n  \nc,about 1,\n', "line 7: x = 'about 1' is no number"),
        ("run,note,x\nb,1,-1\n", "line 3 is another header"),
        ("x,note,run\n-1,,7\n", "line 3 is another header"),
        ("a,0.8,\n", "line 3 repeats run=a with another x than claims/r.csv: line 2"),
        (",0.8,\n", "line 3 has no run"),
    ],
)
def test_rows_are_never_lost_or_shifted_in_silence(on, rows, told):
    assert told in on("run,x,note\na,0.9,\n" + rows, "x", 'dims = ["run"]').reason


def test_a_cell_may_hold_lines_commas_and_quotes(on):
    answer = '"First, think, then\nsay ""1, 2, 3"",\n\nand stop' + "!" * 200_000 + '"'
    table = f'run,answer,x\n,,(points)\na,{answer},1\nb,5" disk,2\nc,"" ,3,,\n'
    assert on(table, 'x.sum("run")', 'dims = ["run"]').estimate == 6


@given(
    st.lists(st.text(' ,;"\n\ta1.', max_size=6), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_pandas_writes_beside_a_number_leaves_it_alone(tmp_path_factory, notes, sep, end):
    path = tmp_path_factory.getbasetemp() / "notes.csv"
    frame = pd.DataFrame({"note": notes, "x": np.arange(len(notes)) / 7}).rename_axis("seed")
    frame.to_csv(path, sep=sep, lineterminator=end)
    assert read_results(path, ["seed"]).x.values.tolist() == frame.x.tolist()


FOLDS = "fold,x\n1,1\n2,2\n3,3\n4,4\n5,5\nMean,3\nStd,1.6\n"


def test_summary_rows_are_refused_unless_they_are_left_out_or_are_data(on):
    assert "line 7: fold = 'Mean' looks like a summary" in on(FOLDS, "x", 'dims = ["fold"]').reason
    keys = 'dims = ["fold"]\nreplicate = "fold"\nwhere.fold = [1, 2, 3, 4, 5]'
    assert on(FOLDS, "x", keys).judgement.replicates == [1, 2, 3, 4, 5]
    assert on("pool,x\nmax,1\nsum,2\nmean,4\n", 'x.sum("pool")', 'dims = ["pool"]').estimate == 7
    pools = "pool,x\ncls,1\nlast,2\nmean,4\n"
    assert on(pools, 'x.sum("pool")', 'dims = ["pool"]\ntext = ["pool"]').estimate == 7


@pytest.mark.parametrize(
    ("labels", "found"),
    [
        ("iris|wine|Avg.|Std. Dev.", "Avg.|Std. Dev."),
        ("f1|f2|mean|min|max", "mean|min|max"),
        ("Mean|1|2", "Mean"),
        ("cat|dog|macro avg|weighted avg", "macro avg|weighted avg"),
        ("iris|wine|Mean ± SD|Average rank", "Mean ± SD|Average rank"),
        ("0|1|summary", "summary"),
        ("qa|code|summary", ""),
        ("128|256|max", ""),
        ("mean|cls|last", ""),
        ("cls|mean", ""),
        ("sgd|adam|mean teacher", ""),
    ],
)
def test_what_counts_as_a_summary(labels, found):
    assert "|".join(summaries(labels.split("|"))) == found


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("3.8 3.9 3.10 3.11", None),
        ("3.10 3.11 3.12", None),
        ("0.9 0.10 0.11", None),
        ("007 12", None),
        ("1 1.0", None),
        ("9007199254740993 1", None),
        ("0.10 0.25 0.50", [0.1, 0.25, 0.5]),
        ("1.00 1.50", [1, 1.5]),
        ("1.0 2.0 10", [1, 2, 10]),
        ("1e-03 0.01 -1", [0.001, 0.01, -1]),
        ("TRUE false", [True, False]),
    ],
)
def test_a_label_is_a_number_only_if_it_survives_as_one(written, typed):
    assert repr(typed_labels(written.split())) == repr(typed or written.split())


def test_labels_stay_as_written(project, on):
    table = "py,id,x\n3.9,007,1\n3.10,007,2\n3.11,007,3\n"
    assert on(table, 'x.sel(py="3.10", id="007")', 'dims = ["py", "id"]').estimate == 2
    assert project("run", "t/e", "--sel", "py=3.10", "--sel", "id=007", "-o", "a.nc").code == 0
    assert claimcube.load("a.nc").x.to_series().to_dict() == {("3.10", "007"): 2}
    assert on(table, "x.sel(py=3.1, id=7)", 'dims = ["py", "id"]\ntext = false').estimate == 2
    assert on("py,x\n3.9,1\n", 'x.sel(py="3.9")', 'dims = ["py"]\ntext = ["py"]').estimate == 1
    assert on("k,x\nnone,1\nNA,2\n", 'x.sel(k="NA")', 'dims = ["k"]').estimate == 2


def test_units_totals_and_footnotes_do_not_make_text_of_a_column(on):
    table = "step,arm,x\n(count),,(points)\n10,a\xa0b,1\n2,a b,5\nTotal,,6\nSource: our runs\n"
    assert on(table, 'x.isel(step=0).sel(arm="a b")', 'dims = ["step", "arm"]').estimate == 5
    table = table.replace("a b", "A B")
    assert "'A B' and 'a b' meant to be one" in on(table, "x", 'dims = ["step", "arm"]').reason


@pytest.mark.parametrize("last", ["0200", "9007199254740993", "200.5", "two"])
def test_a_label_far_down_a_column_of_counts_is_kept_too(on, last):
    table = "id,x\n" + "".join(f"{i},1\n" for i in range(200)) + f"{last},5\n"
    assert str(on(table, "-x", 'dims = ["id"]').judgement.point.at["id"]) == last


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("0,9|1|1.234,5|1 234,5", [0.9, 1, 1234.5, 1234.5]),
        ("1,014.45|1,014|0.5", [1014.45, 1014, 0.5]),
        ("1,014|12", [None, 12]),
        ("1,014|0.5", [None, 0.5]),
        ("0,9|0.5", [None, 0.5]),
        ("\N{MINUS SIGN}2|True|1_0|0x1|(3)|5%", [-2, 1, None, None, None, None]),
    ],
)
def test_a_comma_is_read_only_where_the_column_leaves_no_doubt(cells, numbers):
    plain = plain_numbers(cells.split("|"))
    assert [float(plain[c]) if c in plain else None for c in cells.split("|")] == numbers


LOG = "epoch,step,train,val,lr\n,4,,,0.1\n0,4,0.9,,\n0,4,,0.7,\n0,4,,0.7,\n"


def test_rows_of_one_point_fill_each_others_gaps(on):
    keys = 'dims = ["epoch", "step"]'
    assert on(LOG, "train - val", keys).estimate == pytest.approx(0.2)
    assert "line 6 repeats epoch=0, step=4" in on(LOG + "0,4,,0.6,\n", "val", keys).reason
    assert on(None, "train", keys).estimate == 0.9
    assert list(claimcube.run("t/e")) == ["train"]


def test_a_missing_number_is_skipped_only_when_that_is_asked_for(on):
    table, keys = "model,size,x\na,224,1\na,384,3\nb,224,5\n", 'dims = ["model", "size"]'
    assert "x is missing or NaN at model=b, size=384" in on(table, 'x.mean("size")', keys).reason
    assert on(None, 'x.dropna("size").sum(["model", "size"])', keys).estimate == 6
    assert on(None, 'x.sum("model")', 'dims = ["model"]\nwhere.size = 224').estimate == 6
    assert "did you mean 224" in on(None, "x", 'dims = ["model"]\nwhere.size = 225').reason


@pytest.mark.parametrize("cell", ['"1,014"', '"{""a"": 1}"', "see the log", "#DIV/0!"])
def test_a_cell_that_is_no_number_harms_only_a_claim_that_reads_it(project, on, cell):
    table, keys = f"run,x,y\na,1.5,nan\nb,{cell},nan\n", 'dims = ["run"]'
    assert "y is missing or NaN at run=a" in on(table, "y", keys).reason
    assert "line 3: x = " in on(None, 'x.dropna("run").mean("run")', keys).reason
    assert on(None, 'x.sel(run="a")', keys).estimate == 1.5
    assert "line 3: x = " in project("run", "t/e", "-o", "a.nc").text
    np.testing.assert_equal(claimcube.load("a.nc").to_array().values, [[1.5, np.nan], [np.nan] * 2])
