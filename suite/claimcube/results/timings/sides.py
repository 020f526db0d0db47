"""The states of a project that are timed: the working tree, and commits."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from claimcube.git import Checkout
from claimcube.results.checkouts.checkout import Lent, checked_out, place_for
from claimcube.results.checkouts.redirect import moved
from claimcube.results.timings.changes import differing
from claimcube.results.timings.deadline import Deadline
from claimcube.results.timings.suite import Suite
from claimcube.results.workers.environment import for_children


@dataclass(frozen=True, eq=False)
class Side:
    """One state of a project, with the benchmarks that are run on it."""

    suite: Suite
    checkout: Checkout | None
    scratch: Path
    cache: Path
    deadline: Deadline = field(default_factory=Deadline)
    python: str = sys.executable  # another only where asv built an environment
    variables: Mapping[str, str] = field(default_factory=dict)  # of that environment
    folders: dict[object, Path] = field(default_factory=dict, init=False)  # by `setup_cache`

    def place(self, path: Path) -> Path:
        """Where this side has a path of the working tree."""
        return Path(moved(str(path), *self.checkout.places)) if self.checkout else path

    @property
    def is_installed(self) -> bool:
        return self.python != sys.executable

    @property
    def search(self) -> list[str]:
        """For modules, before what is installed. A checkout's first entry redirects the rest."""
        if self.is_installed:
            return []
        given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        search = [*map(str, self.suite.import_roots), *(str(Path(e).absolute()) for e in given)]
        return [*self._redirection.get("PYTHONPATH", "").split(os.pathsep)[:1], *search]

    @property
    def _redirection(self) -> dict[str, str]:
        if self.is_installed or not self.checkout:
            return {}
        return for_children(self.checkout.places)

    @property
    def environment(self) -> dict[str, str]:
        """What a worker adds to its own."""
        variables = self._redirection | {"PYTHONPATH": os.pathsep.join(filter(None, self.search))}
        if settings := self.suite.settings:
            folder = str(self.place(self.suite.path.parent))
            variables |= {"ASV": "true", "ASV_PROJECT": settings.project, "ASV_CONF_DIR": folder}
        # numba's own cache misses an edit to a function that is called from another file.
        variables["NUMBA_CACHE_DIR"] = str(self.scratch / "numba")
        return variables | dict(self.variables)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="claimcube-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextlib.contextmanager
def copy_of(suite: Suite, home: Path, commit: str | None, lent: Lent) -> Iterator[Checkout]:
    """Of a commit, or of the working tree."""
    with checked_out(home, commit or "HEAD", lent) as checkout:
        for name in () if commit else differing(home, "HEAD", None, suite.not_its_own(home)):
            original, place = home / name, place_for(checkout, home / name)
            if original.is_dir() and not original.is_symlink():
                place.symlink_to(original)
            elif os.path.lexists(original):
                shutil.copy(original, place, follow_symlinks=False)
        yield checkout


def give_todays_benchmarks(side: Side) -> None:
    """Put them in a checkout in place of its own, as asv times every commit by the same ones.

    They are copied, since a benchmark may find the project by its own path.
    """
    suite = side.suite
    assert side.checkout
    for today in (suite.tests_root / name for name in suite.tests):
        if today.is_relative_to(side.checkout.home):
            shutil.copy(today, place_for(side.checkout, today))
    if not (suite.settings and suite.folder.is_relative_to(side.checkout.home)):
        return
    there = place_for(side.checkout, suite.folder)
    there.mkdir()
    for entry in suite.folder.iterdir():
        if entry.name == "__pycache__" or suite.environments.is_relative_to(entry):
            continue
        if entry.is_dir() and not any(entry.rglob("*.py")):  # data, which may be large
            (there / entry.name).symlink_to(entry)
        elif entry.is_dir():
            shutil.copytree(entry, there / entry.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(entry, there)
