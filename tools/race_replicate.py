"""Time `make replicate` from an empty cache, here and at another commit, in turns."""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import claimcube

ROOT = Path(__file__).parents[1]
REPLICATE = ["-m", "claimcube", "replicate", "--kind", "finding", "--kind", "figure"]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    headlines_after: float
    largest_process_mb: float


def cold_run(tree: Path, headlines: set[str]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {
            "CLAIMCUBE_CACHE": f"{scratch}/cache",
            "PYTHONPATH": os.pathsep.join([str(tree / "suite"), str(tree)]),
        }
        command = [sys.executable, *REPLICATE, "--output", f"{scratch}/results"]
        start, shown = time.perf_counter(), dict[str, float]()
        process = subprocess.Popen(
            command, cwd=tree, env=environment, stdout=subprocess.PIPE, text=True
        )
        assert process.stdout
        for line in process.stdout:
            shown.setdefault(line.partition(" ")[0].strip(), time.perf_counter() - start)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"replicate failed in {tree}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    last_headline = max(shown[headline] for headline in headlines)
    return Run(seconds, usage.ru_utime + usage.ru_stime, last_headline, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the commit to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if "CLAIMCUBE_TEXT8" not in os.environ:
        parser.error("set CLAIMCUBE_TEXT8, or every run would download the text")
    listed = claimcube.list_claims(claims=ROOT / "claims")
    headlines = {result.id for result in listed if result.claim and result.claim.headline}
    with tempfile.TemporaryDirectory() as base:
        archive = subprocess.check_output(["git", "archive", options.base], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", base], input=archive, check=True)
        trees = {"here": ROOT, options.base: Path(base)}
        for tree in trees.values():
            for package in ("suite", "substrates"):
                compileall.compile_dir(tree / package, quiet=1)
        ratios = []
        for _ in range(options.rounds):
            runs = {name: cold_run(tree, headlines) for name, tree in trees.items()}
            for name, run in runs.items():
                figures = ", ".join(f"{key} {value:.1f}" for key, value in run._asdict().items())
                print(f"{name}: {figures}", flush=True)
            ratios.append(runs[options.base].seconds / runs["here"].seconds)
    print(f"{statistics.median(ratios):.2f} times as fast as {options.base}")


if __name__ == "__main__":
    main()
