"""Where a project keeps its packages, and which installed ones are copies of them."""

import contextlib
import difflib
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from claimcube.errors import UsageError
from claimcube.files import read_text
from claimcube.git import git, top_level
from claimcube.results.tracing.origins import is_library

RECIPES = "pyproject.toml", "setup.py"


def has_a_recipe(project: Path) -> bool:
    return any((project / name).exists() for name in RECIPES)


def project_around(start: Path) -> Path:
    """The nearest folder with a package's recipe, or else the top of the repository."""
    top = top_level(start)
    inside = [folder for folder in (start, *start.parents) if folder.is_relative_to(top)]
    return next(filter(has_a_recipe, inside), top)


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def provides(project: Path, name: str) -> bool:
    """Whether it has a package or a distribution of this name."""
    names = {path.stem for path in top_levels(project)}
    with contextlib.suppress(UsageError, tomllib.TOMLDecodeError, KeyError):
        names.add(tomllib.loads(read_text(project / "pyproject.toml"))["project"]["name"])
    return _normal(name) in map(_normal, names)


def top_levels(project: Path) -> dict[Path, set[str]]:
    """Each outermost package and loose module, with its Python files as seen from beside it."""
    try:
        listed = git(project, "ls-files", "-z", "--recurse-submodules", "--", "*.py")
    except UsageError:  # a claim's benchmarks need no repository
        return {}
    names = list(filter(None, listed.split("\0")))
    packages = {name.removesuffix("/__init__.py") for name in names}
    found = defaultdict(set)
    for name in names:
        parts = name.split("/")
        starts = (end for end in range(1, len(parts)) if "/".join(parts[:end]) in packages)
        end = next(starts, len(parts))
        found[project.joinpath(*parts[:end])].add("/".join(parts[end - 1 :]))
    return found


def sites() -> list[Path]:
    return [
        Path(entry) for entry in sys.path if entry.endswith("-packages") and is_library(f"{entry}/")
    ]


def copies(project: Path, folders: Iterable[Path]) -> dict[Path, Path]:
    """For each of the project's packages, its copy in the first of these folders that has one.

    A name is not enough, since a fixture or a script may share a library's.
    """
    found: dict[Path, Path] = {}
    nearest_first = sorted(top_levels(project).items(), key=lambda item: len(item[0].parts))
    for folder in folders:
        for original, files in nearest_first:
            # A namespace package is installed with the folders above it.
            for depth in range(min(3, len(original.relative_to(project).parts))):
                copy = folder.joinpath(*original.parts[-1 - depth :])
                is_new = original not in found and copy not in found.values()
                if is_new and _is_a_copy(copy, original, files):
                    found[original] = copy
    return found


def _is_a_copy(copy: Path, original: Path, files: set[str]) -> bool:
    if copy.is_dir():
        installed = {str(path.relative_to(copy.parent)) for path in copy.rglob("*.py")}
        return 2 * len(installed & files) >= len(installed) > 0
    if not (copy.is_file() and original.is_file()):
        return False
    ours, theirs = original.read_bytes().split(), copy.read_bytes().split()
    return difflib.SequenceMatcher(None, ours, theirs).quick_ratio() >= 0.5


def root_of(original: Path, copy: Path, folder: Path) -> Path:
    """The project's folder that answers to the one in which the copy is installed."""
    return original.parents[len(copy.relative_to(folder).parts) - 1]


def import_roots(project: Path) -> list[Path]:
    roots, source = [project], project / "src"
    if source.is_dir() and not (source / "__init__.py").exists():
        roots.append(source)
    for site in sites():
        roots += [root_of(*pair, site) for pair in copies(project, [site]).items()]
    return list(dict.fromkeys(roots))
