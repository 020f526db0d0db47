"""Claim files as tests: one a claim, passing where `claimcube check` would.

pytest loads this in every project that has claimcube installed, whatever its own version. So
nothing is asked of pytest here, and the engine is not imported, until a claim file turns up.
"""

from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("claimcube")
    group.addoption("--claimcube-strict", action="store_true", help="As `check --strict`.")
    group.addoption("--claimcube-jobs", type=int, metavar="N", help="Worker processes for cells.")
    group.addoption("--claimcube-preset", metavar="NAME", help="Lay this over the claim files.")


# pytest 7 gave this hook its `file_path`, and refuses a hook with an argument that it lacks.
if hasattr(pytest, "StashKey"):

    def pytest_collect_file(file_path: Path, parent: Any) -> Any:
        if not file_path.name.lower().endswith((".toml", ".record.json")):
            return None
        in_claims = any(folder.name == "claims" for folder in file_path.parents)
        if not (in_claims or parent.session.isinitpath(file_path)):
            return None
        from claimcube.pytest_items import collector

        return collector(file_path, parent)
