from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.attention import COLUMNS
from benchmarks.texts import generated
from benchmarks.twins.attention import guided_scan, keys, recalled
from substrates.attention import reader as reader_module
from substrates.attention.buckets import AtRandom, HandSet, Learned
from substrates.attention.columns import COUNTINGS, REWARDS, RIVALRIES
from substrates.attention.offsets import best_fixed, offset_shares
from substrates.attention.reader import Reader
from substrates.attention.scan import FREE, Scan
from substrates.counts.mixing import pool
from substrates.counts.table import CountTable
from substrates.counts.views import View
from substrates.text import ALPHABET, bits_per_character, encode

QUESTIONS = ["late-in-word", "vowel-rich", "word-edge"]
TEXT = encode(generated(4_000, words=100))
PARTITIONS = {
    "hand-set": lambda: HandSet(8, QUESTIONS),
    "random": lambda: AtRandom(4, np.random.default_rng(1)),
    "learned": lambda: Learned(4, 0.33, 20),
}


def new_reader(partition, policy="bandit", seed=0, **changes):
    scan = Scan(replace(COLUMNS, **changes), policy, partition.most, np.random.default_rng(seed))
    return Reader(scan, partition, 0.05)


def trained(text, *args, **changes):
    reader = new_reader(*args, **changes)
    reader.learn(text)
    return reader


def bits(reading, text):
    pooled = pool(reading.counts, alpha=COLUMNS.alpha, power=0)
    return bits_per_character(lambda _: pooled.distribution, text)


SMALL = {"columns": 3, "menu": 5, "span": 2}
WAYS = [
    *(
        (buckets, size | {"rivalry": rivalry, "reward": reward})
        for (buckets, size), rivalry, reward in product([(8, {}), (2, SMALL)], RIVALRIES, REWARDS)
    ),
    *(
        (4, SMALL | {"counting": counting, "by_bucket": by_bucket, "fall_back": fall_back})
        for counting, by_bucket, fall_back in product(COUNTINGS, [False, True], [False, True])
    ),
    (2, {"columns": 4, "menu": 3, "span": 4, "counting": "every", "fall_back": True}),
]


@pytest.mark.parametrize(("buckets", "way"), WAYS)
def test_the_scan_equals_its_twin(buckets, way, monkeypatch):
    monkeypatch.setattr(reader_module, "CHUNK", 701)
    changes = way | {"inhibition": 0.15, "rate": 0.07, "alpha": 0.2}
    ours = trained(TEXT, HandSet(buckets, QUESTIONS), **changes)

    fresh = new_reader(HandSet(buckets, QUESTIONS), **changes).scan
    values, explored = fresh.values.tolist(), (fresh._imposed(len(TEXT), True) + 1).tolist()
    _, counts = guided_scan(TEXT.tolist(), fresh.settings, buckets, 0.05, values, explored)

    np.testing.assert_allclose(ours.scan.values, values, rtol=1e-9)
    text = np.concatenate([TEXT[:2000], TEXT[:2000][::-1]])  # seen contexts, then unseen ones
    reading = ours.read(text)
    for t in range(20, len(text), 13):
        for column, offset in enumerate(reading.looks[t].astype(int) + 1):
            context = text[t - offset - fresh.settings.span + 1 : t - offset + 1].tobytes()
            read = keys(fresh.settings, reading.buckets[t], column, offset, context)
            assert reading.counts[column][t].tolist() == recalled(counts, read)


@given(st.integers(0, 99), st.sampled_from(sorted(PARTITIONS)), st.booleans())
def test_when_every_offset_counts_a_choice_only_picks_a_fixed_column(seed, partition, fall_back):
    train, text = TEXT[:500], TEXT[500:600]
    changes = {"seed": seed, "fall_back": fall_back}
    guided = trained(train, PARTITIONS[partition](), counting="every", **changes).read(text)
    fixed = trained(train, HandSet(1, []), list(range(1, 9)), **changes).read(text)
    picked = np.array(fixed.counts)[guided.looks.T, np.arange(len(text))]
    assert np.array_equal(guided.counts, picked)


@given(st.integers(0, 3000), st.sampled_from(COUNTINGS))
def test_counts_kept_by_bucket_add_up_to_the_shared_ones(start, counting):
    text, offsets = TEXT[start : start + 500], [1, 1, 2, 3, 5, 8, 4, 7]

    def found(bucket, by_bucket):
        reader = trained(
            text, HandSet(4, QUESTIONS), offsets, counting=counting, by_bucket=by_bucket
        )
        return np.array(reader.scan.look(text, np.full(len(text), bucket))[1])

    parts = [found(bucket, by_bucket=True) for bucket in range(4)]
    assert np.array_equal(sum(parts), found(0, by_bucket=False))
    assert sum(part.any() for part in parts) > 1


def test_fixed_offsets_are_plain_count_columns():
    offsets = [1, 1, 2, 3, 5, 8, 4, 7]
    reading = trained(TEXT[:3000], HandSet(2, QUESTIONS), offsets).read(TEXT[3000:])
    for offset, counts in zip(offsets, reading.counts, strict=True):
        view, table = View(COLUMNS.span, offset), CountTable()
        table.add(view.keys(TEXT[:3000]), TEXT[:3000])
        assert np.array_equal(counts, table.counts(view.keys(TEXT[3000:])))


@given(
    st.integers(0, 599),
    st.integers(1, 26),
    st.sampled_from(RIVALRIES),
    st.sampled_from(sorted(PARTITIONS)),
)
def test_no_choice_depends_on_the_character_being_predicted(at, shift, rivalry, partition):
    text, other = TEXT[:600], TEXT[:600].copy()
    other[at:] = (other[at:] + shift) % ALPHABET

    def choices(text):
        learner = new_reader(PARTITIONS[partition](), rivalry=rivalry, inhibition=0.02)
        states = reader_module.WorkingMemory(0.05).read(text)
        buckets = learner.partition.assign(states, learn=True)
        frozen = trained(TEXT[600:1500], PARTITIONS[partition](), rivalry=rivalry).read(text)
        learning = buckets, learner.scan.learn(text, 0, buckets)
        return *learning, frozen.buckets, frozen.looks, frozen.code(600, 0.05)

    for one, two in zip(choices(text), choices(other), strict=True):
        assert np.array_equal(one[: at + 1], two[: at + 1])


@pytest.mark.parametrize("rivalry", RIVALRIES)
def test_reading_learns_nothing_and_does_not_explore(rivalry):
    reader = trained(TEXT[:2000], PARTITIONS["learned"](), rivalry=rivalry)

    def state():
        scan, clusters = reader.scan, reader.partition._clusters
        tally = [kept for kept in vars(scan.tally).values() if isinstance(kept, np.ndarray)]
        arrays = scan.values, scan.habits, *tally, *clusters
        return [array.tobytes() for array in arrays]

    before, first = state(), reader.read(TEXT[2000:])
    assert state() == before
    assert np.array_equal(reader.read(TEXT[2000:]).looks, first.looks)


@pytest.mark.parametrize(("policy", "share"), [("bandit", 0.25), ("random", 1)])
def test_exploration_is_uniform_and_as_frequent_as_asked(policy, share):
    scan = new_reader(HandSet(1, []), policy, exploration=0.25, menu=5).scan
    looks = scan._imposed(20_000, learn=True)
    found = np.bincount(looks.ravel() - FREE) / looks.size
    assert found == pytest.approx([1 - share, *[share / 5] * 5], abs=0.005)


@pytest.mark.parametrize("rivalry", RIVALRIES)
def test_inhibition_keeps_columns_apart(rivalry):
    def most_shared(inhibition):
        reader = trained(TEXT, HandSet(2, QUESTIONS), rivalry=rivalry, inhibition=inhibition)
        return max(np.bincount(step).max() for step in reader.read(TEXT[:100]).looks)

    assert most_shared(1) == 1 < most_shared(0)


def two_rule_text(length, rng):
    """Early in a word a letter is a cipher of the one 2 back; from the fourth on, of the one 5."""
    ciphers = 1 + np.array([rng.permutation(27) % 26 for _ in range(2)])
    text, phase = [1, 2, 3, 4, 0], 0
    for luck, letter in zip(rng.random(length), rng.integers(1, 27, length), strict=True):
        ruled = ciphers[0, text[-2]] if phase < 3 else ciphers[1, text[-5]]
        text.append(0 if luck < 0.2 else letter if luck < 0.3 else ruled)
        phase = phase + 1 if text[-1] else 0
    return np.array(text, np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_guided_finds_both_informative_offsets_and_context_free_cannot(seed):
    text = two_rule_text(33_000, np.random.default_rng(seed))
    train, held_out = text[:30_000], text[30_000:]
    guided, free, noise = (
        trained(train, partition, seed=seed, columns=1, span=1).read(held_out)
        for partition in (HandSet(2, QUESTIONS), HandSet(1, []), PARTITIONS["random"]())
    )
    shares = offset_shares(guided.looks, guided.buckets, 8)
    assert shares[0, 0, 2 - 1] == shares[1, 0, 5 - 1] == 1
    assert len(np.unique(free.looks)) == 1
    assert bits(guided, held_out) < min(bits(free, held_out), bits(noise, held_out)) - 1


def test_the_search_for_fixed_offsets_finds_a_mixture():
    text = two_rule_text(20_000, np.random.default_rng(0))
    assert best_fixed(text, 3_000, replace(COLUMNS, columns=2, span=1), 0) == [2, 5]


def test_the_search_does_not_count_the_tail_that_it_scores():
    """Offset 5 is the better guide in the tail, but only counting the tail could show it."""
    rng = np.random.default_rng(0)
    text, ciphers = list(rng.integers(27, size=5)), [rng.permutation(27) for _ in range(2)]
    for t, luck in enumerate(rng.random(12_000)):
        otherwise = rng.integers(27) if t < 6_000 else ciphers[1][text[-5]]
        text.append(ciphers[0][text[-2]] if luck < 0.35 else otherwise)
    settings = replace(COLUMNS, columns=1, span=1)
    assert best_fixed(np.array(text, np.uint8), 6_000, settings, 0) == [2]


@pytest.mark.parametrize(
    "change",
    [
        {"columns": 0},
        {"menu": 33},
        {"span": 5},
        {"alpha": 0},
        {"exploration": 1.5},
        {"rate": float("nan")},
        {"reward": "bits"},
        {"inhibition": -1},
        {"rivalry": "none"},
        {"counting": "all"},
    ],
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} is .*must be"):
        replace(COLUMNS, **change)


@pytest.mark.parametrize("policy", [[1] * 7, [0] * 8, [9] * 8, "greedy"])
def test_offsets_off_the_menu_are_refused(policy):
    with pytest.raises(ValueError, match="8 numbers from 1 to 8"):
        new_reader(HandSet(1, []), policy)


def test_a_byte_that_is_no_symbol_is_refused():
    with pytest.raises(ValueError, match="from 0 to 26"):
        new_reader(HandSet(1, [])).scan.learn(
            np.array([1, ALPHABET], np.uint8), 0, np.zeros(2, int)
        )


def test_a_bucket_without_a_bandit_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        new_reader(HandSet(2, QUESTIONS)).scan.learn(TEXT, 0, np.array([0, 2]))
