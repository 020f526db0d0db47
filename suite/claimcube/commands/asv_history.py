"""Time a range of commits with asv, and publish its site."""

import subprocess
import sys
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.results.timings.suite import Suite

_SOME_FAILED = 2  # asv's exit code, also where a benchmark is newer than a commit


def asv_site(suite: Suite, span: str, regex: str) -> Path:
    """A commit that was timed before is not timed again."""
    if not Path("~/.asv-machine.json").expanduser().exists():
        _asv(suite, "machine", "--yes")
    chosen = f"--bench={regex or '.'}"
    _asv(suite, "run", "--show-stderr", "--skip-existing-successful", chosen, span)
    _asv(suite, "publish")
    return suite.path.parent / suite.settings.html_dir


def _asv(suite: Suite, command: str, *arguments: str) -> None:
    line = [sys.executable, "-m", "asv", command, "--config", str(suite.path), *arguments]
    code = subprocess.run(line, stdin=subprocess.DEVNULL, stdout=2).returncode
    if code and (command, code) != ("run", _SOME_FAILED):
        raise UsageError(f"`asv {command}` failed, for the reason above")
