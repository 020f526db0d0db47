"""Count columns whose look-back offset is an action, chosen by a bandit for each bucket.

After "Where you look depends on what you understand". At each step every column picks an offset,
reads the `span` characters that end there, and counts the next character under that offset and
context. Its reward is how well those counts, its own, would have predicted it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from substrates.attention.buckets import Buckets
from substrates.attention.columns import LONGEST_SPAN, RIVALRIES, Columns
from substrates.attention.memory import Floats
from substrates.counts.table import SYMBOL_BITS, Counts, CountTable, Keys, Slots, add, expect
from substrates.counts.views import View, blanks, recall
from substrates.jit import inlined, kernel
from substrates.text import ALPHABET, Symbols

# (positions, columns): each column's offset less one, or FREE where its bandit is still to choose.
Looks = NDArray[np.int8]
FREE = -1

_HABIT, _ROTATING = RIVALRIES.index("habit"), RIVALRIES.index("rotating")
_CONTEXT_BITS = SYMBOL_BITS * LONGEST_SPAN
_LOG_ALPHABET = float(np.log(ALPHABET))
_TIE_BREAK = 1e-6
_u64: Any = np.uint64  # an unsigned index spares numba's test for a negative one
# Keeps the habit of an offset that is never taken from decaying into slow denormal numbers.
_FLOOR = 1e-200


def _keys(ledger: Any, context: Any) -> Any:
    return ledger << _CONTEXT_BITS | context


_key = inlined(_keys)


def _ledgers(settings: Columns, buckets: int) -> Keys:
    """(buckets, columns, menu): the number of the set of counts that each choice reads."""
    own = settings.counting == "chosen"
    apart = buckets if settings.by_bucket else 1, settings.columns if own else 1, settings.menu
    numbers = np.arange(np.prod(apart), dtype=np.int64).reshape(apart)
    return np.broadcast_to(numbers, (buckets, settings.columns, settings.menu)).copy()


@inlined
def _inhibit_by_habit(
    values: Floats, habits: Floats, bucket: Any, inhibition: float, worth: Floats
) -> None:
    _, columns, menu = values.shape
    for look in range(menu):
        crowd = 0.0
        for column in range(columns):
            crowd += habits[bucket, column, look]
        for column in range(columns):
            rivals = crowd - habits[bucket, column, look]
            worth[bucket, column, look] = values[bucket, column, look] - inhibition * rivals


@inlined
def _choose(
    looks: Looks, t: int, first: int, worth: Floats, bucket: Any, cost: float, taken: Floats
) -> None:
    """Columns choose in turn from `first`, and each choice makes its offset `cost` dearer."""
    _, columns, menu = worth.shape
    for look in range(menu):
        taken[look] = 0
    column = _u64(first)
    for _ in range(columns):
        chosen, best = 0, -np.inf
        for look in range(menu):
            net = worth[bucket, column, look] - cost * taken[look]
            chosen = look if net > best else chosen
            best = net if net > best else best
        chosen = chosen if looks[t, column] == FREE else looks[t, column]
        looks[t, column] = chosen
        taken[_u64(chosen)] += 1
        column = column + _u64(1) if column + _u64(1) < _u64(columns) else _u64(0)


@inlined
def _count(slots: Slots, totals: Counts, key: int, symbol: int) -> tuple[int, int]:
    """Count a symbol. Returns how often it, and how often any, had followed this key."""
    context, ledger = _u64(key & (1 << _CONTEXT_BITS) - 1), _u64(key >> _CONTEXT_BITS)
    total = totals[context, ledger]
    totals[context, ledger] = total + 1
    return add(slots, key, symbol), total


@kernel
def _scan(
    text: Symbols,
    contexts: Keys,  # (menu, positions)
    buckets: Buckets,
    looks: Looks,
    start: int,
    bandits: tuple[Floats, Floats, Floats, Floats],
    counts: tuple[Slots, Counts, Keys, Keys],
    settings: tuple[float, float, float, int, bool, bool],
    learn: bool,
) -> None:
    values, habits, worth, taken = bandits
    slots, totals, ledgers, masks = counts
    alpha, rate, inhibition, rivalry, log_reward, count_every = settings
    _, columns, menu = values.shape
    counters = menu if count_every else columns
    keys, given = np.empty(counters, np.int64), np.empty(counters)
    for t in range(len(text)):
        bucket = _u64(buckets[t])
        if rivalry == _HABIT:
            _inhibit_by_habit(values, habits, bucket, inhibition, worth)
        first = (start + t) % columns if rivalry == _ROTATING else 0
        _choose(looks, t, first, worth, bucket, 0.0 if rivalry == _HABIT else inhibition, taken)
        if not learn:
            continue
        # The cache misses then overlap, instead of following one another.
        for counter in range(counters):
            look = _u64(counter if count_every else looks[t, counter])
            ledger = ledgers[bucket, 0 if count_every else counter, look]
            keys[counter] = _key(ledger, contexts[look, t])
            expect(slots, keys[counter], text[t])
        for counter in range(counters):
            seen, total = _count(slots, totals, keys[counter], text[t])
            for level in range(1, len(masks)):
                shorter = _count(slots, totals, keys[counter] | masks[level], text[t])
                if total == 0:
                    seen, total = shorter
            given[counter] = (seen + alpha) / (total + ALPHABET * alpha)
        for column in range(columns):
            look = _u64(looks[t, column])
            reward = given[look if count_every else _u64(column)]
            if log_reward:
                reward = 1 + np.log(reward) / _LOG_ALPHABET
            values[bucket, column, look] += rate * (reward - values[bucket, column, look])
            if rivalry == _HABIT:
                for other in range(menu):
                    habit = (1 - rate) * habits[bucket, column, other]
                    habits[bucket, column, other] = habit + _FLOOR
                habits[bucket, column, look] += rate


class Scan:
    """Columns, their counts and their bandits.

    `policy` is "bandit", "random", or one fixed offset for each column.
    """

    def __init__(
        self, settings: Columns, policy: str | Sequence[int], buckets: int, rng: np.random.Generator
    ) -> None:
        if policy not in ("bandit", "random") and (
            len(policy) != settings.columns or set(policy) - set(range(1, settings.menu + 1))
        ):
            raise ValueError(
                f"the offsets are {policy!r}, and must be {settings.columns} numbers "
                f"from 1 to {settings.menu}"
            )
        self.settings = settings
        self._policy = policy
        self._rng = rng
        # Columns are alike, so only these random ties decide which of them takes which offset.
        self.values = _TIE_BREAK * rng.random((buckets, settings.columns, settings.menu))
        self.habits = np.zeros_like(self.values)
        self.table = CountTable()
        self._ledgers = _ledgers(settings, buckets)
        # The table's sum for each key, which a reward would otherwise need 27 slots to find.
        contexts = 1 << SYMBOL_BITS * settings.span
        self._totals = np.zeros((contexts, self._ledgers.max() + 1), np.uint32)

    def learn(self, text: Symbols, start: int, buckets: Buckets) -> Looks:
        """Train on the positions from `start`, one for each bucket given. Returns the choices."""
        return self._run(text, start, buckets, learn=True)[0]

    def look(self, text: Symbols, buckets: Buckets) -> tuple[Looks, list[Counts]]:
        """With nothing learning or exploring: where each column looks, and the counts it finds."""
        looks, contexts = self._run(text, 0, buckets, learn=False)
        positions, given = np.arange(len(text)), self.settings
        keys = (
            _keys(self._ledgers[buckets, column, chosen], contexts[chosen, positions])
            for column, chosen in enumerate(looks.T)
        )
        return looks, [recall(self.table, each, given.span, given.fall_back) for each in keys]

    def _run(self, text: Symbols, start: int, buckets: Buckets, learn: bool) -> tuple[Looks, Keys]:
        given, stop = self.settings, start + len(buckets)
        if stop > len(text) or not ((buckets >= 0) & (buckets < len(self.values))).all():
            raise ValueError(f"each position needs one bucket, from 0 to {len(self.values) - 1}")
        offsets = range(1, given.menu + 1)
        contexts = np.array([View(given.span, back).keys(text, start, stop) for back in offsets])
        looks = self._imposed(len(buckets), learn)
        settings = (
            float(given.alpha),
            float(given.rate),
            float(given.inhibition),
            RIVALRIES.index(given.rivalry),
            given.reward == "log-probability",
            given.counting == "every",
        )
        worth = np.empty_like(self.values) if given.rivalry == "habit" else self.values
        counters = given.menu if given.counting == "every" else given.columns
        bandits = self.values, self.habits, worth, np.empty(given.menu)
        masks = blanks(given.span, given.fall_back)
        slots = self.table.reserve(len(looks) * counters * len(masks) if learn else 0)
        counts = slots, self._totals, self._ledgers, masks
        _scan(text[start:stop], contexts, buckets, looks, start, bandits, counts, settings, learn)
        return looks, contexts

    def _imposed(self, positions: int, learn: bool) -> Looks:
        """The choices that are not the bandit's: fixed, random or exploring."""
        shape, menu = (positions, self.settings.columns), self.settings.menu
        if not isinstance(self._policy, str):
            return np.tile(np.array(self._policy, np.int8) - 1, (positions, 1))
        share = 1 if self._policy == "random" else self.settings.exploration if learn else 0
        looks = np.full(shape, FREE, np.int8)
        if share:
            # One draw says both whether a column explores and where.
            draws = self._rng.random(shape).ravel()
            exploring = np.flatnonzero(draws < share)
            looks.ravel()[exploring] = draws[exploring] / share * menu
        return looks
