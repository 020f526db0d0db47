import functools
import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from claimcube import Skip
from substrates.attention import offsets
from substrates.attention.reader import Reader
from substrates.experiments import attention
from substrates.experiments.attention import ARMS, scan
from substrates.text import read, split

CLAIMS = tomllib.loads((Path(__file__).parents[2] / "claims" / "attention.toml").read_text())
EXPERIMENT = CLAIMS["experiment"]["scan"]
TINY = {"scale": 12_000, "held_out": 1_000, "probe_positions": 500, "search_tail": 500}
TINY |= {"learned_patience": 500, "fixed_offsets": [1, 2, 3, 4]}


@pytest.fixture(scope="module")
def cell(corpus):
    def run(policy, buckets=2, seed=0, **changes):
        settings = EXPERIMENT["params"] | TINY | changes
        measured = scan(corpus=corpus, policy=policy, buckets=buckets, seed=seed, **settings)
        return {name: np.asarray(value).tolist() for name, value in measured.items()}

    run.usual = functools.cache(run)
    return run


@pytest.fixture
def unremembered(monkeypatch):
    for name in ("_probed", "_trained"):
        monkeypatch.setattr(attention, name, getattr(attention, name).__wrapped__)


def test_every_policy_of_the_claims_runs_and_differs_from_the_rest(cell):
    grids = [experiment.get("grid", {}) for experiment in CLAIMS["experiment"].values()]
    named = {policy for grid in grids for policy in grid.get("policy", [])}
    assert named == set(ARMS)
    results = [cell.usual(policy) for policy in ARMS]
    assert all(np.isfinite(value).all() for result in results for value in result.values())
    assert len({(result["bpc"], result["dimensionality"]) for result in results}) == len(ARMS)


def test_one_bucket_equals_context_free(cell):
    assert cell("guided", 1) == cell("random-buckets", 1) == cell.usual("context-free")


@pytest.mark.parametrize("policy", ["fixed", "random", "context-free", "learned-buckets"])
def test_policies_that_ignore_buckets(cell, policy):
    assert cell(policy, buckets=8) == cell.usual(policy)


@pytest.mark.parametrize("policy", ARMS)
def test_an_arm_draws_if_and_only_if_its_seed_matters(corpus, policy):
    choices = attention.Choices(**EXPERIMENT["params"] | TINY)
    texts = split(corpus, 3_000, 500)
    first, second = (attention._trained(texts, ARMS[policy], 2, seed, choices) for seed in (0, 1))
    assert np.array_equal(first[1], second[1]) != ARMS[policy].draws


def test_a_cell_is_the_same_alone_as_after_others(cell, request):
    points = list(product(["fixed", "context-free"], [2, 4], [0, 1], [0, 12_000]))
    shared = [cell(*point, first_slice=start) for *point, start in points]
    request.getfixturevalue("unremembered")
    assert shared == [cell(*point, first_slice=start) for *point, start in points]


@pytest.mark.parametrize("policy", ["guided-prior", "word-prior"])
def test_a_prior_of_weight_zero_equals_no_prior(cell, policy):
    assert cell(policy, prior_weight=0)["bpc"] == pytest.approx(cell.usual("guided")["bpc"], 1e-12)


def test_the_appended_bucket_changes_the_code_and_not_the_prediction(cell):
    assert cell.usual("fixed-with-bucket")["bpc"] == cell.usual("fixed")["bpc"]
    assert cell.usual("fixed-with-bucket")["buckets_visited"] == 2


def test_only_training_text_is_searched_and_learned(cell, corpus, unremembered, monkeypatch):
    given = []
    monkeypatch.setattr(Reader, "learn", lambda _, text: given.append(text))
    monkeypatch.setattr(offsets, "best_fixed", lambda text, *_: given.append(text) or [1] * 4)
    assert cell("best-fixed")["bpc"] == pytest.approx(np.log2(27))
    assert [text.tolist() for text in given] == [read(corpus, 8_400).tolist()] * 2


def test_on_other_text_each_seed_reads_its_own_slice(cell, corpus, unremembered, monkeypatch):
    given = []
    monkeypatch.setattr(Reader, "learn", lambda _, text: given.append(text.tolist()))
    cell("fixed", seed=3, first_slice=1_000, slice_length=12_000)
    assert given == [read(corpus, 8_400, 37_000).tolist()]
    other = EXPERIMENT["params"] | CLAIMS["experiment"]["other-text"]["params"]
    assert min(other["first_slice"], other["slice_length"]) >= (
        other["scale"] * 7 // 10 + other["held_out"]
    )


def test_the_null_is_near_chance(cell):
    result = cell.usual("fixed")
    assert result["shuffled_transfer"] == pytest.approx(1 / 3, abs=0.07)
    assert result["transfer"] > result["shuffled_transfer"] + 0.05


@pytest.mark.parametrize(
    ("policy", "name", "value"),
    [
        *(("guided", name, values[0]) for name, values in EXPERIMENT["alternatives"].items()),
        ("guided", "seed", 1),
        ("guided", "menu", 5),
        ("guided", "alpha", 0.5),
        ("guided", "probe_label", "class"),
        ("guided", "probe_conditions", "current"),
        ("guided", "probe_decoder", "ridge"),
        ("guided-prior", "leak", 0.2),
        ("word-prior", "word_window", 50),
        ("learned-buckets", "learned_most", 2),
        ("learned-buckets", "learned_tolerance", 0.9),
        ("learned-buckets", "learned_patience", 2_000),
    ],
)
def test_no_setting_is_ignored(cell, policy, name, value):
    assert cell(policy, 8, **{name: value}) != cell.usual(policy, 8)


@pytest.mark.parametrize(
    ("given", "change"),
    [
        ({"by_confidence": True}, {"power": 3}),
        ({"probe_label": "class"}, {"probe_reading": "next-vowel"}),
        ({"probe_decoder": "ridge"}, {"probe_penalty": 1.0}),
    ],
)
def test_a_setting_that_needs_another_is_not_ignored(cell, given, change):
    assert cell("guided", **given, **change) != cell("guided", **given)


def test_a_short_text_skips_and_a_wrong_policy_is_named(cell):
    with pytest.raises(Skip, match="needs 701,000 characters"):
        cell("guided", scale=1_000_000)
    with pytest.raises(ValueError, match="policy is 'guide', and must be one of: fixed"):
        cell("guide")


def test_fixed_offsets_on_text8(text8):
    settings = EXPERIMENT["params"] | {"span": 4, "fall_back": False}
    result = scan(corpus=text8, policy="fixed", buckets=2, seed=0, **settings)
    assert result["bpc"] == pytest.approx(3.098, abs=0.001)
