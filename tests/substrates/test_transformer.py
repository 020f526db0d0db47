"""The forward pass, its losses and their gradient, against their definitions."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from substrates.transformer.design import Concepts, Plan, Switches, describe
from substrates.transformer.on_numba.flat import mapped
from substrates.transformer.on_numba.learner import NumbaLearner
from substrates.transformer.weights import initial

LENGTH = 12
PLAIN = Switches(True, False, False, True, False, True, False, False, 1.0, 0.0)
TEXT = np.random.default_rng(1).integers(0, 27, (2, LENGTH))
SIZES = {"width": 16, "layers": 2, "heads": 2}

any_switches = st.builds(Switches, *[st.booleans()] * 8, *[st.sampled_from([0.0, 0.25, 0.5])] * 2)
any_shape = st.fixed_dictionaries(
    {
        "width": st.sampled_from([12, 16, 24]),
        "heads": st.sampled_from([1, 2, 4]),
        "layers": st.integers(2, 3),
        "free_codes": st.booleans(),
        "character_attention": st.booleans(),
    }
)


def weights_with(gate, concepts=True, **shape):
    rng = np.random.default_rng(0)
    weights = initial(rng, spread=1.0, concepts=concepts, **SIZES | shape)
    if concepts:
        own = weights["concept"]
        own["gate"] = np.float32(gate)
        learned = "codes" if "codes" in own else "transform"
        own[learned] += rng.normal(size=own[learned].shape).astype(np.float32)
    return weights


def predicted_by(weights, text, switches):
    return NumbaLearner(weights, switches, 1.0).distributions(weights, text)


def measured_by(weights, text, switches):
    return NumbaLearner(weights, switches, 1.0).measure(weights, np.pad(text, ((0, 0), (0, 1))))


def gradient_of(weights, batch, switches):
    learner = NumbaLearner(weights, switches, 1.0)
    learner.take_steps(weights, Plan(batch[None], *np.float32([[0], [-np.inf], [np.inf]])))
    return mapped(lambda _, x: np.float64(x.view(x.buffer.gradient)), learner.flat.tensors)


def total(function, *trees):
    found = []
    mapped(lambda _, *leaves: found.append(function(*leaves)), *trees)
    return sum(found)


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def norm(x):
    return x / np.sqrt((x * x).mean())


def read(weights, reader, memory, ages):
    """One reader's attention, a head and a slot at a time."""
    heads = []
    for head in range(weights["query"].shape[1]):
        query, key, value = (weights[name][:, head] for name in ("query", "key", "value"))
        scores = np.array([(reader @ query) @ (slot @ key) for slot in memory])
        scores = scores / np.sqrt(query.shape[1]) - np.array(ages) / 4**head
        heads.append(softmax(scores) @ np.array(memory) @ value)
    return np.concatenate(heads) @ weights["out"]


def through(blocks, xs):
    for weights in blocks:
        normed, before, xs = [norm(x) for x in xs], xs, []
        for t, x in enumerate(before):
            if "attention" in weights:
                x = x + read(weights["attention"], normed[t], normed[: t + 1], range(t, -1, -1))
            xs.append(x + np.maximum(norm(x) @ weights["up"], 0) @ weights["down"])
    return xs


class Defined(NamedTuple):
    probabilities: np.ndarray
    ncp: float
    vq: float
    frozen: tuple

    def surprise(self, following):
        return -np.log(self.probabilities[np.arange(len(following)), following]).mean()


def by_definition(weights, text, switches, frozen=None):
    """One sequence's predictions and losses, a position at a time, in double precision.

    `frozen` holds the states and codes that stand in wherever a gradient is stopped.
    """
    weights = mapped(lambda _, leaf: np.float64(leaf), weights)
    own, width = weights["concept"], weights["embed"].shape[1]
    xs = through(weights["lower"], weights["embed"][text])
    pooled = [np.mean(xs[start : start + 4], axis=0) for start in range(0, len(xs), 4)]
    context = through([own["block"]], pooled)
    books = own.get("codes", 0) + own["basis"] @ own["transform"]
    states, quantised, predicted = np.zeros((3, len(pooled), 4, width // 4))
    for chunk, segment in np.ndindex(len(pooled), 4):
        state = (context if switches.quantise_block else pooled)[chunk].reshape(4, -1)[segment]
        if switches.segment_norm:
            state = (state - state.mean()) / state.std()
        book = books[segment]
        by_angle = -book @ state / np.linalg.norm(book, axis=1)
        far = by_angle if switches.cosine else np.linalg.norm(book - state, axis=1)
        states[chunk, segment], quantised[chunk, segment] = state, book[far.argmin()]
        predicted[chunk, segment] = softmax(norm(context[chunk]) @ own["head"][:, segment]) @ book
    frozen_states, frozen_codes = frozen or (states, quantised)
    passed = frozen_codes + states - frozen_states
    remembered = passed if switches.straight_through else quantised
    for t in range(len(xs)):
        whole = [j for j in range(len(pooled)) if 4 * j + 3 <= t]
        memory = [norm(remembered[j].ravel()) for j in whole] + [np.zeros(width)]
        ages = [whole[-1] - j for j in whole] + [0]
        xs[t] = xs[t] + own["gate"] * read(own["attention"], norm(xs[t]), memory, ages)
        if whole:
            xs[t] += switches.inject_predicted * predicted[whole[-1]].ravel()
            xs[t] += switches.inject_quantised * passed[whole[-1]].ravel()
    rows = [softmax(norm(x) @ weights["unembed"]) for x in through(weights["upper"], xs)]
    target = passed if switches.teach_target else frozen_codes
    ncp = (predicted[:-1] - target[1:]) ** 2
    vq = (quantised - frozen_states) ** 2 + switches.commitment * (frozen_codes - states) ** 2
    return Defined(np.array(rows), ncp.mean(), vq.mean(), (states, quantised))


@given(any_switches, any_shape, st.sampled_from([8, 12, 20]))
def test_predictions_and_losses_follow_the_definition(switches, shape, length):
    weights = weights_with(gate=0.7, **shape)
    text = np.random.default_rng(length).integers(0, 27, (2, length))
    due = [by_definition(weights, row, switches) for row in text]
    predicted = predicted_by(weights, text, switches)
    np.testing.assert_allclose(predicted, [each.probabilities for each in due], rtol=1e-4)
    measured = measured_by(weights, text, switches)
    surprises = [each.surprise([*row[1:], 0]) for each, row in zip(due, text, strict=True)]
    assert measured["val_ce"] == pytest.approx(np.mean(surprises), rel=1e-5)
    assert measured["ncp"] == pytest.approx(np.mean([each.ncp for each in due]), rel=1e-4)
    assert measured["vq_loss"] == pytest.approx(np.mean([each.vq for each in due]), rel=1e-4)


@given(any_switches, any_shape, st.integers(0, 1000))
def test_the_gradient_matches_finite_differences_of_the_definition(switches, shape, seed):
    weights, rng = weights_with(gate=0.7, **shape), np.random.default_rng(seed)
    batch = np.append(TEXT[0], 3)
    frozen = by_definition(weights, TEXT[0], switches).frozen
    direction = mapped(lambda _, leaf: rng.normal(size=leaf.shape), weights)
    slope = total(np.vdot, gradient_of(weights, batch[None], switches), direction)
    direction["concept"]["basis"] *= 0
    direction["concept"]["transform"] *= switches.transform

    def loss_at(distance):
        moved = mapped(lambda _, leaf, way: leaf + distance * way, weights, direction)
        due = by_definition(moved, TEXT[0], switches, frozen)
        return due.surprise(batch[1:]) + switches.ncp_weight * due.ncp + due.vq

    assert slope == pytest.approx((loss_at(1e-7) - loss_at(-1e-7)) / 2e-7, rel=1e-3, abs=1e-3)


@settings(max_examples=10)
@given(st.none() | any_switches, st.integers(2, 40), st.data())
def test_a_batch_of_any_size_gives_the_mean_of_its_parts(switches, size, data):
    weights = weights_with(gate=0.7, concepts=switches is not None)
    batch = np.random.default_rng(size).integers(0, 27, (size, LENGTH + 1))
    cut = data.draw(st.integers(1, size - 1))
    parts = batch, batch[:cut], batch[cut:]

    def agree(whole, first, second):
        mean = (cut * first + (size - cut) * second) / size
        np.testing.assert_allclose(whole, mean, rtol=1e-4, atol=1e-5)

    mapped(lambda _, *leaves: agree(*leaves), *(gradient_of(weights, p, switches) for p in parts))
    agree(*(measured_by(weights, part[:, :-1], switches)["val_ce"] for part in parts))


@given(st.none() | any_switches)
def test_no_prediction_depends_on_a_later_character(switches):
    weights = weights_with(gate=1.0, concepts=switches is not None)
    changed = np.where(np.arange(LENGTH) >= np.arange(LENGTH + 1)[:, None], TEXT[0] + 5, TEXT[0])
    *afters, before = predicted_by(weights, changed % 27, switches)
    for t, after in enumerate(afters):
        np.testing.assert_array_equal(after[:t], before[:t])
        assert not np.allclose(after[t], before[t])


@given(any_switches)
def test_a_closed_gate_is_the_dense_model(switches):
    gated = switches._replace(inject_predicted=False, inject_quantised=False)
    dense = predicted_by(weights_with(gate=0, concepts=False), TEXT, None)
    np.testing.assert_array_equal(predicted_by(weights_with(gate=0), TEXT, gated), dense)
    assert not np.allclose(predicted_by(weights_with(gate=1), TEXT, gated), dense, rtol=1e-3)


@pytest.mark.parametrize(("gate", "moved"), [(0, [1]), (1, [1, *range(3, LENGTH)])])
def test_without_character_attention_only_concepts_carry_the_past(gate, moved):
    weights, changed = weights_with(gate, free_codes=False, character_attention=False), TEXT.copy()
    changed[:, 1] = (TEXT[:, 1] + 5) % 27
    before, after = (predicted_by(weights, each, PLAIN) for each in (TEXT, changed))
    assert list(np.flatnonzero((before != after).any(axis=(0, 2)))) == moved


def test_a_mapped_codebook_starts_as_short_codes_from_rows_of_length_one():
    sizes = {"width": 64, "layers": 2, "heads": 2, "spread": 1.0, "concepts": True}
    own = initial(np.random.default_rng(0), **sizes, free_codes=False)["concept"]
    assert "codes" not in own
    assert (own["basis"] ** 2).sum(axis=-1).mean() == pytest.approx(1, rel=0.1)
    assert own["transform"].std() == pytest.approx(0.02, rel=0.1)


def test_constant_concepts_cost_no_next_concept_loss():
    weights = weights_with(gate=1)
    varied = measured_by(weights, TEXT, PLAIN)
    # Equal embeddings make every state the same, and the head is then told its codes.
    weights["embed"][:] = weights["embed"][0]
    own = weights["concept"]
    states, quantised = (x[0] for x in by_definition(weights, TEXT[0], PLAIN).frozen)
    books = own["codes"] + own["basis"] @ own["transform"]
    chosen = np.isclose(books, quantised[:, None], atol=1e-5).all(axis=-1)
    own["head"] = np.float32(10 * norm(states.ravel())[:, None, None] * chosen)
    constant = measured_by(weights, TEXT, PLAIN)
    assert varied["ncp"] > 0.1
    assert constant["ncp"] < 1e-20
    assert constant["utilisation"] == 1 / 64
    assert all(np.isfinite(value) for value in constant.values())


def test_the_health_of_known_concepts():
    codebook = np.broadcast_to(np.arange(64.0)[:, None], (4, 64, 4))
    picks = np.broadcast_to(np.array([[1, 1, 3], [5, 1, 3]]), (4, 2, 3))
    quantised = codebook[0][picks]
    concepts = Concepts(2 * quantised, codebook, np.eye(64)[picks], quantised, 0 * quantised)
    assert describe(concepts, commitment=0.5) == pytest.approx(
        {
            "utilisation": 3 / 64,
            "perplexity": 2 ** (1 / 2) * 3 ** (1 / 3) * 6 ** (1 / 6),
            "ncp": 5,
            "ncp_over_variance": 5 / 1,
            "state_variance": np.var(2 * picks),
            "vq_loss": 1.5 * np.mean(picks**2),
            "norm_ratio": 2 * picks.mean() / 31.5,
        }
    )
