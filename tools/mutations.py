"""Make each function of a project raise in turn, and compare a warm cache with an empty one.

It works on a copy. The workload is a claim file whose experiments are small, and any modules beside
it. Exits 1 if the warm cache gives a result that an empty one does not.

A cell that would rerun cannot be stale. So each cell is run from an empty cache just once, with all
the mutants for which it would be reused: it gives its old numbers only if it enters none of them.
"""

import argparse
import ast
import contextlib
import os
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from claimcube.commands.options import Options
from claimcube.commands.pipeline import producing
from claimcube.commands.selection import load
from claimcube.errors import UsageError
from claimcube.labels import size
from claimcube.results.contract import Receipt

RAISE = b"raise RuntimeError('mutant')"
LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "results")
Cell = tuple[str, int]  # an experiment's ID, and a position on its grid


class Mutant(NamedTuple):
    path: Path
    offset: int
    inserted: bytes
    name: str


def mutants_of(path: Path) -> Iterator[Mutant]:
    source = path.read_bytes()
    starts = [0]
    for line in source.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        first, name = node.body[0], f"{path}:{node.lineno} {node.name}"
        start = starts[first.lineno - 1]
        before = source[start : start + first.col_offset]
        if ast.get_docstring(node) is not None:  # which must stay first
            end = starts[first.end_lineno - 1] + first.end_col_offset
            yield Mutant(path, end, b"; " + RAISE, name)
        elif before.strip():  # on the line of the `def`
            yield Mutant(path, start + first.col_offset, RAISE + b"; ", name)
        else:
            line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
            yield Mutant(path, starts[line - 1], before + RAISE + b"\n", name)


@contextlib.contextmanager
def applied(mutants: Iterable[Mutant]) -> Iterator[None]:
    originals: dict[Path, bytes] = {}
    for path, offset, inserted, _ in sorted(mutants, reverse=True):
        source = path.read_bytes()
        originals.setdefault(path, source)
        path.write_bytes(source[:offset] + inserted + source[offset:])
    try:
        yield
    finally:
        for path, source in originals.items():
            path.write_bytes(source)


class Workload:
    """In the working folder. A cell's result is a digest of its numbers, or empty if it failed."""

    def __init__(self, scratch: Path, inputs: dict[str, Path], jobs: int | None) -> None:
        self._scratch, self._inputs, self._jobs = scratch, inputs, jobs
        project, self._records = load(Options(claims="claims"))
        self._experiments = {e.id: e for e in project.sources["workload"].experiments.values()}
        self.cells = [(i, at) for i, e in self._experiments.items() for at in range(size(e.grid))]

    def _receipts(self, cache: Path, cells: list[Cell], may_run: bool) -> dict[Cell, Receipt]:
        options = Options(cache=cache, inputs=self._inputs, jobs=self._jobs)
        with producing(options, self._records, stand_ins=True, may_run=may_run) as producers:
            requests = {producers.request(self._experiments[i], [at]): (i, at) for i, at in cells}
            groups = producers.obtain(list(requests))
            return {requests[receipt.request]: receipt for group in groups for receipt in group}

    def fill(self) -> dict[Cell, str]:
        # An input's function is called in every run, and may keep a download in the cache's folder.
        # The empty cache has that too, and no cell.
        (self._scratch / "empty").mkdir()
        self._receipts(self._scratch / "empty", self.cells, may_run=False)
        receipts = self._receipts(self._scratch / "warm", self.cells, may_run=True)
        for cell, receipt in receipts.items():
            if receipt.problem:
                sys.exit(f"{cell[0]} fails with no mutant: {receipt.problem.reason}")
        for cell, again in self._receipts(self._scratch / "warm", self.cells, False).items():
            for rerun in again.reruns.values():
                sys.exit(f"{cell[0]} reruns with no mutant: {rerun.why}")
        return {cell: receipt.digest for cell, receipt in receipts.items()}

    def reused(self) -> set[Cell]:
        try:
            receipts = self._receipts(self._scratch / "warm", self.cells, may_run=False)
        except UsageError:  # the mutant is in an input's function
            return set()
        return {cell for cell, receipt in receipts.items() if not receipt.problem}

    def run(self, cells: list[Cell], is_warm: bool = False) -> dict[Cell, str]:
        """The cache is copied, so that it stays as it was before any mutant."""
        original = self._scratch / ("warm" if is_warm else "empty")
        with tempfile.TemporaryDirectory(dir=self._scratch) as cache:
            shutil.copytree(original, cache, dirs_exist_ok=True)
            try:
                receipts = self._receipts(Path(cache), cells, may_run=True)
            except UsageError:
                return dict.fromkeys(cells, "")
        return {cell: receipt.digest for cell, receipt in receipts.items()}


def stale_among(
    mutants: list[Mutant], cells: list[Cell], workload: Workload, original: dict[Cell, str]
) -> Iterator[str]:
    """The warm cache would reuse all these cells, under each of the mutants."""
    with applied(mutants):
        changed = [cell for cell, got in workload.run(cells).items() if got != original[cell]]
    if changed and len(mutants) == 1:
        yield from (f"{mutants[0].name}: cell {at} of {name}" for name, at in changed)
    elif changed:
        half = len(mutants) // 2
        parts = mutants[:half], mutants[half:]
        found = [each for part in parts for each in stale_among(part, changed, workload, original)]
        yield from found or [f"{len(mutants)} mutants together: {changed}"]


def examine(workload: Workload, mutants: list[Mutant], runs: int | None) -> list[str]:
    original, reused = workload.fill(), {}
    for mutant in mutants:
        with applied([mutant]):
            reused[mutant] = workload.reused()
    pairs, kept = len(mutants) * len(workload.cells), sum(map(len, reused.values()))
    print(f"{len(mutants)} functions and {len(workload.cells)} cells make {pairs} pairs")
    print(f"the warm cache reruns {pairs - kept} and reuses {kept}", flush=True)

    groups, stale = defaultdict(list), []
    for cell in workload.cells:
        groups[tuple(mutant for mutant in mutants if cell in reused[mutant])].append(cell)
    for together, cells in groups.items():
        if together:
            stale += stale_among(list(together), cells, workload, original)
    print(f"of those that it reuses, {len(stale)} differ from an empty cache's", flush=True)

    reran = changed = 0
    chosen = random.Random(0).sample(mutants, len(mutants))[:runs]
    for mutant in chosen:
        with applied([mutant]):
            warm, empty = workload.run(workload.cells, is_warm=True), workload.run(workload.cells)
        stale += [f"{mutant.name}: cell {c[1]} of {c[0]}" for c in empty if warm[c] != empty[c]]
        reran += len(workload.cells) - len(reused[mutant])
        changed += sum(empty[cell] != original[cell] for cell in empty)
    print(f"of {len(chosen)} mutants run one by one, {reran} cells reran and {changed} changed")
    return sorted(set(stale))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("workload", type=Path, help="a claim file")
    parser.add_argument("--files", default="**/*.py", help="a glob of the files to mutate")
    parser.add_argument("--runs", type=int, help="how many mutants to run one by one (default all)")
    parser.add_argument("--input", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    pairs = (each.partition("=") for each in given.input)
    inputs = {name: Path(path).resolve() for name, _, path in pairs}
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(given.project, Path(scratch, "project"), ignore=LEFT_OUT)
        files = sorted(path.relative_to(root) for path in root.glob(given.files))
        (root / "claims").mkdir(exist_ok=True)
        shutil.copy(given.workload, root / "claims/workload.toml")
        for module in given.workload.parent.glob("*.py"):
            shutil.copy(module, root / "claims")
        with contextlib.chdir(root):
            mutants = [mutant for path in files for mutant in mutants_of(path)]
            if not mutants:
                sys.exit(f"{given.files} matches no function in {os.fspath(given.project)}")
            stale = examine(Workload(Path(scratch), inputs, given.jobs), mutants, given.runs)
    for each in stale:
        print(f"stale: {each}")
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
