"""A mistake in a claim file gets one clear message before any cell runs."""

import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from projects import CLAIM, EXPERIMENT, LEAD, examples

import claimcube
from claimcube.claimfiles import schema
from claimcube.results.kinds import KINDS

LOUD = """
from pathlib import Path
def measure(**keywords):
    Path("ran").touch()
"""


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        (f"value = {LEAD}\nbelwo = 1", "did you mean 'below'"),
        (f"value = {LEAD}", "has no bound"),
        (f"value = {LEAD}\nabout = 1", "`about` and `within`"),
        (f"value = {LEAD}\nabove = 2\nbelow = 1", "nothing can be > 2, < 1"),
        (f"value = {LEAD}\nabove = 1\nat_most = 1", "nothing can be"),
        (f"value = {LEAD}\nabove = nan", "not a finite number"),
        (f"value = {LEAD}\nbelow = inf", "not a finite number"),
        (f"value = {LEAD}\nabout = 1\nwithin = -1", "give a number from 0"),
        (f"value = {LEAD}\nabout = 1\nwithin = '25'", "give a number from 0"),
        (f"value = {LEAD}\nabove = '0'", "above: expected a number, got text"),
        (f"value = {LEAD}\nabove = 0\nkind = 'figur'", "did you mean 'figure'"),
        (f"value = {LEAD}\nabove = 0\nexperiment = 'trail'", "did you mean 'trial'"),
        (f"value = {LEAD}\nabout = 'published'\nwithin = 1", "has `published`"),
        (f"value = {LEAD}\nabove = 0\nevery = true\nreplicate = false", "`every` needs"),
        ("value = 'score.sel(arm=\"nwe\")'\nabove = 0", "no label 'nwe'; did you mean 'new'"),
        ("value = 'score.sel(arm=new)'\nabove = 0", "in quotes"),
        ("value = 'score.sel(arm=[])'\nabove = 0", "is empty"),
        ("value = 'score.sel(seed=slice(7, 9))'\nabove = 0", "is empty"),
        ("value = 'score.sel(seed=[1, 1])'\nabove = 0", "twice"),
        ("value = 'score.mean(\"seed\")'\nabove = 0", "`every = true`"),
        ("value = 'score.sel(seed=3)'\nabove = 0", "`every = true`"),
        ("value = 'score.diff(\"arm\")'\nabove = 0", "numeric labels"),
        (
            "value = 'score.sel(seed=[0, 1]) - score.sel(seed=[1, 2])'\nabove = 0",
            "different labels",
        ),
        ("value = '9 % 9 + score'\nabove = 0", "is not allowed"),
        ("above = 0", "needs a `value`"),
        ("skip = ''", "needs a reason"),
    ],
)
def test_a_bad_claim(project, lines, told):
    project.write("trial.py", LOUD)
    project.claims(EXPERIMENT, CLAIM, "[claim.bad]", lines)
    ran = project("check")
    assert ran.code == 2
    assert "claims/t.toml: claim.bad" in ran.text and told in ran.text
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("[0, 1, 2, 3, 4]", "[0, 1, 1.0]", "grid.seed: 1 is listed twice"),
        ("[0, 1, 2, 3, 4]", "[]", "has no labels"),
        ("[0, 1, 2, 3, 4]", "5", "must be a list"),
        ("[0, 1, 2, 3, 4]", "[0, 'a']", "all numbers"),
        ("trial:measure", "trial.measure", '"module:function"'),
        ("trial:measure", "trail:measure", "no module 'trail'"),
        ("replicate =", "extends = 'trial'\nreplicate =", "extends itself"),
        ("replicate =", "extends = 'u/trial'\nreplicate =", "no u.toml"),
        ("replicate =", "inputs = ['data']\nreplicate =", "no [input.data]"),
        ("replicate =", "params.seed = 1\nreplicate =", "more than once"),
        ("replicate =", "alternatives.gain = [2]\nreplicate =", "not in params"),
        (
            "replicate =",
            "published = [{arm = 'nwe', score = 1}]\nreplicate =",
            "did you mean 'new'",
        ),
    ],
)
def test_a_bad_experiment(project, old, new, told):
    project.edit("claims/t.toml", old, new)
    ran = project("check")
    assert ran.code == 2
    assert "claims/t.toml: experiment.trial" in ran.text and told in ran.text


def test_a_grid_past_the_limit_is_refused_without_being_built(project):
    wide = "\n".join(f"grid.d{i} = {list(range(100))}" for i in range(10))
    project.claims(EXPERIMENT, wide, CLAIM)
    assert "at most 1,000,000" in project("check").text


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('score.sel(arm="new")', 'scroe.sel(arm="new")', "did you mean 'score'"),
        ('sel(arm="new")', 'sel(arn="new")', "did you mean 'arm'"),
        ('replicate = "seed"', 'replicate = "sead"', "did you mean 'seed'"),
        ("trial:measure", "trial:mesure", "did you mean 'measure'"),
    ],
)
def test_a_name_that_only_the_cells_can_refute_is_an_error(project, old, new, told):
    project.edit("claims/t.toml", old, new)
    ran = project.check()
    assert (ran.code, ran.claim["verdict"]) == (2, "error")
    assert told in ran.claim["reason"]


def test_a_byte_order_mark_and_crlf_change_nothing(project):
    clean = project.check().claim
    path = project.root / "claims/t.toml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert project.check().claim == clean
    path.write_bytes(CLAIM.encode("utf-16"))
    assert "save it as UTF-8" in project("check").text


def test_1e7_on_the_grid_is_the_integer(project):
    project.write(
        "trial.py", "def measure(n, rate): return {'x': len(range(n)) * (type(rate) is float)}"
    )
    project.claims(
        '[experiment.e]\nrun = "trial:measure"\ngrid.n = [1e7, 2e5]\nparams.rate = 1e3',
        "[claim.c]\nvalue = 'x.sel(n=10_000_000)'\nabove = 0",
    )
    assert project.check().claim["estimate"] == 1e7


def test_extends_shares_cells_and_leaves_the_old_claim_alone(project):
    project.claims(EXPERIMENT, "params.gain = 1.0", CLAIM)
    project.write(
        "claims/a.toml",
        f'[experiment.sweep]\nextends = "t/trial"\ngrid.gain = [1.0, -1.0]\n{CLAIM}',
    )
    ran = project.check()
    assert {c["id"]: c["verdict"] for c in ran.json["claims"]} == {
        "a/better": "fails",
        "t/better": "holds",
    }
    assert ran.cells_run == 20
    (project.root / "claims/a.toml").rename(project.root / "claims/z.toml")
    assert [c["verdict"] for c in project.check().json["claims"]] == ["holds", "fails"]


def test_published_rows_do_not_follow_an_extension_to_other_settings(project):
    project.claims(
        EXPERIMENT,
        "published = [{arm = 'old', score = 0}, {arm = 'new', score = 2}]",
        "[experiment.fewer]\nextends = 'trial'\ngrid.seed = [0, 1]",
        "[experiment.other]\nextends = 'trial'\nparams.gain = 3.0",
        *(
            f"[claim.{e}]\nexperiment = '{e}'\nvalue = {LEAD}\nabove = 0"
            for e in ("fewer", "other")
        ),
    )
    assert [claim["published"] for claim in project.check().json["claims"]] == [2, None]


_scalars = st.sampled_from(
    [True, False, 0, 1, -1.5, 10**30, "", "seed", "arm", "trial", "published", "5%", "x.csv", "\0",
     "score", 'score.sel(arm="new")', "trial:measure", "t/trial", "figure", "../", "a/b/c",
     1e308, math.inf, math.nan, "x" * 300, "{seed}", "*", "(", "printed", "holm", "bootstrap"]
)  # fmt: skip
_values = st.recursive(
    _scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["arm", "seed", "score", "gain", ""]), inner, max_size=3)
    ),
    max_leaves=5,
)
# From the schema, so that a new key is tried without being listed here.
_EXPERIMENT = schema.ExperimentTable, *KINDS
_TABLES = {
    "experiment.trial": _EXPERIMENT,
    "claim.better": [schema.ClaimTable],
    "input.data": [schema.InputTable],
    "plot.p": [schema.PlotTable],
    "source": [schema.SourceTable],
    "preset.quick": [schema.PresetTable],
    "preset.quick.experiment.trial": _EXPERIMENT,
    "preset.quick.claim.better": [schema.ClaimTable],
}
_edits = st.sampled_from(
    [(name, key) for name, own in _TABLES.items() for table in own for key in schema.keys_of(table)]
)
_ORIGINS = [
    {"run": "trial:measure", "grid": {"arm": ["old", "new"], "seed": [0, 1]}},
    {"file": "x.csv", "dims": ["arm", "seed"], "replicate": "seed"},
    {"command": ["echo", "{seed}"], "read": {"score": ".+"}, "grid": {"seed": [0, 1]}},
]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


@settings(max_examples=examples(100), suppress_health_check=list(HealthCheck))
@given(st.sampled_from(_ORIGINS), st.dictionaries(_edits, _values, min_size=1, max_size=2))
def test_any_claim_file_gives_a_verdict_or_a_clear_error(project, origin, edits):
    project.write("claims/x.csv", "arm,seed,score\nold,0,1\nold,1,2\nnew,0,3\nnew,1,5\n")
    tables = {"experiment.trial": dict(origin), "claim.better": {"value": "score", "above": 0}}
    for (table, key), value in edits.items():
        tables.setdefault(table, {})[key] = value
    project.claims(
        *(
            f"[{t}]\n" + "\n".join(f"{k} = {_toml(v)}" for k, v in keys.items())
            for t, keys in tables.items()
        )
    )
    try:
        preset = "quick" if any(table.startswith("preset") for table in tables) else None
        assert claimcube.check(jobs=1, preset=preset)[0].verdict and claimcube.list_claims()
    except claimcube.UsageError as mistake:
        assert "t.toml" in str(mistake)


def test_a_grid_may_be_a_count(project):
    project.edit("claims/t.toml", "[0, 1, 2, 3, 4]", "{ count = 3 }")
    assert claimcube.check()[0].judgement.replicates == [0, 1, 2]
    project.edit("claims/t.toml", "count = 3", "count = 1e12")
    assert "count must be a whole number from 1" in project("list").text
