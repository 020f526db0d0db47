"""Kill fifty runs at random moments, then start four at once: no finished cell may be lost."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import xarray as xr

KILLS, WORKERS, CELLS = 50, 2, 2000
# A worker logs each cell as it starts. All but its last are finished, and must never run again.
TRIAL = """
import os, random, time
def measure(i):
    with open("started", "a") as log:
        log.write(f"{os.getppid()} {i}\\n")
    time.sleep(0.01)
    return {"x": random.Random(i).random()}
"""
CLAIMS = f'[experiment.e]\nrun = "trial:measure"\ngrid.i = {list(range(CELLS))}'


def start(folder: Path, cache: str, output: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "claimcube", "run", "t/e", "--jobs", str(WORKERS)]
    command += ["--cache", cache, "-o", output]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)


def started(folder: Path) -> list[list[str]]:
    log = folder / "started"
    rows = [row.split() for row in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    return rows


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), random.Random(0)
        (folder / "claims").mkdir()
        (folder / "claims/t.toml").write_text(CLAIMS)
        (folder / "trial.py").write_text(TRIAL)
        start(folder, "quiet", "undisturbed.nc").wait()
        started(folder)
        finished: set[str] = set()
        lost, struck = 0, Counter[str]()
        for _ in range(KILLS):
            run = start(folder, "shared", "killed.nc")
            time.sleep(rng.uniform(0.05, 0.9))
            run.kill()
            run.wait()
            time.sleep(0.05)
            rows = started(folder)
            struck["among cells" if rows else "with no cell running"] += 1
            lost += sum(cell in finished for _, cell in rows)
            finished |= {cell for _, cell in rows} - set(dict(rows).values())
        runs = [start(folder, "shared", f"{n}.nc") for n in range(4)]
        failed = sum(run.wait() != 0 for run in runs)
        lost += sum(cell in finished for _, cell in started(folder))
        expected = xr.load_dataset(folder / "undisturbed.nc")
        equal = sum(expected.equals(xr.load_dataset(folder / f"{n}.nc")) for n in range(4))
    print(f"{KILLS} kills {dict(struck)}: {len(finished)} of {CELLS} cells finished, {lost} lost")
    print(f"4 runs at once: {failed} failed, {equal} cubes equal the undisturbed one")
    return int(bool(lost or failed or equal < 4))


if __name__ == "__main__":
    sys.exit(main())
