"""The one count table: how often each symbol has followed each context.

An open-addressed hash table with one slot for each (context, symbol) that has occurred. A pair's
home is the hash of its context plus its symbol, so that counting touches one slot and a context's
whole distribution is one short scan. A context is any integer from 0 to 2**56 - 1.

Python uses `CountTable`. A kernel takes the array from `CountTable.reserve`, and calls `add` and
`look_up` on it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.jit import inlined, kernel
from substrates.text import ALPHABET, Symbols

Keys = NDArray[np.int64]
Counts = NDArray[np.uint32]  # (contexts, ALPHABET)
Slots = NDArray[Any]

KEY_BITS = 56
SYMBOL_BITS = 5
SYMBOL_MASK = (1 << SYMBOL_BITS) - 1
BLOCK = 1 << 15  # observations handled at a time, so that their keys stay in the processor's cache

# A slot is empty while its count is 0. The last one is not probed: it counts the slots in use.
_SLOT = np.dtype([("pair", np.int64), ("count", np.uint32)])
_SMALLEST = 1 << 12
_LOAD = 0.6
_TOUCHED = 128
_ONE, _HALF_WORD = np.uint64(1), np.uint64(32)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _home(size: int, key: int) -> Any:
    # Two rounds, as keys made of packed letters are far from random. Unsigned indices spare
    # numba's test for negative ones.
    mixed = np.uint64(key) * _GOLDEN
    mixed = (mixed ^ (mixed >> _HALF_WORD)) * _GOLDEN
    return ((mixed >> _HALF_WORD) * np.uint64(size - ALPHABET)) >> _HALF_WORD


@inlined
def _add_at(slots: Slots, at: Any, pair: int, count: int) -> None:
    last = np.uint64(len(slots) - 1)
    while slots[at]["pair"] != pair and slots[at]["count"] != 0:
        at += _ONE
        if at == last:
            at = np.uint64(0)
    slots[last]["count"] += slots[at]["count"] == 0
    slots[at]["pair"] = pair
    slots[at]["count"] += count


@inlined
def add(slots: Slots, key: int, symbol: int) -> None:
    """In a kernel: count one observation, for which `CountTable.reserve` has made room."""
    if slots[len(slots) - 1]["count"] >= len(slots) - 2 * ALPHABET:
        raise OverflowError("the count table is full: reserve room before running the kernel")
    at = _home(len(slots), key) + np.uint64(symbol)
    _add_at(slots, at, (key << SYMBOL_BITS) | np.int64(symbol), 1)


@inlined
def look_up(slots: Slots, key: int, counts: NDArray[Any]) -> int:
    """In a kernel: write a context's counts into `counts`, and return their sum (0 if unseen)."""
    for symbol in range(ALPHABET):
        counts[symbol] = 0
    last = np.uint64(len(slots) - 1)
    at = _home(len(slots), key)
    total = steps = 0
    while steps < ALPHABET - 1 or slots[at]["count"] != 0:
        if slots[at]["pair"] >> SYMBOL_BITS == key and slots[at]["count"] != 0:
            counts[slots[at]["pair"] & SYMBOL_MASK] = slots[at]["count"]
            total += slots[at]["count"]
        steps += 1
        at += _ONE
        if at == last:
            at = np.uint64(0)
    return total


@kernel
def _add_all(slots: Slots, pairs: Keys, counts: NDArray[np.uint32]) -> int:
    homes = np.empty(_TOUCHED, np.uint64)
    touched = 0
    for start in range(0, len(pairs), _TOUCHED):
        size = min(_TOUCHED, len(pairs) - start)
        # Reading the homes first, with no branch between them, lets their cache misses overlap.
        for i in range(size):
            pair = pairs[np.uint64(start + i)]
            homes[i] = _home(len(slots), pair >> SYMBOL_BITS) + np.uint64(pair & SYMBOL_MASK)
        for i in range(size):
            touched += slots[homes[i]]["count"]
        for i in range(size):
            _add_at(slots, homes[i], pairs[np.uint64(start + i)], counts[np.uint64(start + i)])
    return touched  # returned so that the compiler keeps the reads


@kernel
def _look_up_all(slots: Slots, keys: Keys, counts: Counts) -> None:
    for i in range(len(keys)):
        look_up(slots, keys[i], counts[i])


@kernel
def _gather(slots: Slots, pairs: Keys, counts: NDArray[np.uint32]) -> None:
    found = 0
    for at in range(len(slots) - 1):
        pairs[found], counts[found] = slots[at]["pair"], slots[at]["count"]
        found += slots[at]["count"] != 0


_ONCE = np.ones(BLOCK, np.uint32)


def _checked(keys: Keys) -> Keys:
    keys = np.ascontiguousarray(np.asarray(keys).astype(np.int64, casting="same_kind", copy=False))
    if keys.ndim != 1 or (keys.size and keys.view(np.uint64).max() >> KEY_BITS):
        raise ValueError(f"contexts must be a row of integers from 0 to 2**{KEY_BITS} - 1")
    return keys


class CountTable:
    """Counts of the next symbol under each context. It grows as it needs to."""

    def __init__(self) -> None:
        self._slots = np.zeros(_SMALLEST, _SLOT)

    def __len__(self) -> int:
        """The distinct (context, symbol) pairs."""
        return int(self._slots[-1]["count"])

    def reserve(self, pairs: int) -> Slots:
        """Make room for so many new pairs. The array is the table until it next has to grow."""
        needed = int((len(self) + pairs) / _LOAD)
        if needed > len(self._slots):
            held = self._held()
            self._slots = np.zeros(max(needed, 2 * len(self._slots)), _SLOT)
            _add_all(self._slots, *held)
        return self._slots

    def add(self, keys: Keys, symbols: Symbols, counts: NDArray[np.uint32] | None = None) -> None:
        """Count symbols[i] after keys[i]: once, or counts[i] times."""
        keys = _checked(keys)
        if len(symbols) != len(keys) or (counts is not None and len(counts) != len(keys)):
            raise ValueError("there must be one symbol, and one count, for each context")
        if len(keys) and not 0 <= symbols.min() <= symbols.max() < ALPHABET:
            raise ValueError(f"symbols must be from 0 to {ALPHABET - 1}")
        if counts is not None and len(keys) and counts.min() < 1:
            raise ValueError("counts must be at least 1")
        for start in range(0, len(keys), BLOCK):
            part = slice(start, start + BLOCK)
            pairs = keys[part] << SYMBOL_BITS | symbols[part]
            times = _ONCE if counts is None else np.ascontiguousarray(counts[part], np.uint32)
            _add_all(self.reserve(len(pairs)), pairs, times)

    def counts(self, keys: Keys) -> Counts:
        """One row of counts for each context, all zero where it is unseen."""
        counts = np.empty((len(keys), ALPHABET), np.uint32)
        _look_up_all(self._slots, _checked(keys), counts)
        return counts

    def items(self) -> tuple[Keys, Symbols, NDArray[np.uint32]]:
        """The context, symbol and count of every pair, in no set order."""
        pairs, counts = self._held()
        return pairs >> SYMBOL_BITS, (pairs & SYMBOL_MASK).astype(np.uint8), counts

    def contexts(self) -> int:
        """How many distinct contexts are stored."""
        keys = np.sort(self._held()[0] >> SYMBOL_BITS)
        return int(np.count_nonzero(np.diff(keys, prepend=-1)))

    def _held(self) -> tuple[Keys, NDArray[np.uint32]]:
        # One spare place, as `_gather` writes before it knows whether a slot is in use.
        pairs, counts = np.empty(len(self) + 1, np.int64), np.empty(len(self) + 1, np.uint32)
        _gather(self._slots, pairs, counts)
        return pairs[:-1], counts[:-1]
