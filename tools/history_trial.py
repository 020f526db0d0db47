"""Whether `bench --history` names three planted steps among thirty commits, beside `asv run`."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from bench_trials import PACKAGE, bursts, commit, run

import claimcube

FUNCTIONS = "parse", "solve", "render"
STEPS, COMMITS = 240_000, 30  # of a loop, which take about 5 ms
FUNCTION = """
def {name}():
    total = {start}
    for step in range({steps}):
        total += step & 7
    return total
"""


def make_history(root: Path, rng: random.Random) -> set[tuple[int, str]]:
    """Gives each step's place and benchmark. A third of the other commits reach a benchmark."""
    root.mkdir()
    (root / "pyproject.toml").write_text(PACKAGE)
    claimcube.init(root, bench=True)
    (root / "benchmarks" / "sorting.py").unlink()
    benchmarks = "".join(f"def time_{name}():\n    toy.{name}()\n" for name in FUNCTIONS)
    (root / "benchmarks" / "toys.py").write_text(f"import toy\n\n{benchmarks}")
    (root / ".gitignore").write_text(".asv/\n__pycache__/\n")
    state = {name: {"start": 0, "steps": STEPS} for name in (*FUNCTIONS, "unused")}
    edits = [*FUNCTIONS, *["harmless", "unused", "docs"] * 9]
    rng.shuffle(edits)
    for place, edit in enumerate([None, *edits]):
        if edit in FUNCTIONS:
            state[edit]["steps"] = round(1.1 * STEPS)
        elif edit == "docs":
            (root / "README.md").write_text(f"Version {place}")
        elif edit:
            state["unused" if edit == "unused" else rng.choice(FUNCTIONS)]["start"] = place
        code = "".join(FUNCTION.format(name=name, **own) for name, own in state.items())
        (root / "toy.py").write_text(code)
        commit(root)
    return {(place, f"toys.time_{edit}") for place, edit in enumerate(edits) if edit in FUNCTIONS}


def timed(root: Path, *command: str) -> tuple[str, float]:
    start = time.perf_counter()
    done = run(root, *command)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout, time.perf_counter() - start


def ours(root: Path, commits: int) -> tuple[list[dict], set[tuple[int, str]], float]:
    command = "claimcube", "bench", "--history", f"HEAD~{commits}..HEAD", "--json"
    printed, seconds = timed(root, *command)
    history = json.loads(printed)
    places = {each["id"]: place for place, each in enumerate(history["commits"])}
    named = {(places[step["commit"]], step["benchmark"]) for step in history["steps"]}
    return history["commits"], named, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bursts", type=int, default=4, help="processes that make bursts of load")
    parser.add_argument("--seed", type=int, default=0, help="of the order of the commits")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "toy")
        planted = make_history(root, random.Random(given.seed))
        run(root, "asv", "machine", "--yes")
        run(root, "asv", "run", "--quick", f"HEAD~{COMMITS}^!")  # its environment is not timed
        with bursts(given.bursts):
            _, named, seconds = ours(root, COMMITS)
            print(f"claimcube: {len(named & planted)} of 3 steps, {len(named - planted)} others")
            _, theirs = timed(root, "asv", "run", f"HEAD~{COMMITS}..HEAD")
            print(f"{seconds:.0f} s, which is {seconds / theirs:.2f} of asv run's {theirs:.0f} s")
            (root / "toy.py").write_text((root / "toy.py").read_text().replace("& 7", "& 3", 1))
            commit(root)
            commits, _, seconds = ours(root, COMMITS + 1)
        anew = sum(not each["is_cached"] for each in commits)
        print(f"after one more commit: {anew} timed, in {seconds:.1f} s")
    sys.exit(named != planted or anew != 1)


if __name__ == "__main__":
    main()
