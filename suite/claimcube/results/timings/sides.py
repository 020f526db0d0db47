"""The states of a project that are timed: the working tree, and commits."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from claimcube.git import Checkout
from claimcube.results.checkouts.redirect import moved
from claimcube.results.timings.process import Side
from claimcube.results.timings.suite import Suite
from claimcube.results.workers.environment import for_children


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="claimcube-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def as_it_lies(suite: Suite, scratch: Path, checkout: Checkout | None = None) -> Side:
    """In this Python, with its libraries, and with the checkout's code where there is one."""
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    search = [*map(str, suite.import_roots), *(str(Path(entry).absolute()) for entry in given)]
    side = Side(suite, suite.folder, Path(tempfile.mkdtemp(dir=scratch)), search)
    if checkout is None:
        return side
    folder = Path(moved(str(suite.folder), *checkout.places))
    return replace(side, benchmarks=folder, redirection=for_children(checkout.places))


def with_todays_benchmarks(side: Side) -> Side | None:
    """Put them in a checkout in place of its own, as asv times every commit by the same ones.

    They are copied, since a benchmark may find the project by its own path. Gives the side with
    the commit's own benchmarks, if it has any.
    """
    today, there = side.suite.folder, side.benchmarks
    if there.parent.resolve() == today.parent:  # git does not hold them, so they are today's
        return None
    own = there.with_name(f"{there.name}_as_committed")
    shutil.rmtree(own, ignore_errors=True)
    if had_any := there.is_dir():
        there.rename(own)
    there.mkdir(parents=True)
    for entry in today.iterdir():
        if entry.name == "__pycache__" or side.suite.environments.is_relative_to(entry):
            continue
        if entry.is_dir() and not any(entry.rglob("*.py")):  # data, which may be large
            (there / entry.name).symlink_to(entry)
        elif entry.is_dir():
            shutil.copytree(entry, there / entry.name)
        else:
            shutil.copy(entry, there)
    return replace(side, benchmarks=own) if had_any else None
