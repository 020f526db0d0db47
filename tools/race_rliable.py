"""The stratified bootstrap beside rliable's: whether they agree, and their processor times.

rliable needs an older pandas than ours, so it runs under another Python, which is the argument.
The two take turns, each in a new process that has loaded its libraries. This exits 1 if they
disagree, or if ours is less than twice as fast.
"""

import json
import statistics
import subprocess
import sys
import time

import numpy as np

TASKS, SEEDS, RESAMPLES, ROUNDS = 26, 100, 9_999, 5
FEW_TASKS = 3  # for the probability of improvement, which takes rliable minutes on them all
AGREEMENT = 0.04  # of the interval's width; the two draw other resamples
TIMES_AS_FAST = 2

Result = tuple[float, float, float]  # the estimate and its ends


def ours(statistic: str, a: np.ndarray, b: np.ndarray) -> Result:
    import xarray as xr

    import claimcube
    from claimcube.verdicts.intervals import bootstrap

    assert bootstrap.RESAMPLES == RESAMPLES
    data = xr.Dataset({"a": (("seed", "task"), a), "b": (("seed", "task"), b)})
    keys = {"replicate": "seed", "interval": "bootstrap", "strata": "task", "above": 0}
    if statistic == "iqm":
        result = claimcube.judge(data, 'a.iqm(["task", "seed"])', **keys)
    else:
        value = 'prob_better(a, b, "seed").mean("task")'
        result = claimcube.judge(data, value, paired=False, **keys)
    return result.estimate, result.low, result.high


def theirs(statistic: str, a: np.ndarray, b: np.ndarray) -> Result:
    from rliable import library, metrics

    np.random.seed(0)
    scores, function = a, metrics.aggregate_iqm
    if statistic != "iqm":
        scores, function = (a, b), metrics.probability_of_improvement
    estimates, ends = library.get_interval_estimates({"a": scores}, function, reps=RESAMPLES)
    return float(estimates["a"]), *ends["a"].ravel().tolist()


def measure(tool: str, statistic: str) -> None:
    """In the process of one turn."""
    levels = np.linspace(-2, 1, TASKS if statistic == "iqm" else FEW_TASKS)
    a, b = np.random.default_rng(0).lognormal(levels, 0.5, (2, SEEDS, len(levels)))
    interval = ours if tool == "ours" else theirs
    interval("iqm", a[:5, :2], b[:5, :2])
    start = time.process_time()
    result = interval(statistic, 1.1 * a, b)
    print(json.dumps([time.process_time() - start, result]))


def turn(python: str, tool: str, statistic: str) -> tuple[float, Result]:
    command = [python, __file__, "--measure", tool, statistic]
    return json.loads(subprocess.check_output(command))


def main(rival: str) -> int:
    is_met = True
    for statistic, rounds in (("iqm", ROUNDS), ("prob_better", 1)):
        ratios = []
        for _ in range(rounds):
            seconds, result = turn(sys.executable, "ours", statistic)
            their_seconds, expected = turn(rival, "rliable", statistic)
            ratios.append(their_seconds / seconds)
        print(f"{statistic}: ours    {np.round(result, 5)} in {seconds:.2f} s")
        print(f"{statistic}: rliable {np.round(expected, 5)} in {their_seconds:.2f} s")
        ratio = statistics.median(ratios)
        print(f"{statistic}: {ratio:.1f} times as fast ({min(ratios):.1f} to {max(ratios):.1f})")
        apart = np.abs(np.subtract(result, expected)) / (expected[2] - expected[1])
        is_met &= apart[0] < 1e-9 and apart.max() < AGREEMENT and ratio >= TIMES_AS_FAST
    print("Every target is met." if is_met else "A target is missed.")
    return int(not is_met)


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(*sys.argv[2:])
    else:
        sys.exit(main(sys.argv[1]))
