"""A benchmark to start from. Import your own code here, and call it in place of `sorted`.

`claimcube bench --against HEAD` runs this same file on your working tree and on that commit.
"""

import random


class Sort:
    params = ([1_000, 10_000],)
    param_names = ("size",)

    def setup(self, size: int) -> None:
        """Runs before each call, and is not timed."""
        self.numbers = random.Random(0).choices(range(size), k=size)

    def time_sort(self, size: int) -> None:
        sorted(self.numbers)
