"""The engine through each of its doors. Every figure is of a whole process."""

import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import time

from .timing import CLAIMCUBE, IMPORT_XARRAY, Scratch

TRIVIAL = "def measure(a, b):\n    return {'x': a + b}\n"
NOISY = "def measure(a, b):\n    return {'x': a + (a * b) % 7 / 10}\n"
BUSY = "def measure(a, b):\n    return {'x': sum(i * i for i in range(5_000_000))}\n"
CLAIM = "[claim.c{0}]\nvalue = 'x.sel(a={1}) - x.sel(a=0)'\nat_least = 0\n"
PAIR = "[claim.c{0}-{1}]\nvalue = 'x.sel(a={1}) - x.sel(a={0})'\nabove = 0\n"
ALL_CELLS = "[claim.all]\nvalue = 'x'\nat_least = 0\n"
RUN = [*CLAIMCUBE, "run", "t/e", "-o", "cube.nc"]
CHECK = [*CLAIMCUBE, "check"]


def grid(rows, columns=100, isolate="false"):
    labels = f"grid.a = {list(range(rows))}\ngrid.b = {list(range(columns))}\n"
    return f'[experiment.e]\nrun = "trial:measure"\nreplicate = "b"\nisolate = {isolate}\n{labels}'


class Startup(Scratch):
    doors = {  # noqa: RUF012
        "help": [*CLAIMCUBE, "--help"],
        "list": [*CLAIMCUBE, "list"],
        "check": CHECK,
        "python": [sys.executable, "-c", "import claimcube; claimcube.check()"],
        "pytest": [sys.executable, "-m", "pytest", "-q", "claims"],
    }
    params, param_names = (list(doors),), ("door",)

    def setup(self, door):
        self.make(trial_py=TRIVIAL, claims__t_toml=grid(2, 10) + CLAIM.format(0, 1))
        self.cost(*CHECK)

    def time_cached(self, door):
        self.cost(*self.doors[door])

    def track_over_importing_xarray(self, door):
        return self.ratio(self.doors[door], IMPORT_XARRAY)

    track_over_importing_xarray.unit = "times"


class TenThousandCells(Scratch):
    params, param_names = (["cold", "cached"],), ("cache",)

    def setup(self, cache):
        self.make(trial_py=TRIVIAL, claims__t_toml=grid(100))
        if cache == "cached":
            self.cost(*RUN)

    def time_run(self, cache):
        self.cost(*RUN)


class IsolatedCells(Scratch):
    def setup(self):
        self.make(trial_py=TRIVIAL, claims__t_toml=grid(5, isolate="true") + ALL_CELLS)

    def time_check(self):
        self.cost(*CHECK)


class TenTimesAsMuch(Scratch):
    """100,000 cells over 10,000, and 10,000 claims over 1,000."""

    params = (["cells", "claims"], ["cold", "cached"])
    param_names = ("more", "cache")

    def setup(self, more, cache):
        def claims(factor):
            if more == "cells":
                return grid(100 * factor) + ALL_CELLS
            return grid(100, 10) + "".join(CLAIM.format(i, i % 100) for i in range(1000 * factor))

        self.make(trial_py=TRIVIAL, claims__small_toml=claims(1), claims__large_toml=claims(10))
        self.costs = []
        for size in ("small", "large"):
            self.forget()
            for _ in range(1 + (cache == "cached")):
                cost = self.cost(*CHECK, "--claims", f"claims/{size}.toml")
            self.costs.append(cost)

    def track_time(self, more, cache):
        return self.costs[1].seconds / self.costs[0].seconds

    def track_memory(self, more, cache):
        return self.costs[1].peak_bytes / self.costs[0].peak_bytes

    track_time.unit = track_memory.unit = "times"


class NewVerdicts(Scratch):
    """2,000 claims on cached cells. Each compares another pair, so none has another's verdict."""

    def setup(self):
        pairs = itertools.islice(itertools.combinations(range(100), 2), 2000)
        claims = "".join(PAIR.format(*pair) for pair in pairs)
        self.make(trial_py=NOISY, claims__t_toml=grid(100, 10) + claims)
        self.cost(*RUN)

    def track_processor_seconds(self):
        def afresh():
            for verdicts in (self.root / "cache").glob("verdicts-*"):
                verdicts.unlink()
            return self.cost(*CHECK).processor_seconds

        return statistics.median(afresh() for _ in range(3))

    track_processor_seconds.unit = "seconds"


class SlowCells(Scratch):
    def setup(self):
        self.make(trial_py=BUSY, claims__t_toml=grid(2, 12) + ALL_CELLS)

    def track_speedup_of_two_workers(self):
        return self.ratio([*CHECK, "--jobs", "1"], [*CHECK, "--jobs", "2"], pairs=3, cold=True)

    track_speedup_of_two_workers.unit = "times"


class OnDask(Scratch):
    """Two Dask workers on this machine, over two local ones."""

    params, param_names = (["slow", "trivial"],), ("cells",)

    def setup(self, cells):
        code, shape = (BUSY, grid(2, 12)) if cells == "slow" else (TRIVIAL, grid(100))
        self.make(trial_py=code, claims__t_toml=shape + ALL_CELLS)

    def track_time_over_local(self, cells):
        from distributed import Client

        with self.dask("scheduler", "--port", "0"), self.worker(), self.worker():
            with Client(scheduler_file=str(self.root / "scheduler.json")) as client:
                client.wait_for_workers(2, timeout=60)
            address = json.loads((self.root / "scheduler.json").read_text())["address"]
            time.sleep(1)  # until the workers have finished starting
            return self.ratio(
                [*CHECK, "--scheduler", address], [*CHECK, "--jobs", "2"], 1, cold=True
            )

    track_time_over_local.unit = "times"

    def worker(self):
        return self.dask("worker", "--nthreads", "1", "--no-nanny")

    @contextlib.contextmanager
    def dask(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json"]
        with subprocess.Popen([*command, *local], cwd=self.root, stderr=subprocess.DEVNULL) as run:
            try:
                yield
            finally:
                run.kill()


class PastALimit(Scratch):
    files = {  # noqa: RUF012
        "grid": grid(10_000, 101) + ALL_CELLS,
        "nested value": grid(2, 2) + ALL_CELLS.replace("'x'", repr("-" * 500 + "x")),
        "long value": grid(2, 2) + ALL_CELLS.replace("'x'", repr("x + " * 250_000 + "x")),
    }
    params, param_names = (list(files),), ("limit",)

    def setup(self, limit):
        self.make(trial_py=TRIVIAL, claims__t_toml=self.files[limit])

    def time_refusal(self, limit):
        self.cost(*CHECK, expect=2)
