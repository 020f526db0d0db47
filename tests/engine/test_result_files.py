"""Result files as people have them: each gives the right numbers, or the cause of a refusal."""

import bz2
import gzip
import json
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from projects import command_after

import claimcube
from claimcube import UsageError
from claimcube.claimfiles.spelling import plain_numbers, summaries, typed_labels
from claimcube.results import fingerprints
from claimcube.results.files import formats, read
from claimcube.results.files.read import read_results

RUNS = pd.DataFrame(
    {"arm": ["a", "a", "b", "b"], "seed": [1, 0, 0, 1], "acc": [0.5, 0.25, 1 / 3, 1e-19]}
).assign(note="fine, thanks")
ACC = [[0.25, 0.5], [1 / 3, 1e-19]]
CSV = RUNS.to_csv(index=False)


@pytest.fixture
def on(project):
    """Judges one value on a file, and gives the claim's result."""

    def judged(text, value, keys, name="r.csv", claim=""):
        if text is not None:
            project.write(f"claims/{name}", text)
        experiment = f"[experiment.e]\nfile = '{name}'\n{keys}"
        project.claims(experiment, f"[claim.c]\nvalue = '{value}'\nabove = 0\n{claim}")
        return claimcube.check()[0]

    return judged


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("r.csv", CSV)
        archive.writestr("__MACOSX/._r.csv", "")


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="Notes")
        RUNS.to_excel(book, sheet_name="Runs", startrow=2, startcol=1)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROWS = RUNS.to_dict("records")
WRITERS = {
    "r.csv": lambda path: RUNS.to_csv(path),
    "r.TSV": lambda path: RUNS.to_csv(path, sep="\t", quoting=1),
    "european.csv": lambda path: RUNS.to_csv(path, sep=";", decimal=","),
    "twice.csv": lambda path: path.write_text(CSV + "\ufeff" + CSV),
    "mac.csv": lambda path: path.write_bytes(CSV.replace("\n", "\r").encode()),
    "r.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "r.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV.encode())),
    "r.csv.zip": zipped,
    "r.json": lambda path: path.write_text(json.dumps(ROWS, indent=1)),
    "columns.json": lambda path: path.write_text(json.dumps(RUNS.to_dict("list"))),
    "pandas.json": lambda path: path.write_text(json.dumps(RUNS.to_dict())),
    "lines.json": lambda path: path.write_text(lines(ROWS)),
    "r.jsonl.xz": lambda path: path.write_bytes(lzma.compress(lines(ROWS).encode())),
    "r.parquet": lambda path: RUNS.to_parquet(path),
    "indexed.parquet": lambda path: RUNS.set_index(["arm", "seed"]).to_parquet(path),
    "r.xlsx": workbook,
    "r.md": lambda path: path.write_text(
        "| arm | seed | acc |\n|-|-|-|\n"
        + "".join("| `{arm}` | {seed} | **{acc}** |\n".format(**row) for row in ROWS)
    ),
    "r.nc4": lambda path: RUNS.set_index(["arm", "seed"]).to_xarray().to_netcdf(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_numbers(project, on, name):
    WRITERS[name](project.root / "claims" / name)
    result = on(None, "acc", 'dims = ["arm", "seed"]\nreplicate = "seed"', name)
    assert [point.values for point in result.judgement.points] == ACC
    cube = claimcube.run("t/e")
    assert cube.acc.values.tolist() == ACC and cube.seed.values.tolist() == [0, 1]


@pytest.mark.parametrize("name", ["r.csv.gz", "r.csv.zip", "r.parquet", "r.xlsx", "r.json"])
def test_a_file_that_was_cut_short_is_refused(project, on, name):
    WRITERS[name](path := project.root / "claims" / name)
    path.write_bytes(path.read_bytes()[:-30])
    result = on(None, "acc", 'dims = ["arm", "seed"]', name)
    assert result.verdict == "error" and name in result.reason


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


def write_runs(project, seeds=(0, 2, 10)):
    for arm, gain in (("old", 0), ("new_v2", 1)):
        for seed in seeds:
            metrics = {"seed": "ignored", "test": {"acc": seed + gain}, "loss": float("nan")}
            project.write(f"runs/{arm}_{seed}/day-{seed}/m.json", json.dumps(metrics))


FOLDER = "../runs/{arm}_{seed}/*/m.json"
GAIN = '"test.acc".sel(arm="new_v2") - "test.acc".sel(arm="old")'


def test_placeholders_are_dimensions_and_every_change_to_the_folder_is_seen(project, on):
    write_runs(project)
    project.write("runs/old_0/.ipynb_checkpoints/m.json", "{}")
    result = on(None, GAIN, 'replicate = "seed"', FOLDER)
    assert (result.judgement.replicates, result.estimate) == ([0, 2, 10], 1)
    project.edit("runs/new_v2_2/day-2/m.json", "3", "6")
    assert claimcube.check()[0].estimate == 2
    for arm in ("old", "new_v2"):  # both arms of one more seed crashed
        (project.root / f"runs/{arm}_11").mkdir()
    assert "is missing or NaN at arm=new_v2, seed=11" in claimcube.check()[0].reason
    write_runs(project, [11])
    assert claimcube.check()[0].estimate == 1.75
    project.write("runs/old_0/again/m.json", '{"test": {"acc": 9}}')
    assert "day-0/m.json repeats arm=old, seed=0" in claimcube.check()[0].reason


def test_a_pattern_that_matches_nothing_is_named_and_a_real_name_is_no_pattern(on):
    assert on("k,x\na,1\n", "x", 'dims = ["k"]', "{a} [1]*.csv").estimate == 1
    with pytest.raises(UsageError, match=r"runs/\{arm\}.json: matches no file"):
        on(None, "x", "", "runs/{arm}.json")


def test_tables_at_any_depth_join_whatever_the_order_of_their_columns(project, on):
    project.write("claims/logs/a.csv", "seed,x\n0,1\n1,2\n")
    project.write("claims/logs/later/on/b.csv", "X;Seed\n4;2\n")
    assert on(None, 'x.sum("seed")', 'dims = ["seed"]', "logs/**/*.csv").estimate == 7


def test_json_rows_may_lie_under_a_key_have_names_and_hold_lists(on):
    tasks = {"eval": {"results": {"arc": {"acc,none": 0.5}, "piqa": {"acc,none": 0.75}}}}
    keys = 'dims = ["task"]\nrecords = "eval.results"'
    assert on(json.dumps(tasks), '"acc,none".sum("task")', keys, "r.json").estimate == 1.25
    assert "did you mean 'results'" in on(None, "x", keys.replace("lts", "lt"), "r.json").reason
    assert (
        "add records = 'rows'" in on('{"rows": [{"k": 1}]}', "x", 'dims = ["k"]', "r.json").reason
    )
    rows = [{"id": "1", "params": None, "t": [1, 2]}, {"id": "2", "params": {"n": 5}, "t": [3, 9]}]
    keys = 'dims = ["id", "round"]'
    assert on(json.dumps(rows), 't.sel(id="2", round=1)', keys, "r.json").estimate == 9
    assert on(None, '"params.n".sel(id="2")', 'dims = ["id"]', "r.json").estimate == 5
    assert "record 1: t = '[1, 2]' is no number" in on(None, "t", 'dims = ["id"]', "r.json").reason


@pytest.mark.parametrize(
    ("last", "told"),
    [('{"q": 3, "x"', "line 4 is not JSON"), ("[1]", "line 4 is not an object")],
)
def test_a_bad_json_line_is_named(on, last, told):
    text = '{"q": 1, "x": true}\n\n{"q": 2, "x": "1"}\n'
    assert on(text, 'x.sum("q")', 'dims = ["q"]', "r.jsonl").estimate == 2
    assert told in on(text + last, "x", 'dims = ["q"]', "r.jsonl").reason


def test_two_sheets_that_fit_are_not_chosen_between(project, on):
    with pd.ExcelWriter(project.root / "claims/r.xlsx") as book:
        for title, x in (("Draft", 1), ("Final", 2)):
            pd.DataFrame({"k": ["a"], "x": [x]}).to_excel(book, sheet_name=title, index=False)
    assert "under 'Draft' and 'Final'" in on(None, "x", 'dims = ["k"]', "r.xlsx").reason
    assert on(None, "x", 'dims = ["k"]\nrecords = "final"', "r.xlsx").estimate == 2


def test_parquet_keeps_its_types_and_without_pyarrow_says_what_to_install(project, on, monkeypatch):
    frame = pd.DataFrame({"x": np.float32([0.9, 0.9]), "took": pd.to_timedelta([2, 3], "h")})
    frame.assign(s=[{"a": 1}, {"a": 2}]).rename_axis("seed").to_parquet("claims/r.parquet")
    keys = 'dims = ["seed"]'
    assert on(None, '(x >= 0.9).sum("seed")', keys, "r.parquet").estimate == 2
    assert on(None, '(took * "s.a").sum("seed")', keys, "r.parquet").estimate == 28_800
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "claimcube[parquet]" in on(None, "x", keys, "r.parquet").reason


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl.xz", "r.parquet"])
def test_a_table_past_the_limit_is_refused(project, on, monkeypatch, name):
    monkeypatch.setattr(formats, "MAX_ROWS", 3)
    WRITERS[name](project.root / "claims" / name)
    assert "more than 3 rows" in on(None, "acc", 'dims = ["arm", "seed"]', name).reason


def test_a_huge_file_is_refused_before_it_is_read(project, on):
    with (project.root / "claims/r.csv").open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 4 GiB"):
        on(None, "x", 'dims = ["k"]')


def test_a_check_with_nothing_new_imports_no_array_library(project, on):
    project.write("README.md", "| k | x |\n|-|-|\n| a | **1.0** |\n")
    on("k,x\na,1\n", "x", 'dims = ["k"]\npublished = "../README.md"')
    claimcube.record()
    barred = "import sys; sys.modules.update(numpy=None, pandas=None, xarray=None)"
    spec = "import importlib.util as u; import claimcube.verdicts.cache as c, functools as f"
    command = command_after(
        f"{spec}; c._engine_digest = f.partial(bytes, c._AS_IMPORTED); {barred}"
    )
    for arguments in (["check", "--strict"], ["list"]):
        assert project.process(*arguments, command=command).code == 0


def test_an_unchanged_file_is_not_read_again(project, on, monkeypatch):
    project.write("claims/r.csv", "k,x\na,1\n")
    monkeypatch.setattr(fingerprints, "may_follow", lambda *_: False)  # as if written long ago
    assert on(None, "x", 'dims = ["k"]').estimate == 1
    monkeypatch.setattr(fingerprints, "file_digest", None)
    monkeypatch.setattr(read, "table_of", None)
    assert claimcube.check()[0].estimate == 1


def test_a_verdict_is_not_kept_for_a_file_that_changed_while_it_was_read(project, on, monkeypatch):
    def written_meanwhile(*arguments, table_of=read.table_of):
        project.write("claims/r.csv", "k,x\na,-1\n")
        return table_of(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(read, "table_of", written_meanwhile)
        assert "changed while it was read" in on("k,x\na,1\n", "x", 'dims = ["k"]').reason
    assert on("k,x\na,1\n", "x", 'dims = ["k"]').estimate == 1


def test_a_cube_is_never_saved_over_a_file_of_its_pattern(project, on):
    WRITERS["r.nc4"](path := project.root / "claims/day1.nc")
    before = path.read_bytes()
    assert on(None, "acc", "", "day{day}.nc").verdict == "holds"
    assert project("run", "t/e", "-o", path).code == 2 and path.read_bytes() == before


def test_bisect_sees_runs_that_git_ignores(project, on):
    write_runs(project)
    project.write(".gitignore", "runs/\n")
    on(None, GAIN, 'replicate = "seed"', FOLDER)
    claimcube.record()
    good = project.commit()
    project.commit()
    project.edit("claims/t.toml", "above = 0", "above = 5")
    culprit = project.commit()
    project.commit()
    assert project("bisect", "t/c", "--good", good).out == f"{culprit}\n"


def test_a_grid_may_be_a_count(project):
    project.edit("claims/t.toml", "[0, 1, 2, 3, 4]", "{ count = 3 }")
    assert claimcube.check()[0].judgement.replicates == [0, 1, 2]
    project.edit("claims/t.toml", "count = 3", "count = 1e12")
    assert "count must be a whole number from 1" in project("list").text
