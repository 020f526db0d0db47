"""The code of a Jupyter notebook, up to the cell that defines a function."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from claimcube.errors import UsageError, nearest
from claimcube.files import digest_of, read_text
from claimcube.results.dependencies.machine import MISSING, Machine
from claimcube.results.dependencies.of_claim_files import Declared

_SKIP = "skip-execution"  # the tag that Jupyter's own runner heeds
# Magics that bear only on how the notebook shows things.
_FOR_SHOW = re.compile(
    r"^(%matplotlib\b|%config InlineBackend\b|%autoreload\b|%(re)?load_ext autoreload\s*$"
    r"|%%time\s*$|%%capture\s*$).*",
    re.MULTILINE,
)


def _parsed(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _code_cells(path: Path) -> Iterator[tuple[int, str]]:
    """Each with its place among all the cells, from 1."""
    try:
        for number, cell in enumerate(json.loads(read_text(path))["cells"], start=1):
            if cell["cell_type"] == "code" and _SKIP not in cell.get("metadata", {}).get(
                "tags", ()
            ):
                yield number, "".join(cell["source"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UsageError("is no Jupyter notebook of format 4") from None


def _as_python(source: str) -> tuple[str, ast.Module]:
    try:
        return source, _parsed(source)
    except SyntaxError:
        return (source := _FOR_SHOW.sub("", source)), _parsed(source)


def code_of(path: Path, function: str) -> str:
    """Later cells, which mostly look at results, neither run nor count."""
    sources: list[str] = []
    defined: dict[str, int] = {}  # how many cells it takes to reach each function's last form
    unreadable: dict[int, str] = {}
    for number, written in _code_cells(path):
        try:
            source, tree = _as_python(written)
        except (SyntaxError, ValueError) as problem:
            line = (getattr(problem, "text", None) or str(problem)).strip()
            unreadable[len(sources)] = f"cell {number} is not plain Python, at {line!r}"
            source, names = "", re.findall(r"^def (\w+)", written, re.MULTILINE)
        else:
            names = [each.name for each in tree.body if isinstance(each, ast.FunctionDef)]
        sources.append(source)
        defined |= dict.fromkeys(names, len(sources))
    if function not in defined:
        raise UsageError(f"has no cell with `def {function}`; {nearest(function, defined)}")
    for position, why in unreadable.items():
        if position < defined[function]:
            raise UsageError(f"{why}: mend it, move it below {function}, or tag it {_SKIP}")
    return "\n\n".join(sources[: defined[function]]) + "\n"


def syntax_of(code: str) -> str:
    """A digest, to which comments and layout make no difference."""
    return digest_of(ast.dump(_parsed(code)))


class NotebookCode(Declared, frozen=True):
    file: str  # from the project's root
    function: str

    def __str__(self) -> str:
        return f"the code of {self.file}"

    def value(self, machine: Machine) -> str:
        try:
            return syntax_of(code_of(Path(machine.places.root, self.file), self.function))
        except UsageError:
            return MISSING
