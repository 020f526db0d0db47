"""The voting bank and its growth in plain Python, a character at a time: the oracle."""

import math
from collections import Counter, defaultdict

from substrates.text import ALPHABET, CLASS_OF, CONTEXT_ONLY


class PlainColumn:
    def __init__(self, view, rule):
        self.view, self.rule = view, rule
        self.seen = defaultdict(Counter)
        self.duties = []

    def context(self, text, t):
        last = t - self.view.offset
        places = range(last - self.view.span + 1, last + 1)
        return tuple(
            None if place < 0 else int(CLASS_OF[text[place]]) if self.view.classes else text[place]
            for place in places
        )

    def learn(self, text, t):
        for context in self.contexts(text, t):
            self.seen[context][text[t]] += 1

    def contexts(self, text, t):
        whole = self.context(text, t)
        return [whole[cut:] for cut in range(len(whole) + 1 if self.rule.fall_back else 1)]

    def vote(self, text, t):
        known = [self.seen[context] for context in self.contexts(text, t) if context in self.seen]
        counts, alpha = known[0] if known else Counter(), self.rule.alpha
        p = [(counts[s] + alpha) / (counts.total() + ALPHABET * alpha) for s in range(ALPHABET)]
        confidence = 1 + sum(x * math.log(x) for x in p) / math.log(ALPHABET)
        return p, confidence**self.rule.power if counts else 0


def poll(columns, text, t):
    """The distribution of text[t], and each column's share in it."""
    votes = [column.vote(text, t) for column in columns]
    total = sum(weight for _, weight in votes) or 1
    pooled = [math.prod(p[s] ** (weight / total) for p, weight in votes) for s in range(ALPHABET)]
    return [x / sum(pooled) for x in pooled], [weight / total for _, weight in votes]


def fixed(views, rule, text):
    columns = [PlainColumn(view, rule) for view in views]
    for t in range(len(text)):
        for column in columns:
            column.learn(text, t)
    return columns


def _duty(kind, shares, i):
    if kind == "wins":
        return shares[i] == max(shares) > 0
    return shares[i] > 0 if kind == "votes" else shares[i]


def grown(views, rule, growth, text, probe_length):
    """The final columns and the pruned views, after a text whose tail is the probe."""
    columns, ladder, pruned = [PlainColumn(view, rule) for view in views], list(growth.ladder), []
    probe, scored = text[-probe_length:], range(CONTEXT_ONLY, probe_length)
    bits, best = [], -math.inf
    for t in range(len(text)):
        for column in columns:
            column.learn(text, t)
        if (t + 1) % growth.chunk or t >= len(text) - probe_length or not ladder:
            continue
        polls = {u: poll(columns, probe, u) for u in scored}
        bits.append(-sum(math.log2(polls[u][0][probe[u]]) for u in scored) / len(scored))
        for i, column in enumerate(columns):
            column.duties.append(sum(_duty(growth.duty, polls[u][1], i) for u in scored))
        if len(bits) <= growth.window:
            continue
        drop = bits[-1 - growth.window] - bits[-1]
        best = max(best, drop)
        if drop > growth.fraction * best:
            continue
        old = [column for column in columns if len(column.duties) > growth.grace]
        if len(columns) == growth.cap and growth.prune and old:
            least = min(old, key=lambda column: sum(column.duties[-growth.window :]))
            columns.remove(least)
            pruned.append(least.view)
        if len(columns) < growth.cap:
            columns.append(PlainColumn(ladder.pop(0), rule))
            bits, best = bits[-1:], -math.inf
    return columns, pruned
