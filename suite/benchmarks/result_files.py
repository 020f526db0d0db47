"""Result files at scale, against the pandas script that does the same. Whole processes."""

import statistics
import sys

from .timing import CLAIMCUBE, Scratch

CHECK = [*CLAIMCUBE, "check"]
PAIRED = """
[experiment.e]
file = "rows.csv"
dims = ["arm", "question"]
replicate = "question"
[claim.lead]
value = 'score.sel(arm="new") - score.sel(arm="old")'
above = 0
"""
WITH_PANDAS = """
import pandas as pd
from scipy import stats
rows = pd.read_csv("claims/rows.csv", usecols=["arm", "question", "score"])
wide = rows.pivot(index="question", columns="arm", values="score")
assert stats.ttest_rel(wide["new"], wide["old"]).confidence_interval().low > 0
"""
# Made in a process of its own, since a child's peak memory starts at its parent's.
MAKE_ROWS = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv
count = int(sys.argv[1]) // 2
score = np.random.default_rng(0).normal([0.5, 0.51], 0.1, (count, 2)).round(6).ravel()
arm = pa.array(["old", "new"]).take(np.tile([0, 1], count))
table = pa.table({"arm": arm, "question": np.arange(count).repeat(2), "score": score})
pa.csv.write_csv(table, "claims/rows.csv", pa.csv.WriteOptions(quoting_style="none"))
"""
MAKE_NETCDF = """
import netCDF4, numpy as np
with netCDF4.Dataset("claims/cube.nc", "w") as file:
    file.createDimension("seed", 125)
    file.createDimension("step", 100_000)
    for name in "abcdefghij":
        file.createVariable(name, "f8", ("seed", "step"))[:] = np.ones((125, 100_000))
    file.createVariable("tiny", "f8", "seed")[:] = 1
"""
ON_NETCDF = """
[experiment.e]
file = "cube.nc"
[claim.a]
value = 'a.mean(["seed", "step"])'
above = 0
[claim.tiny]
value = 'tiny.mean("seed")'
above = 0
"""


class _Rows(Scratch):
    def write(self, rows):
        self.make(claims__t_toml=PAIRED, script_py=WITH_PANDAS)
        self.cost(sys.executable, "-c", MAKE_ROWS, str(rows))

    def cold(self, *command, **options):
        self.forget()
        return self.cost(*command, **options)


class MillionRows(_Rows):
    """A paired claim over 500,000 questions, from an empty cache."""

    params, param_names = (["claimcube", "pandas", "unchanged"],), ("tool",)

    def setup(self, tool):
        self.write(1_000_000)
        self.command = [sys.executable, "script.py"] if tool == "pandas" else CHECK
        if tool == "unchanged":
            self.cost(*CHECK)

    def time_paired_claim(self, tool):
        self.cost(*self.command)


class MillionRowsOverPandas(_Rows):
    params, param_names = (["seconds", "peak_bytes"],), ("cost",)

    def setup(self, cost):
        self.write(1_000_000)

    def track_ratio(self, cost):
        pairs = ((self.cold(*CHECK), self.cost(sys.executable, "script.py")) for _ in range(5))
        return statistics.median(getattr(a, cost) / getattr(b, cost) for a, b in pairs)

    track_ratio.unit = "times"


class TenMillionRows(_Rows):
    def setup(self):
        self.write(10_000_000)

    def track_time_over_a_million(self):
        large = self.cold(*CHECK)
        self.cost(sys.executable, "-c", MAKE_ROWS, "1000000")
        return large.seconds / self.cold(*CHECK).seconds

    def track_peak_memory(self):
        return self.cold(*CHECK).peak_bytes / 1e9

    track_time_over_a_million.unit, track_peak_memory.unit = "times", "GB"


class PastTheLimit(Scratch):
    params, param_names = (["rows", "bytes"],), ("limit",)

    def setup(self, limit):
        self.make(claims__t_toml=PAIRED)
        with (self.root / "claims/rows.csv").open("wb") as file:
            file.write(b"arm,question,score\n")
            if limit == "bytes":
                file.truncate(5 * 2**30)
            for _ in range(21 * (limit == "rows")):
                file.write(b"old,123456,0.512345\n" * 1_000_000)

    def time_refusal(self, limit):
        self.cost(*CHECK, expect=2)


class OneVariableOfAGigabyte(Scratch):
    """A netCDF file of ten variables, each of 100 MB."""

    def setup(self):
        self.make(claims__t_toml=ON_NETCDF)
        self.cost(sys.executable, "-c", MAKE_NETCDF)

    def track_added_memory_over_its_size(self):
        whole, tiny = (self.cost(*CHECK, f"t/{name}").peak_bytes for name in ("a", "tiny"))
        return (whole - tiny) / 1e8

    track_added_memory_over_its_size.unit = "times"
