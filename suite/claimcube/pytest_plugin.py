"""Claim files as tests: one a claim, passing where `claimcube check` would.

pytest loads this in every project that has claimcube installed, whatever its own version. So
nothing is asked of pytest here, and the engine is not imported, until a claim file turns up.
"""

from pathlib import Path
from typing import Any

import pytest

_RECORD = ".record.json"


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("claimcube")
    group.addoption("--claimcube-strict", action="store_true", help="As `check --strict`.")
    group.addoption("--claimcube-jobs", type=int, metavar="N", help="Worker processes for cells.")
    group.addoption("--claimcube-preset", metavar="NAME", help="As `check --preset`.")


# pytest 7 gave this hook its `file_path`, and refuses a hook with an argument that it lacks.
if hasattr(pytest, "StashKey"):

    def pytest_collect_file(file_path: Path, parent: Any) -> Any:
        if not file_path.name.lower().endswith((".toml", _RECORD)):
            return None
        inside = (f for f in file_path.parents if f.is_relative_to(parent.config.rootpath))
        folder = next((f for f in (file_path.parent, *inside) if f.name == "claims"), None)
        is_named = file_path.suffix.lower() == ".toml" and parent.session.isinitpath(file_path)
        if not ((folder or is_named) and _is_ours(file_path)):
            return None
        from claimcube.pytest_items import ClaimFile

        return ClaimFile.from_parent(parent, path=file_path, claims=folder or file_path)


def _is_ours(path: Path) -> bool:
    """Someone else's TOML is left alone, even in a folder named claims."""
    from claimcube.claimfiles.recognising import looks_like_a_record, looks_like_claims

    if path.name[0] == "." or path.name == "pyproject.toml":
        return False
    if path.name.endswith(_RECORD):  # one whose claim file is gone must not pass unseen
        return looks_like_a_record(path)
    record = path.with_name(path.stem + _RECORD)
    return looks_like_claims(path, if_unreadable=False) or looks_like_a_record(record)
