"""Result files at scale. Every figure is of a whole process."""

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
numbers = np.random.default_rng(0).random((125, 100_000))
with netCDF4.Dataset("claims/cube.nc", "w") as file:
    file.createDimension("seed", 125)
    file.createDimension("step", 100_000)
    for name in "abcdefghij":
        file.createVariable(name, "f8", ("seed", "step"))[:] = numbers - (name == "b")
    file.createVariable("tiny", "f8", "seed")[:] = 1
"""
ON_NETCDF = """
[experiment.e]
file = "cube.nc"
[claim.a]
value = 'a.mean(["seed", "step"])'
above = 0
[claim.b]
value = 'b.mean(["seed", "step"])'
below = 0
[claim.tiny]
value = 'tiny.mean("seed")'
above = 0
"""


class OnRows(Scratch):
    def write(self, rows):
        self.make(claims__t_toml=PAIRED)
        self.cost(sys.executable, "-c", MAKE_ROWS, str(rows))

    def cold(self, *command, **options):
        self.forget()
        return self.cost(*command, **options)


class MillionRows(OnRows):
    """A paired claim over 500,000 questions."""

    params, param_names = (["new", "unchanged"],), ("file",)

    def setup(self, file):
        self.write(1_000_000)
        if file == "unchanged":
            self.cost(*CHECK)

    def time_paired_claim(self, file):
        self.cost(*CHECK)


class TenMillionRows(OnRows):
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

    params, param_names = (["positive", "negative"],), ("numbers",)

    def setup(self, numbers):
        self.make(claims__t_toml=ON_NETCDF)
        self.cost(sys.executable, "-c", MAKE_NETCDF)

    def track_added_memory_over_its_size(self, numbers):
        names = "a" if numbers == "positive" else "b", "tiny"
        whole, tiny = (self.cost(*CHECK, f"t/{name}").peak_bytes for name in names)
        return (whole - tiny) / 1e8

    track_added_memory_over_its_size.unit = "times"
