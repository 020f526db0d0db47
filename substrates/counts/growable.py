"""Grow, then prune: a bank that adds a longer view whenever its gain on a probe text slows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from substrates.counts.bank import Bank, Vote
from substrates.counts.column import Column
from substrates.counts.mixing import Floats
from substrates.counts.views import View
from substrates.text import CONTEXT_ONLY, Symbols, bits_per_character

# How much each column was used at each position, from its shares of the vote (columns, positions).
USES: dict[str, Callable[[Floats], np.ndarray]] = {
    "share": lambda shares: shares,
    "wins": lambda shares: (shares == shares.max(axis=0)) & (shares > 0),
    "votes": lambda shares: shares > 0,
}


@dataclass(frozen=True, kw_only=True)
class Growth:
    """When a bank adds a column, and which it drops."""

    ladder: Sequence[View]  # the views to add, each once and in this order
    chunk: int  # characters between checks
    window: int  # checks over which a drop in bits, and a duty cycle, are read
    fraction: float  # grow when the drop is down to this much of the column set's best
    cap: int
    prune: bool  # at the cap, make room; or else stop growing
    grace: int  # checks for which a new column is safe
    duty: str  # a key of USES

    def __post_init__(self) -> None:
        if min(self.chunk, self.window) < 1 or self.grace < 0 or not 0 <= self.fraction <= 1:
            raise ValueError(
                f"chunk ({self.chunk}) and window ({self.window}) must be at least 1, "
                f"grace ({self.grace}) at least 0, and fraction ({self.fraction}) from 0 to 1"
            )
        if self.duty not in USES:
            raise ValueError(f"duty is {self.duty!r}, and must be one of {', '.join(USES)}")


def has_slowed(bits: Sequence[float], window: int, fraction: float) -> bool:
    """Whether the latest drop over `window` checks is down to `fraction` of the best such drop."""
    drops = [earlier - later for earlier, later in zip(bits, bits[window:], strict=False)]
    return bool(drops) and drops[-1] <= fraction * max(drops)


class GrowableBank(Bank):
    """Checks itself on `probe` after every chunk. A new column starts empty."""

    def __init__(self, views: Iterable[View], vote: Vote, growth: Growth, probe: Symbols) -> None:
        super().__init__(views, vote)
        if len(self.columns) > growth.cap:
            raise ValueError(f"the cap ({growth.cap}) is under the {len(self.columns)} first views")
        if len(probe) <= CONTEXT_ONLY:
            raise ValueError(f"the probe ({len(probe)}) needs more than {CONTEXT_ONLY} characters")
        self.growth = growth
        self.pruned: list[View] = []
        self._remembered = max(view.reach for view in [*self.views, *growth.ladder])
        self._probe = probe
        self._ladder = list(growth.ladder)
        self._until_check = growth.chunk
        self._bits: list[float] = []  # at each check since the columns last changed
        self._duties: dict[Column, list[float]] = {column: [] for column in self.columns}

    def learn(self, text: Symbols) -> None:
        """Checks fall every `chunk` characters, however the text is handed in."""
        while self._may_grow() and len(text) >= self._until_check:
            super().learn(text[: self._until_check])
            text, self._until_check = text[self._until_check :], self.growth.chunk
            self._check()
        if not self._may_grow():  # then it never asks about the probe again
            for column in self.columns:
                column.release()
        super().learn(text)
        self._until_check -= len(text)

    def finish(self) -> None:
        """Stop growing, and learn the probe: it is the end of the training text."""
        self._ladder = []
        self.learn(self._probe)

    def _may_grow(self) -> bool:
        return bool(self._ladder) and (self.growth.prune or len(self.columns) < self.growth.cap)

    def _check(self) -> None:
        distribution, shares = self.poll(self._probe, keep=True)
        self._bits.append(bits_per_character(lambda _: distribution, self._probe))
        duties = USES[self.growth.duty](shares[:, CONTEXT_ONLY:]).mean(axis=1)
        for column, duty in zip(self.columns, duties, strict=True):
            self._duties[column].append(duty)
        if not has_slowed(self._bits, self.growth.window, self.growth.fraction):
            return
        if len(self.columns) == self.growth.cap:
            self._prune()
        if len(self.columns) < self.growth.cap:
            self.columns.append(Column(self._ladder.pop(0), self.vote.fall_back))
            self._duties[self.columns[-1]] = []
            # An empty column abstains, so this check is also the new set's first.
            self._bits = self._bits[-1:]

    def _prune(self) -> None:
        """Drop the least used of the columns that are past their grace, if any is."""
        recent = {
            column: float(np.mean(duties[-self.growth.window :]))
            for column, duties in self._duties.items()
            if len(duties) > self.growth.grace
        }
        if recent:
            least = min(recent, key=recent.__getitem__)
            self.columns.remove(least)
            del self._duties[least]
            self.pruned.append(least.view)
