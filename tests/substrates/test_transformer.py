"""The forward pass and its losses, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

jax = pytest.importorskip("jax")

from substrates.transformer import model, training  # noqa: E402
from substrates.transformer.measuring import describe  # noqa: E402
from substrates.transformer.product import product  # noqa: E402
from substrates.transformer.weights import initial  # noqa: E402

LENGTH, WIDTH = 12, 16
PLAIN = model.Switches(True, False, False, True, False, True, False, False, 1.0, 0.0)
TEXT = np.random.default_rng(1).integers(0, 27, (2, LENGTH))

any_switches = st.builds(model.Switches, *[st.booleans()] * 8, st.just(0.5), st.just(0.25))
# Each shape of weights is compiled apart, so the two that leave something out share one.
LEAN = {"free_codes": False, "character_attention": False}
any_shape = st.sampled_from([{}, LEAN])
forward = jax.jit(model.forward)
gradient_of_loss = jax.jit(jax.grad(training.loss, has_aux=True))


def weights_with(gate, concepts=True, **shape):
    rng = np.random.default_rng(0)
    weights = initial(rng, width=WIDTH, layers=2, heads=2, spread=1.0, concepts=concepts, **shape)
    if concepts:
        own = weights["concept"]
        own["gate"] = np.float32(gate)
        learned = "codes" if "codes" in own else "transform"
        own[learned] += rng.normal(size=own[learned].shape).astype(np.float32)
    return weights


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def norm(x):
    return x / np.sqrt((x * x).mean())


def read(weights, reader, memory, ages):
    """One reader's attention, a head and a slot at a time."""
    heads = []
    for head, slope in enumerate([1, 1 / 4]):
        query, key, value = (weights[name][:, head] for name in ("query", "key", "value"))
        scores = np.array([(reader @ query) @ (slot @ key) / np.sqrt(8) for slot in memory])
        heads.append(softmax(scores - slope * np.array(ages)) @ np.array(memory) @ value)
    return np.concatenate(heads) @ weights["out"]


def block(weights, xs):
    for t, x in enumerate(xs):
        if "attention" in weights:
            seen = [norm(earlier) for earlier in xs[: t + 1]]
            x = x + read(weights["attention"], norm(x), seen, range(t, -1, -1))
        yield x + np.maximum(norm(x) @ weights["up"], 0) @ weights["down"]


def by_definition(weights, text, switches, frozen=None):
    """One sequence's logits and losses, a position at a time, in double precision.

    `frozen` holds the states and codes that stand in wherever a gradient is stopped.
    """
    weights = jax.tree.map(np.float64, weights)
    own = weights["concept"]
    xs = list(block(weights["lower"][0], weights["embed"][text]))
    pooled = [np.mean(xs[start : start + 4], axis=0) for start in range(0, len(xs), 4)]
    context = list(block(own["block"], pooled))
    books = own.get("codes", 0) + own["basis"] @ own["transform"]
    states, quantised, predicted = np.zeros((3, len(pooled), 4, 4))
    for chunk, segment in np.ndindex(len(pooled), 4):
        state = (context if switches.quantise_block else pooled)[chunk].reshape(4, 4)[segment]
        if switches.segment_norm:
            state = (state - state.mean()) / state.std()
        book = books[segment]
        by_angle = -book @ state / np.linalg.norm(book, axis=1)
        far = by_angle if switches.cosine else np.linalg.norm(book - state, axis=1)
        states[chunk, segment], quantised[chunk, segment] = state, book[far.argmin()]
        predicted[chunk, segment] = softmax(norm(context[chunk]) @ own["head"][:, segment]) @ book
    frozen_states, frozen_codes = frozen or (states, quantised)
    through = frozen_codes + states - frozen_states
    remembered = through if switches.straight_through else quantised
    for t in range(len(xs)):
        whole = [j for j in range(len(pooled)) if 4 * j + 3 <= t]
        memory = [norm(remembered[j].ravel()) for j in whole] + [np.zeros(WIDTH)]
        ages = [whole[-1] - j for j in whole] + [0]
        xs[t] = xs[t] + own["gate"] * read(own["attention"], norm(xs[t]), memory, ages)
        if whole:
            xs[t] += switches.inject_predicted * predicted[whole[-1]].ravel()
            xs[t] += switches.inject_quantised * through[whole[-1]].ravel()
    logits = [norm(x) @ weights["unembed"] for x in block(weights["upper"][0], xs)]
    target = through if switches.teach_target else frozen_codes
    vq = (quantised - frozen_states) ** 2 + switches.commitment * (frozen_codes - states) ** 2
    return logits, ((predicted[:-1] - target[1:]) ** 2).mean(), vq.mean(), (states, quantised)


@given(any_switches, any_shape)
def test_logits_and_losses_follow_the_definition(switches, shape):
    weights = weights_with(gate=0.7, **shape)
    logits, concepts = forward(weights, TEXT, switches)
    due, ncp, vq, _ = zip(*(by_definition(weights, row, switches) for row in TEXT), strict=True)
    measured = jax.jit(describe)(concepts, switches)
    np.testing.assert_allclose(logits, due, atol=1e-4)
    assert measured["ncp"] == pytest.approx(np.mean(ncp), rel=1e-4)
    assert measured["vq_loss"] == pytest.approx(np.mean(vq), rel=1e-4)


@given(any_switches, any_shape, st.integers(0, 1000))
def test_the_gradient_matches_finite_differences_of_the_definition(switches, shape, seed):
    weights, rng = weights_with(gate=0.7, **shape), np.random.default_rng(seed)
    batch = np.append(TEXT[0], 3)
    frozen = by_definition(weights, TEXT[0], switches)[3]
    direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), weights)
    gradient = jax.tree.map(np.float64, gradient_of_loss(weights, batch[None], switches)[0])
    slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient, direction)))
    direction["concept"]["basis"] *= 0
    direction["concept"]["transform"] *= switches.transform

    def loss_at(distance):
        moved = jax.tree.map(lambda leaf, way: leaf + distance * way, weights, direction)
        logits, ncp, vq, _ = by_definition(moved, TEXT[0], switches, frozen)
        surprise = [-np.log(softmax(row)[due]) for row, due in zip(logits, batch[1:], strict=True)]
        return np.mean(surprise) + switches.ncp_weight * ncp + vq

    assert slope == pytest.approx((loss_at(1e-7) - loss_at(-1e-7)) / 2e-7, rel=1e-3, abs=1e-3)


@given(st.none() | any_switches)
def test_no_logit_depends_on_a_later_character(switches):
    weights = weights_with(gate=1.0, concepts=switches is not None)
    before = np.array(forward(weights, TEXT, switches)[0])
    for t in range(LENGTH):
        changed = np.where(np.arange(LENGTH) >= t, (TEXT + 5) % 27, TEXT)
        after = np.array(forward(weights, changed, switches)[0])
        np.testing.assert_array_equal(after[:, :t], before[:, :t])
        assert not np.allclose(after[:, t], before[:, t])


@given(any_switches)
def test_a_closed_gate_is_the_dense_model(switches):
    gated = switches._replace(inject_predicted=False, inject_quantised=False)
    dense = forward(weights_with(gate=0, concepts=False), TEXT, None)[0]
    np.testing.assert_allclose(forward(weights_with(gate=0), TEXT, gated)[0], dense, atol=1e-6)
    assert not np.allclose(forward(weights_with(gate=1), TEXT, gated)[0], dense, atol=1e-3)


@pytest.mark.parametrize(("gate", "moved"), [(0, [1]), (1, [1, *range(3, LENGTH)])])
def test_without_character_attention_only_concepts_carry_the_past(gate, moved):
    weights, changed = weights_with(gate, **LEAN), TEXT.copy()
    changed[:, 1] = (TEXT[:, 1] + 5) % 27
    before, after = (np.array(forward(weights, each, PLAIN)[0]) for each in (TEXT, changed))
    assert list(np.flatnonzero((before != after).any(axis=(0, 2)))) == moved


def test_a_mapped_codebook_starts_as_short_codes_from_rows_of_length_one():
    sizes = {"width": 64, "layers": 2, "heads": 2, "spread": 1.0, "concepts": True}
    own = initial(np.random.default_rng(0), **sizes, free_codes=False)["concept"]
    assert "codes" not in own
    assert (own["basis"] ** 2).sum(axis=-1).mean() == pytest.approx(1, rel=0.1)
    assert own["transform"].std() == pytest.approx(0.02, rel=0.1)


@given(st.lists(st.sampled_from([-np.inf, -1.5, 0.0, 2.0, np.inf]), min_size=5, max_size=5))
def test_the_first_largest_is_argmax_even_among_ties(row):
    assert jax.jit(model.first_largest)(np.float32(row)) == np.argmax(row)


def test_constant_concepts_cost_no_next_concept_loss():
    weights = weights_with(gate=1)
    varied = jax.jit(describe)(forward(weights, TEXT, PLAIN)[1], PLAIN)
    # Equal embeddings make every state the same, and the head is then told its codes.
    weights["embed"][:] = weights["embed"][0]
    concepts = jax.tree.map(np.array, forward(weights, TEXT, PLAIN)[1])
    context = norm(concepts.states[:, 0, 0].ravel())
    weights["concept"]["head"] = 10 * context[:, None, None] * concepts.chosen[:, 0, 0]
    constant = jax.jit(describe)(forward(weights, TEXT, PLAIN)[1], PLAIN)
    assert varied["ncp"] > 0.1
    assert constant["ncp"] == 0
    assert constant["utilisation"] == 1 / 64
    assert all(np.isfinite(value) for value in constant.values())


def test_the_health_of_known_concepts():
    codebook = np.broadcast_to(np.arange(64.0)[:, None], (4, 64, 4))
    picks = np.broadcast_to(np.array([[1, 1, 3], [5, 1, 3]]), (4, 2, 3))
    quantised = codebook[0][picks]
    concepts = model.Concepts(2 * quantised, codebook, np.eye(64)[picks], quantised, 0 * quantised)
    measured = {name: float(value) for name, value in jax.jit(describe)(concepts, PLAIN).items()}
    assert measured == pytest.approx(
        {
            "utilisation": 3 / 64,
            "perplexity": 2 ** (1 / 2) * 3 ** (1 / 3) * 6 ** (1 / 6),
            "ncp": 5,
            "ncp_over_variance": 5 / 1,
            "state_variance": np.var(2 * picks),
            "vq_loss": np.mean(picks**2),
            "norm_ratio": 2 * picks.mean() / 31.5,
        },
        rel=1e-5,
    )


@pytest.mark.parametrize(
    "shapes",
    [((2, 5, 3), (3, 4)), ((2, 5, 4), (4, 3)), ((2, 5, 3), (2, 3, 4)), ((2, 3, 5), (2, 5, 2))],
)
def test_the_fast_product_has_the_plain_gradient(shapes):
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=shape).astype(np.float32) for shape in shapes]

    def gradient(times):
        return jax.grad(lambda pair: (times(*pair) ** 2).sum())(factors)

    fast, plain = jax.jit(lambda: (gradient(product), gradient(jax.numpy.matmul)))()
    for ours, due in zip(fast, plain, strict=True):
        np.testing.assert_allclose(ours, due, rtol=1e-4, atol=1e-5)
