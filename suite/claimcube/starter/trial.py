"""An experiment to start from: one call turns one grid point into measurements."""

import random
import statistics


def measure(estimator: str, seed: int, samples: int) -> dict[str, float]:
    """How far an estimator lands from the centre, 0, when one sample in ten is wild."""
    rng = random.Random(seed)  # both estimators see the same data, so their difference is paired
    estimate = statistics.fmean if estimator == "mean" else statistics.median
    misses = []
    for _ in range(50):
        data = [rng.gauss(0, 10 if rng.random() < 0.1 else 1) for _ in range(samples)]
        misses.append(abs(estimate(data)))
    return {"error": statistics.fmean(misses)}
