"""What a checkpoint of 2 GB adds to a check, and what is kept of a gigabyte that a cell prints."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import claimcube

STUDY = """
def fit(folder, megabytes):
    with open(folder / "checkpoint", "wb") as file:
        file.truncate(megabytes * 10**6)
def score(model, turn):
    return {"size": (model / "checkpoint").stat().st_size}
def talk():
    print("the start")
    for _ in range(1000):
        print(("." * 99 + "\\n") * 10_000, end="")
    print("the end")
    return {"x": 1}
"""
CLAIMS = """
[experiment.train]
run = "study:fit"
outputs = "folder"
params.megabytes = 1
[experiment.test]
run = "study:score"
needs.model = "train"
params.turn = 0
[experiment.talk]
run = "study:talk"
[claim.saved]
experiment = "test"
value = "size"
above = 0
"""
MOST_ADDED = 0.25  # seconds, which is far less than hashing or copying it takes


def seconds(*arguments: str) -> float:
    began, command = time.perf_counter(), [sys.executable, "-m", "claimcube", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - began


def added(turn: int) -> float:
    """By the large checkpoint, over one of a megabyte."""
    large, small = (
        seconds("check", "--set", f"megabytes={size}", "--set", f"turn={turn}")
        for size in (2000, 1)
    )
    return large - small


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        (project := Path(name, "project")).joinpath("claims").mkdir(parents=True)
        (project / "study.py").write_text(STUDY)
        (project / "claims/t.toml").write_text(CLAIMS)
        os.chdir(project)
        os.environ["CLAIMCUBE_CACHE"] = f"{name}/cache"
        first = added(0)
        cached = statistics.median(added(0) for _ in range(7))
        evaluated = statistics.median(added(turn) for turn in range(1, 8))
        talking = seconds("run", "t/talk")
        (log,) = claimcube.logs("t/talk")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"A checkpoint of 2 GB adds {first:.2f} s to the first check, {cached:.3f} s to a cached")
    print(f"one, and {evaluated:.3f} s to one that evaluates it again.")
    print(f"Printing 1 GB took {talking:.1f} s, and {len(log.text):,} bytes were kept.")
    print(f"The largest process took {peak:.0f} MB.")
    has_both_ends = log.text.startswith("the start\n") and log.text.endswith("the end\n")
    return int(max(cached, evaluated) > MOST_ADDED or not has_both_ends)


if __name__ == "__main__":
    sys.exit(main())
