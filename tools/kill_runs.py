"""Kill runs at random moments, then start four at once: no finished cell may be lost.

Then the same with two stages, whose training is edited between kills.
"""

import contextlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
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

STAGE_KILLS, STEPS = 30, 10
TRAIN = f"""
import time
def fit(i, folder):
    done = {{path.read_text() for path in folder.glob("*.step")}}
    with open("seen", "a") as log:
        print("foreign" if done - {{"VERSION"}} else "resumed" if done else "began", file=log)
    for step in range(len(list(folder.glob("*.step"))), {STEPS}):
        (folder / "next").write_text("VERSION")
        (folder / "next").rename(folder / f"{{step}}.step")
        time.sleep(0.02)
"""
EVALUATE = f"""
import time
def score(model):
    steps = [int(path.read_text()) for path in model.iterdir()]
    with open("seen", "a") as log:
        print("whole" if len(steps) == {STEPS} and len(set(steps)) == 1 else "half", file=log)
    time.sleep(0.1)
    return {{"x": sum(steps)}}
"""
STAGES = """
[experiment.train]
run = "train:fit"
outputs = "folder"
grid.i = { count = 16 }
[experiment.e]
run = "evaluate:score"
needs.model = "train"
"""


def start(folder: Path, cache: str, output: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "claimcube", "run", "t/e", "--jobs", str(WORKERS)]
    command += ["--cache", cache, "-o", output]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)


def started(folder: Path) -> list[list[str]]:
    log = folder / "started"
    rows = [row.split() for row in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    return rows


def plain_cells() -> int:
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


def kill(run: subprocess.Popen[bytes], with_workers: bool) -> None:
    """With its workers, as when a machine loses power, no one gets to tidy up."""
    is_running = with_workers and run.poll() is None
    workers = psutil.Process(run.pid).children(recursive=True) if is_running else []
    for process in (*workers, run):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    run.wait()


def stages() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder, rng, version = Path(name), random.Random(0), 1
        (folder / "claims").mkdir()
        (folder / "claims/t.toml").write_text(STAGES)
        (folder / "evaluate.py").write_text(EVALUATE)
        (log := folder / "seen").touch()
        for count in range(STAGE_KILLS):
            version = 3 - version if count % 5 == 4 else version
            (folder / "train.py").write_text(TRAIN.replace("VERSION", str(version)))
            run = start(folder, "shared", "killed.nc")
            before = log.stat().st_size
            while log.stat().st_size == before and run.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.5))
            kill(run, with_workers=count % 2 == 1)
        runs = [start(folder, "shared", f"{n}.nc") for n in range(4)]
        failed = sum(run.wait() != 0 for run in runs)
        cubes = [xr.load_dataset(folder / f"{n}.nc") for n in range(4)]
        right = sum(bool((cube.x == version * STEPS).all()) for cube in cubes)
        seen = Counter(log.read_text().split())
    print(
        f"{STAGE_KILLS} kills of two stages: {seen['resumed']} trainings resumed, "
        f"{seen['foreign']} from other code's folder; {seen['half']} of "
        f"{seen['half'] + seen['whole']} evaluations saw half of a folder"
    )
    print(f"4 runs at once: {failed} failed, {right} cubes are those of an empty cache")
    return int(bool(seen["foreign"] or seen["half"] or failed or right < 4 or not seen["resumed"]))


if __name__ == "__main__":
    sys.exit(max(plain_cells(), stages()))
