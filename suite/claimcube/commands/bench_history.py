"""Time a range of commits with asv, and publish its site."""

import subprocess
import sys
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.git import commit_of, git
from claimcube.results.timings.suite import Suite

_SOME_FAILED = 2  # asv's exit code, also where a benchmark is newer than a commit


def bench_history(commits: str, regex: str = "", config: Path | str | None = None) -> Path:
    """Have asv time a range of commits, A..B, and publish its site, whose folder is returned.

    A commit that was timed before is not timed again.
    """
    suite = Suite.find(Path.cwd(), config)
    first, dots, last = commits.partition("..")
    if not (first and dots) or last.startswith("."):
        raise UsageError(
            f"--history takes a range of commits, such as HEAD~5..HEAD, not {commits!r}"
        )
    span = "..".join(commit_of(suite.project, end) for end in (first, last or "HEAD"))
    if not git(suite.project, "rev-list", span):
        raise UsageError(f"there is no commit in {commits}: the older one comes first")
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
