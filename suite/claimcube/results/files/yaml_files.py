"""YAML 1.2, which is read as the JSON that it stands for. Each of several documents is a row."""

from pathlib import Path
from typing import Any

from claimcube.errors import UsageError, needing_extra
from claimcube.results.files.formats import Wanted, opened
from claimcube.results.files.json_files import document_table
from claimcube.results.rows import Table

_MOST_REPEATED = 100  # values for each character of the file, through its aliases


def read_yaml(path: Path, wanted: Wanted) -> Table:
    with needing_extra("yaml", "YAML"):
        from ruamel.yaml import YAML, YAMLError
    with opened(path) as file:
        text = file.read()
    try:
        documents = [each for each in YAML(typ="safe").load_all(text) if each is not None]
        plain = _Plain(_MOST_REPEATED * len(text)).of(documents)
    except YAMLError as problem:
        raise UsageError(_why_unreadable(problem)) from None
    except (RecursionError, ValueError, TypeError) as problem:
        raise UsageError(f"is not YAML that can be read: {problem}") from None
    if not plain:
        raise UsageError("is empty")
    return document_table(path, plain, wanted)


def _why_unreadable(problem: Exception) -> str:
    mark, cause = getattr(problem, "problem_mark", None), getattr(problem, "problem", None)
    place = f"line {mark.line + 1} " if mark else ""
    if "python/" in str(cause):
        return f"{place}holds a Python object, such as a numpy number: save it with float(x)"
    return f"{place}is not YAML: {cause or problem}"


class _Plain:
    """Copies a document with its keys as text, and stops one whose aliases repeat without end."""

    def __init__(self, most: int) -> None:
        self._left = most + 1

    def of(self, value: Any) -> Any:
        self._left -= 1
        if self._left < 0:
            raise UsageError("has aliases that repeat far more than it holds")
        if isinstance(value, dict):
            return {str(key): self.of(inner) for key, inner in value.items()}
        return list(map(self.of, value)) if isinstance(value, list) else value
