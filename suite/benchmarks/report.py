"""The report from a warm cache, with a history of records in git."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import claimcube

TRIAL = """
import random

def measure(arm, scale, seed, gain):
    return {"score": gain * arm + scale**-0.5 + random.Random(f"{arm} {scale} {seed}").random()}
"""
SOURCE = """
[experiment.trial]
run = "trial:measure"
replicate = "seed"
grid.arm = [0, 1, 2, 3, 4, 5]
grid.scale = [1_000, 10_000, 100_000]
grid.seed = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
params.gain = {gain}

[plot.score]
value = "score"
x = "scale"
by = "arm"
"""
CLAIM = """
[claim.lead-{number}]
says = "Arm {arm} is ahead of the first arm at every scale, by more than {bound}."
value = 'score.sel(arm={arm}) - score.sel(arm=0)'
above = {bound}
"""
CLAIMS_A_SOURCE = 30
COMMITS = 3


class Report:
    params = (150, 600)
    param_names = ("claims",)

    def setup(self, claims):
        if hasattr(self, "root"):  # asv sets up before each sample, and nothing here is used up
            return
        self.root = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, self.root)
        self.options = {"claims": self.root / "claims", "cache": self.root / "cache"}
        (self.root / "claims").mkdir()
        (self.root / "trial.py").write_text(TRIAL)
        text = "".join(
            CLAIM.format(number=number, arm=1 + number % 5, bound=number / 10)
            for number in range(CLAIMS_A_SOURCE)
        )
        self._git("init", "--quiet")
        for gain in range(1, COMMITS + 1):
            for source in range(claims // CLAIMS_A_SOURCE):
                (self.root / f"claims/s{source}.toml").write_text(SOURCE.format(gain=gain) + text)
            claimcube.record(jobs=1, **self.options)
            self._git("add", "claims")
            self._git("commit", "--quiet", "--message", f"Set the gain to {gain}")

    def _git(self, *arguments):
        settings = ("user.name=bench", "user.email=bench@example.invalid", "commit.gpgsign=false")
        options = [part for setting in settings for part in ("-c", setting)]
        subprocess.run(["git", *options, *arguments], cwd=self.root, check=True)

    def _command(self, name):
        """In a new process, since imports are much of what a user waits for."""
        command = [sys.executable, "-m", "claimcube", name, "--cache", "cache"]
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def time_report(self, claims):
        self._command("report")

    def time_replicate(self, claims):
        self._command("replicate")

    def peakmem_report(self, claims):
        claimcube.report(output=self.root, **self.options)

    def track_megabytes(self, claims):
        return claimcube.report(output=self.root, **self.options).stat().st_size / 1e6

    track_megabytes.unit = "MB"
