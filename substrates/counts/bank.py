"""The voting bank: columns that each count under one view, pooled geometrically."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from substrates.counts.column import Column
from substrates.counts.mixing import Floats, Pooled, pool
from substrates.counts.views import View
from substrates.text import Symbols

_VIEW = re.compile(r"(?P<span>\d+)(?P<classes>c)?(?:@(?P<offset>\d+))?")


def parse_views(written: str) -> list[View]:
    """Views written as in "5 3@2 4c": a span, `c` for classes, `@` for an offset other than 1."""
    views = []
    for word in written.split():
        if not (parts := _VIEW.fullmatch(word)):
            raise ValueError(f"{word!r} is not a view: write one as 5, 3@2 or 4c")
        views.append(View(int(parts["span"]), int(parts["offset"] or 1), bool(parts["classes"])))
    return views


@dataclass(frozen=True, kw_only=True)
class Vote:
    """How columns make one prediction."""

    alpha: float  # added to every count
    power: float  # of a column's confidence, which gives its weight: at 0 all weigh alike
    fall_back: bool  # on an unseen context, use the longest end of it that was seen; or abstain


class Bank:
    """A fixed set of columns, which all count every character."""

    def __init__(self, views: Iterable[View], vote: Vote) -> None:
        self.columns = [Column(view, vote.fall_back) for view in views]
        if not self.columns:
            raise ValueError("a bank needs at least one view")
        self.vote = vote
        self._past = np.empty(0, np.uint8)
        self._remembered = max(view.reach for view in self.views)

    @property
    def views(self) -> list[View]:
        return [column.view for column in self.columns]

    def learn(self, text: Symbols) -> None:
        """Count a text, or the next chunk of one."""
        joined = np.concatenate([self._past, text])
        for column in self.columns:
            column.learn(joined, len(self._past))
        self._past = joined[max(len(joined) - self._remembered, 0) :].copy()

    def poll(self, text: Symbols, keep: bool = False) -> Pooled:
        """The prediction at each position, and each column's share in it. See `Column.recall`."""
        counts = (column.recall(text, keep) for column in self.columns)
        return pool(counts, alpha=self.vote.alpha, power=self.vote.power)

    def predict(self, text: Symbols) -> Floats:
        """Row t is the distribution of text[t] given text[:t]."""
        return self.poll(text).distribution

    def contexts(self) -> int:
        """How many contexts have counts, over all columns."""
        return sum(column.contexts() for column in self.columns)
