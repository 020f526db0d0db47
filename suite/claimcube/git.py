"""The few things that are asked of git."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from claimcube.errors import UsageError

# git exports these to its hooks and to `git bisect run`, and they override `git -C`.
LOCATORS = "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"


@dataclass(frozen=True)
class Checkout:
    """Another commit of the project at `home`, checked out at `path`."""

    home: Path
    path: Path

    @property
    def places(self) -> tuple[str, str]:
        return str(self.home), str(self.path)


def git(
    folder: Path,
    *arguments: str,
    stdin: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in LOCATORS}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            input=stdin,
            env=inherited | dict(environment or {}),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as problem:
        raise UsageError(f"git cannot be run: {problem.strerror}") from None
    if done.returncode:
        raise UsageError(f"git {arguments[0]}: {(done.stderr or done.stdout).strip()}")
    return done.stdout.rstrip("\n")


def top_level(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel")).resolve()


def commit_of(folder: Path, revision: str) -> str:
    top_level(folder)
    try:
        return git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except UsageError:
        shallow = git(folder, "rev-parse", "--is-shallow-repository") == "true"
        fetch = "git fetch --unshallow origin" if shallow else "git fetch"
        raise UsageError(
            f"there is no commit {revision!r} in this checkout; if it is elsewhere, run `{fetch}`"
            " (a branch that is not checked out is called origin/NAME)"
        ) from None


def state(folder: Path) -> tuple[str | None, bool | None]:
    """The commit, and whether tracked files differ from it; None outside a repository."""
    try:
        git(folder, "ls-files", "--error-unmatch", ".")
        changes = git(
            folder, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"
        )
        return git(folder, "rev-parse", "HEAD"), bool(changes)
    except UsageError:
        return None, None
