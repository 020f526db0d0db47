"""Have asv build and install a commit, in an environment of its own."""

import contextlib
import copy
import io
import os
import sys
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import digest_of
from claimcube.git import git
from claimcube.results.timings.suite import Suite
from claimcube.results.timings.wheels import BuildFailure


def snapshot(suite: Suite, home: Path, scratch: Path) -> str:
    """The working tree as a commit that nothing refers to, as `git stash create` makes."""
    who = {"NAME": "claimcube", "EMAIL": "claimcube@example.invalid", "DATE": "@0 +0000"}
    own = {f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who}
    own["GIT_INDEX_FILE"] = str(scratch / "index")
    git(home, "read-tree", "HEAD", environment=own)
    git(home, "add", "--all", "--", *suite.not_its_own(home), environment=own)
    tree = git(home, "write-tree", environment=own)
    message = "--no-gpg-sign", "-m", "The working tree"
    return git(home, "commit-tree", tree, "-p", "HEAD", *message, environment=own)


def built(
    suite: Suite, home: Path, commit: str, role: str, cache: Path
) -> tuple[str, dict[str, str]]:
    """The Python of an environment that has the commit installed, and its variables.

    Each role has an environment in the cache, since both are in use at once.
    """
    from asv import environment, plugin_manager, repo, util

    settings = copy.copy(suite.settings)
    settings.repo = str(home)
    settings.environment_type = settings.environment_type or "virtualenv"
    settings.pythons = [f"{sys.version_info.major}.{sys.version_info.minor}"]
    settings.env_dir = str(environments(suite, cache) / role)
    if suite.project != home:
        settings.repo_subdir = str(suite.project.relative_to(home))
    log = io.StringIO()
    try:
        with contextlib.chdir(suite.path.parent), contextlib.redirect_stdout(log):
            for plugin in settings.plugins:
                plugin_manager.plugin_manager.import_plugin(plugin)
            made = next(environment.get_environments(settings, None, verbose=False), None)
            if made is None or not made.can_install_project():
                raise UsageError("asv has no environment to build in: see `environment_type`")
            made.create()
            made.install_project(settings, repo.get_repo(settings), commit)
    except (util.UserError, util.ProcessError, OSError) as problem:
        said = f"{getattr(problem, 'stdout', '')}\n{getattr(problem, 'stderr', '')}".strip()
        lines = "\n".join([str(problem), *said.splitlines()[-20:]])
        raise BuildFailure(f"asv could not build the {role} ({commit[:8]}): {lines}") from None
    python = made.find_executable("python")
    path = os.pathsep.join([str(Path(python).parent), os.environ.get("PATH", "")])
    own = {"PATH": path, "PYTHONPATH": os.environ.get("ASV_PYTHONPATH", "")}
    return python, {**made.env_vars, **own}


def environments(suite: Suite, cache: Path) -> Path:
    return cache / "builds" / digest_of(str(suite.path))
