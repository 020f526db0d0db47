"""Training, measuring and the experiments."""

import dataclasses
import functools
import tomllib
from pathlib import Path

import numpy as np
import pytest

from claimcube import Skip
from substrates import text
from substrates.experiments import concept, transformer_scaling
from substrates.transformer import design, measuring, training
from substrates.transformer.on_numba.flat import mapped
from substrates.transformer.on_numba.learner import NumbaLearner
from substrates.transformer.training import Arm, Recipe
from substrates.transformer.weights import restart

CLAIMS = tomllib.loads((Path(__file__).parents[2] / "claims/concept.toml").read_text())
PARAMS = CLAIMS["experiment"]["waves"]["params"] | {"scale": 300_000, "steps": 100}
SIZES = {name: PARAMS[name] for name in Recipe.__annotations__ if name in PARAMS}
RECIPE = Recipe(**SIZES)
PLAIN = design.Switches(True, False, False, True, False, True, False, False, 1.0, 0.0)
Training = functools.partial(training.Training, NumbaLearner)
Mapped = functools.partial(Arm, PLAIN, free_codes=False)


@pytest.fixture(scope="module")
def split(corpus):
    return text.split(corpus, 300_000, 20_000)


def run(corpus, arm, **changes):
    return concept.waves(corpus=corpus, arm=arm, **PARAMS | {"seed": 0} | changes)


def codes_of(weights):
    own = weights["concept"]
    return own.get("codes", 0) + own["basis"] @ own["transform"]


def bigram_bits(split):
    counts = np.full((27, 27), 0.05)
    np.add.at(counts, (split.train[:-1], split.train[1:]), 1)
    table = counts / counts.sum(axis=1, keepdims=True)
    return text.bits_per_character(lambda held: table[np.roll(held, 1)], split.held_out)


def test_dense_is_well_under_a_bigram(corpus, split):
    scored = transformer_scaling.scaling(
        corpus=corpus, scale=300_000, seed=0, held_out=20_000, passes=2, backend="numba", **SIZES
    )
    assert scored["steps"] == 830  # twice 210,000 characters at 512 a step, in whole calls
    assert 1 < scored["bpc"] < bigram_bits(split) - 0.3


def test_dense_is_well_under_a_bigram_on_text8(text8):
    nats = run(text8, "dense", scale=1_000_000, steps=1000)["val_ce"][-2:].mean()
    assert 2 < nats / np.log(2) < bigram_bits(text.split(text8, 1_000_000, 20_000)) - 0.4


def test_a_pass_predicts_each_character_once():
    source = training.batches(np.arange(2049), RECIPE, np.random.default_rng(0))
    first, second = (np.concatenate([next(source) for _ in range(4)]) for _ in range(2))
    assert (np.diff(first) == 1).all()
    assert sorted(first[:, 1:].ravel()) == sorted(second[:, 1:].ravel()) == list(range(1, 2049))
    assert (first != second).any()


def test_the_rate_warms_up_and_falls_and_the_floor_lifts(split):
    plan = Training(split.train, RECIPE, Mapped(gate_floor=0.05), 1000, 0).plan(
        np.array([1, 100, 101, 550, 1000])
    )
    np.testing.assert_allclose(plan.rate / RECIPE.rate, [0.01, 1, 0.999, 0.55, 0.1], rtol=1e-5)
    np.testing.assert_allclose(plan.gate_low, [0.05, 0.05, -np.inf, -np.inf, -np.inf])


def test_the_gate_keeps_above_its_floor(split):
    floored = Training(split.train, RECIPE, Mapped(gate_floor=3.0), 1000, 0)
    for _ in range(10):
        floored.advance()
    assert floored.weights["concept"]["gate"] >= 3
    floored.advance()
    assert floored.weights["concept"]["gate"] < 3


@pytest.mark.parametrize("chunks", [2, 8])
@pytest.mark.parametrize("free_codes", [True, False])
def test_a_restart_gives_dead_codes_a_state_and_moves_nothing_else(split, chunks, free_codes):
    weights = Training(split.train, RECIPE, Arm(PLAIN, free_codes), 100, 0).weights
    rng = np.random.default_rng(0)
    dead, states = rng.random((4, 64)) < 0.5, rng.normal(size=(4, 16, chunks, 4)).astype("f")
    restarted = restart(weights, dead, states, rng)
    np.testing.assert_array_equal(codes_of(restarted)[~dead], codes_of(weights)[~dead])
    given = codes_of(restarted) if free_codes else restarted["concept"]["basis"]
    for segment, code in zip(*dead.nonzero(), strict=True):
        assert np.abs(states[segment] - given[segment, code]).max(axis=-1).min() < 1e-5
    moved = []
    mapped(lambda name, new, old: new is old or moved.append(name), restarted, weights)
    assert moved == ["codes" if free_codes else "basis"]


def test_training_moves_the_map_and_never_the_frozen_rows(split):
    learner = Training(split.train, RECIPE, Mapped(), 100, 0)
    before = learner.weights["concept"]
    learner.advance()
    np.testing.assert_array_equal(learner.weights["concept"]["basis"], before["basis"])
    assert (learner.weights["concept"]["transform"] != before["transform"]).all()


def test_restarts_keep_their_cadence_and_wait_until_a_code_is_dead(split):
    # With a rate of zero nothing but a restart moves a code.
    still = dataclasses.replace(RECIPE, rate=0.0, spread=1.0)
    learner = Training(split.train, still, Mapped(restart_every=20, dead_after=30), 100, 0)
    learner.weights["concept"]["transform"][:] = np.eye(4)
    learner.weights["concept"]["basis"][:, :5] = 1000  # too far from any state to be chosen
    start = codes_of(learner.weights)
    for _ in range(4):
        learner.advance()
    np.testing.assert_array_equal(codes_of(learner.weights), start)
    idle = learner.last_used <= 10
    assert idle[:, :5].all()
    assert (learner.last_used == 40).any(axis=1).all()
    assert idle.mean() < 0.5
    learner.advance()
    np.testing.assert_array_equal((codes_of(learner.weights) != start).any(axis=-1), idle)


@pytest.mark.parametrize("quantise", ["block", "pooled"])
@pytest.mark.parametrize("arm", [arm for arm in concept.ARMS if arm != "dense"])
def test_the_cross_entropy_reaches_the_states_only_by_design(corpus, arm, quantise):
    curves = run(corpus, arm, quantise=quantise, steps=50)
    assert all(np.isfinite(curve).all() for curve in curves.values())
    assert (curves["ce_gradient"].item() > 0) == arm.startswith(("wave5", "ungated"))


def test_every_arm_trains_differently_and_a_seed_repeats(corpus):
    curves = {arm: run(corpus, arm)["val_ce"] for arm in concept.ARMS}
    assert len({tuple(curve.values) for curve in curves.values()}) == len(concept.ARMS)
    assert list(curves["wave5"].step) == [50, 100]
    assert run(corpus, "wave5")["val_ce"].equals(curves["wave5"])
    assert not run(corpus, "dense", seed=1)["val_ce"].equals(curves["dense"])


@pytest.mark.parametrize(
    ("arm", "changes"),
    [
        ("ungated", {"inject": "quantised"}),
        ("dense", {"rate": 0.01, "final_rate": 1.0, "clip": 0.1, "spread": 0.5}),
        ("wave1", {"quantise": "pooled", "target": "taught", "first_slice": 1000}),
        ("wave1", {"ncp_weight": 0.5, "commitment": 0.25}),
        ("wave4", {"gate_floor": 0.3, "open_gate": 0.3, "restart_every": 30, "dead_after": 40}),
    ],
)
def test_no_setting_is_ignored(corpus, arm, changes):
    short = {"steps": 50, "restart_every": 20, "dead_after": 10}
    usual = run(corpus, arm, **short)["val_ce"]
    for name, value in changes.items():
        assert not run(corpus, arm, **short | {name: value})["val_ce"].equals(usual), name


@pytest.fixture
def set_up(corpus, monkeypatch):
    """What a cell would train and read, without training it."""
    given = []
    monkeypatch.setattr(concept, "curves", lambda *arguments: given.append(arguments) or {})

    def cell(arm, **changes):
        run(corpus, arm, **changes)
        return given[-1][:2]

    return cell


@pytest.mark.parametrize(
    ("codebook", "free", "map_learns"),
    [("mapped", False, True), ("transformed", True, True), ("plain", True, False)],
)
def test_each_codebook_learns_what_its_name_says(set_up, codebook, free, map_learns):
    learner, _ = set_up("wave1", codebook=codebook)
    assert ("codes" in learner.weights["concept"]) == free
    assert learner.arm.switches.transform == map_learns


def test_the_needed_task_leaves_attention_to_the_concepts_alone(set_up):
    learner, _ = set_up("cond0", **CLAIMS["experiment"]["needed"]["params"])
    assert not any(
        "attention" in each for each in learner.weights["lower"] + learner.weights["upper"]
    )
    assert "attention" in learner.weights["concept"]["block"]
    assert learner.recipe.ciphers == 4


def test_on_other_text_each_seed_reads_its_own_slice(corpus, set_up):
    slices = {"scale": 10_000, "held_out": 2000, "first_slice": 50_000, "slice_length": 9000}
    _, held_out = set_up("wave1", seed=3, **slices)
    np.testing.assert_array_equal(held_out, text.read(corpus, 2000, 50_000 + 27_000 + 7000))


def test_each_sequence_is_written_whole_in_one_of_the_fixed_ciphers(split):
    keys = training.cipher_keys(4)
    assert (np.sort(keys) == np.arange(27)).all()
    plain, written = (
        next(training.batches(split.train, recipe, np.random.default_rng(1)))
        for recipe in (dataclasses.replace(RECIPE, batch=64, ciphers=count) for count in (1, 4))
    )
    fits = (keys[:, plain] == written).all(axis=-1)  # (ciphers, sequences)
    assert (fits.sum(axis=0) == 1).all()
    assert fits.any(axis=1).all()


def test_a_held_gate_stays_put(corpus):
    assert run(corpus, "wave4", steps=50, open_gate=0.5, hold_gate=True)["gate"].item() == 0.5
    assert run(corpus, "ungated", steps=50)["gate"].item() == 0


def test_a_window_gives_the_mean_reading_and_the_peak_gradient(split, monkeypatch):
    learner = Training(split.train, RECIPE, None, 100, 0)
    twin = Training(split.train, RECIPE, None, 100, 0)
    norms = np.concatenate([twin.advance() for _ in range(10)])
    monkeypatch.setattr(learner.learner, "measure", lambda *_: {"step": learner.step})
    curves = measuring.curves(learner, split.held_out, np.random.default_rng(0))
    assert list(curves["step"]) == [30, 80]
    assert list(curves["grad_norm"]) == [norms[:50].max(), norms[50:].max()]


def test_the_loss_is_read_on_held_out_text_alone(split, tmp_path):
    path = tmp_path / "unlike.txt"
    path.write_bytes(b"ab" * 3500 + b"z" * 2000)
    assert run(path, "dense", scale=10_000, held_out=2000)["val_ce"][-1] > np.log(27)


@pytest.mark.parametrize("length", [1, 33, 256, 300])
def test_the_predictor_reads_the_characters_just_before(split, length):
    learner = Training(split.train, RECIPE, None, 100, 0)
    held = split.held_out[:length]
    rows = measuring.predictor(learner)(held)
    assert rows.shape == (length, 27)
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-5)
    for t in [t for t in (1, 16, 17, 32, 33, 48, 49, 255, 299) if t < length]:
        seen = held[max(0, (t - 1) // 16 - 1) * 16 : t]
        alone = np.zeros((RECIPE.batch, RECIPE.context), np.uint8)
        alone[0, : len(seen)] = seen
        due = learner.learner.distributions(learner.weights, alone)[0, len(seen) - 1]
        np.testing.assert_allclose(rows[t], due, rtol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"quantise": "blocks"}, "quantise must be one of block, pooled"),
        ({"steps": 60}, "steps must be a multiple of 50"),
        ({"restart_every": 25}, "restart_every must be a positive multiple of 10"),
        ({"restart_every": 0}, "restart_every must be a positive multiple of 10"),
        ({"dead_after": 0}, "dead_after must be at least 1"),
        ({"ciphers": 0}, "ciphers must be at least 1"),
        ({"codebook": "free"}, "codebook must be one of mapped, transformed, plain"),
        ({"context": 30}, "context must be"),
        ({"backend": "torch"}, "backend must be one of numba, jax"),
        ({"width": 18}, "width=18"),
    ],
)
def test_a_bad_setting_is_named(corpus, changes, message):
    with pytest.raises(ValueError, match=message):
        run(corpus, "wave5", **changes)


@pytest.mark.parametrize("changes", [{"scale": 10_000_000}, {"scale": 500}, {"held_out": 500}])
def test_too_little_text_skips(corpus, changes):
    with pytest.raises(Skip, match="characters"):
        run(corpus, "dense", **changes)
