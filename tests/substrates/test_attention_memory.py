import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.special import entr, softmax

from substrates.attention import priors
from substrates.attention.buckets import AtRandom, HandSet, Learned
from substrates.attention.memory import States, WorkingMemory
from substrates.attention.offsets import distinct_offsets, divergence, offset_shares
from substrates.text import ALPHABET, encode

texts = st.text(" abez", min_size=1, max_size=200).map(lambda text: encode(text.encode()))


def states_of(text, leak=0.05):
    return WorkingMemory(leak).read(encode(text))


def test_the_memory_by_hand():
    mix, phase = states_of(b"ab a", leak=0.25)
    assert phase.tolist() == [0, 1, 2, 0]
    assert mix[0] == pytest.approx(1 / 27)
    rest = 0.75**2 / 27
    assert mix[2, :4] == pytest.approx([rest, rest + 0.25 * 0.75, rest + 0.25, rest])


@given(texts, st.floats(0.001, 1), st.integers(0, 200))
def test_the_memory_stays_a_distribution_however_the_text_is_cut(text, leak, cut):
    whole, memory = WorkingMemory(leak).read(text), WorkingMemory(leak)
    parts = memory.read(text[:cut]), memory.read(text[cut:])
    assert (whole.mix >= 0).all()
    assert whole.mix.sum(axis=1) == pytest.approx(1)
    for together, *apart in zip(whole, *parts, strict=True):
        assert np.array_equal(together, np.concatenate(apart))


def test_the_memory_does_not_grow_with_the_text():
    memory = WorkingMemory(0.05)
    size = len(pickle.dumps(memory))
    memory.read(encode(b"word " * 20_000))
    assert len(pickle.dumps(memory)) == size
    assert memory.mix.base is None
    assert memory.mix.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("late-in-word", "0001111100"),
        ("word-edge", "1000011110"),
        ("after-space", "1000000010"),
        ("vowel-rich", "0000100101"),
    ],
)
def test_each_question(question, answers):
    buckets = HandSet(2, [question]).assign(states_of(b"strange in", leak=0.9), True)
    assert "".join(map(str, buckets)) == answers


def test_more_buckets_refine_fewer():
    states = states_of(b"a queue of strengths is a rhythm " * 5)
    questions = ["late-in-word", "vowel-rich", "word-edge"]
    eight = HandSet(8, questions).assign(states, True)
    assert set(eight) == set(range(8))
    for buckets in (1, 2, 4):
        assert np.array_equal(HandSet(buckets, questions).assign(states, True), eight % buckets)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HandSet(3, ["word-edge", "vowel-rich"]), r"can make \[1, 2, 4\]"),
        (lambda: HandSet(2, ["late"]), "'late' is not one of: late-in-word"),
        (lambda: Learned(4, 0.3, 0), "patience"),
        (lambda: WorkingMemory(0), "leak is 0"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_random_buckets_are_even():
    buckets = AtRandom(4, np.random.default_rng(0)).assign(states_of(b"a" * 8000), True)
    assert np.bincount(buckets) == pytest.approx([2000] * 4, rel=0.1)


@pytest.mark.parametrize(("clusters", "most"), [(2, 16), (3, 16), (5, 16), (5, 3)])
def test_a_learned_partition_finds_how_many_clusters_there_are(clusters, most):
    rng = np.random.default_rng(0)
    truth = rng.integers(clusters, size=30_000)
    mix = np.eye(ALPHABET)[truth] + rng.normal(0, 0.01, (len(truth), ALPHABET))
    states = States(mix, np.zeros(len(truth), np.int64))
    partition = Learned(most, tolerance=0.1, patience=500)
    partition.assign(states, learn=True)
    buckets = partition.assign(states, learn=False)
    assert len(set(buckets)) == min(clusters, most)
    assert len(set(zip(truth, buckets, strict=True))) == clusters


@given(st.integers(0, 1000), st.integers(1, 5), st.sampled_from([0.01, 1.0]))
def test_divergence_is_scipys_and_lies_between_0_and_1(seed, buckets, evenness):
    shares = np.random.default_rng(seed).dirichlet([evenness] * 8, (buckets, 3))
    pairs = [(one, other) for i, one in enumerate(shares) for other in shares[:i]]
    # Where two rows all but agree, scipy takes the root of a negative rounding error.
    with np.errstate(invalid="ignore"):
        scipys = np.nan_to_num([jensenshannon(*pair, base=2, axis=1) ** 2 for pair in pairs])
    assert 0 <= divergence(shares) <= 1
    assert divergence(shares) == pytest.approx(np.mean(scipys) if pairs else 0, abs=1e-9)


def test_offsets_are_measured_over_visited_buckets_alone():
    looks = np.array([[0, 1, 1], [0, 2, 1], [2, 2, 2]], np.int8)
    shares = offset_shares(looks, np.array([1, 1, 6]), menu=3)
    assert shares.tolist() == [[[1, 0, 0], [0, 0.5, 0.5], [0, 1, 0]], [[0, 0, 1]] * 3]
    assert divergence(shares) == pytest.approx((1 + 0.311278 + 1) / 3)
    assert distinct_offsets(looks) == (2 + 3 + 1) / 3


@given(texts, st.integers(1, 60))
def test_recent_words_count_only_earlier_words_that_began_alike(text, window):
    counts = priors.recent_words(text, WorkingMemory(0.05).read(text), window)
    beginnings = [text[:t].tobytes().split(b"\0")[-1][-11:] for t in range(len(text))]
    for t, beginning in enumerate(beginnings):
        alike = [s for s in range(max(t - window, 0), t) if beginnings[s] == beginning]
        assert np.array_equal(counts[t], np.bincount(text[alike], minlength=ALPHABET))


def test_the_prior_is_added_in_log_space_by_its_peakedness():
    prediction = np.random.default_rng(0).dirichlet(np.ones(ALPHABET), 6)
    counts = priors.recent_characters(states_of(b"aaab a", leak=0.25), leak=0.25)
    assert counts.sum(axis=1) == pytest.approx(4)
    prior = (counts + 0.1) / (4 + 2.7)
    gate = 1 - entr(prior).sum(axis=1, keepdims=True) / np.log(ALPHABET)
    expected = softmax(np.log(prediction) + 0.7 * gate * np.log(prior), axis=1)
    assert priors.blend(prediction, counts, 0.1, 0.7) == pytest.approx(expected)
