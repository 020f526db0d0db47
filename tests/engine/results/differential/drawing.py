"""What is tried: a seeded part, or under `make explore` the whole, in a new order each time."""

import os
import random
import sys

EXPLORING = os.environ.get("HYPOTHESIS_PROFILE") == "explore"
# To repeat a failure, set this to the seed that it names.
SEED = int(os.environ.get("DIFFERENTIAL_SEED", random.randrange(10**6) if EXPLORING else 0))
OBSERVERS = ["system", "python"] if sys.platform == "linux" else ["python"]


def drawn(choices, count, purpose):
    return random.Random(f"{SEED} {purpose}").sample(list(choices), count)
