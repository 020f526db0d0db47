"""How well the runtime gate works, beside `asv continuous --factor 1.05`, on toy projects.

Each trial is a whole run of a gate on a project whose last commit makes one edit.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import claimcube

TOY = """
import hashlib, time
from concurrent.futures import ThreadPoolExecutor

WORK, WAIT, THREADS, MEMORY, UNUSED = 1.0, 0.0, 2, 1.0, 0
BLOCK, FEW = bytes(10_000_000), round(60 * WORK)

def loop(steps):
    total = 0
    for step in range(steps):
        total += step & 7
    return total

def work(steps):
    loop(round(steps * WORK))
    if WAIT:
        time.sleep(WAIT)

def tiny():
    loop(FEW)

def pause():
    time.sleep(10 * WORK)

def digests():
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(hashlib.sha256, [BLOCK, BLOCK]))

def hold():
    return b"x" * round(200_000_000 * MEMORY)
"""
PACKAGE = """
build-system = { requires = ["hatchling"], build-backend = "hatchling.build" }
project = { name = "toy", version = "1" }
tool.hatch.build.include = ["toy.py"]
"""
FIVE_MS = "def time_work():\n    toy.work(240_000)\n"
FIFTY = "".join(f"def time_work_{i}():\n    toy.work({100 * (i + 1)})\n" for i in range(50))
SLOWER, SAME = {"WORK": 1.1}, {"UNUSED": 1}  # the second changes the code, so it is not skipped
# By name: the benchmarks, the edit, and the number of trials.
CASES = {
    "slower": (FIVE_MS, SLOWER, 20),
    "same": (FIVE_MS, SAME, 100),
    "fifty": (FIFTY, SAME, 20),
    "waiting": (FIVE_MS, {"WAIT": 0.0005}, 5),
    "serial": ("def time_digests():\n    toy.digests()\n", {"THREADS": 1}, 5),
    "memory": ("def peakmem_hold():\n    toy.hold()\n", {"MEMORY": 1.2}, 5),
    "microsecond": ("def time_tiny():\n    toy.tiny()\n", SLOWER, 5),
    "ten-seconds": ("def time_pause():\n    toy.pause()\n", SLOWER, 1),
}
GATES = {
    "claimcube": ["claimcube", "bench", "--against", "HEAD~", "--json"],
    "asv": ["asv", "continuous", "--factor", "1.05", "HEAD~", "HEAD"],
}


def commit(root: Path) -> None:
    identity = "-c", "user.name=trial", "-c", "user.email=trial@example.invalid"
    for command in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Edit"]):
        subprocess.run(["git", *identity, *command], cwd=root, check=True)


def make_project(root: Path, benchmarks: str, edit: dict[str, float], loose: bool) -> None:
    root.mkdir()
    if not loose:
        (root / "pyproject.toml").write_text(PACKAGE)
    claimcube.init(root, bench=True)
    (root / "benchmarks" / "sorting.py").unlink()
    (root / "benchmarks" / "toys.py").write_text(f"import toy\n\n{benchmarks}")
    (root / ".gitignore").write_text(".asv/\n__pycache__/\n")
    (root / "toy.py").write_text(TOY)
    commit(root)
    changes = "".join(f"{name} = {value}\n" for name, value in edit.items())
    (root / "toy.py").write_text(TOY.replace("BLOCK, FEW =", f"{changes}BLOCK, FEW ="))
    commit(root)


def burst(seed: int) -> None:
    """Busy about half of the time, in spells of 0.1 to 2 seconds."""
    rng = random.Random(seed)
    while True:
        end = time.monotonic() + rng.uniform(0.1, 2)
        while time.monotonic() < end:
            pass
        time.sleep(rng.uniform(0.1, 2))


@contextlib.contextmanager
def bursts(count: int):
    processes = [multiprocessing.Process(target=burst, args=(i,)) for i in range(count)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def run(root: Path, *command: str) -> subprocess.CompletedProcess[str]:
    own = {"HOME": str(root.parent), "CLAIMCUBE_CACHE": str(root.parent / "cache")}
    line = [sys.executable, "-m", *command]
    return subprocess.run(line, cwd=root, env=os.environ | own, capture_output=True, text=True)


def trial(gate: str, root: Path) -> tuple[str, float]:
    start = time.perf_counter()
    done = run(root, *GATES[gate])
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 1) or (gate == "asv" and "SIGNIFICANTLY" not in done.stdout):
        sys.exit(f"{gate} crashed:\n{done.stdout}{done.stderr}")
    if done.returncode or gate == "asv":
        return ("passed", "failed")[done.returncode], seconds
    verdicts = {claim["verdict"] for claim in json.loads(done.stdout)["claims"]}
    assert "skipped" not in verdicts, done.stdout
    return "passed" if verdicts == {"holds"} else "passed, undecided", seconds


def measure(name: str, trials: dict[str, int], loose: bool) -> None:
    """The gates take turns, so that both meet the same load."""
    with tempfile.TemporaryDirectory() as folder:
        root, outcomes, loads = Path(folder, "toy"), {gate: [] for gate in trials}, []
        make_project(root, *CASES[name][:2], loose)
        if trials["asv"]:  # its environment and its builds are made first, and are not timed
            run(root, "asv", "machine", "--yes")
            run(root, *GATES["asv"], "--quick")
        for number in range(max(trials.values())):
            for gate in (gate for gate in trials if number < trials[gate]):
                outcomes[gate].append(trial(gate, root))
                loads.append(os.getloadavg()[0])
                outcome, seconds = outcomes[gate][-1]
                print(
                    f"  {gate}: {outcome}; {seconds:.1f} s; load {loads[-1]:.1f}", file=sys.stderr
                )
    for gate, own in filter(lambda item: item[1], outcomes.items()):
        tally = ", ".join(f"{n} {outcome}" for outcome, n in Counter(o for o, _ in own).items())
        seconds, load = statistics.median(s for _, s in own), statistics.fmean(loads)
        print(
            f"{name}, {gate}: of {len(own)}, {tally}; {seconds:.2f} s; load {load:.1f}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--trials", type=int, help="of claimcube; else each case's own number")
    parser.add_argument("--asv", type=int, default=5, help="trials of asv, at most")
    parser.add_argument("--bursts", type=int, default=0, help="processes that make bursts of load")
    parser.add_argument("--loose", action="store_true", help="no package, so asv installs nothing")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()!r}")
    with bursts(given.bursts):
        for name in given.cases or CASES:
            trials = given.trials or CASES[name][2]
            measure(name, {"claimcube": trials, "asv": min(trials, given.asv)}, given.loose)


if __name__ == "__main__":
    main()
