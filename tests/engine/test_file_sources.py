"""Result files as other tools and papers write them."""

import contextlib
import json
import sys

import netCDF4
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter

import claimcube
from claimcube import UsageError
from claimcube.claimfiles.latex import latex_sheets
from claimcube.claimfiles.spelling import in_natural_order

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

EVENTS = "tb/seed{seed}/events.out.tfevents.*"


def told(on, *arguments):
    """The message, whether the claim file or the claim is refused."""
    try:
        return on(*arguments).reason
    except UsageError as mistake:
        return str(mistake)


def as_pytorch_logs(folder, scalars):
    writer = EventFileWriter(str(folder))
    for step, tag, number in scalars:
        values = [Summary.Value(tag=tag, simple_value=number)]
        writer.add_event(Event(step=step, summary=Summary(value=values)))
    writer.close()


def test_tensorboards_events_in_both_of_their_forms(project, on):
    scalars = [(0, "loss", 3), (9, "val/acc", 0.7), (9, "epoch", 0), (19, "val/acc", 0.9)]
    as_pytorch_logs(project.root / "claims/tb/seed0", [*scalars, (19, "epoch", 1)])
    writer = Writer(str(project.root / "claims/tb/seed1"))
    for step, tag, number in scalars[:3]:
        writer.add_scalar(tag, number, step)
    writer.close()
    result = on(None, '"val/acc".last("step")', 'dims = ["step"]', EVENTS)
    assert [point.estimate for point in result.judgement.points] == approx([0.9, 0.7])
    assert on(None, '"val/acc".sel(seed=0, epoch=1) <= 0.9', 'dims = ["epoch"]', EVENTS).estimate
    as_pytorch_logs(project.root / "claims/tb/seed2", [])
    assert "seed=2" in on(None, '"val/acc".last("step")', 'dims = ["step"]', EVENTS).reason


def test_events_that_repeat_a_step_or_are_cut_short_are_refused(project, on):
    as_pytorch_logs(folder := project.root / "claims/tb/seed0", [(1, "x", 3), (1, "x", 4)])
    assert "repeats seed=0, step=1" in on(None, "x", 'dims = ["step"]', EVENTS).reason
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-5])
    assert "ends within an event" in on(None, "x", 'dims = ["step"]', EVENTS).reason


@pytest.mark.parametrize(
    "text",
    [
        "- {arm: no, lr: 1e-3, test: {acc: 0.5}}\n- {arm: yes, lr: 1e-3, test: {acc: 0.25}}",
        "arm: no\ntest: &a\n  acc: 0.5\n---\narm: yes\ntest:\n  acc: 2.5e-1\n",
        "no:\n  test: {acc: 0.5}\nyes:\n  test: {acc: 0.25}\n",
    ],
)
def test_yaml(on, text):
    value = '"test.acc".sel(arm="no") - "test.acc".sel(arm="yes")'
    assert on(text, value, 'dims = ["arm"]', "r.yaml").estimate == 0.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x: !!python/object/apply:numpy.float64 [1]", "line 1 holds a Python object"),
        ("x: 1\nx: 2", "line 2 is not YAML"),
        ("x: &a [*a]", "r.yml"),
        ("# nothing", "is empty"),
    ],
)
def test_yaml_that_is_no_result(on, text, message):
    assert message in on(text, "x", "", "r.yml").reason


def test_an_inspect_log_in_both_of_its_forms(project, on):
    samples = [
        {"id": i, "epoch": 1, "scores": {"match": {"value": grade}}, "messages": [{"role": "user"}]}
        for i, grade in enumerate("CCIP")
    ]
    keys = 'records = "samples"\ndims = ["id"]\nnumbers."scores.match.value" = { C = 1, I = 0 }'
    value = '"scores.match.value".mean("id")'
    text = json.dumps({"status": "success", "samples": samples}, indent=2)
    assert "= 'P' is no number: say what it is worth" in on(text, value, keys, "r.json").reason
    keys = keys.replace("I = 0", "I = 0, P = 0.5")
    assert on(None, value, keys, "r.json").estimate == 0.625
    for status, expected in (("success", 0.625), ("cancelled", None)):
        with zipfile.ZipFile(project.root / "claims/r.eval", "w", zipfile.ZIP_ZSTANDARD) as log:
            log.writestr("header.json", json.dumps({"status": status}))
            for sample in samples:
                log.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        assert on(None, value, keys, "r.eval").estimate == expected


def test_a_word_for_a_missing_number_may_be_given_one(on):
    keys = 'dims = ["k"]\nnumbers.x = { None = 0, good = 1 }'
    assert on("k,x\na,None\nb,good\nc,0.5\n", 'x.sum("k")', keys).estimate == 1.5


def test_objects_with_no_id_are_labelled_by_position(on):
    runs = [{"accuracy": 0.5}, {"accuracy": 0.75}]
    subsets = [{"hf_subset": x, "main_score": 0.6, "scores_per_experiment": runs} for x in "ab"]
    text, name = json.dumps({"scores": {"test": subsets}}), "scores_per_experiment.accuracy"
    keys = 'records = "scores.test"\ndims = ["hf_subset", "run"]'
    assert on(text, f'"{name}".sel(hf_subset="b", run=1)', keys, "r.json").estimate == 0.75
    keys = 'dims = ["scores.test.hf_subset", "run"]'
    assert on(None, f'"scores.test.{name}".sel(run=1)', keys, "r.json").estimate == 0.75
    assert on(json.dumps(runs), "accuracy.sel(run=1)", 'dims = ["run"]', "r.json").estimate == 0.75
    rows = json.dumps([{"arm": arm, "x": x} for x, arm in enumerate("abab")])
    assert on(rows, 'x.sel(arm="b", run=1)', 'dims = ["arm", "run"]', "r.json").estimate == 3


@pytest.mark.parametrize(("key", "dim"), [("doc_id", "question"), ("trial", "trail")])
def test_a_position_never_stands_in_for_an_id(on, key, dim):
    rows = json.dumps([{key: 7, "x": 1}, {key: 3, "x": 2}])
    assert f"did you mean {key!r}" in on(rows, "x", f'dims = ["{dim}"]', "r.json").reason


def test_files_that_where_leaves_out_are_not_read(project, on):
    project.write("claims/runs/model_meta.json", '{"name": "small"}')
    for task in ("arc", "007", "2"):
        project.write(f"claims/runs/{task}.json", '{"scores": [{"x": 1}]}')
    keys = 'records = "scores"\nwhere.task = ["ARC", "007", 2]'
    assert on(None, 'x.sum("task")', keys, "runs/{task}.json").estimate == 3


ONCE = "task,method,acc\narc,old,0.5\n,new,0.75\npiqa,old,0.25\n ,new,0.5\n"
ONCE_IN_MARKDOWN = "\n".join(
    f"|{line.replace(',', '|')}|" for line in ONCE.replace("acc\n", "acc\n-,-,-\n").splitlines()
)


@pytest.mark.parametrize(("name", "text"), [("r.csv", ONCE), ("r.md", ONCE_IN_MARKDOWN)])
def test_labels_that_are_printed_once(on, name, text):
    keys, value = 'dims = ["task", "method"]', 'acc.sel(method="new", task="piqa")'
    assert 'fill = ["task"]' in on(text, value, keys, name).reason
    published = f'published = {{ file = "{name}", {keys}, fill = ["task"] }}'
    result = on(None, value, f'{keys}\nfill = ["task"]\n{published}', name)
    assert (result.estimate, result.published) == (0.5, 0.5)


PAPER = r"""
% \begin{tabular}{ll} Method & Old \\ \end{tabular}
\begin{table*}[t]\caption{Accuracy (\%)}\label{tab:main}
\begin{tabular}{@{}ll|cc@{}} \toprule
\multirow{2}{*}{Task} & \multirow{2}{*}{\textbf{Method}} & \multicolumn{2}{c}{Test} \\
\cmidrule(lr){3-4} & & Acc $\uparrow$ & Loss \\ \midrule
\multicolumn{4}{l}{\emph{Vision}} \\
\multirow{2}{*}{Q\&A} & ResNet~\citep{he} & $68.4 \pm 7.1$ & 1.5 \\[2pt] % was 60.1
 & \ours{} & \textbf{70.25}{\scriptsize$\pm$0.3} & -- \\ \bottomrule
\end{tabular}\end{table*}
\begin{table}\begin{tabular}{lll} Task & Method & Time \\ a & b & 1 \end{tabular}\end{table}
"""


def test_a_latex_table_as_results_and_as_published(on):
    keys = 'dims = ["task", "method"], records = "tab:main"'
    experiment = keys.replace("], ", "]\n") + f'\npublished = {{ file = "r.tex", {keys} }}'
    value = '"test acc".sel(task="Q&A", method="ours") - "test acc".sel(method="ResNet")'
    result = on(PAPER, value, experiment, "r.tex")
    assert (result.estimate, result.published) == approx((1.85, 1.85))
    assert "several tables" in on(None, "x", 'dims = ["task", "method"]', "r.tex").reason
    assert "line 4 is not LaTeX" in told(on, PAPER.replace("1.5", "{1.5"), "x", "", "r.tex")


@pytest.mark.parametrize(
    ("cell", "printed"),
    [
        (r"$\mathbf{68.4}_{\pm 0.3}$", "68.4 ± 0.3"),
        (r"68.4\textsubscript{0.3}", "68.4 ± 0.3"),
        (r"{\bf 68.4}$^{\dagger}$", "68.4"),
        (r"\cellcolor[gray]{0.9}\underline{68.4}\%", "68.4%"),
        (r"\textcolor{red}{$-$0.5}", "-0.5"),
        (r"--0.5", "-0.5"),
        (r"\phantom{0}1{,}200", "1,200"),
        (r"$1.2\times10^{-3}$", "1.2e-3"),
        (r"Caf\'e-$\beta$", "Café-β"),
        (r"$\frac{1}{2}$", r"\frac{1}{2}"),
        (r"\best{68.4}", "68.4"),
        (r"68\std{300}", "68 ?300"),
        (r"$10^{3}$", "10^3"),
        (r"\begin{tabular}[c]{@{}c@{}}two\\lines\end{tabular}", "two lines"),
        (r"layer\_2\_1", "layer_2_1"),
    ],
)
def test_a_latex_cell_is_what_it_prints(cell, printed):
    (sheet,) = latex_sheets(rf"\begin{{tabular}}{{ll}} a & {cell} \\ \end{{tabular}}")
    assert sheet.lines[0].cells == ["a", printed]


LATEX = r"\multirow \multicolumn \textbf \begin \\ \midrule {-2} {3} \pm \own \frac \' \href"


@given(st.lists(st.sampled_from([*LATEX.split(), *"{}[]$&_^%\\1 ("]), max_size=7).map("".join))
def test_any_latex_gives_a_table_or_a_clear_error(body):
    with contextlib.suppress(UsageError):
        assert latex_sheets(f"\\begin{{tabular}}{{ll}} {body} & x \\\\ {body}\n\\end{{tabular}}")


@pytest.mark.parametrize(
    "text",
    [
        "k;acc;n\na;0,71;1.200\nb;0,8;15.000\n",
        'k,acc,n\na,"0,71",1.200\nb,"0,8",15.000\n',
        "k\tacc\tn\na\t1\t1.200\nb\t0,8\t900\n",
    ],
)
def test_a_point_beside_decimal_commas_may_mark_thousands(on, text):
    assert "may mark thousands" in on(text, 'n.mean("k")', 'dims = ["k"]').reason
    assert on(None, 'acc.sel(k="b")', 'dims = ["k"]').estimate == 0.8
    assert on(text.replace("1.200", "0.200"), 'n.sel(k="a")', 'dims = ["k"]').estimate == 0.2


def test_a_list_beside_decimal_points_is_no_decimal_comma(on):
    text = 'k,layers,lr,bits\na,"64,32",0.1,1.892\n'
    assert on(text, "bits", 'dims = ["k"]').estimate == 1.892


@pytest.mark.parametrize(
    "names",
    [
        ["p0.10", "p0.25", "p0.5"],
        ["lr3e-4_a", "lr1e-3_a", "lr0.01_a"],
        ["t_-10", "t_-2", "t_1.25", "t_1.5"],
        ["seed-2", "seed-10"],
        ["py3.9", "py3.10", "py3.11"],
        ["v0.9", "v0.10"],
    ],
)
def test_names_are_ordered_by_their_numbers(names):
    assert in_natural_order(reversed(names)) == names


def test_so_are_a_patterns_labels_whichever_folder_has_them_first(project, on):
    for arm, share in (("a", "0.5"), ("b", "0.10"), ("b", "0.25"), ("b", "0.5")):
        project.write(f"claims/{arm}/p{share}/r.json", f'{{"x": {share}}}')
    for pattern in ("{arm}/p{p}/r.json", "{arm}/{p}/r.json"):
        assert on(None, 'x.sel(arm="b").isel(p=-1)', "", pattern).estimate == 0.5


@pytest.mark.parametrize(
    ("dtype", "attributes", "mean"),
    [
        ("f4", {"valid_range": [0.0, 3.0]}, 2),
        ("f8", {"valid_min": 0}, 2),
        ("i2", {"valid_range": np.array([0, 3], "i2"), "scale_factor": 0.5}, 1),
        ("i2", {"valid_range": [0.0, 1.5], "scale_factor": 0.5}, 1),
    ],
)
def test_netcdf_outside_its_valid_range_is_missing(project, on, dtype, attributes, mean):
    with netCDF4.Dataset(project.root / "claims/r.nc", "w") as file:
        file.createDimension("k", 3)
        variable = file.createVariable("x", dtype, ["k"])
        variable[:] = [1, -999, 3]
        variable.setncatts(attributes)
    assert "missing or NaN at k=1" in on(None, 'x.mean("k")', "", "r.nc").reason
    assert on(None, 'x.mean("k", skipna=True)', "", "r.nc").estimate == mean


@pytest.mark.parametrize("name", ["r.json", "r.csv", "r.parquet", "r.nc", "r.csv.gz"])
def test_a_git_lfs_pointer_is_named(on, name):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n"
    assert "git lfs pull" in on(pointer, "x", 'dims = ["k"]', name).reason


@pytest.mark.parametrize("above", ["# lr=0.1, batch=8", "Results, final", "# notes"])
def test_an_unknown_dimension_under_a_comment_is_named(on, above):
    reason = on(f"{above}\nseed,x,y\n0,1,2\n", "x", 'dims = ["sead"]').reason
    assert "no column 'sead'; did you mean 'seed'" in reason


def test_a_cube_of_nested_lists_can_be_saved(project, on):
    on(json.dumps({"runs": [{"x": 1}, {"x": 2}]}), '"runs.x"', 'dims = ["run"]', "r.json")
    assert claimcube.run("t/e")["runs.x"].values.tolist() == [1, 2]
