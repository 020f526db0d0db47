"""Timing as a user waits: one call, or whole processes in a scratch project."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CLAIMCUBE = [sys.executable, "-m", "claimcube"]
IMPORT_XARRAY = [sys.executable, "-c", "import xarray, netCDF4"]


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    processor_seconds: float  # of all its processes


class Scratch:
    """A benchmark with a folder of its own, which is its working folder and holds its cache."""

    number, repeat, warmup_time = 1, (3, 5, 5.0), 0

    def make(self, **files):
        """Keywords name files, with `__` for a slash and the last `_` for a dot."""
        self._folder = tempfile.TemporaryDirectory(prefix="claimcube-bench-")
        self.root = Path(self._folder.name)
        (self.root / "claims").mkdir()
        for name, text in files.items():
            (self.root / ".".join(name.replace("__", "/").rsplit("_", 1))).write_text(text)

    def teardown(self, *_):
        if hasattr(self, "_folder"):
            self._folder.cleanup()

    def forget(self):
        shutil.rmtree(self.root / "cache", ignore_errors=True)

    def cost(self, *command, expect=0, cache=None):
        environment = os.environ | {"CLAIMCUBE_CACHE": str(cache or self.root / "cache")}
        start = time.perf_counter()
        noise = subprocess.DEVNULL if expect else None
        process = subprocess.Popen(
            command, cwd=self.root, env=environment, stdout=subprocess.DEVNULL, stderr=noise
        )
        _, status, usage = os.wait4(process.pid, 0)
        spent = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expect:
            raise RuntimeError(f"{command} exited with {process.returncode}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(spent, peak, usage.ru_utime + usage.ru_stime)

    def ratio(self, above, below, pairs=5, cold=False, **options):
        """The median of time over time, in turns, so that a busy moment slows both."""

        def timed(command):
            if cold:
                self.forget()
            return self.cost(*command, **options).seconds

        return statistics.median(timed(above) / timed(below) for _ in range(pairs))
