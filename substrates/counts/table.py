"""The one count table: how often each symbol has followed each context.

An open-addressed hash table with one slot for each (context, symbol) that has occurred. A pair's
home is the hash of its context plus its symbol, so that counting touches one slot and a context's
whole distribution is one short scan. A context is any integer from 0 to 2**56 - 1, and a count has
32 bits.
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.counts.prefetch import prefetch
from substrates.jit import inlined, kernel
from substrates.text import ALPHABET, Symbols

Keys = NDArray[np.int64]
Counts = NDArray[np.uint32]
Slots = NDArray[Any]

KEY_BITS = 56
SYMBOL_BITS = 5
BLOCK = 1 << 15  # observations handled at a time, so that their keys stay in the processor's cache

_SYMBOL_MASK = (1 << SYMBOL_BITS) - 1
_WHOLE_KEY = (1 << KEY_BITS) - 1
_IN_USE = 1 << KEY_BITS + SYMBOL_BITS  # set in every pair, so that none looks like an empty slot
# An empty slot is all zero. The last one is not probed: it counts the slots in use.
_SLOT = np.dtype([("pair", np.int64), ("count", np.uint32)])
_SMALLEST = 1 << 12
_LOAD = 0.7
_SMALL = 1 << 20  # slots below which moving costs more than memory does, so a table quadruples
_AHEAD = 64  # how many observations early a slot is prefetched
_ONCE = np.ones(BLOCK, np.uint32)

# Indices are unsigned throughout, which spares numba's test for negative ones.
_u32: Any = np.uint32
_u64: Any = np.uint64


@inlined
def _home(size: int, key: int) -> Any:
    # In 32-bit steps, which a loop over keys can do eight at a time.
    mixed = _u32(_u32(key) * _u32(0x9E3779B1) + _u32(key >> 32) * _u32(0x85EBCA77))
    mixed = _u32(_u32(mixed ^ (mixed >> _u32(15))) * _u32(0xC2B2AE3D))
    return (_u64(mixed) * _u64(_u32(size - ALPHABET))) >> _u64(32)


@inlined
def _pair(key: int, symbol: int) -> Any:
    return key << SYMBOL_BITS | np.int64(symbol) | _IN_USE


@inlined
def _after(slots: Slots, at: Any) -> Any:
    return at + _u64(1) if at + _u64(2) < _u64(len(slots)) else _u64(0)


@kernel
def _add_all(slots: Slots, keys: Keys, symbols: Symbols, counts: Counts, homes: Counts) -> None:
    for i in range(len(keys)):
        homes[i] = _home(len(slots), keys[i]) + _u64(symbols[i])
    new = 0
    for i in range(len(keys)):
        soon = homes[_u64(i + _AHEAD)]
        prefetch(slots, soon)
        prefetch(slots, soon + _u64(2))  # a slot, or the probe from it, may cross a cache line
        at, pair = _u64(homes[i]), _pair(keys[i], symbols[i])
        # Zero at the pair's slot and at an empty one: one branch to guess, and not two.
        while min(_u64(slots[at]["pair"] ^ pair), _u64(slots[at]["pair"])):
            at = _after(slots, at)
        new += slots[at]["pair"] == 0
        slots[at]["pair"] = pair
        slots[at]["count"] += counts[i]
    slots[len(slots) - 1]["count"] += new


@kernel
def _look_up_all(slots: Slots, keys: Keys, counts: Counts) -> None:
    """Other contexts' counts are written too, to a spare last row, which saves a branch."""
    for i in range(len(keys)):
        soon = _home(len(slots), keys[min(i + 4, len(keys) - 1)])
        for step in range(0, ALPHABET + 4, 5):  # five slots to a cache line
            prefetch(slots, soon + _u64(step))
        at, context = _home(len(slots), keys[i]), _pair(keys[i], 0)
        # The last symbol's home is 26 slots on, and an empty slot from there ends every probe.
        for _ in range(ALPHABET - 1):
            _copy(slots, at, context, counts, i)
            at += _u64(1)
        while slots[at]["pair"]:
            _copy(slots, at, context, counts, i)
            at = _after(slots, at)


@inlined
def _copy(slots: Slots, at: Any, context: int, counts: Counts, row: int) -> None:
    pair = slots[at]["pair"]
    row = row if pair & ~_SYMBOL_MASK == context else len(counts) - 1
    counts[_u64(row), _u64(pair & _SYMBOL_MASK)] = slots[at]["count"]


@kernel
def _gather(slots: Slots, mask: int, keys: Keys, symbols: Symbols, counts: Counts) -> int:
    # Writes before it knows that a slot is in use, as a branch here would be a coin toss.
    found = _u64(0)
    for at in range(len(slots)):
        pair, count = slots[at]["pair"], slots[at]["count"]
        keys[found] = pair >> SYMBOL_BITS & mask
        symbols[found] = pair & _SYMBOL_MASK
        counts[found] = count
        found += _u64(count != 0)
    return found


def _items(slots: Slots, most: int, mask: int = _WHOLE_KEY) -> tuple[Keys, Symbols, Counts]:
    keys, symbols = np.empty(most + 1, np.int64), np.empty(most + 1, np.uint8)
    counts = np.empty(most + 1, np.uint32)
    found = _gather(slots, mask, keys, symbols, counts)
    return keys[:found], symbols[:found], counts[:found]


def _blocks(slots: Slots, mask: int = _WHOLE_KEY) -> Iterator[tuple[Keys, Symbols, Counts]]:
    for start in range(0, len(slots) - 1, BLOCK):
        yield _items(slots[:-1][start : start + BLOCK], BLOCK, mask)


def _release_freed_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB, though tables that only grow seldom reuse them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


def _checked(keys: Keys) -> Keys:
    keys = np.asarray(keys).astype(np.int64, order="C", casting="same_kind", copy=False)
    if keys.ndim != 1 or not 0 <= np.bitwise_or.reduce(keys) <= _WHOLE_KEY:
        raise ValueError(f"contexts must be a row of integers from 0 to 2**{KEY_BITS} - 1")
    return keys


def distinct(keys: Keys) -> int:
    """How many different keys there are. It sorts them in place."""
    keys.sort()
    return int(np.count_nonzero(keys[1:] != keys[:-1])) + (len(keys) > 0)


class CountTable:
    """Counts of the next symbol under each context. It grows as it needs to."""

    def __init__(self) -> None:
        self._slots = np.zeros(_SMALLEST, _SLOT)
        self._homes = np.zeros(BLOCK + _AHEAD, np.uint32)

    def __len__(self) -> int:
        """The distinct (context, symbol) pairs."""
        return int(self._slots["count"][-1])

    def _reserve(self, pairs: int) -> Slots:
        """The slots, with room for so many new pairs."""
        needed, size = int((len(self) + pairs) / _LOAD), len(self._slots)
        if needed > size:
            grown = 4 * size if size < _SMALL else 3 * size // 2
            old, self._slots = self._slots, np.zeros(max(needed, grown), _SLOT)
            self._take(old, _WHOLE_KEY)
            del old
            if size >= _SMALL:
                _release_freed_memory()
        return self._slots

    def add(self, keys: Keys, symbols: Symbols, counts: Counts | None = None) -> None:
        """Count symbols[i] after keys[i]: once, or counts[i] times."""
        keys = _checked(keys)
        if len(symbols) != len(keys) or (counts is not None and len(counts) != len(keys)):
            raise ValueError("there must be one symbol, and one count, for each context")
        if len(keys) and not 0 <= symbols.min() <= symbols.max() < ALPHABET:
            raise ValueError(f"symbols must be from 0 to {ALPHABET - 1}")
        if counts is not None and len(keys) and not 1 <= counts.min() <= counts.max() < 2**32:
            raise ValueError("counts must be from 1 to 2**32 - 1")
        symbols = np.ascontiguousarray(symbols, np.uint8)
        for start in range(0, len(keys), BLOCK):
            part = slice(start, start + BLOCK)
            times = _ONCE if counts is None else np.ascontiguousarray(counts[part], np.uint32)
            _add_all(self._reserve(len(keys[part])), keys[part], symbols[part], times, self._homes)

    def counts(self, keys: Keys) -> Counts:
        """One row of ALPHABET counts for each context, all zero where it is unseen."""
        counts = np.zeros((len(keys) + 1, ALPHABET), np.uint32)
        _look_up_all(self._slots, _checked(keys), counts)
        return counts[:-1]

    def merged(self, bits: int) -> "CountTable":
        """A table in which contexts that agree in their lowest `bits` are one."""
        table = CountTable()
        table._reserve(len(self))
        table._take(self._slots, (1 << min(bits, KEY_BITS)) - 1)
        return table

    def items(self) -> tuple[Keys, Symbols, Counts]:
        """The context, symbol and count of every pair, in no set order."""
        return _items(self._slots[:-1], len(self))

    def blocks(self) -> Iterator[tuple[Keys, Symbols, Counts]]:
        """The items a few at a time, which spares a copy of the whole table."""
        return _blocks(self._slots)

    def contexts(self) -> int:
        """How many distinct contexts are stored."""
        return distinct(self.items()[0])

    def _take(self, slots: Slots, mask: int) -> None:
        for block in _blocks(slots, mask):
            _add_all(self._slots, *block, self._homes)
