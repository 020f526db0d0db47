"""The online stack, the count head on its winners, and the probe."""

from dataclasses import replace

import numpy as np

from substrates import text
from substrates.probe import Probe
from substrates.stacks.head import CountHead
from substrates.stacks.stack import Design, Rule, Stack

from .texts import text_file

DENSE = Design(2, 64, 4, "relu", 1.4, 2.0)
SPARSE = Design(2, 128, 4, "relu", 1.4, 2.0, winners=8, boost=5, duty_rate=0.001, non_negative=True)
APICAL = Rule("feedback", 0.02, 0.085, norm_cap=0.028)
ARMS = {
    "gated": (DENSE, Rule("feedback", 0.02, 0.085, norm_cap=0.028, gate="excess", burst_cap=2)),
    "backprop": (DENSE, Rule("backprop", 0.085, 0.085)),
    "sparse": (SPARSE, APICAL),
    "sparse-input": (replace(DENSE, activation="tanh", code_units=128, code_winners=16), APICAL),
    "primed": (replace(DENSE, activation="tanh", priming=0.3), APICAL),
}


class OnlineStack:
    params = (list(ARMS), [12_600, 70_000])
    param_names = ("arm", "steps")

    def setup(self, arm, steps):
        self.text = text.read(text_file(steps), steps)
        Stack(*ARMS[arm], seed=0).learn(self.text[:10])

    def time_learn(self, arm, steps):
        Stack(*ARMS[arm], seed=0).learn(self.text)

    peakmem_learn = time_learn


class WinnerCounts:
    params = ([18_000, 100_000],)
    param_names = ("scale",)

    def setup(self, scale):
        if hasattr(self, "stack"):  # asv sets up before each call, and nothing here is used up
            return
        self.train, self.held_out = text.split(text_file(scale), scale, 3_000)
        self.stack = Stack(SPARSE, APICAL, seed=0)
        self.stack.learn(self.train[:5_000])
        self.time_count_and_predict(scale)

    def time_count_and_predict(self, scale):
        head = CountHead(self.stack, ladder="every-size", alpha=0.05, backoff=0.4)
        head.learn(self.train)
        head.predict(self.held_out)

    peakmem_count_and_predict = time_count_and_predict


class AbstractionProbe:
    params = ([64, 256],)
    param_names = ("units",)

    def setup(self, units):
        self.text = text.read(text_file(3_000), 3_000)
        self.code = np.random.default_rng(0).random((3_000, units), np.float32)

    def time_score(self, units):
        Probe("next-class", "current", "ridge", 0.01, seed=0).score(self.code, self.text, "class")

    peakmem_score = time_score

    def time_logistic_score(self, units):
        probe = Probe("next-class", "current", "logistic", 0.01, seed=0)
        probe.score(self.code, self.text, "class")
