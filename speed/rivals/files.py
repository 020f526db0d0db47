"""A paired claim over a million rows, beside the pandas script that does the same."""

import sys

from benchmarks import result_files

WITH_PANDAS = """
import pandas as pd
from scipy import stats
rows = pd.read_csv("claims/rows.csv", usecols=["arm", "question", "score"])
wide = rows.pivot(index="question", columns="arm", values="score")
assert stats.ttest_rel(wide["new"], wide["old"]).confidence_interval().low > 0
"""


class MillionRows(result_files.OnRows):
    params, param_names = (["ours", "pandas"],), ("tool",)

    def setup(self, tool):
        self.write(1_000_000)
        self.command = result_files.CHECK if tool == "ours" else [sys.executable, "-c", WITH_PANDAS]

    def time_process(self, tool):
        self.cost(*self.command)

    def track_peak_bytes(self, tool):
        return self.cost(*self.command).peak_bytes

    track_peak_bytes.unit = "bytes"
