import weakref
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from substrates.counts.table import BLOCK, KEY_BITS, CountTable
from substrates.counts.views import LONGEST_SPAN, START, View
from substrates.text import ALPHABET, CLASS_OF

LARGEST = 2**KEY_BITS - 1


def as_dict(table):
    keys, symbols, counts = (part.tolist() for part in table.items())
    return dict(zip(zip(keys, symbols, strict=True), counts, strict=True))


def observations(seed, size, contexts):
    rng = np.random.default_rng(seed)
    pool = np.append(rng.integers(0, LARGEST, contexts), [0, 1, 2**32, LARGEST])
    return rng.choice(pool, size), rng.integers(0, ALPHABET, size, dtype=np.uint8)


@given(st.integers(0, 99), st.integers(0, 12_000), st.integers(1, 3000), st.integers(1, 30))
def test_equals_a_dict_through_collisions_resizes_and_any_chunking(seed, size, contexts, chunks):
    keys, symbols = observations(seed, size, contexts)
    table = CountTable()
    for part in np.array_split(np.arange(size), chunks):
        table.add(keys[part], symbols[part])
    expected = Counter(zip(keys.tolist(), symbols.tolist(), strict=True))
    assert as_dict(table) == expected
    assert (len(table), table.contexts()) == (len(expected), len(set(keys.tolist())))
    asked = np.append(keys[:100], [0, 2, LARGEST - 1])
    rows = [[expected[key, symbol] for symbol in range(ALPHABET)] for key in asked.tolist()]
    assert table.counts(asked).tolist() == rows


def test_more_than_a_block_at_once_with_given_counts():
    keys, symbols = observations(0, 2 * BLOCK + 5, 9000)
    times = np.arange(1, len(keys) + 1, dtype=np.uint32)
    table = CountTable()
    table.add(keys, symbols, times)
    distinct, row = np.unique(keys, return_inverse=True)
    expected = np.zeros((len(distinct), ALPHABET), np.uint32)
    np.add.at(expected, (row, symbols), times)
    assert np.array_equal(table.counts(distinct), expected)


def test_a_large_table_that_grows_hands_back_its_old_slots(monkeypatch):
    table, freed = CountTable(), []
    old = weakref.ref(table._slots)
    monkeypatch.setattr("substrates.counts.table._SMALL", len(table._slots))
    monkeypatch.setattr(
        "substrates.counts.table._release_freed_memory", lambda: freed.append(old() is None)
    )
    table.add(*observations(0, 9000, 500))
    assert freed == [True]


@pytest.mark.parametrize("bits", [0, 7, 33, 64])
def test_merging_sums_contexts_that_share_their_low_bits(bits):
    keys, symbols = observations(1, 9000, 500)
    whole, direct = CountTable(), CountTable()
    whole.add(keys, symbols)
    direct.add(keys & (2**bits - 1 & LARGEST), symbols)
    assert as_dict(whole.merged(bits)) == as_dict(direct)


@pytest.mark.parametrize("seed", range(6))
def test_probes_that_are_long_and_wrap_around_the_tables_end(seed, monkeypatch):
    monkeypatch.setattr(CountTable, "_reserve", lambda table, _: table._slots)
    keys, symbols = observations(seed, 9000, 155)
    table, pairs = CountTable(), Counter(zip(keys.tolist(), symbols.tolist(), strict=True))
    table.add(keys, symbols)
    assert as_dict(table) == pairs
    assert len(table) == len(pairs) > 0.9 * len(table._slots)
    asked = np.unique(keys)
    rows = [[pairs[key, symbol] for symbol in range(ALPHABET)] for key in asked.tolist()]
    assert table.counts(asked).tolist() == rows


@pytest.mark.parametrize(
    ("keys", "symbols", "counts"),
    [
        ([-1], [0], None),
        ([LARGEST + 1], [0], None),
        ([[0]], [0], None),
        ([0], [ALPHABET], None),
        ([0], [-1], None),
        ([0, 1], [0], None),
        ([0], [0], [0]),
        ([0], [0], [2**32]),
        ([0], [0], [1, 1]),
    ],
)
def test_bad_observations_are_refused(keys, symbols, counts):
    table = CountTable()
    with pytest.raises(ValueError, match="must be"):
        table.add(np.array(keys), np.array(symbols), counts and np.array(counts))
    assert len(table) == 0


@given(
    st.lists(st.integers(0, ALPHABET - 1), max_size=30),
    st.builds(View, st.integers(0, LONGEST_SPAN), st.integers(1, 15), st.booleans()),
    st.integers(0, 32),
    st.integers(0, 32),
)
def test_a_key_packs_the_symbols_in_view(text, view, start, stop):
    def key(t):
        places = [t - view.offset - back for back in range(view.span)]
        seen = [int(CLASS_OF[s]) for s in text] if view.classes else text
        return sum((START if p < 0 else seen[p]) * 32**i for i, p in enumerate(places))

    expected = [key(t) for t in range(len(text))]
    assert view.keys(np.array(text, np.uint8)).tolist() == expected
    assert view.keys(np.array(text, np.uint8), start, stop).tolist() == expected[start:stop]


@pytest.mark.parametrize("view", [(LONGEST_SPAN + 1, 1), (-1, 1), (3, 0)])
def test_a_view_that_overflows_or_sees_its_answer_is_refused(view):
    with pytest.raises(ValueError, match="needs a span"):
        View(*view)
