"""Whatever is typed or saved gives a result or a clear error, and never a traceback.

Values, claim files and the marks in a paper have such a test beside their others.
"""

import contextlib
import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from projects import examples

import claimcube
from claimcube import UsageError
from claimcube.claimfiles.recognising import looks_like_claims
from claimcube.claimfiles.spelling import plain_numbers
from claimcube.cli.invocation import literal
from claimcube.manuscripts import markdown_marks, marks
from claimcube.results.files.patterns import matching
from claimcube.results.printed_output import printed_numbers

NUMBERS = ["0", "1", "2", "007", "0.5", "-1", "1,5", "1e999", "1e-9999", "9" * 400, "nan", "inf"]
AWKWARD = [
    "",
    " ",
    "\0",
    "\ufeff",
    "é",
    "²",
    "\u0663",
    "\x85",
    "\\",
    '"',
    "true",
    "Mean",
    "x" * 300,
]
NAMES = ["k", "x", "K", "a", "b"]
SURROGATE = "\udce9"  # how Python holds a byte of a name or an argument that is not UTF-8


def made_of(*pieces, most=4):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def fuzzed(count, *strategies):
    """The examples share one project, which each writes anew."""
    how = settings(max_examples=examples(count), suppress_health_check=list(HealthCheck))
    return lambda test: how(given(*strategies)(test))


def commands_answer(project, *commands):
    for command in commands:
        ran = project(*command, "--json")  # which asserts that there was no traceback
        assert ran.code != 2 or ran.json.get("error") or ran.claim["reason"]


def on_file(project, name, keys):
    experiment = f"[experiment.e]\nfile = {json.dumps(name)}\n{keys}"
    project.claims(experiment, "[claim.c]\nvalue = 'x'\nabove = 0")
    commands_answer(project, ["record"], ["run", "t/e"])


def tables(cells):
    """With a fair header and one good row more often than not, so that most get past those."""
    rows = st.lists(st.lists(cells, min_size=1, max_size=3), max_size=4)
    headers = st.just(["k", "x"]) | st.lists(st.sampled_from([*NAMES, ""]), max_size=3)
    return st.builds(_table, headers, rows, st.sampled_from(",;\t|"))


def _table(header, rows, separator):
    rule = [["-"] * len(header)] * (separator == "|")
    text = "".join(separator.join(row) + "\n" for row in [header, *rule, ["1", "0.5"], *rows])
    return "r.md" if rule else "r.csv", text


PRINTED = ["68.4", "±", "(", ")", "[", "]", "%", "**", "$", "\\pm", "+/-", ",", ".", "<br>", "e"]


@fuzzed(
    30,
    tables(st.sampled_from(NUMBERS) | made_of(*NUMBERS, *AWKWARD, *PRINTED, most=6)),
    st.sampled_from([{}, {"dims": ["k"], "wide": "w", "variable": "x"}, {"scale": 1e300}]),
    st.sampled_from(["x", 'x.mean("k")', 'x.std("seed")']),
)
def test_any_printed_table(project, table, keys, value):
    published = {"file": project.write(*table), **keys}
    data = pd.DataFrame({"k": [0, 1, 2] * 2, "seed": [0] * 3 + [1] * 3, "x": range(6)})
    with contextlib.suppress(UsageError):
        claim = {"about": "published", "within": "printed", "published": published}
        assert claimcube.judge(data, value, dims=["k", "seed"], **claim).verdict


@fuzzed(10, tables(st.sampled_from(NUMBERS) | made_of(*NUMBERS, *AWKWARD, *NAMES, "\n", "\r")))
def test_any_table_of_results(project, table):
    project.write(f"claims/{table[0]}", table[1])
    on_file(project, table[0], 'dims = ["k"]')


_scalars = st.sampled_from(
    [None, True, 0, 1, 0.5, 10**400, 2**63, float("inf"), *AWKWARD, "\ud83d"]
)
_keys = st.sampled_from([*NAMES, "", "k.x", "\ud83d"])
_documents = st.recursive(
    _scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner),
    max_leaves=5,
)
_rows = st.fixed_dictionaries({"k": _scalars | _documents, "x": st.just(1) | _documents})


@fuzzed(
    15, st.lists(_rows | _documents, max_size=3), st.sampled_from(['["k"]', '["k", "a"]', "[]"])
)
def test_any_json(project, documents, dims):
    project.write("claims/r.json", "\n".join(map(json.dumps, documents)))
    on_file(project, "r.json", f"dims = {dims}")


_parts = made_of("{k}", "{a}", "{x}", "{", "}", "*", "**", "_", "1", "..", "(", "\0", "x" * 300)


@fuzzed(15, st.lists(_parts.filter(bool), max_size=2), st.sampled_from(["m.json", "{k}.json", "*"]))
def test_any_file_pattern(project, folders, name):
    for folder in ("1", "1_1", "(_1/1", SURROGATE):
        with contextlib.suppress(OSError):  # macOS takes only UTF-8
            project.write(f"claims/a/b/c/{folder}/m.json", '{"x": 1}')
    on_file(project, "/".join(["a/b/c", *folders, name]), "")


_expressions = made_of(*"().*+?[]{}|\\d$x", "(?", "(.*)", "{9999999999}", "(?P<", "(" * 500, most=5)


@pytest.mark.filterwarnings("ignore:Possible nested set")
@fuzzed(30, _expressions, made_of(*NUMBERS, *AWKWARD, "x", ".", "\n", '{"x": ', "}", most=6))
def test_any_read_pattern_on_any_output(project, pattern, output):
    experiment = f"[experiment.e]\ncommand = ['true']\nread.x = {json.dumps(pattern)}"
    project.claims(experiment, "[claim.c]\nvalue = 'x'\nabove = 0")
    for read in ({}, {"x": pattern}):
        with contextlib.suppress(UsageError):
            claimcube.list_claims()
            assert printed_numbers(read, output, "")


_typed = made_of(*NUMBERS, *AWKWARD, *"[]{},=#'\n", "9" * 5000, "[" * 2000, "2020-01-01", SURROGATE)


@fuzzed(15, st.sampled_from(["--sel", "--set"]), st.sampled_from(["k=", "x=", "p=", ""]), _typed)
def test_any_selection_or_setting(project, option, name, text):
    project.write("claims/r.csv", "k,x\n0,1\n1,2\n")
    project.write("any.py", "def measure(k, p): return {'x': 1}")
    cells = "[experiment.cells]\nrun = 'any:measure'\ngrid.k = [0, 1]\nparams.p = 1"
    claim = "[claim.c]\nexperiment = 'cells'\nvalue = 'x'\nabove = 0"
    project.claims("[experiment.e]\nfile = 'r.csv'\ndims = ['k']", cells, claim)
    command = ["run", "t/e"] if option == "--sel" else ["explain", "t/c"]
    commands_answer(project, [*command, f"{option}={name}{text}"])


def test_half_of_a_surrogate_pair_is_a_label_as_it_is_written(project):
    labels = ["\ud83d", "\ud83e", "\N{ROCKET}", "\\ud83d!"]
    spelled = ["\\ud83d", "\\ud83d!", "\\ud83e", "\N{ROCKET}"]
    project.write("claims/r.json", json.dumps([{"k": k, "x": 1} for k in labels]))
    on_file(project, "r.json", 'dims = ["k"]')
    frame = pd.DataFrame({"k": labels, "x": 1}, dtype=object)
    for result in (claimcube.check()[0], claimcube.judge(frame, "x", dims="k", above=0)):
        assert [point.at["k"] for point in result.judgement.points] == spelled
    assert "\\udce9" in project.check("--claims", f"{SURROGATE}.toml").json["error"]


@pytest.mark.parametrize("text", ["1#2", "1\nb = 2", "1, b = 2", "[" * 2000], ids=len)
def test_a_setting_is_never_cut_short(text):
    assert literal(text) == text


def test_no_search_runs_away_on_a_long_text(project):
    """A careless regular expression would take minutes on each of these."""
    long = 200_000
    table = project.write("p.csv", f"k,x\n0,1{' ' * long}±{' ' * long}x(\n")
    with pytest.raises(UsageError, match="is no number"):
        data = pd.DataFrame({"k": [0], "x": [1]})
        claimcube.judge(data, "x", dims="k", about="published", within=1, published=table)
    assert not plain_numbers(["1" * long + "x"])
    assert not looks_like_claims(project.write("a.toml", "#\n" * long), if_unreadable=True)
    unclosed = markdown_marks.marks_in(f"<!-- claim {' ' * long}{'/' * long}")
    assert not any(isinstance(found, marks.Mark) for found in unclosed)
    names = [project.write("_".join("a" * 50) + ending, "") for ending in (".json", ".log")]
    pattern = "_".join(f"{{{dim}}}" for dim in "abcdefghijkl") + ".json"
    assert matching(project.root / pattern) == names[:1]
