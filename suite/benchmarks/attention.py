"""The guided scan: eight columns, two buckets."""

import numpy as np

from substrates.attention.buckets import HandSet
from substrates.attention.columns import Columns
from substrates.attention.reader import Reader
from substrates.attention.scan import Scan
from substrates.text import split

from .texts import text_file

COLUMNS = Columns(
    columns=8,
    menu=8,
    span=3,
    alpha=0.05,
    exploration=0.1,
    rate=0.02,
    reward="probability",
    inhibition=1.0,
    rivalry="rotating",
    counting="chosen",
    by_bucket=False,
    fall_back=False,
)
BUCKETS, LEAK = 2, 0.05


def trained(text):
    scan = Scan(COLUMNS, "bandit", BUCKETS, np.random.default_rng(0))
    reader = Reader(scan, HandSet(BUCKETS, ["late-in-word"]), LEAK)
    reader.learn(text)
    return reader


class GuidedScan:
    params = (200_000, 2_000_000)
    param_names = ("scale",)

    def setup(self, scale):
        self.train, self.held_out = split(text_file(scale), scale, 20_000)
        trained(self.train[:40_000]).read(self.held_out[:100])

    def time_learn(self, scale):
        trained(self.train)

    def time_learn_and_read(self, scale):
        trained(self.train).read(self.held_out)

    def peakmem_learn(self, scale):
        trained(self.train)
