"""Another commit of a project, in a folder of its own, with the data that git does not hold."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Literal

from claimcube.errors import UsageError
from claimcube.git import Checkout, git
from claimcube.results.checkouts.write_guard import COPIED_BYTES, COPIES, WriteGuard

_COPIED_FILES = 1000  # a larger folder is linked, and `write_guard` keeps the original from harm
Lent = Literal["untracked", "ignored", "nothing"]  # of the working tree's files


@contextlib.contextmanager
def checked_out(home: Path, commit: str, lent: Lent = "untracked") -> Iterator[Checkout]:
    """`home` is the top of a repository, whose working tree and branch are left as they are."""
    with tempfile.TemporaryDirectory(prefix="claimcube-commit-") as folder:
        checkout = Checkout(home, Path(folder).resolve() / home.name)
        git(home, "worktree", "add", "--quiet", "--detach", str(checkout.path), commit)
        try:
            _link_siblings(checkout)
            _furnish(home, checkout.path, lent)
            yield checkout
        finally:
            git(home, "worktree", "remove", "--force", "--force", str(checkout.path))


def place_for(checkout: Checkout, original: Path) -> Path:
    """Where a file may be put in place of the working tree's, without harm to that one."""
    place = checkout.path / original.relative_to(checkout.home)
    for folder in reversed(place.relative_to(checkout.path).parents[:-1]):
        here = checkout.path / folder
        if here.is_symlink() and not here.resolve().is_relative_to(checkout.path):
            entries = list(here.resolve().iterdir())
            here.unlink()
            here.mkdir()
            for entry in entries:
                (here / entry.name).symlink_to(entry)
        elif here.is_file():
            here.unlink()
        here.mkdir(exist_ok=True)
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    place.unlink(missing_ok=True)
    return place


def switch(checkout: Checkout, commit: str, withheld: Set[Path] = frozenset()) -> None:
    """Nothing that ran at the last commit leaves a trace. It is not given the `withheld` files."""
    git(checkout.path, "clean", "-ffdxq")
    for name in _submodules(checkout.path):
        shutil.rmtree(checkout.path / name, ignore_errors=True)
    git(checkout.path, "checkout", "-qf", "--detach", "--no-recurse-submodules", commit)
    shutil.rmtree(checkout.path.with_name(COPIES), ignore_errors=True)
    _link_siblings(checkout)
    _furnish(checkout.home, checkout.path)
    own = {checkout.home / name for name in git(checkout.path, "ls-files", "-z").split("\0")}
    for original in sorted(withheld - own, reverse=True):  # a folder after what is in it
        _withhold(checkout, original)


def _withhold(checkout: Checkout, original: Path) -> None:
    """Take away a file that was lent, or a folder once it is empty."""
    if not original.is_relative_to(checkout.home.parent):
        return
    place = checkout.path.parent / original.relative_to(checkout.home.parent)
    # As for a cell that removes it, each link on the way becomes a folder of links.
    WriteGuard(*checkout.places, cache="").allows(str(place), None)
    if place.parent.resolve().is_relative_to(checkout.path.parent):
        with contextlib.suppress(OSError):
            if place.is_symlink() or not place.is_dir():
                place.unlink()
            else:
                place.rmdir()


def _link_siblings(checkout: Checkout) -> None:
    """For data that is kept beside the project."""
    with contextlib.suppress(OSError):
        for sibling in set(checkout.home.parent.iterdir()) - {checkout.home}:
            link = checkout.path.with_name(sibling.name)
            with contextlib.suppress(OSError):
                link.unlink(missing_ok=True)
                link.symlink_to(sibling)


def _submodules(tree: Path) -> dict[str, str]:
    """The commit of each, by its path."""
    entries = (entry.split(maxsplit=3) for entry in git(tree, "ls-files", "-sz").split("\0"))
    return {entry[3]: entry[1] for entry in entries if entry[:1] == ["160000"]}


def _furnish(home: Path, tree: Path, lent: Lent = "untracked") -> None:
    for name, commit in _submodules(tree).items():
        if (home / name / ".git").exists():  # the user's own clone, so that nothing is fetched
            git(tree, "clone", "-q", "--shared", "--no-checkout", str(home / name), f"./{name}")
            try:
                git(tree / name, "checkout", "--quiet", "--detach", commit)
            except UsageError:
                raise UsageError(f"the submodule {name} lacks {commit[:10]}: fetch it") from None
            _furnish(home / name, tree / name, lent)
    if lent == "nothing":
        return
    which = ["--others", *(["--ignored", "--exclude-standard"] if lent == "ignored" else [])]
    for name in filter(None, git(home, "ls-files", "-z", "--directory", *which).split("\0")):
        _lend(home / name, tree / name)


def _lend(original: Path, place: Path) -> None:
    if original.name == "__pycache__" or place.is_symlink() or place.is_file():
        return
    with contextlib.suppress(OSError):  # a file of this commit may be in the way
        if place.is_dir():
            for entry in original.iterdir():
                _lend(entry, place / entry.name)
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        if original.is_symlink() or not _is_small(original):
            place.symlink_to(original)
        elif original.is_dir():
            shutil.copytree(original, place, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy2(original, place)


def _is_small(path: Path) -> bool:
    if not path.is_dir():
        return path.is_file() and path.stat().st_size <= COPIED_BYTES
    size = count = 0
    for folder, folders, names in os.walk(path):
        files = [Path(folder, name) for name in (*names, *folders)]
        count += len(files)
        if count > _COPIED_FILES or "pyvenv.cfg" in names or any(map(Path.is_symlink, files)):
            return False
        size += sum(file.stat().st_size for file in files)
    return size <= COPIED_BYTES
