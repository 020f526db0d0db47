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
from substrates.attention.columns import RIVALRIES, Columns
from substrates.attention.memory import Floats
from substrates.attention.tally import NOTHING, Numbers, Stretch, Tally, count, expect
from substrates.counts.table import Counts
from substrates.jit import inlined, kernel
from substrates.text import ALPHABET, Symbols

# (positions, columns): each column's offset less one, or FREE where its bandit is still to choose.
Looks = NDArray[np.int8]
FREE = -1

_HABIT, _ROTATING = RIVALRIES.index("habit"), RIVALRIES.index("rotating")
_LOG_ALPHABET = float(np.log(ALPHABET))
_TIE_BREAK = 1e-6
_u64: Any = np.uint64  # an unsigned index spares numba's test for a negative one
# Keeps the habit of an offset that is never taken from decaying into slow denormal numbers.
_FLOOR = 1e-200


def _owners(settings: Columns, buckets: int) -> Numbers:
    """(buckets, columns): the number of the set of counts that a column reads."""
    own = settings.counting == "chosen"
    apart = buckets if settings.by_bucket else 1, settings.columns if own else 1
    numbers = np.arange(np.prod(apart), dtype=np.uint32).reshape(apart)
    return np.broadcast_to(numbers, (buckets, settings.columns)).copy()


@inlined
def _choose_by_habit(
    looks: Looks, values: Floats, habits: Floats, inhibition: float, crowd: Floats
) -> None:
    """Each column chooses alone, and an offset costs `inhibition` times its rivals' habits."""
    columns, menu = values.shape
    for look in range(menu):
        total = 0.0
        for column in range(columns):
            total += habits[column, look]
        crowd[look] = total
    for column in range(columns):
        chosen, best = 0, -np.inf
        for look in range(menu):
            net = values[column, look] - inhibition * (crowd[look] - habits[column, look])
            chosen = look if net > best else chosen
            best = net if net > best else best
        looks[column] = chosen if looks[column] == FREE else looks[column]


@inlined
def _choose_in_turn(
    looks: Looks, values: Floats, first: int, inhibition: float, taken: Floats
) -> None:
    """Columns choose in turn from `first`, and each choice makes its offset `inhibition` dearer."""
    columns, menu = values.shape
    for look in range(menu):
        taken[look] = 0
    column = _u64(first)
    for _ in range(columns):
        chosen, best = 0, -np.inf
        for look in range(menu):
            net = values[column, look] - inhibition * taken[look]
            chosen = look if net > best else chosen
            best = net if net > best else best
        chosen = chosen if looks[column] == FREE else looks[column]
        looks[column] = chosen
        taken[_u64(chosen)] += 1
        column = column + _u64(1) if column + _u64(1) < _u64(columns) else _u64(0)


@kernel
def _scan(
    stretch: Stretch,
    buckets: Buckets,
    looks: Looks,
    start: int,
    bandits: tuple[Floats, Floats, Floats, Numbers],
    settings: tuple[float, float, float, int, bool, bool],
    learn: bool,
) -> None:
    values, habits, scratch, owners = bandits
    alpha, rate, inhibition, rivalry, log_reward, count_every = settings
    _, columns, menu = values.shape
    for t in range(len(looks)):
        bucket = _u64(buckets[t])
        value, habit = values[bucket], habits[bucket]
        if rivalry == _HABIT:
            _choose_by_habit(looks[t], value, habit, inhibition, scratch)
        else:
            first = (start + t) % columns if rivalry == _ROTATING else 0
            _choose_in_turn(looks[t], value, first, inhibition, scratch)
        if not learn:
            continue
        expect(stretch, t)
        for counter in range(menu if count_every else columns):
            look = _u64(counter if count_every else looks[t, counter])
            seen, total = count(stretch, t, look, owners[bucket, 0 if count_every else counter])
            scratch[counter] = (seen + alpha) / (total + ALPHABET * alpha)
        if rivalry == _HABIT:
            for each in range(habit.size):
                habit.flat[each] = (1 - rate) * habit.flat[each] + _FLOOR
        for column in range(columns):
            look = _u64(looks[t, column])
            reward = scratch[look if count_every else _u64(column)]
            if log_reward:
                reward = 1 + np.log(reward) / _LOG_ALPHABET
            value[column, look] += rate * (reward - value[column, look])
            if rivalry == _HABIT:
                habit[column, look] += rate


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
        self._owners = _owners(settings, buckets)
        self.tally = Tally(settings, int(self._owners.max()) + 1)

    def learn(self, text: Symbols, start: int, buckets: Buckets) -> Looks:
        """Train on the positions from `start`, one for each bucket given. Returns the choices."""
        return self._run(text, start, buckets, learn=True)

    def look(self, text: Symbols, buckets: Buckets) -> tuple[Looks, Counts]:
        """With nothing learning or exploring: where each column looks, and the counts it finds."""
        looks = self._run(text, 0, buckets, learn=False)
        return looks, self.tally.recall(text, looks, self._owners[buckets])

    def _run(self, text: Symbols, start: int, buckets: Buckets, learn: bool) -> Looks:
        given, stop = self.settings, start + len(buckets)
        if stop > len(text) or not ((buckets >= 0) & (buckets < len(self.values))).all():
            raise ValueError(f"each position needs one bucket, from 0 to {len(self.values) - 1}")
        looks = self._imposed(len(buckets), learn)
        settings = (
            float(given.alpha),
            float(given.rate),
            float(given.inhibition),
            RIVALRIES.index(given.rivalry),
            given.reward == "log-probability",
            given.counting == "every",
        )
        bandits = self.values, self.habits, np.empty(max(given.menu, given.columns)), self._owners
        stretch = self.tally.prepare(text, start, stop) if learn else NOTHING
        _scan(stretch, buckets, looks, start, bandits, settings, learn)
        return looks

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
