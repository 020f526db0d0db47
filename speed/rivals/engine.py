"""The engine beside what one would write without it. Every figure is of a whole process."""

import importlib.util
import math
import statistics
import sys
import time

from benchmarks.engine import ALL_CELLS, CHECK, RUN, TRIVIAL, grid
from benchmarks.timing import Scratch

WITH_JOBLIB = """
import joblib, xarray as xr
from trial import measure
cached = joblib.Memory("cache/joblib", verbose=0).cache(measure)
a, b = range({0}), range(100)
x = [[cached(i, j)["x"] for j in b] for i in a]
xr.Dataset({{"x": (("a", "b"), x)}}, {{"a": a, "b": b}}).to_netcdf("joblib.nc")
"""
WITH_A_POOL = """
import itertools, multiprocessing, trial
with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
    pool.starmap(trial.measure, itertools.product(range(50), range(100)), chunksize=1)
"""
BARE_WALK = "import os; [os.stat(f'{d}/{n}') for d, _, names in os.walk('data') for n in names]"


class Isolation(Scratch):
    """5,000 trivial cells, each in a process of its own."""

    params, param_names = (["ours", "pool"],), ("tool",)

    def setup(self, tool):
        claims = grid(50, isolate="true") + ALL_CELLS
        self.make(trial_py=TRIVIAL, claims__t_toml=claims, pool_py=WITH_A_POOL)

    def time_process(self, tool):
        self.cost(*(CHECK if tool == "ours" else [sys.executable, "pool.py"]))


class TenThousandCells(Scratch):
    """In shared processes, to a netCDF file."""

    params, param_names = (["ours", "joblib"], ["cold", "cached"]), ("tool", "cache")

    def setup(self, tool, cache):
        self.make(trial_py=TRIVIAL, claims__t_toml=grid(100), loop_py=WITH_JOBLIB.format(100))
        self.command = RUN if tool == "ours" else [sys.executable, "loop.py"]
        if cache == "cached":
            self.cost(*self.command)

    def time_process(self, tool, cache):
        self.cost(*self.command)


class UnchangedInput(Scratch):
    """What a large input adds to a cached check, against the same check with a tiny one."""

    timeout = 600

    def added_seconds(self, write):
        claims = "[input.data]\npath = '../{}'\n" + grid(2, 10) + "inputs = ['data']\n" + ALL_CELLS
        self.make(
            trial_py=TRIVIAL.replace("a, b)", "a, b, data)"),
            claims__large_toml=claims.format("data"),
            claims__small_toml=claims.format("trial.py"),
        )
        write(self.root / "data")
        time.sleep(0.1)  # a file that has only just changed is hashed again
        return self.added([*CHECK, "large"], [*CHECK, "small"])

    def added(self, more, less):
        pairs = [self.cost(*more).seconds - self.cost(*less).seconds for _ in range(8)]
        return statistics.median(pairs[1:])

    def track_milliseconds_for_5_gigabytes(self):
        def write(path):
            with path.open("wb") as file:
                file.truncate(5 * 10**9)

        return 1000 * self.added_seconds(write)

    def track_100_000_files_over_a_walk(self):
        def write(path):
            for folder in (path / str(number) for number in range(100)):
                folder.mkdir(parents=True)
                for number in range(1000):
                    (folder / f"{number}.txt").write_text(str(number))

        python = [sys.executable, "-c"]
        return self.added_seconds(write) / self.added([*python, BARE_WALK], [*python, "pass"])

    track_milliseconds_for_5_gigabytes.unit = "ms"
    track_100_000_files_over_a_walk.unit = "times"


SMALL_FILES = """
import os
def measure(i):
    names = sorted(os.listdir("data"))
    total = 0
    for _ in range(3):
        for name in names:
            with open(f"data/{name}") as file:
                total += len(file.read())
    return {"x": total}
"""
WITH_TORCH = """
import torch
def measure(i):
    torch.manual_seed(i)
    model, x = torch.nn.Linear(4, 1), torch.randn(8, 4)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    model(x).square().mean().backward()
    optimiser.step()
    return {"x": model.weight.abs().sum().item()}
"""
PLAIN_PYTHON = """
import time
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def measure(i):
    start = time.process_time()
    fibonacci(29)
    return {"x": time.process_time() - start}
"""


class BesideAPlainLoop(Scratch):
    """A check from an empty cache, over a loop that calls the same function."""

    timeout = 600

    def project(self, trial, cells):
        claims = f"[experiment.e]\nrun = 'trial:measure'\ngrid.i = {{ count = {cells} }}\n"
        self.make(trial_py=trial, claims__t_toml=claims + "[claim.c]\nvalue = 'x'\nabove = 0")
        return [sys.executable, "-c", f"import trial; [*map(trial.measure, range({cells}))]"]

    def over(self, loop):
        def spent(command):
            self.forget()
            return self.cost(*command).processor_seconds

        return statistics.median(spent(CHECK) / spent(loop) for _ in range(3))

    def track_small_files(self):
        loop = self.project(SMALL_FILES, 20)
        (self.root / "data").mkdir()
        for number in range(20_000):
            (self.root / f"data/{number}.txt").write_text(str(number) * 100)
        time.sleep(0.1)
        # These take long enough for the machine's speed to change, so the loop runs on both sides.
        before, ours, after = (self.cost(*c).seconds for c in (loop, [*CHECK, "--jobs", "1"], loop))
        return ours / statistics.mean((before, after))

    def track_torch(self):
        if not importlib.util.find_spec("torch"):
            return math.nan  # which asv takes for a skip
        return self.over(self.project(WITH_TORCH, 12))

    def track_plain_python(self):
        """The least time that a cell's own work takes, which leaves out what starting costs."""
        self.project(PLAIN_PYTHON, 8)
        least = "print(min({}), file=open('least', 'w'))"
        ours = "import claimcube; " + least.format("claimcube.run('t/e', jobs=1).x.values")
        plain = "import trial; " + least.format("trial.measure(i)['x'] for i in range(8)")

        def seconds(code):
            self.forget()
            self.cost(sys.executable, "-c", code)
            return float((self.root / "least").read_text())

        return statistics.median(seconds(ours) / seconds(plain) for _ in range(5))

    track_small_files.unit = track_torch.unit = track_plain_python.unit = "times"
