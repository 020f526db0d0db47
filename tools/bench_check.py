"""Is HEAD slower than a base commit? Exits 1 on a slowdown, and 2 on a crashed benchmark.

`asv continuous` does the timing. Its own exit code will not do: it is 2 as well when a benchmark is
newer than the base, and one noisy moment makes it 1.
"""

import argparse
import itertools
import json
import math
import re
import subprocess
import sys
from pathlib import Path

from claimcube import UsageError
from claimcube.git import commit_of, state

FACTOR = 1.5  # less than this raises false alarms on a shared machine
ATTEMPTS = 3  # a slowdown is real if it shows every time
RESULTS = Path(".asv/results")

Timings = dict[tuple[str, str], float | None]  # by benchmark and parameters; None for a crash


def result_files(commit: str) -> list[Path]:
    return sorted(RESULTS.glob(f"*/{commit[:8]}-*.json"), key=lambda path: path.stat().st_mtime)


def timings(commit: str) -> Timings:
    found: Timings = {}
    for path in result_files(commit):
        stored = json.loads(path.read_text())
        for name, row in stored["results"].items():
            fields = dict(zip(stored["result_columns"], row, strict=False))
            cases = [", ".join(case) for case in itertools.product(*fields["params"])]
            for case, seconds in zip(cases, fields["result"] or [None] * len(cases), strict=True):
                found[name, case] = seconds
    return found


def measure(base: str, head: str, patterns: list[str]) -> tuple[Timings, Timings]:
    """Only what is timed now counts, so earlier results wait aside, and are then put back."""
    earlier = {path: path.read_bytes() for commit in (base, head) for path in result_files(commit)}
    for path in earlier:
        path.unlink()
    command = [sys.executable, "-m", "asv", "continuous", "--factor", str(FACTOR), "--show-stderr"]
    command += ["--attribute", "rounds=1", "--attribute", "repeat=(3, 5, 1.0)"]
    try:
        subprocess.run([*command, *(f"--bench={pattern}" for pattern in patterns), base, head])
        return timings(base), timings(head)
    finally:
        for path in result_files(base) + result_files(head):
            path.unlink()
        for path, content in earlier.items():
            path.write_bytes(content)


def slowdowns(before: Timings, after: Timings) -> dict[tuple[str, str], float]:
    """A benchmark that is skipped (NaN), or that cannot run on the base, has no ratio."""
    ratios = {key: (now or 0) / (before.get(key) or math.nan) for key, now in after.items()}
    return {key: ratio for key, ratio in ratios.items() if ratio > FACTOR}


def crashes(after: Timings) -> list[tuple[str, str]]:
    return [key for key, seconds in after.items() if seconds is None]


def judge(base: str, head: str, patterns: list[str]) -> int:
    suspects: dict[tuple[str, str], float] | None = None
    for _ in range(ATTEMPTS):
        before, after = measure(base, head, patterns)
        if not after or crashes(after):
            for name, case in crashes(after):
                print(f"crashed: {name}({case})")
            print("bench-check incomplete: a benchmark or the build crashed")
            return 2
        if not any(before.values()):
            print("bench-check incomplete: no benchmark runs on the base commit")
            return 2
        slow = slowdowns(before, after)
        suspects = {
            key: ratio for key, ratio in slow.items() if suspects is None or key in suspects
        }
        if not suspects:
            print(f"bench-check passed: nothing is {FACTOR} times slower")
            return 0
        patterns = [f"^{re.escape(name)}($|\\()" for name in {name for name, _ in suspects}]
    for (name, case), ratio in (suspects or {}).items():
        print(f"slower: {name}({case}) takes {ratio:.2f} times as long")
    print("bench-check failed")
    return 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base")
    parser.add_argument("--bench", default="", help="only benchmarks that match this regex")
    given = parser.parse_args()
    try:
        base, head = (commit_of(Path.cwd(), revision) for revision in (given.base, "HEAD"))
    except UsageError as mistake:
        print(f"error: {mistake}", file=sys.stderr)
        return 2
    if state(Path.cwd())[1]:
        print("Only commits are timed: your uncommitted changes to the models are not.")
    if base == head:
        print(f"bench-check passed: {given.base} is HEAD")
        return 0
    return judge(base, head, [rf"^(?=.*\.time_).*(?:{given.bench})"])


if __name__ == "__main__":
    sys.exit(main())
