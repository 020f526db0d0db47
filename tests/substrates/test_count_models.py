import dataclasses
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.texts import generated
from benchmarks.twins import bank as plain
from benchmarks.twins.ngram import unique_ngram
from substrates.counts.bank import Bank, Vote, parse_views
from substrates.counts.column import Column
from substrates.counts.growable import USES, GrowableBank, Growth, has_slowed
from substrates.counts.kneser_ney import KneserNey
from substrates.counts.mixing import backoff_mixture, pool
from substrates.counts.ngram import NGram
from substrates.counts.table import CountTable
from substrates.counts.views import View, count, recall
from substrates.text import ALPHABET, encode

TEXT = encode(generated(80_000, words=300))
HELD_OUT = TEXT[-120:]
VIEWS = parse_views("1 3 2@2 3c")
LADDER = parse_views("4 2@3 6c 5 6@2 7 8")
VOTE = Vote(alpha=0.05, power=1, fall_back=False)
SHARP = Vote(alpha=0.05, power=3, fall_back=True)
GROWTH = Growth(
    ladder=LADDER, chunk=50, window=2, fraction=0.5, cap=6, prune=True, grace=3, duty="share"
)


def growable(probe=HELD_OUT[:40], vote=VOTE, **changes):
    growth = dataclasses.replace(GROWTH, **changes)
    return GrowableBank(VIEWS, vote, growth, probe)


MODELS = {
    "ngram": lambda: NGram(4, alpha=0.05, backoff=0.4),
    "kneser-ney": lambda: KneserNey(4),
    "fixed": lambda: Bank(VIEWS, VOTE),
    "growable": growable,
    "falling-back": lambda: growable(vote=SHARP),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
texts = st.one_of(
    st.lists(st.integers(0, ALPHABET - 1), max_size=60).map(lambda s: np.array(s, np.uint8)),
    st.builds(lambda at, size: TEXT[at : at + size], st.integers(0, 999), st.integers(0, 900)),
)


def learned(make, *chunks):
    model = make()
    for chunk in chunks:
        model.learn(chunk)
    return model


def state(model):
    tables = [column.table for column in model.columns] if isinstance(model, Bank) else model.tables
    return [sorted(zip(*(part.tolist() for part in t.items()), strict=True)) for t in tables]


@each_model
@given(texts, texts)
def test_each_prediction_is_a_distribution(make, train, text):
    rows = learned(make, train).predict(text)
    assert rows.shape == (len(text), ALPHABET)
    assert (rows > 0).all()
    assert np.allclose(rows.sum(axis=1), 1, rtol=0, atol=1e-12)


@each_model
@given(st.integers(0, len(HELD_OUT) - 1), st.integers(1, ALPHABET - 1))
def test_no_prediction_depends_on_its_own_or_later_characters(make, cut, shift):
    model = learned(make, TEXT[:600])
    other = np.concatenate([HELD_OUT[:cut], (HELD_OUT[cut:] + shift) % ALPHABET])
    assert np.array_equal(model.predict(other)[: cut + 1], model.predict(HELD_OUT)[: cut + 1])


@each_model
@given(texts, st.lists(st.integers(0, 900), max_size=6))
def test_neither_chunking_nor_scoring_between_chunks_changes_the_model(make, train, cuts):
    whole, chunked = learned(make, train), make()
    for chunk in np.split(train, sorted(cuts)):
        chunked.learn(chunk)
        chunked.predict(HELD_OUT)
    assert state(chunked) == state(whole)
    assert np.array_equal(chunked.predict(HELD_OUT), whole.predict(HELD_OUT))


@each_model
def test_a_model_keeps_no_hold_on_the_callers_buffer(make):
    buffer, model = TEXT[:300].copy(), make()
    model.learn(buffer)
    buffer[:] = TEXT[300:600]
    model.learn(buffer)
    assert state(model) == state(learned(make, TEXT[:600]))


@pytest.mark.parametrize(("order", "alpha", "backoff"), [(6, 0.05, 0.4), (2, 1, 0.9), (0, 0.2, 1)])
def test_the_ngram_equals_its_numpy_twin(order, alpha, backoff):
    train, text = TEXT[:70_000], encode(generated(500, seed=1) + generated(500, words=300))
    ours = learned(lambda: NGram(order, alpha=alpha, backoff=backoff), train).predict(text)
    twin = unique_ngram(train, order, alpha, backoff)(text)
    assert np.allclose(ours[order:], twin[order:], rtol=1e-12, atol=0)


def test_stored_contexts_are_counted_over_all_tables():
    text = encode(b"abab")
    # The empty context; the start, a and b; and before each of the four characters, two symbols.
    assert learned(lambda: NGram(2, alpha=1, backoff=1), text).contexts() == 1 + 3 + 4
    bank = Bank(parse_views("1 1@4"), VOTE)
    assert learned(lambda: bank, text).contexts() == 3 + 1


def test_kneser_ney_equals_the_textbook_recursion():
    train = [None] * 3 + encode(generated(6000)).tolist()
    grams = {3: Counter(tuple(train[t - 3 : t + 1]) for t in range(3, len(train)))}
    for span in (2, 1, 0):
        grams[span] = Counter(gram[1:] for gram in grams[span + 1])
    expected = np.full((len(HELD_OUT), ALPHABET), 1 / ALPHABET)
    estimated = 0
    for span in range(4):
        n = Counter(grams[span].values())
        taken = [0, 0.5, 1, 1.5]
        if all(n[k] for k in (1, 2, 3, 4)):
            y = n[1] / (n[1] + 2 * n[2])
            found = [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
            taken = [0, *found] if min(found) > 0 else taken
            estimated += min(found) > 0
        after = defaultdict(lambda: [0] * ALPHABET)
        for gram, times in grams[span].items():
            after[gram[:-1]][gram[-1]] = times
        for t in range(3, len(HELD_OUT)):
            if total := sum(row := after[tuple(HELD_OUT[t - span : t].tolist())]):
                freed = [taken[min(times, 3)] for times in row]
                expected[t] = (np.subtract(row, freed) + sum(freed) * expected[t]) / total
    assert 0 < estimated < 4
    ours = learned(lambda: KneserNey(3), np.array(train[3:], np.uint8)).predict(HELD_OUT)
    assert np.allclose(ours[3:], expected[3:], rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    ("vote", "length"),
    [(VOTE, 36_000), (Vote(alpha=0.3, power=0, fall_back=False), 3_000), (SHARP, 3_000)],
)
def test_the_bank_equals_its_plain_twin(vote, length):
    views, train = parse_views("0 2 6 2@3 3c@2 11"), TEXT[:length]
    bank = learned(lambda: Bank(views, vote), train)
    columns = plain.fixed(views, vote, train.tolist())
    text = np.concatenate([HELD_OUT, HELD_OUT[::-1]])
    twin = [plain.poll(columns, text.tolist(), t) for t in range(len(text))]
    distribution, shares = bank.poll(text)
    assert np.allclose(distribution, [row for row, _ in twin], rtol=1e-9, atol=0)
    assert np.allclose(shares.T, [row for _, row in twin], rtol=1e-9, atol=0)


@given(texts.filter(len), texts, st.integers(0, 11), st.integers(1, 3), st.booleans())
def test_a_column_falls_back_to_the_longest_span_that_would_vote(
    train, text, span, offset, classes
):
    def alone(span, vote):
        return learned(lambda: Bank([View(span, offset, classes)], vote), train).poll(text)

    expected = np.full((len(text), ALPHABET), np.nan)
    for shorter in range(span + 1):
        distribution, (voted,) = alone(shorter, VOTE)
        expected[voted > 0] = distribution[voted > 0]
    assert np.allclose(alone(span, SHARP).distribution, expected, rtol=1e-9, atol=0)


@given(st.floats(0, 8), st.floats(0.1, 4))
def test_a_higher_power_gives_the_surest_column_more_of_the_vote(power, more):
    counts = [np.zeros((1, ALPHABET), np.uint32) for _ in range(3)]
    counts[0][0, :1], counts[1][0, :5] = 9, 2  # sure, unsure, and one that abstains
    low, high = (pool(counts, alpha=0.05, power=p).shares[:, 0] for p in (power, power + more))
    assert 0.5 <= low[0] < high[0]
    assert low[2] == high[2] == 0


def test_with_nothing_seen_both_mixtures_are_uniform():
    keys, table = np.arange(3), CountTable()
    assert np.allclose(backoff_mixture([table], [keys], alpha=1, backoff=0.5), 1 / ALPHABET)
    distribution, shares = pool([table.counts(keys)], alpha=1, power=1)
    assert np.allclose(distribution, 1 / ALPHABET)
    assert not shares.any()


CHANGES = [
    {},
    {"duty": "wins"},
    {"duty": "votes"},
    {"prune": False},
    {"grace": 20},
    {"fraction": 0.1},
    {"window": 4},
    {"chunk": 70},
    {"cap": 5},
    {"vote": SHARP},
]


def test_growth_equals_its_plain_twin_and_every_setting_matters():
    train, outcomes = TEXT[:1400], set()
    for changes in CHANGES:
        bank = growable(train[-30:], **changes)
        bank.learn(train[:-30])
        bank.finish()
        columns, pruned = plain.grown(VIEWS, bank.vote, bank.growth, train.tolist(), 30)
        assert (bank.views, bank.pruned) == ([column.view for column in columns], pruned)
        twin = [plain.poll(columns, HELD_OUT.tolist(), t)[0] for t in range(40)]
        assert np.allclose(bank.predict(HELD_OUT[:40]), twin, rtol=1e-9, atol=0)
        outcomes.add(bank.predict(HELD_OUT).tobytes())
        assert bool(pruned) == bank.growth.prune
    assert len(outcomes) == len(CHANGES)


@settings(max_examples=25)
@given(st.integers(4, 7), st.integers(0, 9), st.booleans(), st.sampled_from(list(USES)))
def test_the_cap_is_reached_and_never_passed(cap, grace, prune, duty):
    bank = growable(cap=cap, grace=grace, prune=prune, duty=duty, window=1, fraction=1)
    for chunk in np.split(TEXT[:1000], 20):
        bank.learn(chunk)
        assert len(bank.columns) <= cap
    assert len(bank.columns) == cap


@pytest.mark.parametrize(
    ("bits", "slowed"),
    [
        ([9, 8], False),  # less than a window
        ([9, 8, 7, 6], False),
        ([9, 7, 5, 4.5, 2.9], False),  # 2.1 of the best 4
        ([9, 7, 5, 4.5, 3], True),
        ([5, 5, 5], True),
        ([5, 6, 7], True),
    ],
)
def test_the_trigger_reads_deceleration(bits, slowed):
    assert has_slowed(bits, window=2, fraction=0.5) == slowed


def test_views_are_parsed():
    assert parse_views(" 5 3@2 10c 4c@3") == [
        View(5),
        View(3, 2),
        View(10, 1, True),
        View(4, 3, True),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: parse_views("3 c4"), "'c4' is not a view"),
        (lambda: Bank([], VOTE), "at least one view"),
        (lambda: growable(cap=3), "cap"),
        (lambda: growable(chunk=0), "chunk"),
        (lambda: growable(fraction=2), "fraction"),
        (lambda: growable(duty="shares"), "share, wins, votes"),
        (lambda: growable(HELD_OUT[:8]), "probe"),
        (lambda: NGram(2, alpha=0, backoff=1).predict(HELD_OUT), "alpha"),
        (lambda: Bank(VIEWS, dataclasses.replace(VOTE, alpha=0)).predict(HELD_OUT), "alpha"),
        (lambda: Bank(VIEWS, dataclasses.replace(VOTE, power=-1)).predict(HELD_OUT), "power"),
        (lambda: NGram(2, alpha=1, backoff=1).learn(np.array([1, 27], np.uint8)), "symbols"),
        (lambda: NGram(2, alpha=1, backoff=1).predict(np.array([1, 2])), "uint8"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("view", parse_views("0 1 6 4@2 9c 11"), ids=str)
def test_a_column_falls_back_as_if_it_stored_every_end_but_stores_none(view):
    column, with_ends, without = Column(view, fall_back=True), CountTable(), CountTable()
    probe, start = HELD_OUT, 0
    for stop in (0, 3, 50, 3000, 40_000, 41_000):
        column.learn(TEXT[:stop], start)
        count(with_ends, view, TEXT[:stop], start, fall_back=True)
        count(without, view, TEXT[:stop], start)
        start = stop
        for text, keep in ((probe, True), (probe[::-1].copy(), False)):
            expected = recall(with_ends, view.keys(text), view.span, fall_back=True)
            assert np.array_equal(column.recall(text, keep), expected)
        assert column.contexts() == with_ends.contexts()
        assert len(column.table) == len(without)


def test_a_bank_keeps_its_probes_ends_only_while_it_may_grow():
    bank = growable(vote=SHARP)
    bank.learn(TEXT[:120])
    assert any(column._kept for column in bank.columns)
    bank.finish()
    bank.predict(HELD_OUT[::-1].copy())
    assert not any(column._kept for column in bank.columns)
