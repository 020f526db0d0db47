"""Find the code that `run` names, before any worker starts."""

import os
from pathlib import Path

from claimcube.errors import UsageError, within
from claimcube.results.cells.kinds import Function
from claimcube.results.dependencies.of_notebooks import code_of
from claimcube.results.dependencies.places import Names, Places


def notebook_of(origin: Function, places: Places) -> tuple[str, str] | None:
    """Its path and its code, which is read once, so that a save during the run changes nothing."""
    if not origin.is_a_notebook:
        return None
    file, _, function = origin.run.rpartition(":")
    with within(file):
        path = os.path.normpath(os.path.join(places.root, file))
        return path, code_of(Path(path), function)


def check_exists(origin: Function, names: Names) -> None:
    package, *parts = origin.module.split(".")
    location = names.location(package)
    if origin.file:
        path = os.path.normpath(os.path.join(names.places.root, origin.file))
        if not os.path.isfile(path):
            raise UsageError(f"there is no file {origin.file} in {names.places.root}")
        if location != path:
            raise UsageError(f"{origin.file} is hidden by the package {location}: rename one")
    for part in parts:
        location = f"{location}/{part}" if location and names.candidates(location, part) else ""
    if not location:
        raise UsageError(
            f"there is no module {origin.module!r} beside the claim file, in the folder above it "
            "or installed"
        )
